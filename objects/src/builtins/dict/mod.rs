//! `dict`'s methods.

mod iterators;
mod proxy;
mod views;

pub use iterators::{DictCursor, DictItemIterator, DictKeyIterator, DictValueIterator, Part, cursor_of};
pub use proxy::MappingProxy;
pub use views::{DictItems, DictKeys, DictValues};

use crate::exceptions::{KeyError, TypeError};
use crate::prelude::*;

impl Dict {
    /// The dict itself, or a copy at this moment if other threads may change it.
    pub fn steady(this: &Ref<Dict>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        if this.as_value().is_shared() { this.duplicate(t) } else { Ok(this.clone()) }
    }

    /// `mapping` as a dict whose storage may be read directly, which it may unless its class iterates its own way.
    pub fn as_plain<'a>(mapping: &'a Value, t: &mut Thread) -> Option<&'a Ref<Dict>> {
        mapping.downcast::<Dict>().filter(|_| mapping.class_data().inherits(name!("__iter__"), Dict::class(), t))
    }

    /// Adds the items of a mapping. Anything else raises `AttributeError` for its missing `keys`.
    pub fn merge(&self, mapping: &Value, t: &mut Thread) -> PyResult<()> {
        // A dict whose class iterates its own way is read key by key, so it needs a section even if this dict is local.
        let source = mapping.downcast::<Dict>().filter(|_| !mapping.is_exactly::<Dict>() || self.is_shared());
        t.atomically([self.latch(), source.and_then(|source| source.latch())], |t| self.insert_mapping(mapping, t))
    }

    fn insert_mapping(&self, mapping: &Value, t: &mut Thread) -> PyResult<()> {
        let Some(source) = Dict::as_plain(mapping, t) else {
            let keys = mapping.call_method(name!("keys"), &[], t)?;
            if !keys.is_iterable(t) {
                let (mapping, keys) = (mapping.type_name(), keys.type_name());
                return Err(type_error(format!("{mapping}.keys() returned a non-iterable (type {keys})")));
            }
            for key in keys.to_vec(t)? {
                t.poll()?;
                let value = mapping.get_item(&key, t)?;
                self.insert(key, value, t)?;
            }
            return Ok(());
        };
        if self.try_fill_from(source, t)? {
            return Ok(());
        }
        let source = Dict::steady(source, t)?;
        // Renumbering the entries of a dict that has some would disturb its iterators, even if no key is new.
        if self.is_empty() {
            self.reserve(source.len(), t)?;
        }
        let (end, mut cursor) = (source.end(), 0);
        while let Some((key, value, hash)) = source.next_hashed(&mut cursor) {
            self.insert_hashed(key, hash, value, t)?;
            if source.end() != end {
                return Err(runtime_error("dict mutated during update"));
            }
            t.poll()?;
        }
        Ok(())
    }

    /// Adds the items of a mapping, or of an iterable of pairs.
    pub fn update_from(&self, source: &Value, t: &mut Thread) -> PyResult<()> {
        if source.exact::<Dict>().is_some() || source.find_attr(name!("keys"), t)?.is_some() {
            return self.merge(source, t);
        }
        t.updating(self.latch(), source, |t| self.insert_pairs(source, t))
    }

    fn insert_pairs(&self, source: &Value, t: &mut Thread) -> PyResult<()> {
        let (mut pairs, mut index) = (source.iterate(t)?, 0_usize);
        while let Some(pair) = pairs.next(t)? {
            match pair.into_exact().or_else(|other| as_pair(&other, index, t))?.items() {
                [key, value] => self.insert(key, value, t)?,
                items => {
                    let len = items.len();
                    return Err(value_error(format!(
                        "dictionary update sequence element #{index} has length {len}; 2 is required"
                    )));
                }
            };
            index += 1;
        }
        Ok(())
    }

    /// `dict.__eq__`.
    pub fn has_same_items(&self, other: &Dict, t: &mut Thread) -> PyResult<bool> {
        t.atomically([self.latch(), other.latch()], |t| self.compare_items(other, t))
    }

    fn compare_items(&self, other: &Dict, t: &mut Thread) -> PyResult<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        // Dicts that were filled in one order from the same objects need no lookups.
        let mut cursor = if t.is_stepping() { 0 } else { self.identical_prefix(other) };
        while let Some((key, value, hash)) = self.next_hashed(&mut cursor) {
            match other.get_hashed(&key, hash, t)? {
                Some(other_value) if value.equals(&other_value, t)? => t.poll()?,
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// A plain dict of what iterating over `this` gives.
    fn plain_copy(this: &Ref<Dict>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        if Dict::as_plain(this.as_value(), t).is_some() {
            return this.duplicate(t);
        }
        let copy = Dict::new();
        copy.merge(this.as_value(), t).map(|()| copy)
    }

    /// As `dict.update`. `function` is what an error calls it.
    pub fn update_from_arguments(&self, function: &str, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        let source = match args.positional() {
            [] => None,
            [source] => Some(source),
            many => return Err(type_error(format!("{function} expected at most 1 argument, got {}", many.len()))),
        };
        t.updating(self.latch(), source.unwrap_or(Value::none()), |t| {
            source.map_or(Ok(()), |source| self.update_from(source, t))?;
            args.keywords().iter().try_for_each(|(name, value)| self.insert(name, value, t).map(drop))
        })
    }
}

fn as_pair(element: &Value, index: usize, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    let items = if element.is_iterable(t) { element.to_tuple(t) } else { Err(type_error("object is not iterable")) };
    items.map_err(|raised| match raised.is::<TypeError>() {
        true => {
            raised.with_note(format!("Cannot convert dictionary update sequence element #{index} to a sequence"), t)
        }
        false => raised,
    })
}

#[methods]
impl Dict {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Dict>> {
        Ref::with_class(class, Dict::default())
    }

    fn __init__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        self.update_from_arguments("dict", args, t)
    }

    pub fn __repr__(this: &Ref<Dict>, t: &mut Thread) -> PyResult<TextBuf> {
        this.as_value().show_container("{...}", t, |text, t| {
            text.push("{");
            t.atomically([this.latch()], |t| {
                Dict::items(this).enumerate().try_for_each(|(index, (key, value))| {
                    text.push(if index == 0 { "" } else { ", " });
                    text.push_repr(&key, t)?;
                    text.push(": ");
                    text.push_repr(&value, t)
                })
            })?;
            text.push("}");
            Ok(())
        })
    }

    fn __len__(&self) -> usize {
        self.len()
    }

    fn __iter__(this: &Ref<Dict>) -> Value {
        Part::Key.forwards(this)
    }

    /// An iterator over the keys, newest first.
    fn __reversed__(this: &Ref<Dict>) -> Value {
        Part::Key.backwards(this)
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.contains(key, t)
    }

    fn __getitem__(this: &Ref<Dict>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(value) = this.get(key, t)? {
            return Ok(value);
        }
        let made = this.as_value().call_special(name!("__missing__"), std::slice::from_ref(key), t)?;
        made.ok_or_else(|| key_error(key))
    }

    fn __setitem__(&self, key: Value, value: Value, t: &mut Thread) -> PyResult<()> {
        self.insert(key, value, t).map(drop)
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        self.remove(key, t)?.map(drop).ok_or_else(|| key_error(key))
    }

    fn __or__(this: &Ref<Dict>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        if value.downcast::<Dict>().is_none() {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        t.atomically([this.latch(), value.container_latch()], |t| {
            let union = Dict::plain_copy(this, t)?;
            union.update_from(value, t).map(|()| union.into())
        })
    }

    fn __ror__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        value.downcast().map_or(Ok(Value::NOT_IMPLEMENTED), |left| Dict::__or__(left, this, t))
    }

    fn __ior__(this: &Ref<Dict>, value: &Value, t: &mut Thread) -> PyResult<Ref<Dict>> {
        this.update_from(value, t).map(|()| this.clone())
    }

    fn __sizeof__(&self) -> usize {
        Dict::class().instance_size().0 + self.table_size()
    }

    /// The value under `key`, or `default` if there is none.
    #[rename("get")]
    fn get_or(&self, key: &Value, #[default(Value::none())] default: &Value, t: &mut Thread) -> PyResult<Value> {
        Ok(self.get(key, t)?.unwrap_or_else(|| default.clone()))
    }

    /// The value under `key`, which becomes `default` if there is none.
    fn setdefault(&self, key: Value, #[default(Value::none())] default: &Value, t: &mut Thread) -> PyResult<Value> {
        self.get_or_insert(key, default.clone(), t)
    }

    /// Takes `key` out and gives its value. If it is absent, gives `default` or raises KeyError.
    fn pop(&self, key: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        let removed = if self.is_empty() { None } else { self.remove(key, t)? };
        removed.or(default).ok_or_else(|| key_error(key))
    }

    /// Takes out the newest key, and gives it with its value.
    fn popitem(&self, t: &mut Thread) -> PyResult<(Value, Value)> {
        self.pop_last(t)?.ok_or_else(|| Raised::new::<KeyError>("popitem(): dictionary is empty"))
    }

    /// Adds the items of a mapping or of an iterable of pairs, and then the keyword arguments.
    fn update(&self, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        self.update_from_arguments("update", args, t)
    }

    /// Takes out every key.
    #[rename("clear")]
    fn remove_all(&self, t: &mut Thread) -> PyResult<()> {
        self.clear(t)
    }

    /// A new dict of the same keys and values.
    fn copy(this: &Ref<Dict>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        Dict::plain_copy(this, t)
    }

    /// A live view of the keys.
    fn keys(this: &Ref<Dict>) -> Value {
        Value::new(DictKeys(this.clone()))
    }

    /// A live view of the values.
    fn values(this: &Ref<Dict>) -> Value {
        Value::new(DictValues(this.clone()))
    }

    /// A live view of the pairs of key and value.
    #[rename("items")]
    fn items_view(this: &Ref<Dict>) -> Value {
        Value::new(DictItems(this.clone()))
    }

    /// A new mapping of this class in which each item of `iterable` is a key for `value`.
    #[class_method]
    pub fn fromkeys(
        class: &Ref<Type>,
        iterable: &Value,
        #[default(Value::none())] value: &Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let made = class.as_value().call0(t)?;
        if let Some(dict) = made.exact::<Dict>()
            && let Some(keys) = super::set::hashed_keys(iterable, t)?
        {
            dict.reserve(keys.len(), t)?;
            for (key, hash) in keys {
                dict.insert_hashed(key, hash, value.clone(), t)?;
                t.poll()?;
            }
            return Ok(made);
        }
        let mut keys = iterable.iterate(t)?;
        while let Some(key) = keys.next(t)? {
            made.set_item(&key, value.clone(), t)?;
        }
        Ok(made)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    match (this.downcast::<Dict>(), other.downcast::<Dict>()) {
        (Some(this), Some(other)) if comparison.is_equality() => {
            Ok((this.has_same_items(other, t)? == (comparison == Comparison::Equal)).into())
        }
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

crate::comparisons!(Dict, compare);
crate::generic_class!(Dict);
