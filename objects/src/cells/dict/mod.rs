//! A dict's storage. `reader` finds keys without a lock, and `writer` changes the table under one.
//!
//! A dict that is copied from an image is *deferred*: its entries are copied when they are first needed. Until then it
//! has a table with no room, so every inline cache misses, and its field `start` has its original's number in the image.

mod reader;
mod table;
#[forbid(unsafe_code)]
mod versions;
mod writer;

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use self::table::{Entry, Head, Table};
use self::writer::Writer;
use super::Latch;
use crate::heap::image;
use crate::prelude::*;
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use crate::thread::Access;
use crate::thread::steps::ITEMS_PER_STEP;
use crate::{Copier, Raw, Tracer};

/// A mutable mapping that remembers the order of insertion.
#[class(name = "dict", subclassable, mapping, match_self, unhashable, methods = [methods, comparisons, generic])]
pub struct Dict {
    table: AtomicPtr<Head>,
    len: AtomicU32,
    stamp: AtomicU32,
    /// No entry before this one is in use.
    start: AtomicU32,
    /// A version for inline caches, or zero: see `versions`. Adding a key resets it to zero.
    keys_version: AtomicU32,
    /// The same, but it is reset by replacing or removing a value instead.
    values_version: AtomicU32,
    latch: Latch,
    /// The dict is a class's namespace. Only the class may change it, since attribute caches point into it.
    is_sealed: AtomicBool,
}

impl Default for Dict {
    #[inline]
    fn default() -> Dict {
        Dict {
            table: AtomicPtr::new(Table::empty().0),
            len: 0.into(),
            stamp: 0.into(),
            start: 0.into(),
            keys_version: 0.into(),
            values_version: 0.into(),
            latch: Latch::new(),
            is_sealed: false.into(),
        }
    }
}

impl Dict {
    pub const NO_VERSION: u32 = u32::MAX;
    pub const TABLE_OFFSET: usize = offset_of!(Dict, table);
    pub const LEN_OFFSET: usize = offset_of!(Dict, len);
    pub const STAMP_OFFSET: usize = offset_of!(Dict, stamp);
    pub const KEYS_VERSION_OFFSET: usize = offset_of!(Dict, keys_version);
    pub const VALUES_VERSION_OFFSET: usize = offset_of!(Dict, values_version);
    /// An index with up to this many positions has a byte for each.
    pub const NARROW_INDEX: usize = table::NARROW;
    /// These three are into the table.
    pub const CAPACITY_OFFSET: usize = offset_of!(Head, capacity);
    pub const MASK_OFFSET: usize = offset_of!(Head, mask);
    pub const ENTRIES_OFFSET: usize = size_of::<Head>();
    pub const ENTRY_SIZE: usize = size_of::<Entry>();
    /// These two are into an entry.
    pub const KEY_OFFSET: usize = offset_of!(Entry, key);
    pub const VALUE_OFFSET: usize = offset_of!(Entry, value);

    #[inline]
    pub fn new() -> Ref<Dict> {
        Ref::new(Dict::default())
    }

    #[inline]
    pub fn with_capacity(entries: usize) -> PyResult<Ref<Dict>> {
        let dict = Dict::new();
        if entries > 0 {
            dict.table.store(Table::with_room_for(entries)?.0, Relaxed);
        }
        Ok(dict)
    }

    /// Builds a dict from at most `count` items, whose names must all differ.
    #[inline]
    pub fn of_distinct_names<'a>(
        count: usize,
        items: impl Iterator<Item = (&'a Ref<Str>, Value)>,
    ) -> PyResult<Ref<Dict>> {
        let dict = Dict::with_capacity(count)?;
        for (name, value) in items.take(count) {
            dict.peek_table().append(name.hash(), name.to_value().into_raw(), value.into_raw());
        }
        dict.len.store(dict.peek_table().used().len() as u32, Relaxed);
        Ok(dict)
    }

    fn counters(&self) -> [&AtomicU32; 5] {
        [&self.len, &self.stamp, &self.start, &self.keys_version, &self.values_version]
    }

    /// Readies a dict that is being frozen. It cannot be iterated afterwards.
    pub(crate) fn become_original(&self, number: u32) {
        self.start.store(number, Relaxed);
        self.give_inherited_versions();
    }

    /// The table, which may be the deferred one.
    #[inline(always)]
    fn peek_table(&self) -> Table {
        Table(self.table.load(Acquire))
    }

    #[inline(always)]
    fn table(&self) -> Table {
        let table = self.peek_table();
        if table.is_deferred() { self.fill() } else { table }
    }

    /// The latch, to lock. Filling takes the lock of the classes, which must not be taken under a latch.
    #[inline(always)]
    fn filled_latch(&self) -> &Latch {
        self.table();
        &self.latch
    }

