//! The hash table behind both kinds of set. It runs no Python code: a search that needs to pauses and says so.
//!
//! It probes and grows as CPython's does, since programs come to rely on the order of a set of small numbers.

use crate::cells::entries::{Entries, Entry};
use crate::prelude::*;
use crate::thread::steps::ITEMS_PER_STEP;

const SMALLEST: usize = 8;
/// Even if all their keys collide, two tables of this size are compared in about a millisecond.
const MOST_SLOTS_AT_ONCE: usize = 512;
/// How many neighbours of a slot are tried before jumping elsewhere.
const NEIGHBOURS: usize = 9;
/// No key has this hash. It marks a slot whose key was removed, which searches go past.
const REMOVED: i64 = -1;

#[derive(Default, Trace)]
pub(super) struct Table {
    /// Empty until the first key comes, and then a power of two long, with at least one slot never used.
    entries: Entries,
    pub len: usize,
    /// How many slots hold a key or once did.
    filled: usize,
    /// Changes whenever the slots do.
    pub stamp: u32,
    /// Where `pop` looks first.
    finger: u32,
}

/// How far a search has come.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    base: usize,
    offset: usize,
    rest: usize,
    reusable: Option<usize>,
}

impl Probe {
    #[inline(always)]
    pub fn new(hash: i64) -> Probe {
        Probe { base: hash as usize, offset: 0, rest: hash as usize, reusable: None }
    }

    #[inline(always)]
    fn next_slot(&mut self, mask: usize) -> usize {
        let base = self.base & mask;
        let slot = base + self.offset;
        if self.offset < NEIGHBOURS && base + NEIGHBOURS <= mask {
            self.offset += 1;
        } else {
            self.rest >>= 5;
            (self.base, self.offset) = ((base * 5 + 1).wrapping_add(self.rest), 0);
        }
        slot
    }
}

/// Where a key is, or where it would go.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub slot: usize,
    pub is_taken: bool,
}

pub(super) enum Search {
    Ended(Place),
    /// The key in this slot has the same hash, and only `==` can tell.
    Undecided(usize, Value),
}

impl Table {
    #[inline(always)]
    fn mask(&self) -> usize {
        self.entries.len().max(SMALLEST) - 1
    }

    pub fn byte_size(&self) -> usize {
        size_of_val(&self.entries[..])
    }

    #[inline(always)]
    pub fn search(&self, key: &Value, hash: i64, probe: &mut Probe) -> Search {
        loop {
            let slot = probe.next_slot(self.mask());
            match self.entries.get(slot) {
                Some(Entry { key: Some(stored), hash: stored_hash }) if *stored_hash == hash => {
                    match stored.plainly_equals(key) {
                        Some(true) => return Search::Ended(Place { slot, is_taken: true }),
                        Some(false) => {}
                        None => return Search::Undecided(slot, stored.clone()),
                    }
                }
                Some(Entry { key: Some(_), .. }) => {}
                Some(Entry { hash: REMOVED, .. }) => probe.reusable = Some(slot),
                _ => return Search::Ended(Place { slot: probe.reusable.unwrap_or(slot), is_taken: false }),
            }
        }
    }

    #[inline(always)]
    fn note_change(&mut self) {
        self.stamp = self.stamp.wrapping_add(1);
    }

    /// `slot` is where a search for `key` has just ended without finding it.
    #[inline(always)]
    pub fn insert_at(&mut self, slot: usize, key: Value, hash: i64) -> PyResult<()> {
        if self.entries.is_empty() {
            self.entries = Entries::new(SMALLEST)?;
        }
        let is_fresh = self.entries[slot].hash != REMOVED;
        if is_fresh && self.filled + 1 >= self.mask() {
            // An earlier attempt to grow found no memory.
            self.grow()?;
            self.insert_new(key, hash);
            return Ok(());
        }
        self.entries[slot] = Entry { key: Some(key), hash };
        self.len += 1;
        self.filled += usize::from(is_fresh);
        self.note_change();
        if is_fresh && self.filled * 5 >= self.mask() * 3 { self.grow() } else { Ok(()) }
    }

