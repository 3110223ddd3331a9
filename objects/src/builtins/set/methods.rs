//! What Python sees of `set`, `frozenset` and their iterator.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::table::Table;
use super::{AnySet, FrozenSet, Set, hash_of_keys};
use crate::builtins::tuple::EXHAUSTED;
use crate::exceptions::KeyError;
use crate::prelude::*;

type Operation = for<'a> fn(AnySet<'a>, &'a Value, &mut Thread) -> PyResult<Set>;

const UNION: Operation = |set, other, t| set.union(other, t);
const INTERSECTION: Operation = |set, other, t| set.intersection(other, t);
const DIFFERENCE: Operation = |set, other, t| set.difference(other, t);
const SYMMETRIC_DIFFERENCE: Operation = |set, other, t| set.symmetric_difference(other, t);

/// Applies `operation` with each of `others` in turn.
fn fold(first: AnySet<'_>, operation: Operation, others: &[Value], t: &mut Thread) -> PyResult<Set> {
    let Some((second, others)) = others.split_first() else { return first.duplicate(t) };
    let apply = |set: AnySet<'_>, other: &Value, t: &mut Thread| set.with(other, t, |t| operation(set, other, t));
    others.iter().try_fold(apply(first, second, t)?, |so_far, other| apply(so_far.as_any(), other, t))
}

/// An object of the same kind as `model`, though never of a subclass.
fn like(model: AnySet<'_>, keys: Set, t: &mut Thread) -> Value {
    match model {
        AnySet::Mutable(_) => Value::new(keys),
        AnySet::Frozen(_) => Value::new(keys.freeze(t)),
    }
}

fn combine(first: AnySet<'_>, operation: Operation, others: &[Value], t: &mut Thread) -> PyResult<Value> {
    fold(first, operation, others, t).map(|keys| like(first, keys, t))
}

