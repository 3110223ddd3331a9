//! An array as a mutable sequence.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::Guard;
use pyweft_objects::builtins::{ByteStore, GenericAlias, Repetitions, SliceBounds, SliceIndex, Subscript};
use pyweft_objects::prelude::*;
use pyweft_objects::text::reverse_in_steps;
use pyweft_objects::text::{extend, repeat};

use super::Array;

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.downcast::<Array>(), other.downcast::<Array>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    // Arrays that other threads may change are compared as they are at one moment.
    let steady = |array: &Array, t: &mut Thread| match array.storage.as_value().is_shared() {
        true => array.storage.to_vec(t).map(|bytes| Array::new(array.kind, bytes)),
        false => Ok(Array { kind: array.kind, storage: array.storage.clone() }),
    };
    if comparison.is_equality() && this.__len__(t) != other.__len__(t) {
        return Ok((comparison == Comparison::NotEqual).into());
    }
    let (this, other, mut index) = (steady(this, t)?, steady(other, t)?, 0);
    loop {
        t.poll()?;
        match (this.get(index, t)?, other.get(index, t)?) {
            (Some(left), Some(right)) if left.satisfies(Comparison::Equal, &right, t)? => index += 1,
            (Some(left), Some(right)) => return left.compare(comparison, &right, t),
            (left, right) => return Ok(comparison.holds(left.is_some().cmp(&right.is_some())).into()),
        }
    }
}

pyweft_objects::comparisons!(Array, compare);

fn other_kind() -> Raised {
    type_error("bad argument type for built-in operation")
}

fn not_assignable() -> Raised {
    index_error("array assignment index out of range")
}

impl Array {
    /// Shows `found` each position in `span` whose item equals `wanted`, until it gives an answer.
    ///
    /// The search is one step for other threads, up to the first comparison that takes a callback.
    fn search<R>(
        &self,
        wanted: &Value,
        mut span: std::ops::Range<usize>,
        t: &mut Thread,
        mut found: impl FnMut(usize, &mut Guard<'_, ByteStore>) -> Option<R>,
    ) -> PyResult<Option<R>> {
        const ITEMS_PER_POLL: usize = 1 << 13;
        let (size, is_shared) = (self.kind.size, self.storage.as_value().is_shared());
        loop {
            let mut storage = self.storage.lock(t);
            let (index, item) = loop {
                let Some(index) = span.next().filter(|index| *index < storage.len() / size) else { return Ok(None) };
                memory::pace(index)?;
                let item = self.kind.unpack(&storage[index * size..][..size])?;
                // A local array has no other users, so its search lets go now and then to poll.
                let plainly =
                    (index % ITEMS_PER_POLL != ITEMS_PER_POLL - 1 || is_shared).then(|| item.plainly_equals(wanted));
                match plainly.flatten().map(|is_equal| is_equal.then(|| found(index, &mut storage))) {
                    Some(Some(Some(answer))) => return Ok(Some(answer)),
                    Some(_) => {}
                    None => break (index, item),
                }
            };
            drop(storage);
            t.poll()?;
            if item.equals(wanted, t)?
                && let Some(answer) = found(index, &mut self.storage.lock(t))
            {
                return Ok(Some(answer));
            }
        }
    }

    /// The first position in `span` whose item equals `wanted`.
    fn find(&self, wanted: &Value, span: std::ops::Range<usize>, t: &mut Thread) -> PyResult<Option<usize>> {
        t.in_steps(|t| self.search(wanted, span, t, |index, _| Some(index)))
    }

    /// Removes an item, unless the index is out of range.
    fn take(&self, index: isize, t: &mut Thread) -> PyResult<Option<Value>> {
        let size = self.kind.size;
        self.resize(t, |bytes| {
            let at = Subscript::position(index, bytes.len() / size);
            at.map(|at| self.kind.unpack(bytes.drain(at * size..(at + 1) * size).as_slice())).transpose()
        })
    }

    /// An extended slice that is given no items is deleted.
    fn assign_slice(&self, bounds: SliceBounds, new: &[u8], t: &mut Thread) -> PyResult<()> {
        let size = self.kind.size;
        let mut storage = self.storage.lock(t);
        let slice = bounds.within(storage.len() / size);
        if slice.count * size == new.len() {
            for (at, item) in slice.positions().zip(new.chunks_exact(size)) {
                storage[at * size..][..size].copy_from_slice(item);
            }
        } else if let Some(span) = slice.as_range() {
            storage.splice(span.start * size..span.end * size, new)?;
        } else if new.is_empty() {
            // The items that stay are copied, so that an interrupt leaves the array as it was.
            let bytes = storage.resizable()?;
            let (mut kept, mut start) = (memory::with_capacity(bytes.len() - slice.count * size)?, 0);
            for (index, doomed) in slice.ascending().positions().enumerate() {
                memory::pace(index)?;
                memory::append(&mut kept, &bytes[start..doomed * size])?;
                start = (doomed + 1) * size;
            }
            memory::append(&mut kept, &bytes[start..])?;
            bytes.truncate(kept.len());
            bytes.copy_from_slice(&kept);
        } else {
            let (given, wanted) = (new.len() / size, slice.count);
            return Err(value_error(format!(
                "attempt to assign array of size {given} to extended slice of size {wanted}"
            )));
        }
        Ok(())
    }
}

#[methods(sequence)]
impl Array {
    pub(super) fn __len__(&self, t: &mut Thread) -> usize {
        self.kind.count_in(self.storage.lock(t).len())
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let (key, size) = (Subscript::of(key, "array", t)?, self.kind.size);
        let storage = self.storage.lock(t);
        match key {
            Subscript::Index(index) => {
                let at = Subscript::position(index, self.kind.count_in(storage.len()))
                    .ok_or_else(|| index_error("array index out of range"))?;
                self.kind.unpack(&storage[at * size..][..size])
            }
            Subscript::Slice(bounds) => {
                let slice = bounds.within(storage.len() / size);
                let mut bytes = memory::with_capacity(slice.count * size)?;
                match slice.as_range() {
                    Some(span) => memory::append(&mut bytes, &storage[span.start * size..span.end * size])?,
                    None => slice.positions().enumerate().try_for_each(|(index, at)| {
                        memory::pace(index).map(|()| bytes.extend_from_slice(&storage[at * size..][..size]))
                    })?,
                }
                Ok(Value::new(Array::new(self.kind, bytes)))
            }
        }
    }

