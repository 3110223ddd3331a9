//! Indexing, slicing and repeating.

use super::{Kind, Subject, read};
use crate::builtins::{Slice, SliceIndices, Subscript};
use crate::exceptions::OverflowError;
use crate::prelude::*;
use crate::text::encoded::starts_char;
use crate::text::{Scratch, append_repeated};
use crate::thread::steps::BYTES_PER_STEP;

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
        return pick_chars(text, span, t);
    }
    read(this, t, |bytes| {
        let span = bounds.within(bytes.len());
        match span.as_range() {
            Some(_) if span.count == bytes.len() && (this.is_exactly::<Str>() || this.is_exactly::<Bytes>()) => {
                Ok(this.clone())
            }
            Some(range) => kind.make_alike(&bytes[range]),
            None => {
                let mut picked = Scratch::new();
                memory::reserve(&mut picked, span.count)?;
                for start in (0..span.count).step_by(BYTES_PER_STEP) {
                    memory::pace(start.saturating_sub(1))?;
                    picked.extend((start..span.count.min(start + BYTES_PER_STEP)).map(|nth| bytes[span.position(nth)]));
                }
                kind.adopt(picked)
            }
        }
    })
}

/// An extended slice of text that is not ASCII. It takes the characters in stretches, between which it polls.
fn pick_chars(text: &Str, span: SliceIndices, t: &mut Thread) -> PyResult<Value> {
    /// Up to this step, a walk over every byte is quicker than indexing.
    const LONGEST_WALK: usize = 8;
    const STRETCH: usize = 1024;
    let (bytes, mut picked) = (text.as_bytes(), Scratch::new());
    let step = span.step.unsigned_abs();
    let stretch = if step <= LONGEST_WALK { STRETCH } else { 1 };
    for first in (0..span.count).step_by(stretch) {
        t.poll()?;
        let ends = [first, span.count.min(first + stretch) - 1].map(|nth| span.position(nth));
        let walked = &bytes[text.byte_offset(ends[0].min(ends[1]))..text.byte_offset(ends[0].max(ends[1]) + 1)];
        let start = picked.len();
        memory::append(&mut picked, walked)?;
        let kept = keep_every(&mut picked[start..], step);
        picked.truncate(start + kept);
        if span.step < 0 {
            reverse_chars(&mut picked[start..]);
        }
    }
    Kind::Wide.adopt(picked)
}

/// Moves the first of every `step` characters to the front, and gives their length in bytes.
fn keep_every(bytes: &mut [u8], step: usize) -> usize {
    let (mut kept, mut place) = (0, step - 1);
    for index in 0..bytes.len() {
        place += usize::from(starts_char(bytes[index]));
        place = if place == step { 0 } else { place };
        bytes[kept] = bytes[index];
        kept += usize::from(place == 0);
    }
    kept
}

fn reverse_chars(bytes: &mut [u8]) {
    bytes.reverse();
    bytes.split_inclusive_mut(|byte| starts_char(*byte)).for_each(<[u8]>::reverse);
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
        kind => {
            let mut repeated = Scratch::new();
            append_repeated(&mut repeated, &subject.bytes, count, t).and_then(|()| kind.adopt(repeated))
        }
    }
}
