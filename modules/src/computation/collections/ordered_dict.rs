//! `collections.OrderedDict`. Its order is the dict's own, so `dict`'s methods can never put the two out of step.

use pyweft_objects::builtins::{DictItems, DictKeys, DictValues, Part};
use pyweft_objects::exceptions::KeyError;
use pyweft_objects::prelude::*;
use pyweft_objects::{comparisons, dict_attribute};

use super::ordered_views::{OrderedItems, OrderedIterator, OrderedKeys, OrderedValues, mutated};

/// A dict whose entries can be moved to either end, and whose order counts when two are compared.
#[class(
    name = "OrderedDict", module = "collections", base = Dict, subclassable, dict, weakrefs, mapping, unhashable,
    methods = [methods, comparisons, dict_attribute]
)]
pub struct OrderedDict;

dict_attribute!(OrderedDict);
comparisons!(OrderedDict, compare, equality);

fn add_pairs(target: &Value, pairs: &Value, t: &mut Thread) -> PyResult<()> {
    let mut pairs = pairs.iterate(t)?;
    while let Some(pair) = pairs.next(t)? {
        let mut parts = pair.iterate(t)?;
        let key = parts.next(t)?.ok_or_else(|| value_error("need more than 0 values to unpack"))?;
        let value = parts.next(t)?.ok_or_else(|| value_error("need more than 1 value to unpack"))?;
        if parts.next(t)?.is_some() {
            return Err(value_error("too many values to unpack (expected 2)"));
        }
        target.set_item(&key, value, t)?;
    }
    Ok(())
}

/// Goes through `__setitem__`, which a subclass may have replaced.
fn add_all(target: &Value, source: &Value, t: &mut Thread) -> PyResult<()> {
    t.atomically([target.container_latch(), source.container_latch()], |t| add_each(target, source, t))
}

fn add_each(target: &Value, source: &Value, t: &mut Thread) -> PyResult<()> {
    if let Some(dict) = source.exact::<Dict>() {
        return add_pairs(target, List::new(Part::Item.all_of(dict, t)?)?.as_value(), t);
    }
    if let Some(keys) = source.find_attr(name!("keys"), t)? {
        let mut keys = keys.call0(t)?.iterate(t)?;
        while let Some(key) = keys.next(t)? {
            target.set_item(&key, source.get_item(&key, t)?, t)?;
        }
        return Ok(());
    }
    match source.find_attr(name!("items"), t)? {
        Some(items) => add_pairs(target, &items.call0(t)?, t),
        None => add_pairs(target, source, t),
    }
}