    /// Adds the key if its first slot settles the matter, and the table need not grow. Otherwise gives it back.
    #[inline(always)]
    pub fn try_add(&mut self, key: Value, hash: i64) -> Result<(), Value> {
        let mask = self.entries.len().wrapping_sub(1);
        match self.entries.get_mut(hash as usize & mask) {
            Some(Entry { key: Some(stored), .. }) if stored.is(&key) => Ok(()),
            Some(entry @ Entry { key: None, hash: 0 }) if (self.filled + 1) * 5 < mask * 3 => {
                *entry = Entry { key: Some(key), hash };
                (self.len, self.filled) = (self.len + 1, self.filled + 1);
                self.note_change();
                Ok(())
            }
            _ => Err(key),
        }
    }

    /// For a key that is not there, when there is room.
    #[inline(always)]
    fn insert_new(&mut self, key: Value, hash: i64) {
        let (mut probe, mask) = (Probe::new(hash), self.mask());
        loop {
            let entry = &mut self.entries[probe.next_slot(mask)];
            if entry.key.is_none() && entry.hash != REMOVED {
                *entry = Entry { key: Some(key), hash };
                self.len += 1;
                self.filled += 1;
                return;
            }
        }
    }

    #[inline]
    pub fn remove_at(&mut self, slot: usize) -> Option<Value> {
        let entry = self.entries.get_mut(slot)?;
        let key = entry.key.take()?;
        entry.hash = REMOVED;
        self.len -= 1;
        self.note_change();
        Some(key)
    }

    pub fn pop(&mut self) -> Option<Value> {
        let start = self.finger as usize & self.mask();
        let mut slots = (start..self.entries.len()).chain(0..start).take_while(|_| self.len > 0);
        let slot = slots.find(|slot| self.entries[*slot].key.is_some())?;
        self.finger = (slot + 1) as u32;
        self.remove_at(slot)
    }

    fn grow(&mut self) -> PyResult<()> {
        self.resize(self.len * if self.len > 50_000 { 2 } else { 4 })
    }

    /// Moves the keys to the smallest table with more than `wanted` slots.
    #[inline(never)]
    fn resize(&mut self, wanted: usize) -> PyResult<()> {
        let size = (wanted + 1).next_power_of_two().max(SMALLEST);
        let mut old = std::mem::replace(&mut self.entries, Entries::new(size)?);
        (self.len, self.filled) = (0, 0);
        for entry in old.iter_mut() {
            if let Some(key) = entry.key.take() {
                self.insert_new(key, entry.hash);
            }
        }
        self.note_change();
        Ok(())
    }

    pub fn reserve(&mut self, additional: usize) -> PyResult<()> {
        if (self.filled + additional) * 5 >= self.mask() * 3 {
            self.resize((self.len + additional) * 2)
        } else {
            Ok(())
        }
    }

    /// Sheds the slots of removed keys, if there are many.
    pub fn tidy(&mut self) -> PyResult<()> {
        if self.filled - self.len > self.mask() / 4 { self.grow() } else { Ok(()) }
    }

    /// Takes over the keys of `other`.
    pub fn replace_with(&mut self, other: Table) {
        *self = Table { stamp: self.stamp.wrapping_add(1), ..other };
    }

