//! The iterators over a dict's keys, values and items, in both directions.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::builtins::tuple::EXHAUSTED;
use crate::prelude::*;

/// What an iterator or a view shows of each entry.
#[derive(Clone, Copy, Trace)]
pub enum Part {
    Key,
    Value,
    Item,
}

impl Part {
    #[inline(always)]
    pub fn of(self, (key, value): (Value, Value)) -> Value {
        match self {
            Part::Key => key,
            Part::Value => value,
            Part::Item => (key, value).into(),
        }
    }

    /// This part of every entry, at one moment.
    pub fn all_of(self, dict: &Ref<Dict>, t: &mut Thread) -> PyResult<Vec<Value>> {
        let all = || {
            let (mut cursor, mut all) = (0, memory::with_capacity(dict.len())?);
            while let Some(part) = match self {
                Part::Key => dict.next_key(&mut cursor),
                _ => dict.next_item(&mut cursor).map(|entry| self.of(entry)),
            } {
                memory::pace(all.len())?;
                all.push(part);
            }
            Ok(all)
        };
        dict.while_locked(t, all)?
    }

    pub fn forwards(self, dict: &Ref<Dict>) -> Value {
        let cursor = DictCursor::new(dict, false);
        match self {
            Part::Key => Value::new(DictKeyIterator(cursor)),
            Part::Value => Value::new(DictValueIterator(cursor)),
            Part::Item => Value::new(DictItemIterator(cursor)),
        }
    }

    pub fn backwards(self, dict: &Ref<Dict>) -> Value {
        let cursor = DictCursor::new(dict, true);
        match self {
            Part::Key => Value::new(DictReverseKeyIterator(cursor)),
            Part::Value => Value::new(DictReverseValueIterator(cursor)),
            Part::Item => Value::new(DictReverseItemIterator(cursor)),
        }
    }
}

/// A place in a dict, which notices if keys have come or gone.
#[derive(Trace)]
pub struct DictCursor {
    pub dict: Ref<Dict>,
    pub(in crate::builtins) position: AtomicUsize,
    pub(in crate::builtins) remaining: AtomicUsize,
    /// The dict's length at the start. Once that has been wrong, it becomes one that no dict has.
    len: AtomicUsize,
    is_backward: bool,
}

impl DictCursor {
    pub fn new(dict: &Ref<Dict>, is_backward: bool) -> DictCursor {
        let (len, position) = (dict.len(), if is_backward { dict.end() } else { 0 });
        DictCursor {
            dict: dict.clone(),
            position: position.into(),
            remaining: len.into(),
            len: len.into(),
            is_backward,
        }
    }

    #[inline(always)]
    fn step(&self, position: &mut usize) -> Option<(Value, Value)> {
        match self.is_backward {
            // The entries have been renumbered, so the place means nothing.
            true if *position > self.dict.end() => None,
            true => self.dict.previous_item(position),
            false => self.dict.next_item(position),
        }
    }

    /// The next key and its value.
    #[inline(always)]
    pub fn advance(&self) -> PyResult<Option<(Value, Value)>> {
        self.advance_by(|position| self.step(position))
    }

    /// The next `part`, for `iterator`, which holds this cursor. Threads that share it each get different entries.
    #[inline(always)]
    pub fn next_part(&self, part: Part, iterator: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        if iterator.is_shared() {
            self.dict.while_locked(t, || self.advance_part(part))?
        } else {
            self.advance_part(part)
        }
    }

    /// The next `part`. A step over keys does not use the values.
    #[inline(always)]
    pub fn advance_part(&self, part: Part) -> PyResult<Option<Value>> {
        match part {
            Part::Key if self.is_backward => {
                self.advance_by(|position| (*position <= self.dict.end()).then(|| self.dict.previous_key(position))?)
            }
            Part::Key => self.advance_by(
                #[inline(always)]
                |position| self.dict.next_key(position),
            ),
            _ => Ok(self.advance()?.map(|entry| part.of(entry))),
        }
    }

    #[inline(always)]
    fn advance_by<R>(&self, step: impl FnOnce(&mut usize) -> Option<R>) -> PyResult<Option<R>> {
        let mut position = self.position.load(Relaxed);
        if position == EXHAUSTED {
            return Ok(None);
        }
        if self.dict.len() != self.len.load(Relaxed) {
            self.len.store(usize::MAX, Relaxed);
            return Err(runtime_error("dictionary changed size during iteration"));
        }
        match (step(&mut position), self.remaining.load(Relaxed).checked_sub(1)) {
            (Some(entry), Some(remaining)) => {
                self.position.store(position, Relaxed);
                self.remaining.store(remaining, Relaxed);
                Ok(Some(entry))
            }
            (entry, _) => {
                self.finish();
                entry.map_or(Ok(None), |_| Err(runtime_error("dictionary keys changed during iteration")))
            }
        }
    }

    pub fn is_size_right(&self) -> bool {
        self.dict.len() == self.len.load(Relaxed)
    }

    /// For the checker: runs `body` as if the size had been checked just before it changed.
    pub fn ignoring_size<R>(&self, body: impl FnOnce() -> R) -> R {
        let expected = self.len.swap(self.dict.len(), Relaxed);
        let result = body();
        self.len.store(expected, Relaxed);
        result
    }

    pub fn remaining(&self) -> usize {
        self.remaining.load(Relaxed)
    }

    pub fn finish(&self) {
        self.position.store(EXHAUSTED, Relaxed);
        self.remaining.store(0, Relaxed);
    }

    pub fn length_hint(&self) -> usize {
        if self.is_size_right() { self.remaining.load(Relaxed) } else { 0 }
    }

    /// What pickles the iterator as one over a list of what is left.
    pub fn reduce(&self, part: Part, t: &mut Thread) -> PyResult<Value> {
        let (iter, mut position) = (t.builtin("iter")?, self.position.load(Relaxed));
        let rest = std::iter::from_fn(|| self.step(&mut position)).take(self.length_hint());
        Ok((iter, (List::new(rest.map(|entry| part.of(entry)))?,)).into())
    }
}

macro_rules! iterators {
    ($($class:ident $name:literal $part:ident,)*) => {
        /// That of a dict's iterator.
        pub fn cursor_of(iterator: &Value) -> Option<&DictCursor> {
            None$(.or_else(|| Some(&iterator.downcast::<$class>()?.0)))*
        }
    $(
        #[derive(Trace)]
        #[class(name = $name, methods = [methods, iterator])]
        pub struct $class(pub DictCursor);

        crate::iterator_class!($class);

        #[methods]
        impl $class {
            fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
                this.0.next_part(Part::$part, this.as_value(), t)
            }

            fn __length_hint__(&self) -> usize {
                self.0.length_hint()
            }

            fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
                self.0.reduce(Part::$part, t)
            }
        }
    )*};
}

iterators! {
    DictKeyIterator "dict_keyiterator" Key,
    DictValueIterator "dict_valueiterator" Value,
    DictItemIterator "dict_itemiterator" Item,
    DictReverseKeyIterator "dict_reversekeyiterator" Key,
    DictReverseValueIterator "dict_reversevalueiterator" Value,
    DictReverseItemIterator "dict_reverseitemiterator" Item,
}
