//! `bytes`, `str` and `tuple`: the immutable payloads whose items follow them in the same block.
//!
//! Invariant: each of these payloads exists only inside an object that has `len` initialised items after it. No
//! function returns one by value, and `len` is the last word of each.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicI64;

use super::object::{self, Header, Static, allocate_with_items, marks};
use super::pages;
use super::summary::Summary;
use crate::prelude::*;
use crate::thread::steps::{BYTES_PER_STEP, between_steps};
use crate::{Raw, Tracer};

/// # Safety
/// `payload` must be followed by `len` items.
#[inline(always)]
unsafe fn items<P, T>(payload: &P, len: usize) -> &[T] {
    // The reference to the payload does not cover the items, but the allocation does.
    let start = ptr::with_exposed_provenance::<T>(ptr::from_ref(payload).expose_provenance() + size_of::<P>());
    // SAFETY: the caller guarantees that `len` items follow the payload.
    unsafe { std::slice::from_raw_parts(start, len) }
}

/// An object whose items are the concatenation of `parts`, which are `len` bytes in all.
#[inline(always)]
fn with_bytes<'a, P: Payload>(
    class: Option<&Type>,
    len: usize,
    parts: impl IntoIterator<Item = &'a [u8]>,
    payload: P,
) -> PyResult<Ref<P>> {
    let payload = ManuallyDrop::new(payload);
    let (header, payload) = (allocate_with_items::<P>(class, len, true), ManuallyDrop::into_inner(payload));
    let header = header?;
    // SAFETY: `allocate_with_items` left room for `len` bytes, and every caller passes the parts' total as `len`. If
    // the copy is interrupted, the object is dropped, which does not read the bytes.
    unsafe {
        let (object, mut end) = (Ref::finish(header, payload), header.add(1).cast::<P>().add(1).cast::<u8>());
        if len > BYTES_PER_STEP && class.is_none() {
            return copy_in_steps(parts.into_iter(), end).map(|()| object);
        }
        // Nested iterators are much faster through `for_each` than through `next`.
        parts.into_iter().for_each(|part| {
            end.copy_from_nonoverlapping(part.as_ptr(), part.len());
            end = end.add(part.len());
        });
        Ok(object)
    }
}

/// # Safety
/// There must be room for all the parts at `end`.
#[inline(never)]
unsafe fn copy_in_steps<'a>(parts: impl Iterator<Item = &'a [u8]>, mut end: *mut u8) -> PyResult<()> {
    let mut since_pause = 0;
    for step in parts.flat_map(|part| part.chunks(BYTES_PER_STEP)) {
        since_pause += step.len();
        if since_pause >= BYTES_PER_STEP {
            between_steps()?;
            since_pause = 0;
        }
        // SAFETY: the caller guarantees room for all the parts.
        unsafe {
            end.copy_from_nonoverlapping(step.as_ptr(), step.len());
            end = end.add(step.len());
        }
    }
    Ok(())
}

fn total_len(parts: &[&[u8]]) -> usize {
    parts.iter().fold(0, |total, part| total.saturating_add(part.len()))
}

/// bytes(source, encoding, errors)
///
/// An immutable sequence of bytes, from text and its encoding, a buffer, some integers, or a count of zeros.
#[derive(Trace)]
#[class(name = "bytes", tail = u8, subclassable, match_self, methods = [methods, binary_methods, common_methods, comparisons])]
pub struct Bytes {
    /// The cached hash, or -1.
    pub(crate) hash: AtomicI64,
    len: usize,
}

impl Bytes {
    pub fn new(bytes: &[u8]) -> PyResult<Ref<Bytes>> {
        Bytes::concatenate(&[bytes])
    }

    pub fn concatenate(parts: &[&[u8]]) -> PyResult<Ref<Bytes>> {
        static EMPTY: Static<Bytes> = Static::new(Bytes::CLASS, Bytes { hash: AtomicI64::new(-1), len: 0 });
        match total_len(parts) {
            // SAFETY: `EMPTY` is immortal and has no items.
            0 => Ok(unsafe { Ref::from_static(&EMPTY) }),
            len => with_bytes(None, len, parts.iter().copied(), Bytes { hash: (-1).into(), len }),
        }
    }

