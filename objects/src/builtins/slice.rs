//! `slice`, and how a subscript turns into positions in a sequence.

use std::ops::Range;

use super::tuple::hash_items;
use crate::exceptions::IndexError;
use crate::prelude::*;

/// slice(stop) or slice(start, stop, step)
///
/// The bounds and the step of a subscript such as `items[start:stop:step]`.
#[derive(Trace)]
#[class(name = "slice", immutable, methods = [methods, comparisons])]
pub struct Slice {
    pub start: Value,
    pub stop: Value,
    pub step: Value,
}

/// A slice as numbers, before the length is known. `__index__` may change the length, so it is read afterwards.
#[derive(Clone, Copy)]
pub struct SliceBounds {
    pub start: isize,
    pub stop: isize,
    pub step: isize,
}

/// The positions that a slice picks from a sequence of some length.
#[derive(Clone, Copy)]
pub struct SliceIndices {
    pub start: isize,
    pub stop: isize,
    pub step: isize,
    pub count: usize,
}

/// A parameter that is one end of a search, as in `list.index`. One that is too large is clamped.
#[derive(Clone, Copy)]
pub struct SliceIndex(pub isize);

/// What stands between the brackets after a sequence.
pub enum Subscript {
    Index(isize),
    Slice(SliceBounds),
}

fn has_index(value: &Value, t: &mut Thread) -> bool {
    value.is_int() || value.has_special(name!("__index__"), t)
}

fn not_a_bound() -> Raised {
    type_error("slice indices must be integers or None or have an __index__ method")
}

impl Slice {
    #[inline]
    pub fn new(start: Value, stop: Value, step: Value) -> Ref<Slice> {
        Ref::new(Slice { start, stop, step })
    }

    /// One part of a slice, clamped, or `default` for `None`.
    #[inline(always)]
    pub fn bound(value: &Value, default: isize, t: &mut Thread) -> PyResult<isize> {
        match value.as_small_int() {
            Some(number) => Ok(number as isize),
            None if value.is_none() => Ok(default),
            None if has_index(value, t) => value.to_clamped_isize(t),
            None => Err(not_a_bound()),
        }
    }

    #[inline]
    pub fn bounds(&self, t: &mut Thread) -> PyResult<SliceBounds> {
        SliceBounds::of(&self.start, &self.stop, &self.step, t)
    }

    /// For a sequence whose length cannot change. Others use [`Slice::bounds`], then [`SliceBounds::within`].
    #[inline]
    pub fn indices(&self, len: usize, t: &mut Thread) -> PyResult<SliceIndices> {
        Ok(self.bounds(t)?.within(len))
    }

    /// Start, stop and step for a sequence of any length.
    pub fn big_indices(&self, len: &IBig, t: &mut Thread) -> PyResult<(IBig, IBig, IBig)> {
        let mut number = |value: &Value| match value {
            _ if value.is_none() => Ok(None),
            _ if has_index(value, t) => value.to_big(t).map(Some),
            _ => Err(not_a_bound()),
        };
        let step = number(&self.step)?.unwrap_or(IBig::ONE);
        if step == IBig::ZERO {
            return Err(value_error("slice step cannot be zero"));
        }
        let is_backward = step < IBig::ZERO;
        let (lowest, highest) = if is_backward { (IBig::NEG_ONE, len - IBig::ONE) } else { (IBig::ZERO, len.clone()) };
        let clamp = |bound: IBig| match bound < IBig::ZERO {
            true => (bound + len).max(lowest.clone()),
            false => bound.min(highest.clone()),
        };
        let (first, last) = if is_backward { (&highest, &lowest) } else { (&lowest, &highest) };
        let start = number(&self.start)?.map_or_else(|| first.clone(), clamp);
        let stop = number(&self.stop)?.map_or_else(|| last.clone(), clamp);
        Ok((start, stop, step))
    }

    fn parts(&self) -> [Value; 3] {
        [self.start.clone(), self.stop.clone(), self.step.clone()]
    }
}

impl SliceBounds {
    #[inline]
    pub fn of(start: &Value, stop: &Value, step: &Value, t: &mut Thread) -> PyResult<SliceBounds> {
        let step = Slice::bound(step, 1, t)?.max(-isize::MAX);
        if step == 0 {
            return Err(value_error("slice step cannot be zero"));
        }
        let whole = SliceBounds::whole(step);
        Ok(SliceBounds { start: Slice::bound(start, whole.start, t)?, stop: Slice::bound(stop, whole.stop, t)?, step })
    }

