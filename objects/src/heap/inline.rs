//! `bytes`, `str` and `tuple`: the immutable payloads whose items follow them in the same block.
//!
//! Invariant: each of these payloads exists only inside an object that has `len` initialised items after it. No
//! function returns one by value, and `len` is the last word of each. A `bytes` that has items and no slots also has a
//! zero after its items, so that C functions can read it in place.

use std::mem::{ManuallyDrop, offset_of};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicI64;

use super::object::{self, Header, Static, allocate_with_items};
use super::pages;
use super::summary::Summary;
use crate::prelude::*;
use crate::thread::steps::{BYTES_PER_STEP, ITEMS_PER_STEP, between_steps};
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
    let is_terminated = P::CLASS == Bytes::CLASS && class.is_none_or(|class| class.layout.fixed_slots() == 0);
    let room = len.saturating_add(is_terminated.into());
    let (header, payload) = (allocate_with_items::<P>(class, room, true), ManuallyDrop::into_inner(payload));
    let header = header?;
    // SAFETY: `allocate_with_items` left room for `len` bytes and any terminator, and every caller passes the parts'
    // total as `len`. If the copy is interrupted, the object is dropped, which does not read the bytes.
    unsafe {
        let (object, mut end) = (Ref::finish(header, payload), header.add(1).cast::<P>().add(1).cast::<u8>());
        if is_terminated {
            end.add(len).write(0);
        }
        if len > BYTES_PER_STEP && class.is_none() {
            return copy_in_steps(parts.into_iter(), end).map(|()| object);
        }
        // Nested iterators are much faster through `for_each` than through `next`.
        parts.into_iter().for_each(|part| {
            copy_bytes(part, end);
            end = end.add(part.len());
        });
        Ok(object)
    }
}

