//! `mappingproxy`.

use crate::prelude::*;

/// A view of a mapping that cannot be used to change it.
#[derive(Trace)]
#[class(name = "mappingproxy", mapping, methods = [methods, comparisons, generic])]
pub struct MappingProxy {
    pub mapping: Value,
}

impl MappingProxy {
    pub fn new(mapping: Value) -> Ref<MappingProxy> {
        Ref::new(MappingProxy { mapping })
    }

    /// Proxies can be nested to any depth.
    fn inner(&self, t: &Thread) -> PyResult<&Value> {
        t.check_stack("").map(|()| &self.mapping)
    }

    fn forward(&self, method: Name, t: &mut Thread) -> PyResult<Value> {
        self.mapping.call_method(method, &[], t)
    }
}

fn unwrapped(value: &Value) -> &Value {
    value.exact::<MappingProxy>().map_or(value, |proxy| &proxy.mapping)
}

#[methods]
impl MappingProxy {
    fn __new__(_: &Ref<Type>, #[named] mapping: Value, t: &mut Thread) -> PyResult<Ref<MappingProxy>> {
        if !mapping.has_special(name!("__getitem__"), t) || mapping.is_a::<List>() || mapping.is_a::<Tuple>() {
            return Err(type_error(format!("mappingproxy() argument must be a mapping, not {}", mapping.type_name())));
        }
        Ok(MappingProxy::new(mapping))
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        text.push("mappingproxy(");
        text.push_repr(&self.mapping, t)?;
        text.push(")");
        Ok(text)
    }

    fn __str__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.mapping.str(t)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        self.inner(t)?.hash(t)
    }

    fn __len__(&self, t: &mut Thread) -> PyResult<usize> {
        self.inner(t)?.len(t)
    }

    fn __iter__(&self, t: &mut Thread) -> PyResult<Value> {
        self.inner(t)?.get_iter(t)
    }

    /// An iterator over the keys, last first.
    fn __reversed__(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("__reversed__"), t)
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.inner(t)?.contains(key, t)
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        self.inner(t)?.get_item(key, t)
    }

    fn __or__(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
        self.mapping.binary(Operator::Or, unwrapped(value), t)
    }

    fn __ror__(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
        unwrapped(value).binary(Operator::Or, &self.mapping, t)
    }

    fn __ior__(&self, _: &Value) -> PyResult<()> {
        Err(type_error("'|=' is not supported by mappingproxy; use '|' instead"))
    }

    /// The value under `key`, or `default` if there is none.
    fn get(&self, key: Value, #[default(Value::none())] default: &Value, t: &mut Thread) -> PyResult<Value> {
        self.mapping.call_method(name!("get"), &[key, default.clone()], t)
    }

    /// The mapping's keys.
    fn keys(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("keys"), t)
    }

    /// The mapping's values.
    fn values(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("values"), t)
    }

    /// The mapping's pairs of key and value.
    fn items(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("items"), t)
    }

    /// A copy of the mapping.
    fn copy(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("copy"), t)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    unwrapped(this).compare(comparison, other, t)
}

crate::comparisons!(MappingProxy, compare);
crate::generic_class!(MappingProxy);