    /// Copies a deferred dict's entries. This drops nothing and does not poll, so a reader's borrows stay valid.
    #[cold]
    #[inline(never)]
    fn fill(&self) -> Table {
        image::with_origin(|origin| {
            if self.peek_table().is_deferred() {
                let number = self.start.swap(0, Relaxed);
                // SAFETY: the dict with this number is an image's, and has entries.
                let table = origin.copy(|copier| unsafe { copier.dict(number).peek_table().copy_with(copier) });
                self.table.store(table.0, Release);
            }
        });
        self.peek_table()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.latch.observe(Access::ReadSize);
        self.peek_len()
    }

    /// The length, without reporting the read to an observer.
    #[inline(always)]
    pub fn peek_len(&self) -> usize {
        self.len.load(Acquire) as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The latch to pass to [`Thread::atomically`].
    #[inline(always)]
    pub fn latch(&self) -> Option<&Latch> {
        Some(&self.latch)
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.latch.is_shared()
    }

    /// A counter that changes whenever a key is added or removed.
    #[inline(always)]
    pub fn stamp(&self) -> u32 {
        self.stamp.load(Acquire)
    }

    /// The fast path of `insert`, for a local dict and a key that needs no Python code to hash or compare. `value` is
    /// called only in that case. Returns `None`, and does nothing, otherwise or if `value` returns `None`.
    #[inline(always)]
    pub fn insert_plainly(
        &self,
        key: &Value,
        _: &Thread,
        value: impl FnOnce() -> Option<Value>,
    ) -> Option<PyResult<()>> {
        let hash = key.plain_hash().filter(|_| !self.latch.is_shared() && !self.is_sealed.load(Relaxed))?;
        let (found, writer) = (self.find_plainly(key, hash)?, Writer { dict: self, held: super::Held(None) });
        Some(match found {
            Some((number, _)) => {
                writer.replace(number, value()?);
                Ok(())
            }
            None => writer.append(hash, key.clone(), value()?),
        })
    }

    /// Zero until [`Dict::version_without`] assigns a version, and zero again once a key is added.
    #[inline(always)]
    pub fn keys_version(&self) -> u32 {
        self.keys_version.load(Acquire)
    }

    /// A version that proves `name` absent: `keys_version` returns it only for this dict, and only until a key is
    /// added.
    pub fn version_without(&self, name: &Str, _: &mut Thread) -> Option<u32> {
        let _held = self.filled_latch().hold(Access::Read);
        if self.find_text(name).is_some() {
            return None;
        }
        if self.keys_version() == 0 {
            self.keys_version.store(versions::new()?, Release);
        }
        Some(self.keys_version())
    }

    /// Zero until [`Dict::versioned_value`] assigns a version, and zero again before any value leaves the dict.
    #[inline(always)]
    pub fn values_version(&self) -> u32 {
        self.values_version.load(Acquire)
    }

    /// The value under `name`, and a version that `values_version` returns only while that stays the value.
    pub fn versioned_value(&self, name: &Str, _: &mut Thread) -> Option<(Value, u32)> {
        let _held = self.filled_latch().hold(Access::Read);
        // SAFETY: the entry owns a reference, and the latch keeps writers out.
        let value = unsafe { self.find_text(name)?.1.value().to_owned() }?;
        if self.values_version() == 0 {
            self.values_version.store(versions::new()?, Release);
        }
        Some((value, self.values_version()))
    }

    #[inline(always)]
    fn writer(&self, access: Access, t: &mut Thread) -> PyResult<Writer<'_>> {
        if self.is_sealed.load(Relaxed) {
            return Err(type_error("a class's namespace can be changed only through the class"));
        }
        Ok(Writer { dict: self, held: self.filled_latch().hold_in_turn(access, t)? })
    }

    /// Finds the key and takes the lock.
    #[inline(always)]
    fn locate(&self, key: &Value, hash: i64, t: &mut Thread) -> PyResult<(Option<usize>, Writer<'_>)> {
        loop {
            let found = self.find(key, hash, t)?;
            let writer = self.writer(Access::ReadKey(hash), t)?;
            if self.stamp() == found.stamp {
                return Ok((found.number, writer));
            }
        }
    }

    /// Inserts an item, and returns the value that it replaced.
    #[inline]
    pub fn insert(&self, key: impl Into<Value>, value: impl Into<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
        let key = key.into();
        let hash = key.hash_as_key("dict key", t)?;
        self.insert_hashed(key, hash, value.into(), t)
    }

    pub fn insert_hashed(&self, key: Value, hash: i64, value: Value, t: &mut Thread) -> PyResult<Option<Value>> {
        if !self.latch.is_shared() && !self.is_sealed.load(Relaxed) {
            let writer = Writer { dict: self, held: super::Held(None) };
            match self.find_identical(key.raw(), hash) {
                Some(Some((number, _))) => return Ok(writer.replace(number, value)),
                Some(None) => return writer.append(hash, key, value).map(|()| None),
                None => {}
            }
        }
        self.insert_by_comparing(key, hash, value, t)
    }