    pub fn with_class(class: &Type, bytes: &[u8]) -> PyResult<Ref<Bytes>> {
        with_bytes(Some(class), bytes.len(), [bytes], Bytes { hash: (-1).into(), len: bytes.len() })
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the payload, by the module's invariant.
        unsafe { items(self, self.len) }
    }
}

impl Summary {
    #[inline]
    fn of(parts: &[&[u8]]) -> Summary {
        if parts.iter().all(|part| part.is_ascii()) {
            return Summary::ascii();
        }
        Summary::counted(parts.iter().map(|part| Text::from_encoded(part).char_count()).sum(), total_len(parts))
    }
}

/// str(object, encoding, errors)
///
/// An immutable sequence of Unicode code points: the object as text, or a buffer decoded.
#[derive(Trace)]
#[class(name = "str", tail = u8, subclassable, match_self, methods = [methods, common_methods, comparisons])]
pub struct Str {
    #[trace(skip)]
    pub(crate) summary: Summary,
    len: usize,
}

#[repr(C)]
struct ShortStr(Str, u8);

/// Each ASCII character, then the empty string.
static SHORT_STRINGS: [Static<ShortStr>; 129] = {
    let mut table = [const { Static::new(Str::CLASS, ShortStr(Str { summary: Summary::ascii(), len: 0 }, 0)) }; 129];
    let mut index = 0;
    while index < 128 {
        table[index].payload.0.len = 1;
        table[index].payload.1 = index as u8;
        index += 1;
    }
    table
};

