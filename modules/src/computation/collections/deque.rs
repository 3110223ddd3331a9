//! `collections.deque`.

use std::collections::VecDeque;
use std::ops::Range;

use pyweft_objects::builtins::{Repetitions, SliceIndex, Subscript};
use pyweft_objects::exceptions::IndexError;
use pyweft_objects::prelude::*;
use pyweft_objects::{comparisons, generic_class};

use super::deque_iterators::{Cursor, DequeIterator, DequeReverseIterator};

pub const MUTATED: &str = "deque mutated during iteration";

/// A sequence that is quick to change at both ends. With `maxlen`, adding at one end drops from the other.
#[derive(Default, Trace)]
#[class(name = "deque", module = "collections", subclassable, weakrefs, sequence, unhashable, methods = [methods, comparisons, generic])]
pub struct Deque(pub Locked<Ring>);

#[derive(Default, Trace)]
pub struct Ring {
    pub items: VecDeque<Value>,
    charge: memory::Charge,
    limit: Option<usize>,
    /// Changes whenever items come, go or move.
    pub stamp: u64,
}

impl Ring {
    #[inline]
    fn reserve(&mut self, additional: usize) -> PyResult<()> {
        if self.items.capacity() - self.items.len() < additional {
            memory::check(self.items.len().saturating_add(additional).saturating_mul(size_of::<Value>()))?;
            self.items.try_reserve(additional).map_err(|_| memory_error())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, item: Value, is_left: bool) -> PyResult<()> {
        self.reserve(1)?;
        if is_left {
            self.items.push_front(item);
        } else {
            self.items.push_back(item);
        }
        if self.limit.is_some_and(|limit| self.items.len() > limit) {
            self.pop(!is_left);
        }
        Ok(())
    }

    #[inline]
    fn pop(&mut self, is_left: bool) -> Option<Value> {
        if self.items.capacity() > 1024 && self.items.len() < self.items.capacity() / 8 {
            self.items.shrink_to(self.items.capacity() / 4);
        }
        if is_left { self.items.pop_front() } else { self.items.pop_back() }
    }
}

fn index_of(key: &Value, t: &mut Thread) -> PyResult<isize> {
    if !key.is_int() && !key.has_special(name!("__index__"), t) {
        return Err(type_error(format!("sequence index must be integer, not '{}'", key.type_name())));
    }
    key.to_isize::<IndexError>(t)
}

fn out_of_range() -> Raised {
    index_error("deque index out of range")
}

impl Deque {
    /// Makes a change that ends the iterations under way.
    #[inline]
    fn change<A: Trace, R>(
        &self,
        added: A,
        t: &mut Thread,
        change: impl FnOnce(&mut Ring, A) -> R + Send,
    ) -> PyResult<R> {
        self.0.update_in_turn(added, t, |ring, added| {
            ring.stamp += 1;
            let result = change(ring, added);
            ring.charge.set(ring.items.capacity() * size_of::<Value>());
            result
        })
    }

    fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        let ring = self.0.lock_in_turn(t)?;
        memory::collect(ring.items.len(), ring.items.iter().cloned())
    }

    fn add_all(&self, iterable: &Value, is_left: bool, t: &mut Thread) -> PyResult<()> {
        let source = iterable.downcast::<Deque>().map_or_else(|| iterable.container_latch(), |other| other.0.latch());
        t.atomically([self.0.latch(), source], |t| self.add_each(iterable, is_left, t))
    }

    fn add_each(&self, iterable: &Value, is_left: bool, t: &mut Thread) -> PyResult<()> {
        let items = match iterable.downcast::<Deque>() {
            Some(other) if iterable.is_exactly::<Deque>() || std::ptr::eq(&**other, self) => Some(other.to_vec(t)?),
            _ => iterable.plain_items(t)?,
        };
        if let Some(items) = items {
            let add =
                |ring: &mut Ring, items: Vec<Value>| items.into_iter().try_for_each(|item| ring.push(item, is_left));
            return if items.is_empty() { Ok(()) } else { self.change(items, t, add)? };
        }
        let (mut items, keeps_items) = (iterable.iterate(t)?, self.maxlen(t) != Some(0));
        while let Some(item) = items.next(t)? {
            if keeps_items {
                self.change(item, t, |ring, item| ring.push(item, is_left))??;
            }
        }
        Ok(())
    }