/// Unlike the methods, the operators take only sets.
fn operate(left: &Value, operation: Operation, right: &Value, t: &mut Thread) -> PyResult<Value> {
    match (AnySet::of(left), AnySet::of(right)) {
        (Some(left), Some(_)) => combine(left, operation, std::slice::from_ref(right), t),
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

fn operate_in_place(this: &Ref<Set>, other: &Value, change: impl FnOnce() -> PyResult<()>) -> PyResult<Value> {
    if AnySet::of(other).is_none() { Ok(Value::NOT_IMPLEMENTED) } else { change().map(|()| this.to_value()) }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    match (AnySet::of(this), AnySet::of(other)) {
        (Some(this), Some(set)) => this.with(other, t, |t| this.is_related(comparison, set, t)).map(Value::from),
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

fn show(this: &Value, set: AnySet<'_>, t: &mut Thread) -> PyResult<TextBuf> {
    let (name, is_bare) = (this.type_name(), this.is_exactly::<Set>());
    this.show_container(&format!("{name}(...)"), t, |text, t| {
        let keys = set.to_vec(t)?;
        let (open, close) = match (keys.is_empty(), is_bare) {
            (true, _) => (format!("{name}("), ")"),
            (false, true) => ("{".to_owned(), "}"),
            (false, false) => (format!("{name}({{"), "})"),
        };
        text.push(&open);
        text.push_reprs(keys, t)?;
        text.push(close);
        Ok(())
    })
}

macro_rules! common_methods {
    ($class:ident: $($forward:ident $reflected:ident $operation:ident),*) => {
        crate::comparisons!($class, compare);
        crate::generic_class!($class);

        #[methods(common)]
        impl $class {
            $(
                fn $forward(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    operate(this, $operation, value, t)
                }

                fn $reflected(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    operate(value, $operation, this, t)
                }
            )*

            fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
                show(this.as_value(), this.as_any(), t)
            }

            fn __len__(&self, t: &mut Thread) -> usize {
                self.as_any().len(t)
            }

            fn __contains__(&self, object: &Value, t: &mut Thread) -> PyResult<bool> {
                self.contains(object, t)
            }

            fn __iter__(this: &Ref<Self>, t: &mut Thread) -> Value {
                let len = this.as_any().len(t);
                Value::new(SetIterator { set: this.into(), position: 0.into(), remaining: len.into(), len: len.into() })
            }

            fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
                let (this, keys) = (this.as_value(), List::from_iterable(this.as_value(), t)?);
                let state = this.call_method(name!("__getstate__"), &[], t)?;
                Ok((this.class(), (keys,), state).into())
            }

            fn __sizeof__(&self, t: &mut Thread) -> usize {
                $class::class().instance_size().0 + self.as_any().read_out_of_turn(t, Table::byte_size)
            }

            /// A new set of what is in this one or in any of the others.
            fn union(&self, #[rest] others: &[Value], t: &mut Thread) -> PyResult<Value> {
                self.as_any().with(others.first().unwrap_or(Value::none()), t, |t| {
                    let all = self.as_any().duplicate(t)?;
                    all.update(others, t).map(|()| like(self.as_any(), all, t))
                })
            }

            /// A new set of what is in this one and in all of the others.
            fn intersection(&self, #[rest] others: &[Value], t: &mut Thread) -> PyResult<Value> {
                combine(self.as_any(), INTERSECTION, others, t)
            }

            /// A new set of what is in this one and in none of the others.
            fn difference(&self, #[rest] others: &[Value], t: &mut Thread) -> PyResult<Value> {
                combine(self.as_any(), DIFFERENCE, others, t)
            }

            /// A new set of what is in this one or in `other`, but not in both.
            fn symmetric_difference(&self, other: &Value, t: &mut Thread) -> PyResult<Value> {
                combine(self.as_any(), SYMMETRIC_DIFFERENCE, std::slice::from_ref(other), t)
            }

            /// Whether nothing in this set is in `other`.
            fn isdisjoint(&self, other: &Value, t: &mut Thread) -> PyResult<bool> {
                self.as_any().with(other, t, |t| self.as_any().is_disjoint(other, t))
            }

            /// Whether everything in this set is in `other`.
            fn issubset(&self, other: &Value, t: &mut Thread) -> PyResult<bool> {
                self.as_any().with(other, t, |t| self.as_any().is_subset(other, t))
            }

            /// Whether everything in `other` is in this set.
            fn issuperset(&self, other: &Value, t: &mut Thread) -> PyResult<bool> {
                self.as_any().with(other, t, |t| self.as_any().is_superset(other, t))
            }
        }
    };
    ($($class:ident),*) => {$(
        common_methods!($class: __or__ __ror__ UNION, __and__ __rand__ INTERSECTION, __sub__ __rsub__ DIFFERENCE,
            __xor__ __rxor__ SYMMETRIC_DIFFERENCE);
    )*};
}

common_methods!(Set, FrozenSet);

impl Set {
    /// Makes one step of a change by each of `others`.
    fn for_each_of(
        &self,
        others: &[Value],
        t: &mut Thread,
        change: fn(&Set, &Value, &mut Thread) -> PyResult<()>,
    ) -> PyResult<()> {
        let first = others.first().unwrap_or(Value::none());
        t.updating(self.latch(), first, |t| others.iter().try_for_each(|other| change(self, other, t)))
    }
}

#[methods]
impl Set {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Set>> {
        Ref::with_class(class, Set::default())
    }

    /// (iterable=(), /)
    fn __init__(&self, iterable: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        t.atomically([self.latch()], |t| {
            if self.table.local(t).is_none_or(|table| !table.is_unused()) {
                self.clear(t)?;
            }
            iterable.map_or(Ok(()), |iterable| self.extend_from(iterable, t))
        })
    }

    fn __ior__(this: &Ref<Set>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        operate_in_place(this, value, || this.extend_from(value, t))
    }

    fn __iand__(this: &Ref<Set>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        operate_in_place(this, value, || this.intersection_update(std::slice::from_ref(value), t))
    }

    fn __isub__(this: &Ref<Set>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        operate_in_place(this, value, || this.remove_all(value, t))
    }

    fn __ixor__(this: &Ref<Set>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        operate_in_place(this, value, || this.toggle_all(value, t))
    }

    /// Puts an object in, unless an equal one is there.
    #[rename("add")]
    fn add_object(&self, object: Value, t: &mut Thread) -> PyResult<()> {
        self.add(object, t)
    }

    /// Takes an object out, if it is there.
    #[rename("discard")]
    fn discard_object(&self, object: &Value, t: &mut Thread) -> PyResult<()> {
        self.discard(object, t).map(drop)
    }

    /// Takes an object out. Raises KeyError if it is not there.
    fn remove(&self, object: &Value, t: &mut Thread) -> PyResult<()> {
        if self.discard(object, t)? { Ok(()) } else { Err(key_error(object)) }
    }

    /// Takes some object out and gives it back. Raises KeyError if there is none.
    fn pop(&self, t: &mut Thread) -> PyResult<Value> {
        self.change(t, Table::pop)?.ok_or_else(|| Raised::new::<KeyError>("pop from an empty set"))
    }

    /// Takes everything out.
    pub fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.change(t, |table| table.replace_with(Table::default()))
    }

    /// A new set of the same objects.
    fn copy(&self, t: &mut Thread) -> PyResult<Value> {
        self.as_any().duplicate(t).map(Value::new)
    }

    /// Puts in what is in any of the others.
    fn update(&self, #[rest] others: &[Value], t: &mut Thread) -> PyResult<()> {
        self.for_each_of(others, t, Set::extend_from)
    }

    /// Keeps only what is in all of the others.
    fn intersection_update(&self, #[rest] others: &[Value], t: &mut Thread) -> PyResult<()> {
        self.as_any().with(others.first().unwrap_or(Value::none()), t, |t| {
            self.replace_keys(fold(self.as_any(), INTERSECTION, others, t)?, t)
        })
    }

    /// Takes out what is in any of the others.
    fn difference_update(&self, #[rest] others: &[Value], t: &mut Thread) -> PyResult<()> {
        self.for_each_of(others, t, Set::remove_all)
    }

    /// Takes out what is also in `other`, and puts in what is only there.
    fn symmetric_difference_update(&self, other: &Value, t: &mut Thread) -> PyResult<()> {
        self.toggle_all(other, t)
    }
}

#[methods]
impl FrozenSet {
    /// (iterable=(), /)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<FrozenSet>> {
        let keys = match args.for_new::<FrozenSet>(class, 0..=1, t)?.first() {
            Some(iterable) if class.is(FrozenSet::class()) => return FrozenSet::from_iterable(iterable, t),
            Some(iterable) => Set::gather(iterable, t)?,
            None => Set::default(),
        };
        Ref::with_class(class, keys.freeze(t))
    }

    fn __hash__(&self) -> i64 {
        if self.hash.load(Relaxed) == -1 {
            self.hash.store(hash_of_keys(&self.table), Relaxed);
        }
        self.hash.load(Relaxed)
    }

    /// A frozen set of the same objects.
    fn copy(this: &Value, t: &mut Thread) -> PyResult<Ref<FrozenSet>> {
        FrozenSet::from_iterable(this, t)
    }
}

