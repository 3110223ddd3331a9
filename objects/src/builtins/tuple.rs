//! `tuple`'s methods and its iterator.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Repetitions, SliceIndex, Subscript, compare_sequences, count_of, position_of};
use crate::prelude::*;

// Constants of xxHash, whose round gives tuples the hashes that they have in CPython.
const PRIME_1: u64 = 11400714785074694791;
const PRIME_2: u64 = 14029467366897019727;
const PRIME_5: u64 = 2870177450012600261;

#[inline(always)]
fn mix<E>(items: &[Value], addend: u64, mut hash_of: impl FnMut(&Value) -> Result<i64, E>) -> Result<i64, E> {
    let hash = items.iter().try_fold(PRIME_5, |hash, item| {
        Ok(hash.wrapping_add((hash_of(item)? as u64).wrapping_mul(PRIME_2)).rotate_left(31).wrapping_mul(PRIME_1))
    })?;
    Ok(Some(hash.wrapping_add(addend) as i64).filter(|hash| *hash != -1).unwrap_or(1546275796))
}

pub(super) fn hash_items(items: &[Value], addend: u64, t: &mut Thread) -> PyResult<i64> {
    t.check_stack(" while hashing a tuple")?;
    mix(items, addend, |item| item.hash(t).and_then(|hash| t.poll().map(|()| hash)))
}

impl Tuple {
    pub fn hash(&self, t: &mut Thread) -> PyResult<i64> {
        let compute = || hash_items(self.items(), self.addend(), t).inspect(|hash| self.hash.store(*hash, Relaxed));
        self.known_hash().map_or_else(compute, Ok)
    }

    #[inline(always)]
    pub(crate) fn known_hash(&self) -> Option<i64> {
        Some(self.hash.load(Relaxed)).filter(|hash| *hash != -1)
    }

    /// The hash, if `hash_of` knows that of each item.
    #[inline(always)]
    pub(crate) fn hash_by(&self, hash_of: impl Fn(&Value) -> Option<i64>) -> Option<i64> {
        let hash = mix(self.items(), self.addend(), |item| hash_of(item).ok_or(())).ok();
        hash.inspect(|hash| self.hash.store(*hash, Relaxed))
    }

    #[inline(always)]
    fn addend(&self) -> u64 {
        self.items().len() as u64 ^ PRIME_5 ^ 3527539
    }

    pub fn compare_to(&self, other: &Tuple, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
        let (left, right) = (self.items(), other.items());
        compare_sequences(|index| (left.get(index), right.get(index)), comparison, t)
    }

    pub fn contains(&self, wanted: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(position_of(self.items().iter(), wanted, t)?.is_some())
    }

    /// `this[bounds]`.
    pub fn slice(this: &Ref<Tuple>, bounds: super::SliceBounds) -> PyResult<Ref<Tuple>> {
        let items = this.items();
        let picked = bounds.within(items.len());
        match picked.as_range() {
            Some(range) if range.len() == items.len() && this.as_value().is_exactly::<Tuple>() => Ok(this.clone()),
            Some(range) => Tuple::from_slice(&items[range]),
            None => Tuple::new(picked.positions().map(|position| items[position].clone())),
        }
    }

    /// The items of both, in a new tuple.
    pub fn concatenate(first: &[Value], second: &[Value]) -> PyResult<Ref<Tuple>> {
        let item = |index: usize| first.get(index).unwrap_or_else(|| &second[index - first.len()]).clone();
        Tuple::new((0..first.len() + second.len()).map(item))
    }
}

