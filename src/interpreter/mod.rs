//! An interpreter as its host sees it.

mod builder;
mod core;
mod shutdown;

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, PendingCall, Python};
use pyweft_runtime::Registration;
use serde::Serialize;

pub use self::builder::{Builder, Capability};
pub(crate) use self::core::{Core, HostValues};
use self::shutdown::Owner;
use crate::call::{Target, run_here};
use crate::hooks::Watch;
use crate::{Attached, Call, Error, Exception, Hook, Injection, Job, Namespace, Object, ThreadDump, ThreadId, convert};

/// A Python interpreter, with its own modules and threads.
///
/// Clones refer to the same interpreter, and any thread may use them. When the last clone and the last [`Job`],
/// [`Namespace`] and [`Object`] have been dropped, the interpreter [shuts down](Self::shutdown).
#[derive(Clone)]
pub struct Interpreter {
    pub(crate) core: Arc<Core>,
    /// Missing from the handles that host functions get. Python may come to own those, and must not own itself.
    _owner: Option<Arc<Owner>>,
}

/// How a thread finds the host's side of its interpreter.
#[derive(Default, Trace)]
struct Home(#[trace(skip)] OnceLock<(Weak<Core>, Weak<Owner>)>);

impl Interpreter {
    /// Starts an interpreter that cannot reach files, the network, processes or the environment.
    pub fn new() -> Result<Interpreter, Error> {
        Builder::default().build()
    }

    /// For an interpreter with host modules, limits, or access to the world outside.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The interpreter that `t` belongs to.
    pub(crate) fn of(t: &Thread) -> PyResult<Interpreter> {
        let home = t.state::<Home>();
        let interpreter = home.0.get().and_then(|(core, owner)| {
            let owner = if crate::host::is_running_on(t) { None } else { owner.upgrade() };
            Some(Interpreter { core: core.upgrade()?, _owner: owner })
        });
        interpreter.ok_or_else(|| runtime_error("the interpreter has no host"))
    }

    /// Lets go of the interpreter without waiting for the shutdown that this may begin.
    pub(crate) fn release_in_background(&mut self) {
        if let Some(last) = self._owner.take().and_then(Arc::into_inner) {
            shutdown::in_background(move || drop(last));
        }
    }

    pub(crate) fn register(&self) -> Result<Registration<Python>, Error> {
        self.core.register()
    }

    /// Runs `source` as a module, on the calling thread, and gives its variables and functions.
    ///
    /// Tracebacks call it `name`. Python code can import `rules.py` as `rules`, unless the standard library or a host
    /// module has that name. Loading a name again replaces the module; functions taken from the old one go on working.
    ///
    /// ```
    /// let py = pyweft::Interpreter::new()?;
    /// let double = py.load("rules.py", "def double(n): return 2 * n")?.function("double")?;
    /// let answer: i64 = double.call((21,)).run()?;
    /// assert_eq!(answer, 42);
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn load(&self, name: impl Into<String>, source: impl Into<String>) -> Result<Namespace, Error> {
        self.loader(name, source).run()
    }

    /// [`load`](Self::load) as a [`Call`], which can have limits or be awaited. A module's body can spin too.
    pub fn loader(&self, name: impl Into<String>, source: impl Into<String>) -> Call<Namespace> {
        Call::new(self.clone(), Target::Module { name: name.into(), source: source.into() }, Ok(Vec::new()))
    }

    /// Runs `source` as a script, on a new thread and in a namespace of its own. Tracebacks and dumps call it `name`.
    ///
    /// A syntax error is reported by [`Job::join`], like any other exception.
    pub fn spawn_source(&self, name: impl Into<String>, source: impl Into<String>) -> Result<Job, Error> {
        Call::new(self.clone(), Target::Script { name: name.into(), source: source.into() }, Ok(Vec::new())).spawn()
    }

    /// Imports a module by its dotted name.
    pub fn import(&self, name: &str) -> Result<Object, Error> {
        run_here(&self.core, None, |t| convert::read(&t.import(name)?, t))
    }

    /// Converts `value` once, to pass it to many calls. They all see the same Python object.
    pub fn object(&self, value: impl Serialize) -> Result<Object, Error> {
        let data = convert::write(&value)?;
        run_here(&self.core, None, |t| convert::read(&data.to_value(t)?, t))
    }

    /// The bytes that count towards the [memory limit](Builder::memory_limit).
    pub fn memory_used(&self) -> usize {
        self.core.state.data().memory.used()
    }

    /// Makes the calling thread one of the interpreter's threads while `work` runs. Calls may nest.
    ///
    /// ```
    /// let py = pyweft::Interpreter::new()?;
    /// let total: u64 = py.attach(|thread| {
    ///     thread.run("setup.py", "numbers = range(101)")?;
    ///     thread.eval("sum(numbers)")
    /// })?;
    /// assert_eq!(total, 5050);
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn attach<R>(&self, work: impl FnOnce(&mut Attached<'_>) -> Result<R, Error>) -> Result<R, Error> {
        BoundThread::new(self.register()?).enter(|thread| {
            let mut attached = Attached { thread };
            attached.python(Watch::inherit)?;
            work(&mut attached)
        })
    }

    /// What every thread is doing now. They are paused for a moment. Empty once a shutdown has begun.
    pub fn threads(&self) -> ThreadDump {
        let registration = self.register();
        registration.map(|registration| BoundThread::new(registration).enter(ThreadDump::take)).unwrap_or_default()
    }

    /// As [`Job::interrupt`], for any thread. Gives `None` if there is no such thread.
    pub fn interrupt(&self, thread: ThreadId, exception: Exception) -> Option<Injection> {
        self.core.state.send_to(thread.0, |thread| exception.inject(thread))?
    }

    /// As [`Job::cancel`], for any one thread. False if there is no such thread.
    pub fn cancel(&self, thread: ThreadId) -> bool {
        self.core.state.send_to(thread.0, |thread| thread.cancel()).unwrap_or(false)
    }

    /// Has a thread run `call` at its next poll, or from the wait that it is in, after those queued before.
    ///
    /// An error or a panic is raised in that thread as an interrupt is. False if there is no such thread; a call is
    /// also dropped if its thread ends first.
    pub fn queue_call(
        &self,
        thread: ThreadId,
        call: impl FnOnce(&mut Attached<'_>) -> Result<(), Exception> + Send + 'static,
    ) -> bool {
        let call: PendingCall = Box::new(|t| Attached::lend(t, |mut thread| call(&mut thread)));
        self.core.state.send_to(thread.0, |thread| thread.queue_call(call)).is_some_and(|queued| queued.is_ok())
    }

    /// Sets or removes the trace hook of every thread, and of the jobs and `threading` threads that start later.
    pub fn set_trace(&self, hook: Option<Hook>) -> Result<(), Error> {
        self.set_hook(Watch::Trace, hook)
    }

    /// As [`set_trace`](Self::set_trace), for the profile hook.
    pub fn set_profile(&self, hook: Option<Hook>) -> Result<(), Error> {
        self.set_hook(Watch::Profile, hook)
    }

    fn set_hook(&self, watch: Watch, hook: Option<Hook>) -> Result<(), Error> {
        BoundThread::new(self.register()?).enter(|thread| Attached { thread }.python(|t| watch.set_everywhere(hook, t)))
    }

    /// Sets how long set-up and cleanup code may hold an interrupt back. It is 250 ms at first.
    pub fn set_grace_period(&self, period: Duration) {
        self.core.state.set_grace_period(period);
    }

    /// Sets how deeply Python calls may nest. It is 1000 at first. `sys.setrecursionlimit` lasts only for its call.
    pub fn set_recursion_limit(&self, limit: usize) {
        self.core.state.set_recursion_limit(limit.clamp(1, i32::MAX as usize));
    }

    /// Sets the machine stack of the jobs and pool threads that start from now on. It is 8 MiB at first, and never under 128 KiB.
    pub fn set_stack_size(&self, bytes: usize) {
        self.core.stack_size.store(bytes, Relaxed);
    }

    /// Refuses new threads, cancels all that are running, and waits up to `timeout` for them to end. Then it runs
    /// the `atexit` functions and the finalisers, and frees the interpreter's memory.
    ///
    /// If threads remain, [`Error::StillRunning`] names them and nothing is freed; the call can be made again.
    pub fn shutdown(&self, timeout: Duration) -> Result<(), Error> {
        self.core.shut_down(timeout)
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Interpreter").field("memory_used", &self.memory_used()).finish_non_exhaustive()
    }
}
