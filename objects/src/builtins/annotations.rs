//! What `__annotations__` and `__annotate__` have in common on classes, modules and functions.

use crate::prelude::*;

/// The annotations that `annotate` computes, or none if it is not a function.
pub fn annotations_from(annotate: Option<Value>, t: &mut Thread) -> PyResult<Value> {
    let Some(annotate) = annotate.filter(|annotate| annotate.is_callable(t)) else { return Ok(Dict::new().into()) };
    let annotations = annotate.call1(&1.into(), t)?;
    if !annotations.is_a::<Dict>() {
        return Err(type_error(format!("__annotate__ returned non-dict of type '{}'", annotations.type_name())));
    }
    Ok(annotations)
}

/// A value that may be assigned to `__annotate__`.
pub fn check_annotate(annotate: Option<Value>, t: &mut Thread) -> PyResult<Value> {
    match annotate {
        None => Err(type_error("cannot delete __annotate__ attribute")),
        Some(annotate) if annotate.is_none() || annotate.is_callable(t) => Ok(annotate),
        Some(_) => Err(type_error("__annotate__ must be callable or None")),
    }
}