    fn __setitem__(&self, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        match (Subscript::of(key, "array", t)?, value.downcast::<Array>()) {
            (Subscript::Index(index), _) => {
                let (item, size) = (self.kind.pack(value, t)?, self.kind.size);
                let mut storage = self.storage.lock(t);
                let at = Subscript::position(index, self.kind.count_in(storage.len())).ok_or_else(not_assignable)?;
                item.copy_to(&mut storage[at * size..][..size]);
                Ok(())
            }
            (Subscript::Slice(bounds), Some(other)) if other.kind == self.kind => {
                self.assign_slice(bounds, &other.storage.to_vec(t)?, t)
            }
            (_, Some(_)) => Err(other_kind()),
            (_, None) => {
                Err(type_error(format!("can only assign array (not \"{}\") to array slice", value.type_name())))
            }
        }
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        match Subscript::of(key, "array", t)? {
            Subscript::Index(index) => self.take(index, t)?.map(drop).ok_or_else(not_assignable),
            Subscript::Slice(bounds) => self.assign_slice(bounds, &[], t),
        }
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(self.find(key, 0..usize::MAX, t)?.is_some())
    }

    fn __iter__(this: &Ref<Self>) -> Value {
        Value::new(ArrayIterator { array: Slot::new(this), index: 0.into() })
    }

    #[sequence]
    fn __add__(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
        let other = value.downcast::<Array>();
        let other = other
            .ok_or_else(|| type_error(format!("can only append array (not \"{}\") to array", value.type_name())))?;
        if other.kind != self.kind {
            return Err(other_kind());
        }
        let mut bytes = self.storage.to_vec(t)?;
        extend(&mut bytes, &other.storage.lock(t))?;
        Ok(Value::new(Array::new(self.kind, bytes)))
    }

    #[sequence]
    fn __iadd__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        if !value.is_a::<Array>() {
            return Err(type_error(format!("can only extend array with array (not \"{}\")", value.type_name())));
        }
        this.extend(value, t).map(|()| this.into())
    }

    #[sequence]
    fn __mul__(&self, value: Repetitions, t: &mut Thread) -> PyResult<Ref<Array>> {
        Ok(Ref::new(Array::new(self.kind, repeat(&self.storage.to_vec(t)?, value.0, t)?)))
    }

    #[sequence]
    fn __rmul__(&self, value: Repetitions, t: &mut Thread) -> PyResult<Ref<Array>> {
        self.__mul__(value, t)
    }

    #[sequence]
    fn __imul__(this: &Ref<Self>, value: Repetitions, t: &mut Thread) -> PyResult<Value> {
        t.in_steps(|t| this.storage.lock(t).repeat(value.0)).map(|()| this.into())
    }