    fn take(&self, is_left: bool, t: &mut Thread) -> PyResult<Value> {
        let item = self.0.update_in_turn((), t, |ring, ()| ring.pop(is_left).inspect(|_| ring.stamp += 1))?;
        item.ok_or_else(|| index_error("pop from an empty deque"))
    }

    /// The first position in `range` whose item equals `wanted`. Raises `E` if a comparison changes the deque.
    fn find<E: Class>(&self, wanted: &Value, range: Range<usize>, t: &mut Thread) -> PyResult<Option<usize>> {
        t.atomically([self.0.latch()], |t| self.search::<E>(wanted, range, t))
    }

    fn search<E: Class>(&self, wanted: &Value, range: Range<usize>, t: &mut Thread) -> PyResult<Option<usize>> {
        const MOST_AT_ONCE: usize = 64;
        let (ring, mut start) = (self.0.lock(t), range.start);
        while start < range.end.min(range.start.saturating_add(MOST_AT_ONCE)) {
            match ring.items.get(start).map(|item| item.plainly_equals(wanted)) {
                None => return Ok(None),
                Some(Some(true)) => return Ok(Some(start)),
                Some(Some(false)) => start += 1,
                Some(None) => break,
            }
        }
        let stamp = ring.stamp;
        drop(ring);
        for position in start..range.end {
            let Some(item) = self.0.lock(t).items.get(position).cloned() else { break };
            let is_equal = item.equals(wanted, t)?;
            if self.0.lock(t).stamp != stamp {
                return Err(Raised::new::<E>(MUTATED));
            } else if is_equal {
                return Ok(Some(position));
            }
            t.poll()?;
        }
        Ok(None)
    }

    fn duplicate(this: &Ref<Deque>, t: &mut Thread) -> PyResult<Ref<Deque>> {
        let (class, limit) = (this.as_value().class(), this.maxlen(t).map(Value::from));
        let args: Vec<Value> = [this.to_value()].into_iter().chain(limit).collect();
        t.atomically([this.0.latch()], |t| class.as_value().call(&args, t))?.into_ref().map_err(|made| {
            type_error(format!("{}() must return a deque, not {}", this.as_value().type_name(), made.type_name()))
        })
    }
}

#[methods]
impl Deque {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Deque>> {
        Ref::with_class(class, Deque::default())
    }

    fn __init__(&self, #[named] iterable: Option<&Value>, maxlen: Nullable<&Value>, t: &mut Thread) -> PyResult<()> {
        let limit = match maxlen.0 {
            None => None,
            Some(limit) if !limit.is_int() => return Err(type_error("an integer is required")),
            Some(limit) => Some(
                usize::try_from(limit.convert::<isize>(t)?).map_err(|_| value_error("maxlen must be non-negative"))?,
            ),
        };
        t.atomically([self.0.latch()], |t| {
            self.change((), t, |ring, ()| (ring.items, ring.limit) = (VecDeque::new(), limit))?;
            iterable.map_or(Ok(()), |iterable| self.add_all(iterable, false, t))
        })
    }

    /// The most items that it keeps, or `None`.
    #[getter]
    fn maxlen(&self, t: &mut Thread) -> Option<usize> {
        self.0.lock(t).limit
    }

    /// Adds an item at the right end.
    fn append(&self, item: Value, t: &mut Thread) -> PyResult<()> {
        self.change(item, t, |ring, item| ring.push(item, false))?
    }

    /// Adds an item at the left end.
    fn appendleft(&self, item: Value, t: &mut Thread) -> PyResult<()> {
        self.change(item, t, |ring, item| ring.push(item, true))?
    }

    /// Takes out the item at the right end and gives it back.
    fn pop(&self, t: &mut Thread) -> PyResult<Value> {
        self.take(false, t)
    }

    /// Takes out the item at the left end and gives it back.
    fn popleft(&self, t: &mut Thread) -> PyResult<Value> {
        self.take(true, t)
    }

    /// Adds each item of an iterable at the right end.
    fn extend(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        self.add_all(iterable, false, t)
    }

    /// Adds each item of an iterable at the left end, so that they end up reversed.
    fn extendleft(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        self.add_all(iterable, true, t)
    }

