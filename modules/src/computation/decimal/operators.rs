//! `Decimal`'s arithmetic operators.

use pyweft_objects::prelude::*;

use super::arithmetic::Number;
use super::context::Context;
use super::convert::Operand;
use super::everyday;
use super::object::Decimal;

/// Applies an operator in the current context, if `other` is of a type that it takes.
#[inline(always)]
fn operate(
    other: &Value,
    t: &mut Thread,
    operation: impl FnOnce(&Context, &Number, &mut Thread) -> PyResult<Value>,
) -> PyResult<Value> {
    // The usual operands are used where they lie, since moving an `Operand` costs as much as an addition.
    let (small, large);
    let other = if let Some(integer) = other.as_small_int() {
        small = Number::from(integer);
        &small
    } else if let Some(decimal) = other.downcast::<Decimal>() {
        &decimal.number
    } else {
        let Some(operand) = Operand::of(other, t)? else { return Ok(Value::NOT_IMPLEMENTED) };
        large = operand;
        &*large
    };
    operation(&*Context::current(t)?, other, t)
}

pub fn divmod_in(context: &Context, dividend: &Number, divisor: &Number, t: &mut Thread) -> PyResult<Value> {
    let (quotient, remainder) = context.run(t, |arithmetic| arithmetic.divmod(dividend, divisor))?;
    Ok((Decimal::of(quotient), Decimal::of(remainder)).into())
}

fn divmod_operator(dividend: &Value, divisor: &Value, t: &mut Thread) -> PyResult<Value> {
    let (Some(dividend), Some(divisor)) = (Operand::of(dividend, t)?, Operand::of(divisor, t)?) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    divmod_in(&*Context::current(t)?, &dividend, &divisor, t)
}

pub fn power_in(
    context: &Context,
    base: &Number,
    exponent: &Number,
    modulus: Option<&Number>,
    t: &mut Thread,
) -> PyResult<Value> {
    context.compute(t, |arithmetic| match modulus {
        Some(modulus) => arithmetic.modular_power(base, exponent, modulus),
        None => arithmetic.power(base, exponent),
    })
}

fn power_operator(base: &Value, exponent: &Value, modulus: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    let modulus = modulus.map(|modulus| Operand::of(modulus, t)).transpose()?;
    let (Some(base), Some(exponent), None | Some(Some(_))) =
        (Operand::of(base, t)?, Operand::of(exponent, t)?, &modulus)
    else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    power_in(&*Context::current(t)?, &base, &exponent, modulus.flatten().as_deref(), t)
}

/// `pow(base, exponent, modulus)` when only the modulus is a `Decimal`, which no special method covers.
pub fn power_by_decimal_modulus(
    base: &Value,
    exponent: &Value,
    modulus: &Value,
    t: &mut Thread,
) -> PyResult<Option<Value>> {
    if !(modulus.is_a::<Decimal>() && base.is_int() && exponent.is_int()) {
        return Ok(None);
    }
    power_operator(base, exponent, Some(modulus), t).map(Some)
}

macro_rules! operators {
    (
        unary { $($unary:ident $unary_operation:ident,)* }
        binary { $($forward:ident $reflected:ident $operation:ident,)* }
    ) => {
        #[methods(operators)]
        impl Decimal {
            $(fn $unary(&self, t: &mut Thread) -> PyResult<Value> {
                Context::current(t)?.compute(t, |arithmetic| arithmetic.$unary_operation(&self.number))
            })*

            $(
                fn $forward(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    operate(value, t, |context, other, t| everyday::$operation(context, &self.number, other, t))
                }

                fn $reflected(&self, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    operate(value, t, |context, other, t| everyday::$operation(context, other, &self.number, t))
                }
            )*

            fn __divmod__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                divmod_operator(this, value, t)
            }

            fn __rdivmod__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                divmod_operator(value, this, t)
            }

            fn __pow__(this: &Value, value: &Value, r#mod: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                power_operator(this, value, r#mod.0, t)
            }

            fn __rpow__(this: &Value, value: &Value, r#mod: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                power_operator(value, this, r#mod.0, t)
            }
        }
    };
}

operators! {
    unary { __pos__ plus, __neg__ minus, __abs__ abs, }
    binary {
        __add__ __radd__ add, __sub__ __rsub__ subtract, __mul__ __rmul__ multiply, __truediv__ __rtruediv__ divide,
        __floordiv__ __rfloordiv__ divide_int, __mod__ __rmod__ remainder,
    }
}
