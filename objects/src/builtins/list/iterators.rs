//! The iterators over a list. Threads that share one may see an item twice, as in free-threaded CPython.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::builtins::tuple::{EXHAUSTED, reduce_iterator};
use crate::prelude::*;
use crate::{Peeked, Raw};

crate::iterator_class!(ListIterator, ListReverseIterator);

#[derive(Trace)]
#[class(name = "list_iterator", methods = [methods, iterator])]
pub struct ListIterator {
    list: Ref<List>,
    pub(in crate::builtins) position: AtomicUsize,
}

impl ListIterator {
    pub const LIST_OFFSET: usize = std::mem::offset_of!(ListIterator, list);
    pub const POSITION_OFFSET: usize = std::mem::offset_of!(ListIterator, position);

    #[inline]
    pub fn new(list: Ref<List>) -> Ref<ListIterator> {
        ListIterator::at(list, 0)
    }

    #[inline]
    pub fn at(list: Ref<List>, position: usize) -> Ref<ListIterator> {
        Ref::new(ListIterator { list, position: position.into() })
    }

    #[inline(always)]
    pub fn advance(&self) -> Option<Value> {
        let position = self.position.load(Relaxed);
        let item = self.list.get(position);
        self.position.store(if item.is_some() { position + 1 } else { EXHAUSTED }, Relaxed);
        item
    }

    /// Moves past the next item, which is empty at the end, if `accept` makes something of it.
    #[inline(always)]
    pub fn advance_if(&self, accept: impl FnOnce(Peeked) -> Option<Raw>) -> Option<Raw> {
        let position = self.position.load(Relaxed);
        let item = accept(self.list.peek(position))?;
        self.position.store(position.wrapping_add(1), Relaxed);
        Some(item)
    }

    /// Ends it for good if there is no next item, unseen by an observer.
    #[inline(always)]
    pub fn try_end(&self) -> bool {
        let is_over = self.list.peek(self.position.load(Relaxed)).is_empty();
        is_over.then(|| self.position.store(EXHAUSTED, Relaxed)).is_some()
    }
}

#[methods]
impl ListIterator {
    fn __next__(&self) -> PyResult<Option<Value>> {
        Ok(self.advance())
    }

    fn __length_hint__(&self) -> usize {
        self.list.len().saturating_sub(self.position.load(Relaxed))
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        reduce_iterator("iter", self.list.as_value(), &self.position, List::empty().into(), t)
    }

    fn __setstate__(&self, position: isize) {
        if self.position.load(Relaxed) != EXHAUSTED {
            let position = usize::try_from(position).map_or(EXHAUSTED, |position| position.min(self.list.len()));
            self.position.store(position, Relaxed);
        }
    }
}

#[derive(Trace)]
#[class(name = "list_reverseiterator", methods = [methods, iterator])]
pub struct ListReverseIterator {
    list: Ref<List>,
    /// Stepping back from zero wraps round to `EXHAUSTED`.
    pub(in crate::builtins) position: AtomicUsize,
}

impl ListReverseIterator {
    pub fn new(list: Ref<List>) -> Ref<ListReverseIterator> {
        Ref::new(ListReverseIterator { position: list.len().wrapping_sub(1).into(), list })
    }
}

#[methods]
impl ListReverseIterator {
    fn __next__(&self) -> PyResult<Option<Value>> {
        let position = self.position.load(Relaxed);
        let item = self.list.get(position);
        self.position.store(if item.is_some() { position.wrapping_sub(1) } else { EXHAUSTED }, Relaxed);
        Ok(item)
    }

    fn __length_hint__(&self) -> usize {
        let position = self.position.load(Relaxed);
        if position < self.list.len() { position + 1 } else { 0 }
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        reduce_iterator("reversed", self.list.as_value(), &self.position, List::empty().into(), t)
    }

    fn __setstate__(&self, position: isize) {
        self.position.store(position.clamp(-1, self.list.len() as isize - 1) as usize, Relaxed);
    }
}
