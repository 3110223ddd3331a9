//! Where each iterator keeps its place, for the checker.
//!
//! Free-threaded CPython reads an iterator's place and writes it back in two steps, so threads that share one can get
//! the same item. The checker shows that by delaying the write.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize};

use super::{Enumerate, ListIterator, ListReverseIterator, RangeIterator, Reversed, SetIterator, TupleIterator};
use crate::prelude::*;

/// One number of an iterator's place.
pub trait Counter {
    fn get(&self) -> u64;
    fn set(&self, value: u64);
}

macro_rules! counters {
    ($($atomic:ty),*) => {$(
        impl Counter for $atomic {
            fn get(&self) -> u64 {
                self.load(Relaxed) as u64
            }

            fn set(&self, value: u64) {
                self.store(value as _, Relaxed);
            }
        }
    )*};
}

counters!(AtomicUsize, AtomicU64, AtomicI64);

/// In the order in which they are written. Empty for anything but a built-in iterator that CPython moves on without a lock.
pub fn counters_of(iterator: &Value) -> Vec<&dyn Counter> {
    if let Some(list) = iterator.downcast::<ListIterator>() {
        vec![&list.position]
    } else if let Some(list) = iterator.downcast::<ListReverseIterator>() {
        vec![&list.position]
    } else if let Some(tuple) = iterator.downcast::<TupleIterator>() {
        vec![&tuple.position]
    } else if let Some(range) = iterator.downcast::<RangeIterator>() {
        vec![&range.index]
    } else if let Some(reversed) = iterator.downcast::<Reversed>() {
        vec![&reversed.position]
    } else if let Some(enumerate) = iterator.downcast::<Enumerate>() {
        vec![&enumerate.taken]
    } else if let Some(set) = iterator.downcast::<SetIterator>() {
        vec![&set.position, &set.remaining]
    } else if let Some(dict) = super::dict::cursor_of(iterator) {
        vec![&dict.remaining, &dict.position]
    } else {
        crate::text::shared_methods::iterator::offset_of(iterator).map_or(Vec::new(), |offset| vec![offset])
    }
}
