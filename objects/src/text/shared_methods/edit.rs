//! Stripping, replacing and padding.

use std::borrow::Cow;

use super::{Kind, Operand, Subject, is_ascii_space, plain_text};
use crate::builtins::ByteArray;
use crate::prelude::*;
use crate::text::{Direction, Scratch, append_repeated, extend, extend_polling, find, find_now};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
    Both,
}

#[inline(always)]
pub fn strip(this: &Value, chars: Option<&Value>, side: Side, t: &mut Thread) -> PyResult<Value> {
    const MOST_CHARS: usize = 16;
    match (plain_text(this), chars.map(plain_text)) {
        (Some(bytes), None) => strip_plainly(this, bytes, side, is_ascii_space),
        (Some(bytes), Some(Some(chars))) if chars.len() <= MOST_CHARS => {
            strip_plainly(this, bytes, side, |byte| find_now(chars, &[byte], Direction::Forward).is_some())
        }
        _ => strip_any(this, chars, side, t),
    }
}

#[inline(always)]
fn strip_plainly(this: &Value, bytes: &[u8], side: Side, is_stripped: impl Fn(u8) -> bool) -> PyResult<Value> {
    let mut kept = bytes;
    while let ([first, rest @ ..], Side::Left | Side::Both) = (kept, side)
        && is_stripped(*first)
    {
        kept = rest;
    }
    while let ([rest @ .., last], Side::Right | Side::Both) = (kept, side)
        && is_stripped(*last)
    {
        kept = rest;
    }
    if kept.len() == bytes.len() { Ok(this.clone()) } else { Str::from_ascii(kept).map(Value::from) }
}

fn strip_any(this: &Value, chars: Option<&Value>, side: Side, t: &mut Thread) -> PyResult<Value> {
    if chars.is_some_and(|chars| Kind::of(this).is_text() && chars.downcast::<Str>().is_none()) {
        return Err(type_error(format!("{} arg must be None or str", ["lstrip", "rstrip", "strip"][side as usize])));
    }
    let chars = chars.map(|chars| Operand::unnamed(chars).bytes_for(this, t)).transpose()?;
    let subject = Subject::of(this, t)?;
    let (bytes, kind) = (&*subject.bytes, subject.kind);
    let is_stripped = |at: usize, len: usize| match &chars {
        None => kind.is_space_at(bytes, at),
        Some(chars) if len == 1 => chars.contains(&bytes[at]),
        Some(chars) => find_now(chars, &bytes[at..at + len], Direction::Forward).is_some(),
    };
    let (mut start, mut end) = (0, bytes.len());
    while side != Side::Right && start < end && is_stripped(start, kind.unit_len(bytes[start])) {
        t.poll()?;
        start += kind.unit_len(bytes[start]);
    }
    while side != Side::Left && start < end {
        let len = kind.last_unit_len(&bytes[..end]);
        if !is_stripped(end - len, len) {
            break;
        }
        t.poll()?;
        end -= len;
    }
    subject.part(start..end)
}

pub fn remove_affix(this: &Value, affix: Operand<'_>, side: Side, t: &mut Thread) -> PyResult<Value> {
    let (affix, subject) = (affix.bytes_for(this, t)?, Subject::of(this, t)?);
    let rest =
        if side == Side::Left { subject.bytes.strip_prefix(&*affix) } else { subject.bytes.strip_suffix(&*affix) };
    rest.filter(|_| !affix.is_empty()).map_or_else(|| subject.unchanged(), |rest| subject.kind.make_alike(rest))
}

/// A negative `limit` is none.
#[inline(always)]
pub fn replace(this: &Value, old: Operand<'_>, new: Operand<'_>, limit: isize, t: &mut Thread) -> PyResult<Value> {
    match (plain_text(this), old.value.exact::<Str>(), new.value.exact::<Str>()) {
        (Some(text), Some(old), Some(_)) if find_now(text, old.as_bytes(), Direction::Forward).is_none() => {
            Ok(this.clone())
        }
        _ => replace_any(this, old, new, limit, t),
    }
}

