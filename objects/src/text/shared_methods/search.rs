//! Finding, counting and matching ends.

use std::borrow::Cow;
use std::ops::Range;

use super::{Kind, Operand, constant_bytes, pin, plain_text, read};
use crate::builtins::bytes::Byte;
use crate::prelude::*;
use crate::text::{Direction, STRETCH, find_in_windows, find_now};
use crate::thread::steps::between_steps;

/// A `start` or `end` argument.
#[derive(Clone, Copy)]
pub struct Bound(isize);

impl<'a> FromArg<'a> for Bound {
    #[inline]
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        crate::builtins::Slice::bound(value, 0, t).map(Bound)
    }
}

pub type Bounds = (Nullable<Bound>, Nullable<Bound>);

/// The bytes between the bounds, or `None` if they cross.
#[inline(always)]
fn window(this: &Value, bytes: &[u8], bounds: Bounds) -> Option<Range<usize>> {
    let (text, byte_len) = (this.downcast::<Str>(), bytes.len());
    if let (Nullable(None), Nullable(None)) = bounds {
        return Some(0..byte_len);
    }
    let len = text.map_or(byte_len, |text| text.char_count());
    let place = |Bound(index)| if index < 0 { len.saturating_add_signed(index) } else { index as usize };
    let (start, end) = (bounds.0.0.map_or(0, place), bounds.1.0.map_or(len, place).min(len));
    (start <= end).then(|| text.map_or(start..end, |text| text.byte_offset(start)..text.byte_offset(end)))
}

/// What to look for. In bytes that may be one integer.
#[inline(always)]
fn needle<'a>(this: &Value, sub: Operand<'a>, t: &mut Thread) -> PyResult<Cow<'a, [u8]>> {
    if this.downcast::<Str>().is_some() || sub.value.exact::<Bytes>().is_some() {
        return sub.bytes_for(this, t);
    }
    let _pinned = match sub.value.as_small_int() {
        Some(_) => None,
        None if sub.value.has_buffer(t) => return sub.bytes_for(this, t),
        None if sub.value.has_special(name!("__index__"), t) => pin(this, t)?,
        None => {
            let class = sub.value.type_name();
            return Err(type_error(format!("argument should be integer or bytes-like object, not '{class}'")));
        }
    };
    Ok(vec![sub.value.convert::<Byte>(t)?.0].into())
}

/// Lets a long search be interrupted. Under a `bytearray`'s lock it cannot poll.
struct Pause<'t>(Option<&'t mut Thread>);

impl Pause<'_> {
    #[inline]
    fn take(&mut self) -> PyResult<()> {
        self.0.as_mut().map_or_else(between_steps, |t| t.poll())
    }
}

