//! A list's storage, which is read without a lock.
//!
//! Invariant: the buffer is its capacity followed by that many slots. The first `len` slots own values, and the rest
//! are empty. A reader that races a writer checks its index against the capacity of the buffer that it loaded, and a
//! replaced buffer is freed only after an epoch.

use std::ops::{Deref, Range};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Held, Latch};
use crate::heap::pages;
use crate::jitter::jitter;
use crate::prelude::*;
use crate::sync::atomic::{AtomicPtr, AtomicUsize};
use crate::thread::Access;
use crate::thread::steps::ITEMS_PER_STEP;
use crate::{Buffer, Copier, Peeked, Raw, Tracer};

static NO_BUFFER: usize = 0;

/// A mutable sequence.
#[class(name = "list", subclassable, sequence, match_self, unhashable, methods = [methods, comparisons, generic])]
pub struct List {
    buffer: AtomicPtr<usize>,
    len: AtomicUsize,
    latch: Latch,
}

/// # Safety
/// `buffer` must stay allocated for `'a`.
#[inline(always)]
unsafe fn slots<'a>(buffer: *mut usize) -> &'a [AtomicPtr<u8>] {
    // SAFETY: a buffer is its capacity followed by that many slots, by the module's invariant.
    unsafe { std::slice::from_raw_parts(buffer.add(1).cast(), *buffer) }
}

/// Allocates a buffer with at least `wanted` slots, all empty.
#[inline(always)]
fn new_buffer(wanted: usize) -> PyResult<*mut usize> {
    // With its capacity word, an odd number of slots fills a 16-byte-aligned block exactly.
    let capacity = wanted | 1;
    let size = capacity.checked_add(1).and_then(|words| words.checked_mul(8)).ok_or_else(memory_error)?;
    let buffer = Buffer::allocate_zeroed(size)?.cast::<usize>().as_ptr();
    // SAFETY: `size` includes one word for the capacity.
    unsafe { buffer.write(capacity) };
    Ok(buffer)
}

/// # Safety
/// No list may use `buffer` any more.
#[inline]
unsafe fn discard(buffer: *mut usize, is_shared: bool) {
    // SAFETY: `new_buffer` allocated the buffer with this size, unless it is `NO_BUFFER`, whose capacity is zero.
    unsafe {
        if *buffer != 0 {
            Buffer::from_parts(NonNull::new_unchecked(buffer.cast()), 8 * (*buffer + 1)).discard(is_shared);
        }
    }
}

impl Default for List {
    #[inline]
    fn default() -> List {
        List { buffer: AtomicPtr::new(ptr::from_ref(&NO_BUFFER).cast_mut()), len: 0.into(), latch: Latch::new() }
    }
}

impl List {
    pub const BUFFER_OFFSET: usize = std::mem::offset_of!(List, buffer);
    pub const LEN_OFFSET: usize = std::mem::offset_of!(List, len);

    #[inline]
    pub fn empty() -> Ref<List> {
        Ref::new(List::default())
    }

    /// `items` must not run Python code.
    #[inline]
    pub fn new(items: impl IntoIterator<Item = Value>) -> PyResult<Ref<List>> {
        let (list, items) = (List::default(), items.into_iter());
        let mut guard = ListGuard { list: &list, held: Held(None) };
        if items.size_hint().0 > 0 {
            guard.set_capacity(items.size_hint().0)?;
        }
        guard.extend(items)?;
        drop(guard);
        Ok(Ref::new(list))
    }

    /// A list of a few items.
    #[inline(always)]
    pub fn of<const N: usize>(items: [Value; N]) -> Ref<List> {
        if N == 0 {
            return List::empty();
        }
        let mut items = items.into_iter();
        // SAFETY: the buffer has the size for `N` items.
        unsafe { List::filled(Buffer::allocate_small(8 * ((N | 1) + 1)), N, |_| items.next().into()) }
    }

    /// As `of`. `None`, having asked for no item, if memory has run out.
    #[inline(always)]
    pub fn try_of<const N: usize>(item: impl FnMut(usize) -> Value) -> Option<Ref<List>> {
        if N == 0 {
            return Some(List::empty());
        }
        // SAFETY: the buffer has the size for `N` items.
        Some(unsafe { List::filled(pages::allocate(8 * ((N | 1) + 1), false, true)?, N, item) })
    }

