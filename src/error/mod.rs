//! Errors that pass from Python to the host, and exceptions that pass from the host to Python.

mod describing;
mod exception;
mod host;
mod python;
mod raising;
mod traceback;

use std::fmt;

pub use exception::Exception;
pub(crate) use exception::call_host;
pub use python::PythonError;
use pyweft_objects::prelude::*;
pub use raising::Injection;
pub(crate) use raising::find_class;

use crate::ThreadDump;

/// Why a job or a call did not give its result.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// Python code raised an exception, or was interrupted with one. Running out of memory is a `MemoryError`.
    Python(PythonError),
    /// The call was cancelled.
    #[non_exhaustive]
    Cancelled {
        /// The exception that ended the call. Its traceback shows where the call was.
        error: PythonError,
        /// Whether cleanup code overran the grace period and was stopped too.
        cleanup_was_cut_short: bool,
    },
    /// The call was stopped at its [timeout](crate::Call::timeout).
    #[non_exhaustive]
    TimedOut {
        /// The exception that ended the call. Its traceback shows where the call was.
        error: PythonError,
        /// Whether cleanup code overran the grace period and was stopped too.
        cleanup_was_cut_short: bool,
    },
    /// The call was stopped for printing more than its [`Capture`](crate::Capture) can hold.
    #[non_exhaustive]
    TooMuchOutput {
        /// The exception that ended the call. Its traceback shows where the call was.
        error: PythonError,
        /// Whether cleanup code overran the grace period and was stopped too.
        cleanup_was_cut_short: bool,
    },
    /// A Python value does not fit the Rust type that was asked for, or a Rust value could not be serialised.
    #[non_exhaustive]
    Conversion {
        /// Where in the value, such as `items[2].price`. Empty for the value as a whole.
        path: String,
        /// What is wrong there.
        reason: String,
    },
    /// An [`Object`](crate::Object) was given to an interpreter that it does not belong to.
    WrongInterpreter,
    /// The pool's [queue](crate::Builder::queue_limit) of awaited calls is full.
    QueueFull,
    /// The system would not start a thread.
    Spawn(std::io::Error),
    /// The [signal](crate::Builder::wake_signal) that was chosen cannot be used, for this reason.
    WakeSignal(String),
    /// A schedule is malformed, or does not fit the program that it was [replayed](crate::check::Checker::replay) on.
    UnfitSchedule(String),
    /// The interpreter cannot become a [`Template`](crate::Template). The text names the thread or the object at fault.
    CannotFreeze(String),
    /// The interpreter has been shut down.
    ShutDown,
    /// These threads had not ended by the deadline of a shutdown.
    StillRunning(ThreadDump),
}

impl Error {
    /// The Python exception behind this error, if there is one.
    pub fn python_error(&self) -> Option<&PythonError> {
        match self {
            Error::Python(error)
            | Error::Cancelled { error, .. }
            | Error::TimedOut { error, .. }
            | Error::TooMuchOutput { error, .. } => Some(error),
            _ => None,
        }
    }

    /// The host's own error behind this one, if it is an `E`. See [`PythonError::downcast_ref`].
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.python_error()?.downcast_ref()
    }

    pub(crate) fn python(raised: Raised, t: &mut Thread) -> Error {
        Error::Python(PythonError::in_flight(raised.exception(), t))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stopped = |why, is_cut_short: &bool| {
            write!(formatter, "the call {why}{}", if *is_cut_short { ", and its cleanup was cut short" } else { "" })
        };
        match self {
            Error::Cancelled { cleanup_was_cut_short, .. } => stopped("was cancelled", cleanup_was_cut_short),
            Error::TimedOut { cleanup_was_cut_short, .. } => stopped("timed out", cleanup_was_cut_short),
            Error::TooMuchOutput { cleanup_was_cut_short, .. } => {
                stopped("wrote too much output", cleanup_was_cut_short)
            }
            Error::Python(error) => error.fmt(formatter),
            Error::Conversion { path, reason } if path.is_empty() => write!(formatter, "cannot convert: {reason}"),
            Error::Conversion { path, reason } => write!(formatter, "cannot convert {path}: {reason}"),
            Error::WrongInterpreter => write!(formatter, "the object belongs to another interpreter"),
            Error::QueueFull => write!(formatter, "too many calls are waiting for the interpreter's pool"),
            Error::Spawn(error) => write!(formatter, "cannot start a thread: {error}"),
            Error::WakeSignal(reason) | Error::UnfitSchedule(reason) => formatter.write_str(reason),
            Error::CannotFreeze(reason) => write!(formatter, "the interpreter cannot be frozen: {reason}"),
            Error::ShutDown => write!(formatter, "the interpreter has been shut down"),
            Error::StillRunning(threads) => write!(formatter, "these threads did not end in time:\n{threads}"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Error::Python(error) => error.source(),
            other => other.python_error().map(|error| error as _),
        }
    }
}

impl From<PythonError> for Error {
    fn from(error: PythonError) -> Error {
        Error::Python(error)
    }
}

/// An error on an attached thread, where an exception is still an object.
pub(crate) enum Failure {
    Raised(Raised),
    Other(Error),
}

impl Failure {
    pub(crate) fn into_error(self, t: &mut Thread) -> Error {
        match self {
            Failure::Raised(raised) => Error::python(raised, t),
            Failure::Other(error) => error,
        }
    }

    pub(crate) fn into_raised(self, t: &mut Thread) -> Raised {
        match self {
            Failure::Raised(raised) => raised,
            Failure::Other(error) => Exception::from(error).raise(t),
        }
    }
}

impl From<Raised> for Failure {
    fn from(raised: Raised) -> Failure {
        Failure::Raised(raised)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Other(error)
    }
}
