//! The process's one compiler thread. It starts when there is work, and ends when there has been none for a while.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use pyweft_profile::Job;
use pyweft_runtime::WorkQueue;
use pyweft_system::threads::spawn_helper;

use crate::backend::Backend;

const LINGER: Duration = Duration::from_millis(250);
/// Cranelift's passes do not recurse deeply, but an unoptimised build has large frames.
const STACK_SIZE: usize = 4 << 20;

/// A job whose code has been freed meanwhile is skipped.
static QUEUE: LazyLock<WorkQueue<Weak<Job>>> = LazyLock::new(WorkQueue::default);

/// Has the compiler thread answer the job.
pub fn compile_soon(job: &Arc<Job>) {
    let builder = || std::thread::Builder::new().name("pyweft-jit".into()).stack_size(STACK_SIZE);
    if let Err(error) = QUEUE.push(Arc::downgrade(job), || spawn_helper(builder(), work).map(drop)) {
        *job.answer.lock() = Some(Err(format!("its thread cannot start: {error}")));
    }
}

/// As [`compile_soon`], and waits for the answer.
pub fn compile_now(job: &Arc<Job>) {
    compile_soon(job);
    QUEUE.wait_until(|| job.answer.lock().is_some());
}

fn work() {
    let mut backend = Backend::new();
    QUEUE.serve(LINGER, |job| job.upgrade().into_iter().for_each(|job| answer(&job, &mut backend)));
}

/// A fault in the compiler costs only speed, since the interpreter goes on running the code. That would hide it from
/// the tests, so it ends a debug build.
fn answer(job: &Job, backend: &mut Result<Backend, String>) {
    let compile = || backend.as_mut().map_err(|reason| reason.clone())?.compile(job);
    let unit = catch_unwind(AssertUnwindSafe(compile)).unwrap_or_else(|_| {
        if cfg!(debug_assertions) {
            std::process::abort();
        }
        Err("the compiler panicked".into())
    });
    *job.answer.lock() = Some(unit);
}