    /// Adds an item at the end.
    pub(super) fn append(&self, value: &Value, t: &mut Thread) -> PyResult<()> {
        self.append_bytes(&self.kind.pack(value, t)?, t)
    }

    /// Adds the items of an iterable, or of an array of the same type, at the end.
    fn extend(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        match iterable.downcast::<Array>() {
            Some(other) if other.kind == self.kind => self.append_bytes(&other.storage.to_vec(t)?, t),
            Some(_) => Err(type_error("can only extend with array of same kind")),
            None => self.append_items(iterable, t),
        }
    }

    /// Adds an item before the one at `index`.
    fn insert(&self, index: isize, value: &Value, t: &mut Thread) -> PyResult<()> {
        self.assign_slice(SliceBounds { start: index, stop: index, step: 1 }, &self.kind.pack(value, t)?, t)
    }

    /// Removes and returns an item, the last unless `index` is given.
    fn pop(&self, #[default(-1)] index: isize, t: &mut Thread) -> PyResult<Value> {
        let complaint = if self.__len__(t) == 0 { "pop from empty array" } else { "pop index out of range" };
        self.take(index, t)?.ok_or_else(|| index_error(complaint))
    }

    /// Removes the first item that equals `value`.
    fn remove(&self, value: &Value, t: &mut Thread) -> PyResult<()> {
        let size = self.kind.size;
        let remove = |index: usize, storage: &mut Guard<'_, ByteStore>| {
            let item = (index * size).min(storage.len())..((index + 1) * size).min(storage.len());
            Some(storage.splice(item, &[]))
        };
        let removed = t.in_steps(|t| self.search(value, 0..usize::MAX, t, remove))?;
        removed.ok_or_else(|| value_error("array.remove(x): x not in array"))?
    }

    /// Removes all the items.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.assign_slice(SliceBounds { start: 0, stop: isize::MAX, step: 1 }, &[], t)
    }

    /// Where the first item that equals `value` is. Raises `ValueError` if there is none.
    fn index(
        &self,
        value: &Value,
        #[default(SliceIndex(0))] start: SliceIndex,
        #[default(SliceIndex(isize::MAX))]
        #[shown("sys.maxsize")]
        stop: SliceIndex,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let length = self.__len__(t);
        self.find(value, start.from_start(length)..stop.from_start(length), t)?
            .ok_or_else(|| value_error("array.index(x): x not in array"))
    }

    /// How many items equal `value`.
    fn count(&self, value: &Value, t: &mut Thread) -> PyResult<usize> {
        let mut count = 0;
        let tally = |_, _: &mut Guard<'_, ByteStore>| {
            count += 1;
            None::<()>
        };
        t.in_steps(|t| self.search(value, 0..usize::MAX, t, tally))?;
        Ok(count)
    }

    /// Puts the items in the opposite order.
    fn reverse(&self, t: &mut Thread) -> PyResult<()> {
        let mut storage = self.storage.lock(t);
        match self.kind.size {
            2 => reverse_in_steps(storage.as_chunks_mut::<2>().0),
            4 => reverse_in_steps(storage.as_chunks_mut::<4>().0),
            8 => reverse_in_steps(storage.as_chunks_mut::<8>().0),
            _ => reverse_in_steps(&mut storage),
        }
    }

    #[class_method]
    fn __class_getitem__(class: &Ref<Type>, item: &Value, t: &mut Thread) -> PyResult<Value> {
        GenericAlias::of(class, item, t)
    }
}

/// Iterates over an array.
#[derive(Trace)]
#[class(name = "arrayiterator", module = "array", methods)]
struct ArrayIterator {
    array: Slot,
    index: AtomicUsize,
}

#[methods]
impl ArrayIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(array) = self.array.get_as::<Array>() else { return Ok(None) };
        let index = self.index.load(Relaxed);
        let item = array.get(index, t)?;
        match item {
            Some(_) => self.index.store(index + 1, Relaxed),
            None => drop(self.array.take(t)),
        }
        Ok(item)
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let iter = t.builtin("iter")?;
        Ok(match self.array.get() {
            Some(array) => (iter, (array,), self.index.load(Relaxed)).into(),
            None => (iter, (Tuple::empty(),)).into(),
        })
    }

    fn __setstate__(&self, index: isize, t: &mut Thread) {
        let length = self.array.get_as::<Array>().map_or(0, |array| array.__len__(t));
        self.index.store((index.max(0) as usize).min(length), Relaxed);
    }
}
