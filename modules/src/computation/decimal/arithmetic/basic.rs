//! Signs, addition and multiplication.

use pyweft_objects::prelude::*;

use super::{Arithmetic, Coefficient, Dropped, Number, Rounding};

impl Arithmetic<'_> {
    /// `number` with this sign, added to zero.
    fn signed(&mut self, number: &Number, is_negative: bool) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        self.round(number.with_sign(is_negative && (!number.is_zero() || self.settings.rounding == Rounding::Floor)))
    }

    pub fn plus(&mut self, number: &Number) -> PyResult<Number> {
        self.signed(number, number.is_negative)
    }

    pub fn minus(&mut self, number: &Number) -> PyResult<Number> {
        self.signed(number, !number.is_negative)
    }

    pub fn abs(&mut self, number: &Number) -> PyResult<Number> {
        self.signed(number, false)
    }

    #[inline]
    pub fn add(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.sum(left, right, right.is_negative)
    }

    #[inline]
    pub fn subtract(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        self.sum(left, right, !right.is_negative)
    }

    /// Adds `right`, taking its sign from `is_right_negative`.
    fn sum(&mut self, left: &Number, right: &Number, is_right_negative: bool) -> PyResult<Number> {
        if !left.is_finite() || !right.is_finite() {
            return match (left.is_infinite(), right.is_infinite()) {
                _ if left.is_nan() || right.is_nan() => self.propagate(&[left, right]),
                (true, true) if left.is_negative != is_right_negative => self.invalid(),
                (true, _) => Ok(left.clone()),
                _ => Ok(Number::infinity(is_right_negative)),
            };
        }
        let (first, second, exponent) = if left.exponent >= right.exponent {
            self.align(left, right)?
        } else {
            let (second, first, exponent) = self.align(right, left)?;
            (first, second, exponent)
        };
        let (is_negative, coefficient) = if left.is_negative == is_right_negative {
            (left.is_negative, first.plus(&second, self.t)?)
        } else {
            match first.compare(&second) {
                std::cmp::Ordering::Greater => (left.is_negative, first.minus(&second, self.t)?),
                std::cmp::Ordering::Less => (is_right_negative, second.minus(&first, self.t)?),
                std::cmp::Ordering::Equal => (self.settings.rounding == Rounding::Floor, Coefficient::ZERO),
            }
        };
        self.round(Number::finite(is_negative, coefficient, exponent))
    }

    /// The coefficients of two terms at one exponent, and that exponent. `high` has the higher exponent.
    ///
    /// Digits of `low` that are too far down to reach the result become one digit, which rounds as they would.
    #[inline(always)]
    fn align(&mut self, high: &Number, low: &Number) -> PyResult<(Coefficient, Coefficient, i64)> {
        let gap = high.exponent - low.exponent;
        if gap == 0 {
            return Ok((high.coefficient.clone(), low.coefficient.clone(), low.exponent));
        }
        let exponent = high.exponent.min(high.adjusted() - self.settings.precision - 1) - 1;
        if low.exponent >= exponent || high.is_zero() || low.adjusted() >= high.adjusted() - 1 {
            return Ok((high.coefficient.shifted(gap, self.t)?, low.coefficient.clone(), low.exponent));
        }
        let (kept, dropped) = low.coefficient.truncated(exponent - low.exponent, self.t)?;
        let kept = if dropped == Dropped::Zero { kept } else { kept.marked_inexact(self.t)? };
        Ok((high.coefficient.shifted(high.exponent - exponent, self.t)?, kept, exponent))
    }

    pub fn multiply(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        let product = self.exact_product(left, right)?;
        self.round(product)
    }

    #[inline(always)]
    fn exact_product(&mut self, left: &Number, right: &Number) -> PyResult<Number> {
        let is_negative = left.is_negative != right.is_negative;
        if left.is_finite() && right.is_finite() {
            let coefficient = left.coefficient.times(&right.coefficient, self.t)?;
            Ok(Number::finite(is_negative, coefficient, left.exponent + right.exponent))
        } else if left.is_nan() || right.is_nan() {
            self.propagate(&[left, right])
        } else if left.is_zero() || right.is_zero() {
            self.invalid()
        } else {
            Ok(Number::infinity(is_negative))
        }
    }

    pub fn fma(&mut self, left: &Number, right: &Number, addend: &Number) -> PyResult<Number> {
        let product = self.exact_product(left, right)?;
        if self.conditions == 0 { self.add(&product, addend) } else { Ok(product) }
    }
}
