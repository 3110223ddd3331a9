//! Exponentials and logarithms, correctly rounded: each is computed to more digits until its rounding is certain.

use std::f64::consts::{LN_10, LOG10_E};

use pyweft_objects::prelude::*;

use super::{Arithmetic, Coefficient, Number, Rounding, fixed_point};

/// How many units in its last place an approximation may be wrong by.
const TOLERANCE: Coefficient = Coefficient::Small(10);
/// How many digits beyond the precision the first approximation has.
pub(super) const FIRST_MARGIN: i64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Natural,
    Ten,
}

impl Number {
    /// An estimate of `log10(abs(self))`.
    pub(super) fn size(&self) -> f64 {
        self.coefficient.log10() + self.exponent as f64
    }

    /// An estimate of `log10(abs(ln(abs(self))))`, for a finite number whose absolute value is neither zero nor one.
    pub(super) fn size_of_ln(&self, t: &mut Thread) -> PyResult<f64> {
        if matches!(self.adjusted(), -1 | 0) {
            let one = Coefficient::power_of_ten(-self.exponent, t)?;
            let is_below = self.adjusted() == -1;
            let distance = if is_below { one.minus(&self.coefficient, t) } else { self.coefficient.minus(&one, t) }?;
            let size = Number::finite(false, distance, self.exponent).size();
            if size < -3.0 {
                return Ok(size);
            }
        }
        Ok((self.size() * LN_10).abs().log10())
    }
}

impl Arithmetic<'_> {
    /// Rounds the true value that `approximation` is near, unless it is too near a boundary to tell.
    pub(super) fn round_if_certain(&mut self, approximation: &Number) -> PyResult<Option<Number>> {
        let Number { coefficient, exponent, is_negative, .. } = approximation;
        let excess = coefficient.digits() - self.settings.precision - 1;
        if excess < 3 {
            return Ok(None);
        }
        let (least, _) = coefficient.minus(&TOLERANCE, self.t)?.truncated(excess, self.t)?;
        let (most, _) = coefficient.plus(&TOLERANCE, self.t)?.truncated(excess, self.t)?;
        if least.compare(&most).is_ne() {
            return Ok(None);
        }
        let certain = most.marked_inexact(self.t)?;
        self.round(Number::finite(*is_negative, certain, exponent + excess)).map(Some)
    }

    /// Rounds a value that has more digits than the precision. `approximate` gives it to a number of digits.
    fn converge(&mut self, approximate: impl Fn(i64, &mut Thread) -> PyResult<Number>) -> PyResult<Number> {
        let mut margin = FIRST_MARGIN;
        loop {
            let approximation = approximate(self.settings.precision + margin, self.t)?;
            if let Some(result) = self.round_if_certain(&approximation)? {
                return Ok(result);
            }
            margin *= 2;
        }
    }

    /// The rounded `e ** z` if it clearly overflows or underflows. `size` is an estimate of `log10(abs(z))`.
    pub(super) fn out_of_range(&mut self, is_negative: bool, shrinks: bool, size: f64) -> PyResult<Option<Number>> {
        let beyond = if shrinks { self.settings.etiny() - 2 } else { self.settings.emax + 2 };
        if 10_f64.powf(size) * LOG10_E < beyond.abs() as f64 * 1.01 {
            return Ok(None);
        }
        let result = if shrinks {
            self.round(Number::finite(is_negative, Coefficient::ONE, beyond))
        } else {
            self.overflow(is_negative)
        };
        result.map(Some)
    }

    /// Rounds `e ** z`, which is not out of range. `power` gives `z` with a number of bits, and `shrinks` is its sign.
    pub(super) fn exponential(
        &mut self,
        is_negative: bool,
        shrinks: bool,
        size: f64,
        power: impl Fn(usize, &mut Thread) -> PyResult<IBig>,
    ) -> PyResult<Number> {
        let places = self.settings.precision + 2;
        if size < -(places + 1) as f64 {
            let one = Coefficient::power_of_ten(places, self.t)?;
            let near =
                if shrinks { one.minus(&Coefficient::ONE, self.t) } else { one.plus(&Coefficient::ONE, self.t) }?;
            return self.round(Number::finite(is_negative, near, -places));
        }
        self.converge(|digits, t| {
            let bits = fixed_point::bits_for(digits)?;
            Ok(Number { is_negative, ..fixed_point::exp(&power(bits, t)?, bits, digits, t)? })
        })
    }

    pub fn exp(&mut self, power: &Number) -> PyResult<Number> {
        if power.is_nan() {
            return self.propagate(&[power]);
        }
        if power.is_infinite() {
            return Ok(if power.is_negative { Number::from(0) } else { power.clone() });
        }
        if power.is_zero() {
            return Ok(Number::from(1));
        }
        self.settings.rounding = Rounding::HalfEven;
        if let Some(result) = self.out_of_range(false, power.is_negative, power.size())? {
            return Ok(result);
        }
        self.exponential(false, power.is_negative, power.size(), |bits, t| {
            fixed_point::times(&(IBig::ONE << bits), power, t)
        })
    }

    fn logarithm(&mut self, number: &Number, base: Base) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        if number.is_zero() {
            return Ok(Number::infinity(true));
        }
        if number.is_negative {
            return self.invalid();
        }
        if number.is_infinite() {
            return Ok(number.clone());
        }
        self.settings.rounding = Rounding::HalfEven;
        let number = number.reduced(self.t)?;
        if number.coefficient.small() == Some(1) {
            match base {
                Base::Ten => return self.round(number.exponent.into()),
                Base::Natural if number.exponent == 0 => return Ok(Number::from(0)),
                Base::Natural => {}
            }
        }
        let compute = if base == Base::Ten { fixed_point::log10 } else { fixed_point::ln };
        let whole_digits = number.size_of_ln(self.t)?.floor() as i64;
        self.converge(|digits, t| {
            let places = (digits - whole_digits + 1).max(0);
            let bits = fixed_point::bits_for(places)?;
            fixed_point::to_number(&compute(&number, bits, t)?, bits, places, t)
        })
    }

    pub fn ln(&mut self, number: &Number) -> PyResult<Number> {
        self.logarithm(number, Base::Natural)
    }

    pub fn log10(&mut self, number: &Number) -> PyResult<Number> {
        self.logarithm(number, Base::Ten)
    }
}
