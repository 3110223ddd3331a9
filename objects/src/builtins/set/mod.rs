//! `set` and `frozenset`: their storage, and finding, adding and removing single keys.
//!
//! Comparing keys can run Python code, so it happens with the lock let go. A search that then finds the table's stamp
//! changed starts again, and so does a change whose place was found under another stamp.

mod algebra;
mod methods;
mod table;

use std::sync::atomic::AtomicI64;

pub use methods::SetIterator;
use table::{Place, Probe, Search, Table};

use crate::exceptions::TypeError;
use crate::prelude::*;
use crate::{Borrowed, Latch};

const ROLE: &str = "set element";

/// A collection of distinct hashable objects, in no particular order.
#[derive(Default, Trace)]
#[class(name = "set", subclassable, weakrefs, match_self, unhashable, methods = [methods, common, comparisons, generic])]
pub struct Set {
    table: Locked<Table>,
}

/// A set that cannot change, and so can be hashed.
#[derive(Trace)]
#[class(name = "frozenset", immutable, subclassable, weakrefs, match_self, methods = [methods, common, comparisons, generic])]
pub struct FrozenSet {
    table: Table,
    /// -1 until it is asked for.
    hash: AtomicI64,
}

/// Either kind of set, to read.
#[derive(Clone, Copy)]
pub enum AnySet<'a> {
    Mutable(&'a Set),
    Frozen(&'a FrozenSet),
}

impl<'a> AnySet<'a> {
    #[inline]
    pub fn of(value: &'a Value) -> Option<AnySet<'a>> {
        match value.downcast::<Set>() {
            Some(set) => Some(AnySet::Mutable(set)),
            None => value.downcast::<FrozenSet>().map(|set| AnySet::Frozen(set)),
        }
    }

    /// As `of`, but not for an instance of a subclass.
    #[inline(always)]
    pub fn exactly(value: &'a Value) -> Option<AnySet<'a>> {
        value.exact::<Set>().map(|set| set.as_any()).or_else(|| value.exact::<FrozenSet>().map(|set| set.as_any()))
    }

    #[inline(always)]
    fn read<R>(self, t: &mut Thread, read: impl FnOnce(&Table) -> R) -> PyResult<R> {
        let guard;
        Ok(read(match self {
            AnySet::Mutable(set) => {
                guard = set.table.lock_in_turn(t)?;
                &guard
            }
            AnySet::Frozen(set) => &set.table,
        }))
    }

    /// As `read`, even during another thread's critical section.
    #[inline(always)]
    fn read_out_of_turn<R>(self, t: &mut Thread, read: impl FnOnce(&Table) -> R) -> R {
        match self {
            AnySet::Mutable(set) => read(&set.table.lock(t)),
            AnySet::Frozen(set) => read(&set.table),
        }
    }

    #[inline(always)]
    fn latch(self) -> Option<&'a Latch> {
        match self {
            AnySet::Mutable(set) => set.latch(),
            AnySet::Frozen(_) => None,
        }
    }

    /// Runs `body` in a critical section of this set, and of `other` if that is a set or a dict.
    #[inline(always)]
    fn with<R>(self, other: &Value, t: &mut Thread, body: impl FnOnce(&mut Thread) -> PyResult<R>) -> PyResult<R> {
        let other = AnySet::of(other).map_or_else(|| other.exact::<Dict>()?.latch(), AnySet::latch);
        t.atomically([self.latch(), other], body)
    }

    /// Reads both at once, if both are small. The caller is in their critical sections.
    #[inline(always)]
    fn read_small<R>(
        self,
        other: AnySet<'_>,
        t: &mut Thread,
        read: impl FnOnce(&Table, &Table) -> Option<R>,
    ) -> Option<R> {
        let read =
            |first: &Table, second: &Table| (first.is_small() && second.is_small()).then(|| read(first, second))?;
        match (self, other) {
            (AnySet::Mutable(first), AnySet::Mutable(second)) => first.table.read_both(&second.table, t, read),
            (AnySet::Frozen(first), _) => other.read_out_of_turn(t, |second| read(&first.table, second)),
            (_, AnySet::Frozen(second)) => self.read_out_of_turn(t, |first| read(first, &second.table)),
        }
    }

    #[inline]
    pub fn len(self, t: &mut Thread) -> usize {
        self.read_out_of_turn(t, |table| table.len)
    }

    /// The key's place, and the stamp at which that held.
    #[inline(never)]
    fn find(self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<(Place, u32)> {
        let (mut probe, mut earlier_stamp, mut matched) = (Probe::new(hash), None, None);
        loop {
            let (search, stamp) = self.read(t, |table| {
                if earlier_stamp.is_some_and(|stamp| stamp != table.stamp) {
                    (probe, matched) = (Probe::new(hash), None);
                }
                match matched {
                    Some(slot) => (Search::Ended(Place { slot, is_taken: true }), table.stamp),
                    None => (table.search(key, hash, &mut probe), table.stamp),
                }
            })?;
            match search {
                Search::Ended(place) => return Ok((place, stamp)),
                Search::Undecided(slot, stored) => {
                    if earlier_stamp.replace(stamp).is_some() {
                        t.poll()?;
                    }
                    matched = stored.equals(key, t)?.then_some(slot);
                }
            }
        }
    }

    fn contains_hashed(self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<bool> {
        let known = self.read(t, |table| table.plainly_has(key, hash))?;
        known.map_or_else(|| Ok(self.find(key, hash, t)?.0.is_taken), Ok)
    }

    #[inline]
    pub fn contains(self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.contains_hashed(key, hash_for_search(key, t)?, t)
    }

    fn hashed_keys(self, t: &mut Thread) -> PyResult<Vec<(Value, i64)>> {
        self.read(t, |table| table.collect(|key, hash| (key, hash)))?
    }

    pub fn to_vec(self, t: &mut Thread) -> PyResult<Vec<Value>> {
        self.read(t, |table| table.collect(|key, _| key))?
    }

    fn duplicate(self, t: &mut Thread) -> PyResult<Set> {
        Ok(Set { table: Locked::new(self.read(t, Table::duplicate)??) })
    }
}

/// A set cannot be a key, but it can be looked for: it stands for the frozen set that equals it.
#[inline]
fn hash_for_search(key: &Value, t: &mut Thread) -> PyResult<i64> {
    key.hash_as_key(ROLE, t).or_else(|raised| match key.downcast::<Set>() {
        Some(set) if raised.is::<TypeError>() => Ok(hash_of_keys(&*set.table.lock_in_turn(t)?)),
        _ => Err(raised),
    })
}

/// The arithmetic is that of `collections.abc.Set._hash`, which must agree.
fn hash_of_keys(table: &Table) -> i64 {
    let scatter = |hash: u64| (hash ^ 89869747 ^ (hash << 16)).wrapping_mul(3644798167);
    let mut hash = table.hashed_keys().fold(0, |all, (_, hash)| all ^ scatter(hash as u64));
    hash ^= (table.len as u64 + 1).wrapping_mul(1927868237);
    hash ^= (hash >> 11) ^ (hash >> 25);
    Some(hash.wrapping_mul(69069).wrapping_add(907133923) as i64).filter(|hash| *hash != -1).unwrap_or(590923713)
}

/// The keys of a set or of an exact dict at this moment, with the hashes that they already have.
pub(super) fn hashed_keys(source: &Value, t: &mut Thread) -> PyResult<Option<Vec<(Value, i64)>>> {
    if let Some(set) = AnySet::of(source) {
        return set.hashed_keys(t).map(Some);
    }
    let Some(dict) = source.exact::<Dict>() else { return Ok(None) };
    let mut cursor = 0;
    let keys = std::iter::from_fn(|| dict.next_hashed_key(&mut cursor));
    dict.while_locked(t, || memory::collect(dict.len(), keys))?.map(Some)
}

impl Set {
    pub fn new() -> Ref<Set> {
        Ref::new(Set::default())
    }

    #[inline]
    pub fn as_any(&self) -> AnySet<'_> {
        AnySet::Mutable(self)
    }

    /// For [`Thread::atomically`].
    #[inline(always)]
    pub fn latch(&self) -> Option<&Latch> {
        self.table.latch()
    }

    pub fn len(&self, t: &mut Thread) -> usize {
        self.as_any().len(t)
    }

    #[inline]
    pub fn contains(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.as_any().contains(key, t)
    }

    /// As `contains`, if that takes no callback.
    #[inline(never)]
    pub(crate) fn plainly_contains(&self, key: Borrowed<'_>, t: &mut Thread) -> Option<bool> {
        let hash = key.plain_hash()?;
        self.table.try_lock_in_turn(t)?.plainly_has(&key, hash)
    }

    pub fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        self.as_any().to_vec(t)
    }

    /// Changes a local set by a small one, with no lock taken for each key. `None` if that cannot be done.
    #[inline(always)]
    fn change_by<R>(
        &self,
        other: AnySet<'_>,
        t: &mut Thread,
        change: fn(&mut Table, &Table) -> Option<R>,
    ) -> Option<R> {
        let change = |own: &mut Table, other: &Table| other.is_small().then(|| change(own, other))?;
        match other {
            AnySet::Mutable(other) => self.table.change_beside(&other.table, t, change)?,
            AnySet::Frozen(other) => change(self.table.local(t)?, &other.table),
        }
    }

    /// The inline fast path of `add`, for a local set and a key whose hash is known. Gives the key back if it did nothing.
    #[inline(always)]
    pub fn try_add(&self, key: Value, t: &mut Thread) -> Result<(), Value> {
        match (key.known_hash(), self.table.local(t)) {
            (Some(hash), Some(table)) => table.try_add(key, hash),
            _ => Err(key),
        }
    }

    #[inline(always)]
    pub fn add(&self, key: Value, t: &mut Thread) -> PyResult<()> {
        let hash = key.hash_as_key(ROLE, t)?;
        self.add_hashed(key, hash, t)
    }

    #[inline]
    fn add_hashed(&self, key: Value, hash: i64, t: &mut Thread) -> PyResult<()> {
        let attempt =
            self.table.update_in_turn(key, t, |table, key| match table.search(&key, hash, &mut Probe::new(hash)) {
                Search::Ended(place) if place.is_taken => Ok(Ok(())),
                Search::Ended(place) => Ok(table.insert_at(place.slot, key, hash)),
                Search::Undecided(..) => Err(key),
            })?;
        attempt.unwrap_or_else(|key| self.add_by_comparing(key, hash, t))
    }

    fn add_by_comparing(&self, mut key: Value, hash: i64, t: &mut Thread) -> PyResult<()> {
        loop {
            let (place, stamp) = self.as_any().find(&key, hash, t)?;
            if place.is_taken {
                return Ok(());
            }
            let attempt = self.table.update_in_turn(key, t, |table, key| match table.stamp == stamp {
                true => Ok(table.insert_at(place.slot, key, hash)),
                false => Err(key),
            })?;
            match attempt {
                Ok(added) => return added,
                Err(returned) => key = returned,
            }
        }
    }

    /// Says whether the key was there.
    pub fn discard(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.discard_hashed(key, hash_for_search(key, t)?, t)
    }

    fn discard_hashed(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<bool> {
        if let Some(table) = self.table.local(t)
            && let Some(place) = table.plain_place(key, hash)
        {
            return Ok(place.is_taken && table.remove_at(place.slot).is_some());
        }
        loop {
            let (place, stamp) = self.as_any().find(key, hash, t)?;
            if !place.is_taken
                || self.change(t, |table| table.stamp == stamp && table.remove_at(place.slot).is_some())?
            {
                return Ok(place.is_taken);
            }
        }
    }

    /// For a change that stores no new key.
    #[inline]
    fn change<R>(&self, t: &mut Thread, change: impl FnOnce(&mut Table) -> R + Send) -> PyResult<R> {
        self.table.update_in_turn((), t, |table, ()| change(table))
    }

    fn into_table(self, t: &mut Thread) -> Table {
        self.table.update((), t, |table, ()| std::mem::take(table))
    }

    fn freeze(self, t: &mut Thread) -> FrozenSet {
        FrozenSet { table: self.into_table(t), hash: (-1).into() }
    }
}

impl FrozenSet {
    pub fn from_values(keys: Vec<Value>, t: &mut Thread) -> PyResult<Ref<FrozenSet>> {
        let set = Set::default();
        for key in keys {
            set.add(key, t)?;
        }
        Ok(Ref::new(set.freeze(t)))
    }

    /// `frozenset(iterable)`.
    pub fn from_iterable(iterable: &Value, t: &mut Thread) -> PyResult<Ref<FrozenSet>> {
        match iterable.exact::<FrozenSet>() {
            Some(same) => Ok(same.clone()),
            None => Ok(Ref::new(Set::gather(iterable, t)?.freeze(t))),
        }
    }

    #[inline]
    pub fn as_any(&self) -> AnySet<'_> {
        AnySet::Frozen(self)
    }

    #[inline]
    pub fn contains(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.as_any().contains(key, t)
    }

    /// As `contains`, if that takes no callback.
    #[inline(never)]
    pub(crate) fn plainly_contains(&self, key: Borrowed<'_>) -> Option<bool> {
        self.table.plainly_has(&key, key.plain_hash()?)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Value> {
        self.table.hashed_keys().map(|(key, _)| key)
    }

    pub fn to_vec(&self) -> PyResult<Vec<Value>> {
        self.table.collect(|key, _| key)
    }
}