    #[inline(never)]
    fn insert_by_comparing(&self, key: Value, hash: i64, value: Value, t: &mut Thread) -> PyResult<Option<Value>> {
        match self.locate(&key, hash, t)? {
            (Some(number), writer) => Ok(writer.replace(number, value)),
            (None, writer) => writer.append(hash, key, value).map(|()| None),
        }
    }

    /// Replaces the value of entry `place`, if the dict is local and that entry's key is identical to `key`. Returns
    /// the old value.
    #[inline(always)]
    pub fn try_replace_at(
        &self,
        place: usize,
        key: Raw,
        _: &Thread,
        value: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        let is_open = !self.latch.is_shared() && !self.is_sealed.load(Relaxed) && !key.is_empty();
        let entry = self.peek_table().entries().get(place).filter(|entry| is_open && entry.key() == key)?;
        let old = entry.value();
        self.values_version.store(0, Relaxed);
        entry.value.store(value()?.into_raw().0, Relaxed);
        // SAFETY: the entry owned that reference.
        unsafe { old.into_owned() }
    }

    /// Inserts an item whose key is a string literal.
    pub fn set_str(&self, key: &'static str, value: impl Into<Value>, t: &mut Thread) -> PyResult<()> {
        self.insert(Str::intern(key), value, t).map(drop)
    }

    /// The value under `key`, which becomes `default` if there is none.
    pub fn get_or_insert(&self, key: Value, default: Value, t: &mut Thread) -> PyResult<Value> {
        match key.hash_as_key("dict key", t).and_then(|hash| Ok((hash, self.locate(&key, hash, t)?)))? {
            (_, (Some(number), _writer)) => {
                // SAFETY: the entry owns a reference, and `_writer` holds the lock.
                Ok(unsafe { self.table().entries()[number].value().to_owned() }.unwrap_or(default))
            }
            (hash, (None, writer)) => writer.append(hash, key, default.clone()).map(|()| default),
        }
    }

    pub fn remove(&self, key: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        self.remove_if(key, key.hash_as_key("dict key", t)?, |_| true, t)
    }

    /// Removes the key if `condition`, which runs under the lock, accepts its value.
    pub fn remove_if(
        &self,
        key: &Value,
        hash: i64,
        condition: impl FnOnce(&Value) -> bool,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        let (Some(number), writer) = self.locate(key, hash, t)? else { return Ok(None) };
        // SAFETY: the entry is in use, and the lock keeps it so.
        let is_accepted = condition(&*unsafe { self.table().entries()[number].value().borrow() });
        Ok(is_accepted.then(|| writer.remove(number)).flatten().map(|(_, value)| value))
    }

    pub fn pop_last(&self, t: &mut Thread) -> PyResult<Option<(Value, Value)>> {
        let writer = self.writer(Access::ReadSize, t)?;
        let Some(number) = self.table().used().iter().rposition(|entry| !entry.key().is_empty()) else {
            return Ok(None);
        };
        self.table().truncate(number);
        let item = writer.remove(number);
        self.start.fetch_min(number as u32, Relaxed);
        Ok(item)
    }

    /// Removes the first item, if there are more than `limit`.
    pub fn pop_first_beyond(&self, limit: usize, t: &mut Thread) -> PyResult<Option<(Value, Value)>> {
        let writer = self.writer(Access::ReadSize, t)?;
        Ok(writer.first().filter(|_| self.len() > limit).and_then(|number| writer.remove(number)))
    }

    /// Moves the key to the end or to the start, and returns its value.
    pub fn move_to_end(&self, key: &Value, hash: i64, is_last: bool, t: &mut Thread) -> PyResult<Option<Value>> {
        let (Some(number), writer) = self.locate(key, hash, t)? else { return Ok(None) };
        // SAFETY: the entry owns a reference, and `writer` holds the lock.
        let value = unsafe { self.table().entries()[number].value().to_owned() };
        writer.move_to_end(number, is_last).map(|()| value)
    }

