//! The iterators over products, combinations and permutations. Each steps a vector of positions in its pools.

use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

iterator_class!(Product, Combinations, CombinationsWithReplacement, Permutations);

/// The positions that make the next tuple, until there is none.
#[derive(Trace)]
struct Positions(Locked<Option<Vec<usize>>>);

impl Positions {
    fn new(is_possible: bool, len: usize, position: impl Fn(usize) -> usize) -> PyResult<Positions> {
        let len = if is_possible { len } else { 0 };
        let positions = memory::collect(len, (0..len).map(position))?;
        Ok(Positions(Locked::new(is_possible.then_some(positions))))
    }

    /// Makes a tuple of the present positions, then lets `step` move them on and say whether it could.
    #[inline]
    fn advance(
        &self,
        make: impl FnOnce(&[usize]) -> PyResult<Ref<Tuple>>,
        step: impl FnOnce(&mut [usize]) -> bool,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        let mut state = self.0.lock(t);
        let Some(positions) = &mut *state else { return Ok(None) };
        let tuple = make(positions)?;
        if !step(positions) {
            *state = None;
        }
        Ok(Some(tuple.into()))
    }
}

fn pick(pool: &Tuple, positions: &[usize]) -> PyResult<Ref<Tuple>> {
    Tuple::new(positions.iter().map(|position| pool.items()[*position].clone()))
}

fn length(r: isize) -> PyResult<usize> {
    usize::try_from(r).map_err(|_| value_error("r must be non-negative"))
}

/// Gives every tuple of one item from each iterable, as nested loops would.
#[derive(Trace)]
#[class(name = "product", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Product {
    pools: Vec<Ref<Tuple>>,
    positions: Positions,
}

#[methods]
impl Product {
    fn __new__(
        class: &Ref<Type>,
        #[rest] iterables: &[Value],
        #[default(1)] repeat: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let repeat = usize::try_from(repeat).map_err(|_| value_error("repeat argument cannot be negative"))?;
        let len = iterables.len().checked_mul(repeat).filter(|len| *len <= isize::MAX as usize / size_of::<usize>());
        let len = len.ok_or_else(|| overflow_error("repeat argument too large"))?;
        let distinct = iterables.iter().take(len).map(|iterable| iterable.to_tuple(t)).collect::<PyResult<Vec<_>>>()?;
        let pools = memory::collect(len, distinct.iter().cycle().take(len).cloned())?;
        let positions = Positions::new(distinct.iter().all(|pool| !pool.items().is_empty()), len, |_| 0)?;
        Ref::with_class(class, Product { pools, positions })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let make = |positions: &[usize]| {
            Tuple::new(self.pools.iter().zip(positions).map(|(pool, position)| pool.items()[*position].clone()))
        };
        let step = |positions: &mut [usize]| {
            self.pools.iter().zip(positions).rev().any(|(pool, position)| {
                *position = if *position + 1 < pool.items().len() { *position + 1 } else { 0 };
                *position != 0
            })
        };
        self.positions.advance(make, step, t)
    }
}

#[derive(Trace)]
struct Choices {
    pool: Ref<Tuple>,
    positions: Positions,
    /// How far each position is at least past the one before: zero lets an item be chosen again.
    gap: usize,
}

impl Choices {
    fn new(iterable: &Value, r: isize, gap: usize, t: &mut Thread) -> PyResult<Choices> {
        let (pool, len) = (iterable.to_tuple(t)?, length(r)?);
        let is_possible = len == 0 || (len - 1) * gap < pool.items().len();
        Ok(Choices { pool, positions: Positions::new(is_possible, len, |place| place * gap)?, gap })
    }

    fn advance(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let step = |positions: &mut [usize]| {
            let highest = |place: usize| self.pool.items().len() - 1 - (positions.len() - 1 - place) * self.gap;
            let Some(place) = (0..positions.len()).rfind(|place| positions[*place] < highest(*place)) else {
                return false;
            };
            let first = positions[place] + 1;
            positions[place..].iter_mut().enumerate().for_each(|(nth, position)| *position = first + nth * self.gap);
            true
        };
        self.positions.advance(|positions| pick(&self.pool, positions), step, t)
    }
}

/// Gives every way to choose `r` of the items, each in the items' own order.
#[derive(Trace)]
#[class(name = "combinations", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Combinations(Choices);

#[methods]
impl Combinations {
    fn __new__(class: &Ref<Type>, #[named] iterable: &Value, r: isize, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Combinations(Choices::new(iterable, r, 1, t)?))
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.0.advance(t)
    }
}

/// Gives every way to choose `r` of the items when one may be chosen several times.
#[derive(Trace)]
#[class(name = "combinations_with_replacement", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct CombinationsWithReplacement(Choices);

#[methods]
impl CombinationsWithReplacement {
    fn __new__(class: &Ref<Type>, #[named] iterable: &Value, r: isize, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, CombinationsWithReplacement(Choices::new(iterable, r, 0, t)?))
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.0.advance(t)
    }
}

/// Gives every ordering of `r` of the items, or of all of them.
#[derive(Trace)]
#[class(name = "permutations", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Permutations {
    pool: Ref<Tuple>,
    len: usize,
    /// The chosen positions, and then the others in ascending order.
    positions: Positions,
}

/// Steps to the next ordering in dictionary order that differs within the first `len` places.
fn next_ordering(positions: &mut [usize], len: usize) -> bool {
    for place in (0..len).rev() {
        let (current, unused) = (positions[place], place + 1);
        let successor = unused + positions[unused..].partition_point(|position| *position < current);
        if successor < positions.len() {
            positions.swap(place, successor);
            return true;
        }
        positions[place..].rotate_left(1);
    }
    false
}

#[methods]
impl Permutations {
    fn __new__(
        class: &Ref<Type>,
        #[named] iterable: &Value,
        r: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let pool = iterable.to_tuple(t)?;
        let len = match r.0 {
            None => pool.items().len(),
            Some(r) if r.is_int() => length(r.convert(t)?)?,
            Some(_) => return Err(type_error("Expected int as r")),
        };
        let positions = Positions::new(len <= pool.items().len(), pool.items().len(), |place| place)?;
        Ref::with_class(class, Permutations { pool, len, positions })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let make = |positions: &[usize]| pick(&self.pool, &positions[..self.len]);
        self.positions.advance(make, |positions| next_ordering(positions, self.len), t)
    }
}
