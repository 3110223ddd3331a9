//! Copying and searching bytes of any length, with a poll between stretches.

use std::cmp::Ordering;
use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use crate::prelude::*;
use crate::thread::steps::between_steps;

/// How many bytes to work through between polls.
pub const STRETCH: usize = 1 << 18;

/// Appends, unless memory runs out.
#[inline]
pub fn extend(target: &mut Vec<u8>, bytes: &[u8]) -> PyResult<()> {
    memory::append(target, bytes)
}

/// As `extend`, for bytes that may be very many.
#[inline]
pub fn extend_polling(target: &mut Vec<u8>, bytes: &[u8], t: &mut Thread) -> PyResult<()> {
    t.poll()?;
    if bytes.len() <= STRETCH {
        return extend(target, bytes);
    }
    memory::reserve(target, bytes.len())?;
    bytes.chunks(STRETCH).try_for_each(|stretch| t.poll().map(|()| target.extend_from_slice(stretch)))
}

/// `unit * count`.
pub fn repeat(unit: &[u8], count: usize, t: &mut Thread) -> PyResult<Vec<u8>> {
    let mut repeated = Vec::new();
    append_repeated(&mut repeated, unit, count, t).map(|()| repeated)
}

/// `target += unit * count`.
pub fn append_repeated(target: &mut Vec<u8>, unit: &[u8], count: usize, t: &mut Thread) -> PyResult<()> {
    let (start, total) = (target.len(), unit.len().checked_mul(count).ok_or_else(memory_error)?);
    memory::reserve(target, total)?;
    match unit {
        _ if total == 0 => {}
        [byte] => target.resize(start + total.min(STRETCH), *byte),
        _ => extend_polling(target, unit, t)?,
    }
    while let done = target.len() - start
        && done < total
    {
        t.poll()?;
        let phase = if done < STRETCH { 0 } else { done % unit.len() };
        target.extend_from_within(start + phase..start + phase + (done - phase).min(total - done).min(STRETCH));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// Searches in one go, so `haystack` should be no longer than a stretch.
#[inline]
pub fn find_now(haystack: &[u8], needle: &[u8], direction: Direction) -> Option<usize> {
    match (needle, direction) {
        ([byte], Direction::Forward) => find_byte(haystack, *byte),
        ([byte], Direction::Backward) => memrchr(*byte, haystack),
        (_, Direction::Forward) => find_bytes(haystack, needle),
        (_, Direction::Backward) => memmem::rfind(haystack, needle),
    }
}

#[inline(always)]
fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    if haystack.len() < 16 { haystack.iter().position(|it| *it == byte) } else { memchr(byte, haystack) }
}

/// Tries the first few places where the needle's first byte occurs, since preparing a real search takes longer.
fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    const MOST_TRIES: usize = 4;
    let Some(first) = needle.first() else { return Some(0) };
    let (candidates, mut start) = (&haystack[..haystack.len().checked_sub(needle.len())? + 1], 0);
    for _ in 0..MOST_TRIES {
        let at = start + find_byte(&candidates[start..], *first)?;
        if haystack.get(at + needle.len() - 1) == needle.last() && haystack[at..].starts_with(needle) {
            return Some(at);
        }
        start = at + 1;
    }
    memmem::find(&haystack[start..], needle).map(|offset| start + offset)
}

/// Gives `search` overlapping windows of `range` in turn, with a `pause` between them. It answers with an offset into the window.
#[inline]
pub fn find_in_windows(
    mut range: Range<usize>,
    needle_len: usize,
    direction: Direction,
    mut pause: impl FnMut() -> PyResult<()>,
    search: impl Fn(Range<usize>) -> Option<usize>,
) -> PyResult<Option<usize>> {
    let step = STRETCH.max(needle_len);
    loop {
        let len = range.len().min(step + needle_len);
        let start = if direction == Direction::Forward { range.start } else { range.end - len };
        let found = search(start..start + len);
        if found.is_some() || len == range.len() {
            return Ok(found.map(|offset| start + offset));
        }
        match direction {
            Direction::Forward => range.start += step,
            Direction::Backward => range.end -= step,
        }
        pause()?;
    }
}

/// Where `needle` first, or last, occurs.
#[inline]
pub fn find(haystack: &[u8], needle: &[u8], direction: Direction, t: &mut Thread) -> PyResult<Option<usize>> {
    if haystack.len() <= STRETCH {
        return Ok(find_now(haystack, needle, direction));
    }
    find_polling(haystack, needle, direction, t)
}

#[inline(never)]
fn find_polling(haystack: &[u8], needle: &[u8], direction: Direction, t: &mut Thread) -> PyResult<Option<usize>> {
    let search = |window: Range<usize>| find_now(&haystack[window], needle, direction);
    find_in_windows(0..haystack.len(), needle.len(), direction, || t.poll(), search)
}

/// How many bytes at the front or the back satisfy `holds`.
#[inline]
pub fn run_length(bytes: &[u8], direction: Direction, holds: impl Fn(u8) -> bool, t: &mut Thread) -> PyResult<usize> {
    let mut rest = bytes;
    loop {
        let size = rest.len().min(STRETCH);
        let (length, after) = match direction {
            Direction::Forward => (rest[..size].iter().position(|byte| !holds(*byte)), &rest[size..]),
            Direction::Backward => {
                let (before, stretch) = rest.split_at(rest.len() - size);
                (stretch.iter().rev().position(|byte| !holds(*byte)), before)
            }
        };
        if length.is_some() || after.is_empty() {
            return Ok(bytes.len() - rest.len() + length.unwrap_or(size));
        }
        t.poll()?;
        rest = after;
    }
}

/// `left.cmp(right)`, for bytes that may be very many.
#[inline]
pub fn order_polling(mut left: &[u8], mut right: &[u8], t: &mut Thread) -> PyResult<Ordering> {
    while left.len().min(right.len()) > STRETCH && left[..STRETCH] == right[..STRETCH] {
        t.poll()?;
        (left, right) = (&left[STRETCH..], &right[STRETCH..]);
    }
    Ok(left.cmp(right))
}

/// Runs `toggle`, which undoes itself, on each step of `0..len`. An interrupt undoes the steps so far.
///
/// It needs no poll, so it works under a lock. A step is a multiple of every item's size.
pub fn toggle_in_steps(len: usize, mut toggle: impl FnMut(Range<usize>)) -> PyResult<()> {
    for start in (0..len).step_by(STRETCH) {
        if start > 0 {
            between_steps().inspect_err(|_| toggle(0..start))?;
        }
        toggle(start..len.min(start + STRETCH));
    }
    Ok(())
}

/// Reverses the order of the items, or leaves it as it was.
pub fn reverse_in_steps<T>(items: &mut [T]) -> PyResult<()> {
    let len = items.len();
    toggle_in_steps(len / 2, |step| {
        let (front, back) = items[step.start..len - step.start].split_at_mut(step.len());
        front.iter_mut().zip(back.iter_mut().rev()).for_each(|(one, other)| std::mem::swap(one, other));
    })
}
