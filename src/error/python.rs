//! A Python exception as Rust data.

use std::fmt;
use std::sync::{Arc, OnceLock};

use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use super::describing::describe;
use super::host::HostError;
use crate::convert::Snapshot;
use crate::{Error, StackEntry};

/// A Python exception, as data that outlives its interpreter. Clones are cheap.
///
/// An exception that would not fit in its call's remaining memory is truncated, and the text marks each omission.
///
/// ```
/// let py = pyweft::Interpreter::new()?;
/// let source = "try:\n    {}['key']\nexcept KeyError as error:\n    raise ValueError('no key') from error";
/// let Err(pyweft::Error::Python(error)) = py.load("rules.py", source) else { panic!() };
/// assert_eq!((error.type_name(), error.message()), ("ValueError", "no key"));
/// assert_eq!(error.frames()[0].line, 4);
/// assert!(error.cause().unwrap().is_a("LookupError"));
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone)]
pub struct PythonError(pub(super) Arc<Details>);

#[derive(Default)]
pub(super) struct Details {
    pub type_name: String,
    /// The dotted names of the exception's class and its ancestors.
    pub classes: Vec<String>,
    pub message: String,
    /// The string passed to the constructor. `message` may differ, since `str` can quote it or add to it.
    pub argument: Option<String>,
    pub frames: Vec<StackEntry>,
    pub cause: Option<PythonError>,
    pub context: Option<PythonError>,
    pub suppresses_context: bool,
    pub notes: Vec<String>,
    pub members: Vec<PythonError>,
    pub attributes: Vec<(String, Snapshot)>,
    pub host_error: Option<HostError>,
    /// The exception object itself, kept only where the host is likely to raise it again.
    pub original: Option<Arc<Handle>>,
    pub traceback: OnceLock<String>,
}

impl PythonError {
    /// Copies `exception`, and keeps no Python object alive. `room` is what remains of the call's memory budget.
    pub(crate) fn new(exception: &Ref<BaseException>, room: usize, t: &mut Thread) -> PythonError {
        PythonError(Arc::new(describe(exception, room, t)))
    }

    /// Copies an exception that is passing through host code. Raising the result raises the original object again.
    pub(crate) fn in_flight(exception: &Ref<BaseException>, t: &mut Thread) -> PythonError {
        let details = describe(exception, usize::MAX, t);
        PythonError(Arc::new(Details { original: Some(Arc::new(Handle::new(exception.into(), t))), ..details }))
    }

    /// The error of a call that was stopped without raising an exception.
    pub(crate) fn cancelled() -> PythonError {
        let classes = vec!["pyweft.Cancelled".into(), "BaseException".into()];
        PythonError(Arc::new(Details { type_name: "Cancelled".into(), classes, ..Details::default() }))
    }

    /// The name of the exception's class, such as `ValueError`.
    pub fn type_name(&self) -> &str {
        &self.0.type_name
    }

    /// Whether `except class` would catch the exception. Name the class as a traceback does: `OSError`,
    /// `shop.OutOfStock`.
    pub fn is_a(&self, class: &str) -> bool {
        self.0.classes.iter().any(|name| name == class)
    }

    /// What `str` gives for the exception.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The traceback's frames, outermost first. For a `SyntaxError`, the last is the location of the error.
    pub fn frames(&self) -> &[StackEntry] {
        &self.0.frames
    }

    /// The exception's `__cause__`, which `raise ... from` sets.
    pub fn cause(&self) -> Option<&PythonError> {
        self.0.cause.as_ref()
    }

    /// The exception's `__context__`: the exception that was being handled when this one was raised.
    pub fn context(&self) -> Option<&PythonError> {
        self.0.context.as_ref()
    }

    /// What `add_note` has added.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// The exceptions in an `ExceptionGroup`. Empty for any other.
    pub fn members(&self) -> &[PythonError] {
        &self.0.members
    }

    /// A copy of an attribute that the exception stores, such as `args`, `errno` or a field that its `__init__` set.
    ///
    /// Properties are not read. It fails with [`Error::Conversion`] if there is no such attribute, or it is not plain
    /// data, or was too large to copy.
    ///
    /// ```
    /// let py = pyweft::Interpreter::new()?;
    /// let Err(pyweft::Error::Python(error)) = py.load("rules.py", "raise OSError(2, 'gone')") else { panic!() };
    /// assert_eq!(error.attr::<i32>("errno")?, 2);
    /// assert_eq!(error.attr::<(i32, String)>("args")?, (2, "gone".to_owned()));
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn attr<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        match self.0.attributes.iter().find(|(known, _)| known == name) {
            Some((_, value)) => value.read(name),
            None => Err(Error::Conversion {
                path: name.to_owned(),
                reason: format!("the copy of the {} has no such attribute", self.type_name()),
            }),
        }
    }

    /// The names that [`attr`](Self::attr) knows.
    pub fn attr_names(&self) -> impl Iterator<Item = &str> {
        self.0.attributes.iter().map(|(name, _)| name.as_str())
    }

    /// The host's own error that this exception was raised for, if it or one of its sources is an `E`.
    ///
    /// It also looks at the exception's causes, so it sees through `raise ... from`. A host function must have failed with
    /// [`Exception::wrap`](crate::Exception::wrap), an `anyhow::Error` or a `Box<dyn Error + Send + Sync>`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        std::iter::successors(Some(self), |error| error.cause()).find_map(|error| error.0.host_error.as_ref()?.find())
    }

    /// The whole exception, formatted as Python prints it.
    pub fn traceback(&self) -> &str {
        self.0.traceback.get_or_init(|| super::traceback::render(self))
    }

    /// The exception that a traceback shows before this one.
    pub(super) fn predecessor(&self) -> Option<&PythonError> {
        self.cause().or(self.context().filter(|_| !self.0.suppresses_context))
    }
}

impl fmt::Display for PythonError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.message().is_empty() { "" } else { ": " };
        write!(formatter, "{}{separator}{}", self.type_name(), self.message())
    }
}

/// Shows the traceback, which is the most useful output for a failed `unwrap`.
impl fmt::Debug for PythonError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.traceback().trim_end())
    }
}

impl std::error::Error for PythonError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.predecessor().map(|error| error as _)
    }
}
