//! Splitting and joining.

use std::ops::Range;

use super::{Kind, Operand, Subject, first_char, is_ascii_space, plain_text, scan};
use crate::builtins::BytesLike;
use crate::exceptions::{BufferError, TypeError};
use crate::prelude::*;
use crate::text::{Direction, extend_polling, find, unicode};
use crate::thread::Access;

/// The list that a split builds.
struct Pieces<'a> {
    subject: &'a Subject<'a>,
    list: Ref<List>,
}

impl Pieces<'_> {
    #[inline]
    fn add(&self, range: Range<usize>, t: &mut Thread) -> PyResult<()> {
        t.poll()?;
        self.list.push(self.subject.part(range)?, t)
    }

    fn by_spaces(&self, mut splits: usize, t: &mut Thread) -> PyResult<()> {
        let (bytes, kind) = (&*self.subject.bytes, self.subject.kind);
        let starts_word = |at: usize| !kind.is_space_at(bytes, at) && (kind != Kind::Wide || bytes[at] & 0xc0 != 0x80);
        let mut end = 0;
        loop {
            let start = scan(end..bytes.len(), t, starts_word)?;
            if start == bytes.len() {
                return Ok(());
            }
            end =
                if splits == 0 { bytes.len() } else { scan(start..bytes.len(), t, |at| kind.is_space_at(bytes, at))? };
            splits = splits.saturating_sub(1);
            self.add(start..end, t)?;
        }
    }

    fn by_spaces_backwards(&self, mut splits: usize, t: &mut Thread) -> PyResult<()> {
        let (bytes, kind) = (&*self.subject.bytes, self.subject.kind);
        let back_over = |mut end: usize, spaces: bool, t: &mut Thread| {
            while let Some(last) = end.checked_sub(kind.last_unit_len(&bytes[..end]))
                && kind.is_space_at(bytes, last) == spaces
            {
                t.poll()?;
                end = last;
            }
            Ok::<_, Raised>(end)
        };
        let mut start = bytes.len();
        while let end @ 1.. = back_over(start, true, t)? {
            start = if splits == 0 { 0 } else { back_over(end, false, t)? };
            splits = splits.saturating_sub(1);
            self.add(start..end, t)?;
        }
        Ok(())
    }

    fn by_separator(&self, separator: &[u8], splits: usize, direction: Direction, t: &mut Thread) -> PyResult<()> {
        let mut rest = 0..self.subject.bytes.len();
        for _ in 0..splits {
            let Some(found) = find(&self.subject.bytes[rest.clone()], separator, direction, t)? else { break };
            let (before, after) = (rest.start..rest.start + found, rest.start + found + separator.len()..rest.end);
            let piece;
            (piece, rest) = if direction == Direction::Forward { (before, after) } else { (after, before) };
            self.add(piece, t)?;
        }
        self.add(rest, t)
    }
}

/// The list of some parts of a string for which `plain_text` holds.
#[inline(always)]
fn list_of_parts<'a>(this: &Value, parts: impl Iterator<Item = &'a [u8]>, t: &mut Thread) -> PyResult<Value> {
    let (list, whole_len) = (List::empty(), plain_text(this).map(<[u8]>::len));
    let mut items = list.lock(t)?;
    for part in parts {
        memory::pace(items.len())?;
        items.push(if Some(part.len()) == whole_len { this.clone() } else { Str::from_ascii(part)?.into() })?;
    }
    drop(items);
    Ok(list.into())
}

fn empty_separator() -> Raised {
    value_error("empty separator")
}

/// A negative `limit` is none.
pub fn split(this: &Value, separator: Option<&Value>, limit: isize, to: Direction, t: &mut Thread) -> PyResult<Value> {
    if let Some(wrong) = separator.filter(|separator| Kind::of(this).is_text() && !separator.is_a::<Str>()) {
        return Err(Site::NONE.must_be("str or None", wrong));
    }
    if let (Some(text), None, ..0) = (plain_text(this), separator, limit) {
        let words = text.split(|byte| is_ascii_space(*byte)).filter(|word| !word.is_empty());
        return list_of_parts(this, words, t);
    }
    let separator = separator.map(|separator| Operand::unnamed(separator).bytes_for(this, t)).transpose()?;
    if let (Some(text), Some(&[separator]), ..0) = (plain_text(this), separator.as_deref(), limit) {
        let mut start = 0;
        let ends = memchr::memchr_iter(separator, text).chain([text.len()]);
        return list_of_parts(this, ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]), t);
    }
    let pieces = Pieces { subject: &Subject::of(this, t)?, list: List::empty() };
    match (separator.as_deref(), to) {
        (Some([]), _) => return Err(empty_separator()),
        (Some(separator), _) => pieces.by_separator(separator, limit as usize, to, t)?,
        (None, Direction::Forward) => pieces.by_spaces(limit as usize, t)?,
        (None, Direction::Backward) => pieces.by_spaces_backwards(limit as usize, t)?,
    }
    if to == Direction::Backward {
        pieces.list.reverse(t)?;
    }
    Ok(pieces.list.into())
}

