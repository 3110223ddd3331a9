//! Changing a dict, in an order that lets readers go without a lock.

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::table::{Entry, Table};
use super::versions::disinherit;
use crate::Raw;
use crate::cells::Held;
use crate::jitter::jitter;
use crate::prelude::*;
use crate::thread::{Access, observe};

/// Invariant: the dict is not deferred.
pub(super) struct Writer<'a> {
    pub dict: &'a Dict,
    pub held: Held<'a>,
}

impl Writer<'_> {
    #[inline(always)]
    fn admit(&self, value: Value) -> Raw {
        if self.held.is_shared() {
            value.publish_unchecked();
        }
        value.into_raw()
    }

    #[inline(always)]
    fn observe(&self, access: impl FnOnce() -> Access) {
        if self.held.is_shared() {
            observe(&self.dict.latch, access());
        }
    }

    #[inline(always)]
    pub fn keys_changed(&self, len: usize) {
        jitter();
        self.dict.len.store(len as u32, Release);
        self.dict.stamp.store(self.dict.stamp().wrapping_add(1), Release);
    }

    #[inline(always)]
    pub fn replace(&self, number: usize, value: Value) -> Option<Value> {
        let entry = &self.dict.peek_table().entries()[number];
        self.observe(|| Access::WriteKey(entry.hash.load(Relaxed)));
        let old = entry.value();
        self.dict.values_version.store(0, Release);
        entry.value.store(self.admit(value).0, Release);
        // SAFETY: the entry owned that reference.
        unsafe { old.into_owned() }
    }

    #[inline(always)]
    pub fn append(&self, hash: i64, key: Value, value: Value) -> PyResult<()> {
        if self.dict.peek_table().room() == 0 {
            self.rebuild(self.dict.peek_len(), 0)?;
        }
        self.observe(|| Access::PlaceKey(hash));
        self.dict.keys_version.store(0, Release);
        if self.held.is_shared() {
            disinherit(&self.dict.values_version);
        }
        let (table, end) = (self.dict.peek_table(), self.dict.peek_table().used().len());
        table.put(end, hash, self.admit(key), self.admit(value), table.taken() > self.dict.peek_len());
        self.keys_changed(self.dict.peek_len() + 1);
        Ok(())
    }

    pub fn first(&self) -> Option<usize> {
        let used = self.dict.peek_table().used();
        (self.dict.start.load(Relaxed) as usize..used.len()).find(|number| !used[*number].key().is_empty())
    }

    pub fn move_to_end(&self, mut number: usize, is_last: bool) -> PyResult<()> {
        self.observe(|| Access::ReadSize);
        let is_live = |entry: &&Entry| !entry.key().is_empty();
        let (used, first) = (self.dict.peek_table().used(), self.first().unwrap_or(0));
        if if is_last { !used[number + 1..].iter().rev().any(|entry| is_live(&entry)) } else { number == first } {
            return Ok(());
        }
        if self.dict.peek_table().room() == 0 || (!is_last && first == 0) {
            let gap = if is_last { 0 } else { self.dict.peek_len() / 2 + 1 };
            number = gap + used[..number].iter().filter(is_live).count();
            self.rebuild(self.dict.peek_len(), gap)?;
        }
        let (table, len) = (self.dict.peek_table(), self.dict.peek_len());
        let (entry, place) = (
            &table.entries()[number],
            if is_last { self.dict.peek_table().used().len() } else { self.first().unwrap_or(1) - 1 },
        );
        table.put(place, entry.hash.load(Relaxed), entry.key(), entry.value(), true);
        self.dict.start.fetch_min(place as u32, Relaxed);
        // A reader that misses both entries must have begun before this change of stamp, so it will retry.
        self.keys_changed(len);
        self.vacate(number, len);
        Ok(())
    }

    /// Moves the items to a new table, with room for `spare` entries after the last and for `gap` before the first.
    #[inline(never)]
    pub fn rebuild(&self, spare: usize, gap: usize) -> PyResult<()> {
        let (old, new) = (self.dict.peek_table(), Table::with_room_for(gap + self.dict.peek_len() + spare)?);
        new.skip(gap);
        for (index, entry) in old.used().iter().filter(|entry| !entry.key().is_empty()).enumerate() {
            // SAFETY: no dict uses the new table yet, and the old table still owns the references.
            memory::pace(index).inspect_err(|_| unsafe { new.discard(false) })?;
            new.append(entry.hash.load(Relaxed), entry.key(), entry.value());
        }
        self.switch_to(new);
        self.dict.start.store(gap as u32, Relaxed);
        // SAFETY: the references have moved to the new table.
        unsafe { old.discard(self.held.is_shared()) };
        Ok(())
    }

    fn switch_to(&self, table: Table) {
        self.dict.start.store(0, Relaxed);
        self.dict.table.store(table.0, Release);
    }

    /// Empties an entry without dropping what it held.
    fn vacate(&self, number: usize, len: usize) {
        let entry = &self.dict.peek_table().entries()[number];
        self.observe(|| Access::PlaceKey(entry.hash.load(Relaxed)));
        self.dict.values_version.store(0, Release);
        disinherit(&self.dict.keys_version);
        entry.key.store(ptr::null_mut(), Release);
        entry.value.store(ptr::null_mut(), Release);
        self.keys_changed(len);
        self.dict.start.store(self.first().unwrap_or(self.dict.peek_table().used().len()) as u32, Relaxed);
    }

    pub fn remove(&self, number: usize) -> Option<(Value, Value)> {
        let entry = &self.dict.peek_table().entries()[number];
        let (key, value) = (entry.key(), entry.value());
        self.vacate(number, self.dict.peek_len() - 1);
        // SAFETY: the entry owned both references.
        unsafe { key.into_owned().zip(value.into_owned()) }
    }

    pub fn clear(&self) {
        let old = self.dict.peek_table();
        self.dict.values_version.store(0, Release);
        disinherit(&self.dict.keys_version);
        self.switch_to(Table::empty());
        self.keys_changed(0);
        // SAFETY: `switch_to` has replaced the old table, so the dict no longer uses it.
        unsafe { old.release(self.held.is_shared()) };
    }
}
