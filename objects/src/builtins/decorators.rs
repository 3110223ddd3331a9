//! `classmethod` and `staticmethod`.

use super::{binding_of, is_abstract};
use crate::BoundMethod;
use crate::prelude::*;

/// Makes a function take the class as its first argument, whether it is called on the class or on an instance.
#[derive(Trace)]
#[class(name = "classmethod", subclassable, dict, methods = [methods, wrapping, dict_attribute, generic])]
pub struct ClassMethod {
    pub function: Slot,
}

/// Makes a function in a class take no implicit first argument.
#[derive(Trace)]
#[class(name = "staticmethod", subclassable, dict, methods = [methods, wrapping, dict_attribute, generic])]
pub struct StaticMethod {
    pub function: Slot,
}

/// The wrapper's own `name`, which is copied from the function when it is first read.
fn lazy_copy(this: &Value, function: &Slot, name: Name, t: &mut Thread) -> PyResult<Value> {
    let dict = this.dict_attribute(t)?;
    match dict.get_name(name) {
        Some(own) => Ok(own),
        None => dict.get_or_insert(name.into(), function.get_or_none().get_attr(name, t)?, t),
    }
}

fn assign_copy(this: &Value, name: Name, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
    let dict = this.dict_attribute(t)?;
    match value {
        Some(value) => dict.insert(name, value, t).map(drop),
        None => dict
            .remove(name.as_value(), t)?
            .map(drop)
            .ok_or_else(|| attribute_error(format!("'{}' object has no attribute '{name}'", this.type_name()))),
    }
}

macro_rules! wrapping {
    ($($class:ident $name:literal),*) => {$(
        crate::dict_attribute!($class);
        crate::generic_class!($class);

        impl $class {
            fn wrapped(&self) -> PyResult<Value> {
                self.function.get().ok_or_else(|| runtime_error(concat!("uninitialized ", $name, " object")))
            }
        }

        #[methods(wrapping)]
        impl $class {
            fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
                Ref::with_class(class, $class { function: Slot::new(Value::NONE) })
            }

            fn __init__(this: &Ref<Self>, function: &Value, t: &mut Thread) -> PyResult<()> {
                this.function.set(function, t);
                for name in [name!("__module__"), name!("__name__"), name!("__qualname__"), name!("__doc__")] {
                    if let Some(value) = function.find_attr(name, t)? {
                        this.as_value().set_attr(name, value, t)?;
                    }
                }
                Ok(())
            }

            fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
                Ok(format!("<{}({})>", $name, self.function.get_or_none().repr(t)?))
            }

            #[field]
            fn __func__(&self) -> Option<Value> {
                self.function.get()
            }

            #[field]
            fn __wrapped__(&self) -> Option<Value> {
                self.function.get()
            }

            #[getter]
            fn __isabstractmethod__(&self, t: &mut Thread) -> PyResult<bool> {
                is_abstract(self.function.get(), t)
            }

            #[getter]
            fn __annotations__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
                lazy_copy(this.as_value(), &this.function, name!("__annotations__"), t)
            }

            #[setter]
            #[rename("__annotations__")]
            fn set_annotations(this: &Value, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
                assign_copy(this, name!("__annotations__"), value, t)
            }

            #[getter]
            fn __annotate__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
                lazy_copy(this.as_value(), &this.function, name!("__annotate__"), t)
            }

            #[setter]
            #[rename("__annotate__")]
            fn set_annotate(this: &Value, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
                assign_copy(this, name!("__annotate__"), value, t)
            }
        }
    )*};
}

wrapping!(ClassMethod "classmethod", StaticMethod "staticmethod");

#[methods]
impl ClassMethod {
    fn __get__(&self, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
        let (_, class) = binding_of(instance, owner)?;
        Ok(Value::new(BoundMethod { function: self.wrapped()?, receiver: class.clone() }))
    }
}

#[methods]
impl StaticMethod {
    fn __get__(&self, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
        binding_of(instance, owner)?;
        self.wrapped()
    }

    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        self.wrapped()?.call_with(args, t)
    }
}
