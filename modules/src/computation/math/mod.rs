//! `math` and `cmath`.

pub(crate) mod complex;
pub(crate) mod exact;
mod integers;
mod real;
mod sums;

use std::f64::consts::{E, PI, TAU};

use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let tables =
        [real::Real::functions(), real::Unary::functions(), integers::Integers::functions(), sums::Sums::functions()];
    tables.into_iter().try_for_each(|table| module.add_functions(table, t))?;
    add_constants(module, t)
}

fn add_constants(module: &Module, t: &mut Thread) -> PyResult<()> {
    let constants = [("pi", PI), ("e", E), ("tau", TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)];
    constants.into_iter().try_for_each(|(name, value)| module.add(name, value, t))
}

fn domain_error() -> Raised {
    value_error("math domain error")
}

fn range_error() -> Raised {
    overflow_error("math range error")
}

/// Whether a difference is small enough for `isclose`, beside the larger of two sizes.
fn is_within(difference: f64, size: f64, relative: f64, absolute: f64) -> bool {
    difference <= (relative * size).abs() || difference <= absolute
}

fn check_tolerances(relative: f64, absolute: f64) -> PyResult<()> {
    if relative < 0.0 || absolute < 0.0 { Err(value_error("tolerances must be non-negative")) } else { Ok(()) }
}
