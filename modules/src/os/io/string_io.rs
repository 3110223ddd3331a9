//! `StringIO`.

use pyweft_objects::Guard;
use pyweft_objects::prelude::*;
use pyweft_objects::text::Offsets;
use pyweft_system::descriptor::{SEEK_CUR, SEEK_END, SEEK_SET};

use super::base::{TextIOBase, has_attributes, next_line};
use super::text::{Newline, Seen, span_of};
use super::{Limit, optional_size, restore_attributes, saved_attributes, saved_state};

#[derive(Trace, Default, PartialEq)]
enum Stage {
    #[default]
    Uninitialized,
    Open,
    Closed,
}

#[derive(Trace, Default)]
struct Contents {
    stage: Stage,
    newline: Newline,
    #[trace(skip, clone)]
    text: Vec<u8>,
    charge: memory::Charge,
    /// In characters.
    length: usize,
    /// In characters. It may lie beyond the end.
    position: usize,
    /// The position in bytes, or the end.
    offset: usize,
    #[trace(skip, reset)]
    offsets: Offsets,
}

impl Contents {
    fn offset_of(&mut self, position: usize) -> usize {
        const NEAR: usize = 256;
        match position.checked_sub(self.position) {
            _ if position >= self.length => self.text.len(),
            _ if self.length == self.text.len() => position,
            Some(ahead @ ..NEAR) => self.offset + span_of(ahead, &self.text[self.offset..]).unwrap_or(0),
            _ => self.offsets.find(&self.text, position),
        }
    }

    fn seek(&mut self, position: usize) {
        (self.offset, self.position) = (self.offset_of(position), position);
    }

    fn read(&mut self, is_line: bool, limit: Limit) -> PyResult<Ref<Str>> {
        let mut ahead = &self.text[self.offset..];
        if let Some(Ok(end)) = limit.0.map(|limit| span_of(limit, ahead)) {
            ahead = &ahead[..end];
        }
        if is_line && let Some(end) = self.newline.line_end(ahead) {
            ahead = &ahead[..end];
        }
        let text = Str::new(Text::from_encoded(ahead))?;
        (self.offset, self.position) = (self.offset + ahead.len(), self.position + text.char_count());
        Ok(text)
    }

    fn write(&mut self, text: Text<'_>) -> PyResult<()> {
        if text.is_empty() {
            return Ok(());
        }
        let (bytes, gap) = (text.as_bytes(), self.position.saturating_sub(self.length));
        let end = self.position.saturating_add(text.char_count());
        if isize::try_from(end).is_err() {
            return Err(overflow_error("new position too large"));
        }
        memory::reserve(&mut self.text, gap.saturating_add(bytes.len()))?;
        self.charge.set(self.text.capacity());
        if self.position >= self.length {
            self.text.resize(self.text.len() + gap, 0);
            self.text.extend_from_slice(bytes);
        } else {
            let replaced = self.offset..self.offset_of(end);
            self.text.splice(replaced, bytes.iter().copied());
            self.offsets.forget_after(self.position);
        }
        (self.offset, self.position, self.length) = (self.offset + gap + bytes.len(), end, self.length.max(end));
        Ok(())
    }
}

/// A stream of text in memory.
#[derive(Trace, Default)]
#[class(module = "_io", base = TextIOBase, subclassable, finalize_if = has_attributes, methods)]
pub struct StringIO {
    contents: Locked<Contents>,
    seen: Seen,
}

impl StringIO {
    #[inline(always)]
    fn initialized<'a>(&'a self, t: &'a mut Thread) -> PyResult<Guard<'a, Contents>> {
        let contents = Some(self.contents.lock(t)).filter(|contents| contents.stage != Stage::Uninitialized);
        contents.ok_or_else(|| value_error("I/O operation on uninitialized object"))
    }

    #[inline(always)]
    fn open<'a>(&'a self, t: &'a mut Thread) -> PyResult<Guard<'a, Contents>> {
        let contents = Some(self.initialized(t)?).filter(|contents| contents.stage == Stage::Open);
        contents.ok_or_else(|| value_error("I/O operation on closed file"))
    }

    fn start_again(&self, initial: &Value, newline: &Value, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        let newline = Newline::parse(newline, t)?;
        if !initial.is_none() && !initial.is_a::<Str>() {
            return Err(type_error(format!("initial_value must be str or None, not {}", initial.type_name())));
        }
        let mut contents = Contents::default();
        (contents.stage, contents.newline) = (Stage::Open, newline);
        *self.contents.lock(t) = contents;
        self.seen.forget();
        Ok(initial.downcast().cloned())
    }
}

