//! The binary operators and comparisons of `float`.

use super::compare_with_int;
use crate::builtins::{Complex, int_to_float, number_operators};
use crate::prelude::*;

/// The number in a float or an int, with no call of a special method.
#[inline]
pub(crate) fn real_operand(value: &Value) -> PyResult<Option<f64>> {
    match value.as_float().or_else(|| value.as_small_int().map(|number| number as f64)) {
        Some(number) => Ok(Some(number)),
        None => value.as_big().map(|number| int_to_float(&number)).transpose(),
    }
}

/// The remainder with the sign of the divisor.
fn remainder(dividend: f64, divisor: f64) -> f64 {
    match dividend % divisor {
        0.0 => 0.0_f64.copysign(divisor),
        rest if (rest < 0.0) != (divisor < 0.0) => rest + divisor,
        rest => rest,
    }
}

/// The quotient that goes with `remainder`.
fn floor_divide(dividend: f64, divisor: f64) -> f64 {
    let rest = dividend % divisor;
    let borrow = if rest != 0.0 && (rest < 0.0) != (divisor < 0.0) { 1.0 } else { 0.0 };
    match (dividend - rest) / divisor - borrow {
        0.0 => 0.0_f64.copysign(dividend / divisor),
        // It is whole but for rounding errors.
        nearly if nearly - nearly.floor() > 0.5 => nearly.floor() + 1.0,
        nearly => nearly.floor(),
    }
}

fn raise(base: f64, exponent: f64) -> PyResult<Value> {
    let result = base.powf(exponent);
    if result.is_finite() || !base.is_finite() || !exponent.is_finite() {
        Ok(result.into())
    } else if base == 0.0 {
        Err(zero_division_error("zero to a negative power"))
    } else if result.is_nan() {
        Complex::new(base, 0.0).power(Complex::new(exponent, 0.0)).map(Value::from)
    } else {
        let args = Tuple::of([34.into(), "Numerical result out of range".into()]);
        Err(Raised::with_args(exceptions::OverflowError::class(), args))
    }
}

/// `left operator right`, or `NotImplemented` for an operator that floats lack.
#[inline(always)]
pub fn float_arithmetic(operator: Operator, left: f64, right: f64) -> PyResult<Value> {
    Ok(match operator {
        Operator::Add => (left + right).into(),
        Operator::Subtract => (left - right).into(),
        Operator::Multiply => (left * right).into(),
        Operator::FloorDivide | Operator::Remainder | Operator::DivideWithRemainder | Operator::TrueDivide
            if right == 0.0 =>
        {
            return Err(zero_division_error("division by zero"));
        }
        Operator::TrueDivide => (left / right).into(),
        Operator::FloorDivide => floor_divide(left, right).into(),
        Operator::Remainder => remainder(left, right).into(),
        Operator::DivideWithRemainder => (floor_divide(left, right), remainder(left, right)).into(),
        Operator::Power => raise(left, right)?,
        _ => Value::NOT_IMPLEMENTED,
    })
}

fn operate(operator: Operator, left: &Value, right: &Value, _: &mut Thread) -> PyResult<Value> {
    match (real_operand(left)?, real_operand(right)?) {
        (Some(left), Some(right)) => float_arithmetic(operator, left, right),
        _ => Ok(Value::NOT_IMPLEMENTED),
    }
}

fn power(base: &Value, exponent: &Value, modulus: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    match modulus {
        Some(_) => Err(type_error("pow() 3rd argument not allowed unless all arguments are integers")),
        None => operate(Operator::Power, base, exponent, t),
    }
}

number_operators!(
    Float, operate, power,
    Add __add__ __radd__, Subtract __sub__ __rsub__, Multiply __mul__ __rmul__, TrueDivide __truediv__ __rtruediv__,
    FloorDivide __floordiv__ __rfloordiv__, Remainder __mod__ __rmod__, DivideWithRemainder __divmod__ __rdivmod__
);

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    let number = this.as_float().unwrap_or_default();
    let order = other.as_float().map(|other| number.partial_cmp(&other));
    let order = order.or_else(|| other.as_big().map(|other| compare_with_int(number, &other)));
    Ok(order.map_or(Value::NOT_IMPLEMENTED, |order| comparison.holds(order).into()))
}

crate::comparisons!(Float, compare);