impl Str {
    #[inline]
    pub fn new<'a>(text: impl Into<Text<'a>>) -> PyResult<Ref<Str>> {
        Str::concatenate(&[text.into().as_bytes()])
    }

    #[inline(always)]
    fn short(index: usize) -> Ref<Str> {
        // SAFETY: the object is immortal, and its one byte follows the payload.
        unsafe { Ref::from_static(ptr::from_ref(&SHORT_STRINGS[index]).cast()) }
    }

    #[inline]
    pub fn empty() -> Ref<Str> {
        Str::short(128)
    }

    #[inline(always)]
    pub fn from_ascii_char(byte: u8) -> Ref<Str> {
        Str::short(usize::from(byte & 0x7f))
    }

    /// Joins parts that are each encoded as [`Text`] is.
    #[inline]
    pub fn concatenate(parts: &[&[u8]]) -> PyResult<Ref<Str>> {
        match total_len(parts) {
            0 => Ok(Str::empty()),
            1 => Ok(parts
                .iter()
                .find_map(|part| part.first())
                .map_or_else(Str::empty, |byte| Str::from_ascii_char(*byte))),
            len => with_bytes(None, len, parts.iter().copied(), Str { summary: Summary::of(parts), len }),
        }
    }

    /// `self.join(items)` with one copy. `None` if there are fewer than two items, or one is not a string, or the
    /// result would have fewer bytes than there are items.
    pub fn join_directly(&self, items: &[Value]) -> PyResult<Option<Ref<Str>>> {
        let gaps = items.len().saturating_sub(1);
        let (mut len, mut char_count) = (self.len.saturating_mul(gaps), self.char_count().saturating_mul(gaps));
        for (index, item) in items.iter().enumerate() {
            memory::pace(index)?;
            let Some(text) = item.downcast::<Str>() else { return Ok(None) };
            (len, char_count) = (len.saturating_add(text.len), char_count.saturating_add(text.char_count()));
        }
        if gaps == 0 || len <= gaps {
            return Ok(None);
        }
        let texts = items.iter().filter_map(Value::downcast::<Str>);
        let parts = texts.flat_map(|text| [self.as_bytes(), text.as_bytes()]).skip(1).filter(|part| !part.is_empty());
        with_bytes(None, len, parts, Str { summary: Summary::counted(char_count, len), len }).map(Some)
    }

    /// Concatenates a few strings. `None` if any part is not a string.
    pub fn of_parts(parts: &[Value]) -> PyResult<Option<Ref<Str>>> {
        if let Some(joined) = Str::empty().join_directly(parts)? {
            return Ok(Some(joined));
        }
        let texts: Option<Vec<_>> = parts.iter().map(|part| Some(part.downcast::<Str>()?.as_bytes())).collect();
        texts.map(|texts| Str::concatenate(&texts)).transpose()
    }

    /// Makes a string from bytes that are known to be ASCII, such as part of an ASCII string.
    #[inline]
    pub fn from_ascii(bytes: &[u8]) -> PyResult<Ref<Str>> {
        match bytes {
            [] => Ok(Str::empty()),
            [byte] => Ok(Str::from_ascii_char(*byte)),
            _ => with_bytes(None, bytes.len(), [bytes], Str { summary: Summary::ascii(), len: bytes.len() }),
        }
    }

    /// Like `from_ascii`, but applies `change` to each byte. The copy cannot be interrupted.
    #[inline]
    pub(crate) fn from_changed_ascii(bytes: &[u8], change: impl Fn(&u8) -> u8) -> PyResult<Ref<Str>> {
        if bytes.len() < 2 {
            return Ok(bytes.first().map_or_else(Str::empty, |byte| Str::from_ascii_char(change(byte))));
        }
        let header = allocate_with_items::<Str>(None, bytes.len(), true)?;
        // SAFETY: `allocate_with_items` left room for `bytes.len()` bytes after the payload.
        unsafe {
            let start = header.add(1).cast::<Str>().add(1).cast::<u8>();
            bytes.iter().enumerate().for_each(|(index, byte)| start.add(index).write(change(byte)));
            Ok(Ref::finish(header, Str { summary: Summary::ascii(), len: bytes.len() }))
        }
    }

    pub fn with_class(class: &Type, text: Text<'_>) -> PyResult<Ref<Str>> {
        let (parts, len) = ([text.as_bytes()], text.as_bytes().len());
        with_bytes(Some(class), len, parts, Str { summary: Summary::of(&parts), len })
    }

    /// An immortal copy, which belongs to no interpreter.
    pub(crate) fn immortal(bytes: &[u8]) -> Ref<Str> {
        if bytes.len() < 2 {
            return bytes.first().map_or_else(Str::empty, |byte| Str::from_ascii_char(*byte));
        }
        let size = size_of::<Header>() + size_of::<Str>();
        let words = Vec::leak(vec![0_u128; (size + bytes.len()).div_ceil(16)]).as_mut_ptr();
        let payload = Str { summary: Summary::of(&[bytes]), len: bytes.len() };
        // SAFETY: the leaked memory is aligned, and has room for the object and its bytes.
        unsafe {
            words.cast::<Static<Str>>().write(Static::new(Str::CLASS, payload));
            words.cast::<u8>().add(size).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ref::from_static(words.cast())
        }
    }

    /// The text as UTF-8, in which each surrogate takes three bytes of its own.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the payload, by the module's invariant.
        unsafe { items(self, self.len) }
    }

    /// `target += suffix`. A long string with no other reference grows in place, so a loop of appends takes linear
    /// time.
    pub fn append(target: &mut Ref<Str>, suffix: &Str) -> PyResult<()> {
        let header = target.as_value().raw().header();
        let is_growable = target.as_value().is_unique()
            && target.as_value().is_exactly::<Str>()
            && target.as_value().header().is_some_and(|header| header.has(marks::LARGE));
        let (old_len, char_count) = (target.len, target.char_count() + suffix.char_count());
        let (start, len) = (size_of::<Header>() + size_of::<Str>(), old_len + suffix.len);
        if !is_growable {
            let parts = [target.as_bytes(), suffix.as_bytes()];
            *target = match len {
                0 | 1 => Str::concatenate(&parts)?,
                _ => with_bytes(None, len, parts, Str { summary: Summary::counted(char_count, len), len })?,
            };
            return Ok(());
        }
        // SAFETY: `is_growable` shows that `target` is the only reference to a large block, so `suffix` is another
        // object. `target` is updated after the block moves.
        unsafe {
            let block =
                pages::grow_large(NonNull::new_unchecked(header.cast()), start + len).ok_or_else(memory_error)?;
            block.add(start + old_len).as_ptr().copy_from_nonoverlapping(suffix.as_bytes().as_ptr(), suffix.len);
            let summary = Summary::counted(char_count, len);
            *block.cast::<Header>().add(1).cast::<Str>().as_mut() = Str { summary, len };
            ptr::write(target, Ref::from_static(block.cast().as_ptr()));
        }
        Ok(())
    }
}

