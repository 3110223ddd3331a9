//! The hash table behind a dict: entries in insertion order, then an open-addressed index into them.
//!
//! The table allows one writer at a time, and any number of readers. An entry is written before the index points at it.
//! A removed entry has no key and no value, and the index keeps pointing at it until that position is reused.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::heap::pages;
use crate::sync::atomic::{AtomicI64, AtomicPtr, AtomicU8, AtomicU32};
use crate::{Buffer, Copier, Peeked, PyResult, Raw, memory_error};

/// An index with up to this many positions uses one byte for each. A larger one uses four.
pub(super) const NARROW: usize = 256;

#[repr(C)]
pub(super) struct Entry {
    pub key: AtomicPtr<u8>,
    pub value: AtomicPtr<u8>,
    pub hash: AtomicI64,
}

impl Entry {
    /// The key, for a reader that holds no lock.
    #[inline(always)]
    pub fn peek_key(&self) -> Peeked {
        self.key().into()
    }

    #[inline(always)]
    pub fn peek_value(&self) -> Peeked {
        self.value().into()
    }

    #[inline(always)]
    pub fn hash(&self) -> i64 {
        self.hash.load(Acquire)
    }

    /// The key, for a caller that keeps writers out. The same goes for `value`.
    #[inline(always)]
    pub fn key(&self) -> Raw {
        Raw(self.key.load(Acquire))
    }

    #[inline(always)]
    pub fn value(&self) -> Raw {
        Raw(self.value.load(Acquire))
    }
}

#[repr(C)]
pub(super) struct Head {
    pub capacity: u32,
    pub mask: u32,
    /// One past the last entry in use.
    end: AtomicU32,
    /// How many positions of the index are taken.
    taken: AtomicU32,
}

/// A table of no entries whose index is one free position.
static EMPTY: (Head, u64) = (Head { capacity: 0, mask: 0, end: AtomicU32::new(0), taken: AtomicU32::new(0) }, 0);

/// The same, for a dict whose entries have yet to be copied from an image.
static DEFERRED: (Head, u64) = (Head { capacity: 0, mask: 0, end: AtomicU32::new(0), taken: AtomicU32::new(0) }, 0);

/// Invariant: points at a live `Head`, followed by its entries and its index.
#[derive(Clone, Copy)]
pub(super) struct Table(pub *mut Head);

fn size_of_table(capacity: usize, positions: usize) -> usize {
    size_of::<Head>() + capacity * size_of::<Entry>() + positions * if positions <= NARROW { 1 } else { 4 }
}

impl Table {
    pub const fn empty() -> Table {
        Table(ptr::from_ref(&EMPTY).cast_mut().cast())
    }

    pub const fn deferred() -> Table {
        Table(ptr::from_ref(&DEFERRED).cast_mut().cast())
    }

    #[inline(always)]
    pub fn is_deferred(self) -> bool {
        self.0 == Table::deferred().0
    }

    pub fn with_room_for(entries: usize) -> PyResult<Table> {
        if entries > 1 << 30 {
            return Err(memory_error());
        }
        let positions = (entries * 3).div_ceil(2).next_power_of_two().max(8);
        let capacity = positions * 2 / 3;
        let head = Buffer::allocate_zeroed(size_of_table(capacity, positions))?.cast::<Head>();
        // SAFETY: the memory is new, and zeroes are empty entries and free positions.
        unsafe {
            head.write(Head { capacity: capacity as u32, mask: (positions - 1) as u32, end: 0.into(), taken: 0.into() })
        };
        Ok(Table(head.as_ptr()))
    }

    /// Copies the table, and takes a new reference to each key and value.
    ///
    /// # Safety
    /// The table must not be the empty one, and nothing may write to it meanwhile.
    pub unsafe fn duplicate(self) -> PyResult<Table> {
        let copy = Buffer::allocate(self.byte_size())?.as_ptr();
        // SAFETY: both tables are `byte_size` long, and the caller keeps writers out, so the entries own their
        // references.
        unsafe {
            copy.copy_from_nonoverlapping(self.0.cast(), self.byte_size());
            self.used().iter().for_each(|entry| std::mem::forget((entry.key().to_owned(), entry.value().to_owned())));
        }
        Ok(Table(copy.cast()))
    }

    /// Copies an image's table. Each key keeps its place, since a copy has its original's hash.
    ///
    /// # Safety
    /// The table must not be the empty one, and must be an image's.
    pub unsafe fn copy_with(self, copier: &mut Copier<'_>) -> Table {
        let copy = Table(pages::allocate_regardless(self.byte_size(), false).cast().as_ptr());
        // SAFETY: both tables are `byte_size` long, and the original's entries own their references or are empty.
        unsafe {
            copy.0.cast::<u8>().copy_from_nonoverlapping(self.0.cast(), self.byte_size());
            for slot in copy.used().iter().flat_map(|entry| [&entry.key, &entry.value]) {
                slot.store(copier.copy_raw(Raw(slot.load(Relaxed))).0, Relaxed);
            }
        }
        copy
    }

