//! Reading a dict without a lock.
//!
//! A writer changes `stamp` after a key has come or gone, and before it uses the entry again or drops what was in it. So a
//! reader takes the stamp first, reads a key before its value, and starts again if the stamp has changed, whether it found
//! the key or not. Comparing keys can run Python code, so writers search in the same way before they take the lock.

use std::sync::atomic::Ordering::Relaxed;

use super::table::{Entry, Table};
use crate::jitter::jitter;
use crate::prelude::*;
use crate::sync::spin;
use crate::thread::Access;
use crate::{Peeked, Raw};

/// Where a search ended, and the stamp at which that held.
pub(super) struct Found {
    table: Table,
    pub number: Option<usize>,
    pub stamp: u32,
}

/// The entry's key, uncounted, if it has this hash and is still alive. Use it before any drop, callback or poll.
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
                            // Other keys may have come or gone, but a match that is still in its place stands.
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
            // SAFETY: `key_with_hash` has made it fit to look inside.
            let text = || unsafe { key_with_hash(entry, stored.into(), hash)?.own_payload::<Str>() };
            stored.is_holder_of(key) || text().is_some_and(|text| text.as_bytes() == key.as_bytes())
        })
    }

    /// The key's entry, if it has one. `None` if telling would take a callback.
    #[inline(always)]
    pub(super) fn find_plainly(&self, key: &Value, hash: i64) -> Option<Option<(usize, &Entry)>> {
        for (number, entry) in self.table().candidates(hash) {
            let stored = entry.peek_key();
            // SAFETY: `key_with_hash` has made it fit to look inside.
            let equals = |stored: Raw| unsafe { stored.borrow() }.plainly_equals(key);
            if stored == key.raw().into() || key_with_hash(entry, stored, hash).map_or(Some(false), equals)? {
                return Some(Some((number, entry)));
            }
        }
        Some(None)
    }

    /// The outcome of a search that began at `stamp`: the entry's value, or empty for a miss. `None` if it does not stand.
    #[inline(always)]
    fn confirm(&self, entry: Option<&Entry>, stamp: u32) -> Option<Peeked> {
        jitter();
        let value = entry.map_or(Peeked::EMPTY, Entry::peek_value);
        // An entry without a value is being emptied, and its key may have moved to another.
        (value.is_empty() == entry.is_none() && self.stamp() == stamp).then_some(value)
    }

    #[inline]
    pub fn get(&self, key: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        let peeked = if t.is_stepping() { None } else { self.peek_plainly(key) };
        // SAFETY: it has just been loaded from an entry, which is a counted slot.
        match peeked.and_then(|value| unsafe { value.secure() }) {
            // SAFETY: as above.
            Some(value) => Ok(unsafe { value.to_owned() }),
            None => self.get_hashed(key, key.hash_as_key("dict key", t)?, t),
        }
    }

    pub fn get_hashed(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            let Found { table, number, stamp } = self.find(key, hash, t)?;
            self.latch.observe(Access::ReadKey(hash));
            let peeked = self.confirm(number.map(|number| &table.entries()[number]), stamp);
            // SAFETY: it has just been loaded from an entry, which is a counted slot.
            if let Some(value) = peeked.and_then(|value| unsafe { value.secure() }) {
                // SAFETY: as above.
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

    /// It leaves the value alone, so that the value keeps its bias.
    fn contains_hashed(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<bool> {
        loop {
            let found = self.find(key, hash, t)?;
            self.latch.observe(Access::ReadKey(hash));
            if self.stamp() == found.stamp {
                return Ok(found.number.is_some());
            }
        }
    }

    /// For namespaces: runs no Python code, so it finds only keys that are strings.
    #[inline]
    pub fn get_name(&self, name: &Str) -> Option<Value> {
        self.latch.observe(Access::ReadKey(name.hash()));
        let peek = || loop {
            let stamp = self.stamp();
            match self.confirm(self.find_text(name).map(|(_, entry)| entry), stamp) {
                Some(value) => break value,
                None => spin(),
            }
        };
        // SAFETY: an entry is a counted slot.
        unsafe { Peeked::load(peek) }
    }

    /// The value, or empty if there is none. `None` if telling would take a callback, or another try.
    #[inline(always)]
    pub fn peek_plainly(&self, key: &Value) -> Option<Peeked> {
        let (hash, stamp) = (key.plain_hash()?, self.stamp());
        self.confirm(self.find_plainly(key, hash)?.map(|(_, entry)| entry), stamp)
    }

    /// The value under this very key, or empty, if finding it takes no call.
    #[inline(always)]
    pub fn peek_identical(&self, key: &Value) -> Option<Peeked> {
        let known = key.exact::<Str>().map(|text| text.summary.known_hash()).or(key.as_small_int())?;
        let stamp = self.stamp();
        let (_, entry) = self.table().candidates(known).find(|(_, entry)| entry.key() == key.raw())?;
        self.confirm(Some(entry), stamp)
    }

    /// Where `name` is now, for [`Dict::peek_at`].
    pub fn place_of(&self, name: &Str) -> Option<usize> {
        Some(self.find_text(name)?.0)
    }

    /// The value at `place`, or empty unless that very key is there.
    #[inline(always)]
    pub fn peek_at(&self, place: usize, key: Raw) -> Peeked {
        let before = self.stamp();
        let Some(entry) = self.table().entries().get(place).filter(|entry| entry.key() == key) else {
            return Peeked::EMPTY;
        };
        jitter();
        let value = entry.peek_value();
        if self.stamp() == before { value } else { Peeked::EMPTY }
    }

    /// The first item at or after `cursor`, which starts at zero and is moved on. Safe while the dict changes.
    #[inline(always)]
    pub fn next_item(&self, cursor: &mut usize) -> Option<(Value, Value)> {
        self.next_hashed(cursor).map(|(key, value, _)| (key, value))
    }

    #[inline(always)]
    pub fn next_hashed(&self, cursor: &mut usize) -> Option<(Value, Value, i64)> {
        self.next_with(cursor, read_item)
    }

    /// As `next_item`. It leaves the value alone, so that the value keeps its bias.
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

    /// What `read` makes of an entry that is in use, or `Some(None)` for a vacant one, or `None` past the end.
    /// `read` gives `None` to be asked again.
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

    /// The items, read one by one, so it may be held across callbacks.
    pub fn items(&self) -> impl Iterator<Item = (Value, Value)> {
        let mut cursor = 0;
        std::iter::from_fn(move || self.next_item(&mut cursor))
    }
}

#[inline(always)]
fn read_key(key: Peeked, _: Peeked, hash: i64) -> Option<(Value, i64)> {
    // SAFETY: `read_entry` has just loaded it from its entry.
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