/// Copies a short part with two overlapping moves, which is quicker than a call to `memcpy`.
///
/// # Safety
/// There must be room for `part` at `to`, and the two must not overlap.
#[inline(always)]
unsafe fn copy_bytes(part: &[u8], to: *mut u8) {
    let (from, len) = (part.as_ptr(), part.len());
    // SAFETY: each move lies within the first `len` bytes of both.
    unsafe {
        let both_ends = |width: usize| {
            to.copy_from_nonoverlapping(from, width);
            to.add(len - width).copy_from_nonoverlapping(from.add(len - width), width);
        };
        match len {
            17.. => to.copy_from_nonoverlapping(from, len),
            8.. => both_ends(8),
            4.. => both_ends(4),
            1.. => [0, len / 2, len - 1].into_iter().for_each(|at| to.add(at).write(part[at])),
            0 => {}
        }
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
#[class(name = "bytes", tail = u8, immutable, subclassable, match_self, methods = [methods, binary_methods, common_methods, comparisons])]
pub struct Bytes {
    /// The cached hash, or -1.
    pub(crate) hash: AtomicI64,
    /// Skipping this makes `copy_with` refuse. It could copy only the payload, without the bytes that follow it.
    #[trace(skip)]
    len: usize,
}

impl Bytes {
    pub const LEN_OFFSET: usize = offset_of!(Bytes, len);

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

    /// Whether a zero follows the bytes in memory.
    pub fn is_terminated(this: &Ref<Bytes>) -> bool {
        this.len > 0 && this.as_value().class_data().layout.fixed_slots() == 0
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
#[class(name = "str", tail = u8, immutable, subclassable, match_self, methods = [methods, common_methods, comparisons])]
pub struct Str {
    #[trace(skip)]
    pub(crate) summary: Summary,
    len: usize,
}

#[repr(C)]
struct ShortStr(Str, [u8; 2]);

/// Each Latin-1 character, then the empty string.
static SHORT_STRINGS: [Static<ShortStr>; 257] = {
    let mut table =
        [const { Static::new(Str::CLASS, ShortStr(Str { summary: Summary::ascii(), len: 0 }, [0; 2])) }; 257];
    let mut code = 0;
    while code < 256 {
        let ShortStr(text, bytes) = &mut table[code].payload;
        (text.len, *bytes) =
            if code < 0x80 { (1, [code as u8, 0]) } else { (2, [0xc0 | code as u8 >> 6, code as u8 & 0xbf]) };
        if code >= 0x80 {
            std::mem::forget(std::mem::replace(&mut text.summary, Summary::short(1)));
        }
        code += 1;
    }
    table
};

impl Str {
    pub const LEN_OFFSET: usize = offset_of!(Str, len);
    pub const SUMMARY_OFFSET: usize = offset_of!(Str, summary);
    /// The top 15 bits of the summary of a string that is not ASCII.
    pub const WIDE_SUMMARY: i64 = Summary::TAG;

    #[inline]
    pub fn new<'a>(text: impl Into<Text<'a>>) -> PyResult<Ref<Str>> {
        Str::concatenate(&[text.into().as_bytes()])
    }

    #[inline(always)]
    fn short(index: usize) -> Ref<Str> {
        // SAFETY: the object is immortal, and its bytes follow the payload.
        unsafe { Ref::from_static(ptr::from_ref(&SHORT_STRINGS[index]).cast()) }
    }

    #[inline]
    pub fn empty() -> Ref<Str> {
        Str::short(256)
    }

    #[inline(always)]
    pub fn from_latin1_char(code: u8) -> Ref<Str> {
        Str::short(code.into())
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

    /// `self.join(items)` with one copy. `None` if there are no items, or one is not a string, or the
    /// result would have fewer bytes than there are items.
    pub fn join_directly(&self, items: &[Value]) -> PyResult<Option<Ref<Str>>> {
        if let [only] = items {
            return Ok(only.exact::<Str>().cloned());
        }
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
        let header = allocate_with_items::<Str>(None, len, true)?;
        // SAFETY: `allocate_with_items` left room for `len` bytes, which the loop above added up from these very strings.
        // If the copy is interrupted, the object is dropped, which does not read the bytes.
        unsafe {
            let joined = Ref::finish(header, Str { summary: Summary::counted(char_count, len), len });
            let mut end = header.add(1).cast::<Str>().add(1).cast::<u8>();
            let mut next_pause = end.addr() + BYTES_PER_STEP;
            let mut append = |part: &[u8]| {
                if end.addr() + part.len() > next_pause {
                    copy_in_steps([part].into_iter(), end).and_then(|()| between_steps())?;
                    next_pause = end.addr() + part.len() + BYTES_PER_STEP;
                } else {
                    copy_bytes(part, end);
                }
                end = end.add(part.len());
                Ok::<_, Raised>(())
            };
            append(items[0].raw().payload::<Str>().as_bytes())?;
            for item in &items[1..] {
                if !self.is_empty() {
                    append(self.as_bytes())?;
                }
                append(item.raw().payload::<Str>().as_bytes())?;
            }
            Ok(Some(joined))
        }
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

    /// Joins parts that are known to have `char_count` characters in all.
    #[inline(always)]
    pub(crate) fn from_counted<const N: usize>(parts: [&[u8]; N], char_count: usize) -> PyResult<Ref<Str>> {
        match total_len(&parts) {
            0 | 1 => Str::concatenate(&parts),
            len => with_bytes(None, len, parts, Str { summary: Summary::counted(char_count, len), len }),
        }
    }

    /// Whether `left + right` is too short to grow in place.
    #[inline(always)]
    pub fn is_short_sum(left: &Str, right: &Str) -> bool {
        left.len + right.len <= pages::LARGEST_BLOCK / 2
    }

    /// `left + right`, if that is short and there is memory for it.
    #[inline(never)]
    pub fn try_short_sum(left: &Str, right: &Str) -> Option<Ref<Str>> {
        Str::is_short_sum(left, right).then_some(())?;
        Str::from_counted([left.as_bytes(), right.as_bytes()], left.char_count() + right.char_count()).ok()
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
            let change_eight = |at: usize| {
                let word = bytes.as_ptr().add(at).cast::<[u8; 8]>().read();
                start.add(at).cast::<[u8; 8]>().write(word.each_ref().map(&change));
            };
            let change_four = |at: usize| {
                let word = bytes.as_ptr().add(at).cast::<[u8; 4]>().read();
                start.add(at).cast::<[u8; 4]>().write(word.each_ref().map(&change));
            };
            // A short string is done in two overlapping parts, which needs no loop.
            match bytes.len() {
                len @ 8..=16 => [0, len - 8].into_iter().for_each(change_eight),
                len @ 4..8 => [0, len - 4].into_iter().for_each(change_four),
                _ => bytes.iter().enumerate().for_each(|(index, byte)| start.add(index).write(change(byte))),
            }
            Ok(Ref::finish(header, Str { summary: Summary::ascii(), len: bytes.len() }))
        }
    }

    pub fn with_class(class: &Type, text: Text<'_>) -> PyResult<Ref<Str>> {
        let (parts, len) = ([text.as_bytes()], text.as_bytes().len());
        with_bytes(Some(class), len, parts, Str { summary: Summary::of(&parts), len })
    }

    /// An immortal copy, which belongs to no interpreter.
    pub(crate) fn immortal(bytes: &[u8]) -> Ref<Str> {
        // Two immortal strings are never equal.
        match *bytes {
            [] => return Str::empty(),
            [byte] => return Str::from_ascii_char(byte),
            [lead @ (0xc2 | 0xc3), last] => return Str::from_latin1_char(lead << 6 | last & 0x3f),
            _ => {}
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

    /// Whether `text` is the only reference to a long string, which [`Str::append`] can therefore grow in place.
    #[inline(always)]
    pub fn can_grow(text: &Value) -> bool {
        text.is_unique() && text.header().is_some_and(Header::is_long_text)
    }

    /// `target += suffix`. Growing in place makes a loop of appends take linear time.
    pub fn append(target: &mut Ref<Str>, suffix: &Str) -> PyResult<()> {
        let header = target.as_value().raw().header();
        let (old_len, char_count) = (target.len, target.char_count() + suffix.char_count());
        let (start, len) = (size_of::<Header>() + size_of::<Str>(), old_len + suffix.len);
        if suffix.is_empty() {
            return Ok(());
        } else if !Str::can_grow(target.as_value()) {
            *target = Str::from_counted([target.as_bytes(), suffix.as_bytes()], char_count)?;
            return Ok(());
        }
        // SAFETY: `can_grow` shows that `target` is the only reference to a large block, so `suffix` is another object.
        // `target` is updated after the block moves.
        unsafe {
            let block =
                pages::grow_large(NonNull::new_unchecked(header.cast()), start + len).ok_or_else(memory_error)?;
            block.add(start + old_len).as_ptr().copy_from_nonoverlapping(suffix.as_bytes().as_ptr(), suffix.len);
            ptr::write(target, Ref::from_static(block.cast().as_ptr()));
            let payload = block.cast::<Header>().add(1).cast::<Str>().as_mut();
            payload.len = len;
            payload.summary.extend(std::slice::from_raw_parts(block.add(start).as_ptr(), len), char_count);
        }
        Ok(())
    }
}

/// An immutable sequence.
#[class(name = "tuple", tail = Value, immutable, subclassable, sequence, match_self, methods = [methods, comparisons, generic])]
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

    /// The copier copies a payload and its items together.
    fn copy_with(&self, _: &mut crate::Copier<'_>) -> Copied<Tuple> {
        Err(Uncopyable::NATIVE_STATE)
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
    pub const LEN_OFFSET: usize = offset_of!(Tuple, len);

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
                    && len >= ITEMS_PER_STEP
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

    /// As `of`. `None`, having asked for no item, if memory has run out.
    #[inline(always)]
    pub fn try_of<const N: usize>(item: impl FnMut(usize) -> Value) -> Option<Ref<Tuple>> {
        if N == 0 {
            return Some(Tuple::empty());
        }
        let header = object::allocate(Tuple::CLASS.get(), const { &Tuple::LAYOUT }, N * size_of::<Value>(), 0, true)?;
        // SAFETY: there is room for `N` items, and they are written before anything sees the object.
        unsafe {
            let start = header.add(1).cast::<Tuple>().add(1).cast::<Value>();
            (0..N).map(item).enumerate().for_each(|(index, item)| start.add(index).write(item));
            Some(Ref::finish(header, Tuple { hash: (-1).into(), len: N }))
        }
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
