//! Iteration.

use std::slice::from_ref;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::builtins::{ListIterator, Part, Range, TupleIterator};
use crate::exceptions::{IndexError, StopIteration};
use crate::native::Builtin;
use crate::prelude::*;
use crate::thread::{Access, Role};

impl Raised {
    /// The end of an iteration, if this is a `StopIteration`.
    #[cold]
    pub fn end_if_stopped(self) -> PyResult<Option<Value>> {
        if self.is::<StopIteration>() { Ok(None) } else { Err(self) }
    }
}

impl Value {
    /// Whether `iter` would try to iterate over it.
    pub fn is_iterable(&self, t: &mut Thread) -> bool {
        self.has_special(name!("__iter__"), t) || self.is_sequence(t)
    }

    pub fn is_iterator(&self, t: &mut Thread) -> bool {
        self.has_special(name!("__next__"), t)
    }

    /// `iter(self)`.
    pub fn get_iter(&self, t: &mut Thread) -> PyResult<Value> {
        if let Some(list) = self.exact::<List>() {
            return Ok(ListIterator::new(list.clone()).into());
        } else if let Some(tuple) = self.exact::<Tuple>() {
            return Ok(TupleIterator::new(tuple.clone()).into());
        } else if let Some(range) = self.exact::<Range>() {
            return Ok(range.iterator());
        } else if let Some(dict) = self.exact::<Dict>() {
            return Ok(Part::Key.forwards(dict));
        } else if let Some(iter) = self.class_data().shortcuts().and_then(|native| native.iter) {
            t.check_stack("")?;
            return iter.payload().call(Args::positional_only(from_ref(self)), t);
        }
        match self.class_data().lookup(name!("__iter__"), t) {
            Some(method) if !method.is_none() => {
                let iterator = method.call_as_method(self, Args::NONE, t)?;
                if !iterator.is_iterator(t) {
                    return Err(type_error(format!("iter() returned non-iterator of type '{}'", iterator.type_name())));
                }
                Ok(iterator)
            }
            None if self.is_sequence(t) => {
                Ok(Value::new(SequenceIterator { sequence: Slot::new(self), index: 0.into() }))
            }
            _ => Err(type_error(format!("'{}' object is not iterable", self.type_name()))),
        }
    }

    /// `next(self)`, with `None` for the end. It does not poll.
    #[inline(always)]
    pub fn next_item(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.next_item_or_stop(t).or_else(Raised::end_if_stopped)
    }

    /// As `next_item`, but lets through the `StopIteration` of an iterator that really raises one.
    #[inline(always)]
    pub fn next_item_or_stop(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if t.attachment.has_stack_room() { self.next_item_in_loop(t) } else { self.next_by_method(t) }
    }

    /// As `next_item_or_stop`, for the eval loop, which has checked the stack.
    #[inline(always)]
    pub fn next_item_in_loop(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        match self.class_data().known_shortcuts().and_then(|native| native.next) {
            Some(next) if !t.is_stepping() => next(self, t),
            _ => self.next_by_method(t),
        }
    }

    fn next_by_method(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        t.observe_object(self, || Access::Write);
        self.class_data().shortcuts();
        let Some(method) = self.class_data().lookup(name!("__next__"), t) else {
            return Err(type_error(format!("'{}' object is not an iterator", self.type_name())));
        };
        match method
            .downcast::<Builtin>()
            .filter(|method| method.receiver.is_none())
            .and_then(|method| Some((method.definition.signature, method.definition.next?)))
        {
            Some((signature, next)) => {
                t.check_stack("")?;
                let mut item = None;
                let advance = |_: Args<'_>, t: &mut Thread| next(self, t).map(|found| item = found).map(Value::from);
                t.call_native(signature, Role::Call, Args::positional_only(from_ref(self)), advance)?;
                Ok(item)
            }
            None => method.call_as_method(self, Args::NONE, t).map(Some),
        }
    }

    /// Starts a native loop over the items.
    #[inline]
    pub fn iterate(&self, t: &mut Thread) -> PyResult<Iter> {
        let is_plain = self.exact::<List>().is_some() || self.exact::<Tuple>().is_some();
        Ok(if is_plain {
            Iter { source: self.clone(), index: Some(0) }
        } else {
            Iter::from_iterator(self.get_iter(t)?)
        })
    }

    /// All the items.
    pub fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        // CPython copies only a list in one step here, and iterates over any other container.
        let is_walked = t.splits_operations() && !self.is_exactly::<List>();
        if !is_walked && let Some(items) = self.plain_items(t)? {
            return Ok(items);
        }
        let (mut items, mut all) = (self.iterate(t)?, Vec::with_capacity(16));
        while let Some(item) = items.next(t)? {
            memory::push(&mut all, item)?;
        }
        Ok(all)
    }

    /// `tuple(self)`.
    pub fn to_tuple(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        match (self.exact::<Tuple>(), self.exact::<List>()) {
            (Some(tuple), _) => Ok(tuple.clone()),
            (_, Some(list)) => t.in_steps(|t| Tuple::from_slice(&list.lock_for(Access::Read, t)?)),
            _ => t.in_steps(|t| Tuple::new(self.to_vec(t)?)),
        }
    }
}

/// A native loop over an iterable, which polls between items.
#[derive(Trace)]
pub struct Iter {
    source: Value,
    /// For a plain list or tuple, which needs no iterator.
    index: Option<usize>,
}

impl Iter {
    pub fn from_iterator(iterator: Value) -> Iter {
        Iter { source: iterator, index: None }
    }

    #[inline(always)]
    pub fn next(&mut self, t: &mut Thread) -> PyResult<Option<Value>> {
        t.poll()?;
        let Some(index) = self.index else { return self.source.next_item(t) };
        self.index = Some(index + 1);
        Ok(match self.source.exact::<List>() {
            Some(list) => list.get(index),
            None => self.source.exact::<Tuple>().and_then(|tuple| tuple.items().get(index).cloned()),
        })
    }
}

/// Iterates over something that has only `__getitem__`.
#[derive(Trace)]
#[class(name = "iterator", methods)]
pub struct SequenceIterator {
    sequence: Slot,
    index: AtomicIsize,
}

#[methods]
impl SequenceIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(sequence) = self.sequence.get() else { return Ok(None) };
        let index = self.index.load(Relaxed);
        let following = index.checked_add(1).ok_or_else(|| overflow_error("iter index too large"))?;
        let item = sequence.get_item(&index.into(), t).catch::<IndexError>().catch::<StopIteration>()?.flatten();
        match item {
            Some(_) => self.index.store(following, Relaxed),
            None => drop(self.sequence.take(t)),
        }
        Ok(item)
    }

    fn __length_hint__(&self, t: &mut Thread) -> PyResult<Value> {
        let Some(sequence) = self.sequence.get() else { return Ok(0.into()) };
        Ok(sequence
            .try_len(t)?
            .map_or(Value::NOT_IMPLEMENTED, |len| len.saturating_sub(self.index.load(Relaxed) as usize).into()))
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let iter = t.builtin("iter")?;
        Ok(match self.sequence.get() {
            Some(sequence) => (iter, (sequence,), self.index.load(Relaxed)).into(),
            None => (iter, (Tuple::empty(),)).into(),
        })
    }

    fn __setstate__(&self, index: isize) {
        self.index.store(index.max(0), Relaxed);
    }
}
