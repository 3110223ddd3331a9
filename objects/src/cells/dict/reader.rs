//! Reading a dict without a lock.
//!
//! This works like a sequence lock. A writer changes `stamp` after it adds or removes a key, and before it reuses the
//! entry or drops its contents. So a reader loads the stamp first, reads a key before its value, and starts again if
//! the stamp has changed, whether or not it found the key. Comparing keys can run Python code, so writers search in the
//! same way before they take the lock.

use std::sync::atomic::Ordering::Relaxed;

use super::table::{Entry, Table};
use crate::jitter::jitter;
use crate::prelude::*;
use crate::sync::spin;
use crate::thread::Access;
use crate::thread::steps::ITEMS_PER_STEP;
use crate::{Borrowed, Peeked, Raw};

/// The result of a search, and the stamp for which that result is valid.
pub(super) struct Found {
    table: Table,
    pub number: Option<usize>,
    pub stamp: u32,
}

/// The entry's key, uncounted, if it has this hash and is still alive. It is valid until the next drop, callback or
/// poll.
#[inline(always)]
fn key_with_hash(entry: &Entry, key: Peeked, hash: i64) -> Option<Raw> {
    // SAFETY: the callers have just loaded the key from the entry, which is a counted slot.
    (entry.hash.load(Relaxed) == hash && !key.is_empty()).then(|| unsafe { key.secure() })?
}

impl Dict {
    #[inline(always)]
    pub(super) fn find(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<Found> {
        'again: loop {
            let (stamp, table) = (self.stamp(), self.table());
            for (number, entry) in table.candidates(hash) {
                let stored = entry.peek_key();
                if stored == key.raw().into() {
                    return Ok(Found { table, number: Some(number), stamp });
                }
                let Some(stored) = key_with_hash(entry, stored, hash) else { continue };
                // SAFETY: the borrow ends before any callback.
                let stored = unsafe { stored.borrow() };
                let is_equal = match stored.plainly_equals(key) {
                    Some(is_equal) => is_equal,
                    None => {
                        let stored = stored.clone();
                        let is_equal = compare_slowly(stored.clone(), key, t)?;
                        if self.stamp() != stamp || self.table().0 != table.0 {
                            // The dict changed during the comparison, but a match is still valid if it has not moved.
                            let (stamp, table) = (self.stamp(), self.table());
                            if is_equal && table.entries().get(number).is_some_and(|entry| entry.key() == stored.raw())
                            {
                                return Ok(Found { table, number: Some(number), stamp });
                            }
                            drop(stored);
                            t.poll()?;
                            continue 'again;
                        }
                        is_equal
                    }
                };
                if is_equal {
                    return Ok(Found { table, number: Some(number), stamp });
                }
            }
            return Ok(Found { table, number: None, stamp });
        }
    }

    /// Searches among the keys that are strings, by their text alone.
    #[inline(always)]
    pub(super) fn find_text(&self, key: &Str) -> Option<(usize, &Entry)> {
        let hash = key.hash();
        self.table().candidates(hash).find(|(_, entry)| {
            let stored = entry.key();
            // SAFETY: `key_with_hash` has secured the key, and nothing is dropped or polled before it is read.
            let text = || unsafe { key_with_hash(entry, stored.into(), hash)?.own_payload::<Str>() };
            stored == Raw::holder_of(key) || text().is_some_and(|text| text.as_bytes() == key.as_bytes())
        })
    }

    /// Finds the key's entry, or `Some(None)` if it is absent. Returns `None` if a comparison would run Python code.
    #[inline(always)]
    pub(super) fn find_plainly(&self, key: &Value, hash: i64) -> Option<Option<(usize, &Entry)>> {
        for (number, entry) in self.table().candidates(hash) {
            let stored = entry.peek_key();
            // SAFETY: `key_with_hash` has secured the key, and nothing is dropped or polled before it is read.
            let equals = |stored: Raw| unsafe { stored.borrow() }.plainly_equals(key);
            if stored == key.raw().into() || key_with_hash(entry, stored, hash).map_or(Some(false), equals)? {
                return Some(Some((number, entry)));
            }
        }
        Some(None)
    }

    /// Finds the entry whose key is this very object, or `Some(None)` if no entry has its hash. Returns `None` if keys
    /// would have to be compared, or the dict is deferred.
    #[inline(always)]
    pub(super) fn find_identical(&self, key: Raw, hash: i64) -> Option<Option<(usize, &Entry)>> {
        let table = self.peek_table();
        for (number, entry) in table.candidates(hash) {
            if entry.key() == key {
                return Some(Some((number, entry)));
            } else if entry.hash.load(Relaxed) == hash {
                return None;
            }
        }
        (!table.is_deferred()).then_some(None)
    }

    /// Whether one quick look shows that `name` is not a key.
    #[inline(always)]
    pub fn surely_lacks(&self, name: &Str) -> bool {
        let (stamp, table) = (self.stamp(), self.peek_table());
        let lacks = |hash: i64| table.candidates(hash).all(|(_, entry)| entry.hash.load(Relaxed) != hash);
        name.summary.known_hash().is_some_and(lacks) && !table.is_deferred() && self.stamp() == stamp
    }

