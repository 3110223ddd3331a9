//! Operations that read or set the exponent.

use pyweft_objects::prelude::*;

use super::condition::*;
use super::{Arithmetic, Number};

impl Number {
    /// The value of an integer whose exponent is zero, if it is within `limit` of zero.
    pub(super) fn as_count(&self, limit: i64) -> Option<i64> {
        let size = i64::try_from(self.coefficient.small()?).ok()?;
        (self.is_finite() && self.exponent == 0 && size <= limit).then_some(if self.is_negative { -size } else { size })
    }
}

impl Arithmetic<'_> {
    pub fn quantize(&mut self, number: &Number, pattern: &Number) -> PyResult<Number> {
        if !number.is_finite() || !pattern.is_finite() {
            return if number.is_infinite() && pattern.is_infinite() {
                Ok(number.clone())
            } else {
                self.propagate(&[number, pattern])
            };
        }
        let (settings, exponent) = (self.settings, pattern.exponent);
        if !(settings.etiny()..=settings.emax).contains(&exponent) {
            return self.invalid();
        }
        if number.is_zero() {
            return self.round(Number::zero(number.is_negative, exponent));
        }
        if number.adjusted() - exponent >= settings.precision {
            return self.invalid();
        }
        let (result, is_inexact) = number.rescaled(exponent, settings.rounding, self.t)?;
        if result.coefficient.digits() > settings.precision || result.adjusted() > settings.emax {
            return self.invalid();
        }
        // `round` comes before the other conditions, because an inexact subnormal result is no underflow here.
        let result = self.round(result)?;
        self.conditions |= if exponent > number.exponent { ROUNDED } else { 0 } | if is_inexact { INEXACT } else { 0 };
        Ok(result)
    }

    #[expect(clippy::wrong_self_convention, reason = "it has the name of the Python method")]
    pub fn to_integral_exact(&mut self, number: &Number) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        if number.exponent >= 0 {
            return Ok(number.clone());
        }
        let (result, is_inexact) = number.rescaled(0, self.settings.rounding, self.t)?;
        self.conditions |= if number.is_zero() { 0 } else { ROUNDED } | if is_inexact { INEXACT } else { 0 };
        Ok(result)
    }

    #[expect(clippy::wrong_self_convention, reason = "it has the name of the Python method")]
    pub fn to_integral_value(&mut self, number: &Number) -> PyResult<Number> {
        let result = self.to_integral_exact(number);
        self.conditions &= !(ROUNDED | INEXACT);
        result
    }

    pub fn normalize(&mut self, number: &Number) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        let rounded = self.round(number.clone())?;
        if rounded.coefficient.is_zero() {
            return Ok(Number { exponent: 0, ..rounded });
        }
        let highest = if self.settings.clamps { self.settings.etop() } else { self.settings.emax };
        let (coefficient, zeros) = rounded.coefficient.without_zeros(highest - rounded.exponent, self.t)?;
        Ok(Number::finite(rounded.is_negative, coefficient, rounded.exponent + zeros))
    }

    pub fn logb(&mut self, number: &Number) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        if number.is_zero() {
            self.conditions |= DIVISION_BY_ZERO;
            return Ok(Number::infinity(true));
        }
        if number.is_infinite() { Ok(Number::infinity(false)) } else { self.round(number.adjusted().into()) }
    }

    pub fn scaleb(&mut self, number: &Number, scale: &Number) -> PyResult<Number> {
        if number.is_nan() || scale.is_nan() {
            return self.propagate(&[number, scale]);
        }
        match scale.as_count(2 * (self.settings.emax + self.settings.precision)) {
            None => self.invalid(),
            Some(_) if number.is_infinite() => Ok(number.clone()),
            Some(scale) => self.round(Number { exponent: number.exponent + scale, ..number.clone() }),
        }
    }
}
