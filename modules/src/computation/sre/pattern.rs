//! `re.Pattern`, and the scanner that steps through its matches.

use std::sync::{Arc, OnceLock};

use pyweft_objects::builtins::{CallableIterator, MappingProxy};
use pyweft_objects::prelude::*;
use pyweft_objects::{comparisons, generic_class};

use super::found::Match;
use super::matcher::{Mode, Request};
use super::program::Program;
use super::subject::{Search, Subject};
use super::substitution::substitute;
use super::translate::translate;

const UNICODE: i32 = 32;
const FLAG_NAMES: [&str; 8] = ["IGNORECASE", "LOCALE", "MULTILINE", "DOTALL", "UNICODE", "VERBOSE", "DEBUG", "ASCII"];

/// A compiled regular expression.
#[derive(Trace)]
#[class(name = "Pattern", module = "re", weakrefs, methods = [methods, searches, comparisons, generic])]
pub struct Pattern {
    source: Value,
    flags: i32,
    #[trace(skip, clone)]
    code: Arc<Vec<u32>>,
    /// Whether it is for strings or for bytes. One that has no source takes either.
    is_text: Option<bool>,
    pub group_count: usize,
    pub group_numbers: Ref<Dict>,
    pub group_names: Ref<Tuple>,
    /// For bytes, and for strings.
    #[trace(skip, clone)]
    programs: [OnceLock<Arc<(Program, memory::Charge)>>; 2],
    #[trace(reset)]
    _charge: memory::Charge,
}

/// Adds no more than `limit` characters of a `repr`.
pub fn push_short_repr(text: &mut TextBuf, value: &Value, limit: usize, t: &mut Thread) -> PyResult<()> {
    let shown = value.repr(t)?;
    text.push(Text::from_encoded(&shown.as_bytes()[..shown.byte_offset(limit)]));
    Ok(())
}

impl Pattern {
    pub fn create(
        source: Value,
        flags: i32,
        code: Vec<u32>,
        group_count: usize,
        group_numbers: Ref<Dict>,
        group_names: Ref<Tuple>,
        t: &mut Thread,
    ) -> PyResult<Ref<Pattern>> {
        let is_text = if source.is_none() { None } else { Some(Subject::of(&source, t)?.is_text()) };
        let (programs, _charge) = (Default::default(), memory::Charge::of(size_of_val(&*code)));
        let pattern = Pattern {
            source,
            flags,
            code: code.into(),
            is_text,
            group_count,
            group_numbers,
            group_names,
            programs,
            _charge,
        };
        pattern.program(is_text.unwrap_or(true), t)?;
        Ok(Ref::new(pattern))
    }

    #[inline]
    pub fn program(&self, is_text: bool, t: &mut Thread) -> PyResult<&Program> {
        let place = &self.programs[usize::from(is_text)];
        match place.get() {
            Some(made) => Ok(&made.0),
            None => {
                // An instruction comes from two words or more, and its vector may be half empty.
                memory::check(self.code.len() * Program::BYTES_PER_INSTRUCTION)?;
                let program = translate(&self.code, self.group_count, is_text, t)?;
                let charge = memory::Charge::of(program.footprint());
                Ok(&place.get_or_init(|| (program, charge).into()).0)
            }
        }
    }

    #[inline]
    pub fn check_kind(&self, is_subject_text: bool) -> PyResult<()> {
        match (self.is_text, is_subject_text) {
            (Some(true), false) => Err(type_error("cannot use a string pattern on a bytes-like object")),
            (Some(false), true) => Err(type_error("cannot use a bytes pattern on a string-like object")),
            _ => Ok(()),
        }
    }
}

fn first_match(search: Search, mode: Mode, t: &mut Thread) -> PyResult<Option<Value>> {
    let found = search.find(search.first_request(mode), &mut Vec::new(), t)?;
    Ok(found.map(|captures| Match::new(&search, captures).into()))
}

