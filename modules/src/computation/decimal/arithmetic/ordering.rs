//! Comparisons, extremes and neighbours.

use std::cmp::Ordering;

use pyweft_objects::prelude::*;

use super::condition::*;
use super::{Arithmetic, Coefficient, Number, Rounding};

type Order = fn(&Number, &Number, &mut Thread) -> PyResult<Ordering>;

impl From<Ordering> for Number {
    fn from(order: Ordering) -> Number {
        Number::from(order as i64)
    }
}

impl Arithmetic<'_> {
    pub fn compare(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        if left.is_nan() || right.is_nan() {
            return self.propagate(&[left, right]);
        }
        left.compare(right, self.t).map(Number::from)
    }

    pub fn compare_signal(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.conditions |= if left.is_nan() || right.is_nan() { INVALID_OPERATION } else { 0 };
        self.compare(left, right)
    }

    pub fn compare_total(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        left.compare_total(right, self.t).map(Number::from)
    }

    pub fn compare_total_mag(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        left.compare_total_mag(right, self.t).map(Number::from)
    }

    /// The operand that is on the `wanted` side of the other. A quiet NaN loses to any number.
    fn extreme(&mut self, left: &Number, right: &Number, order: Order, wanted: Ordering) -> PyResult<Number> {
        let is_left = match (left.is_nan(), right.is_nan()) {
            (false, false) => match order(left, right, self.t)? {
                Ordering::Equal => left.compare_total(right, self.t)? == wanted,
                order => order == wanted,
            },
            (false, true) if right.is_qnan() => true,
            (true, false) if left.is_qnan() => false,
            _ => return self.propagate(&[left, right]),
        };
        self.round(if is_left { left } else { right }.clone())
    }

    pub fn max(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.extreme(left, right, Number::compare, Ordering::Greater)
    }

    pub fn min(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.extreme(left, right, Number::compare, Ordering::Less)
    }

    pub fn max_mag(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.extreme(left, right, Number::compare_magnitude, Ordering::Greater)
    }

    pub fn min_mag(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.extreme(left, right, Number::compare_magnitude, Ordering::Less)
    }

    fn neighbour(&mut self, number: &Number, is_downwards: bool) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        if number.is_infinite() {
            return if number.is_negative == is_downwards { Ok(number.clone()) } else { self.largest(!is_downwards) };
        }
        self.settings.rounding = if is_downwards { Rounding::Floor } else { Rounding::Ceiling };
        let mut result = self.round(number.clone())?;
        if self.conditions & INEXACT == 0 {
            result = self.add(number, &Number::finite(is_downwards, Coefficient::ONE, self.settings.etiny() - 1))?;
        }
        self.conditions = 0;
        Ok(result)
    }

    pub fn next_minus(&mut self, number: &Number) -> PyResult<Number> {
        self.neighbour(number, true)
    }

    pub fn next_plus(&mut self, number: &Number) -> PyResult<Number> {
        self.neighbour(number, false)
    }

    pub fn next_toward(&mut self, number: &Number, target: &Number) -> PyResult<Number> {
        if number.is_nan() || target.is_nan() {
            return self.propagate(&[number, target]);
        }
        let result = match number.compare(target, self.t)? {
            Ordering::Equal => return Ok(number.with_sign(target.is_negative)),
            order => self.neighbour(number, order == Ordering::Greater)?,
        };
        if result.is_infinite() {
            self.conditions |= OVERFLOW | INEXACT | ROUNDED;
        } else if result.adjusted() < self.settings.emin {
            self.conditions |= UNDERFLOW | SUBNORMAL | INEXACT | ROUNDED | if result.is_zero() { CLAMPED } else { 0 };
        }
        Ok(result)
    }
}
