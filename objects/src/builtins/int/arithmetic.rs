//! The binary operators of `int`.

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{Sign, UBig};

use super::huge;
use crate::builtins::float::{compose_float, float_arithmetic};
use crate::prelude::*;

/// The quotient, rounded down, and the remainder.
#[inline(always)]
fn floor_divide(dividend: i64, divisor: i64) -> Option<(i64, i64)> {
    let (quotient, remainder) = (dividend.checked_div(divisor)?, dividend % divisor);
    Some(if remainder != 0 && (remainder ^ divisor) < 0 {
        (quotient - 1, remainder + divisor)
    } else {
        (quotient, remainder)
    })
}

/// `None` where machine words cannot give the result, and for every error.
#[inline(always)]
fn in_words(operator: Operator, left: i64, right: i64) -> Option<Value> {
    let (wide_left, wide_right) = (i128::from(left), i128::from(right));
    Some(match operator {
        Operator::Add => (wide_left + wide_right).into(),
        Operator::Subtract => (wide_left - wide_right).into(),
        Operator::Multiply => (wide_left * wide_right).into(),
        Operator::FloorDivide => floor_divide(left, right)?.0.into(),
        Operator::Remainder => floor_divide(left, right)?.1.into(),
        Operator::DivideWithRemainder => floor_divide(left, right)?.into(),
        Operator::TrueDivide if right != 0 && (left.unsigned_abs() | right.unsigned_abs()) < 1 << 53 => {
            (left as f64 / right as f64).into()
        }
        Operator::Power => left.checked_pow(u32::try_from(right).ok()?)?.into(),
        Operator::LeftShift if (0..64).contains(&right) => (wide_left << right).into(),
        Operator::RightShift if right >= 0 => (left >> right.min(63)).into(),
        Operator::And => (left & right).into(),
        Operator::Or => (left | right).into(),
        Operator::Xor => (left ^ right).into(),
        _ => return None,
    })
}

/// `left operator right` as `int` does it, or `NotImplemented` unless both are ints.
#[inline(always)]
pub fn int_arithmetic(operator: Operator, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
    match left.as_i64().zip(right.as_i64()).and_then(|(left, right)| in_words(operator, left, right)) {
        Some(result) => Ok(result),
        None => of_short(operator, left, right).map_or_else(|| at_any_size(operator, left, right, t), Ok),
    }
}

/// A sum, a difference or a right shift of a boxed int that is too short to need a check of memory.
#[inline(never)]
fn of_short(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    const MOST_WORDS: usize = 64;
    fn short(value: &Value) -> Option<&IBig> {
        value.exact::<Int>().map(|boxed| &boxed.0).filter(|number| number.as_sign_words().1.len() <= MOST_WORDS)
    }
    let result = match operator {
        Operator::Add => short(left)? + short(right)?,
        Operator::Subtract => short(left)? - short(right)?,
        Operator::RightShift => short(left)? >> usize::from(u8::try_from(right.as_small_int()?).ok()?),
        _ => return None,
    };
    Some(if result.as_sign_words().1.len() > 1 { Value::new(Int::new(result)) } else { result.into() })
}

fn at_any_size(operator: Operator, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
    let (Some(left), Some(right)) = (left.as_big(), right.as_big()) else { return Ok(Value::NOT_IMPLEMENTED) };
    let (left, right) = (&*left, &*right);
    // A bitwise operation first complements a negative operand.
    let has_negative = left.sign() == Sign::Negative || right.sign() == Sign::Negative;
    huge::check_copies(if has_negative { 3 } else { 1 }, &[left, right])?;
    Ok(match operator {
        Operator::Add => (left + right).into(),
        Operator::Subtract => (left - right).into(),
        Operator::Multiply => huge::multiply(left, right, t)?.into(),
        Operator::FloorDivide | Operator::Remainder | Operator::DivideWithRemainder | Operator::TrueDivide
            if right.is_zero() =>
        {
            return Err(zero_division_error("division by zero"));
        }
        Operator::FloorDivide => match short_quotient(left, right) {
            Some(quotient) => IBig::from(quotient).into(),
            None => huge::divide(left, right, t)?.0.into(),
        },
        Operator::Remainder => huge::divide(left, right, t)?.1.into(),
        Operator::DivideWithRemainder => huge::divide(left, right, t)?.into(),
        Operator::TrueDivide => true_divide(left, right, t)?.into(),
        Operator::Power => match right.as_ubig() {
            Some(exponent) => huge::power(left, exponent, t)?.into(),
            None => float_arithmetic(operator, int_to_float(left)?, int_to_float(right)?)?,
        },
        Operator::LeftShift | Operator::RightShift if right.sign() == Sign::Negative => {
            return Err(value_error("negative shift count"));
        }
        Operator::LeftShift => shift_left(left, right)?.into(),
        Operator::RightShift => {
            (left >> usize::try_from(right).unwrap_or(usize::MAX).min(huge::bit_length(left))).into()
        }
        Operator::And => (left & right).into(),
        Operator::Or => (left | right).into(),
        Operator::Xor => (left ^ right).into(),
        Operator::MatrixMultiply => Value::NOT_IMPLEMENTED,
    })
}

