//! The iterators over a range: one in machine words, and one for any size.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::{Range, big};
use crate::builtins::huge;
use crate::prelude::*;

/// Iterates over `length` items. All three are exact ints.
#[inline]
pub(super) fn over(start: &Value, step: &Value, length: &Value) -> Value {
    match (start.as_i64(), step.as_i64(), length.as_i64()) {
        (Some(start), Some(step), Some(length))
            if step.checked_mul(length).and_then(|span| span.checked_add(start)).is_some() =>
        {
            Value::new(RangeIterator { index: 0.into(), length, start, step })
        }
        _ => Value::new(LongRangeIterator { rest: Locked::new((start.clone(), length.clone())), step: step.clone() }),
    }
}

/// Pickles an iterator as a new one over what it has left.
fn reduce(start: Value, stop: Value, step: Value, t: &mut Thread) -> PyResult<Value> {
    Ok((t.builtin("iter")?, (Value::new(Range::new(start, stop, step, t)?),), ()).into())
}

/// Iterates over a range.
// Threads that share one may see an item twice, but never one that is not in the range.
#[derive(Trace)]
#[class(name = "range_iterator", methods)]
pub struct RangeIterator {
    pub(in crate::builtins) index: AtomicI64,
    length: i64,
    start: i64,
    step: i64,
}

impl RangeIterator {
    pub const INDEX_OFFSET: usize = std::mem::offset_of!(RangeIterator, index);
    pub const LENGTH_OFFSET: usize = std::mem::offset_of!(RangeIterator, length);
    pub const START_OFFSET: usize = std::mem::offset_of!(RangeIterator, start);
    pub const STEP_OFFSET: usize = std::mem::offset_of!(RangeIterator, step);

    #[inline(always)]
    pub fn advance(&self) -> Option<i64> {
        let index = self.index.load(Relaxed);
        (index < self.length).then(|| {
            self.index.store(index + 1, Relaxed);
            self.item(index)
        })
    }

    /// As `advance`, if there is a next item and it is an inline integer.
    #[inline(always)]
    pub fn advance_inline(&self) -> Option<crate::Immediate> {
        let index = Some(self.index.load(Relaxed)).filter(|index| *index < self.length)?;
        crate::Immediate::int(self.item(index)).inspect(|_| self.index.store(index + 1, Relaxed))
    }

    #[inline(always)]
    pub fn is_exhausted(&self) -> bool {
        self.index.load(Relaxed) >= self.length
    }

    #[inline(always)]
    fn item(&self, index: i64) -> i64 {
        self.start.wrapping_add(index.wrapping_mul(self.step))
    }
}

#[methods]
impl RangeIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self) -> PyResult<Option<Value>> {
        Ok(self.advance().map(Value::from))
    }

    fn __length_hint__(&self) -> i64 {
        self.length - self.index.load(Relaxed)
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        reduce(self.item(self.index.load(Relaxed)).into(), self.item(self.length).into(), self.step.into(), t)
    }

    /// Skips this many items.
    fn __setstate__(&self, state: i64) {
        self.index.store(self.index.load(Relaxed).saturating_add(state.max(0)).min(self.length), Relaxed);
    }
}

/// Iterates over a range of large integers.
#[derive(Trace)]
#[class(name = "longrange_iterator", methods)]
struct LongRangeIterator {
    /// The next item, and how many are left.
    rest: Locked<(Value, Value)>,
    step: Value,
}

#[methods]
impl LongRangeIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let mut rest = self.rest.lock(t);
        if rest.1.as_small_int() == Some(0) {
            return Ok(None);
        }
        let (next, left, step) = (big(&rest.0), big(&rest.1), big(&self.step));
        huge::check_copies(2, &[&next, &left, &step])?;
        let following = ((&*next + &*step).into(), (&*left - IBig::ONE).into());
        Ok(Some(std::mem::replace(&mut *rest, following).0))
    }

    fn __length_hint__(&self, t: &mut Thread) -> Value {
        self.rest.lock(t).1.clone()
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let (next, left) = self.rest.lock(t).clone();
        let stop = left.binary(Operator::Multiply, &self.step, t)?.binary(Operator::Add, &next, t)?;
        reduce(next, stop, self.step.clone(), t)
    }

    /// Skips this many items.
    fn __setstate__(&self, state: &Value, t: &mut Thread) -> PyResult<()> {
        if !state.is_exactly::<Int>() {
            return Err(type_error(format!("state must be an int, not {}", state.class().dotted_name())));
        }
        let (next, left) = self.rest.lock(t).clone();
        let skipped = Value::from(huge::copy(big(state).max(Default::default()).min(big(&left)))?);
        let next = skipped.binary(Operator::Multiply, &self.step, t)?.binary(Operator::Add, &next, t)?;
        let left = left.binary(Operator::Subtract, &skipped, t)?;
        *self.rest.lock(t) = (next, left);
        Ok(())
    }
}
