//! `range`.

mod iterator;

use dashu_int::Sign;
pub use iterator::RangeIterator;

use super::huge;
use crate::prelude::*;
use crate::{Immediate, SmallInt};

/// The integers from `start` up to `stop`, `step` apart.
// Every field is an exact int.
#[derive(Trace)]
#[class(name = "range", immutable, sequence, methods = [methods, comparisons])]
pub struct Range {
    start: Value,
    stop: Value,
    step: Value,
    length: Value,
}

fn big(value: &Value) -> std::borrow::Cow<'_, IBig> {
    value.as_big().unwrap_or_default()
}

impl Range {
    pub const START_OFFSET: usize = std::mem::offset_of!(Range, start);
    pub const STOP_OFFSET: usize = std::mem::offset_of!(Range, stop);
    pub const STEP_OFFSET: usize = std::mem::offset_of!(Range, step);

    /// From exact ints.
    #[inline]
    pub fn new(start: Value, stop: Value, step: Value, t: &mut Thread) -> PyResult<Range> {
        let length = match (start.as_small_int(), stop.as_small_int(), step.as_small_int()) {
            (_, _, Some(0)) => return Err(value_error("range() arg 3 must not be zero")),
            (Some(start), Some(stop), Some(1)) => (stop - start).max(0).into(),
            (Some(start), Some(stop), Some(step)) => {
                (((stop - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs()).into()
            }
            _ => {
                huge::check_copies(2, &[&big(&start), &big(&stop)])?;
                (-huge::divide(&(&*big(&start) - &*big(&stop)), &big(&step), t)?.0).max(IBig::ZERO).into()
            }
        };
        Ok(Range { start, stop, step, length })
    }

    /// Fails unless there is room to compute with its numbers, which may be huge.
    #[inline]
    fn check_room(&self) -> PyResult<()> {
        if [&self.start, &self.stop, &self.step].iter().all(|number| number.raw().is_int()) {
            return Ok(());
        }
        huge::check_copies(4, &[&big(&self.start), &big(&self.stop), &big(&self.step)])
    }

    /// What would be at `index` if the range had no ends.
    fn item(&self, index: &IBig, t: &mut Thread) -> PyResult<Value> {
        if let (Ok(index), Some(start), Some(step)) =
            (i64::try_from(index), self.start.as_small_int(), self.step.as_small_int())
        {
            return Ok((i128::from(index) * i128::from(step) + i128::from(start)).into());
        }
        self.check_room()?;
        Ok((huge::multiply(index, &big(&self.step), t)? + &*big(&self.start)).into())
    }

    /// The start and the length, if the step is one and they are small.
    #[inline]
    pub(crate) fn as_run(&self) -> Option<(i64, usize)> {
        self.step.as_small_int().filter(|step| *step == 1)?;
        Some((self.start.as_small_int()?, self.length.as_small_int()? as usize))
    }

    /// The index of a plain int or bool.
    fn position(&self, number: &Value, t: &mut Thread) -> PyResult<Option<IBig>> {
        huge::check_copies(2, &[&big(number), &big(&self.start)])?;
        let (index, rest) = huge::divide(&(&*big(number) - &*big(&self.start)), &big(&self.step), t)?;
        Ok((rest.is_zero() && index.sign() == Sign::Positive && index < *big(&self.length)).then_some(index))
    }

    /// The first index at which `wanted` is, and how often it occurs if `counts`.
    fn search(&self, wanted: &Value, counts: bool, t: &mut Thread) -> PyResult<Option<(IBig, usize)>> {
        if wanted.is_exactly::<Int>() || wanted.as_bool().is_some() {
            return Ok(self.position(wanted, t)?.map(|index| (index, 1)));
        }
        let (mut items, mut index, mut found) = (self.iterator().iterate(t)?, 0_usize, None);
        while let Some(item) = items.next(t)? {
            if item.equals(wanted, t)? {
                found.get_or_insert((index.into(), 0)).1 += 1;
                if !counts {
                    break;
                }
            }
            index += 1;
        }
        Ok(found)
    }

    #[inline]
    pub fn iterator(&self) -> Value {
        iterator::over(&self.start, &self.step, &self.length)
    }

    /// The iterator that goes on from `item`.
    pub fn iterator_from(&self, item: i64, t: &mut Thread) -> PyResult<Value> {
        Range::new(item.into(), self.stop.clone(), self.step.clone(), t).map(|rest| rest.iterator())
    }

    #[inline(always)]
    pub fn inline_start(&self) -> Option<Immediate> {
        SmallInt::of(self.start.raw()).map(Immediate::from)
    }

    /// What comes after `item`, or `Some(None)` if `item` is past the end. `None` unless every number is inline.
    #[inline(always)]
    pub fn inline_step_from(&self, item: SmallInt) -> Option<Option<Immediate>> {
        let (stop, step) = SmallInt::pair(self.stop.raw(), self.step.raw())?;
        let is_within = if step.get() > 0 { item < stop } else { item > stop };
        if is_within { item.checked_add(step).map(Some) } else { Some(None) }
    }

    /// What decides which items it has.
    fn identity(&self) -> Value {
        let length = self.length.as_small_int();
        let (start, step) = ((length != Some(0)).then_some(&self.start), !matches!(length, Some(0 | 1)));
        (&self.length, start, step.then_some(&self.step)).into()
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    match (this.downcast::<Range>(), other.downcast::<Range>()) {
        (Some(left), Some(right)) if comparison.is_equality() => {
            left.identity().compare(comparison, &right.identity(), t)
        }
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

crate::comparisons!(Range, compare);

#[methods]
impl Range {
    fn __new__(_class: &Ref<Type>, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Ref<Range>> {
        let range = match args {
            [stop] => Range::new(0.into(), stop.to_index(t)?, 1.into(), t),
            [start, stop] => Range::new(start.to_index(t)?, stop.to_index(t)?, 1.into(), t),
            [start, stop, step] => Range::new(start.to_index(t)?, stop.to_index(t)?, step.to_index(t)?, t),
            [] => Err(type_error("range expected at least 1 argument, got 0")),
            _ => Err(type_error(format!("range expected at most 3 arguments, got {}", args.len()))),
        };
        range.map(Ref::new)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        let step =
            if self.step.as_small_int() == Some(1) { String::new() } else { format!(", {}", self.step.repr(t)?) };
        Ok(format!("range({}, {}{step})", self.start.repr(t)?, self.stop.repr(t)?))
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        self.identity().hash(t)
    }

    fn __bool__(&self) -> bool {
        self.length.as_small_int() != Some(0)
    }

    fn __len__(&self, t: &mut Thread) -> PyResult<isize> {
        self.length.convert(t)
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(((start, length), index)) = self.as_run().zip(key.as_small_int())
            && let Some(position) = super::Subscript::position(index as isize, length)
        {
            return Ok((start + position as i64).into());
        }
        self.check_room()?;
        if let Some(slice) = key.exact::<super::Slice>() {
            if let Some((start, length)) = self.as_run().filter(|_| slice.step.is_none()) {
                let picked = slice.indices(length, t)?;
                let (start, stop) = (start + picked.start as i64, start + picked.stop as i64);
                return Range::new(start.into(), stop.into(), 1.into(), t).map(Value::new);
            }
            let (start, stop, step) = slice.big_indices(&big(&self.length), t)?;
            let step = huge::multiply(&step, &big(&self.step), t)?.into();
            return Range::new(self.item(&start, t)?, self.item(&stop, t)?, step, t).map(Value::new);
        }
        if !key.is_int() && !key.has_special(name!("__index__"), t) {
            return Err(type_error(format!("range indices must be integers or slices, not {}", key.type_name())));
        }
        let (index, length) = (key.to_big(t)?, big(&self.length));
        let index = if index.sign() == Sign::Negative { index + &*length } else { index };
        if index.sign() == Sign::Negative || index >= *length {
            return Err(index_error("range object index out of range"));
        }
        self.item(&index, t)
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        match self.as_run().zip(key.as_small_int()) {
            Some(((start, length), number)) => Ok((0..length as i64).contains(&(number - start))),
            None => Ok(self.search(key, false, t)?.is_some()),
        }
    }

    fn __iter__(&self) -> Value {
        self.iterator()
    }

    /// An iterator from the last item to the first.
    fn __reversed__(&self, t: &mut Thread) -> PyResult<Value> {
        self.check_room()?;
        let last = self.item(&(&*big(&self.length) - IBig::ONE), t)?;
        Ok(iterator::over(&last, &(-&*big(&self.step)).into(), &self.length))
    }

    fn __reduce__(&self) -> Value {
        (Range::class(), (&self.start, &self.stop, &self.step)).into()
    }

    /// How many items equal `value`.
    fn count(&self, value: &Value, t: &mut Thread) -> PyResult<usize> {
        Ok(self.search(value, true, t)?.map_or(0, |(_, count)| count))
    }

    /// Where `value` is. Raises `ValueError` if it is not there.
    fn index(&self, value: &Value, t: &mut Thread) -> PyResult<IBig> {
        match self.search(value, false, t)? {
            Some((index, _)) => Ok(index),
            None if value.is_int() => Err(value_error("range.index(x): x not in range")),
            None => Err(value_error("sequence.index(x): x not in sequence")),
        }
    }

    #[getter]
    fn start(&self) -> &Value {
        &self.start
    }

    #[getter]
    fn stop(&self) -> &Value {
        &self.stop
    }

    #[getter]
    fn step(&self) -> &Value {
        &self.step
    }
}
