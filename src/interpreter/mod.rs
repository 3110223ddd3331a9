//! An interpreter as its host sees it.

mod builder;
mod core;
mod shutdown;
mod start;
mod template;

use std::any::Any;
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
pub use self::template::Template;
use crate::call::{Target, run_attached, run_here};
use crate::hooks::HookKind;
use crate::object::read_with_limits;
use crate::signature::Arguments;
use crate::{
    Attached, Call, Error, Exception, Hook, Injection, Job, Limits, Namespace, Object, Shutdown, ThreadDump, ThreadId,
    convert,
};

/// A Python interpreter, with its own modules and threads.
///
/// Clones refer to the same interpreter, and any thread may use them. When the last clone and the last [`Job`],
/// [`Namespace`] and [`Object`] have been dropped, the interpreter [shuts down](Self::shutdown).
#[derive(Clone)]
pub struct Interpreter {
    pub(crate) core: Arc<Core>,
    /// The limits of every operation through this handle.
    pub(crate) limits: Option<Arc<Limits>>,
    /// `None` in the handles that host functions get. Python objects may come to hold those handles, and the
    /// interpreter must not keep itself alive.
    _owner: Option<Arc<Owner>>,
}

/// How a thread finds the host's side of its interpreter.
#[derive(Default, Trace)]
struct HostLink(#[trace(skip, reset)] OnceLock<(Weak<Core>, Weak<Owner>)>);

impl Interpreter {
    /// Starts an interpreter that cannot reach files, the network, processes or the environment.
    pub fn new() -> Result<Interpreter, Error> {
        Builder::default().build()
    }

    /// Returns a builder, for an interpreter with host modules, limits, or access to files and the network.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The interpreter that `t` belongs to.
    pub(crate) fn of(t: &Thread) -> PyResult<Interpreter> {
        let link = t.state::<HostLink>();
        let interpreter = link.0.get().and_then(|(core, owner)| {
            let owner = if crate::host::is_running_on(t) { None } else { owner.upgrade() };
            Some(Interpreter { core: core.upgrade()?, limits: None, _owner: owner })
        });
        interpreter.ok_or_else(|| runtime_error("the interpreter has no host"))
    }

    /// Releases this handle. If it was the last, the shutdown runs on a background thread.
    pub(crate) fn release_in_background(&mut self) {
        if let Some(last) = self._owner.take().and_then(Arc::into_inner) {
            last.0.ends_in_background.store(true, Relaxed);
        }
    }

    pub(crate) fn register(&self) -> Result<Registration<Python>, Error> {
        self.core.register()
    }

    /// A handle to the same interpreter, whose [`load`](Self::load), [`import`](Self::import), [`attach`](Self::attach)
    /// and other ways of running Python code each have `limits`. The handles that those return have the same limits.
    #[must_use]
    pub fn with_limits(&self, limits: &Limits) -> Interpreter {
        Interpreter { limits: Some(Arc::new(limits.clone())), ..self.clone() }
    }

    /// Gives this interpreter a value for [`interpreter_data`](crate::interpreter_data), in place of any of that type.
    ///
    /// The value is kept until the shutdown. If it holds a handle to this interpreter, only [`shutdown`](Self::shutdown)
    /// ends that.
    pub fn set_data<T: Any + Send + Sync>(&self, value: T) {
        let replaced = self.core.data.write().insert(Arc::new(value));
        drop(replaced);
    }

    /// The interpreter's value of type `T`, from [`Builder::data`] or [`set_data`](Self::set_data).
    pub fn data<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.core.data.read().get()
    }

    /// Runs `source` as a module, on the calling thread, and gives its variables and functions.
    ///
    /// `name` is the file name in tracebacks. Python code can import `rules.py` as `rules`, unless the standard library
    /// or a host module has that name. Loading a name again replaces the module, but functions from the old one still
    /// work.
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

    /// Like [`load`](Self::load), but returns a [`Call`], which can have limits or be awaited. Use it if the module's
    /// top-level code may not end.
    pub fn loader(&self, name: impl Into<String>, source: impl Into<String>) -> Call<Namespace> {
        Call::new(self.clone(), Target::Module { name: name.into(), source: source.into() }, Ok(Vec::new()))
    }

    /// Runs `source` as a script, on a new thread and in its own namespace. Tracebacks and dumps show `name`.
    ///
    /// A syntax error is reported by [`Job::join`], like any other exception.
    pub fn spawn_source(&self, name: impl Into<String>, source: impl Into<String>) -> Result<Job, Error> {
        Call::new(self.clone(), Target::Script { name: name.into(), source: source.into() }, Ok(Vec::new())).spawn()
    }

    /// Imports a module by its dotted name.
    pub fn import(&self, name: &str) -> Result<Object, Error> {
        run_here(&self.core, self.limits.as_deref(), |t| read_with_limits(&t.import(name)?, self.limits.as_ref(), t))
    }

    /// Prepares a call of a module's function. The module is imported when the call begins, so this never blocks.
    pub fn call<R>(
        &self,
        module: impl Into<String>,
        function: impl Into<String>,
        arguments: impl Arguments,
    ) -> Call<R> {
        let target = Target::Imported { module: module.into(), name: function.into() };
        Call::new(self.clone(), target, arguments.write())
    }

    /// Converts `value` once, to pass it to many calls. They all see the same Python object.
    pub fn object(&self, value: impl Serialize) -> Result<Object, Error> {
        let data = convert::write(&value)?;
        run_here(&self.core, self.limits.as_deref(), |t| read_with_limits(&data.to_value(t)?, self.limits.as_ref(), t))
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
        BoundThread::new(self.register()?).enter(|t| {
            run_attached(&self.core, self.limits.as_deref(), t, |thread| {
                let mut attached = Attached { thread };
                attached.python(HookKind::inherit)?;
                work(&mut attached)
            })
        })
    }

    /// Reports what every thread is doing, which pauses them briefly. The dump is empty once a shutdown has begun.
    pub fn threads(&self) -> ThreadDump {
        let registration = self.register();
        registration.map(|registration| BoundThread::new(registration).enter(ThreadDump::take)).unwrap_or_default()
    }

    /// Like [`Job::interrupt`], for any thread. Returns `None` if there is no such thread.
    pub fn interrupt(&self, thread: ThreadId, exception: Exception) -> Option<Injection> {
        self.core.state.send_to(thread.0, |thread| exception.inject(thread))?
    }

    /// Like [`Job::cancel`], for any one thread. Returns false if there is no such thread.
    pub fn cancel(&self, thread: ThreadId) -> bool {
        self.core.state.send_to(thread.0, |thread| thread.cancel()).unwrap_or(false)
    }

    /// Has a thread run `call` at its next poll, even if it is blocked in a wait. Queued calls run in order.
    ///
    /// An error or a panic in `call` is raised in that thread, like an interrupt. Returns false if there is no such
    /// thread. If the thread ends first, `call` is dropped.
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
        self.set_hook(HookKind::Trace, hook)
    }

    /// Like [`set_trace`](Self::set_trace), for the profile hook.
    pub fn set_profile(&self, hook: Option<Hook>) -> Result<(), Error> {
        self.set_hook(HookKind::Profile, hook)
    }

    fn set_hook(&self, kind: HookKind, hook: Option<Hook>) -> Result<(), Error> {
        BoundThread::new(self.register()?).enter(|thread| Attached { thread }.python(|t| kind.set_everywhere(hook, t)))
    }

    /// Sets how long set-up and cleanup code may hold an interrupt back. The default is 250 ms.
    pub fn set_grace_period(&self, period: Duration) {
        self.core.state.set_grace_period(period);
    }

    /// Sets how deeply Python calls may nest. The default is 1000. `sys.setrecursionlimit` lasts only for its call.
    pub fn set_recursion_limit(&self, limit: usize) {
        self.core.state.set_recursion_limit(limit.clamp(1, i32::MAX as usize));
    }

    /// Sets the stack size of the jobs and pool threads that start from now on: 8 MiB by default, and at least 128 KiB.
    /// A shared pool has [its own](crate::Pool::stack_size) setting.
    pub fn set_stack_size(&self, bytes: usize) {
        self.core.stack_size.store(bytes, Relaxed);
        self.core.tenant.set_stack_size(bytes);
    }

    /// Refuses new threads, cancels all that are running, and waits up to `timeout` for them to end. Then runs the
    /// `atexit` functions and the finalisers, and frees the interpreter's memory.
    ///
    /// If threads remain, [`Error::StillRunning`] lists them and nothing is freed. You can then call `shutdown` again.
    pub fn shutdown(&self, timeout: Duration) -> Result<(), Error> {
        self.core.shut_down(timeout)
    }

    /// Like [`shutdown`](Self::shutdown), on a background thread. It begins at once, and goes on if the result is dropped.
    ///
    /// ```
    /// let py = pyweft::Interpreter::new()?;
    /// let shutdown = py.shutdown_async(std::time::Duration::from_secs(60));
    /// tokio::runtime::Runtime::new().unwrap().block_on(shutdown)?;
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn shutdown_async(&self, timeout: Duration) -> Shutdown {
        let (shutdown, report) = Shutdown::new();
        self.core.shut_down_in_background(timeout, Some(report), self._owner.clone());
        shutdown
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Interpreter").field("memory_used", &self.memory_used()).finish_non_exhaustive()
    }
}
