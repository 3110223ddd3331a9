//! The iterators that gather neighbouring items.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

use super::next_or_release;

iterator_class!(Batched, Pairwise, GroupBy, Group);

/// Gives the items in tuples of `n`. The last may be shorter, unless `strict` is true.
///
/// ```text
/// >>> list(batched(range(5), 2))
/// [(0, 1), (2, 3), (4,)]
/// ```
#[derive(Trace)]
#[class(name = "batched", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Batched {
    source: Slot,
    size: usize,
    is_strict: bool,
}

#[methods]
impl Batched {
    fn __new__(
        class: &Ref<Type>,
        #[named] iterable: &Value,
        n: isize,
        #[keyword_only]
        #[default(false)]
        strict: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if n < 1 {
            return Err(value_error("n must be at least one"));
        }
        Ref::with_class(
            class,
            Batched { source: Slot::new(iterable.get_iter(t)?), size: n as usize, is_strict: strict },
        )
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let mut batch = Vec::new();
        while batch.len() < self.size
            && let Some(item) = next_or_release(&self.source, t)?
        {
            memory::push(&mut batch, item)?;
            t.poll()?;
        }
        match batch.len() {
            0 => Ok(None),
            len if len < self.size && self.is_strict => Err(value_error("batched(): incomplete batch")),
            _ => Ok(Some(Tuple::new(batch)?.into())),
        }
    }
}

/// Gives each item together with the one after it.
#[derive(Trace)]
#[class(name = "pairwise", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct Pairwise {
    source: Slot,
    previous: Slot,
}

#[methods]
impl Pairwise {
    /// (iterable, /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let source = args.for_new::<Self>(class, 1..=1, t)?[0].get_iter(t)?;
        Ref::with_class(class, Pairwise { source: Slot::new(source), previous: Slot::empty() })
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.previous.is_empty() {
            self.previous.replace(next_or_release(&self.source, t)?, t);
        }
        let Some(first) = self.previous.get() else { return Ok(None) };
        let second = next_or_release(&self.source, t)?;
        self.previous.replace(second.clone(), t);
        Ok(second.map(|second| (first, second).into()))
    }
}

/// Gives a key and an iterator for each run of items that have equal keys.
#[derive(Trace)]
#[class(name = "groupby", module = "itertools", subclassable, methods = [methods, iterator])]
pub struct GroupBy {
    source: Value,
    key_function: Option<Value>,
    /// The key of the latest group.
    group_key: Slot,
    /// A key and an item that have been read but not given out.
    pending: Locked<Option<(Value, Value)>>,
    /// Only the latest group may give items.
    group_number: AtomicU64,
}

impl GroupBy {
    fn pending_key(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if let Some((key, _)) = &*self.pending.lock(t) {
            return Ok(Some(key.clone()));
        }
        let Some(item) = self.source.next_item(t)? else { return Ok(None) };
        let key = self.key_function.as_ref().map_or_else(|| Ok(item.clone()), |function| function.call1(&item, t))?;
        *self.pending.lock(t) = Some((key.clone(), item));
        Ok(Some(key))
    }
}

#[methods]
impl GroupBy {
    fn __new__(
        class: &Ref<Type>,
        #[named] iterable: &Value,
        key: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let (source, group_key, pending) = (iterable.get_iter(t)?, Slot::empty(), Locked::default());
        Ref::with_class(class, GroupBy { source, key_function: key.0, group_key, pending, group_number: 0.into() })
    }

    fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        let number = this.group_number.fetch_add(1, Relaxed) + 1;
        while let Some(key) = this.pending_key(t)? {
            if !this.group_key.get().map_or(Ok(false), |group_key| group_key.equals(&key, t))? {
                this.group_key.set(&key, t);
                return Ok(Some((key.clone(), Value::new(Group { parent: this.clone(), key, number })).into()));
            }
            this.pending.lock(t).take();
            t.poll()?;
        }
        Ok(None)
    }
}

#[derive(Trace)]
#[class(name = "_grouper", module = "itertools", methods = [methods, iterator])]
pub struct Group {
    parent: Ref<GroupBy>,
    key: Value,
    number: u64,
}

#[methods]
impl Group {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.parent.group_number.load(Relaxed) != self.number {
            return Ok(None);
        }
        match self.parent.pending_key(t)? {
            Some(key) if self.key.equals(&key, t)? => Ok(self.parent.pending.lock(t).take().map(|(_, item)| item)),
            _ => Ok(None),
        }
    }
}
