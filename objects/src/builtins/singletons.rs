//! The classes of `None`, `NotImplemented` and `Ellipsis`.

use crate::prelude::*;

/// The class of `None`.
#[class(name = "NoneType", methods)]
pub struct NoneType;

/// The class of `NotImplemented`.
#[class(name = "NotImplementedType", methods)]
pub struct NotImplementedType;

/// The class of `Ellipsis`.
#[class(name = "ellipsis", methods)]
pub struct EllipsisType;

fn the_only(instance: Value, class: &str, args: Args<'_>) -> PyResult<Value> {
    if args.is_empty() { Ok(instance) } else { Err(type_error(format!("{class} takes no arguments"))) }
}

#[methods]
impl NoneType {
    fn __new__(_class: &Ref<Type>, args: Args<'_>) -> PyResult<Value> {
        the_only(Value::NONE, "NoneType", args)
    }

    fn __repr__(_this: &Value) -> Name {
        name!("None")
    }

    fn __bool__(_this: &Value) -> bool {
        false
    }
}

#[methods]
impl NotImplementedType {
    fn __new__(_class: &Ref<Type>, args: Args<'_>) -> PyResult<Value> {
        the_only(Value::NOT_IMPLEMENTED, "NotImplementedType", args)
    }

    fn __repr__(_this: &Value) -> Name {
        name!("NotImplemented")
    }

    fn __reduce__(_this: &Value) -> Name {
        name!("NotImplemented")
    }

    fn __bool__(_this: &Value) -> PyResult<bool> {
        Err(type_error("NotImplemented should not be used in a boolean context"))
    }
}

#[methods]
impl EllipsisType {
    fn __new__(_class: &Ref<Type>, args: Args<'_>) -> PyResult<Value> {
        the_only(Value::ELLIPSIS, "EllipsisType", args)
    }

    fn __repr__(_this: &Value) -> Name {
        name!("Ellipsis")
    }

    fn __reduce__(_this: &Value) -> Name {
        name!("Ellipsis")
    }
}
