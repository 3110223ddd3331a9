//! The iterators that are built-in names: `enumerate`, `reversed`, `zip`, `map`, `filter` and that of `iter(f, end)`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use smallvec::SmallVec;

use super::tuple::{EXHAUSTED, reduce_iterator};
use crate::exceptions::{IndexError, StopIteration};
use crate::prelude::*;

crate::iterator_class!(Enumerate, Reversed, Zip, Map, Filter, CallableIterator);
crate::generic_class!(Enumerate);

/// Pairs each item of an iterable with a count, which begins at `start`.
#[derive(Trace)]
#[class(name = "enumerate", subclassable, methods = [methods, iterator, generic])]
pub struct Enumerate {
    source: Value,
    start: Value,
    pub(in crate::builtins) taken: AtomicU64,
}

impl Enumerate {
    pub const SOURCE_OFFSET: usize = std::mem::offset_of!(Enumerate, source);
    pub const START_OFFSET: usize = std::mem::offset_of!(Enumerate, start);
    pub const TAKEN_OFFSET: usize = std::mem::offset_of!(Enumerate, taken);

    pub fn source(&self) -> &Value {
        &self.source
    }

    #[inline]
    fn count_at(&self, taken: u64) -> PyResult<Value> {
        match self.start.as_small_int().and_then(|start| start.checked_add_unsigned(taken)) {
            Some(count) => Ok(count.into()),
            None => Ok((super::huge::copy(self.start.as_big().unwrap_or_default())? + taken).into()),
        }
    }

    /// The next count and item, for a loop that would only unpack them.
    #[inline]
    pub fn advance(&self, t: &mut Thread) -> PyResult<Option<(Value, Value)>> {
        let Some(item) = self.source.next_item(t)? else { return Ok(None) };
        // If this object is shared then so is its source.
        let taken = if self.source.is_shared() {
            self.taken.fetch_add(1, Relaxed)
        } else {
            let taken = self.taken.load(Relaxed);
            self.taken.store(taken + 1, Relaxed);
            taken
        };
        Ok(Some((self.count_at(taken)?, item)))
    }
}

#[methods]
impl Enumerate {
    fn __new__(
        class: &Ref<Type>,
        #[named] iterable: &Value,
        #[shown("0")] start: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let start = start.map_or(Ok(0.into()), |start| start.to_index(t))?;
        Ref::with_class(class, Enumerate { source: iterable.get_iter(t)?, start, taken: 0.into() })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        Ok(self.advance(t)?.map(Value::from))
    }

    fn __reduce__(this: &Ref<Self>) -> PyResult<Value> {
        Ok((this.as_value().class(), (&this.source, this.count_at(this.taken.load(Relaxed))?)).into())
    }
}

/// Goes through a sequence from its last item to its first.
#[derive(Trace)]
#[class(name = "reversed", subclassable, methods = [methods, iterator])]
pub struct Reversed {
    sequence: Value,
    /// Stepping back from zero wraps round to `EXHAUSTED`.
    pub(in crate::builtins) position: AtomicUsize,
}

#[methods]
impl Reversed {
    /// (sequence, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let sequence = &args.for_new::<Reversed>(class, 1..=1, t)?[0];
        match sequence.class_data().lookup(name!("__reversed__"), t) {
            Some(method) if !method.is_none() => method.call_as_method(sequence, Args::NONE, t),
            None if sequence.is_sequence(t) => {
                let position = sequence.len(t)?.wrapping_sub(1).into();
                Ref::with_class(class, Reversed { sequence: sequence.clone(), position }).map(Value::from)
            }
            _ => Err(type_error(format!("'{}' object is not reversible", sequence.type_name()))),
        }
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let position = self.position.load(Relaxed);
        if position == EXHAUSTED {
            return Ok(None);
        }
        let item = self.sequence.get_item(&position.into(), t);
        self.position.store(if item.is_ok() { position.wrapping_sub(1) } else { EXHAUSTED }, Relaxed);
        item.catch::<IndexError>()
    }

    fn __length_hint__(&self, t: &mut Thread) -> PyResult<usize> {
        let position = self.position.load(Relaxed);
        Ok(if position != EXHAUSTED && position < self.sequence.len(t)? { position + 1 } else { 0 })
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let reduced = reduce_iterator("reversed", &this.sequence, &this.position, Tuple::empty().into(), t)?;
        let mut parts = reduced.to_vec(t)?;
        parts[0] = this.as_value().class().into();
        Tuple::new(parts).map(Value::from)
    }

    fn __setstate__(&self, position: isize, t: &mut Thread) -> PyResult<()> {
        if self.position.load(Relaxed) != EXHAUSTED {
            self.position.store(position.clamp(-1, self.sequence.len(t)? as isize - 1) as usize, Relaxed);
        }
        Ok(())
    }
}

