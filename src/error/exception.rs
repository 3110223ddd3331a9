//! Exceptions that Rust raises in Python, as the host describes them.

use std::fmt;
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::host::HostError;
use super::{Error, PythonError};

/// An exception to raise in Python: from a host function or a hook, or as an interrupt.
///
/// ```
/// use pyweft::Exception;
///
/// let cause = Exception::from(std::io::Error::from(std::io::ErrorKind::TimedOut));
/// let exception = Exception::new("LookupError", "no such customer").with_cause(cause).with_note("try again later");
/// assert_eq!(exception.to_string(), "LookupError: no such customer");
/// ```
#[derive(Clone)]
pub struct Exception(pub(super) Box<Parts>);

#[derive(Clone, Default)]
pub(super) struct Parts {
    pub class: String,
    pub message: String,
    pub errno: Option<i32>,
    pub cause: Option<Exception>,
    pub context: Option<Exception>,
    pub notes: Vec<String>,
    pub members: Vec<Exception>,
    /// The Python exception that this was converted from. Raising rebuilds the exception from it.
    pub model: Option<PythonError>,
    pub host_error: Option<HostError>,
}

impl Exception {
    /// An instance of `class`, made with `message` when it is raised.
    ///
    /// The class is a dotted name such as `queue.Empty`, a global of the running code, or a built-in. If there is no
    /// such exception class, a `RuntimeError` that names it is raised instead.
    pub fn new(class: impl Into<String>, message: impl Into<String>) -> Exception {
        Exception(Box::new(Parts { class: class.into(), message: message.into(), ..Parts::default() }))
    }

    /// An `ExceptionGroup`, which needs at least one member.
    pub fn group(message: impl Into<String>, members: impl IntoIterator<Item = Exception>) -> Exception {
        let mut group = Exception::new("BaseExceptionGroup", message);
        group.0.members.extend(members);
        group
    }

    /// What a host function raises when it fails with `error`.
    ///
    /// pyweft's own errors keep their class, and an `io::Error` becomes the matching `OSError`. Any other becomes a
    /// `RuntimeError`, whose cause is made from its `source`.
    pub fn from_error(error: &(dyn std::error::Error + 'static)) -> Exception {
        if let Some(exception) = error.downcast_ref::<Exception>() {
            return exception.clone();
        }
        let own = error.downcast_ref::<Error>();
        if let Some(Error::Python(error)) = own {
            return error.clone().into();
        }
        if let Some(error) = error.downcast_ref::<PythonError>() {
            return error.clone().into();
        }
        let io = error.downcast_ref::<io::Error>();
        let class = match own {
            Some(Error::TimedOut { .. }) => "TimeoutError",
            Some(Error::Conversion { .. }) => "TypeError",
            _ => io.map_or("RuntimeError", |error| os_error_class(error.kind())),
        };
        let mut exception = Exception::new(class, error.to_string());
        exception.0.errno = io.and_then(io::Error::raw_os_error);
        exception.0.cause = error.source().map(Exception::from_error);
        exception
    }

    /// As [`from_error`](Self::from_error), and carries `error` through Python, so that the caller can
    /// [downcast](PythonError::downcast_ref) to it.
    ///
    /// ```
    /// use std::num::ParseIntError;
    /// use pyweft::{Exception, Interpreter, Module};
    ///
    /// let host = Module::new("host").function("parse", |text: String| text.parse::<u8>().map_err(Exception::wrap));
    /// let py = Interpreter::builder().module(host).build()?;
    /// let error = py.load("rules.py", "import host\nhost.parse('many')").unwrap_err();
    /// assert!(error.downcast_ref::<ParseIntError>().is_some());
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn wrap(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Exception {
        Exception::wrap_pointer(error.into())
    }

    pub(crate) fn wrap_pointer(
        error: impl Deref<Target = dyn std::error::Error + Send + Sync> + Send + Sync + 'static,
    ) -> Exception {
        let mut exception = Exception::from_error(&*error);
        // An exception that came from Python would keep itself alive, and already carries any error of the host's.
        if exception.0.model.is_none() && !error.is::<Exception>() {
            exception.0.host_error = Some(HostError::new(error));
        }
        exception
    }

    /// Raises an instance of `class` instead, which is named as for [`new`](Self::new).
    #[must_use]
    pub fn with_class(mut self, class: impl Into<String>) -> Exception {
        let parts = &mut *self.0;
        (parts.class, parts.errno) = (class.into(), None);
        parts.cause = parts.model.take().map(Exception::from).or(parts.cause.take());
        self
    }

    /// Sets the cause, like `raise exception from cause`.
    #[must_use]
    pub fn with_cause(mut self, cause: impl Into<Exception>) -> Exception {
        self.0.cause = Some(cause.into());
        self
    }

    /// Sets the context, as if this exception were raised while `context` was being handled.
    #[must_use]
    pub fn with_context(mut self, context: impl Into<Exception>) -> Exception {
        self.0.context = Some(context.into());
        self
    }

    /// Adds a note, like `exception.add_note(note)`.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Exception {
        self.0.notes.push(note.into());
        self
    }
}

fn os_error_class(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::AlreadyExists => "FileExistsError",
        ErrorKind::BrokenPipe => "BrokenPipeError",
        ErrorKind::ConnectionAborted => "ConnectionAbortedError",
        ErrorKind::ConnectionRefused => "ConnectionRefusedError",
        ErrorKind::ConnectionReset => "ConnectionResetError",
        ErrorKind::IsADirectory => "IsADirectoryError",
        ErrorKind::NotADirectory => "NotADirectoryError",
        ErrorKind::NotFound => "FileNotFoundError",
        ErrorKind::PermissionDenied => "PermissionError",
        ErrorKind::TimedOut => "TimeoutError",
        _ => "OSError",
    }
}

/// Keeps the cause, context, notes and members. If the class does not exist where the exception is raised, its nearest
/// ancestor is used.
impl From<PythonError> for Exception {
    fn from(error: PythonError) -> Exception {
        let mut exception = Exception::new(error.type_name(), error.message());
        exception.0.model = Some(error);
        exception
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Exception {
        Exception::from_error(&error)
    }
}

impl From<io::Error> for Exception {
    fn from(error: io::Error) -> Exception {
        Exception::wrap(error)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.0.message.is_empty() { "" } else { ": " };
        write!(formatter, "{}{separator}{}", self.0.class, self.0.message)
    }
}

impl fmt::Debug for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Exception");
        fields.field("class", &self.0.class).field("message", &self.0.message).finish_non_exhaustive()
    }
}

impl std::error::Error for Exception {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_ref().map(|cause| cause as _).or_else(|| self.0.model.as_ref()?.source())
    }
}

/// Runs a host closure. A panic must not unwind through Python's frames, so it becomes an exception.
pub(crate) fn call_host<R>(call: impl FnOnce() -> Result<R, Exception>) -> Result<R, Exception> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Exception::new("RuntimeError", format!("the host panicked: {}", message.unwrap_or("no message"))))
    })
}
