//! The iterators over a deque.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

use super::deque::{Deque, MUTATED};

#[derive(Trace)]
pub struct Cursor {
    deque: Ref<Deque>,
    stamp: u64,
    remaining: AtomicUsize,
}

impl Cursor {
    pub fn new(deque: &Ref<Deque>, skipped: usize, t: &mut Thread) -> Cursor {
        let ring = deque.0.lock(t);
        Cursor { deque: deque.clone(), stamp: ring.stamp, remaining: ring.items.len().saturating_sub(skipped).into() }
    }

    #[inline(always)]
    fn advance(&self, is_backward: bool, t: &mut Thread) -> PyResult<Option<Value>> {
        let ring = self.deque.0.lock_in_turn(t)?;
        let remaining = self.remaining.load(Relaxed);
        // As in CPython, only the forward iterator still minds a change once it has reached its end.
        if ring.stamp != self.stamp && (remaining > 0 || !is_backward) {
            self.remaining.store(0, Relaxed);
            return Err(runtime_error(MUTATED));
        }
        let Some(fewer) = remaining.checked_sub(1) else { return Ok(None) };
        self.remaining.store(fewer, Relaxed);
        Ok(ring.items.get(if is_backward { fewer } else { ring.items.len() - remaining }).cloned())
    }
}

macro_rules! iterators {
    ($($class:ident $name:literal $is_backward:literal),*) => {$(
        #[derive(Trace)]
        #[class(name = $name, module = "collections", methods = [methods, iterator])]
        pub struct $class(pub Cursor);

        iterator_class!($class);

        #[methods]
        impl $class {
            fn __new__(_: &Ref<Type>, deque: &Ref<Deque>, #[default(0)] index: isize, t: &mut Thread) -> Ref<Self> {
                Ref::new($class(Cursor::new(deque, index.max(0) as usize, t)))
            }

            fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
                self.0.advance($is_backward, t)
            }

            fn __length_hint__(&self) -> usize {
                self.0.remaining.load(Relaxed)
            }

            fn __reduce__(&self, t: &mut Thread) -> Value {
                let index = self.0.deque.0.lock(t).items.len().saturating_sub(self.__length_hint__());
                ($class::class(), (&self.0.deque, index)).into()
            }
        }
    )*};
}

iterators!(DequeIterator "_deque_iterator" false, DequeReverseIterator "_deque_reverse_iterator" true);
