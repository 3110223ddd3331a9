//! Starting threads, and waiting for them to end.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Access, BoundThread, Newcomer, Notice, Python, ThreadLink};
use pyweft_runtime::{Registration, WaitQueue, WaitTarget};
use pyweft_system::memory::check_room_for_thread;

use super::report_at_end;
use crate::interpreter::supervision::{HostCall, Preparation};
use crate::support::Seconds;
use crate::support::settings;

/// As much as a main thread usually has. Only the pages that are touched take memory.
pub const DEFAULT_STACK_SIZE: usize = 8 << 20;
/// With less, the safety margin would leave no room to run anything.
const SMALLEST_STACK_SIZE: usize = 128 << 10;

/// About what a new thread allocates before it can report an error: its first frames, and a page or two.
const ROOM_TO_START: usize = 64 << 10;

/// The threads that `_thread` has started in an interpreter.
#[derive(Default, Trace)]
pub(super) struct Threads {
    pub(super) running: AtomicUsize,
    pub(super) stack_size: AtomicUsize,
    /// Those that the interpreter waits for at exit, by id.
    #[trace(skip, reset)]
    awaited: Mutex<BTreeMap<u64, Arc<Completion>>>,
}

/// Tells when a thread has ended and let go of all that it held.
#[derive(Default)]
struct Completion {
    id: OnceLock<u64>,
    is_done: AtomicBool,
    joiners: WaitQueue,
}

impl Completion {
    fn id(&self) -> PyResult<u64> {
        self.id.get().copied().ok_or_else(|| runtime_error("thread not started"))
    }

    fn copy(&self, _: &Thread) -> Copied<Arc<Completion>> {
        Ok(Arc::new(Completion { id: self.id.clone(), is_done: self.is_done().into(), joiners: WaitQueue::default() }))
    }

    fn is_done(&self) -> bool {
        self.is_done.load(Acquire)
    }

    fn finish(&self) {
        self.is_done.store(true, Release);
        self.joiners.notify_all();
    }

    fn join(&self, deadline: Option<Instant>, t: &mut Thread) -> PyResult<()> {
        let id = self.id()?;
        if !self.is_done() {
            if id == t.attachment.state().id() {
                return Err(runtime_error("Cannot join current thread"));
            }
            if t.world().is_finalizing() {
                return Err(finalization_error("cannot join thread at interpreter shutdown"));
            }
        }
        t.wait_if(&self.joiners, &WaitTarget::Thread(id), deadline, || !self.is_done())?;
        t.attachment.drain();
        t.run_cleanup();
        Ok(())
    }
}

/// Finishes on every way out of a thread, a panic included.
struct FinishOnDrop(Arc<Completion>);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        self.0.finish();
    }
}

fn finalization_error(message: &str) -> Raised {
    Raised::new::<exceptions::PythonFinalizationError>(message)
}

/// Runs `body` on a new OS thread, attached. The thread is unlisted before the OS thread gives its result.
pub fn launch<R: Send + 'static>(
    registration: Registration<Python>,
    stack_size: usize,
    body: impl FnOnce(&mut Thread) -> R + Send + 'static,
) -> std::io::Result<std::thread::JoinHandle<R>> {
    os_thread(stack_size).spawn(move || BoundThread::new(registration).enter(body))
}

/// With a stack that is large enough to run Python.
pub fn os_thread(stack_size: usize) -> std::thread::Builder {
    std::thread::Builder::new().stack_size(stack_size.max(SMALLEST_STACK_SIZE))
}

/// `call` is the function, a tuple of arguments, and a dictionary of more or `None`.
fn start(call: [Value; 3], completion: &Arc<Completion>, is_daemon: bool, t: &mut Thread) -> PyResult<u64> {
    if !t.has_room(ROOM_TO_START) {
        return Err(memory_error());
    }
    let registration = t.interpreter().register(ThreadLink::default());
    let registration =
        registration.map_err(|_| finalization_error("can't create new thread at interpreter shutdown"))?;
    let id = registration.state().id();
    completion.id.set(id).map_err(|_| runtime_error("thread already started"))?;

    t.publish_interpreter();
    let call = Handle::new(Tuple::of(call).into(), t);
    let threads = t.state::<Threads>();
    if !is_daemon {
        threads.awaited.lock().insert(id, Arc::clone(completion));
    }
    let finish = FinishOnDrop(Arc::clone(completion));
    let limit = settings(t).thread_limit;
    if threads.running.fetch_add(1, Relaxed) >= limit {
        forget(id, t);
        return Err(runtime_error(format!("can't start new thread: the host allows {limit} at once")));
    }
    let preparation = HostCall::extend_to(registration.state(), t);
    let stack_size = Some(threads.stack_size.load(Relaxed)).filter(|&size| size > 0).unwrap_or(DEFAULT_STACK_SIZE);
    let newcomer = t.observer().map(|observer| observer.spawn(id, &completion.joiners, t));
    let body = move || live(newcomer, finish, registration, call, preparation);
    let launched = check_room_for_thread(stack_size).and_then(|()| os_thread(stack_size).spawn(body).map(drop));
    t.notify(Notice::Launched(launched.is_ok()));
    launched.map(|()| id).map_err(|_| {
        forget(id, t);
        runtime_error("can't start new thread")
    })
}