#[derive(Trace)]
#[class(name = "set_iterator", methods = [methods, iterator])]
pub struct SetIterator {
    set: Value,
    pub(in crate::builtins) position: AtomicUsize,
    pub(in crate::builtins) remaining: AtomicUsize,
    /// The set's length at the start. Once that has been wrong, it becomes one that no set has.
    len: AtomicUsize,
}

crate::iterator_class!(SetIterator);

impl SetIterator {
    #[inline]
    fn step(&self, position: &mut usize, t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(set) = AnySet::of(&self.set).filter(|_| *position != EXHAUSTED) else { return Ok(None) };
        let (len, next) = set.read(t, |table| (table.len, table.next_key(position)))?;
        if len != self.len.load(Relaxed) {
            self.len.store(usize::MAX, Relaxed);
            return Err(runtime_error("Set changed size during iteration"));
        }
        Ok(next.map(|(key, _)| key))
    }
}

#[methods]
impl SetIterator {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let mut position = self.position.load(Relaxed);
        let key = self.step(&mut position, t)?;
        self.position.store(if key.is_some() { position } else { EXHAUSTED }, Relaxed);
        self.remaining.store(self.remaining.load(Relaxed).saturating_sub(1), Relaxed);
        Ok(key)
    }

    fn __length_hint__(&self, t: &mut Thread) -> usize {
        let is_unchanged = AnySet::of(&self.set).is_some_and(|set| set.len(t) == self.len.load(Relaxed));
        if is_unchanged { self.remaining.load(Relaxed) } else { 0 }
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let (iter, rest) = (t.builtin("iter")?, List::empty());
        let mut position = self.position.load(Relaxed);
        while let Some(key) = self.step(&mut position, t)? {
            rest.push(key, t)?;
        }
        Ok((iter, (rest,)).into())
    }
}