pub fn lines(this: &Value, keeps_ends: bool, t: &mut Thread) -> PyResult<Ref<List>> {
    let subject = Subject::of(this, t)?;
    let (pieces, bytes, kind) = (Pieces { subject: &subject, list: List::empty() }, &*subject.bytes, subject.kind);
    let is_break = |at: usize| match bytes[at] {
        0x1f..0xc0 => false,
        b'\n' | b'\r' => true,
        _ => kind.is_text() && first_char(&bytes[at..]).is_some_and(unicode::is_line_break),
    };
    let mut start = 0;
    while start < bytes.len() {
        let end = scan(start..bytes.len(), t, is_break)?;
        let next = match bytes[end..] {
            [] => end,
            [b'\r', b'\n', ..] => end + 2,
            [lead, ..] => end + kind.unit_len(lead),
        };
        pieces.add(start..if keeps_ends { next } else { end }, t)?;
        start = next;
    }
    Ok(pieces.list)
}

pub fn partition(this: &Value, separator: &Value, direction: Direction, t: &mut Thread) -> PyResult<Value> {
    if Kind::of(this).is_text() && separator.downcast::<Str>().is_none() {
        return Err(type_error(format!("must be str, not {}", separator.type_name())));
    }
    let separator = Operand::unnamed(separator).bytes_for(this, t)?;
    if separator.is_empty() {
        return Err(empty_separator());
    }
    let subject = Subject::of(this, t)?;
    let len = subject.bytes.len();
    let middle = match find(&subject.bytes, &separator, direction, t)? {
        Some(found) => found..found + separator.len(),
        None if direction == Direction::Forward => len..len,
        None => 0..0,
    };
    Ok((subject.part(0..middle.start)?, subject.part(middle.clone())?, subject.part(middle.end..len)?).into())
}

pub fn join(this: &Value, iterable: &Value, t: &mut Thread) -> PyResult<Value> {
    let text = this.downcast::<Str>();
    if let Some((separator, list)) = text.zip(iterable.exact::<List>())
        && let Some(joined) = separator.join_directly(&list.lock_for(Access::Read, t)?)?
    {
        return Ok(joined.into());
    }
    if let Some((separator, tuple)) = text.zip(iterable.exact::<Tuple>())
        && let Some(joined) = separator.join_directly(tuple.items())?
    {
        return Ok(joined.into());
    }
    let is_plain = iterable.exact::<List>().is_some() || iterable.exact::<Tuple>().is_some();
    let _pinned = if is_plain { None } else { super::pin(this, t)? };
    let items = if is_plain {
        iterable.to_vec(t)?
    } else {
        let iterator = iterable.get_iter(t).catch::<TypeError>()?;
        iterator.ok_or_else(|| type_error("can only join an iterable"))?.to_vec(t)?
    };
    if let Some(joined) = text.map_or(Ok(None), |separator| separator.join_directly(&items))? {
        return Ok(joined.into());
    }
    let Subject { bytes: separator, kind, .. } = Subject::of(this, t)?;
    let is_own_class =
        |item: &Value| if kind.is_text() { item.is_exactly::<Str>() } else { item.is_exactly::<Bytes>() };
    if let [only] = &*items
        && kind != Kind::Array
        && is_own_class(only)
    {
        return Ok(only.clone());
    }
    let size = |item| super::constant_bytes(item).map_or(0, <[u8]>::len) + separator.len();
    let mut joined = memory::with_capacity(items.iter().map(size).fold(0, usize::saturating_add))?;
    for (index, item) in items.iter().enumerate() {
        match *separator {
            _ if index == 0 => {}
            [] => {}
            [byte] => memory::push(&mut joined, byte)?,
            _ => extend_polling(&mut joined, &separator, t)?,
        }
        let wrong =
            |wanted| type_error(format!("sequence item {index}: expected {wanted}, {} found", item.type_name()));
        if kind.is_text() {
            extend_polling(&mut joined, item.downcast::<Str>().ok_or_else(|| wrong("str instance"))?.as_bytes(), t)?;
        } else {
            let buffer = item.convert::<BytesLike>(t).catch::<TypeError>().catch::<BufferError>()?.flatten();
            extend_polling(&mut joined, &buffer.ok_or_else(|| wrong("a bytes-like object"))?.snapshot(t)?, t)?;
            if iterable.exact::<List>().is_some_and(|list| list.len() != items.len()) {
                return Err(runtime_error("sequence changed size during iteration"));
            }
        }
    }
    kind.adopt(joined)
}
