//! `complex`.

mod arithmetic;

use super::{compare_with_int, float_hash, float_repr, instance_by_calling, signed_hash};
use crate::native::IntoResult;
use crate::prelude::*;

/// A complex number, as two floats.
#[derive(Trace, Clone, Copy, PartialEq)]
#[class(name = "complex", immutable, subclassable, methods = [methods, operators, comparisons, constructor, formatting])]
pub struct Complex {
    pub real: f64,
    pub imag: f64,
}

impl Complex {
    pub const fn new(real: f64, imag: f64) -> Complex {
        Complex { real, imag }
    }

    pub fn is_finite(self) -> bool {
        self.real.is_finite() && self.imag.is_finite()
    }

    /// Whether either part is, even if the other is a NaN.
    pub fn is_infinite(self) -> bool {
        self.real.is_infinite() || self.imag.is_infinite()
    }

    /// `abs(self)`.
    pub fn modulus(self) -> PyResult<f64> {
        Some(self.real.hypot(self.imag))
            .filter(|modulus| modulus.is_finite() || !self.is_finite())
            .ok_or_else(|| overflow_error("absolute value too large"))
    }

    /// What `__complex__` gives, if `value` has it.
    pub(crate) fn by_method(value: &Value, t: &mut Thread) -> PyResult<Option<Complex>> {
        let Some(result) = value.call_special(name!("__complex__"), &[], t)? else { return Ok(None) };
        let complaint = || format!("__complex__ returned non-complex (type {})", result.type_name());
        let number = **result.downcast::<Complex>().ok_or_else(|| type_error(complaint()))?;
        result.warn_unless_exactly::<Complex>(complaint, t)?;
        Ok(Some(number))
    }
}

impl Value {
    /// Any number, through `__complex__`, `__float__` or `__index__` if need be.
    pub fn to_complex(&self, t: &mut Thread) -> PyResult<Complex> {
        match self.downcast::<Complex>() {
            Some(number) => Ok(**number),
            None => Complex::by_method(self, t)?.map_or_else(|| Ok(Complex::new(self.to_f64(t)?, 0.0)), Ok),
        }
    }
}

impl From<Complex> for Value {
    fn from(number: Complex) -> Value {
        Value::new(number)
    }
}

impl IntoResult for Complex {
    fn into_result(self) -> PyResult<Value> {
        Ok(self.into())
    }
}

impl FromArg<'_> for Complex {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Complex> {
        value.to_complex(t)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let number = this.to_complex(t)?;
    let is_equal = None
        .or_else(|| other.downcast::<Complex>().map(|other| number == **other))
        .or_else(|| other.as_float().map(|other| number == Complex::new(other, 0.0)))
        .or_else(|| {
            let order = compare_with_int(number.real, other.as_big()?.as_ref());
            Some(number.imag == 0.0 && Comparison::Equal.holds(order))
        });
    Ok(match is_equal {
        Some(is_equal) if comparison.is_equality() => (is_equal == (comparison == Comparison::Equal)).into(),
        _ => Value::NOT_IMPLEMENTED,
    })
}

crate::comparisons!(Complex, compare);

fn exact(this: &Ref<Complex>) -> Value {
    if this.as_value().is_exactly::<Complex>() { this.to_value() } else { Value::new(**this) }
}

#[methods]
impl Complex {
    /// Converts a number, but not a string.
    #[class_method]
    fn from_number(class: &Ref<Type>, number: &Value, t: &mut Thread) -> PyResult<Value> {
        let plain = if number.is_exactly::<Complex>() { number.clone() } else { number.to_complex(t)?.into() };
        instance_by_calling::<Complex>(class, plain, t)
    }

    fn __repr__(&self) -> String {
        let (real, imag) = (float_repr(self.real), float_repr(self.imag));
        let (real, imag) = (real.trim_end_matches(".0"), imag.trim_end_matches(".0"));
        match real {
            "0" => format!("{imag}j"),
            _ => format!("({real}{}{imag}j)", if imag.starts_with('-') { "" } else { "+" }),
        }
    }

    fn __hash__(this: &Ref<Self>) -> i64 {
        let [real, imag] = [this.real, this.imag].map(|part| float_hash(part, this.as_value()));
        signed_hash(real.wrapping_add(imag.wrapping_mul(1_000_003)), false)
    }

    fn __bool__(&self) -> bool {
        self.real != 0.0 || self.imag != 0.0
    }

    fn __neg__(&self) -> Complex {
        Complex::new(-self.real, -self.imag)
    }

    fn __pos__(this: &Ref<Self>) -> Value {
        exact(this)
    }

    fn __abs__(&self) -> PyResult<f64> {
        self.modulus()
    }

    /// The same number, as a plain `complex`.
    fn __complex__(this: &Ref<Self>) -> Value {
        exact(this)
    }

    fn __getnewargs__(&self) -> (f64, f64) {
        (self.real, self.imag)
    }

    /// The number with its imaginary part negated.
    fn conjugate(&self) -> Complex {
        Complex::new(self.real, -self.imag)
    }

    /// The real part.
    #[field]
    fn real(&self) -> f64 {
        self.real
    }

    /// The imaginary part.
    #[field]
    fn imag(&self) -> f64 {
        self.imag
    }
}
