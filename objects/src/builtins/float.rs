//! `float`.

use crate::prelude::*;

/// A double-precision floating-point number.
// Most floats are inline and have no payload, so methods take `this: &Value`.
#[derive(Trace)]
#[class(name = "float", subclassable, match_self)]
pub struct Float(pub f64);

impl Float {
    #[inline(never)]
    pub(crate) fn boxed(number: f64) -> Value {
        Value::new(Float(number))
    }
}

impl Value {
    /// The number in a `float` or an instance of a subclass.
    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        if self.raw().is_float() { Some(self.raw().float()) } else { self.downcast::<Float>().map(|float| float.0) }
    }

    /// A real number, through `__float__` or `__index__` if need be.
    pub fn to_f64(&self, t: &mut Thread) -> PyResult<f64> {
        if let Some(number) = self.as_float().or_else(|| self.as_small_int().map(|number| number as f64)) {
            return Ok(number);
        }
        match self.call_special(name!("__float__"), &[], t)? {
            Some(result) => result.as_float().ok_or_else(|| {
                type_error(format!("{}.__float__ returned non-float (type {})", self.type_name(), result.type_name()))
            }),
            None if self.has_special(name!("__index__"), t) => self.to_index(t)?.to_f64(t),
            None => Err(type_error(format!("must be real number, not {}", self.type_name()))),
        }
    }
}
