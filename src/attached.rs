//! Running Python on the caller's own thread.

use std::fmt;

use pyweft_modules::{interpreter::threads, os::signal};
use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use crate::error::call_host;
use crate::hooks::{Hook, HookKind};
use crate::source::{new_globals, run_source};
use crate::{Error, Exception, PythonError, ThreadId, convert};

/// The calling thread, while it is one of an interpreter's threads.
///
/// [`Interpreter::attach`](crate::Interpreter::attach), pending calls and hooks each receive an `Attached`. Garbage
/// collections and thread dumps wait for an attached thread, so do your own slow work inside
/// [`detached`](Self::detached).
pub struct Attached<'t> {
    pub(crate) thread: &'t mut Thread,
}

/// The namespace in which a thread's `run` and `eval` work.
#[derive(Default)]
struct OwnGlobals(Option<Ref<Dict>>);

impl Attached<'_> {
    pub(crate) fn python<T>(&mut self, work: impl FnOnce(&mut Thread) -> PyResult<T>) -> Result<T, Error> {
        work(self.thread).map_err(|raised| Error::python(raised, self.thread))
    }

    /// Runs a host closure with this thread. An error or a panic in the closure is raised in Python.
    pub(crate) fn lend(
        thread: &mut Thread,
        closure: impl FnOnce(Attached<'_>) -> Result<(), Exception>,
    ) -> PyResult<()> {
        call_host(|| closure(Attached { thread })).map_err(|exception| exception.raise(thread))
    }

    pub(crate) fn read<T: DeserializeOwned>(&mut self, value: &Value) -> Result<T, Error> {
        convert::read(value, self.thread).map_err(|failure| failure.into_error(self.thread))
    }

    fn globals(&mut self) -> Result<Ref<Dict>, Error> {
        self.python(|t| {
            let globals = t.local::<OwnGlobals>().0.clone().map_or_else(|| new_globals(t), Ok)?;
            Ok(t.local::<OwnGlobals>().0.insert(globals).clone())
        })
    }

    /// This thread's id.
    pub fn id(&self) -> ThreadId {
        ThreadId(self.thread.attachment.state().id())
    }

    /// Runs statements in a namespace that lasts as long as this thread is attached. `name` is the file name in
    /// tracebacks.
    pub fn run(&mut self, name: &str, source: &str) -> Result<(), Error> {
        let globals = self.globals()?;
        self.python(|t| run_source(name, source, &globals, t))
    }

    /// The value of an expression, in the namespace that [`run`](Self::run) uses.
    pub fn eval<T: DeserializeOwned>(&mut self, expression: &str) -> Result<T, Error> {
        let args = [self.python(|_| Str::new(expression))?.into(), self.globals()?.into()];
        let value = self.python(|t| t.import_from("builtins", "eval")?.call(&args, t))?;
        self.read(&value)
    }

    /// Runs `work`, which may block, without holding up other threads. Interrupts wait until it returns.
    pub fn detached<R>(&mut self, work: impl FnOnce() -> R + Send) -> R {
        self.thread.detached(work)
    }

    /// A delivery point for long work in Rust: fails if this thread has been interrupted or cancelled.
    pub fn poll(&mut self) -> Result<(), Error> {
        self.python(Thread::poll)
    }

    /// The exception that this thread is handling, as `sys.exception()` gives it.
    pub fn handled_exception(&mut self) -> Option<PythonError> {
        let exception = self.thread.handled_exception()?.clone();
        Some(PythonError::in_flight(&exception, self.thread))
    }

    /// How many more Python calls can nest before `RecursionError`.
    pub fn frames_left(&self) -> usize {
        self.thread.attachment.recursion_limit().saturating_sub(self.thread.attachment.depth())
    }

    /// How many more bytes of machine stack native code can use before `RecursionError`.
    pub fn stack_left(&self) -> usize {
        self.thread.attachment.stack_room()
    }

    /// Sets or removes this thread's trace hook, as `sys.settrace` does.
    pub fn set_trace(&mut self, hook: Option<Hook>) -> Result<(), Error> {
        self.python(|t| HookKind::Trace.set_here(hook, t))
    }

    /// Sets or removes this thread's profile hook, as `sys.setprofile` does.
    pub fn set_profile(&mut self, hook: Option<Hook>) -> Result<(), Error> {
        self.python(|t| HookKind::Profile.set_here(hook, t))
    }

    /// Gives the process's signals to this thread, as the `pyweft` command does: Ctrl-C raises `KeyboardInterrupt`
    /// here, `SIGQUIT` prints a thread dump, and the `signal` module can set handlers.
    ///
    /// pyweft installs no handler unless this is called. It can be called once in a process, on a thread that stays
    /// attached for as long as signals matter.
    pub fn handle_signals(&mut self) -> Result<(), Error> {
        self.python(|t| signal::install_defaults(t).and_then(|()| threads::install_dump_on_quit(t)))
    }
}

impl fmt::Debug for Attached<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Attached").field("id", &self.id()).finish_non_exhaustive()
    }
}