#[methods]
impl Tuple {
    /// (iterable=(), /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        match (args.for_new::<Tuple>(class, 0..=1, t)?.first(), class.is(Tuple::class())) {
            (None, true) => Ok(Tuple::empty()),
            (Some(iterable), true) => iterable.to_tuple(t),
            (None, false) => Tuple::with_class(class, Vec::new()),
            (Some(tuple), false) if let Some(tuple) = tuple.exact::<Tuple>() => {
                Tuple::with_class(class, tuple.items().iter().cloned())
            }
            (Some(iterable), false) => Tuple::with_class(class, iterable.to_vec(t)?),
        }
    }

    fn __repr__(this: &Ref<Tuple>, t: &mut Thread) -> PyResult<TextBuf> {
        this.as_value().show_container("(...)", t, |text, t| {
            text.push("(");
            text.push_reprs(this.items().iter().cloned(), t)?;
            text.push(if this.items().len() == 1 { ",)" } else { ")" });
            Ok(())
        })
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        self.hash(t)
    }

    fn __len__(&self) -> usize {
        self.items().len()
    }

    fn __iter__(this: &Ref<Tuple>) -> Ref<TupleIterator> {
        TupleIterator::new(this.clone())
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.contains(key, t)
    }

    fn __getitem__(this: &Ref<Tuple>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        match Subscript::of(key, "tuple", t)? {
            Subscript::Index(index) => Subscript::position(index, this.items().len())
                .map(|position| this.items()[position].clone())
                .ok_or_else(|| index_error("tuple index out of range")),
            Subscript::Slice(bounds) => Tuple::slice(this, bounds).map(Value::from),
        }
    }

    #[sequence]
    fn __add__(this: &Ref<Tuple>, value: &Value) -> PyResult<Ref<Tuple>> {
        let Some(other) = value.downcast::<Tuple>() else {
            return Err(type_error(format!("can only concatenate tuple (not \"{}\") to tuple", value.type_name())));
        };
        match (this.items(), other.items()) {
            (_, []) if this.as_value().is_exactly::<Tuple>() => Ok(this.clone()),
            ([], _) if value.is_exactly::<Tuple>() => Ok(other.clone()),
            (first, second) => Tuple::concatenate(first, second),
        }
    }

    #[sequence]
    fn __mul__(this: &Ref<Tuple>, value: Repetitions) -> PyResult<Ref<Tuple>> {
        if value.0 == 1 && this.as_value().is_exactly::<Tuple>() {
            return Ok(this.clone());
        }
        Tuple::new(value.of(this.items())?)
    }

    #[sequence]
    fn __rmul__(this: &Ref<Tuple>, value: Repetitions) -> PyResult<Ref<Tuple>> {
        Tuple::__mul__(this, value)
    }

    fn __getnewargs__(&self) -> PyResult<Value> {
        Ok((Tuple::from_slice(self.items())?,).into())
    }

    /// How many items equal `value`.
    fn count(&self, value: &Value, t: &mut Thread) -> PyResult<usize> {
        count_of(self.items().iter(), value, t)
    }

    /// The position of the first item that equals `value`. Raises ValueError if there is none.
    fn index(
        &self,
        value: &Value,
        #[shown("0")] start: Option<SliceIndex>,
        #[shown("sys.maxsize")] stop: Option<SliceIndex>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let len = self.items().len();
        let (start, stop) = (start.map_or(0, |at| at.from_start(len)), stop.map_or(len, |at| at.from_start(len)));
        let found = position_of(self.items().iter().take(stop).skip(start), value, t)?;
        found.map(|offset| start + offset).ok_or_else(|| value_error("tuple.index(x): x not in tuple"))
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    match (this.downcast::<Tuple>(), other.downcast::<Tuple>()) {
        (Some(this), Some(other)) => this.compare_to(other, comparison, t),
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

crate::comparisons!(Tuple, compare);
crate::generic_class!(Tuple);
crate::iterator_class!(TupleIterator);

/// The position of an iterator that has reached its end, and stays there.
pub(super) const EXHAUSTED: usize = usize::MAX;

/// What pickles an iterator as `builtin(sequence)` at some position, or as `builtin(empty)` once it is exhausted.
pub(super) fn reduce_iterator(
    builtin: &'static str,
    sequence: &Value,
    position: &AtomicUsize,
    empty: Value,
    t: &mut Thread,
) -> PyResult<Value> {
    // Looking the function up can run code that advances the iterator, so it comes first.
    let function = t.builtin(builtin)?;
    Ok(match position.load(Relaxed) {
        EXHAUSTED => (function, (empty,)).into(),
        position => (function, (sequence,), position).into(),
    })
}

#[derive(Trace)]
#[class(name = "tuple_iterator", methods = [methods, iterator])]
pub struct TupleIterator {
    tuple: Ref<Tuple>,
    pub(in crate::builtins) position: AtomicUsize,
}

impl TupleIterator {
    pub const TUPLE_OFFSET: usize = std::mem::offset_of!(TupleIterator, tuple);
    pub const POSITION_OFFSET: usize = std::mem::offset_of!(TupleIterator, position);

    #[inline]
    pub fn new(tuple: Ref<Tuple>) -> Ref<TupleIterator> {
        TupleIterator::at(tuple, 0)
    }

    #[inline]
    pub fn at(tuple: Ref<Tuple>, position: usize) -> Ref<TupleIterator> {
        Ref::new(TupleIterator { tuple, position: position.into() })
    }

    /// Threads that race may see an item twice, as in free-threaded CPython.
    #[inline]
    pub fn advance(&self) -> Option<Value> {
        let position = self.position.load(Relaxed);
        let item = self.tuple.items().get(position).cloned();
        self.position.store(if item.is_some() { position + 1 } else { EXHAUSTED }, Relaxed);
        item
    }

    /// Ends it for good if there is no next item.
    #[inline(always)]
    pub fn try_end(&self) -> bool {
        let is_over = self.position.load(Relaxed) >= self.tuple.items().len();
        is_over.then(|| self.position.store(EXHAUSTED, Relaxed)).is_some()
    }

    /// As [`ListIterator::advance_if`](super::ListIterator::advance_if).
    #[inline(always)]
    pub fn advance_if(&self, accept: impl FnOnce(crate::Raw) -> bool) -> Option<crate::Raw> {
        let position = self.position.load(Relaxed);
        let item = self.tuple.items().get(position).map(Value::raw).filter(|item| accept(*item))?;
        self.position.store(position + 1, Relaxed);
        Some(item)
    }
}

#[methods]
impl TupleIterator {
    fn __next__(&self) -> PyResult<Option<Value>> {
        Ok(self.advance())
    }

    fn __length_hint__(&self) -> usize {
        self.tuple.items().len().saturating_sub(self.position.load(Relaxed))
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        reduce_iterator("iter", self.tuple.as_value(), &self.position, Tuple::empty().into(), t)
    }

    fn __setstate__(&self, position: isize) {
        if self.position.load(Relaxed) != EXHAUSTED {
            self.position.store((position.max(0) as usize).min(self.tuple.items().len()), Relaxed);
        }
    }
}
