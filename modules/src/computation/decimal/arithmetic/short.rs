//! The everyday operations on numbers of two machine words, which stay in registers from operand to result.
//!
//! Each gives `None` if an intermediate value does not fit, or the result is near the limits of the exponent.
//! [`Arithmetic`](super::Arithmetic) then starts again, and handles every case.

use std::cmp::Ordering;

use super::condition::{INEXACT, ROUNDED};
use super::words::{self, MOST_DIGITS, digit_count, power_of_ten};
use super::{Coefficient, Conditions, Dropped, Number, Rounding, Settings};

/// A finite number whose coefficient, `size`, fits in two words.
#[derive(Clone, Copy)]
pub struct Short {
    size: u128,
    exponent: i64,
    is_negative: bool,
}

/// A rounded result, and the conditions that it has met.
pub type Outcome = Option<(Short, Conditions)>;

impl From<Short> for Number {
    #[inline(always)]
    fn from(short: Short) -> Number {
        Number::finite(short.is_negative, Coefficient::Small(short.size), short.exponent)
    }
}

impl Short {
    #[inline(always)]
    pub fn of(number: &Number) -> Option<Short> {
        let size = number.coefficient.small().filter(|_| number.is_finite())?;
        Some(Short { size, exponent: number.exponent, is_negative: number.is_negative })
    }

    /// Whether, with this many digits, it is normal, needs no clamping, and cannot overflow by rounding.
    #[inline(always)]
    fn is_in_range(self, digits: i64, settings: &Settings) -> bool {
        let highest = if settings.clamps { settings.etop() } else { settings.emax };
        (settings.emin..highest).contains(&(self.exponent + digits - 1))
    }

    /// Rounds a number that is followed by the fraction `rest / unit` of its last place.
    #[inline(always)]
    fn with_fraction(self, rest: u128, unit: u128, rounding: Rounding) -> (Short, Conditions) {
        if rest == 0 {
            return (self, ROUNDED);
        }
        let dropped = Dropped::of(false, rest.cmp(&(unit - rest)));
        let goes_up = rounding.goes_up(self.is_negative, &Coefficient::Small(self.size), dropped);
        (Short { size: self.size + u128::from(goes_up), ..self }, ROUNDED | INEXACT)
    }

    /// Rounds off the last `count` digits.
    #[inline(always)]
    fn shortened(self, count: i64, rounding: Rounding) -> Outcome {
        let unit = power_of_ten(count)?;
        let (size, rest) = words::divide(self.size, unit);
        Some(Short { size, exponent: self.exponent + count, ..self }.with_fraction(rest, unit, rounding))
    }

    /// Drops the last zero if rounding up has added a digit beyond the precision.
    #[inline(always)]
    fn carried(self, precision: i64) -> Option<Short> {
        if self.size < power_of_ten(precision)? {
            return Some(self);
        }
        Some(Short { size: power_of_ten(precision - 1)?, exponent: self.exponent + 1, ..self })
    }

    #[inline(always)]
    fn round(self, settings: &Settings) -> Outcome {
        let digits = digit_count(self.size);
        if !self.is_in_range(digits, settings) {
            return None;
        }
        if digits <= settings.precision {
            return Some((self, 0));
        }
        let (rounded, conditions) = self.shortened(digits - settings.precision, settings.rounding)?;
        Some((rounded.carried(settings.precision)?, conditions))
    }

    /// Both coefficients at the lower of the two exponents.
    #[inline(always)]
    fn aligned(self, other: Short) -> Option<(u128, u128)> {
        Some(match self.exponent - other.exponent {
            0 => (self.size, other.size),
            gap @ 1.. => (self.size.checked_mul(power_of_ten(gap)?)?, other.size),
            gap => (self.size, other.size.checked_mul(power_of_ten(-gap)?)?),
        })
    }

    #[inline(always)]
    pub fn compare(self, other: Short) -> Option<Ordering> {
        let (left, right) = self.aligned(other)?;
        Some(match (self.is_negative && left != 0, other.is_negative && right != 0) {
            (false, false) => left.cmp(&right),
            (true, true) => right.cmp(&left),
            (left, right) => right.cmp(&left),
        })
    }