    /// Takes out every item.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.change((), t, |ring, ()| ring.items = VecDeque::new())
    }

    /// A new deque of the same items.
    fn copy(this: &Ref<Deque>, t: &mut Thread) -> PyResult<Ref<Deque>> {
        Deque::duplicate(this, t)
    }

    fn __copy__(this: &Ref<Deque>, t: &mut Thread) -> PyResult<Ref<Deque>> {
        Deque::duplicate(this, t)
    }

    /// How many items equal `value`.
    fn count(&self, value: &Value, t: &mut Thread) -> PyResult<usize> {
        t.atomically([self.0.latch()], |t| {
            let (mut count, mut start) = (0, 0);
            while let Some(position) = self.search::<exceptions::RuntimeError>(value, start..usize::MAX, t)? {
                (count, start) = (count + 1, position + 1);
                t.poll()?;
            }
            Ok(count)
        })
    }

    /// The position of the first item that equals `value`. Raises ValueError if there is none.
    fn index(
        &self,
        value: &Value,
        start: Option<SliceIndex>,
        stop: Option<SliceIndex>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let found = t.atomically([self.0.latch()], |t| {
            let len = self.__len__(t);
            let range = start.map_or(0, |at| at.from_start(len))..stop.map_or(len, |at| at.from_start(len));
            self.search::<exceptions::RuntimeError>(value, range, t)
        })?;
        found.ok_or_else(|| value_error("deque.index(x): x not in deque"))
    }

    /// Puts an item before the one at `index`.
    fn insert(&self, index: isize, value: Value, t: &mut Thread) -> PyResult<()> {
        self.change(value, t, |ring, value| {
            let len = ring.items.len();
            if ring.limit == Some(len) {
                return Err(index_error("deque already at its maximum size"));
            }
            ring.reserve(1).map(|()| ring.items.insert(SliceIndex(index).from_start(len).min(len), value))
        })?
    }

    /// Takes out the first item that equals `value`. Raises ValueError if there is none.
    fn remove(this: &Ref<Deque>, value: &Value, t: &mut Thread) -> PyResult<()> {
        let removed = t.atomically([this.0.latch()], |t| {
            let stamp = this.0.lock_in_turn(t)?.stamp;
            let Some(position) = this.search::<IndexError>(value, 0..usize::MAX, t)? else { return Ok(None) };
            // `change` has moved the stamp on by one. A comparison that blocked may have let other threads move it too.
            let remove = |ring: &mut Ring, ()| (ring.stamp == stamp + 1).then(|| ring.items.remove(position));
            this.change((), t, remove)?.ok_or_else(|| index_error(MUTATED))
        })?;
        removed.map(drop).ok_or_else(|| value_error("deque.remove(x): x not in deque"))
    }

    /// Turns the order of the items round.
    fn reverse(&self, t: &mut Thread) -> PyResult<()> {
        self.change((), t, |ring, ()| ring.items.make_contiguous().reverse())
    }

    /// Moves `n` items from the right end to the left, or the other way if `n` is negative.
    fn rotate(&self, #[default(1)] n: isize, t: &mut Thread) -> PyResult<()> {
        self.change((), t, |ring, ()| ring.items.rotate_right(n.rem_euclid(ring.items.len().max(1) as isize) as usize))
    }

    fn __len__(&self, t: &mut Thread) -> usize {
        self.0.lock(t).items.len()
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(self.find::<exceptions::RuntimeError>(key, 0..usize::MAX, t)?.is_some())
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let index = index_of(key, t)?;
        let ring = self.0.lock_in_turn(t)?;
        Subscript::position(index, ring.items.len())
            .map(|position| ring.items[position].clone())
            .ok_or_else(out_of_range)
    }

    fn __setitem__(&self, key: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        let index = index_of(key, t)?;
        let replaced = self.0.update_in_turn(value, t, |ring, value| {
            Subscript::position(index, ring.items.len()).map(|position| ring.items[position] = value)
        })?;
        replaced.ok_or_else(out_of_range)
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        let index = index_of(key, t)?;
        let removed =
            self.change((), t, |ring, ()| ring.items.remove(Subscript::position(index, ring.items.len())?))?;
        removed.map(drop).ok_or_else(out_of_range)
    }

    fn __iter__(this: &Ref<Deque>, t: &mut Thread) -> Value {
        Value::new(DequeIterator(Cursor::new(this, 0, t)))
    }

    /// An iterator from the right end to the left.
    fn __reversed__(this: &Ref<Deque>, t: &mut Thread) -> Value {
        Value::new(DequeReverseIterator(Cursor::new(this, 0, t)))
    }

    #[sequence]
    fn __add__(this: &Ref<Deque>, value: &Value, t: &mut Thread) -> PyResult<Ref<Deque>> {
        if !value.is_a::<Deque>() {
            return Err(type_error(format!("can only concatenate deque (not \"{}\") to deque", value.type_name())));
        }
        let other = value.downcast::<Deque>().and_then(|other| other.0.latch());
        t.atomically([this.0.latch(), other], |t| Deque::__iadd__(&Deque::duplicate(this, t)?, value, t))
    }

    #[sequence]
    fn __iadd__(this: &Ref<Deque>, value: &Value, t: &mut Thread) -> PyResult<Ref<Deque>> {
        this.add_all(value, false, t).map(|()| this.clone())
    }

    #[sequence]
    fn __mul__(this: &Ref<Deque>, value: Repetitions, t: &mut Thread) -> PyResult<Ref<Deque>> {
        Deque::__imul__(&Deque::duplicate(this, t)?, value, t)
    }

    #[sequence]
    fn __rmul__(this: &Ref<Deque>, value: Repetitions, t: &mut Thread) -> PyResult<Ref<Deque>> {
        Deque::__mul__(this, value, t)
    }

    #[sequence]
    fn __imul__(this: &Ref<Deque>, value: Repetitions, t: &mut Thread) -> PyResult<Ref<Deque>> {
        t.atomically([this.0.latch()], |t| {
            let (pattern, limit) = (this.to_vec(t)?, this.maxlen(t));
            let len = pattern.len().saturating_mul(value.0).min(limit.unwrap_or(usize::MAX));
            // What survives a limit is the end of the repetition, so it is built from there.
            let mut items = memory::collect(len, pattern.iter().rev().cycle().take(len).cloned())?;
            items.reverse();
            this.change(items, t, |ring, items| ring.items = items.into())?;
            Ok(this.clone())
        })
    }

    fn __repr__(this: &Ref<Deque>, t: &mut Thread) -> PyResult<TextBuf> {
        this.as_value().show_container("[...]", t, |text, t| {
            write!(text, "{}([", this.as_value().class().name());
            let items = if this.as_value().is_exactly::<Deque>() { this.to_vec(t) } else { this.as_value().to_vec(t) };
            text.push_reprs(items?, t)?;
            match this.maxlen(t) {
                Some(limit) => write!(text, "], maxlen={limit})"),
                None => text.push("])"),
            }
            Ok(())
        })
    }

    fn __reduce__(this: &Ref<Deque>, t: &mut Thread) -> PyResult<Value> {
        let args = this.maxlen(t).map_or(Tuple::empty().into(), |limit| Value::from((Tuple::empty(), limit)));
        let this = this.as_value();
        Ok((this.class(), args, this.call_method(name!("__getstate__"), &[], t)?, this.get_iter(t)?).into())
    }

    fn __sizeof__(&self, t: &mut Thread) -> usize {
        Deque::class().instance_size().0 + size_of::<Value>() * self.0.lock(t).items.capacity()
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(left), Some(right)) = (this.downcast::<Deque>(), other.downcast::<Deque>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    t.atomically([left.0.latch(), right.0.latch()], |t| compare_items(left, right, comparison, t))
}

fn compare_items(left: &Ref<Deque>, right: &Ref<Deque>, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if comparison.is_equality() && (left.is(right) || left.__len__(t) != right.__len__(t)) {
        return Ok((left.is(right) == (comparison == Comparison::Equal)).into());
    }
    let (mut left, mut right) = (left.as_value().iterate(t)?, right.as_value().iterate(t)?);
    loop {
        match (left.next(t)?, right.next(t)?) {
            (Some(left), Some(right)) if left.equals(&right, t)? => {}
            (Some(left), Some(right)) => return left.satisfies(comparison, &right, t).map(Value::from),
            (left, right) => return Ok(comparison.holds(left.is_some().cmp(&right.is_some())).into()),
        }
    }
}

comparisons!(Deque, compare);
generic_class!(Deque);
