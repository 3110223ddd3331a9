//! The iterators that give some of another's items.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyweft_objects::builtins::Filter;
use pyweft_objects::exceptions::{Exception, OverflowError};
use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

use super::next_or_release;

iterator_class!(Compress, DropWhile, TakeWhile, FilterFalse, IteratorSlice);

/// Gives the items of `data` whose counterparts in `selectors` are true.
#[derive(Trace)]
#[class(name = "compress", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Compress {
    data: Value,
    selectors: Value,
}

#[methods]
impl Compress {
    fn __new__(class: &Ref<Type>, #[named] data: &Value, selectors: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Compress { data: data.get_iter(t)?, selectors: selectors.get_iter(t)? })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        while let Some(item) = self.data.next_item(t)?
            && let Some(selector) = self.selectors.next_item(t)?
        {
            if selector.is_true(t)? {
                return Ok(Some(item));
            }
            t.poll()?;
        }
        Ok(None)
    }
}

#[derive(Trace)]
struct Tested {
    predicate: Value,
    source: Value,
    has_failed: AtomicBool,
}

impl Tested {
    fn new<T: Class>(class: &Type, args: Args<'_>, t: &mut Thread) -> PyResult<Tested> {
        let args = args.for_new::<T>(class, 2..=2, t)?;
        Ok(Tested { predicate: args[0].clone(), source: args[1].get_iter(t)?, has_failed: false.into() })
    }

    /// Whether the predicate has held for every item, this one included.
    fn still_holds(&self, item: &Value, t: &mut Thread) -> PyResult<bool> {
        let holds = !self.has_failed.load(Relaxed) && self.predicate.call1(item, t)?.is_true(t)?;
        if !holds {
            self.has_failed.store(true, Relaxed);
        }
        Ok(holds)
    }
}

/// Gives every item from the first for which the predicate is false.
#[derive(Trace)]
#[class(name = "dropwhile", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct DropWhile(Tested);

#[methods]
impl DropWhile {
    /// (predicate, iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, DropWhile(Tested::new::<Self>(class, args, t)?))
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            match self.0.source.next_item(t)? {
                Some(item) if self.0.still_holds(&item, t)? => t.poll()?,
                item => return Ok(item),
            }
        }
    }
}

/// Gives the items before the first for which the predicate is false.
#[derive(Trace)]
#[class(name = "takewhile", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct TakeWhile(Tested);

#[methods]
impl TakeWhile {
    /// (predicate, iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, TakeWhile(Tested::new::<Self>(class, args, t)?))
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.0.has_failed.load(Relaxed) {
            return Ok(None);
        }
        let Some(item) = self.0.source.next_item(t)? else { return Ok(None) };
        Ok(self.0.still_holds(&item, t)?.then_some(item))
    }
}

/// Gives the items for which a function returns something false, or with `None` those that are false themselves.
#[derive(Trace)]
#[class(name = "filterfalse", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct FilterFalse(Tested);

#[methods]
impl FilterFalse {
    /// (function, iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ref::with_class(class, FilterFalse(Tested::new::<Self>(class, args, t)?))
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        Filter::find(&self.0.predicate, &self.0.source, false, t)
    }
}

/// Gives the items that `[stop]` or `[start:stop:step]` would pick from a list.
#[derive(Trace)]
#[class(name = "islice", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct IteratorSlice {
    source: Slot,
    taken: AtomicUsize,
    /// The position of the next item to give.
    wanted: AtomicUsize,
    stop: usize,
    step: usize,
}

/// `None` if it is not a size.
fn bound(value: Option<&Value>, default: usize, t: &mut Thread) -> PyResult<Option<usize>> {
    let Some(value) = value.filter(|value| !value.is_none()) else { return Ok(Some(default)) };
    Ok(value.to_isize::<OverflowError>(t).catch::<Exception>()?.and_then(|number| usize::try_from(number).ok()))
}

#[methods]
impl IteratorSlice {
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let args = args.for_new::<Self>(class, 2..=4, t)?;
        let (start, stop) = if args.len() == 2 { (None, args.get(1)) } else { (args.get(1), args.get(2)) };
        let out_of_range =
            |what: &str| value_error(format!("{what} for islice() must be None or an integer: 0 <= x <= sys.maxsize."));
        let stop = bound(stop, usize::MAX, t)?.ok_or_else(|| out_of_range("Stop argument"))?;
        let start = bound(start, 0, t)?.ok_or_else(|| out_of_range("Indices"))?;
        let step = bound(args.get(3), 1, t)?.filter(|step| *step > 0);
        let step = step.ok_or_else(|| value_error("Step for islice() must be a positive integer or None."))?;
        let source = Slot::new(args[0].get_iter(t)?);
        Ref::with_class(class, IteratorSlice { source, taken: 0.into(), wanted: start.into(), stop, step })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            let (taken, wanted) = (self.taken.load(Relaxed), self.wanted.load(Relaxed));
            if taken >= wanted && taken >= self.stop {
                self.source.take(t);
            }
            let Some(item) = next_or_release(&self.source, t)? else { return Ok(None) };
            self.taken.store(self.taken.load(Relaxed) + 1, Relaxed);
            if taken >= wanted {
                self.wanted.store(wanted.saturating_add(self.step).min(self.stop), Relaxed);
                return Ok(Some(item));
            }
            t.poll()?;
        }
    }
}
