//! Length, items and membership.

use std::slice::from_ref;

use crate::builtins::{AnySet, FrozenSet, Set, Slice, SliceBounds};
use crate::exceptions::{OverflowError, TypeError};
use crate::prelude::*;
use crate::text::{Direction, find_now};
use crate::thread::steps::ITEMS_PER_STEP;
use crate::{Borrowed, Builtin};

/// The position that a Python index stands for, which may be out of range.
#[inline(always)]
fn position(index: i64, len: usize) -> usize {
    (if index < 0 { index + len as i64 } else { index }) as usize
}

impl Value {
    /// The length of an exact list, tuple, str, dict or bytes.
    #[inline(always)]
    pub fn plain_len(&self) -> Option<usize> {
        None.or_else(|| self.exact::<List>().map(|list| list.len()))
            .or_else(|| self.exact::<Dict>().map(|dict| dict.len()))
            .or_else(|| self.peek_len())
    }

    /// As `plain_len`, unseen by an observer.
    #[inline(always)]
    pub fn peek_len(&self) -> Option<usize> {
        None.or_else(|| self.exact::<List>().map(|list| list.peek_len()))
            .or_else(|| self.exact::<Tuple>().map(|tuple| tuple.items().len()))
            .or_else(|| self.exact::<Str>().map(|text| text.char_count()))
            .or_else(|| self.exact::<Dict>().map(|dict| dict.peek_len()))
            .or_else(|| self.exact::<Bytes>().map(|bytes| bytes.as_bytes().len()))
    }

    #[inline]
    pub fn len(&self, t: &mut Thread) -> PyResult<usize> {
        match self.plain_len() {
            Some(len) => Ok(len),
            None => self
                .try_len(t)?
                .ok_or_else(|| type_error(format!("object of type '{}' has no len()", self.type_name()))),
        }
    }

    /// `None` if it has no `__len__`.
    pub fn try_len(&self, t: &mut Thread) -> PyResult<Option<usize>> {
        if let Some(set) = AnySet::exactly(self) {
            return Ok(Some(set.len(t)));
        }
        let Some(result) = self.call_special(name!("__len__"), &[], t)? else { return Ok(None) };
        if let Some(len @ 0..) = result.as_small_int() {
            return Ok(Some(len as usize));
        }
        let result = result.to_index(t)?;
        if result.to_clamped_isize(t)? < 0 {
            return Err(value_error("__len__() should return >= 0"));
        }
        Ok(Some(result.to_isize::<OverflowError>(t)? as usize))
    }

    /// `operator.length_hint`.
    pub fn length_hint(&self, t: &mut Thread) -> PyResult<Option<usize>> {
        if let Some(len) = self.try_len(t).catch::<TypeError>()?.flatten() {
            return Ok(Some(len));
        }
        let Some(method) = self.get_special(name!("__length_hint__"), t)? else { return Ok(None) };
        let Some(hint) = method.call0(t).catch::<TypeError>()?.filter(|hint| !hint.is_not_implemented()) else {
            return Ok(None);
        };
        if !hint.is_int() {
            return Err(type_error(format!("__length_hint__ must be an integer, not {}", hint.type_name())));
        }
        usize::try_from(hint.convert::<isize>(t)?)
            .map(Some)
            .map_err(|_| value_error("__length_hint__() should return >= 0"))
    }

