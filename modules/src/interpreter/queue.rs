//! The `_queue` module.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::generic_class;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Access, Notice};
use pyweft_runtime::{WaitQueue, WaitTarget};

use crate::support::Seconds;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Empty>(t)?;
    module.add_class::<SimpleQueue>(t)
}

/// A queue had no item to give.
#[class(module = "_queue", base = exceptions::Exception, subclassable)]
struct Empty;

/// A first-in, first-out queue of any length, for passing items between threads.
#[derive(Default, Trace)]
#[class(module = "_queue", subclassable, weakrefs, methods = [methods, generic])]
struct SimpleQueue {
    items: Locked<(VecDeque<Value>, memory::Charge)>,
    /// A copy of the number of items, written while they are locked.
    length: AtomicUsize,
    #[trace(skip, reset)]
    takers: WaitQueue,
}

generic_class!(SimpleQueue);

impl SimpleQueue {
    fn pop(&self, t: &mut Thread) -> Option<Value> {
        t.notify(Notice::UsingQueue);
        if self.empty(t) {
            return None;
        }
        t.observe(&self.takers, Access::Write);
        let length = &self.length;
        self.items.update((), t, |(items, _), ()| items.pop_front().inspect(|_| length.store(items.len(), Relaxed)))
    }
}

#[methods]
impl SimpleQueue {
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        args.for_new::<Self>(class, 0..=0, t)?;
        Ref::with_class(class, SimpleQueue::default())
    }

    /// Add an item. This never blocks: `block` and `timeout` are there to match `Queue.put`.
    fn put(
        &self,
        #[named] item: Value,
        #[rename("block")]
        #[shown("True")]
        _block: Option<bool>,
        #[rename("timeout")]
        #[shown("None")]
        _timeout: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.put_nowait(item, t)
    }

    /// Add an item.
    fn put_nowait(&self, #[named] item: Value, t: &mut Thread) -> PyResult<()> {
        t.notify(Notice::UsingQueue);
        t.observe(&self.takers, Access::Write);
        let length = &self.length;
        let added = self.items.update(item, t, |(items, charge), item| {
            if items.try_reserve(1).is_err() {
                return Err(item);
            }
            items.push_back(item);
            charge.set(items.capacity() * size_of::<Value>());
            length.store(items.len(), Relaxed);
            Ok(())
        });
        added.map_err(|_| memory_error())?;
        self.takers.notify_one();
        Ok(())
    }

    /// Take the oldest item. If there is none, wait up to `timeout` seconds when `block` is true, then raise `Empty`.
    fn get(
        &self,
        #[named]
        #[default(true)]
        block: bool,
        timeout: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let timeout = timeout.0.filter(|_| block).map(|timeout| timeout.convert::<Seconds>(t)).transpose()?;
        if timeout.is_some_and(|timeout| timeout.duration().is_none()) {
            return Err(value_error("'timeout' must be a non-negative number"));
        }
        let deadline = timeout.and_then(Seconds::deadline);
        loop {
            if let Some(item) = self.pop(t) {
                return Ok(item);
            }
            let is_empty = || self.length.load(Relaxed) == 0;
            if block && t.observer().is_none() && t.attachment.linger(deadline, || !is_empty()) {
                continue;
            }
            if !block || !t.wait_if(&self.takers, &WaitTarget::Other("a queue"), deadline, is_empty)? {
                return Err(Raised::bare::<Empty>());
            }
        }
    }

    /// Take the oldest item, or raise `Empty`.
    fn get_nowait(&self, t: &mut Thread) -> PyResult<Value> {
        self.pop(t).ok_or_else(Raised::bare::<Empty>)
    }

    /// Whether the queue has no items at this moment.
    fn empty(&self, t: &mut Thread) -> bool {
        self.qsize(t) == 0
    }

    /// How many items the queue has at this moment.
    fn qsize(&self, t: &mut Thread) -> usize {
        t.observe(&self.takers, Access::Read);
        self.length.load(Relaxed)
    }
}
