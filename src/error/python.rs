//! A Python exception as Rust data.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use pyweft_modules::threads::dump::source_line;
use pyweft_objects::Handle;
use pyweft_objects::exceptions::{BaseExceptionGroup, SyntaxError, Traceback, groups};
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask;

use crate::StackEntry;

/// Of causes, contexts and groups. Describing and dropping them recurses.
const DEEPEST_NESTING: usize = 64;
/// A longer traceback keeps its innermost frames.
const MOST_FRAMES: usize = 1024;

/// A Python exception, as data that outlives its interpreter. Clones are cheap.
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
    type_name: String,
    /// Its class and then that class's ancestors, by their dotted names.
    pub classes: Vec<String>,
    message: String,
    /// The text that it was made with, which `str` may have quoted or added to.
    pub argument: Option<String>,
    frames: Vec<StackEntry>,
    cause: Option<PythonError>,
    context: Option<PythonError>,
    pub suppresses_context: bool,
    notes: Vec<String>,
    members: Vec<PythonError>,
    /// The exception itself, where the host is likely to raise it again.
    pub original: Option<Arc<Handle>>,
    traceback: OnceLock<String>,
}

impl PythonError {
    /// Keeps nothing of Python's alive.
    pub(crate) fn new(exception: &Ref<BaseException>, t: &mut Thread) -> PythonError {
        PythonError(Arc::new(describe(exception, t)))
    }

    /// For an exception that is passing through host code. Raising it again raises this very object.
    pub(crate) fn in_flight(exception: &Ref<BaseException>, t: &mut Thread) -> PythonError {
        let details = describe(exception, t);
        PythonError(Arc::new(Details { original: Some(Arc::new(Handle::new(exception.into(), t))), ..details }))
    }

    /// For a call that was stopped, and has no exception to show for it.
    pub(crate) fn cancelled() -> PythonError {
        let classes = vec!["pyweft.Cancelled".into(), "BaseException".into()];
        PythonError(Arc::new(Details { type_name: "Cancelled".into(), classes, ..Details::default() }))
    }

    /// The name of the exception's class, such as `ValueError`.
    pub fn type_name(&self) -> &str {
        &self.0.type_name
    }

    /// Whether `except class` would catch it. Name the class as a traceback does: `OSError`, `shop.OutOfStock`.
    pub fn is_a(&self, class: &str) -> bool {
        self.0.classes.iter().any(|name| name == class)
    }

    /// What `str` gives for the exception.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The calls that it passed through, outermost first. For a `SyntaxError`, the last is the place of the mistake.
    pub fn frames(&self) -> &[StackEntry] {
        &self.0.frames
    }

    /// The exception that it was raised `from`.
    pub fn cause(&self) -> Option<&PythonError> {
        self.0.cause.as_ref()
    }

    /// The exception that was being handled when it was raised.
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

    /// All of the above, laid out as Python prints it.
    pub fn traceback(&self) -> &str {
        self.0.traceback.get_or_init(|| super::traceback::render(self))
    }

    /// The exception that a traceback shows before this one.
    pub(super) fn predecessor(&self) -> Option<&PythonError> {
        self.cause().or(self.context().filter(|_| !self.0.suppresses_context))
    }
}

fn describe(exception: &Ref<BaseException>, t: &mut Thread) -> Details {
    // Failures here are passed over, so an interrupt must not land here.
    t.masked(Mask::Shield, |t| {
        let seen = HashMap::from([(exception.as_value().id(), (exception.clone(), None))]);
        Describer { seen, depth: 0, t }.details(exception)
    })
}

struct Describer<'t> {
    /// By id, which holding the exception keeps its own. One that has no description yet is part of a cycle.
    seen: HashMap<usize, (Ref<BaseException>, Option<PythonError>)>,
    depth: usize,
    t: &'t mut Thread,
}

