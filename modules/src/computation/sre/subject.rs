//! What a pattern is matched against, and a run of matches through it.

use std::ops::Range;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::TypeError;
use pyweft_objects::prelude::*;

use super::matcher::{Captures, Frame, Halt, Matcher, Mode, Request};
use super::pattern::Pattern;

#[derive(Trace)]
pub enum Subject {
    Text(Ref<Str>),
    Buffer(BytesLike),
}

impl Subject {
    #[inline]
    pub fn of(value: &Value, t: &mut Thread) -> PyResult<Subject> {
        if let Some(text) = value.downcast::<Str>() {
            return Ok(Subject::Text(text.clone()));
        }
        let buffer = value.convert::<BytesLike>(t).catch::<TypeError>()?;
        let refusal = || type_error(format!("expected string or bytes-like object, got '{}'", value.type_name()));
        buffer.map(Subject::Buffer).ok_or_else(refusal)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Subject::Text(_))
    }

    pub fn byte_len(&self) -> usize {
        match self {
            Subject::Text(text) => text.as_bytes().len(),
            Subject::Buffer(buffer) => buffer.len(),
        }
    }

    /// The byte offset of an index, which is clamped.
    fn offset(&self, index: isize) -> usize {
        match self {
            Subject::Text(text) => text.byte_offset(index.max(0) as usize),
            Subject::Buffer(buffer) => buffer.len().min(index.max(0) as usize),
        }
    }

    /// Lends the bytes in `span`, or as many as are left: a buffer may have shrunk since it was matched.
    #[inline]
    pub fn read<R>(&self, span: Range<usize>, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
        let end = span.end.min(self.byte_len());
        match self {
            Subject::Text(text) => Ok(read(&text.as_bytes()[span.start.min(end)..end])),
            Subject::Buffer(buffer) => buffer.with(t, |bytes| read(&bytes[span.start.min(end)..end])),
        }
    }

    /// A plain `str` or `bytes`.
    #[inline]
    pub fn part(&self, span: Range<usize>, t: &mut Thread) -> PyResult<Value> {
        match self {
            Subject::Text(text) if span.len() == self.byte_len() && text.as_value().is_exactly::<Str>() => {
                Ok(text.into())
            }
            Subject::Text(text) => text.part(span).map(Value::from),
            Subject::Buffer(_) => self.read(span, t, Bytes::new)?.map(Value::from),
        }
    }

    /// A `str` or a `bytes`, as this is, from bytes encoded as this is.
    pub fn alike(&self, bytes: &[u8]) -> PyResult<Value> {
        if self.is_text() {
            Str::new(Text::from_encoded(bytes)).map(Value::from)
        } else {
            Bytes::new(bytes).map(Value::from)
        }
    }
}

/// One pattern applied to one part of one subject.
#[derive(Trace)]
pub struct Search {
    pub pattern: Ref<Pattern>,
    pub string: Value,
    pub subject: Subject,
    pub start: usize,
    pub end: usize,
}

impl Search {
    #[inline]
    pub fn new(pattern: &Ref<Pattern>, string: &Value, pos: isize, endpos: isize, t: &mut Thread) -> PyResult<Search> {
        let subject = Subject::of(string, t)?;
        pattern.check_kind(subject.is_text())?;
        let (start, end) = (subject.offset(pos), subject.offset(endpos));
        Ok(Search { pattern: pattern.clone(), string: string.clone(), subject, start, end })
    }

    pub fn find(&self, mut request: Request, stack: &mut Vec<Frame>, t: &mut Thread) -> PyResult<Option<Captures>> {
        let program = self.pattern.program(self.subject.is_text(), t)?;
        let is_wide = matches!(&self.subject, Subject::Text(text) if !text.is_ascii());
        let mut find = |bytes: &[u8], request: &mut Request, t: Option<&mut Thread>| {
            let mut matcher = Matcher::new(program, &bytes[..self.end], is_wide, stack, t)?;
            let found = matcher.find(*request);
            if matcher.searched_to > request.start {
                (request.start, request.must_advance) = (matcher.searched_to, false);
            }
            found
        };
        let found = match &self.subject {
            Subject::Text(text) => find(text.as_bytes(), &mut request, Some(t)),
            // A buffer that can change is locked while it is read, so a search stops to poll, and goes on from where it
            // was. Only one attempt that is too long for that starts again on a copy.
            Subject::Buffer(buffer) => match buffer.as_constant() {
                Some(bytes) => find(bytes, &mut request, Some(t)),
                None => loop {
                    let start = request.start;
                    match buffer.with(t, |bytes| find(bytes, &mut request, None))? {
                        Err(Halt::OutOfFuel) if request.start > start => t.poll()?,
                        Err(Halt::OutOfFuel) => break find(&buffer.to_vec(t)?, &mut request, Some(t)),
                        found => break found,
                    }
                },
            },
        };
        found.map_err(|halt| match halt {
            Halt::Raised(raised) => raised,
            Halt::OutOfFuel => system_error("the matcher could not poll"),
        })
    }

    /// Visits up to `limit` matches that do not overlap, or all of them if it is zero. Gives their number.
    pub fn each(
        &self,
        limit: isize,
        t: &mut Thread,
        mut visit: impl FnMut(Captures, &mut Thread) -> PyResult<()>,
    ) -> PyResult<isize> {
        let (mut request, mut stack, mut count) = (self.first_request(Mode::Search), Vec::new(), 0);
        while (limit == 0 || count < limit)
            && let Some(captures) = self.find(request, &mut stack, t)?
        {
            request = Request { start: captures.end, must_advance: captures.start == captures.end, ..request };
            count += 1;
            visit(captures, t)?;
            t.poll()?;
        }
        Ok(count)
    }

    pub fn first_request(&self, mode: Mode) -> Request {
        Request { mode, start: self.start, must_advance: false }
    }
}
