//! `tee`: the items wait in a chain of blocks, each of which is freed when the slowest reader has left it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

const BLOCK_LEN: usize = 63;

#[derive(Trace)]
#[class(name = "_tee_dataobject", module = "itertools")]
struct Block {
    source: Value,
    items: List,
    next: Slot,
    is_fetching: AtomicBool,
}

impl Block {
    fn new(source: Value) -> Ref<Block> {
        Ref::new(Block { source, items: List::default(), next: Slot::empty(), is_fetching: false.into() })
    }

    fn item(&self, position: usize, t: &mut Thread) -> PyResult<Option<Value>> {
        if position >= self.items.len() {
            if self.is_fetching.swap(true, Acquire) {
                return Err(runtime_error("cannot re-enter the tee iterator"));
            }
            let fetched = if position < self.items.len() { Ok(None) } else { self.source.next_item(t) };
            let stored = fetched.and_then(|item| item.map_or(Ok(()), |item| self.items.push(item, t)));
            self.is_fetching.store(false, Release);
            stored?;
        }
        Ok(self.items.get(position))
    }
}

/// One of several iterators that give the same items.
#[derive(Trace)]
#[class(name = "_tee", module = "itertools", weakrefs, methods = [methods, iterator])]
pub struct Tee(Locked<(Ref<Block>, usize)>);

iterator_class!(Tee);

impl Tee {
    fn of(iterable: &Value, t: &mut Thread) -> PyResult<Ref<Tee>> {
        let source = iterable.get_iter(t)?;
        Ok(match source.exact::<Tee>() {
            Some(tee) => tee.__copy__(t),
            None => Ref::new(Tee(Locked::new((Block::new(source), 0)))),
        })
    }
}

#[methods]
impl Tee {
    fn __new__(_: &Ref<Type>, iterable: &Value, t: &mut Thread) -> PyResult<Ref<Tee>> {
        Tee::of(iterable, t)
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let (mut block, mut position) = self.0.lock(t).clone();
        if position == BLOCK_LEN {
            let next = block.next.get_or_insert(Block::new(block.source.clone()), t);
            (block, position) = (next.convert(t)?, 0);
        }
        let item = block.item(position, t)?;
        *self.0.lock(t) = (block, position + usize::from(item.is_some()));
        Ok(item)
    }

    /// An independent iterator at the same place.
    fn __copy__(&self, t: &mut Thread) -> Ref<Tee> {
        Ref::new(Tee(Locked::new(self.0.lock(t).clone())))
    }
}

pub struct Functions;

#[functions("itertools")]
impl Functions {
    /// A tuple of `n` independent iterators over one iterable.
    fn tee(iterable: &Value, #[default(2)] n: isize, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let count = usize::try_from(n).map_err(|_| value_error("n must be >= 0"))?;
        let mut tees = memory::with_capacity(count)?;
        if count > 0 {
            let first = Tee::of(iterable, t)?;
            while tees.len() < count {
                tees.push(first.__copy__(t).into());
                t.poll()?;
            }
        }
        Tuple::new(tees)
    }
}
