//! Live views of a dict's keys, values and items. Those of keys and items act as sets.

use super::{MappingProxy, Part};
use crate::builtins::Set;
use crate::builtins::set::AnySet;
use crate::prelude::*;

#[derive(Trace)]
#[class(name = "dict_keys", unhashable, methods = [methods, view, set_like, comparisons])]
pub struct DictKeys(pub Ref<Dict>);

#[derive(Trace)]
#[class(name = "dict_values", methods = [view])]
pub struct DictValues(pub Ref<Dict>);

#[derive(Trace)]
#[class(name = "dict_items", unhashable, methods = [methods, view, set_like, comparisons])]
pub struct DictItems(pub Ref<Dict>);

#[methods]
impl DictKeys {
    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.0.contains(key, t)
    }
}

#[methods]
impl DictItems {
    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        let Some([key, value]) = key.downcast::<Tuple>().map(|pair| pair.items()) else { return Ok(false) };
        self.0.get(key, t)?.map_or(Ok(false), |found| found.equals(value, t))
    }
}

macro_rules! views {
    ($($class:ident $part:ident),*) => {$(
        #[methods(view)]
        impl $class {
            fn __len__(&self) -> usize {
                self.0.len()
            }

            fn __iter__(&self) -> Value {
                Part::$part.forwards(&self.0)
            }

            /// An iterator that starts at the newest entry.
            fn __reversed__(&self) -> Value {
                Part::$part.backwards(&self.0)
            }

            fn __repr__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
                show(this, t)
            }

            /// The dict that this is a view of, read-only.
            #[getter]
            fn mapping(&self) -> Ref<MappingProxy> {
                MappingProxy::new(self.0.to_value())
            }
        }
    )*};
}

views!(DictKeys Key, DictValues Value, DictItems Item);

macro_rules! set_like {
    ($class:ident: $($forward:ident $reflected:ident $operation:ident),*) => {
        crate::comparisons!($class, compare);

        #[methods(set_like)]
        impl $class {
            $(
                fn $forward(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
                    t.atomically([this.container_latch(), value.container_latch()], |t| $operation(this, value, t))
                }

                fn $reflected(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
                    t.atomically([this.container_latch(), value.container_latch()], |t| $operation(value, this, t))
                }
            )*

            /// Whether no item of `other` is in this view.
            fn isdisjoint(this: &Value, other: &Value, t: &mut Thread) -> PyResult<bool> {
                t.atomically([this.container_latch(), other.container_latch()], |t| {
                    let (searched, walked) = larger_first(this, other, t)?;
                    Ok(!any_item(walked, t, |item, t| searched.contains(item, t))?)
                })
            }
        }
    };
    ($($class:ident),*) => {$(
        set_like!($class: __sub__ __rsub__ difference, __and__ __rand__ intersection, __or__ __ror__ union,
            __xor__ __rxor__ symmetric_difference);
    )*};
}

set_like!(DictKeys, DictItems);

fn show(view: &Value, t: &mut Thread) -> PyResult<TextBuf> {
    view.show_container("...", t, |text, t| {
        write!(text, "{}([", view.class().name());
        text.push_reprs(view.to_vec(t)?, t)?;
        text.push("])");
        Ok(())
    })
}

fn is_view(value: &Value) -> bool {
    value.downcast::<DictKeys>().is_some() || value.downcast::<DictItems>().is_some()
}

fn is_set_like(value: &Value) -> bool {
    is_view(value) || AnySet::of(value).is_some()
}

fn any_item(
    iterable: &Value,
    t: &mut Thread,
    mut test: impl FnMut(&Value, &mut Thread) -> PyResult<bool>,
) -> PyResult<bool> {
    let mut items = iterable.iterate(t)?;
    while let Some(item) = items.next(t)? {
        if test(&item, t)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Which of the two to search, and which to walk.
fn larger_first<'a>(view: &'a Value, other: &'a Value, t: &mut Thread) -> PyResult<(&'a Value, &'a Value)> {
    Ok(if is_set_like(other) && other.len(t)? > view.len(t)? { (other, view) } else { (view, other) })
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if !is_set_like(other) {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    let asked = if comparison == Comparison::NotEqual { Comparison::Equal } else { comparison };
    let is_superset = matches!(asked, Comparison::Greater | Comparison::GreaterEqual);
    let (inner, outer) = if is_superset { (other, this) } else { (this, other) };
    let holds = t.atomically([this.container_latch(), other.container_latch()], |t| {
        let lengths_fit = asked.holds(this.len(t)?.cmp(&other.len(t)?));
        Ok(lengths_fit && !any_item(inner, t, |item, t| Ok(!outer.contains(item, t)?))?)
    })?;
    Ok((holds == (asked == comparison)).into())
}

fn to_set(iterable: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
    // A dict already knows the hashes of its keys.
    let dict = iterable.exact::<DictKeys>().and_then(|keys| keys.0.as_value().exact::<Dict>());
    let set = Set::new();
    set.extend_from(dict.map_or(iterable, Ref::as_value), t).map(|()| set)
}

fn difference(left: &Value, right: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
    let set = to_set(left, t)?;
    set.remove_all(right, t).map(|()| set)
}

fn union(left: &Value, right: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
    let set = to_set(left, t)?;
    set.extend_from(right, t).map(|()| set)
}

fn intersection(left: &Value, right: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
    let (searched, walked) = if is_view(left) { larger_first(left, right, t) } else { larger_first(right, left, t) }?;
    let set = Set::new();
    any_item(walked, t, |item, t| {
        if searched.contains(item, t)? {
            set.add(item.clone(), t)?;
        }
        Ok(false)
    })?;
    Ok(set)
}

fn symmetric_difference(left: &Value, right: &Value, t: &mut Thread) -> PyResult<Ref<Set>> {
    if left.downcast::<DictItems>().is_none() || right.downcast::<DictItems>().is_none() {
        let set = to_set(left, t)?;
        return set.toggle_all(right, t).map(|()| set);
    }
    // Items that both have need not be hashable.
    let set = Set::new();
    for (walked, searched) in [(right, left), (left, right)] {
        for item in walked.to_vec(t)? {
            if !searched.contains(&item, t)? {
                set.add(item, t)?;
            }
            t.poll()?;
        }
    }
    Ok(set)
}