/// An immutable sequence.
#[class(name = "tuple", tail = Value, subclassable, sequence, match_self, methods = [methods, comparisons, generic])]
pub struct Tuple {
    /// The cached hash, or -1.
    pub(crate) hash: AtomicI64,
    len: usize,
}

// SAFETY: a tuple owns its items, which never change.
unsafe impl Trace for Tuple {
    const HOLDS_VALUES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.items().trace(tracer);
    }
}

impl Drop for Tuple {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the tuple owns each item, and is not used again.
        self.items().iter().rev().for_each(|item| drop(unsafe { item.raw().into_owned() }));
    }
}

impl Tuple {
    #[inline]
    pub fn empty() -> Ref<Tuple> {
        static EMPTY: Static<Tuple> = Static::new(Tuple::CLASS, Tuple { hash: AtomicI64::new(-1), len: 0 });
        // SAFETY: `EMPTY` is immortal and has no items.
        unsafe { Ref::from_static(&EMPTY) }
    }

    /// `items` must not run Python code.
    #[inline(always)]
    fn build(
        class: Option<&Type>,
        mut items: impl ExactSizeIterator<Item = Value>,
        may_fail: bool,
    ) -> PyResult<Ref<Tuple>> {
        let len = items.len();
        if len == 0 && class.is_none() {
            return Ok(Tuple::empty());
        }
        let header = allocate_with_items::<Tuple>(class, len, may_fail)?;
        // SAFETY: exactly `len` items are written, whatever the iterator does, before anything sees the object. Only a
        // tuple of the exact class is cut short, and no slots follow its items.
        unsafe {
            let start = header.add(1).cast::<Tuple>().add(1).cast::<Raw>();
            for index in 0..len {
                if class.is_none()
                    && may_fail
                    && let Err(raised) = memory::pace(index)
                {
                    drop(Ref::finish(header, Tuple { hash: (-1).into(), len: index }));
                    return Err(raised);
                }
                start.add(index).write(items.next().map_or(Raw::NONE, Value::into_raw));
            }
            Ok(Ref::finish(header, Tuple { hash: (-1).into(), len }))
        }
    }

    #[inline(always)]
    pub fn new<I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>>(items: I) -> PyResult<Ref<Tuple>> {
        Tuple::build(None, items.into_iter(), true)
    }

    #[inline]
    pub fn from_slice(items: &[Value]) -> PyResult<Ref<Tuple>> {
        Tuple::new(items.iter().cloned())
    }

    /// A tuple of a few items.
    #[inline]
    pub fn of<const N: usize>(items: [Value; N]) -> Ref<Tuple> {
        Tuple::of_few(items.into_iter())
    }

    /// Like `of`, for an iterator. This cannot fail, so the items must be few enough to fit in the memory reserve.
    #[inline(always)]
    pub fn of_few(items: impl ExactSizeIterator<Item = Value>) -> Ref<Tuple> {
        Tuple::build(None, items, false).unwrap_or_else(|_| object::out_of_memory())
    }

    pub fn with_class<I>(class: &Type, items: I) -> PyResult<Ref<Tuple>>
    where
        I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    {
        Tuple::build(Some(class), items.into_iter(), true)
    }

    #[inline(always)]
    pub fn items(&self) -> &[Value] {
        // SAFETY: `len` initialised items follow the payload, by the module's invariant.
        unsafe { items(self, self.len) }
    }
}