    /// A list of `len` items. `item` must not run Python code.
    #[inline(always)]
    pub fn from_fn(len: usize, item: impl FnMut(usize) -> Value) -> PyResult<Ref<List>> {
        if len == 0 {
            return Ok(List::empty());
        } else if len >= ITEMS_PER_STEP {
            return List::new((0..len).map(item));
        }
        // SAFETY: the buffer has the size for `len` items.
        Ok(unsafe { List::filled(Buffer::allocate(8 * ((len | 1) + 1))?, len, item) })
    }

    /// # Safety
    /// `buffer` must be newly allocated, with the size that `new_buffer(len)` would give it.
    #[inline(always)]
    unsafe fn filled(buffer: NonNull<u8>, len: usize, mut item: impl FnMut(usize) -> Value) -> Ref<List> {
        let buffer = buffer.cast::<usize>().as_ptr();
        // SAFETY: the buffer has one word for its capacity, and `len | 1` slots. The last may be a spare one.
        unsafe {
            buffer.write(len | 1);
            buffer.add(len | 1).write(0);
            (0..len).for_each(|index| buffer.add(1 + index).cast::<Value>().write(item(index)));
        }
        Ref::new(List { buffer: AtomicPtr::new(buffer), len: len.into(), latch: Latch::new() })
    }

    /// A list of the items of both.
    pub fn concatenate(first: &[Value], second: &[Value]) -> PyResult<Ref<List>> {
        match second {
            [] => List::from_fn(first.len(), |index| first[index].clone()),
            _ => List::from_fn(first.len() + second.len(), |index| {
                first.get(index).unwrap_or_else(|| &second[index - first.len()]).clone()
            }),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.latch.observe(Access::ReadSize);
        self.peek_len()
    }

    /// The length, without reporting the read to an observer.
    #[inline(always)]
    pub fn peek_len(&self) -> usize {
        self.len.load(Acquire)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    fn slots(&self) -> &[AtomicPtr<u8>] {
        // SAFETY: a replaced buffer is freed only after an epoch, and no caller passes a quiescent point meanwhile.
        unsafe { slots(self.buffer.load(Acquire)) }
    }

    /// The item, uncounted, or empty past the end.
    #[inline(always)]
    pub fn peek(&self, index: usize) -> Peeked {
        self.raw(index).into()
    }

    #[inline(always)]
    fn raw(&self, index: usize) -> Raw {
        self.slots().get(index).map_or(Raw::EMPTY, |slot| Raw(slot.load(Acquire)))
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.latch.observe(Access::ReadKey(index as i64));
        // SAFETY: the slot owns a reference to its value.
        unsafe { Peeked::load(|| self.peek(index)) }
    }

    /// An atomic copy of the items, which may be held while Python code runs.
    pub fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        memory::copy(&self.lock_for(Access::Read, t)?)
    }

    #[inline(always)]
    pub fn push(&self, item: impl Into<Value>, t: &mut Thread) -> PyResult<()> {
        self.lock(t)?.push(item.into())
    }

    /// The inline fast path for replacing an item of a local list. Returns the old item, or `None` if it did nothing.
    #[inline(always)]
    pub fn try_replace(
        &self,
        index: usize,
        t: &mut Thread,
        item: impl FnOnce(&Thread) -> Option<Value>,
    ) -> Option<Value> {
        let slot = self.slots().get(index).filter(|_| !self.latch.is_shared())?;
        let old = Some(Raw(slot.load(Relaxed))).filter(|old| !old.is_empty())?;
        slot.store(item(t)?.into_raw().0, Relaxed);
        // SAFETY: the slot owned that reference.
        unsafe { old.into_owned() }
    }

    /// The inline fast path of `push`, for a local list that has room. Returns `None` if it did nothing.
    #[inline(always)]
    pub fn try_push(&self, t: &mut Thread, item: impl FnOnce(&Thread) -> Option<Value>) -> Option<()> {
        let len = self.peek_len();
        self.slots().get(len).filter(|_| !self.latch.is_shared())?.store(item(t)?.into_raw().0, Relaxed);
        self.len.store(len + 1, Relaxed);
        Some(())
    }

    /// The latch to pass to [`Thread::atomically`].
    #[inline(always)]
    pub fn latch(&self) -> Option<&Latch> {
        Some(&self.latch)
    }

    /// Locks the list, after any other thread's critical section ends. Only that wait can fail, or run Python code.
    #[inline(always)]
    pub fn lock<'a>(&'a self, t: &'a mut Thread) -> PyResult<ListGuard<'a>> {
        self.lock_for(Access::Write, t)
    }

    /// Returns guards for two lists at once, if they are distinct and both local.
    #[inline(always)]
    pub fn lock_beside<'a>(&'a self, other: &'a List, _: &'a mut Thread) -> Option<(ListGuard<'a>, ListGuard<'a>)> {
        let guard = |list| ListGuard { list, held: Held(None) };
        (!ptr::eq(self, other) && !self.latch.is_shared() && !other.latch.is_shared())
            .then(|| (guard(self), guard(other)))
    }

