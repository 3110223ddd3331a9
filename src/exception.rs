//! Exceptions that Rust raises in Python.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_runtime::{ThreadState, Ticket};

use crate::Error;

/// An exception to raise in Python.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    class: String,
    message: String,
}

impl Exception {
    /// An instance of `class`, made with `message` when it is raised.
    ///
    /// The class is a dotted name such as `queue.Empty`, a global of the running code, or a built-in. If there is no
    /// such exception class, a `RuntimeError` that names it is raised instead.
    pub fn new(class: impl Into<String>, message: impl Into<String>) -> Exception {
        Exception { class: class.into(), message: message.into() }
    }

    fn find_class(&self, t: &mut Thread) -> PyResult<Value> {
        let (module, name) = self.class.rsplit_once('.').unwrap_or(("builtins", &self.class));
        let name = Str::new(name)?;
        let global = t.globals(0).filter(|_| !self.class.contains('.')).and_then(|globals| globals.get_name(&name));
        global.map_or_else(|| t.import(module)?.get_attr(&name, t), Ok)
    }

    pub(crate) fn raise(self, t: &mut Thread) -> Raised {
        let is_exception_class =
            |class: &Value| class.downcast::<Type>().is_some_and(|class| class.is_subclass_of(BaseException::class()));
        match self.find_class(t) {
            Ok(class) if is_exception_class(&class) => Raised::by_calling(&class, &[self.message.into()], t),
            Err(raised) if raised.exception().is_interrupt() => raised,
            _ => runtime_error(format!("{} (raised as '{}', which is no exception class)", self.message, self.class)),
        }
    }

    pub(crate) fn inject(self, thread: &Arc<ThreadState<Python>>) -> Option<Injection> {
        let ticket = thread.inject(Box::new(|t| self.raise(t))).ok()?;
        Some(Injection { thread: Arc::downgrade(thread), ticket })
    }
}

/// Lets a hook or a pending call use `?` on what it asks of Python.
impl From<Error> for Exception {
    fn from(error: Error) -> Exception {
        match error {
            Error::Python(error) => Exception::new(error.type_name(), error.message()),
            other => Exception::new("RuntimeError", other.to_string()),
        }
    }
}

/// Runs a host's closure for Python. A panic must not unwind through Python's frames, so it becomes an exception.
pub(crate) fn call_host(t: &mut Thread, call: impl FnOnce(&mut Thread) -> Result<(), Exception>) -> PyResult<()> {
    match catch_unwind(AssertUnwindSafe(|| call(t))) {
        Ok(result) => result.map_err(|exception| exception.raise(t)),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(runtime_error(format!("the host panicked: {}", message.unwrap_or("no message"))))
        }
    }
}

/// An exception on its way to a thread.
pub struct Injection {
    thread: Weak<ThreadState<Python>>,
    ticket: Ticket,
}

impl Injection {
    /// Takes the exception back. True means that it has not been raised and never will be; false, that it has been
    /// raised or its thread has ended.
    pub fn withdraw(self) -> bool {
        self.thread.upgrade().is_some_and(|thread| thread.withdraw(self.ticket).is_some())
    }
}

impl fmt::Debug for Injection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Injection").finish_non_exhaustive()
    }
}