    /// The bounds, if each is `None` or an inline integer, and the step is not zero.
    #[inline(always)]
    pub fn of_inline([start, stop, step]: [crate::Raw; 3]) -> Option<SliceBounds> {
        let bound = |given: crate::Raw, default: isize| match given {
            crate::Raw::NONE => Some(default),
            number => number.is_int().then(|| number.int() as isize),
        };
        let whole = SliceBounds::whole(bound(step, 1).filter(|step| *step != 0)?);
        Some(SliceBounds { start: bound(start, whole.start)?, stop: bound(stop, whole.stop)?, ..whole })
    }

    /// `[::step]`
    #[inline(always)]
    pub fn whole(step: isize) -> SliceBounds {
        let (start, stop) = if step < 0 { (isize::MAX, isize::MIN) } else { (0, isize::MAX) };
        SliceBounds { start, stop, step }
    }

    #[inline(always)]
    pub fn within(self, len: usize) -> SliceIndices {
        let (len, step) = (len as isize, self.step);
        let lowest = -isize::from(step < 0);
        let clamp = |bound: isize| if bound < 0 { (bound + len).max(lowest) } else { bound.min(len + lowest) };
        let (start, stop) = (clamp(self.start), clamp(self.stop));
        let distance = if step < 0 { start - stop } else { stop - start }.max(0) as usize;
        let count = if step.unsigned_abs() == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
        SliceIndices { start, stop, step, count }
    }
}

impl SliceIndices {
    /// The positions as a range, if the step is one.
    #[inline]
    pub fn as_range(self) -> Option<Range<usize>> {
        (self.step == 1).then(|| self.start as usize..self.start as usize + self.count)
    }

    #[inline]
    pub fn positions(self) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator + Clone {
        (0..self.count).map(move |nth| self.position(nth))
    }

    #[inline(always)]
    pub fn position(self, nth: usize) -> usize {
        (self.start + nth as isize * self.step) as usize
    }

    /// The same positions, lowest first.
    pub fn ascending(self) -> SliceIndices {
        match self.positions().next_back() {
            Some(last) if self.step < 0 => {
                SliceIndices { start: last as isize, stop: self.start + 1, step: -self.step, count: self.count }
            }
            _ => self,
        }
    }
}

impl SliceIndex {
    /// Counted from the end if negative, and never before the start. It may lie past the end.
    pub fn from_start(self, len: usize) -> usize {
        (if self.0 < 0 { (self.0 + len as isize).max(0) } else { self.0 }) as usize
    }
}

impl FromArg<'_> for SliceIndex {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        if !has_index(value, t) {
            return Err(type_error("slice indices must be integers or have an __index__ method"));
        }
        value.to_clamped_isize(t).map(SliceIndex)
    }
}

impl Subscript {
    /// `sequence` is what the error calls the container, such as "list".
    #[inline(always)]
    pub fn of(key: &Value, sequence: &str, t: &mut Thread) -> PyResult<Subscript> {
        match key.as_small_int() {
            Some(index) => Ok(Subscript::Index(index as isize)),
            None => Subscript::of_object(key, sequence, t),
        }
    }

    fn of_object(key: &Value, sequence: &str, t: &mut Thread) -> PyResult<Subscript> {
        if let Some(slice) = key.exact::<Slice>() {
            slice.bounds(t).map(Subscript::Slice)
        } else if has_index(key, t) {
            key.to_isize::<IndexError>(t).map(Subscript::Index)
        } else {
            Err(type_error(format!("{sequence} indices must be integers or slices, not {}", key.type_name())))
        }
    }

    /// The position that an index stands for, if it is in range.
    #[inline(always)]
    pub fn position(index: isize, len: usize) -> Option<usize> {
        Some((if index < 0 { index + len as isize } else { index }) as usize).filter(|position| *position < len)
    }
}

#[methods]
impl Slice {
    fn __new__(_: &Ref<Type>, first: Value, stop: Option<Value>, step: Option<Value>) -> Ref<Slice> {
        match stop {
            Some(stop) => Slice::new(first, stop, step.into()),
            None => Slice::new(Value::NONE, first, Value::NONE),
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

    /// The start, stop and step that this slice has in a sequence of the given length.
    #[rename("indices")]
    fn indices_for(&self, length: IBig, t: &mut Thread) -> PyResult<(IBig, IBig, IBig)> {
        if length < IBig::ZERO {
            return Err(value_error("length should not be negative"));
        }
        self.big_indices(&length, t)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        text.push("slice(");
        text.push_reprs(self.parts(), t)?;
        text.push(")");
        Ok(text)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        hash_items(&self.parts(), 0, t)
    }

    fn __reduce__(&self) -> Value {
        (Slice::class(), Tuple::of(self.parts())).into()
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.exact::<Slice>(), other.exact::<Slice>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    Tuple::of(this.parts()).compare_to(&Tuple::of(other.parts()), comparison, t)
}

crate::comparisons!(Slice, compare);