    /// Like `lock`, but reports `access` to an observer instead of a write.
    #[inline(always)]
    pub fn lock_for<'a>(&'a self, access: Access, t: &'a mut Thread) -> PyResult<ListGuard<'a>> {
        Ok(ListGuard { list: self, held: self.latch.hold_in_turn(access, t)? })
    }

    /// The items to rearrange, if the list is local.
    #[inline(always)]
    pub fn local_items_mut<'a>(&'a self, _: &'a mut Thread) -> Option<&'a mut [Value]> {
        // SAFETY: as in `local_items`, and the buffer is not behind the list's own reference.
        let items =
            || unsafe { std::slice::from_raw_parts_mut(self.buffer.load(Relaxed).add(1).cast(), self.peek_len()) };
        (!self.latch.is_shared()).then(items)
    }

    /// The items, if the list is local.
    #[inline(always)]
    pub fn local_items<'a>(&'a self, _: &'a mut Thread) -> Option<&'a [Value]> {
        // SAFETY: the first `len` slots are not empty, and changing them needs the `&mut Thread` that this borrows.
        let items = || unsafe { std::slice::from_raw_parts(self.slots().as_ptr().cast(), self.peek_len()) };
        (!self.latch.is_shared()).then(items)
    }

    /// Like `lock`, but returns `None` instead of waiting for a critical section.
    #[inline(always)]
    pub fn try_lock<'a>(&'a self, t: &'a mut Thread) -> Option<ListGuard<'a>> {
        Some(ListGuard { list: self, held: self.latch.try_hold(Access::Write, t)? })
    }

    /// Like `lock`, but ignores other threads' critical sections. Use it to put items back, which must not fail.
    pub fn lock_out_of_turn<'a>(&'a self, _: &'a mut Thread) -> ListGuard<'a> {
        ListGuard { list: self, held: self.latch.hold(Access::Write) }
    }
}

/// Exclusive access to a list, which derefs to its items.
pub struct ListGuard<'a> {
    list: &'a List,
    held: Held<'a>,
}

impl Deref for ListGuard<'_> {
    type Target = [Value];

    #[inline(always)]
    fn deref(&self) -> &[Value] {
        // SAFETY: the first `len` slots are not empty, and only this guard can change them.
        unsafe { std::slice::from_raw_parts(self.list.slots().as_ptr().cast(), self.list.peek_len()) }
    }
}