/// Iterators that advance together.
#[derive(Trace)]
struct Lockstep {
    sources: Vec<Value>,
    /// Whether it is an error for one to end before the others.
    is_strict: AtomicBool,
}

type Row = SmallVec<[Value; 4]>;

impl Lockstep {
    fn new(iterables: &[Value], is_strict: bool, t: &mut Thread) -> PyResult<Lockstep> {
        let sources = iterables.iter().map(|iterable| iterable.get_iter(t)).collect::<PyResult<_>>()?;
        Ok(Lockstep { sources, is_strict: is_strict.into() })
    }

    /// Adds an item of each to `row`, and says whether all had one.
    #[inline]
    fn advance(&self, row: &mut Row, function: &str, t: &mut Thread) -> PyResult<bool> {
        for source in &self.sources {
            match source.next_item(t)? {
                Some(item) => row.push(item),
                None if self.is_strict.load(Relaxed) => return self.check_ends(row.len(), function, t).map(|()| false),
                None => return Ok(false),
            }
        }
        Ok(!self.sources.is_empty())
    }

    #[cold]
    fn check_ends(&self, ended: usize, function: &str, t: &mut Thread) -> PyResult<()> {
        let mismatch = |index: usize, how: &str| {
            let earlier = if index == 1 { " 1".to_owned() } else { format!("s 1-{index}") };
            Err(value_error(format!("{function}() argument {} is {how} than argument{earlier}", index + 1)))
        };
        if ended > 0 {
            return mismatch(ended, "shorter");
        }
        for (index, source) in self.sources.iter().enumerate().skip(1) {
            if source.next_item(t)?.is_some() {
                return mismatch(index, "longer");
            }
        }
        Ok(())
    }

    fn reduce(&self, this: &Value, leading: &[Value]) -> PyResult<Value> {
        let args = Tuple::concatenate(leading, &self.sources)?;
        Ok(if self.is_strict.load(Relaxed) { (this.class(), args, true).into() } else { (this.class(), args).into() })
    }
}

/// Gives tuples of one item from each iterable, until one of them ends. With `strict`, all must end together.
///
/// ```text
/// >>> list(zip('xy', [1, 2, 3]))
/// [('x', 1), ('y', 2)]
/// ```
#[derive(Trace)]
#[class(name = "zip", subclassable, methods = [methods, iterator])]
pub struct Zip(Lockstep);

impl Zip {
    #[inline(always)]
    pub fn gives_pairs(&self) -> bool {
        self.0.sources.len() == 2
    }

    /// The next two items, for a loop that would only unpack them.
    #[inline]
    pub fn next_pair(&self, t: &mut Thread) -> PyResult<Option<(Value, Value)>> {
        let mut next = |index: usize| match self.0.sources[index].next_item(t)? {
            None if self.0.is_strict.load(Relaxed) => self.0.check_ends(index, "zip", t).map(|()| None),
            item => Ok(item),
        };
        let Some(first) = next(0)? else { return Ok(None) };
        Ok(next(1)?.map(|second| (first, second)))
    }
}

