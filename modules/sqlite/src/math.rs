//! SQLite's mathematical functions, which its usual builds have and the bundled one leaves out.

use std::ffi::{CStr, c_int};

use crate::builtin::{Outcome, Stop};
use crate::call::Call;
use crate::raw::{Builtin, Invocation};
use crate::{Data, Result};

/// SQLite stores a NaN as `NULL`, which is the result outside a function's domain.
fn positive(number: f64) -> f64 {
    if number > 0.0 { number } else { f64::NAN }
}

/// Each function's name and number of arguments.
const FUNCTIONS: &[(&CStr, c_int, Builtin)] = &[
    (c"acos", 1, Builtin::plain(|call| unary(call, f64::acos))),
    (c"acosh", 1, Builtin::plain(|call| unary(call, f64::acosh))),
    (c"asin", 1, Builtin::plain(|call| unary(call, f64::asin))),
    (c"asinh", 1, Builtin::plain(|call| unary(call, f64::asinh))),
    (c"atan", 1, Builtin::plain(|call| unary(call, f64::atan))),
    (c"atan2", 2, Builtin::plain(|call| binary(call, f64::atan2))),
    (c"atanh", 1, Builtin::plain(|call| unary(call, f64::atanh))),
    (c"ceil", 1, Builtin::plain(|call| rounding(call, f64::ceil))),
    (c"ceiling", 1, Builtin::plain(|call| rounding(call, f64::ceil))),
    (c"cos", 1, Builtin::plain(|call| unary(call, f64::cos))),
    (c"cosh", 1, Builtin::plain(|call| unary(call, f64::cosh))),
    (c"degrees", 1, Builtin::plain(|call| unary(call, f64::to_degrees))),
    (c"exp", 1, Builtin::plain(|call| unary(call, f64::exp))),
    (c"floor", 1, Builtin::plain(|call| rounding(call, f64::floor))),
    (c"ln", 1, Builtin::plain(|call| unary(call, |x| positive(x).ln()))),
    (c"log", 1, Builtin::plain(|call| unary(call, |x| positive(x).log10()))),
    (c"log", 2, Builtin::plain(|call| binary(call, |base, x| positive(x).ln() / positive(base.ln())))),
    (c"log10", 1, Builtin::plain(|call| unary(call, |x| positive(x).log10()))),
    (c"log2", 1, Builtin::plain(|call| unary(call, |x| positive(x).log2()))),
    (c"mod", 2, Builtin::plain(|call| binary(call, |x, y| x % y))),
    (c"pi", 0, Builtin::plain(|call| constant(call, std::f64::consts::PI))),
    (c"pow", 2, Builtin::plain(|call| binary(call, f64::powf))),
    (c"power", 2, Builtin::plain(|call| binary(call, f64::powf))),
    (c"radians", 1, Builtin::plain(|call| unary(call, f64::to_radians))),
    (c"sin", 1, Builtin::plain(|call| unary(call, f64::sin))),
    (c"sinh", 1, Builtin::plain(|call| unary(call, f64::sinh))),
    (c"sqrt", 1, Builtin::plain(|call| unary(call, f64::sqrt))),
    (c"tan", 1, Builtin::plain(|call| unary(call, f64::tan))),
    (c"tanh", 1, Builtin::plain(|call| unary(call, f64::tanh))),
    (c"trunc", 1, Builtin::plain(|call| rounding(call, f64::trunc))),
];

pub(crate) fn install(call: &Call<'_>) -> Result<()> {
    FUNCTIONS.iter().try_for_each(|(name, arity, builtin)| builtin.define(call.connection(), name, *arity))
}

fn real(call: &mut Invocation<'_>, index: usize) -> Outcome<f64> {
    match call.number(index) {
        Some(Data::Integer(number)) => Ok(number as f64),
        Some(Data::Real(number)) => Ok(number),
        _ => Err(Stop::Null),
    }
}

fn constant(call: &mut Invocation<'_>, result: f64) -> Outcome {
    call.give_real(result);
    Ok(())
}

fn unary(call: &mut Invocation<'_>, formula: fn(f64) -> f64) -> Outcome {
    real(call, 0).map(|x| call.give_real(formula(x)))
}

/// An integer stays as it is.
fn rounding(call: &mut Invocation<'_>, formula: fn(f64) -> f64) -> Outcome {
    let Some(Data::Integer(number)) = call.number(0) else { return unary(call, formula) };
    call.give_integer(number);
    Ok(())
}

fn binary(call: &mut Invocation<'_>, formula: fn(f64, f64) -> f64) -> Outcome {
    let x = real(call, 0)?;
    real(call, 1).map(|y| call.give_real(formula(x, y)))
}
