//! What descriptors have in common, and the `__dict__` attribute.

use crate::prelude::*;

/// The instance, if there is one, and the class that the arguments of `__get__` stand for.
pub fn binding_of<'a>(instance: &'a Value, owner: Nullable<&'a Value>) -> PyResult<(Option<&'a Value>, Value)> {
    match ((!instance.is_none()).then_some(instance), owner.0) {
        (None, None) => Err(type_error("__get__(None, None) is invalid")),
        (Some(instance), None) => Ok((Some(instance), instance.class().into())),
        (instance, Some(owner)) => Ok((instance, owner.clone())),
    }
}

/// The error for a descriptor that is used on an instance of some other class.
pub(crate) fn misapplied(name: &impl std::fmt::Display, owner: &Type, instance: &Value) -> Raised {
    let (owner, given) = (owner.full_name(), instance.type_name());
    type_error(format!("descriptor '{name}' for '{owner}' objects doesn't apply to a '{given}' object"))
}

/// Tells `pickle` to find something again as `getattr(holder, name)`.
pub(super) fn reduce_to_attribute(holder: &Value, name: &Value, t: &mut Thread) -> PyResult<Value> {
    Ok((t.builtin("getattr")?, (holder, name)).into())
}

impl Value {
    /// Reads `__dict__`.
    pub fn dict_attribute(&self, t: &Thread) -> PyResult<Ref<Dict>> {
        self.instance_dict(t)?.ok_or_else(|| attribute_error("This object has no __dict__"))
    }

    /// Assigns `__dict__`.
    pub fn set_dict_attribute(&self, dict: Option<&Value>, t: &Thread) -> PyResult<()> {
        let dict = dict.ok_or_else(|| type_error("cannot delete __dict__"))?;
        let refusal = || type_error(format!("__dict__ must be set to a dictionary, not a '{}'", dict.type_name()));
        self.set_instance_dict(dict.downcast::<Dict>().ok_or_else(refusal)?.clone(), t)
    }
}

/// Defines the table `dict_attribute`, with an assignable `__dict__`, for a class that has the `dict` option.
#[macro_export]
macro_rules! dict_attribute {
    ($class:ty) => {
        #[$crate::prelude::methods(dict_attribute)]
        impl $class {
            #[getter]
            fn __dict__(this: &$crate::Value, t: &mut $crate::Thread) -> $crate::PyResult<$crate::Ref<$crate::Dict>> {
                this.dict_attribute(t)
            }

            #[setter]
            #[rename("__dict__")]
            fn set_dict(
                this: &$crate::Value,
                dict: Option<&$crate::Value>,
                t: &mut $crate::Thread,
            ) -> $crate::PyResult<()> {
                this.set_dict_attribute(dict, t)
            }
        }
    };
}