#[methods]
impl Zip {
    fn __new__(
        class: &Ref<Type>,
        #[rest] iterables: &[Value],
        #[default(false)] strict: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Zip(Lockstep::new(iterables, strict, t)?))
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.gives_pairs() {
            return Ok(self.next_pair(t)?.map(Value::from));
        }
        let mut row = Row::new();
        self.0.advance(&mut row, "zip", t)?.then(|| Tuple::new(row).map(Value::from)).transpose()
    }

    fn __reduce__(this: &Ref<Self>) -> PyResult<Value> {
        this.0.reduce(this.as_value(), &[])
    }

    fn __setstate__(&self, is_strict: bool) {
        self.0.is_strict.store(is_strict, Relaxed);
    }
}

/// Calls a function with one item from each iterable, until one of them ends. With `strict`, all must end together.
#[derive(Trace)]
#[class(name = "map", subclassable, methods = [methods, iterator])]
pub struct Map {
    function: Value,
    arguments: Lockstep,
}

#[methods]
impl Map {
    /// (function, iterable, /, *iterables, strict=False)
    fn __new__(
        class: &Ref<Type>,
        #[rest] args: &[Value],
        #[default(false)] strict: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let [function, _, ..] = args else { return Err(type_error("map() must have at least two arguments.")) };
        Ref::with_class(class, Map { function: function.clone(), arguments: Lockstep::new(&args[1..], strict, t)? })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if let [source] = &self.arguments.sources[..] {
            return source.next_item(t)?.map(|item| self.function.call1(&item, t)).transpose();
        }
        let mut row = Row::new();
        self.arguments.advance(&mut row, "map", t)?.then(|| self.function.call(&row, t)).transpose()
    }

    fn __reduce__(this: &Ref<Self>) -> PyResult<Value> {
        this.arguments.reduce(this.as_value(), std::slice::from_ref(&this.function))
    }

    fn __setstate__(&self, is_strict: bool) {
        self.arguments.is_strict.store(is_strict, Relaxed);
    }
}

/// Gives the items for which a function returns something true, or with `None` those that are true themselves.
#[derive(Trace)]
#[class(name = "filter", subclassable, methods = [methods, iterator])]
pub struct Filter {
    predicate: Value,
    source: Value,
}

impl Filter {
    /// The next item of `source` on which the verdict is `wanted`.
    #[inline]
    pub fn find(predicate: &Value, source: &Value, wanted: bool, t: &mut Thread) -> PyResult<Option<Value>> {
        while let Some(item) = source.next_item(t)? {
            let verdict = if predicate.is_none() { item.is_true(t)? } else { predicate.call1(&item, t)?.is_true(t)? };
            if verdict == wanted {
                return Ok(Some(item));
            }
            t.poll()?;
        }
        Ok(None)
    }
}

#[methods]
impl Filter {
    /// (function, iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let args = args.for_new::<Filter>(class, 2..=2, t)?;
        Ref::with_class(class, Filter { predicate: args[0].clone(), source: args[1].get_iter(t)? })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        Filter::find(&self.predicate, &self.source, true, t)
    }

    fn __reduce__(this: &Ref<Self>) -> Value {
        (this.as_value().class(), (&this.predicate, &this.source)).into()
    }
}

#[derive(Trace)]
#[class(name = "callable_iterator", methods = [methods, iterator])]
pub struct CallableIterator {
    /// Empty once the sentinel has come.
    function: Slot,
    sentinel: Value,
}

impl CallableIterator {
    pub fn new(function: Value, sentinel: Value) -> Ref<CallableIterator> {
        Ref::new(CallableIterator { function: Slot::new(function), sentinel })
    }
}

#[methods]
impl CallableIterator {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(function) = self.function.get() else { return Ok(None) };
        match function.call0(t).catch::<StopIteration>()? {
            Some(item) if !self.function.is_empty() && !self.sentinel.equals(&item, t)? => Ok(Some(item)),
            _ => {
                self.function.take(t);
                Ok(None)
            }
        }
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let iter = t.builtin("iter")?;
        Ok(match self.function.get() {
            Some(function) => (iter, (function, &self.sentinel)).into(),
            None => (iter, (Tuple::empty(),)).into(),
        })
    }
}