fn replace_any(this: &Value, old: Operand<'_>, new: Operand<'_>, limit: isize, t: &mut Thread) -> PyResult<Value> {
    let (old, new, subject) = (old.bytes_for(this, t)?, new.bytes_for(this, t)?, Subject::of(this, t)?);
    let (mut rest, mut replaced) = (&*subject.bytes, Scratch::new());
    if old == new {
        return subject.unchanged();
    }
    let mut is_changed = false;
    for _ in 0..limit as usize {
        let found = match *old {
            [] if is_changed => rest.first().map(|lead| subject.kind.unit_len(*lead)),
            _ => find(rest, &old, Direction::Forward, t)?,
        };
        let Some(found) = found else { break };
        if !std::mem::replace(&mut is_changed, true) {
            memory::reserve(&mut replaced, rest.len() + new.len())?;
        }
        extend_polling(&mut replaced, &rest[..found], t)?;
        extend(&mut replaced, &new)?;
        rest = &rest[found + old.len()..];
    }
    if !is_changed {
        return subject.unchanged();
    }
    extend_polling(&mut replaced, rest, t)?;
    subject.kind.adopt(replaced)
}

fn fill_unit<'a>(this: &Value, fill: &'a Value, side: Side, t: &mut Thread) -> PyResult<Cow<'a, [u8]>> {
    if Kind::of(this).is_text() {
        return match fill.downcast::<Str>() {
            Some(text) if text.char_count() == 1 => Ok(text.as_bytes().into()),
            Some(_) => Err(type_error("The fill character must be exactly one character long")),
            None => {
                Err(type_error(format!("The fill character must be a unicode character, not {}", fill.type_name())))
            }
        };
    }
    let given = if fill.is_a::<Bytes>() || fill.is_a::<ByteArray>() {
        match Subject::of(fill, t)? {
            Subject { bytes, .. } if bytes.len() == 1 => return Ok(bytes),
            Subject { bytes, kind: Kind::Bytes, .. } => format!("a bytes object of length {}", bytes.len()),
            Subject { bytes, .. } => format!("a bytearray object of length {}", bytes.len()),
        }
    } else {
        fill.type_name()
    };
    let (method, colon) =
        (["rjust", "ljust", "center"][side as usize], if given.starts_with("a byte") { ":" } else { "" });
    Err(type_error(format!("{method}(){colon} argument 2 must be a byte string of length 1, not {given}")))
}

/// `side` is where the padding goes.
pub fn pad(this: &Value, width: isize, fill: Option<&Value>, side: Side, t: &mut Thread) -> PyResult<Value> {
    let fill = fill.map_or(Ok(b" ".into()), |fill| fill_unit(this, fill, side, t))?;
    let subject = Subject::of(this, t)?;
    let missing @ 1.. = (width.max(0) as usize).saturating_sub(subject.unit_count()) else {
        return subject.unchanged();
    };
    let before = match side {
        Side::Left => missing,
        Side::Right => 0,
        Side::Both => missing / 2 + (missing & width as usize & 1),
    };
    let mut padded = Scratch::new();
    append_repeated(&mut padded, &fill, before, t)?;
    extend_polling(&mut padded, &subject.bytes, t)?;
    append_repeated(&mut padded, &fill, missing - before, t)?;
    subject.kind.adopt(padded)
}

pub fn fill_with_zeros(this: &Value, width: isize, t: &mut Thread) -> PyResult<Value> {
    let subject = Subject::of(this, t)?;
    let missing @ 1.. = (width.max(0) as usize).saturating_sub(subject.unit_count()) else {
        return subject.unchanged();
    };
    let mut padded = Scratch::new();
    append_repeated(&mut padded, b"0", missing, t)?;
    extend_polling(&mut padded, &subject.bytes, t)?;
    if let Some(b'+' | b'-') = padded.get(missing) {
        padded.swap(0, missing);
    }
    subject.kind.adopt(padded)
}

pub fn expand_tabs(this: &Value, tab_size: i32, t: &mut Thread) -> PyResult<Value> {
    let subject = Subject::of(this, t)?;
    if !subject.bytes.contains(&b'\t') {
        return subject.unchanged();
    }
    let (mut expanded, mut column, tab_size) = (Vec::new(), 0_usize, tab_size.max(0) as usize);
    for &byte in &*subject.bytes {
        t.poll()?;
        if byte != b'\t' {
            memory::push(&mut expanded, byte)?;
        }
        match byte {
            b'\t' if tab_size > 0 => {
                append_repeated(&mut expanded, b" ", tab_size - std::mem::take(&mut column) % tab_size, t)?
            }
            b'\n' | b'\r' => column = 0,
            0x80..0xc0 if subject.kind == Kind::Wide => {}
            _ => column += 1,
        }
    }
    subject.kind.adopt(expanded)
}
