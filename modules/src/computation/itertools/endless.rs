//! The iterators that need never end.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::Complex;
use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

iterator_class!(Count, Cycle, Repeat);

/// Counts from `start` by `step`. Threads that share one never get the same number.
#[derive(Trace)]
#[class(name = "count", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Count {
    next: Locked<Value>,
    step: Value,
}

fn is_number(value: &Value, t: &mut Thread) -> bool {
    let conversions = [name!("__index__"), name!("__int__"), name!("__float__")];
    value.is_a::<Complex>() || conversions.into_iter().any(|conversion| value.has_special(conversion, t))
}

#[methods]
impl Count {
    /// (start=0, step=1)
    fn __new__(
        class: &Ref<Type>,
        #[named] start: Option<Value>,
        step: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let (start, step) = (start.unwrap_or(0.into()), step.unwrap_or(1.into()));
        if !is_number(&start, t) || !is_number(&step, t) {
            return Err(type_error("a number is required"));
        }
        let start = if start.is_int() && step.as_i64() == Some(1) { start.to_index(t)? } else { start };
        Ref::with_class(class, Count { next: Locked::new(start), step })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            let mut next = self.next.lock(t);
            if let (Some(number), Some(step)) = (next.as_small_int(), self.step.as_small_int()) {
                return Ok(Some(std::mem::replace(&mut *next, (number + step).into())));
            }
            let current = next.clone();
            drop(next);
            let following = current.binary(Operator::Add, &self.step, t)?;
            let mut next = self.next.lock(t);
            if next.is(&current) {
                *next = following;
                return Ok(Some(current));
            }
        }
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let (mut text, next) = (TextBuf::new(), this.next.lock(t).clone());
        write!(text, "{}(", this.as_value().class().name());
        let step = (this.step.as_i64() != Some(1)).then(|| this.step.clone());
        text.push_reprs([next].into_iter().chain(step), t)?;
        text.push(")");
        Ok(text)
    }
}

/// Gives the items of an iterable, and then the same items again for ever.
#[derive(Trace)]
#[class(name = "cycle", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Cycle {
    source: Slot,
    seen: Ref<List>,
    pub(super) position: AtomicUsize,
}

#[methods]
impl Cycle {
    /// (iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let source = args.for_new::<Self>(class, 1..=1, t)?[0].get_iter(t)?;
        Ref::with_class(class, Cycle { source: Slot::new(source), seen: List::empty(), position: 0.into() })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if let Some(source) = self.source.get() {
            if let Some(item) = source.next_item(t)? {
                return self.seen.push(&item, t).map(|()| Some(item));
            }
            self.source.take(t);
        }
        let position = self.position.load(Relaxed);
        self.position.store(if position + 1 < self.seen.len() { position + 1 } else { 0 }, Relaxed);
        Ok(self.seen.get(position))
    }
}

/// Gives one object so many times, or for ever.
#[derive(Trace)]
#[class(name = "repeat", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Repeat {
    object: Value,
    pub(super) remaining: Option<AtomicUsize>,
}

#[methods]
impl Repeat {
    fn __new__(class: &Ref<Type>, #[named] object: Value, times: Option<isize>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Repeat { object, remaining: times.map(|times| (times.max(0) as usize).into()) })
    }

    fn __next__(&self) -> PyResult<Option<Value>> {
        if let Some(remaining) = &self.remaining {
            let Some(fewer) = remaining.load(Relaxed).checked_sub(1) else { return Ok(None) };
            remaining.store(fewer, Relaxed);
        }
        Ok(Some(self.object.clone()))
    }

    fn __length_hint__(&self) -> PyResult<usize> {
        self.remaining.as_ref().map(|count| count.load(Relaxed)).ok_or_else(|| type_error("len() of unsized object"))
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        write!(text, "{}(", this.as_value().class().name());
        let remaining = this.remaining.as_ref().map(|count| count.load(Relaxed).into());
        text.push_reprs([this.object.clone()].into_iter().chain(remaining), t)?;
        text.push(")");
        Ok(text)
    }
}
