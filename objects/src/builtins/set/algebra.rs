//! Operations on whole sets. Which operand each one walks decides the order of its result, and follows CPython.

use std::ops::ControlFlow::{self, Break, Continue};

use super::table::Table;
use super::{AnySet, ROLE, Set, hashed_keys};
use crate::prelude::*;

/// The other operand: a set, or any iterable.
#[derive(Clone, Copy)]
enum Keys<'a> {
    Set(AnySet<'a>),
    Iterable(&'a Value),
}

type Visit<'a> = &'a mut dyn FnMut(Value, i64, &mut Thread) -> PyResult<ControlFlow<()>>;

impl<'a> Keys<'a> {
    fn of(value: &'a Value) -> Keys<'a> {
        AnySet::of(value).map_or(Keys::Iterable(value), Keys::Set)
    }

    /// Visits each key with its hash, and says whether it came to the end.
    fn walk(self, t: &mut Thread, visit: Visit<'_>) -> PyResult<bool> {
        let (mut cursor, mut items) = (0, None);
        if let Keys::Iterable(iterable) = self {
            items = Some(iterable.iterate(t)?);
        }
        loop {
            let next = match (self, &mut items) {
                (Keys::Set(set), _) => t.poll().and_then(|()| set.read(t, |table| table.next_key(&mut cursor)))?,
                (_, Some(items)) => match items.next(t)? {
                    Some(key) => Some(key.hash_as_key(ROLE, t).map(|hash| (key, hash))?),
                    None => None,
                },
                (_, None) => None,
            };
            let Some((key, hash)) = next else { return Ok(true) };
            if visit(key, hash, t)?.is_break() {
                return Ok(false);
            }
        }
    }
}

fn while_true(condition: bool) -> ControlFlow<()> {
    if condition { Continue(()) } else { Break(()) }
}

impl<'a> AnySet<'a> {
    /// Which of the two to search, and which to walk.
    fn larger_first(self, other: &'a Value, t: &mut Thread) -> (AnySet<'a>, Keys<'a>) {
        match Keys::of(other) {
            Keys::Set(other) if other.len(t) > self.len(t) => (other, Keys::Set(self)),
            keys => (self, keys),
        }
    }

    /// The keys that `other` has or lacks, if finding them takes no callback and no poll.
    fn sieve(self, other: AnySet<'_>, is_common: bool, t: &mut Thread) -> Option<PyResult<Set>> {
        let kept = self.read_small(other, t, |own, other| own.sieve(other, is_common))?;
        Some(kept.map(|table| Set { table: Locked::new(table) }))
    }

    /// Whether this set has each of `keys` or, unless `is_common`, lacks each.
    fn has_each(self, keys: Keys<'_>, is_common: bool, t: &mut Thread) -> PyResult<bool> {
        let plainly = |own: &Table, other: &Table| {
            let mut answers = other.hashed_keys().map(|(key, hash)| Some(own.plainly_has(key, hash)? == is_common));
            answers.find(|answer| *answer != Some(true)).unwrap_or(Some(true))
        };
        if let Keys::Set(other) = keys
            && let Some(answer) = self.read_small(other, t, plainly)
        {
            return Ok(answer);
        }
        keys.walk(t, &mut |key, hash, t| Ok(while_true(self.contains_hashed(&key, hash, t)? == is_common)))
    }

    pub(super) fn intersection(self, other: &'a Value, t: &mut Thread) -> PyResult<Set> {
        let (searched, walked) = self.larger_first(other, t);
        if let Keys::Set(walked) = walked
            && let Some(common) = walked.sieve(searched, true, t)
        {
            return common;
        }
        let common = Set::default();
        walked.walk(t, &mut |key, hash, t| {
            if searched.contains_hashed(&key, hash, t)? {
                common.add_hashed(key, hash, t)?;
            }
            Ok(Continue(()))
        })?;
        Ok(common)
    }

    pub(super) fn is_disjoint(self, other: &'a Value, t: &mut Thread) -> PyResult<bool> {
        let is_plain = other.is_exactly::<Set>() || other.is_exactly::<super::FrozenSet>();
        let (searched, walked) = if is_plain { self.larger_first(other, t) } else { (self, Keys::Iterable(other)) };
        searched.has_each(walked, false, t)
    }

    pub(super) fn is_subset(self, other: &'a Value, t: &mut Thread) -> PyResult<bool> {
        match AnySet::of(other) {
            Some(other) => self.is_related(Comparison::LessEqual, other, t),
            None => Ok(self.intersection(other, t)?.len(t) == self.len(t)),
        }
    }

    pub(super) fn is_superset(self, other: &Value, t: &mut Thread) -> PyResult<bool> {
        match Keys::of(other) {
            Keys::Set(other) => self.is_related(Comparison::GreaterEqual, other, t),
            keys => self.has_each(keys, true, t),
        }
    }

    pub(super) fn is_related(self, comparison: Comparison, other: AnySet<'_>, t: &mut Thread) -> PyResult<bool> {
        match comparison {
            Comparison::NotEqual => Ok(!self.is_related(Comparison::Equal, other, t)?),
            _ if !comparison.holds(self.len(t).cmp(&other.len(t))) => Ok(false),
            Comparison::Greater | Comparison::GreaterEqual => self.has_each(Keys::Set(other), true, t),
            _ => other.has_each(Keys::Set(self), true, t),
        }
    }

    pub(super) fn union(self, other: &Value, t: &mut Thread) -> PyResult<Set> {
        let all = self.duplicate(t)?;
        all.extend_from(other, t).map(|()| all)
    }

    pub(super) fn difference(self, other: &Value, t: &mut Thread) -> PyResult<Set> {
        let (set, dict) = (AnySet::of(other), other.exact::<Dict>());
        let other_len = set.map(|set| set.len(t)).or(dict.map(|dict| dict.len()));
        if other_len.is_none_or(|other_len| self.len(t) / 4 > other_len) {
            let rest = self.duplicate(t)?;
            return rest.remove_all(other, t).map(|()| rest);
        }
        if let Some(rest) = set.and_then(|set| self.sieve(set, false, t)) {
            return rest;
        }
        let rest = Set::default();
        Keys::Set(self).walk(t, &mut |key, hash, t| {
            let is_common = match (set, dict) {
                (Some(set), _) => set.contains_hashed(&key, hash, t)?,
                (_, Some(dict)) => dict.get_hashed(&key, hash, t)?.is_some(),
                (None, None) => false,
            };
            if !is_common {
                rest.add_hashed(key, hash, t)?;
            }
            Ok(Continue(()))
        })?;
        Ok(rest)
    }

    pub(super) fn symmetric_difference(self, other: &Value, t: &mut Thread) -> PyResult<Set> {
        if let Some(other) = AnySet::of(other).filter(|other| other.read_out_of_turn(t, Table::is_small)) {
            let either = other.duplicate(t)?;
            if let Some(toggled) = either.change_by(self, t, Table::toggle_plainly) {
                return toggled.map(|()| either);
            }
        }
        let either = Set::gather(other, t)?;
        either.toggle(self.hashed_keys(t)?, t).map(|()| either)
    }
}

impl Set {
    /// The keys of an iterable, in a set that is not yet an object.
    pub(super) fn gather(iterable: &Value, t: &mut Thread) -> PyResult<Set> {
        let set = Set::default();
        set.extend_from(iterable, t).map(|()| set)
    }

    pub fn extend_from(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        t.updating(self.latch(), iterable, |t| self.add_each(iterable, t))
    }

    fn add_each(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(other) = AnySet::of(iterable)
            && self.as_any().read(t, Table::is_unused)?
        {
            let copy = other.read(t, Table::duplicate)??;
            let fill = |table: &mut Table, copy| table.is_unused().then(|| table.replace_with(copy));
            if self.table.update_in_turn(copy, t, fill)?.is_some() {
                return Ok(());
            }
        }
        if let Some(other) = AnySet::of(iterable) {
            if matches!(other, AnySet::Mutable(other) if std::ptr::eq(self, other)) {
                return Ok(());
            } else if let Some(added) = self.change_by(other, t, Table::add_plainly) {
                return added;
            }
        }
        let Some(keys) = hashed_keys(iterable, t)? else {
            let mut keys = iterable.iterate(t)?;
            while let Some(key) = keys.next(t)? {
                if let Err(key) = self.try_add(key, t) {
                    self.add(key, t)?;
                }
            }
            return Ok(());
        };
        let count = keys.len();
        if count > 0 {
            self.change(t, |table| table.reserve(count))??;
        }
        keys.into_iter().try_for_each(|(key, hash)| self.add_hashed(key, hash, t).and_then(|()| t.poll()))
    }

    /// `difference_update`.
    pub fn remove_all(&self, other: &Value, t: &mut Thread) -> PyResult<()> {
        self.as_any().with(other, t, |t| self.remove_each(other, t))
    }

    fn remove_each(&self, other: &Value, t: &mut Thread) -> PyResult<()> {
        let common;
        let keys = match Keys::of(other) {
            Keys::Set(set) if set.len(t) / 8 > self.len(t) => {
                common = self.as_any().intersection(other, t)?;
                Keys::Set(common.as_any())
            }
            keys => keys,
        };
        if let Keys::Set(other) = keys
            && let Some(removed) = self.change_by(other, t, Table::remove_plainly)
        {
            return removed;
        }
        keys.walk(t, &mut |key, hash, t| self.discard_hashed(&key, hash, t).map(|_| Continue(())))?;
        self.change(t, Table::tidy)?
    }

    /// `symmetric_difference_update`.
    pub fn toggle_all(&self, other: &Value, t: &mut Thread) -> PyResult<()> {
        self.as_any().with(other, t, |t| {
            let keys = match hashed_keys(other, t)? {
                Some(keys) => keys,
                None => Set::gather(other, t)?.as_any().hashed_keys(t)?,
            };
            self.toggle(keys, t)
        })
    }

    fn toggle(&self, keys: Vec<(Value, i64)>, t: &mut Thread) -> PyResult<()> {
        for (key, hash) in keys {
            if !self.discard_hashed(&key, hash, t)? {
                self.add_hashed(key, hash, t)?;
            }
            t.poll()?;
        }
        Ok(())
    }

    pub(super) fn replace_keys(&self, other: Set, t: &mut Thread) -> PyResult<()> {
        self.table.update_in_turn(other.into_table(t), t, Table::replace_with)
    }
}