/// The quotient of two long positive numbers, if it is short and their leading words settle it.
fn short_quotient(dividend: &IBig, divisor: &IBig) -> Option<UBig> {
    const LEADING_WORDS: usize = 3;
    let (dividend, divisor) = (dividend.as_ubig()?.as_words(), divisor.as_ubig()?.as_words());
    let ignored = divisor.len().checked_sub(LEADING_WORDS).filter(|ignored| *ignored > 16)?;
    let leading = dividend.get(ignored..).filter(|leading| leading.len() <= LEADING_WORDS + 1)?;
    let (dividend, divisor) = (UBig::from_words(leading), UBig::from_words(&divisor[ignored..]));
    // The ignored words add less than one to each, so the quotient lies between these two.
    let (least, most) = (&dividend / (&divisor + UBig::ONE), dividend / divisor);
    (least == most).then_some(least)
}

fn shift_left(number: &IBig, count: &IBig) -> PyResult<IBig> {
    if number.is_zero() {
        return Ok(IBig::ZERO);
    }
    let count = isize::try_from(count).map_err(|_| overflow_error("too many digits in integer"))? as usize;
    huge::check_bits(huge::bit_length(number) + count)?;
    Ok(number << count)
}

/// The nearest float.
pub fn int_to_float(number: &IBig) -> PyResult<f64> {
    Some(number.to_f64().value())
        .filter(|float| float.is_finite())
        .ok_or_else(|| overflow_error("int too large to convert to float"))
}

/// The float nearest to the exact quotient.
fn true_divide(dividend: &IBig, divisor: &IBig, t: &mut Thread) -> PyResult<f64> {
    huge::check_copies(3, &[dividend, divisor])?;
    let sign = if dividend.sign() == divisor.sign() { 1.0 } else { -1.0 };
    let (mut dividend, mut divisor) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    // Scaled so that the quotient has 62 or 63 bits.
    let exponent = dividend.bit_len() as i64 - divisor.bit_len() as i64 - 62;
    *(if exponent < 0 { &mut dividend } else { &mut divisor }) <<= exponent.unsigned_abs() as usize;
    let (quotient, remainder) = huge::divide_unsigned(&dividend, &divisor, t)?;
    let bits = u64::try_from(quotient).unwrap_or_default() | u64::from(!remainder.is_zero());
    Some(compose_float(bits, exponent) * sign)
        .filter(|float| float.is_finite())
        .ok_or_else(|| overflow_error("integer division result too large for a float"))
}

/// `pow(base, exponent, modulus)`, where the modulus may be `None`.
pub(super) fn power(base: &Value, exponent: &Value, modulus: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    let Some(modulus) = modulus else { return int_arithmetic(Operator::Power, base, exponent, t) };
    let (Some(base), Some(exponent), Some(modulus)) = (base.as_big(), exponent.as_big(), modulus.as_big()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    huge::check_copies(3, &[&base, &exponent, &modulus])?;
    let size = huge::magnitude(&modulus);
    if size.is_zero() {
        return Err(value_error("pow() 3rd argument cannot be 0"));
    }
    if size.is_one() {
        return Ok(0.into());
    }
    let mut base = huge::divide(&base, size.as_ibig(), t)?.1.unsigned_abs();
    if exponent.sign() == Sign::Negative {
        base = huge::modular_inverse(base, &size, t)?
            .ok_or_else(|| value_error("base is not invertible for the given modulus"))?;
    }
    let result = IBig::from(huge::modular_power(base, &huge::magnitude(&exponent), &size, t)?);
    Ok(if modulus.sign() == Sign::Negative && !result.is_zero() { result + &*modulus } else { result }.into())
}

/// The nearest multiple of `unit`, which is positive. A tie goes to the even one.
pub(crate) fn round_to_multiple(number: &IBig, unit: &IBig, t: &mut Thread) -> PyResult<IBig> {
    let (quotient, remainder) = huge::divide(number, unit, t)?;
    let goes_up = (&remainder << 1).cmp(unit).then(quotient.trailing_zeros().eq(&Some(0)).cmp(&false)).is_gt();
    let below = number - remainder;
    Ok(if goes_up { below + unit } else { below })
}

/// Defines the table `operators`: both forms of each operator, from `fn(Operator, &Value, &Value, &mut Thread)`,
/// and those of `**` from a function that also takes a modulus.
macro_rules! number_operators {
    ($class:ty, $operate:path, $power:path, $($operator:ident $forward:ident $reflected:ident),*) => {
        #[methods(operators)]
        impl $class {
            $(
                fn $forward(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    $operate(Operator::$operator, this, value, t)
                }

                fn $reflected(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    $operate(Operator::$operator, value, this, t)
                }
            )*

            fn __pow__(this: &Value, value: &Value, r#mod: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                $power(this, value, r#mod.0, t)
            }

            fn __rpow__(this: &Value, value: &Value, r#mod: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                $power(value, this, r#mod.0, t)
            }
        }
    };
}
pub(crate) use number_operators;

number_operators!(
    Int, int_arithmetic, power,
    Add __add__ __radd__, Subtract __sub__ __rsub__, Multiply __mul__ __rmul__, TrueDivide __truediv__ __rtruediv__,
    FloorDivide __floordiv__ __rfloordiv__, Remainder __mod__ __rmod__, DivideWithRemainder __divmod__ __rdivmod__,
    LeftShift __lshift__ __rlshift__, RightShift __rshift__ __rrshift__,
    And __and__ __rand__, Or __or__ __ror__, Xor __xor__ __rxor__
);
