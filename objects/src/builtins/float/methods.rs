//! The unary operators and methods of `float`.

use super::parts::{check_finite, whole_part};
use super::{decompose_float, float_hash, float_repr, float_to_int, hexadecimal};
use crate::builtins::{int_to_float, round_to_multiple};
use crate::prelude::*;

/// The number in a receiver, which is known to be a float.
fn number(this: &Value) -> f64 {
    this.as_float().unwrap_or_default()
}

fn exact(this: &Value) -> Value {
    if this.is_exactly::<Float>() { this.clone() } else { number(this).into() }
}

/// What an alternative constructor of `Base` gives: a subclass is called with the plain value.
pub(crate) fn instance_by_calling<Base: Class>(class: &Ref<Type>, plain: Value, t: &mut Thread) -> PyResult<Value> {
    if class.is(Base::class()) { Ok(plain) } else { class.as_value().call1(&plain, t) }
}

/// Rounds the exact decimal value, with a tie going to the even digit.
fn round_to_places(number: f64, places: isize, t: &mut Thread) -> PyResult<f64> {
    match places {
        _ if !number.is_finite() => Ok(number),
        324.. => Ok(number),
        0.. => Ok(format!("{number:.*}", places as usize).parse().unwrap_or(number)),
        ..-308 => Ok(0.0 * number),
        _ => {
            // In quarters, so that a fraction can break a tie.
            let quarters = (whole_part(number.abs()) << 2) + u8::from(number.fract() != 0.0);
            let rounded = round_to_multiple(&quarters, &(IBig::from(10).pow(places.unsigned_abs()) << 2), t)? >> 2;
            let size = int_to_float(&rounded).map_err(|_| overflow_error("rounded value too large to represent"))?;
            Ok(size.copysign(number))
        }
    }
}

#[methods]
impl Float {
    /// Converts a real number, but not a string.
    #[class_method]
    fn from_number(class: &Ref<Type>, number: &Value, t: &mut Thread) -> PyResult<Value> {
        let plain = if number.is_exactly::<Float>() { number.clone() } else { number.to_f64(t)?.into() };
        instance_by_calling::<Float>(class, plain, t)
    }

    /// Reads hexadecimal text, such as `hex` writes.
    ///
    /// ```text
    /// >>> float.fromhex('0x1.8p3')
    /// 12.0
    /// ```
    #[class_method]
    fn fromhex(class: &Ref<Type>, string: &str, t: &mut Thread) -> PyResult<Value> {
        instance_by_calling::<Float>(class, hexadecimal::read(string, t)?.into(), t)
    }

    /// Names the machine's format for "double" or "float".
    #[class_method]
    fn __getformat__(_class: &Ref<Type>, typestr: &str) -> PyResult<&'static str> {
        match typestr {
            "double" | "float" if cfg!(target_endian = "little") => Ok("IEEE, little-endian"),
            "double" | "float" => Ok("IEEE, big-endian"),
            _ => Err(value_error("__getformat__() argument 1 must be 'double' or 'float'")),
        }
    }

    fn __repr__(this: &Value) -> String {
        float_repr(number(this))
    }

    fn __hash__(this: &Value) -> i64 {
        float_hash(number(this), this)
    }

    fn __bool__(this: &Value) -> bool {
        number(this) != 0.0
    }

    fn __neg__(this: &Value) -> f64 {
        -number(this)
    }

    fn __pos__(this: &Value) -> Value {
        exact(this)
    }

    fn __abs__(this: &Value) -> f64 {
        number(this).abs()
    }

    fn __float__(this: &Value) -> Value {
        exact(this)
    }

    fn __int__(this: &Value) -> PyResult<Value> {
        float_to_int(number(this))
    }

    /// The nearest integer towards zero.
    fn __trunc__(this: &Value) -> PyResult<Value> {
        float_to_int(number(this))
    }

    /// The nearest integer that is not greater.
    fn __floor__(this: &Value) -> PyResult<Value> {
        float_to_int(number(this).floor())
    }

    /// The nearest integer that is not less.
    fn __ceil__(this: &Value) -> PyResult<Value> {
        float_to_int(number(this).ceil())
    }

    /// The nearest integer, or the nearest float with `ndigits` decimal places. A tie goes to the even one.
    fn __round__(this: &Value, ndigits: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        match ndigits.0 {
            None => float_to_int(number(this).round_ties_even()),
            Some(places) => round_to_places(number(this), places.to_clamped_isize(t)?, t).map(Value::from),
        }
    }

    fn __getnewargs__(this: &Value) -> (f64,) {
        (number(this),)
    }

    /// The number itself.
    fn conjugate(this: &Value) -> Value {
        exact(this)
    }

    /// Whether it is finite and has no fraction.
    fn is_integer(this: &Value) -> bool {
        number(this).fract() == 0.0
    }

    /// The exact value as a numerator and a positive denominator, in lowest terms.
    ///
    /// ```text
    /// >>> (0.375).as_integer_ratio()
    /// (3, 8)
    /// ```
    fn as_integer_ratio(this: &Value) -> PyResult<(IBig, IBig)> {
        let number = number(this);
        check_finite(number, "Infinity to integer ratio", "NaN to integer ratio")?;
        if number.fract() == 0.0 {
            return Ok((whole_part(number), IBig::ONE));
        }
        let (mantissa, exponent) = decompose_float(number);
        let twos = mantissa.trailing_zeros();
        let numerator = (mantissa >> twos) as i64 * number.signum() as i64;
        Ok((numerator.into(), IBig::ONE << (-exponent - i64::from(twos)) as usize))
    }

    /// The exact value, in hexadecimal.
    ///
    /// ```text
    /// >>> (12.0).hex()
    /// '0x1.8000000000000p+3'
    /// ```
    fn hex(this: &Value) -> String {
        hexadecimal::write(number(this))
    }

    /// The number itself.
    #[getter]
    fn real(this: &Value) -> Value {
        exact(this)
    }

    /// Zero.
    #[getter]
    fn imag(_this: &Value) -> f64 {
        0.0
    }
}