    /// Validates a search that began at `stamp`. Returns the entry's value, or empty for a miss, or `None` to retry.
    #[inline(always)]
    fn confirm(&self, entry: Option<&Entry>, stamp: u32) -> Option<Peeked> {
        jitter();
        let value = entry.map_or(Peeked::EMPTY, Entry::peek_value);
        // An entry without a value is being emptied, and its key may have moved to another entry.
        (value.is_empty() == entry.is_none() && self.stamp() == stamp).then_some(value)
    }

    #[inline]
    pub fn get(&self, key: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        let peeked = if t.is_stepping() { None } else { self.peek_plainly(key) };
        // SAFETY: the value has just been loaded from an entry, which owns a reference to it.
        match peeked.and_then(|value| unsafe { value.secure() }) {
            // SAFETY: `secure` has succeeded, so the value is alive.
            Some(value) => Ok(unsafe { value.to_owned() }),
            None => self.get_hashed(key, key.hash_as_key("dict key", t)?, t),
        }
    }

    pub fn get_hashed(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            let Found { table, number, stamp } = self.find(key, hash, t)?;
            self.latch.observe(Access::ReadKey(hash));
            let peeked = self.confirm(number.map(|number| &table.entries()[number]), stamp);
            // SAFETY: the value has just been loaded from an entry, which owns a reference to it.
            if let Some(value) = peeked.and_then(|value| unsafe { value.secure() }) {
                // SAFETY: `secure` has succeeded, so the value is alive.
                return Ok(unsafe { value.to_owned() });
            }
            spin();
        }
    }

    #[inline]
    pub fn contains(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        match self.peek_plainly(key).filter(|_| !t.is_stepping()) {
            Some(value) => Ok(!value.is_empty()),
            None => self.contains_hashed(key, key.hash_as_key("dict key", t)?, t),
        }
    }

    /// This does not touch the value, so that the value keeps its bias.
    fn contains_hashed(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<bool> {
        loop {
            let found = self.find(key, hash, t)?;
            self.latch.observe(Access::ReadKey(hash));
            if self.stamp() == found.stamp {
                return Ok(found.number.is_some());
            }
        }
    }

    /// Looks a name up in a namespace. This runs no Python code, so it finds only keys that are strings.
    #[inline]
    pub fn get_name(&self, name: &Str) -> Option<Value> {
        let (stamp, key) = (self.stamp(), Raw::holder_of(name));
        let found =
            name.summary.known_hash().filter(|_| !self.is_shared()).and_then(|hash| self.find_identical(key, hash));
        match found.and_then(|found| self.confirm(found.map(|(_, entry)| entry), stamp)) {
            // SAFETY: the entry of a local dict owns a reference, and no other thread can take it out.
            Some(value) => unsafe { value.assume_alive().to_owned() },
            None => self.get_by_text(name),
        }
    }

    #[inline(never)]
    fn get_by_text(&self, name: &Str) -> Option<Value> {
        self.latch.observe(Access::ReadKey(name.hash()));
        let peek = || loop {
            let stamp = self.stamp();
            match self.confirm(self.find_text(name).map(|(_, entry)| entry), stamp) {
                Some(value) => break value,
                None => spin(),
            }
        };
        // SAFETY: `peek` loads from an entry, which owns a reference to its value.
        unsafe { Peeked::load(peek) }
    }

    /// The value, uncounted, or empty if the key is absent. `None` if the lookup needs Python code or a retry.
    #[inline(always)]
    pub fn peek_plainly(&self, key: &Value) -> Option<Peeked> {
        let stamp = self.stamp();
        match key.known_hash().and_then(|hash| self.find_identical(key.raw(), hash)) {
            Some(found) => self.confirm(found.map(|(_, entry)| entry), stamp),
            None => self.peek_by_comparing(key.borrowed()),
        }
    }

    #[inline(never)]
    fn peek_by_comparing(&self, key: Borrowed<'_>) -> Option<Peeked> {
        let (hash, stamp) = (key.plain_hash()?, self.stamp());
        self.confirm(self.find_plainly(&key, hash)?.map(|(_, entry)| entry), stamp)
    }

    /// The value of the key that is identical to `key`. `None` if there is none, the hash is not cached, or a retry is
    /// needed.
    #[inline(always)]
    pub fn peek_identical(&self, key: &Value) -> Option<Peeked> {
        let (known, stamp) = (key.known_hash()?, self.stamp());
        let (_, entry) = self.peek_table().candidates(known).find(|(_, entry)| entry.key() == key.raw())?;
        self.confirm(Some(entry), stamp)
    }

    /// The index of `name`'s entry, for [`Dict::peek_at`].
    pub fn place_of(&self, name: &Str) -> Option<usize> {
        Some(self.find_text(name)?.0)
    }

    /// The value of entry `place`, uncounted. Empty unless that entry's key is identical to `key`.
    #[inline(always)]
    pub fn peek_at(&self, place: usize, key: Raw) -> Peeked {
        let before = self.stamp();
        let Some(entry) = self.peek_table().entries().get(place).filter(|entry| entry.key() == key) else {
            return Peeked::EMPTY;
        };
        jitter();
        let value = entry.peek_value();
        if self.stamp() == before { value } else { Peeked::EMPTY }
    }

    /// How many of the first entries have the very same keys and values in both dicts. It looks at a limited number.
    pub fn identical_prefix(&self, other: &Dict) -> usize {
        let pairs = self.table().used().iter().zip(other.table().used()).take(ITEMS_PER_STEP);
        pairs.take_while(|(own, other)| own.key() == other.key() && own.value() == other.value()).count()
    }

    /// The first item at or after `cursor`, which starts at zero and is advanced. This is safe while the dict changes.
    #[inline(always)]
    pub fn next_item(&self, cursor: &mut usize) -> Option<(Value, Value)> {
        self.next_hashed(cursor).map(|(key, value, _)| (key, value))
    }

    #[inline(always)]
    pub fn next_hashed(&self, cursor: &mut usize) -> Option<(Value, Value, i64)> {
        self.next_with(cursor, read_item)
    }

    /// Like `next_item`, for the key alone. It does not touch the value, so that the value keeps its bias.
    #[inline(always)]
    pub fn next_key(&self, cursor: &mut usize) -> Option<Value> {
        self.next_hashed_key(cursor).map(|(key, _)| key)
    }

    #[inline(always)]
    pub fn next_hashed_key(&self, cursor: &mut usize) -> Option<(Value, i64)> {
        self.next_with(cursor, read_key)
    }

    #[inline(always)]
    fn next_with<R>(&self, cursor: &mut usize, read: impl Fn(Peeked, Peeked, i64) -> Option<R>) -> Option<R> {
        self.latch.observe(Access::Read);
        // `start` means something else until a deferred dict is filled.
        self.table();
        *cursor = (*cursor).max(self.start.load(Relaxed) as usize);
        loop {
            let found = self.read_entry(*cursor, &read)?;
            *cursor += 1;
            if found.is_some() {
                return found;
            }
        }
    }

    /// The last item before `cursor`, which starts at `usize::MAX` or at [`Dict::end`].
    pub fn previous_item(&self, cursor: &mut usize) -> Option<(Value, Value)> {
        self.previous_with(cursor, read_item).map(|(key, value, _)| (key, value))
    }

    pub fn previous_key(&self, cursor: &mut usize) -> Option<Value> {
        self.previous_with(cursor, read_key).map(|(key, _)| key)
    }

    fn previous_with<R>(&self, cursor: &mut usize, read: impl Fn(Peeked, Peeked, i64) -> Option<R>) -> Option<R> {
        self.latch.observe(Access::Read);
        *cursor = (*cursor).min(self.end());
        loop {
            *cursor = cursor.checked_sub(1)?;
            if let Some(found) = self.read_entry(*cursor, &read).flatten() {
                return Some(found);
            }
        }
    }

    /// Applies `read` to an entry that is in use. Returns `Some(None)` for a vacant entry, and `None` past the end. If
    /// `read` returns `None`, the entry is loaded again.
    #[inline(always)]
    fn read_entry<R>(&self, number: usize, read: impl Fn(Peeked, Peeked, i64) -> Option<R>) -> Option<Option<R>> {
        loop {
            let stamp = self.stamp();
            let entry = self.table().used().get(number)?;
            let (key, value, hash) = (entry.peek_key(), entry.peek_value(), entry.hash());
            if key.is_empty() || value.is_empty() {
                return Some(None);
            }
            if self.stamp() == stamp
                && let Some(item) = read(key, value, hash)
            {
                return Some(Some(item));
            }
            spin();
        }
    }

    /// Iterates over the items without a lock, so the iterator may be held while Python code runs.
    pub fn items(&self) -> impl Iterator<Item = (Value, Value)> {
        let mut cursor = 0;
        std::iter::from_fn(move || self.next_item(&mut cursor))
    }
}

#[inline(always)]
fn read_key(key: Peeked, _: Peeked, hash: i64) -> Option<(Value, i64)> {
    // SAFETY: `read_entry` has just loaded the key from its entry.
    Some((unsafe { key.secure()?.to_owned() }?, hash))
}

#[inline(always)]
fn read_item(key: Peeked, value: Peeked, hash: i64) -> Option<(Value, Value, i64)> {
    // SAFETY: `read_entry` has just loaded both from their entry.
    unsafe {
        let (key, value) = (key.secure()?, value.secure()?);
        Some((key.to_owned()?, value.to_owned()?, hash))
    }
}

#[inline(never)]
fn compare_slowly(stored: Value, key: &Value, t: &mut Thread) -> PyResult<bool> {
    stored.equals(key, t)
}