/// The methods that take a string and the part of it to look at.
macro_rules! searches {
    ($($(#[$doc:meta])* $name:ident => $run:expr;)*) => {
        #[methods(searches)]
        impl Pattern {$(
            $(#[$doc])*
            fn $name(
                this: &Ref<Self>,
                #[named] string: &Value,
                #[default(0)] pos: isize,
                #[default(9223372036854775807)] endpos: isize,
                t: &mut Thread,
            ) -> PyResult<Value> {
                let run: fn(Search, &mut Thread) -> PyResult<Value> = $run;
                run(Search::new(this, string, pos, endpos, t)?, t)
            }
        )*}
    };
}

searches! {
    /// The match at the start of the string, or `None`.
    r#match => |search, t| first_match(search, Mode::Prefix, t).map(Value::from);
    /// The match of the whole string, or `None`.
    fullmatch => |search, t| first_match(search, Mode::Whole, t).map(Value::from);
    /// The first match anywhere in the string, or `None`.
    search => |search, t| first_match(search, Mode::Search, t).map(Value::from);
    /// A list of the matches that do not overlap: their text, or that of their groups if there are any.
    findall => find_all;
    /// An iterator over the matches that do not overlap.
    finditer => |search, t| {
        Ok(CallableIterator::new(Scanner::over(search).get_attr(name!("search"), t)?, Value::NONE).into())
    };
    /// An object whose `match` and `search` each go on from where the last one ended.
    scanner => |search, _| Ok(Scanner::over(search));
}

fn find_all(search: Search, t: &mut Thread) -> PyResult<Value> {
    let all = List::empty();
    search.each(0, t, |captures, t| {
        let mut group = |number: usize| search.subject.part(captures.span(number).unwrap_or(0..0), t);
        let item = match search.pattern.group_count {
            count @ (0 | 1) => group(count)?,
            count => Tuple::new((1..=count).map(group).collect::<PyResult<Vec<_>>>()?)?.into(),
        };
        all.push(item, t)
    })?;
    Ok(all.into())
}

#[methods]
impl Pattern {
    /// The pieces between the matches, with the text of any groups between them.
    fn split(
        this: &Ref<Self>,
        #[named] string: &Value,
        #[default(0)] maxsplit: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<List>> {
        let (search, pieces, mut done) = (Search::new(this, string, 0, isize::MAX, t)?, List::empty(), 0);
        search.each(maxsplit, t, |captures, t| {
            pieces.push(search.subject.part(done..captures.start, t)?, t)?;
            done = captures.end;
            (1..=this.group_count).try_for_each(|number| {
                pieces.push(captures.span(number).map(|span| search.subject.part(span, t)).transpose()?, t)
            })
        })?;
        pieces.push(search.subject.part(done..search.end, t)?, t).map(|()| pieces)
    }

    /// The string with each match replaced by a template, or by what a function makes of it.
    fn sub(
        this: &Ref<Self>,
        #[named] repl: &Value,
        string: &Value,
        #[default(0)] count: isize,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Ok(substitute(this, repl, string, count, t)?.0)
    }

    /// What `sub` gives, and the number of replacements.
    fn subn(
        this: &Ref<Self>,
        #[named] repl: &Value,
        string: &Value,
        #[default(0)] count: isize,
        t: &mut Thread,
    ) -> PyResult<(Value, isize)> {
        substitute(this, repl, string, count, t)
    }

    /// What this was compiled from.
    #[getter]
    fn pattern(&self) -> &Value {
        &self.source
    }

    /// The flags, those inside the pattern included.
    #[getter]
    fn flags(&self) -> i32 {
        self.flags
    }

    /// How many capturing groups there are.
    #[getter]
    fn groups(&self) -> usize {
        self.group_count
    }

    /// The number of each named group.
    #[getter]
    fn groupindex(&self) -> Value {
        if self.group_numbers.is_empty() {
            Dict::new().into()
        } else {
            MappingProxy::new(self.group_numbers.to_value()).into()
        }
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let flags = if self.is_text == Some(true) { self.flags & !UNICODE } else { self.flags };
        let named = FLAG_NAMES.iter().enumerate().filter(|(index, _)| flags & 2 << index != 0);
        let unnamed = Some(flags & !((2 << FLAG_NAMES.len()) - 2)).filter(|bits| *bits != 0);
        let parts = named.map(|(_, name)| format!("re.{name}")).chain(unnamed.map(|bits| format!("{bits:#x}")));
        let mut text = TextBuf::new();
        text.push("re.compile(");
        push_short_repr(&mut text, &self.source, 200, t)?;
        parts.enumerate().for_each(|(index, part)| write!(text, "{}{part}", if index == 0 { ", " } else { "|" }));
        text.push(")");
        Ok(text)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        Ok(self.source.hash(t)? ^ i64::from(self.flags))
    }

    fn __copy__(this: &Value) -> &Value {
        this
    }

    fn __deepcopy__(this: &Value, _memo: &Value) -> Value {
        this.clone()
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.exact::<Pattern>(), other.exact::<Pattern>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let is_alike = (this.flags, this.is_text, &this.code) == (other.flags, other.is_text, &other.code);
    Ok(((is_alike && this.source.equals(&other.source, t)?) == (comparison == Comparison::Equal)).into())
}

comparisons!(Pattern, compare, equality);
generic_class!(Pattern);

#[derive(Trace)]
#[class(name = "SRE_Scanner", module = "_sre", methods)]
struct Scanner {
    pattern: Ref<Pattern>,
    progress: Locked<Progress>,
}

#[derive(Trace)]
enum Progress {
    /// Where the next match may start, and whether it must be past that.
    At(Box<Search>, usize, bool),
    Running,
    /// The subject has been let go of, so that a buffer can be resized again.
    Finished,
}

impl Scanner {
    fn over(search: Search) -> Value {
        let (pattern, start) = (search.pattern.clone(), search.start);
        Value::new(Scanner { pattern, progress: Locked::new(Progress::At(search.into(), start, false)) })
    }

    fn advance(&self, mode: Mode, t: &mut Thread) -> PyResult<Option<Ref<Match>>> {
        let mut progress = self.progress.lock(t);
        let (search, start, must_advance) = match std::mem::replace(&mut *progress, Progress::Running) {
            Progress::At(search, start, must_advance) => (search, start, must_advance),
            Progress::Running => return Err(value_error("regular expression scanner already executing")),
            Progress::Finished => {
                *progress = Progress::Finished;
                return Ok(None);
            }
        };
        drop(progress);
        let (progress, found) = match search.find(Request { mode, start, must_advance }, &mut Vec::new(), t) {
            Ok(Some(captures)) => {
                let (end, is_empty) = (captures.end, captures.start == captures.end);
                let found = Match::new(&search, captures);
                (Progress::At(search, end, is_empty), Ok(Some(found)))
            }
            Ok(None) => (Progress::Finished, Ok(None)),
            Err(raised) => (Progress::At(search, start, must_advance), Err(raised)),
        };
        *self.progress.lock(t) = progress;
        found
    }
}

#[methods]
impl Scanner {
    /// The match that starts where the last one ended, or `None`.
    fn r#match(&self, t: &mut Thread) -> PyResult<Option<Ref<Match>>> {
        self.advance(Mode::Prefix, t)
    }

    /// The next match, or `None`.
    fn search(&self, t: &mut Thread) -> PyResult<Option<Ref<Match>>> {
        self.advance(Mode::Search, t)
    }

    #[getter]
    fn pattern(&self) -> &Ref<Pattern> {
        &self.pattern
    }
}
