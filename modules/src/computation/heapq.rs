//! `_heapq`. Items only ever swap places, so a comparison that fails or blocks loses none of them.

use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)
}

struct Heap<'a> {
    list: &'a List,
    is_largest_first: bool,
}

fn out_of_range() -> Raised {
    index_error("index out of range")
}

fn changed_size() -> Raised {
    runtime_error("list changed size during iteration")
}

impl Heap<'_> {
    #[inline]
    fn precedes(&self, first: &Value, second: &Value, t: &mut Thread) -> PyResult<bool> {
        let (smaller, larger) = if self.is_largest_first { (second, first) } else { (first, second) };
        smaller.satisfies(Comparison::Less, larger, t)
    }

    /// As `precedes_at`, if there are both items and comparing them takes no callback.
    #[inline(always)]
    fn plainly_precedes(&self, items: &[Value], first: usize, second: usize) -> Option<bool> {
        let order = items.get(first)?.order_without_callback(items.get(second)?)?;
        Some(if self.is_largest_first { order.is_gt() } else { order.is_lt() })
    }

    #[inline]
    fn precedes_at(&self, first: usize, second: usize, len: usize, t: &mut Thread) -> PyResult<bool> {
        let (first, second) = self.list.get(first).zip(self.list.get(second)).ok_or_else(changed_size)?;
        let precedes = self.precedes(&first, &second, t)?;
        if self.list.len() == len { Ok(precedes) } else { Err(changed_size()) }
    }

    #[inline]
    fn swap(&self, parent: usize, child: usize, t: &mut Thread) -> PyResult<()> {
        let mut items = self.list.lock(t)?;
        (child < items.len()).then(|| items.swap(parent, child)).ok_or_else(changed_size)
    }

    /// Lets an item rise as far as it should, but not above `top`.
    fn raise(&self, mut position: usize, top: usize, t: &mut Thread) -> PyResult<()> {
        let len = self.list.len();
        let items = self.list.local_items_mut(t).unwrap_or_default();
        while position > top
            && let Some(precedes) = self.plainly_precedes(items, position, (position - 1) / 2)
        {
            if !precedes {
                return Ok(());
            }
            items.swap((position - 1) / 2, position);
            position = (position - 1) / 2;
        }
        while position > top && self.precedes_at(position, (position - 1) / 2, len, t)? {
            self.swap((position - 1) / 2, position, t)?;
            position = (position - 1) / 2;
        }
        Ok(())
    }

    /// Takes an item right down to a leaf and then lets it rise, which needs fewer comparisons than stopping on the way.
    fn sink(&self, top: usize, t: &mut Thread) -> PyResult<()> {
        let (len, mut position) = (self.list.len(), top);
        let items = self.list.local_items_mut(t).unwrap_or_default();
        while let Some(is_left) = self.plainly_precedes(items, 2 * position + 1, 2 * position + 2) {
            let child = 2 * position + 2 - usize::from(is_left);
            items.swap(position, child);
            position = child;
        }
        while position < len / 2 {
            let left = 2 * position + 1;
            let child = if left + 1 == len || self.precedes_at(left, left + 1, len, t)? { left } else { left + 1 };
            self.swap(position, child, t)?;
            position = child;
        }
        self.raise(position, top, t)
    }

    fn push(&self, item: Value, t: &mut Thread) -> PyResult<()> {
        self.list.push(item, t)?;
        self.raise(self.list.len().saturating_sub(1), 0, t)
    }

    fn pop(&self, t: &mut Thread) -> PyResult<Value> {
        let mut items = self.list.lock(t)?;
        let last = items.pop().ok_or_else(out_of_range)?;
        let (Ok(first) | Err(first)) = items.replace(0, last);
        drop(items);
        self.sink(0, t).map(|()| first)
    }

    fn replace(&self, item: Value, t: &mut Thread) -> PyResult<Value> {
        let first = self.list.lock(t)?.replace(0, item).map_err(|_| out_of_range())?;
        self.sink(0, t).map(|()| first)
    }

    fn push_pop(&self, item: Value, t: &mut Thread) -> PyResult<Value> {
        match self.list.get(0) {
            Some(first) if self.precedes(&first, &item, t)? => self.replace(item, t),
            _ => Ok(item),
        }
    }

    fn arrange(&self, t: &mut Thread) -> PyResult<()> {
        (0..self.list.len() / 2).rev().try_for_each(|position| self.sink(position, t).and_then(|()| t.poll()))
    }
}

fn smallest_first(list: &List) -> Heap<'_> {
    Heap { list, is_largest_first: false }
}

fn largest_first(list: &List) -> Heap<'_> {
    Heap { list, is_largest_first: true }
}

struct Functions;

#[functions("_heapq")]
impl Functions {
    /// Adds an item to a heap.
    fn heappush(heap: &List, item: Value, t: &mut Thread) -> PyResult<()> {
        t.atomically([heap.latch()], |t| smallest_first(heap).push(item, t))
    }

    /// Takes the smallest item out of a heap and gives it back.
    fn heappop(heap: &List, t: &mut Thread) -> PyResult<Value> {
        t.atomically([heap.latch()], |t| smallest_first(heap).pop(t))
    }

    /// Takes out the smallest item, and then adds `item`.
    fn heapreplace(heap: &List, item: Value, t: &mut Thread) -> PyResult<Value> {
        t.atomically([heap.latch()], |t| smallest_first(heap).replace(item, t))
    }

    /// Adds `item`, and then takes out the smallest item.
    fn heappushpop(heap: &List, item: Value, t: &mut Thread) -> PyResult<Value> {
        t.atomically([heap.latch()], |t| smallest_first(heap).push_pop(item, t))
    }

    /// Rearranges a list into a heap, in linear time.
    fn heapify(heap: &List, t: &mut Thread) -> PyResult<()> {
        t.atomically([heap.latch()], |t| smallest_first(heap).arrange(t))
    }

    /// Adds an item to a heap whose largest item comes first.
    fn heappush_max(heap: &List, item: Value, t: &mut Thread) -> PyResult<()> {
        t.atomically([heap.latch()], |t| largest_first(heap).push(item, t))
    }

    /// Takes the largest item out of a heap where it comes first, and gives it back.
    fn heappop_max(heap: &List, t: &mut Thread) -> PyResult<Value> {
        t.atomically([heap.latch()], |t| largest_first(heap).pop(t))
    }

    /// Takes out the largest item, and then adds `item`.
    fn heapreplace_max(heap: &List, item: Value, t: &mut Thread) -> PyResult<Value> {
        t.atomically([heap.latch()], |t| largest_first(heap).replace(item, t))
    }

    /// Adds `item`, and then takes out the largest item.
    fn heappushpop_max(heap: &List, item: Value, t: &mut Thread) -> PyResult<Value> {
        t.atomically([heap.latch()], |t| largest_first(heap).push_pop(item, t))
    }

    /// Rearranges a list into a heap whose largest item comes first, in linear time.
    fn heapify_max(heap: &List, t: &mut Thread) -> PyResult<()> {
        t.atomically([heap.latch()], |t| largest_first(heap).arrange(t))
    }
}