    #[inline(always)]
    pub fn add(self, other: Short, settings: &Settings) -> Outcome {
        let (left, right) = self.aligned(other)?;
        let (size, is_negative) = if self.is_negative == other.is_negative {
            (left.checked_add(right)?, self.is_negative)
        } else if left == right {
            (0, settings.rounding == Rounding::Floor)
        } else {
            (left.abs_diff(right), self.is_negative == (left > right))
        };
        Short { size, exponent: self.exponent.min(other.exponent), is_negative }.round(settings)
    }

    #[inline(always)]
    pub fn subtract(self, other: Short, settings: &Settings) -> Outcome {
        self.add(Short { is_negative: !other.is_negative, ..other }, settings)
    }

    #[inline(always)]
    pub fn multiply(self, other: Short, settings: &Settings) -> Outcome {
        let (exponent, is_negative) = (self.exponent + other.exponent, self.is_negative != other.is_negative);
        let (size, excess) = match self.size.checked_mul(other.size) {
            Some(size) => (size, 0),
            None if settings.precision < MOST_DIGITS - 1 => {
                // This keeps 37 or 38 digits. The last is marked as in `Coefficient::marked_inexact`.
                let excess = digit_count(self.size) + digit_count(other.size) - MOST_DIGITS;
                let (kept, rest) = words::multiply_and_divide(self.size, other.size, power_of_ten(excess)?);
                (kept + u128::from(rest != 0 && kept.is_multiple_of(5)), excess)
            }
            None => return None,
        };
        Short { size, exponent: exponent + excess, is_negative }.round(settings)
    }

    /// Scales the dividend so that one division gives exactly as many digits as the precision.
    #[inline(always)]
    pub fn divide(self, other: Short, settings: &Settings) -> Outcome {
        if self.size == 0 || other.size == 0 || settings.precision > MOST_DIGITS {
            return None;
        }
        let (top_digits, bottom_digits) = (digit_count(self.size), digit_count(other.size));
        let (top_room, bottom_room) = (MOST_DIGITS - top_digits, MOST_DIGITS - bottom_digits);
        let leads = self.size * power_of_ten(top_room)? >= other.size * power_of_ten(bottom_room)?;
        let shift = settings.precision + bottom_digits - top_digits - i64::from(leads);
        let early = shift.min(top_room);
        let (size, rest) =
            words::multiply_and_divide(self.size * power_of_ten(early)?, power_of_ten(shift - early)?, other.size);
        let (exponent, is_negative) = (self.exponent - other.exponent - shift, self.is_negative != other.is_negative);
        let quotient = Short { size, exponent, is_negative };
        if !quotient.is_in_range(settings.precision, settings) {
            return None;
        }
        if rest == 0 {
            let (size, zeros) = words::without_zeros(size, shift);
            return Some((Short { size, exponent: exponent + zeros, is_negative }, 0));
        }
        let (rounded, conditions) = quotient.with_fraction(rest, other.size, settings.rounding);
        Some((rounded.carried(settings.precision)?, conditions))
    }

    /// The whole quotient, which must fit the precision, and the remainder.
    #[inline(always)]
    fn whole_division(self, other: Short, settings: &Settings) -> Option<(Short, Short)> {
        let (top, bottom) = self.aligned(other).filter(|_| other.size != 0)?;
        let (size, rest) = words::divide(top, bottom);
        let quotient = Short { size, exponent: 0, is_negative: self.is_negative != other.is_negative };
        let remainder = Short { size: rest, exponent: self.exponent.min(other.exponent), ..self };
        (digit_count(size) <= settings.precision).then_some((quotient, remainder))
    }

    #[inline(always)]
    pub fn divide_int(self, other: Short, settings: &Settings) -> Outcome {
        self.whole_division(other, settings)?.0.round(settings)
    }

    #[inline(always)]
    pub fn remainder(self, other: Short, settings: &Settings) -> Outcome {
        self.whole_division(other, settings)?.1.round(settings)
    }

    #[inline(always)]
    pub fn quantize(self, pattern: Short, settings: &Settings) -> Outcome {
        let gap = self.exponent - pattern.exponent;
        let (result, conditions) = if gap < 0 && self.size != 0 {
            self.shortened(-gap, settings.rounding)?
        } else {
            (Short { size: self.size.checked_mul(power_of_ten(gap)?)?, exponent: pattern.exponent, ..self }, 0)
        };
        let digits = digit_count(result.size);
        (digits <= settings.precision && result.is_in_range(digits, settings)).then_some((result, conditions))
    }
}
