//! What can go wrong.

use std::fmt;

use pyweft_objects::exceptions::display;
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask;

use crate::ThreadDump;

/// Why a job or a call did not give its result.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// Python code raised an exception, or was interrupted with one.
    Python(PythonError),
    /// The job was cancelled before it could finish.
    #[non_exhaustive]
    Cancelled {
        /// The exception that ended it, which tells where it was.
        error: PythonError,
        /// Whether cleanup code overran the grace period and was stopped too.
        cleanup_was_cut_short: bool,
    },
    /// A Python value does not fit the Rust type that was asked for.
    Conversion(String),
    /// The system would not start a thread.
    Spawn(std::io::Error),
    /// The interpreter has been shut down.
    ShutDown,
    /// These threads had not ended by the deadline of a shutdown.
    StillRunning(ThreadDump),
}

impl Error {
    pub(crate) fn python(raised: Raised, t: &mut Thread) -> Error {
        Error::Python(PythonError::new(raised.exception(), t))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Python(error) => error.fmt(formatter),
            Error::Cancelled { cleanup_was_cut_short: false, .. } => write!(formatter, "the job was cancelled"),
            Error::Cancelled { .. } => write!(formatter, "the job was cancelled, and its cleanup was cut short"),
            Error::Conversion(reason) => write!(formatter, "cannot convert a Python value: {reason}"),
            Error::Spawn(error) => write!(formatter, "cannot start a thread: {error}"),
            Error::ShutDown => write!(formatter, "the interpreter has been shut down"),
            Error::StillRunning(threads) => write!(formatter, "these threads did not end in time:\n{threads}"),
        }
    }
}

impl std::error::Error for Error {}

/// A Python exception, as plain text that outlives its interpreter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PythonError {
    type_name: String,
    message: String,
    traceback: String,
}

impl PythonError {
    pub(crate) fn new(exception: &Ref<BaseException>, t: &mut Thread) -> PythonError {
        // Failures here are passed over, so an interrupt must not land here.
        let (message, traceback) =
            t.masked(Mask::Shield, |t| (exception.as_value().str(t), display::format_exception(exception, t)));
        PythonError {
            type_name: exception.as_value().class().name().to_string(),
            message: message.map_or_else(|_| "<exception str() failed>".to_owned(), |text| text.to_string()),
            traceback,
        }
    }

    /// The name of the exception's class, such as `ValueError`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// What `str` gives for the exception.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// All that Python would print for it: the frames with their source lines, and the exceptions that led to it.
    pub fn traceback(&self) -> &str {
        &self.traceback
    }
}

impl fmt::Display for PythonError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.message.is_empty() { "" } else { ": " };
        write!(formatter, "{}{separator}{}", self.type_name, self.message)
    }
}

impl std::error::Error for PythonError {}