/// Runs a search over all the bytes. A `bytearray` stays locked meanwhile, so the answer holds for one moment.
#[inline(always)]
fn search<R>(this: &Value, t: &mut Thread, search: impl FnOnce(&[u8], Pause<'_>) -> PyResult<R>) -> PyResult<R> {
    match constant_bytes(this) {
        Some(bytes) => search(bytes, Pause(Some(t))),
        None => t.in_steps(|t| read(this, t, |bytes| search(bytes, Pause(None)))),
    }
}

#[inline]
fn locate(this: &Value, needle: &[u8], bounds: Bounds, to: Direction, t: &mut Thread) -> PyResult<Option<usize>> {
    search(this, t, |bytes, mut pause| {
        let Some(range) = window(this, bytes, bounds) else { return Ok(None) };
        find_in_windows(range, needle.len(), to, || pause.take(), |window| find_now(&bytes[window], needle, to))
    })
}

/// The part of a string between the bounds and where it starts, if the string is ASCII.
#[inline(always)]
fn plain_window(this: &Value, bounds: Bounds) -> Option<(&[u8], usize)> {
    let bytes = this.exact::<Str>().filter(|text| text.is_ascii())?.as_bytes();
    let place = |Bound(index)| if index < 0 { bytes.len().saturating_add_signed(index) } else { index as usize };
    let (start, end) = (bounds.0.0.map_or(0, place), bounds.1.0.map_or(bytes.len(), place).min(bytes.len()));
    Some((bytes.get(start..end)?, start))
}

#[inline(always)]
fn position(this: &Value, sub: Operand<'_>, bounds: Bounds, to: Direction, t: &mut Thread) -> PyResult<Option<usize>> {
    match (plain_window(this, bounds), sub.value.exact::<Str>()) {
        (Some((text, start)), Some(sub)) => Ok(crate::text::find(text, sub.as_bytes(), to, t)?.map(|at| start + at)),
        _ => position_in_any(this, sub, bounds, to, t),
    }
}

fn position_in_any(
    this: &Value,
    sub: Operand<'_>,
    bounds: Bounds,
    to: Direction,
    t: &mut Thread,
) -> PyResult<Option<usize>> {
    let needle = needle(this, sub, t)?;
    let found = locate(this, &needle, bounds, to, t)?;
    Ok(found.map(|offset| this.downcast::<Str>().map_or(offset, |text| text.char_index(offset))))
}

#[inline(always)]
pub fn find(this: &Value, sub: Operand<'_>, bounds: Bounds, direction: Direction, t: &mut Thread) -> PyResult<isize> {
    Ok(position(this, sub, bounds, direction, t)?.map_or(-1, |index| index as isize))
}

pub fn index(this: &Value, sub: Operand<'_>, bounds: Bounds, direction: Direction, t: &mut Thread) -> PyResult<usize> {
    position(this, sub, bounds, direction, t)?.ok_or_else(|| {
        value_error(if Kind::of(this).is_text() { "substring not found" } else { "subsection not found" })
    })
}

pub fn contains(this: &Value, key: &Value, t: &mut Thread) -> PyResult<bool> {
    let needle = match (this.downcast::<Str>(), key.downcast::<Str>()) {
        (Some(_), Some(part)) => part.as_bytes().into(),
        (Some(_), None) => {
            return Err(type_error(format!("'in <string>' requires string as left operand, not {}", key.type_name())));
        }
        _ if key.has_special(name!("__index__"), t) => needle(this, Operand::unnamed(key), t)?,
        _ => Operand::unnamed(key).bytes_for(this, t)?,
    };
    Ok(locate(this, &needle, (Nullable(None), Nullable(None)), Direction::Forward, t)?.is_some())
}

pub fn count(this: &Value, sub: Operand<'_>, bounds: Bounds, t: &mut Thread) -> PyResult<usize> {
    let needle = needle(this, sub, t)?;
    search(this, t, |bytes, mut pause| {
        let Some(mut range) = window(this, bytes, bounds) else { return Ok(0) };
        let mut count = 0;
        match (&*needle, this.downcast::<Str>()) {
            ([], Some(text)) => count = text.char_index(range.end) - text.char_index(range.start) + 1,
            ([], None) => count = range.len() + 1,
            ([byte], _) => {
                for stretch in bytes[range].chunks(STRETCH) {
                    pause.take()?;
                    count += memchr::memchr_iter(*byte, stretch).count();
                }
            }
            _ => {
                let finder = memchr::memmem::Finder::new(&*needle);
                let find = |window: Range<usize>| finder.find(&bytes[window]);
                while let Some(at) =
                    find_in_windows(range.clone(), needle.len(), Direction::Forward, || pause.take(), find)?
                {
                    pause.take()?;
                    (count, range.start) = (count + 1, at + needle.len());
                }
            }
        }
        Ok(count)
    })
}

/// `startswith` forwards, and `endswith` backwards.
#[inline(always)]
pub fn has_affix(this: &Value, affix: &Value, bounds: Bounds, direction: Direction, t: &mut Thread) -> PyResult<bool> {
    const MOST_CHOICES: usize = 16;
    let choices = affix.exact::<Tuple>().map_or(std::slice::from_ref(affix), |choices| choices.items());
    if let Some((text, _)) = plain_window(this, bounds).filter(|_| choices.len() <= MOST_CHOICES) {
        let mut answers = choices.iter().map(|choice| Some(has_at_end(text, plain_text(choice)?, direction)));
        if let Some(answer) = answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false)) {
            return Ok(answer);
        }
    }
    has_any_affix(this, affix, bounds, direction, t)
}

/// Most tests fail at the first byte, which is quicker to see than to call `memcmp`.
#[inline(always)]
fn has_at_end(bytes: &[u8], affix: &[u8], direction: Direction) -> bool {
    let Some(spare) = bytes.len().checked_sub(affix.len()) else { return false };
    let end = if direction == Direction::Forward { &bytes[..affix.len()] } else { &bytes[spare..] };
    end.first() == affix.first() && (affix.len() <= 1 || end == affix)
}

fn has_any_affix(this: &Value, affix: &Value, bounds: Bounds, direction: Direction, t: &mut Thread) -> PyResult<bool> {
    let choices = affix.downcast::<Tuple>().map_or(std::slice::from_ref(affix), |choices| choices.items());
    for choice in choices {
        let wanted = Operand::unnamed(choice).bytes_for(this, t).catch::<exceptions::TypeError>()?;
        let wanted = wanted.ok_or_else(|| wrong_affix(this, affix, choice, direction))?;
        let has_it = |bytes: &[u8]| {
            window(this, bytes, bounds).is_some_and(|range| has_at_end(&bytes[range], &wanted, direction))
        };
        if read(this, t, has_it) {
            return Ok(true);
        }
        if choices.len() > 8 || (choices.len() > 1 && wanted.len() > crate::text::STRETCH) {
            t.poll()?;
        }
    }
    Ok(false)
}

#[cold]
fn wrong_affix(this: &Value, affix: &Value, choice: &Value, direction: Direction) -> Raised {
    let (method, class) = (if direction == Direction::Forward { "startswith" } else { "endswith" }, choice.type_name());
    type_error(match (Kind::of(this).is_text(), affix.is(choice)) {
        (true, true) => format!("{method} first arg must be str or a tuple of str, not {class}"),
        (true, false) => format!("tuple for {method} must only contain str, not {class}"),
        (false, true) => format!("{method} first arg must be bytes or a tuple of bytes, not {class}"),
        (false, false) => format!("a bytes-like object is required, not '{class}'"),
    })
}