    pub fn is_unused(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn duplicate(&self) -> PyResult<Table> {
        let mut copy = Table::default();
        if self.len == 0 {
            return Ok(copy);
        }
        let wanted = if self.len * 5 >= copy.mask() * 3 { self.len * 2 } else { 0 };
        if self.filled == self.len && (wanted + 1).next_power_of_two().max(SMALLEST) == self.entries.len() {
            let mut entries = Entries::new(self.entries.len())?;
            for (step, (to, from)) in
                entries.chunks_mut(ITEMS_PER_STEP).zip(self.entries.chunks(ITEMS_PER_STEP)).enumerate()
            {
                memory::pace((step * ITEMS_PER_STEP).saturating_sub(1))?;
                for (to, from) in to.iter_mut().zip(from).filter(|(_, from)| from.key.is_some()) {
                    *to = from.clone();
                }
            }
            return Ok(Table { entries, len: self.len, filled: self.len, ..copy });
        }
        copy.resize(wanted)?;
        for (key, hash) in self.hashed_keys() {
            memory::pace(copy.len)?;
            copy.insert_new(key.clone(), hash);
        }
        Ok(copy)
    }

    /// Whether the table is small enough to go through without a poll.
    #[inline]
    pub fn is_small(&self) -> bool {
        self.entries.len() <= MOST_SLOTS_AT_ONCE
    }

    /// `None` if only `==` can tell.
    #[inline(always)]
    pub fn plainly_has(&self, key: &Value, hash: i64) -> Option<bool> {
        // The first slot nearly always has this very key, or has never been used.
        match self.entries.get(hash as usize & self.entries.len().wrapping_sub(1)) {
            Some(Entry { key: Some(stored), .. }) if stored.is(key) => Some(true),
            None | Some(Entry { key: None, hash: 0 }) => Some(false),
            Some(_) => self.plainly_has_elsewhere(key.borrowed(), hash),
        }
    }

    #[inline(never)]
    fn plainly_has_elsewhere(&self, key: crate::Borrowed<'_>, hash: i64) -> Option<bool> {
        self.plain_place(&key, hash).map(|place| place.is_taken)
    }

    /// `None` if only `==` can tell.
    #[inline(always)]
    pub fn plain_place(&self, key: &Value, hash: i64) -> Option<Place> {
        match self.search(key, hash, &mut Probe::new(hash)) {
            Search::Ended(place) => Some(place),
            Search::Undecided(..) => None,
        }
    }

    /// Adds the keys of `other`. `None`, having added only some, if only `==` can tell.
    pub fn add_plainly(&mut self, other: &Table) -> Option<PyResult<()>> {
        let mut added = if other.len > 0 { self.reserve(other.len) } else { Ok(()) };
        for (key, hash) in other.hashed_keys() {
            if let (Ok(()), Place { slot, is_taken: false }) = (&added, self.plain_place(key, hash)?) {
                added = self.insert_at(slot, key.clone(), hash);
            }
        }
        Some(added)
    }

    /// Removes the keys of `other`. `None`, having removed only some, if only `==` can tell.
    pub fn remove_plainly(&mut self, other: &Table) -> Option<PyResult<()>> {
        for (key, hash) in other.hashed_keys() {
            if let Place { slot, is_taken: true } = self.plain_place(key, hash)? {
                self.remove_at(slot);
            }
        }
        Some(self.tidy())
    }

    /// Removes the keys of `other` that it has, and adds the rest. `None`, having changed only some, if only `==` can tell.
    pub fn toggle_plainly(&mut self, other: &Table) -> Option<PyResult<()>> {
        for (key, hash) in other.hashed_keys() {
            match self.plain_place(key, hash)? {
                Place { slot, is_taken: true } => drop(self.remove_at(slot)),
                Place { slot, .. } if let Err(raised) = self.insert_at(slot, key.clone(), hash) => {
                    return Some(Err(raised));
                }
                Place { .. } => {}
            }
        }
        Some(Ok(()))
    }

    /// The keys that `other` has or, unless `is_common`, lacks. `None` if only `==` can tell.
    pub fn sieve(&self, other: &Table, is_common: bool) -> Option<PyResult<Table>> {
        let mut kept = Table::default();
        for (key, hash) in self.hashed_keys() {
            if other.plainly_has(key, hash)? == is_common {
                let (mut probe, mask) = (Probe::new(hash), kept.mask());
                let mut slots = std::iter::repeat_with(|| probe.next_slot(mask));
                let slot = slots.find(|slot| kept.entries.get(*slot).is_none_or(|entry| entry.key.is_none()))?;
                if let Err(raised) = kept.insert_at(slot, key.clone(), hash) {
                    return Some(Err(raised));
                }
            }
        }
        Some(Ok(kept))
    }

    #[inline(always)]
    pub fn hashed_keys(&self) -> impl Iterator<Item = (&Value, i64)> {
        self.entries.iter().filter_map(|entry| Some((entry.key.as_ref()?, entry.hash)))
    }

    /// Something made of each key and its hash.
    pub fn collect<T>(&self, make: impl Fn(Value, i64) -> T) -> PyResult<Vec<T>> {
        memory::collect(self.len, self.hashed_keys().map(|(key, hash)| make(key.clone(), hash)))
    }

    /// The first key at or after `cursor`, which is moved on.
    #[inline]
    pub fn next_key(&self, cursor: &mut usize) -> Option<(Value, i64)> {
        self.entries.get(*cursor..)?.iter().find_map(|entry| {
            *cursor += 1;
            Some((entry.key.clone()?, entry.hash))
        })
    }
}
