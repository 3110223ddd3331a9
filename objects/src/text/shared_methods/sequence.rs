//! Indexing, slicing and repeating.

use super::{Kind, Subject, read};
use crate::builtins::{Slice, Subscript};
use crate::exceptions::OverflowError;
use crate::prelude::*;

#[inline(always)]
pub fn subscript(key: &Value, kind: Kind, t: &mut Thread) -> PyResult<Subscript> {
    if kind.is_text() && !key.is_int() && key.exact::<Slice>().is_none() && !key.has_special(name!("__index__"), t) {
        return Err(type_error(format!("string indices must be integers, not '{}'", key.type_name())));
    }
    Subscript::of(key, if kind == Kind::Array { "bytearray" } else { "byte" }, t)
}

pub fn get_item(this: &Value, key: &Value, t: &mut Thread) -> PyResult<Value> {
    let (kind, text) = (Kind::of(this), this.downcast::<Str>());
    let bounds = match (subscript(key, kind, t)?, text) {
        (Subscript::Slice(bounds), _) => bounds,
        (Subscript::Index(index), Some(text)) => {
            let code = Subscript::position(index, text.char_count()).and_then(|index| text.char_at(index));
            return code
                .map(|code| Str::from_char(code).into())
                .ok_or_else(|| index_error("string index out of range"));
        }
        (Subscript::Index(index), None) => {
            let byte = read(this, t, |bytes| Subscript::position(index, bytes.len()).map(|index| bytes[index].into()));
            let complaint = if kind == Kind::Array { "bytearray index out of range" } else { "index out of range" };
            return byte.ok_or_else(|| index_error(complaint));
        }
    };
    if let Some(text) = text.filter(|_| kind == Kind::Wide) {
        let span = bounds.within(text.char_count());
        if let Some(range) = span.as_range() {
            return Subject::of(this, t)?.part(text.byte_offset(range.start)..text.byte_offset(range.end));
        }
        let mut picked = TextBuf::new();
        for index in span.positions() {
            t.poll()?;
            picked.push_char(text.char_at(index).unwrap_or_default());
        }
        return Ok(picked.finish()?.into());
    }
    read(this, t, |bytes| {
        let span = bounds.within(bytes.len());
        match span.as_range() {
            Some(_) if span.count == bytes.len() && (this.is_exactly::<Str>() || this.is_exactly::<Bytes>()) => {
                Ok(this.clone())
            }
            Some(range) => kind.make_alike(&bytes[range]),
            None => kind.adopt(memory::collect(span.count, span.positions().map(|index| bytes[index]))?),
        }
    })
}

/// The count in `sequence * count`, with a negative one as zero.
pub fn repeat_count(count: &Value, t: &mut Thread) -> PyResult<usize> {
    Ok(count.to_isize::<OverflowError>(t)?.max(0) as usize)
}

pub fn repeat(this: &Value, count: &Value, t: &mut Thread) -> PyResult<Value> {
    let (count, subject) = (repeat_count(count, t)?, Subject::of(this, t)?);
    match subject.kind {
        _ if count == 1 => subject.unchanged(),
        Kind::Ascii | Kind::Wide | Kind::Bytes if subject.unit_count().saturating_mul(count) > isize::MAX as usize => {
            Err(overflow_error(if subject.kind.is_text() {
                "repeated string is too long"
            } else {
                "repeated bytes are too long"
            }))
        }
        kind => kind.adopt(crate::text::repeat(&subject.bytes, count, t)?),
    }
}
