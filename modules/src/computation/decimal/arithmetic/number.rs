//! A decimal number, and what can be said of one without a context.

use std::cmp::Ordering;

use pyweft_objects::prelude::*;

use super::{Coefficient, Dropped, Rounding};

/// In the specification's total order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Finite,
    Infinite,
    SignalingNan,
    QuietNan,
}

/// `coefficient * 10 ** exponent`, with a sign. A NaN's coefficient is its payload, and its exponent is zero.
///
/// A Python object's exponent is within ±2e18, and a precision is below 1e18, so sums of a few of them fit an `i64`.
#[derive(Clone)]
pub struct Number {
    pub coefficient: Coefficient,
    pub exponent: i64,
    pub is_negative: bool,
    pub kind: Kind,
}

impl From<i64> for Number {
    #[inline(always)]
    fn from(integer: i64) -> Number {
        Number::finite(integer < 0, Coefficient::Small(integer.unsigned_abs().into()), 0)
    }
}

impl Number {
    pub const NAN: Number = Number::special(false, Kind::QuietNan, Coefficient::ZERO);

    #[inline(always)]
    pub const fn finite(is_negative: bool, coefficient: Coefficient, exponent: i64) -> Number {
        Number { coefficient, exponent, is_negative, kind: Kind::Finite }
    }

    pub const fn special(is_negative: bool, kind: Kind, payload: Coefficient) -> Number {
        Number { coefficient: payload, exponent: 0, is_negative, kind }
    }

    pub const fn zero(is_negative: bool, exponent: i64) -> Number {
        Number::finite(is_negative, Coefficient::ZERO, exponent)
    }

    pub const fn infinity(is_negative: bool) -> Number {
        Number::special(is_negative, Kind::Infinite, Coefficient::ZERO)
    }

    #[inline(always)]
    pub fn is_finite(&self) -> bool {
        self.kind == Kind::Finite
    }

    pub fn is_infinite(&self) -> bool {
        self.kind == Kind::Infinite
    }

    #[inline(always)]
    pub fn is_nan(&self) -> bool {
        self.kind > Kind::Infinite
    }

    pub fn is_qnan(&self) -> bool {
        self.kind == Kind::QuietNan
    }

    pub fn is_snan(&self) -> bool {
        self.kind == Kind::SignalingNan
    }

    pub fn is_signed(&self) -> bool {
        self.is_negative
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.coefficient.is_zero()
    }

    /// The exponent of the first digit.
    #[inline(always)]
    pub fn adjusted(&self) -> i64 {
        self.exponent + self.coefficient.digits() - 1
    }

    /// A NaN with no payload has no digits.
    pub fn payload_digits(&self) -> i64 {
        if self.is_nan() && !self.coefficient.is_zero() { self.coefficient.digits() } else { 0 }
    }

    pub fn with_sign(&self, is_negative: bool) -> Number {
        Number { is_negative, ..self.clone() }
    }

    pub fn has_same_quantum(&self, other: &Number) -> bool {
        (self.is_nan() && other.is_nan()) || (self.kind == other.kind && self.exponent == other.exponent)
    }

    /// The same finite number with no trailing zeros.
    pub fn reduced(&self, t: &mut Thread) -> PyResult<Number> {
        let (coefficient, zeros) = self.coefficient.without_zeros(i64::MAX, t)?;
        Ok(Number::finite(self.is_negative, coefficient, if self.is_zero() { 0 } else { self.exponent + zeros }))
    }

    /// This finite number with another exponent, and whether its value has changed.
    #[inline(always)]
    pub fn rescaled(&self, exponent: i64, rounding: Rounding, t: &mut Thread) -> PyResult<(Number, bool)> {
        let (mut kept, dropped) = if exponent <= self.exponent {
            (self.coefficient.shifted(self.exponent - exponent, t)?, Dropped::Zero)
        } else {
            self.coefficient.truncated(exponent - self.exponent, t)?
        };
        if dropped != Dropped::Zero && rounding.goes_up(self.is_negative, &kept, dropped) {
            kept = kept.plus(&Coefficient::ONE, t)?;
        }
        Ok((Number::finite(self.is_negative, kept, exponent), dropped != Dropped::Zero))
    }

    /// Compares absolute values. Neither may be a NaN.
    #[inline]
    pub fn compare_magnitude(&self, other: &Number, t: &mut Thread) -> PyResult<Ordering> {
        let (left, right, gap) = (&self.coefficient, &other.coefficient, self.exponent - other.exponent);
        Ok(if !self.is_finite() || !other.is_finite() {
            self.kind.cmp(&other.kind)
        } else if gap == 0 || left.is_zero() || right.is_zero() {
            left.compare(right)
        } else if self.adjusted() != other.adjusted() {
            self.adjusted().cmp(&other.adjusted())
        } else if gap > 0 {
            left.shifted(gap, t)?.compare(right)
        } else {
            left.compare(&right.shifted(-gap, t)?)
        })
    }

    /// Compares values. Neither may be a NaN.
    #[inline]
    pub fn compare(&self, other: &Number, t: &mut Thread) -> PyResult<Ordering> {
        Ok(match (self.is_negative, other.is_negative) {
            (false, false) => self.compare_magnitude(other, t)?,
            (true, true) => other.compare_magnitude(self, t)?,
            _ if self.is_zero() && other.is_zero() => Ordering::Equal,
            (left, right) => right.cmp(&left),
        })
    }

    /// Compares representations, without their signs.
    pub fn compare_total_mag(&self, other: &Number, t: &mut Thread) -> PyResult<Ordering> {
        if self.is_nan() || other.is_nan() {
            return Ok(self.kind.cmp(&other.kind).then_with(|| self.coefficient.compare(&other.coefficient)));
        }
        Ok(self.compare_magnitude(other, t)?.then(self.exponent.cmp(&other.exponent)))
    }

    /// Compares representations.
    pub fn compare_total(&self, other: &Number, t: &mut Thread) -> PyResult<Ordering> {
        match (self.is_negative, other.is_negative) {
            (false, false) => self.compare_total_mag(other, t),
            (true, true) => other.compare_total_mag(self, t),
            (left, right) => Ok(right.cmp(&left)),
        }
    }
}