fn union(this: &Value, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
    if !left.is_a::<Dict>() || !right.is_a::<Dict>() {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    t.atomically([left.container_latch(), right.container_latch()], |t| {
        let union = this.class().as_value().call1(left, t)?;
        add_all(&union, right, t).map(|()| union)
    })
}

#[methods]
impl OrderedDict {
    fn __init__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        match args.positional().len() {
            0 | 1 => OrderedDict::update(this, args, t),
            given => Err(type_error(format!("expected at most 1 argument, got {given}"))),
        }
    }

    /// Adds the items of a mapping or of an iterable of pairs, and then the keyword arguments.
    fn update(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        let source = match args.positional() {
            [] => None,
            [source] => Some(source),
            many => {
                return Err(type_error(format!("update() takes at most 1 positional argument ({} given)", many.len())));
            }
        };
        t.updating(this.container_latch(), source.unwrap_or(Value::none()), |t| {
            source.map_or(Ok(()), |source| add_all(this, source, t))?;
            args.keywords().iter().try_for_each(|(name, value)| this.set_item(name.as_value(), value.clone(), t))
        })
    }

    /// Moves a key to the end, or to the front if `last` is false. Raises KeyError if it is absent.
    fn move_to_end(
        this: &Ref<Dict>,
        #[named] key: &Value,
        #[default(true)] last: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        this.move_to_end(key, key.hash(t)?, last, t)?.map(drop).ok_or_else(|| key_error(key))
    }

    /// Takes out the last key, or the first if `last` is false, and gives it with its value.
    fn popitem(
        this: &Ref<Dict>,
        #[named]
        #[default(true)]
        last: bool,
        t: &mut Thread,
    ) -> PyResult<(Value, Value)> {
        let item = if last { this.pop_last(t)? } else { this.pop_first_beyond(0, t)? };
        item.ok_or_else(|| Raised::new::<KeyError>("dictionary is empty"))
    }

    /// Takes `key` out and gives its value. If it is absent, gives `default` or raises KeyError.
    fn pop(this: &Ref<Dict>, #[named] key: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        this.remove(key, t)?.or(default).ok_or_else(|| key_error(key))
    }

    /// The value under `key`, which becomes `default` if there is none.
    fn setdefault(this: &Ref<Dict>, #[named] key: Value, default: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
        let (mapping, default) = (this.as_value(), Value::from(default.0));
        if mapping.is_exactly::<OrderedDict>() {
            return this.get_or_insert(key, default, t);
        }
        t.atomically([this.latch()], |t| match mapping.contains(&key, t)? {
            true => mapping.get_item(&key, t),
            false => mapping.set_item(&key, default.clone(), t).map(|()| default),
        })
    }

    /// A new mapping of this class in which each item of `iterable` is a key for `value`.
    #[class_method]
    fn fromkeys(
        class: &Ref<Type>,
        #[named] iterable: &Value,
        value: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Dict::fromkeys(class, iterable, &value.0.into(), t)
    }

    /// A new one of the same class, keys and values.
    fn copy(this: &Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
        let copy = this.as_value().class().as_value().call0(t)?;
        let is_plain = this.as_value().is_exactly::<OrderedDict>();
        t.atomically([this.latch()], |t| {
            for (key, value) in this.duplicate(t)?.items() {
                copy.set_item(&key, if is_plain { value } else { this.as_value().get_item(&key, t)? }, t)?;
                t.poll()?;
            }
            Ok(copy)
        })
    }

    /// A live view of the keys.
    fn keys(this: &Ref<Dict>) -> PyResult<Ref<DictKeys>> {
        Ref::with_class(OrderedKeys::class(), DictKeys(this.clone()))
    }

    /// A live view of the values.
    fn values(this: &Ref<Dict>) -> PyResult<Ref<DictValues>> {
        Ref::with_class(OrderedValues::class(), DictValues(this.clone()))
    }

    /// A live view of the pairs of key and value.
    fn items(this: &Ref<Dict>) -> PyResult<Ref<DictItems>> {
        Ref::with_class(OrderedItems::class(), DictItems(this.clone()))
    }

    fn __iter__(this: &Ref<Dict>) -> Value {
        OrderedIterator::over(this, Part::Key, false)
    }

    /// An iterator over the keys, last first.
    fn __reversed__(this: &Ref<Dict>) -> Value {
        OrderedIterator::over(this, Part::Key, true)
    }

    fn __or__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        union(this, this, value, t)
    }

    fn __ror__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        union(this, value, this, t)
    }

    fn __ior__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        add_all(this, value, t).map(|()| this.clone())
    }

    fn __repr__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
        this.show_container("...", t, |text, t| {
            write!(text, "{}(", this.class().name());
            t.atomically([this.container_latch()], |t| {
                if this.len(t)? == 0 {
                    return Ok(());
                }
                let items = Dict::new();
                items.merge(this, t)?;
                text.push_repr(items.as_value(), t)
            })?;
            text.push(")");
            Ok(())
        })
    }

    fn __reduce__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        let state = this.call_method(name!("__getstate__"), &[], t)?;
        let items = this.call_method(name!("items"), &[], t)?.get_iter(t)?;
        Ok((this.class(), Tuple::empty(), state, (), items).into())
    }
}

fn has_same_order(left: &Dict, right: &Dict, t: &mut Thread) -> PyResult<bool> {
    let stamps = (left.stamp(), right.stamp());
    for ((left_key, _), (right_key, _)) in left.items().zip(right.items()) {
        let is_equal = left_key.equals(&right_key, t)?;
        if stamps != (left.stamp(), right.stamp()) {
            return Err(mutated());
        } else if !is_equal {
            return Ok(false);
        }
        t.poll()?;
    }
    Ok(left.len() == right.len())
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(left), Some(right)) = (this.downcast::<Dict>(), other.downcast::<Dict>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let is_equal = t.atomically([left.latch(), right.latch()], |t| {
        Ok(left.has_same_items(right, t)? && (!other.is_a::<OrderedDict>() || has_same_order(left, right, t)?))
    })?;
    Ok((is_equal == (comparison == Comparison::Equal)).into())
}