impl ListGuard<'_> {
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.list.slots().len()
    }

    #[inline(always)]
    fn admit(&self, item: Value) -> *mut u8 {
        if self.held.is_shared() {
            item.publish_unchecked();
        }
        item.into_raw().0
    }

    /// Moves the items to a new buffer. `wanted` must be at least the length.
    fn set_capacity(&mut self, wanted: usize) -> PyResult<()> {
        let (old, buffer) = (self.list.buffer.load(Relaxed), new_buffer(wanted)?);
        // SAFETY: the new buffer has room for every item, and the references move to it.
        unsafe {
            buffer.add(1).copy_from_nonoverlapping(old.add(1), self.list.peek_len());
            self.list.buffer.store(buffer, Release);
            discard(old, self.held.is_shared());
        }
        Ok(())
    }

    #[inline(always)]
    pub fn reserve(&mut self, additional: usize) -> PyResult<()> {
        if self.capacity() - self.len() >= additional { Ok(()) } else { self.grow(additional) }
    }

    #[inline(never)]
    fn grow(&mut self, additional: usize) -> PyResult<()> {
        let len = self.len();
        self.set_capacity(len.saturating_add(additional).max(len + len / 2 + if len == 0 { 3 } else { 5 }))
    }

    #[inline]
    fn set_len(&mut self, len: usize) {
        jitter();
        self.list.len.store(len, Release);
        if self.capacity() > 64 && len < self.capacity() / 4 {
            // Failing to shrink does no harm.
            let _ = self.set_capacity(2 * len);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, item: Value) -> PyResult<()> {
        self.reserve(1)?;
        let len = self.len();
        self.list.slots()[len].store(self.admit(item), Release);
        self.list.len.store(len + 1, Release);
        Ok(())
    }

    /// `items` must not run Python code.
    #[inline]
    pub fn extend(&mut self, items: impl IntoIterator<Item = Value>) -> PyResult<()> {
        let mut items = items.into_iter();
        self.reserve(items.size_hint().0)?;
        let mut len = self.len();
        let filled =
            self.list.slots()[len..].iter().zip(&mut items).enumerate().try_for_each(|(index, (slot, item))| {
                slot.store(self.admit(item), Release);
                len += 1;
                memory::pace(index)
            });
        self.list.len.store(len, Release);
        filled?;
        items.try_for_each(|item| self.push(item))
    }

    /// As `extend`, with copies of `items`.
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[Value]) -> PyResult<()> {
        if self.held.is_shared() || items.len() >= ITEMS_PER_STEP {
            return self.extend(items.iter().cloned());
        }
        self.reserve(items.len())?;
        let len = self.len();
        self.list.slots()[len..]
            .iter()
            .zip(items)
            .for_each(|(slot, item)| slot.store(item.clone().into_raw().0, Relaxed));
        self.list.len.store(len + items.len(), Relaxed);
        Ok(())
    }

    /// As `extend`, with `count` copies of `item`.
    pub fn extend_with(&mut self, count: usize, item: &Value) -> PyResult<()> {
        if self.held.is_shared() || !item.is_immortal() {
            return self.extend((0..count).map(|_| item.clone()));
        }
        self.reserve(count)?;
        let len = self.len();
        self.list.slots()[len..len + count].iter().for_each(|slot| slot.store(item.raw().0, Relaxed));
        self.list.len.store(len + count, Relaxed);
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Value> {
        let last = self.len().checked_sub(1)?;
        let item = self.list.raw(last);
        self.list.slots()[last].store(ptr::null_mut(), Release);
        self.set_len(last);
        // SAFETY: the slot owned that reference.
        unsafe { item.into_owned() }
    }

    /// Replaces an item and returns the old one, or returns `Err(item)` if `index` is past the end.
    #[inline(always)]
    pub fn replace(&mut self, index: usize, item: Value) -> Result<Value, Value> {
        // SAFETY: the slot owns that reference, and is overwritten.
        let Some(old) = (unsafe { self.list.raw(index).into_owned() }) else { return Err(item) };
        self.list.slots()[index].store(self.admit(item), Release);
        Ok(old)
    }

    /// Overwrites the items from `start` on with `items`. Panics if they would go past the end.
    #[inline]
    pub fn overwrite(&mut self, start: usize, items: &[Value]) {
        for (slot, item) in self.list.slots()[..self.len()][start..start + items.len()].iter().zip(items) {
            let old = Raw(slot.load(Relaxed));
            if old != item.raw() {
                slot.store(self.admit(item.clone()), Release);
                // SAFETY: the slot owned that reference.
                unsafe { old.release() };
            }
        }
    }

    /// Swaps two items. Panics if either index is past the end.
    pub fn swap(&mut self, first: usize, second: usize) {
        let slots = &self.list.slots()[..self.len()];
        let moved = slots[first].load(Relaxed);
        slots[first].store(slots[second].load(Relaxed), Release);
        slots[second].store(moved, Release);
    }

    /// The items, to rearrange, if the list is local.
    #[inline]
    pub fn as_local_mut(&mut self) -> Option<&mut [Value]> {
        // SAFETY: the first `len` slots own values, no other thread reads a local list, and only this guard can change it.
        let items =
            || unsafe { std::slice::from_raw_parts_mut(self.list.slots().as_ptr().cast_mut().cast(), self.len()) };
        (!self.held.is_shared()).then(items)
    }

    /// Drops the items from `len` on, last first.
    pub fn truncate(&mut self, len: usize) {
        let removed = self.list.slots().get(len..self.len()).unwrap_or_default();
        for slot in removed.iter().rev() {
            let item = Raw(slot.load(Relaxed));
            slot.store(ptr::null_mut(), Release);
            self.list.len.store(self.len() - 1, Release);
            // SAFETY: the slot owned that reference.
            unsafe { item.release() };
        }
        self.set_len(self.len());
    }

    /// Copies a range of slots, like `memmove`, without changing any reference count.
    fn shift(&mut self, source: Range<usize>, destination: usize) {
        let slots = self.list.slots();
        let (from, to) = (&slots[source.clone()], &slots[destination..destination + source.len()]);
        let pairs = from.iter().zip(to);
        let copy = |(from, to): (&AtomicPtr<u8>, &AtomicPtr<u8>)| to.store(from.load(Relaxed), Release);
        if !self.held.is_shared() {
            // SAFETY: both ranges are in bounds, and no other thread reads a local list.
            unsafe { ptr::copy(from.as_ptr(), to.as_ptr().cast_mut(), from.len()) }
        } else if destination < source.start {
            pairs.for_each(copy);
        } else {
            pairs.rev().for_each(copy);
        }
    }

    /// Inserts an item. Panics if `index` is greater than the length.
    pub fn insert(&mut self, index: usize, item: Value) -> PyResult<()> {
        let len = self.len();
        assert!(index <= len);
        self.reserve(1)?;
        self.shift(index..len, index + 1);
        self.list.slots()[index].store(self.admit(item), Release);
        self.set_len(len + 1);
        Ok(())
    }

    /// Removes and returns an item. Panics if `index` is past the end.
    pub fn remove(&mut self, index: usize) -> Value {
        let removed = self[index].raw();
        self.shift(index + 1..self.len(), index);
        // The last slot now holds a duplicate of its neighbour, or the removed item, so it must not be dropped.
        std::mem::forget(self.pop());
        // SAFETY: no slot owns that reference any more.
        unsafe { removed.into_owned() }.unwrap_or(Value::NONE)
    }

    /// Replaces `range` with `items`, and returns the old items. The iterator must not run Python code. Panics if
    /// `range` goes past the end.
    pub fn splice<I>(&mut self, range: Range<usize>, items: I) -> PyResult<Vec<Value>>
    where
        I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    {
        let mut items = items.into_iter();
        let (added, len) = (items.len(), self.len());
        let mut removed = memory::with_capacity(range.len())?;
        self.reserve(added.saturating_sub(range.len()))?;
        // SAFETY: these slots are overwritten or emptied below.
        removed.extend(self[range.clone()].iter().filter_map(|item| unsafe { item.raw().into_owned() }));
        self.shift(range.end..len, range.start + added);
        let (slots, new_len) = (self.list.slots(), len - range.len() + added);
        for slot in &slots[range.start..range.start + added] {
            slot.store(self.admit(items.next().unwrap_or(Value::NONE)), Release);
        }
        slots[new_len..len.max(new_len)].iter().for_each(|slot| slot.store(ptr::null_mut(), Release));
        self.set_len(new_len);
        Ok(removed)
    }

    /// Empties the list into a vector.
    pub fn take_all(&mut self) -> PyResult<Vec<Value>> {
        self.splice(0..self.len(), [])
    }

    #[inline]
    pub fn clear(&mut self) {
        let (len, buffer) = (self.list.peek_len(), self.list.buffer.load(Relaxed));
        self.list.len.store(0, Release);
        self.list.buffer.store(ptr::from_ref(&NO_BUFFER).cast_mut(), Release);
        // SAFETY: the old buffer owned these references, and the list no longer uses it.
        unsafe {
            slots(buffer)[..len].iter().rev().for_each(|slot| drop(Raw(slot.load(Relaxed)).into_owned()));
            discard(buffer, self.held.is_shared());
        }
    }
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        let (len, buffer) = (*self.len.get_mut(), *self.buffer.get_mut());
        // SAFETY: the buffer owned these references, and nothing else can see it.
        unsafe {
            slots(buffer).get_unchecked(..len).iter().rev().for_each(|slot| Raw(slot.load(Relaxed)).release());
            discard(buffer, false);
        }
    }
}

// SAFETY: the first `len` slots own their values. Once the latch is shared, writers take it and publish.
unsafe impl Trace for List {
    const HOLDS_VALUES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.latch.trace(tracer);
        ListGuard { list: self, held: Held(None) }.trace(tracer);
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<List> {
        let (items, len) = (ListGuard { list: self, held: Held(None) }, self.peek_len());
        if len == 0 {
            return Ok(List::default());
        }
        let buffer = Buffer::insist(8 * ((len | 1) + 1)).cast::<usize>().as_ptr();
        // SAFETY: the buffer has room for its capacity and that many slots, and each slot takes over a reference.
        unsafe {
            buffer.write(len | 1);
            for (index, item) in items.iter().enumerate() {
                buffer.add(1 + index).cast::<Raw>().write(copier.copy(item).into_raw());
            }
        }
        Ok(List { buffer: AtomicPtr::new(buffer), len: len.into(), latch: Latch::new() })
    }
}
