//! The iterators that combine items, or iterables.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::ListIterator;
use pyweft_objects::prelude::*;
use pyweft_objects::{generic_class, iterator_class};

use super::next_or_release;

iterator_class!(Accumulate, Chain, StarMap, ZipLongest);
generic_class!(Chain);

/// Gives running totals, or the running results of another function of two arguments.
#[derive(Trace)]
#[class(name = "accumulate", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Accumulate {
    source: Value,
    function: Option<Value>,
    initial: Slot,
    total: Slot,
}

#[methods]
impl Accumulate {
    fn __new__(
        class: &Ref<Type>,
        #[named] iterable: &Value,
        func: Nullable<Value>,
        #[keyword_only] initial: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let source = iterable.get_iter(t)?;
        Ref::with_class(class, Accumulate { source, function: func.0, initial: initial.0.into(), total: Slot::empty() })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let item = match self.initial.take(t) {
            None => self.source.next_item(t)?,
            initial => initial,
        };
        let total = match (self.total.get(), item, &self.function) {
            (_, None, _) => return Ok(None),
            (None, Some(first), _) => first,
            (Some(total), Some(item), None) => total.binary(Operator::Add, &item, t)?,
            (Some(total), Some(item), Some(function)) => function.call2(&total, &item, t)?,
        };
        self.total.set(&total, t);
        Ok(Some(total))
    }
}

/// Gives the items of each iterable in turn.
#[derive(Trace)]
#[class(name = "chain", module = "itertools", subclassable, methods = [methods, iterator, generic])]
pub struct Chain {
    iterables: Slot,
    current: Slot,
}

#[methods]
impl Chain {
    /// (*iterables)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let iterables = Tuple::from_slice(args.for_new::<Self>(class, 0..=usize::MAX, t)?)?;
        Chain::from_iterable(class, iterables.as_value(), t)
    }

    /// A chain whose iterables come from an iterable, one at a time.
    #[class_method]
    fn from_iterable(class: &Ref<Type>, iterable: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Chain { iterables: Slot::new(iterable.get_iter(t)?), current: Slot::empty() })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            if let Some(current) = self.current.get() {
                let item = match current.exact::<ListIterator>() {
                    Some(items) if !t.is_stepping() => items.advance(),
                    _ => current.next_item(t)?,
                };
                if let Some(item) = item {
                    return Ok(Some(item));
                }
                self.current.take(t);
                t.poll()?;
            }
            let Some(iterable) = next_or_release(&self.iterables, t)? else { return Ok(None) };
            let iterator = iterable.get_iter(t).inspect_err(|_| drop(self.iterables.take(t)))?;
            self.current.set(iterator, t);
        }
    }
}

/// Calls a function with each item of an iterable as its arguments.
#[derive(Trace)]
#[class(name = "starmap", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct StarMap {
    function: Value,
    source: Value,
}

#[methods]
impl StarMap {
    /// (function, iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let args = args.for_new::<Self>(class, 2..=2, t)?;
        Ref::with_class(class, StarMap { function: args[0].clone(), source: args[1].get_iter(t)? })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.source.next_item(t)?.map(|args| self.function.call(args.to_tuple(t)?.items(), t)).transpose()
    }
}

/// Gives tuples of one item from each iterable until all have ended, with `fillvalue` for those that end early.
#[derive(Trace)]
#[class(name = "zip_longest", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct ZipLongest {
    sources: Vec<Slot>,
    filler: Value,
    has_failed: AtomicBool,
}

#[methods]
impl ZipLongest {
    fn __new__(
        class: &Ref<Type>,
        #[rest] iterables: &[Value],
        fillvalue: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let sources = iterables.iter().map(|iterable| iterable.get_iter(t).map(Slot::new)).collect::<PyResult<_>>()?;
        Ref::with_class(class, ZipLongest { sources, filler: fillvalue.0.into(), has_failed: false.into() })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.has_failed.load(Relaxed) {
            return Ok(None);
        }
        let (mut row, mut has_item) = (smallvec::SmallVec::<[Value; 4]>::new(), false);
        for source in &self.sources {
            let item = next_or_release(source, t).inspect_err(|_| self.has_failed.store(true, Relaxed))?;
            has_item |= item.is_some();
            row.push(item.unwrap_or_else(|| self.filler.clone()));
        }
        has_item.then(|| Tuple::new(row).map(Value::from)).transpose()
    }
}