impl Describer<'_> {
    fn related(&mut self, exception: Option<Ref<BaseException>>) -> Option<PythonError> {
        let exception = exception.filter(|_| self.depth < DEEPEST_NESTING && self.t.check_stack("").is_ok())?;
        let id = exception.as_value().id();
        if let Some((_, known)) = self.seen.get(&id) {
            return known.clone();
        }
        self.seen.insert(id, (exception.clone(), None));
        self.depth += 1;
        let error = Some(PythonError(Arc::new(self.details(&exception))));
        self.depth -= 1;
        self.seen.insert(id, (exception, error.clone()));
        error
    }

    fn details(&mut self, exception: &Ref<BaseException>) -> Details {
        let object = exception.as_value();
        let mut classes = Vec::new();
        object.class().find_in_mro(|class| {
            classes.extend(class.is_subclass_of(BaseException::class()).then(|| class.dotted_name()));
            None::<()>
        });
        let members = object.is_a::<BaseExceptionGroup>().then(|| groups::members_of(object));
        let argument = match exception.arguments().items() {
            [text] => text.downcast::<Str>().map(ToString::to_string),
            [text, _] if members.is_some() => text.downcast::<Str>().map(ToString::to_string),
            _ => None,
        };
        let members = members.iter().flat_map(|members| members.items());
        let notes = self.attribute(object, name!("__notes__")).and_then(|notes| notes.into_ref::<List>().ok());
        let notes = notes.and_then(|notes| notes.to_vec(self.t).ok()).unwrap_or_default();
        Details {
            type_name: object.class().name().to_string(),
            classes,
            message: self.text(object).unwrap_or_else(|| "<exception str() failed>".to_owned()),
            argument,
            frames: self.frames(exception),
            cause: self.related(exception.cause.get_as()),
            context: self.related(exception.context.get_as()),
            suppresses_context: exception.suppresses_context.load(Relaxed),
            notes: notes.iter().filter_map(|note| self.text(note)).collect(),
            members: members.filter_map(|member| self.related(member.downcast().cloned())).collect(),
            ..Details::default()
        }
    }

    fn text(&mut self, object: &Value) -> Option<String> {
        object.str(self.t).ok().map(|text| text.to_string())
    }

    fn attribute(&mut self, object: &Value, name: Name) -> Option<Value> {
        object.get_attr(name, self.t).ok()?.unless_none()
    }

    fn attribute_text(&mut self, object: &Value, name: Name) -> Option<String> {
        self.attribute(object, name).and_then(|value| self.text(&value))
    }

    fn frames(&mut self, exception: &Ref<BaseException>) -> Vec<StackEntry> {
        // Racing assignments can close a loop of entries.
        let mut seen = std::collections::HashSet::new();
        let entries = Traceback::entries(exception.traceback.get_as());
        let entries: Vec<_> = entries.take_while(|entry| seen.insert(entry.as_value().id())).collect();
        let mut frames: Vec<StackEntry> = Vec::new();
        for entry in &entries[entries.len().saturating_sub(MOST_FRAMES)..] {
            let Some(code) = self.attribute(&entry.frame, name!("f_code")) else { continue };
            let file = self.attribute_text(&code, name!("co_filename")).unwrap_or_default();
            let function = self.attribute_text(&code, name!("co_qualname")).unwrap_or_default();
            let line = entry.line.try_into().unwrap_or(0);
            let source = match frames.last() {
                Some(last) if last.line == line && last.file == file => last.source.clone(),
                _ => source_line(&file, line, self.t).unwrap_or_default(),
            };
            frames.push(StackEntry { file, line, function, source });
        }
        if exception.as_value().is_a::<SyntaxError>() {
            frames.extend(self.place_of_mistake(exception.as_value()));
        }
        frames
    }

    fn place_of_mistake(&mut self, error: &Value) -> Option<StackEntry> {
        Some(StackEntry {
            line: self.attribute(error, name!("lineno"))?.as_i64()?.try_into().ok()?,
            file: self.attribute_text(error, name!("filename"))?,
            function: "<module>".to_owned(),
            source: self.attribute_text(error, name!("text")).unwrap_or_default().trim().to_owned(),
        })
    }
}

impl fmt::Display for PythonError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.message().is_empty() { "" } else { ": " };
        write!(formatter, "{}{separator}{}", self.type_name(), self.message())
    }
}

/// Shows the traceback, which is what one wants from a failed `unwrap`.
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
