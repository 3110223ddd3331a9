//! The operations that programs spend their time in. Each tries [`Short`] before the general arithmetic.

use pyweft_objects::prelude::*;

use super::arithmetic::{Arithmetic, Number, Outcome, Rounding, Settings, Short};
use super::context::Context;
use super::object::Decimal;

/// An operation's context and operands.
type Operands<'a> = (&'a Context, &'a Number, &'a Number);
type General = fn(&mut Arithmetic<'_>, &Number, &Number) -> PyResult<Number>;

/// `rounding` takes the place of the context's.
#[inline(always)]
fn compute(
    (context, left, right): Operands<'_>,
    rounding: Option<Rounding>,
    short: impl FnOnce(Short, Short, &Settings) -> Outcome,
    general: General,
    t: &mut Thread,
) -> PyResult<Value> {
    let mut settings = context.settings(t);
    settings.rounding = rounding.unwrap_or(settings.rounding);
    if let Some(left) = Short::of(left)
        && let Some(right) = Short::of(right)
        && let Some((result, conditions)) = short(left, right, &settings)
    {
        context.signal(conditions, t)?;
        return Ok(Decimal::of(result.into()));
    }
    compute_generally((context, left, right), rounding, general, t)
}

#[inline(never)]
fn compute_generally(
    (context, left, right): Operands<'_>,
    rounding: Option<Rounding>,
    general: General,
    t: &mut Thread,
) -> PyResult<Value> {
    context.compute(t, |arithmetic| {
        arithmetic.settings.rounding = rounding.unwrap_or(arithmetic.settings.rounding);
        general(arithmetic, left, right)
    })
}

macro_rules! operations {
    ($($name:ident),*) => {$(
        #[inline(never)]
        pub fn $name(context: &Context, left: &Number, right: &Number, t: &mut Thread) -> PyResult<Value> {
            compute((context, left, right), None, Short::$name, |general, left, right| general.$name(left, right), t)
        }
    )*};
}

operations!(add, subtract, multiply, divide, divide_int, remainder);

#[inline(never)]
pub fn quantize(
    context: &Context,
    number: &Number,
    pattern: &Number,
    rounding: Option<Rounding>,
    t: &mut Thread,
) -> PyResult<Value> {
    let general: General = |arithmetic, number, pattern| arithmetic.quantize(number, pattern);
    compute((context, number, pattern), rounding, Short::quantize, general, t)
}