/// A started thread's whole life. The parameters are dropped from last to first.
fn live(
    mut newcomer: Option<Box<dyn Newcomer>>,
    _: FinishOnDrop,
    registration: Registration<Python>,
    call: Handle,
    preparation: Option<Preparation>,
) {
    let observer = newcomer.as_mut().map(|newcomer| newcomer.arrive());
    BoundThread::new(registration).enter(|t| {
        if observer.is_some() {
            t.set_observer(observer);
            t.start_stepping();
        }
        t.at_exit(sign_off);
        if let Some(prepare) = preparation {
            prepare(t);
        }
        let values = call.get(t);
        drop(call);
        if let Some([function, args, keywords]) =
            values.as_ref().and_then(Value::downcast::<Tuple>).map(|call| call.items())
        {
            run(function, args, keywords, t);
        }
    });
}

fn run(function: &Value, args: &Value, keywords: &Value, t: &mut Thread) {
    let args = args.downcast::<Tuple>().map_or(&[][..], |args| args.items());
    let result = function.call_unpacked(args, keywords.downcast::<Dict>().map(|keywords| &**keywords), t);
    let was_cancelled = t.attachment.end_job().was_cancelled;
    let is_quiet = |raised: &Raised| {
        raised.is::<exceptions::SystemExit>() || (was_cancelled && raised.is::<exceptions::Cancelled>())
    };
    if let Some(raised) = result.err().filter(|raised| !is_quiet(raised) && !t.notify(Notice::Uncaught(raised))) {
        report_at_end(raised, format!("Exception ignored in thread started by {}", describe(function, t)), t);
    }
}

/// `repr`, for a report that must not fail.
pub(crate) fn describe(value: &Value, t: &mut Thread) -> String {
    value.repr(t).map_or_else(|_| "<object repr() failed>".to_owned(), |text| text.to_string())
}

fn sign_off(t: &mut Thread) {
    forget(t.attachment.state().id(), t);
}

fn forget(id: u64, t: &mut Thread) {
    let threads = t.state::<Threads>();
    threads.awaited.lock().remove(&id);
    threads.running.fetch_sub(1, Release);
}

/// A thread that can be waited for.
#[derive(Default, Trace)]
#[class(name = "_ThreadHandle", module = "_thread", methods)]
pub(super) struct ThreadHandle {
    #[trace(skip, copy = Completion::copy)]
    completion: Arc<Completion>,
}

#[methods]
impl ThreadHandle {
    fn __new__(_class: &Ref<Type>) -> Ref<Self> {
        Ref::new(ThreadHandle::default())
    }

    /// Wait until the thread has ended, or `timeout` seconds have passed.
    fn join(&self, timeout: Nullable<Seconds>, t: &mut Thread) -> PyResult<()> {
        self.completion.join(timeout.0.and_then(Seconds::deadline), t)
    }

    fn is_done(&self, t: &mut Thread) -> bool {
        t.observe(&self.completion.joiners, Access::Read);
        self.completion.is_done()
    }

    fn _set_done(&self, t: &mut Thread) -> PyResult<()> {
        t.notify(Notice::Finished(&self.completion.joiners));
        self.completion.id().map(|_| self.completion.finish())
    }

    #[getter]
    fn ident(&self) -> u64 {
        self.completion.id.get().copied().unwrap_or(0)
    }

    fn __repr__(&self) -> String {
        format!("<_thread._ThreadHandle object: ident={}>", self.ident())
    }
}

pub(super) struct Starting;

#[functions("_thread")]
impl Starting {
    /// Call `function(*args, **kwargs)` on a new thread, and give that thread's identifier.
    fn start_new_thread(
        function: Value,
        args: Value,
        #[shown("{}")] kwargs: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<u64> {
        if !function.is_callable(t) {
            return Err(type_error("first arg must be callable"));
        }
        if !args.is_a::<Tuple>() {
            return Err(type_error("2nd arg must be a tuple"));
        }
        if kwargs.as_ref().is_some_and(|kwargs| !kwargs.is_a::<Dict>()) {
            return Err(type_error("optional 3rd arg must be a dictionary"));
        }
        let call = [function, args, kwargs.into()];
        crate::support::audit("_thread.start_new_thread", &call, t)?;
        start(call, &Arc::default(), true, t)
    }

    /// Call `function()` on a new thread, and give a handle to wait for it with.
    fn start_joinable_thread(
        #[named] function: Value,
        handle: Nullable<Value>,
        #[default(true)] daemon: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<ThreadHandle>> {
        if !function.is_callable(t) {
            return Err(type_error("thread function must be callable"));
        }
        let details = [function.clone(), u8::from(daemon).into(), handle.0.clone().into()];
        crate::support::audit("_thread.start_joinable_thread", &details, t)?;
        let handle = match handle.0 {
            Some(handle) => handle.into_ref().map_err(|_| type_error("'handle' must be a _ThreadHandle"))?,
            None => Ref::new(ThreadHandle::default()),
        };
        start([function, Value::NONE, Value::NONE], &handle.completion, daemon, t).map(|_| handle)
    }

    /// A handle for a thread that this module did not start.
    fn _make_thread_handle(ident: u64) -> Ref<ThreadHandle> {
        Ref::new(ThreadHandle { completion: Arc::new(Completion { id: ident.into(), ..Completion::default() }) })
    }

    /// Wait for every other thread that is not a daemon.
    fn _shutdown(t: &mut Thread) -> PyResult<()> {
        let (threads, own_id) = (t.state::<Threads>(), t.attachment.state().id());
        let next = || {
            let awaited = threads.awaited.lock();
            awaited
                .iter()
                .find(|(id, thread)| **id != own_id && !thread.is_done())
                .map(|(_, thread)| Arc::clone(thread))
        };
        std::iter::from_fn(next).try_for_each(|thread| thread.join(None, t))
    }
}
