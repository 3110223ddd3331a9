//! The mapping that `f_locals` gives for a function.

use pyweft_objects::prelude::*;

use super::FrameObject;

/// Reads and writes a frame's variables. Other keys are kept beside them.
#[derive(Trace)]
#[class(name = "FrameLocalsProxy", mapping, unhashable, methods)]
pub struct LocalsProxy {
    pub(super) frame: Ref<FrameObject>,
}

impl LocalsProxy {
    /// The name that `key` equals, if it may be a variable's.
    fn name_for(&self, key: &Value, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        if let Some(name) = key.exact::<Str>() {
            return Ok(Some(name.clone()));
        }
        let hash = key.hash(t)?;
        for name in self.frame.code.bytecode().locals.iter().map(|local| Str::intern_from_code(&local.name)) {
            if name.hash() == hash && name.as_value().equals(key, t)? {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn variable(&self, key: &Value, t: &mut Thread) -> PyResult<Option<Option<Value>>> {
        self.name_for(key, t)?.map_or(Ok(None), |name| self.frame.read_variable(&name, t))
    }

    fn extras(&self) -> Option<Ref<Dict>> {
        self.frame.extra_locals.get_as()
    }

    fn find(&self, key: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        match self.variable(key, t)?.flatten() {
            Some(value) => Ok(Some(value)),
            None => self.extras().map_or(Ok(None), |extras| extras.get(key, t)),
        }
    }

    fn list(&self, entry: fn((Value, Value)) -> Value, t: &mut Thread) -> PyResult<Vec<Value>> {
        Ok(self.frame.snapshot(t)?.items().map(entry).collect())
    }

    /// The contents of a dict or a proxy.
    fn contents(mapping: &Value, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
        match mapping.downcast::<LocalsProxy>() {
            Some(proxy) => proxy.frame.snapshot(t).map(Some),
            None => mapping.downcast::<Dict>().map(|dict| dict.duplicate(t)).transpose(),
        }
    }

    fn joined(first: &Value, second: &Value, t: &mut Thread) -> PyResult<Value> {
        let (Some(first), Some(second)) = (LocalsProxy::contents(first, t)?, LocalsProxy::contents(second, t)?) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        first.merge(second.as_value(), t).map(|()| first.into())
    }
}

#[methods]
impl LocalsProxy {
    fn __new__(_: &Ref<Type>, frame: &Value) -> PyResult<Ref<Self>> {
        let wrong = || type_error(format!("expect frame, not {}", frame.type_name()));
        Ok(Ref::new(LocalsProxy { frame: frame.downcast::<FrameObject>().ok_or_else(wrong)?.clone() }))
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        match self.find(key, t)? {
            Some(value) => Ok(value),
            None => Err(key_error(&format!("local variable '{}' is not defined", key.repr(t)?).into())),
        }
    }

    fn __setitem__(&self, key: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        if !self.name_for(key, t)?.map_or(Ok(false), |name| self.frame.write_variable(&name, value.clone(), t))? {
            self.frame.extra_locals.get_or_insert(Dict::new(), t).set_item(key, value, t)?;
        }
        Ok(())
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        self.pop(key, None, t).map(drop)
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(self.find(key, t)?.is_some())
    }

    fn __len__(&self, t: &mut Thread) -> PyResult<usize> {
        Ok(self.frame.snapshot(t)?.len())
    }

    fn __iter__(&self, t: &mut Thread) -> PyResult<Value> {
        List::new(self.keys(t)?)?.as_value().get_iter(t)
    }

    fn __reversed__(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        Ok(self.keys(t)?.into_iter().rev().collect())
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let shown = this.as_value().unless_recursive(t, |t| this.frame.snapshot(t)?.as_value().repr(t))?;
        shown.map_or_else(|| Str::new("{...}"), Ok)
    }

    fn __eq__(&self, other: &Value, t: &mut Thread) -> PyResult<Value> {
        match other.downcast::<LocalsProxy>() {
            Some(other) => Ok(self.frame.is(&other.frame).into()),
            None if other.is_a::<Dict>() => self.frame.snapshot(t)?.as_value().compare(Comparison::Equal, other, t),
            None => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __or__(this: &Value, other: &Value, t: &mut Thread) -> PyResult<Value> {
        LocalsProxy::joined(this, other, t)
    }

    fn __ror__(this: &Value, other: &Value, t: &mut Thread) -> PyResult<Value> {
        LocalsProxy::joined(other, this, t)
    }

    fn __ior__(this: &Ref<Self>, other: &Value, t: &mut Thread) -> PyResult<Value> {
        if !other.is_a::<Dict>() && !other.is_a::<LocalsProxy>() {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        this.update(other, t).map(|()| this.into())
    }

    /// Assign everything in a dict or another proxy.
    fn update(&self, other: &Value, t: &mut Thread) -> PyResult<()> {
        let other = LocalsProxy::contents(other, t)?;
        let other = other.ok_or_else(|| type_error("update() argument must be dict or another FrameLocalsProxy"))?;
        other.items().try_for_each(|(key, value)| self.__setitem__(&key, value, t))
    }

    /// Make a dict of the present values.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        self.frame.snapshot(t)
    }

    fn keys(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        self.list(|(key, _)| key, t)
    }

    fn values(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        self.list(|(_, value)| value, t)
    }

    fn items(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        self.list(Value::from, t)
    }

    fn get(&self, key: &Value, #[default(Value::NONE)] default: Value, t: &mut Thread) -> PyResult<Value> {
        Ok(self.find(key, t)?.unwrap_or(default))
    }

    fn setdefault(&self, key: &Value, #[default(Value::NONE)] default: Value, t: &mut Thread) -> PyResult<Value> {
        match self.find(key, t)? {
            Some(value) => Ok(value),
            None => self.__setitem__(key, default.clone(), t).map(|()| default),
        }
    }

    /// Remove a key that is not a variable, and give its value.
    fn pop(&self, key: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        if self.variable(key, t)?.is_some() {
            return Err(value_error("cannot remove local variables from FrameLocalsProxy"));
        }
        self.extras().map_or(Ok(None), |extras| extras.remove(key, t))?.or(default).ok_or_else(|| key_error(key))
    }
}