    pub fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.writer(Access::Write, t)?.clear();
        Ok(())
    }

    /// The bytes that the entries and their index take.
    pub fn table_size(&self) -> usize {
        self.table().byte_size()
    }

    #[inline(always)]
    pub fn end(&self) -> usize {
        self.table().used().len()
    }

    /// Runs `read` while no other thread can change the dict.
    #[inline(always)]
    pub fn while_locked<R>(&self, t: &mut Thread, read: impl FnOnce() -> R) -> PyResult<R> {
        let _held = self.filled_latch().hold_in_turn(Access::Read, t)?;
        Ok(read())
    }

    /// An atomic copy of the dict, as a plain `dict`.
    pub fn duplicate(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let _held = self.filled_latch().hold_in_turn(Access::Read, t)?;
        if self.is_copied_whole() {
            let copy = Dict::new();
            // SAFETY: the latch keeps writers out.
            return unsafe { copy.copy_table_of(self) }.map(|()| copy);
        }
        let copy = Dict::with_capacity(self.len())?;
        for (index, entry) in self.table().used().iter().filter(|entry| !entry.key().is_empty()).enumerate() {
            memory::pace(index)?;
            // SAFETY: the latch keeps writers out, so the entry owns both.
            let [key, value] = [entry.key(), entry.value()].map(|raw| Raw::from_owned(unsafe { raw.to_owned() }));
            copy.peek_table().append(entry.hash.load(Relaxed), key, value);
        }
        copy.len.store(self.len() as u32, Relaxed);
        Ok(copy)
    }

    /// Copies the whole table of `source`, if this dict is local and has no table yet. Returns whether it did.
    pub fn try_fill_from(&self, source: &Dict, t: &mut Thread) -> PyResult<bool> {
        if self.peek_table().0 != Table::empty().0 || self.latch.is_shared() || self.is_sealed.load(Relaxed) {
            return Ok(false);
        }
        let Some(_held) = source.filled_latch().try_hold(Access::Read, t) else { return Ok(false) };
        // SAFETY: the latch keeps writers out, and this dict is local and has no table.
        source.is_copied_whole().then(|| unsafe { self.copy_table_of(source) }).transpose().map(|done| done.is_some())
    }

    #[inline(always)]
    fn is_copied_whole(&self) -> bool {
        self.peek_len() == self.table().taken() && (1..ITEMS_PER_STEP).contains(&self.peek_len())
    }

    /// # Safety
    /// This dict must be local and have no table, and nothing may change `source` meanwhile.
    #[inline(always)]
    unsafe fn copy_table_of(&self, source: &Dict) -> PyResult<()> {
        // SAFETY: the caller keeps writers out of `source`, and has checked with `is_copied_whole` that it is not
        // empty.
        self.table.store(unsafe { source.table().duplicate() }?.0, Relaxed);
        self.keys_version.store(0, Relaxed);
        self.start.store(0, Relaxed);
        Writer { dict: self, held: super::Held(None) }.keys_changed(source.peek_len());
        Ok(())
    }

    /// Makes room for `additional` more keys with one resize.
    pub fn reserve(&self, additional: usize, t: &mut Thread) -> PyResult<()> {
        let writer = self.writer(Access::ReadSize, t)?;
        if self.table().room() < additional {
            writer.rebuild(additional.max(self.len()), 0)?;
            writer.keys_changed(self.len());
        }
        Ok(())
    }

    pub(crate) fn seal(&self) {
        self.is_sealed.store(true, Relaxed);
    }

    /// Sets or removes a name without running Python code, even in a sealed dict.
    pub(crate) fn put_name(&self, name: &Ref<Str>, value: Option<Value>) -> PyResult<Option<Value>> {
        let writer = Writer { dict: self, held: self.filled_latch().hold(Access::ReadKey(name.hash())) };
        match (self.find_text(name), value) {
            (Some((number, _)), Some(value)) => Ok(writer.replace(number, value)),
            (Some((number, _)), None) => Ok(writer.remove(number).map(|(_, value)| value)),
            (None, Some(value)) => writer.append(name.hash(), name.to_value(), value).map(|()| None),
            (None, None) => Ok(None),
        }
    }
}

impl Drop for Dict {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the dict is being dropped, so nothing else can see the table.
        unsafe { self.peek_table().release(false) };
    }
}

// SAFETY: the entries own their keys and values. Once the latch is shared, writers take it and publish.
unsafe impl Trace for Dict {
    const HOLDS_VALUES: bool = true;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.latch.trace(tracer);
        for entry in if tracer.is_filling { self.table() } else { self.peek_table() }.used() {
            // SAFETY: the entry owns both references, or is empty.
            unsafe {
                tracer.visit(entry.key());
                tracer.visit(entry.value());
            }
        }
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Dict> {
        let copy = Dict::default();
        copy.is_sealed.store(self.is_sealed.load(Relaxed), Relaxed);
        if self.peek_len() == 0 || copier.survey_dict(self) {
            copy.stamp.store(self.stamp(), Relaxed);
            return Ok(copy);
        }
        // SAFETY: this dict is an image's, and has entries.
        let table = if copier.is_eager() { unsafe { self.peek_table().copy_with(copier) } } else { Table::deferred() };
        copy.table.store(table.0, Relaxed);
        copy.counters().into_iter().zip(self.counters()).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
        if copier.is_eager() {
            copy.start.store(0, Relaxed);
        }
        Ok(copy)
    }
}
