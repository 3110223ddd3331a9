//! `typing.TypeAliasType`, which the `type` statement makes.

use super::parameters::{has_default, unpack_variadics, unpacked};
use super::{GenericAlias, Lazy, Union, calling_module};
use crate::prelude::*;

/// A name for a type hint, as `type Pair[T] = tuple[T, T]` makes. The hint is evaluated when it is first read.
#[derive(Trace)]
#[class(module = "typing", methods)]
pub struct TypeAliasType {
    name: Value,
    parameters: Ref<Tuple>,
    value: Lazy,
    module: Value,
}

impl TypeAliasType {
    /// What the `type` statement makes. `parameters` is a tuple or `None`.
    pub fn create(name: &Value, parameters: &Value, evaluate: &Value, t: &mut Thread) -> PyResult<Value> {
        Ok(Value::new(TypeAliasType {
            name: name.clone(),
            parameters: parameters.downcast().cloned().unwrap_or_else(Tuple::empty),
            value: Lazy::computed_by(Some(evaluate.clone())),
            module: evaluate.find_attr(name!("__module__"), t)?.into(),
        }))
    }
}

fn check_parameters(parameters: &Tuple, t: &mut Thread) -> PyResult<()> {
    let mut has_seen_default = false;
    for parameter in parameters.items() {
        let Some(has_default) = has_default(parameter, t)? else {
            return Err(type_error(format!("Expected a type param, got {}", parameter.repr(t)?)));
        };
        if has_seen_default && !has_default {
            let parameter = parameter.repr(t)?;
            return Err(type_error(format!("non-default type parameter '{parameter}' follows default type parameter")));
        }
        has_seen_default = has_default;
    }
    Ok(())
}

#[methods]
impl TypeAliasType {
    fn __new__(
        _class: &Ref<Type>,
        #[named] name: Ref<Str>,
        value: Value,
        #[keyword_only] type_params: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let parameters = type_params.map_or(Ok(Tuple::empty()), Value::into_ref);
        let parameters = parameters.map_err(|_| type_error("type_params must be a tuple"))?;
        check_parameters(&parameters, t)?;
        let (value, module) = (Lazy::given(Some(value)), calling_module(t));
        Ok(Value::new(TypeAliasType { name: name.into(), parameters, value, module }))
    }

    fn __repr__(&self) -> &Value {
        &self.name
    }

    fn __reduce__(&self) -> &Value {
        &self.name
    }

    fn __getitem__(this: &Ref<Self>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        if this.parameters.items().is_empty() {
            return Err(type_error("Only generic type aliases are subscriptable"));
        }
        GenericAlias::of(this, key, t)
    }

    fn __iter__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        Value::from((unpacked(this, t)?,)).get_iter(t)
    }

    fn __or__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of_operands(this, value, t)
    }

    fn __ror__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of_operands(value, this, t)
    }

    #[getter]
    fn __name__(&self) -> &Value {
        &self.name
    }

    #[getter]
    fn __module__(&self) -> &Value {
        &self.module
    }

    #[getter]
    fn __value__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.value.get(t)
    }

    #[getter]
    fn evaluate_value(&self) -> Option<Value> {
        self.value.evaluator()
    }

    #[getter]
    fn __type_params__(&self) -> &Ref<Tuple> {
        &self.parameters
    }

    #[getter]
    fn __parameters__(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        unpack_variadics(&self.parameters, t)
    }
}