#[methods]
impl StringIO {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self::default())
    }

    fn __init__(
        &self,
        #[named]
        #[default(Value::none())]
        #[shown("''")]
        initial_value: &Value,
        #[default("\n".into())] newline: Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        if let Some(text) = self.start_again(initial_value, &newline, t)? {
            self.write(text.as_value(), t)?;
            self.contents.lock(t).seek(0);
        }
        Ok(())
    }

    /// All the text, wherever the position is.
    fn getvalue(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        Str::new(Text::from_encoded(&self.open(t)?.text))
    }

    fn read(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.open(t)?.read(false, size)
    }

    fn readline(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.open(t)?.read(true, size)
    }

    fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        if !this.as_value().is_exactly::<Self>() {
            return next_line(this.as_value(), t);
        }
        Ok(Some(this.readline(Limit::NONE, t)?).filter(|line| !line.is_empty()).map(Value::from))
    }

    fn write(&self, s: &Value, t: &mut Thread) -> PyResult<usize> {
        let text = s.downcast::<Str>();
        let text = text.ok_or_else(|| type_error(format!("string argument expected, got '{}'", s.type_name())))?;
        let newline = self.open(t)?.newline;
        let translated = newline.for_writing(text, t)?;
        let bytes = match newline.is_universal() {
            true => self.seen.scan(translated.as_bytes(), newline == Newline::Translated)?,
            false => translated.as_bytes().into(),
        };
        self.open(t)?.write(Text::from_encoded(&bytes))?;
        Ok(text.char_count())
    }

    fn tell(&self, t: &mut Thread) -> PyResult<usize> {
        Ok(self.open(t)?.position)
    }

    fn seek(&self, pos: isize, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<usize> {
        let mut contents = self.open(t)?;
        let position = match (whence, pos) {
            (SEEK_SET, 0..) => pos.unsigned_abs(),
            (SEEK_SET, _) => return Err(value_error(format!("Negative seek position {pos}"))),
            (SEEK_CUR, 0) => contents.position,
            (SEEK_END, 0) => contents.length,
            (SEEK_CUR | SEEK_END, _) => {
                return Err(Raised::new::<exceptions::OSError>("Can't do nonzero cur-relative seeks"));
            }
            _ => return Err(value_error(format!("Invalid whence ({whence}, should be 0, 1 or 2)"))),
        };
        contents.seek(position);
        Ok(position)
    }

    fn truncate(&self, #[default(Value::none())] pos: &Value, t: &mut Thread) -> PyResult<usize> {
        let size = optional_size(pos, t)?;
        let mut contents = self.open(t)?;
        let size = size.map_or(Ok(contents.position), |size| {
            usize::try_from(size).map_err(|_| value_error(format!("Negative size value {size}")))
        })?;
        let end = contents.offset_of(size);
        contents.text.truncate(end);
        contents.offsets.forget_after(size);
        (contents.length, contents.offset) = (contents.length.min(size), contents.offset.min(end));
        Ok(size)
    }

    fn close(&self, t: &mut Thread) {
        let mut contents = self.contents.lock(t);
        *contents = Contents::default();
        contents.stage = Stage::Closed;
    }

    fn readable(&self, t: &mut Thread) -> PyResult<bool> {
        self.open(t).map(|_| true)
    }

    fn writable(&self, t: &mut Thread) -> PyResult<bool> {
        self.readable(t)
    }

    fn seekable(&self, t: &mut Thread) -> PyResult<bool> {
        self.readable(t)
    }

    #[getter]
    fn closed(&self, t: &mut Thread) -> PyResult<bool> {
        Ok(self.initialized(t)?.stage == Stage::Closed)
    }

    #[getter]
    fn line_buffering(&self, t: &mut Thread) -> PyResult<bool> {
        self.open(t).map(|_| false)
    }

    #[getter]
    fn newlines(&self, t: &mut Thread) -> PyResult<Value> {
        self.open(t).and_then(|_| self.seen.to_value())
    }

    fn __getstate__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let (text, position, newline) = (this.getvalue(t)?, this.tell(t)?, this.open(t)?.newline);
        Ok((text, newline.to_value(), position, saved_attributes(this.as_value(), t)?).into())
    }

    fn __setstate__(this: &Ref<Self>, state: &Value, t: &mut Thread) -> PyResult<()> {
        if this.contents.lock(t).stage == Stage::Closed {
            return Err(value_error("I/O operation on closed file"));
        }
        let [text, newline, position, attributes] = saved_state(this.as_value(), state)?;
        let text = this.start_again(text, newline, t)?;
        let position = restore_attributes(this.as_value(), position, attributes, t)?;
        let mut contents = this.open(t)?;
        // Its line endings were translated when it was first written.
        text.map_or(Ok(()), |text| contents.write(text.as_text()))?;
        contents.seek(position);
        Ok(())
    }
}
