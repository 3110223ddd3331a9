//! `float`.

mod arithmetic;
mod digits;
mod hexadecimal;
mod methods;
mod parts;

pub use arithmetic::float_arithmetic;
pub(crate) use arithmetic::real_operand;
pub use digits::{Notation, float_digits, float_repr, raise_case};
pub(crate) use methods::instance_by_calling;
pub(crate) use parts::{compare_with_int, float_hash};
pub use parts::{compose_float, decompose_float, float_from_bits, float_to_bits, float_to_int};

use crate::prelude::*;

/// A double-precision floating-point number.
// Most floats are inline and have no payload, so methods take `this: &Value`.
#[derive(Trace)]
#[class(name = "float", immutable, subclassable, match_self, methods = [methods, operators, comparisons, constructor, formatting])]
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
    #[inline]
    pub fn to_f64(&self, t: &mut Thread) -> PyResult<f64> {
        if let Some(number) = self.as_float().or_else(|| self.as_small_int().map(|number| number as f64)) {
            return Ok(number);
        }
        self.try_f64(t)?.ok_or_else(|| type_error(format!("must be real number, not {}", self.type_name())))
    }

    /// What `__float__` or else `__index__` gives. `None` if it has neither.
    pub fn try_f64(&self, t: &mut Thread) -> PyResult<Option<f64>> {
        let Some(result) = self.call_special(name!("__float__"), &[], t)? else {
            let is_index = self.has_special(name!("__index__"), t);
            return is_index.then(|| super::int_to_float(&self.to_big(t)?)).transpose();
        };
        let complaint = || format!("{}.__float__ returned non-float (type {})", self.type_name(), result.type_name());
        let number = result.as_float().ok_or_else(|| type_error(complaint()))?;
        result.warn_unless_exactly::<Float>(complaint, t)?;
        Ok(Some(number))
    }
}