    /// Calls an unbound method of this object's class.
    #[inline(always)]
    fn call_natively(&self, method: &Builtin, argument: &Value, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" while calling a Python object")?;
        method.call_unbound(Borrowed::as_values(&[self.borrowed(), argument.borrowed()]), &[], t)
    }

    /// `self[key]`.
    pub fn get_item(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(dict) = self.exact::<Dict>() {
            return dict.get(key, t)?.ok_or_else(|| key_error(key));
        }
        if let Some(index) = key.as_small_int() {
            let in_list = self.exact::<List>().and_then(|list| list.get(position(index, list.len())));
            let in_tuple = || {
                self.exact::<Tuple>().and_then(|tuple| tuple.items().get(position(index, tuple.items().len())).cloned())
            };
            if let Some(item) = in_list.or_else(in_tuple) {
                return Ok(item);
            }
        }
        if let (Some(list), Some(slice)) = (self.exact::<List>(), key.exact::<Slice>()) {
            return t.in_steps(|t| list.slice(slice.bounds(t)?, t)).map(Value::from);
        }
        if let Some(method) = self.class_data().shortcuts().and_then(|native| native.get_item) {
            return self.call_natively(method.payload(), key, t);
        }
        self.call_special(name!("__getitem__"), from_ref(key), t)?.map_or_else(|| self.get_class_item(key, t), Ok)
    }

    /// `self[key]` for what has no `__getitem__`.
    pub fn get_class_item(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let Some(class) = self.downcast::<Type>() else {
            return Err(type_error(format!("'{}' object is not subscriptable", self.type_name())));
        };
        if class.is(Type::class()) {
            return crate::builtins::GenericAlias::of(self, key, t);
        }
        match self.find_attr(name!("__class_getitem__"), t)?.and_then(Value::unless_none) {
            Some(method) => method.call1(key, t),
            None => Err(type_error(format!("type '{}' is not subscriptable", class.full_name()))),
        }
    }

    /// `self[bounds]`, for a short slice of a local list, a tuple or ASCII text. It neither polls nor drops a value.
    #[inline(always)]
    pub fn plain_slice(&self, bounds: SliceBounds, t: &mut Thread) -> Option<Value> {
        let pick = |len: usize| Some(bounds.within(len)).filter(|picked| picked.count < ITEMS_PER_STEP);
        if let Some(list) = self.exact::<List>() {
            let items = list.local_items(t)?;
            List::picked_from(items, pick(items.len())?).ok().map(Value::from)
        } else if let Some(text) = self.exact::<Str>().filter(|text| text.is_ascii()) {
            let (bytes, range) = (text.as_bytes(), pick(text.as_bytes().len())?.as_range()?);
            if range.len() == bytes.len() {
                Some(self.clone())
            } else {
                Some(Str::from_ascii(&bytes[range]).ok()?.into())
            }
        } else {
            let tuple = self.exact::<Tuple>().filter(|tuple| pick(tuple.items().len()).is_some())?;
            Tuple::slice(tuple, bounds).ok().map(Value::from)
        }
    }

    /// `self[start:stop]`.
    #[inline]
    pub fn get_slice(&self, start: Value, stop: Value, t: &mut Thread) -> PyResult<Value> {
        let bounds = |t: &mut Thread| SliceBounds::of(&start, &stop, Value::none(), t);
        if let Some(list) = self.exact::<List>() {
            t.in_steps(|t| list.slice(bounds(t)?, t)).map(Value::from)
        } else if let Some(tuple) = self.exact::<Tuple>() {
            t.in_steps(|t| Tuple::slice(tuple, bounds(t)?)).map(Value::from)
        } else if let Some(bytes) = self.exact::<Bytes>() {
            let range = bounds(t)?.within(bytes.as_bytes().len()).as_range().unwrap_or_default();
            if range.len() == bytes.as_bytes().len() {
                return Ok(self.clone());
            }
            t.in_steps(|_| Bytes::new(&bytes.as_bytes()[range])).map(Value::from)
        } else if let Some(text) = self.exact::<Str>() {
            let range = bounds(t)?.within(text.char_count()).as_range().unwrap_or_default();
            if range.len() == text.char_count() {
                return Ok(self.clone());
            }
            t.in_steps(|_| text.chars_between(range)).map(Value::from)
        } else {
            self.get_item(Slice::new(start, stop, Value::NONE).as_value(), t)
        }
    }

    /// `self[key] = value`.
    pub fn set_item(&self, key: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        if let Some(dict) = self.exact::<Dict>() {
            return dict.insert(key, value, t).map(drop);
        }
        if let (Some(list), Some(slice)) = (self.exact::<List>(), key.exact::<Slice>()) {
            return t.in_steps(|t| list.assign_slice(slice.bounds(t)?, &value, t));
        }
        let done = self.call_special(name!("__setitem__"), &[key.clone(), value], t)?;
        done.map(drop)
            .ok_or_else(|| type_error(format!("'{}' object does not support item assignment", self.type_name())))
    }

    /// `del self[key]`.
    pub fn delete_item(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(dict) = self.exact::<Dict>() {
            return dict.remove(key, t)?.map(drop).ok_or_else(|| key_error(key));
        }
        if self.call_special(name!("__delitem__"), from_ref(key), t)?.is_some() {
            return Ok(());
        }
        let verb = if key.is_int() && self.has_special(name!("__len__"), t) { "doesn't" } else { "does not" };
        Err(type_error(format!("'{}' object {verb} support item deletion", self.type_name())))
    }

    /// `item in self`, if that is quick and takes no callback. An observer may not see it.
    ///
    /// Each kind of container has a small function of its own, which takes the item by value and so spills no register.
    #[inline(always)]
    pub fn plainly_contains(&self, item: Borrowed<'_>, t: &mut Thread) -> Option<bool> {
        const LONGEST_SEARCH: usize = 256;

        #[inline(never)]
        fn in_dict(dict: &Dict, item: Borrowed<'_>) -> Option<bool> {
            dict.peek_plainly(&item).map(|value| !value.is_empty())
        }

        #[inline(never)]
        fn in_items(items: &[Value], item: Borrowed<'_>) -> Option<bool> {
            let mut answers =
                (items.len() <= LONGEST_SEARCH).then_some(items)?.iter().map(|it| it.plainly_equals(&item));
            answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false))
        }

        #[inline(never)]
        fn in_text(text: &[u8], item: Borrowed<'_>) -> Option<bool> {
            let part = item.exact::<Str>().filter(|_| text.len() <= LONGEST_SEARCH)?;
            Some(find_now(text, part.as_bytes(), Direction::Forward).is_some())
        }

        if let Some(dict) = self.exact::<Dict>() {
            in_dict(dict, item)
        } else if let Some(set) = self.exact::<FrozenSet>() {
            set.plainly_contains(item)
        } else if let Some(set) = self.exact::<Set>() {
            set.plainly_contains(item, t)
        } else if let Some(tuple) = self.exact::<Tuple>() {
            in_items(tuple.items(), item)
        } else if let Some(text) = self.exact::<Str>() {
            in_text(text.as_bytes(), item)
        } else {
            in_items(self.exact::<List>()?.local_items(t)?, item)
        }
    }

    /// `item in self`.
    pub fn contains(&self, item: &Value, t: &mut Thread) -> PyResult<bool> {
        if let Some(dict) = self.exact::<Dict>() {
            return dict.contains(item, t);
        } else if let Some(set) = self.exact::<Set>() {
            return set.contains(item, t);
        } else if let Some(set) = self.exact::<FrozenSet>() {
            return set.contains(item, t);
        } else if let Some(tuple) = self.exact::<Tuple>() {
            return tuple.contains(item, t);
        } else if let Some(list) = self.exact::<List>() {
            return list.contains(item, t);
        } else if let Some(method) = self.class_data().shortcuts().and_then(|native| native.contains) {
            return self.call_natively(method.payload(), item, t)?.is_true(t);
        }
        match self.class_data().lookup(name!("__contains__"), t) {
            Some(method) if method.is_none() => {
                Err(type_error(format!("'{}' object is not a container", self.type_name())))
            }
            Some(method) => method.call_as_method(self, Args::positional_only(from_ref(item)), t)?.is_true(t),
            None => {
                let refusal =
                    || type_error(format!("argument of type '{}' is not a container or iterable", self.type_name()));
                let mut items = self.iterate(t).catch::<TypeError>()?.ok_or_else(refusal)?;
                while let Some(candidate) = items.next(t)? {
                    if candidate.equals(item, t)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    /// Whether it can be indexed from zero, as far as its class tells.
    pub fn is_sequence(&self, t: &mut Thread) -> bool {
        let is_keyed = self.downcast::<Dict>().is_some() || self.is_exactly::<crate::builtins::Union>();
        !is_keyed && self.has_special(name!("__getitem__"), t)
    }
}
