//! Quotients and remainders.

use std::cmp::Ordering;

use pyweft_objects::prelude::*;

use super::condition::*;
use super::{Arithmetic, Coefficient, Number, words};

/// The whole number of times that one finite number goes into another, and what is left.
struct Division {
    quotient: Coefficient,
    remainder: Number,
}

impl Arithmetic<'_> {
    pub fn divide(&mut self, dividend: &Number, divisor: &Number) -> PyResult<Number> {
        let is_negative = dividend.is_negative != divisor.is_negative;
        if divisor.is_infinite() && dividend.is_finite() {
            self.conditions |= CLAMPED;
            return Ok(Number::zero(is_negative, self.settings.etiny()));
        }
        if !dividend.is_finite() || !divisor.is_finite() || divisor.is_zero() {
            return self.special_quotient(dividend, divisor);
        }
        let (top, bottom, ideal) = (&dividend.coefficient, &divisor.coefficient, dividend.exponent - divisor.exponent);
        let full_shift = (self.settings.precision + 1 + bottom.digits() - top.digits()).max(0);
        // A quotient that ends does so within as many places as the divisor has bits. Trying that first keeps the cost
        // of an exact result apart from the precision.
        let mut shift = full_shift.min(4 * bottom.digits() + words::MOST_DIGITS);
        let (mut quotient, is_exact) = top.shifted_quotient(shift, bottom, self.t)?;
        if is_exact {
            let (quotient, zeros) = quotient.without_zeros(shift, self.t)?;
            let exponent = if quotient.is_zero() { ideal } else { ideal - shift + zeros };
            return self.round(Number::finite(is_negative, quotient, exponent));
        }
        if shift < full_shift {
            shift = full_shift;
            quotient = top.shifted_quotient(shift, bottom, self.t)?.0;
        }
        let quotient = quotient.marked_inexact(self.t)?;
        self.round(Number::finite(is_negative, quotient, ideal - shift))
    }

    /// The quotient when there is a NaN, the dividend is infinite, or the divisor is zero.
    fn special_quotient(&mut self, dividend: &Number, divisor: &Number) -> PyResult<Number> {
        if dividend.is_nan() || divisor.is_nan() {
            return self.propagate(&[dividend, divisor]);
        }
        if divisor.is_infinite() {
            return self.invalid();
        }
        if dividend.is_zero() {
            return self.fail(DIVISION_UNDEFINED);
        }
        self.conditions |= if dividend.is_finite() { DIVISION_BY_ZERO } else { 0 };
        Ok(Number::infinity(dividend.is_negative != divisor.is_negative))
    }

    fn special_remainder(&mut self, dividend: &Number, divisor: &Number) -> PyResult<Number> {
        if dividend.is_nan() || divisor.is_nan() {
            return self.propagate(&[dividend, divisor]);
        }
        self.fail(if dividend.is_zero() { DIVISION_UNDEFINED } else { INVALID_OPERATION })
    }

    /// `None` if the quotient has more digits than the precision. The operands must pass `is_ordinary`.
    fn whole_division(
        &mut self,
        dividend: &Number,
        divisor: &Number,
        is_to_nearest: bool,
    ) -> PyResult<Option<Division>> {
        if divisor.is_infinite() {
            return Ok(Some(Division { quotient: Coefficient::ZERO, remainder: dividend.clone() }));
        }
        let (exponent, gap) = (dividend.exponent.min(divisor.exponent), dividend.adjusted() - divisor.adjusted());
        if gap > self.settings.precision && !dividend.is_zero() {
            return Ok(None);
        }
        let top = dividend.coefficient.shifted(dividend.exponent - exponent, self.t)?;
        let (mut quotient, mut remainder) = (Coefficient::ZERO, Number::finite(dividend.is_negative, top, exponent));
        if gap >= -1 && !dividend.is_zero() {
            let bottom = divisor.coefficient.shifted(divisor.exponent - exponent, self.t)?;
            (quotient, remainder.coefficient) = remainder.coefficient.divided_by(&bottom, self.t)?;
            if is_to_nearest {
                let shortfall = bottom.minus(&remainder.coefficient, self.t)?;
                let order = remainder.coefficient.compare(&shortfall);
                if order == Ordering::Greater || (order == Ordering::Equal && quotient.is_odd()) {
                    quotient = quotient.plus(&Coefficient::ONE, self.t)?;
                    remainder = Number::finite(!dividend.is_negative, shortfall, exponent);
                }
            }
        }
        Ok((quotient.digits() <= self.settings.precision).then_some(Division { quotient, remainder }))
    }

    fn whole_quotient(&mut self, dividend: &Number, divisor: &Number, quotient: Coefficient) -> PyResult<Number> {
        let quotient = Number::finite(dividend.is_negative != divisor.is_negative, quotient, 0);
        if divisor.is_infinite() { Ok(quotient) } else { self.round(quotient) }
    }

    pub fn divide_int(&mut self, dividend: &Number, divisor: &Number) -> PyResult<Number> {
        if !is_ordinary(dividend, divisor) {
            return self.special_quotient(dividend, divisor);
        }
        match self.whole_division(dividend, divisor, false)? {
            Some(division) => self.whole_quotient(dividend, divisor, division.quotient),
            None => self.fail(DIVISION_IMPOSSIBLE),
        }
    }

    fn what_remains(&mut self, dividend: &Number, divisor: &Number, is_to_nearest: bool) -> PyResult<Number> {
        if !is_ordinary(dividend, divisor) {
            return self.special_remainder(dividend, divisor);
        }
        match self.whole_division(dividend, divisor, is_to_nearest)? {
            Some(division) => self.round(division.remainder),
            None => self.fail(DIVISION_IMPOSSIBLE),
        }
    }

    pub fn remainder(&mut self, dividend: &Number, divisor: &Number) -> PyResult<Number> {
        self.what_remains(dividend, divisor, false)
    }

    pub fn remainder_near(&mut self, dividend: &Number, divisor: &Number) -> PyResult<Number> {
        self.what_remains(dividend, divisor, true)
    }

    pub fn divmod(&mut self, dividend: &Number, divisor: &Number) -> PyResult<(Number, Number)> {
        if !is_ordinary(dividend, divisor) {
            return Ok((self.special_quotient(dividend, divisor)?, self.special_remainder(dividend, divisor)?));
        }
        let Some(Division { quotient, remainder }) = self.whole_division(dividend, divisor, false)? else {
            return Ok((self.fail(DIVISION_IMPOSSIBLE)?, Number::NAN));
        };
        Ok((self.whole_quotient(dividend, divisor, quotient)?, self.round(remainder)?))
    }
}

fn is_ordinary(dividend: &Number, divisor: &Number) -> bool {
    dividend.is_finite() && !divisor.is_nan() && !divisor.is_zero()
}
