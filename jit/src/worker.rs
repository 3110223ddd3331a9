//! The process's one compiler thread. It starts when there is work, and ends when there has been none for a while.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pyweft_profile::Job;
use pyweft_system::threads::spawn_helper;

use crate::backend::Backend;

const LINGER: Duration = Duration::from_millis(250);
/// Cranelift's passes do not recurse deeply, but an unoptimised build has large frames.
const STACK_SIZE: usize = 4 << 20;

struct Queue {
    /// A job whose code has been freed meanwhile is skipped.
    jobs: VecDeque<Weak<Job>>,
    has_thread: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), has_thread: false });
static HAS_WORK: Condvar = Condvar::new();
static ANSWERED: Condvar = Condvar::new();

/// Has the compiler thread answer the job.
pub fn compile_soon(job: &Arc<Job>) {
    let mut queue = QUEUE.lock();
    if !queue.has_thread {
        let builder = std::thread::Builder::new().name("pyweft-jit".into()).stack_size(STACK_SIZE);
        if let Err(error) = spawn_helper(builder, work) {
            *job.answer.lock() = Some(Err(format!("its thread cannot start: {error}")));
            return;
        }
        queue.has_thread = true;
    }
    queue.jobs.push_back(Arc::downgrade(job));
    HAS_WORK.notify_one();
}

/// As [`compile_soon`], and waits for the answer.
pub fn compile_now(job: &Arc<Job>) {
    compile_soon(job);
    let mut queue = QUEUE.lock();
    while job.answer.lock().is_none() {
        ANSWERED.wait(&mut queue);
    }
}

fn work() {
    let (mut backend, mut queue) = (Backend::new(), QUEUE.lock());
    loop {
        match queue.jobs.pop_front().map(|job| job.upgrade()) {
            Some(Some(job)) => {
                MutexGuard::unlocked(&mut queue, || answer(&job, &mut backend));
                ANSWERED.notify_all();
            }
            Some(None) => {}
            None if HAS_WORK.wait_for(&mut queue, LINGER).timed_out() && queue.jobs.is_empty() => break,
            None => {}
        }
    }
    queue.has_thread = false;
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