    /// Drops the keys and the values, and discards the table.
    ///
    /// # Safety
    /// As for `discard`.
    #[inline(always)]
    pub unsafe fn release(self, is_shared: bool) {
        // SAFETY: the entries own their references.
        unsafe {
            for entry in self.used() {
                entry.key().release();
                entry.value().release();
            }
            self.discard(is_shared);
        }
    }

    /// # Safety
    /// No dict may use the table any more.
    #[inline]
    pub unsafe fn discard(self, is_shared: bool) {
        let (capacity, positions) = (self.head().capacity as usize, self.head().mask as usize + 1);
        if capacity > 0 {
            // SAFETY: a table with any capacity was allocated with this size, by `with_room_for` or `duplicate`.
            unsafe { Buffer::from_parts(NonNull::new_unchecked(self.0.cast()), size_of_table(capacity, positions)) }
                .discard(is_shared);
        }
    }

    #[inline(always)]
    fn head<'a>(self) -> &'a Head {
        // SAFETY: a `Table` points at a live `Head`, by the type's invariant.
        unsafe { &*self.0 }
    }

    /// Every entry, used or not.
    #[inline(always)]
    pub fn entries<'a>(self) -> &'a [Entry] {
        // SAFETY: `capacity` entries follow the head, by the type's invariant.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast(), self.head().capacity as usize) }
    }

    /// The entries up to the last one in use.
    #[inline(always)]
    pub fn used<'a>(self) -> &'a [Entry] {
        &self.entries()[..self.head().end.load(Acquire) as usize]
    }

    #[inline(always)]
    pub fn byte_size(self) -> usize {
        size_of_table(self.head().capacity as usize, self.head().mask as usize + 1)
    }

    #[inline(always)]
    pub fn taken(self) -> usize {
        self.head().taken.load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn room(self) -> usize {
        (self.head().capacity - self.head().taken.load(Relaxed)) as usize
    }

    /// Reads the index: one more than the number of the entry at a position, or zero if that is free.
    #[inline(always)]
    fn index(self) -> impl Fn(usize) -> usize + Copy {
        let (index, mask) = (self.entries().as_ptr_range().end, self.head().mask as usize);
        // SAFETY: the index follows the entries and has `mask + 1` positions.
        move |position| unsafe {
            if mask < NARROW {
                usize::from((*index.cast::<AtomicU8>().add(position & mask)).load(Acquire))
            } else {
                (*index.cast::<AtomicU32>().add(position & mask)).load(Acquire) as usize
            }
        }
    }

    /// The probe sequence for a hash. Every bit of the hash affects it, and it eventually visits every position.
    #[inline(always)]
    fn positions(hash: i64) -> impl Iterator<Item = usize> {
        let (mut position, mut rest) = (hash as usize, hash as usize);
        std::iter::repeat_with(move || {
            let current = position;
            rest >>= 5;
            position = position.wrapping_mul(5).wrapping_add(rest).wrapping_add(1);
            current
        })
    }

    /// The entries that a key with this hash could be in, with their numbers.
    #[inline(always)]
    pub fn candidates<'a>(self, hash: i64) -> impl Iterator<Item = (usize, &'a Entry)> {
        let (entries, index_at) = (self.entries(), self.index());
        Table::positions(hash).map_while(move |position| {
            let number = index_at(position).wrapping_sub(1);
            Some((number, entries.get(number)?))
        })
    }

    /// Appends an entry, which takes ownership of both references. There must be room, and no removed entries.
    #[inline]
    pub fn append(self, hash: i64, key: Raw, value: Raw) {
        self.put(self.used().len(), hash, key, value, false);
    }

    /// Fills an empty entry, which takes ownership of both references. There must be room.
    ///
    /// If `reuses` is true, the entry may take over the index position of a removed entry. Otherwise a key that is
    /// added and removed repeatedly would get an ever longer probe sequence.
    #[inline(always)]
    pub fn put(self, number: usize, hash: i64, key: Raw, value: Raw, reuses: bool) {
        let (head, entry) = (self.head(), &self.entries()[number]);
        let (number, mask, index_at) = (number as u32, head.mask as usize, self.index());
        let is_free = |position: &usize| match index_at(*position) {
            0 => true,
            taken => reuses && self.entries()[taken - 1].key().is_empty(),
        };
        let position = Table::positions(hash).find(is_free).unwrap_or(0) & mask;
        entry.hash.store(hash, Release);
        entry.value.store(value.0, Release);
        entry.key.store(key.0, Release);
        head.end.store(head.end.load(Relaxed).max(number + 1), Release);
        head.taken.store(head.taken.load(Relaxed) + 1, Relaxed);
        let index = self.entries().as_ptr_range().end;
        // SAFETY: as in `index`.
        unsafe {
            if mask < NARROW {
                (*index.cast::<AtomicU8>().add(position)).store(number as u8 + 1, Release);
            } else {
                (*index.cast::<AtomicU32>().add(position)).store(number + 1, Release);
            }
        }
    }

    /// Leaves the first entries of a new table empty.
    pub fn skip(self, entries: usize) {
        self.head().end.store(entries as u32, Relaxed);
        self.head().taken.store(entries as u32, Relaxed);
    }

    /// Lets the entries from `end` on, which are all removed, be used again.
    pub fn truncate(self, end: usize) {
        self.head().end.store(end as u32, Release);
    }
}
