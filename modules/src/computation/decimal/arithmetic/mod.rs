//! The operations of the General Decimal Arithmetic specification, apart from Python's classes.
//!
//! An operation finds its exact result, or enough of it to round correctly, and passes that to [`Arithmetic::round`].
//! Conditions are only gathered here. An `Err` is an interrupt or a lack of memory.

mod basic;
mod coefficient;
mod digitwise;
mod division;
mod exponents;
mod fixed_point;
mod logarithms;
mod number;
mod ordering;
mod power;
mod settings;
mod short;
mod words;

pub use coefficient::{Coefficient, Dropped, push_zeros};
use condition::*;
pub use number::{Kind, Number};
use pyweft_objects::prelude::*;
pub use settings::{Conditions, MAX_EMAX, MAX_PREC, MIN_EMIN, MIN_ETINY, Rounding, Settings, condition};
pub use short::{Outcome, Short};

/// One operation in progress.
pub struct Arithmetic<'a> {
    pub settings: Settings,
    /// The conditions that it has met so far.
    pub conditions: Conditions,
    pub t: &'a mut Thread,
}

impl Arithmetic<'_> {
    /// The NaN that an operation with no result gives.
    pub fn fail(&mut self, condition: Conditions) -> PyResult<Number> {
        self.conditions |= condition;
        Ok(Number::NAN)
    }

    fn invalid(&mut self) -> PyResult<Number> {
        self.fail(INVALID_OPERATION)
    }

    /// The result of an operation with a NaN among its operands: the first that signals, or else the first.
    #[cold]
    fn propagate(&mut self, operands: &[&Number]) -> PyResult<Number> {
        let signaling = operands.iter().find(|operand| operand.is_snan());
        if signaling.is_some() {
            self.conditions |= INVALID_OPERATION;
        }
        let Some(nan) = signaling.or(operands.iter().find(|operand| operand.is_nan())) else { return self.invalid() };
        self.round(Number::special(nan.is_negative, Kind::QuietNan, nan.coefficient.clone()))
    }

    /// Fits a result to the context.
    #[inline(always)]
    pub fn round(&mut self, number: Number) -> PyResult<Number> {
        let Settings { precision, emin, emax, clamps, .. } = self.settings;
        let digits = number.coefficient.digits();
        // A result whose first digit is at `emax` can overflow by rounding.
        if clamps || !number.is_finite() || !(emin..emax).contains(&(number.exponent + digits - 1)) {
            return self.round_near_limits(number);
        }
        if digits <= precision { Ok(number) } else { self.round_to(&number, number.exponent + digits - precision) }
    }

    /// Drops the digits below `exponent`, and one more if a carry takes the rest beyond the precision.
    fn round_to(&mut self, number: &Number, exponent: i64) -> PyResult<Number> {
        let (rounded, is_inexact) = number.rescaled(exponent, self.settings.rounding, self.t)?;
        self.conditions |= if is_inexact { ROUNDED | INEXACT } else { ROUNDED };
        if rounded.coefficient.digits() <= self.settings.precision {
            return Ok(rounded);
        }
        Ok(Number::finite(rounded.is_negative, rounded.coefficient.split(1, self.t)?.0, exponent + 1))
    }

    #[inline(never)]
    fn round_near_limits(&mut self, mut number: Number) -> PyResult<Number> {
        let settings = self.settings;
        if !number.is_finite() {
            number.coefficient = number.coefficient.split(settings.most_payload_digits(), self.t)?.1;
            return Ok(number);
        }
        let highest = if settings.clamps { settings.etop() } else { settings.emax };
        if number.is_zero() {
            let exponent = number.exponent.clamp(settings.etiny(), highest);
            self.conditions |= if exponent == number.exponent { 0 } else { CLAMPED };
            return Ok(Number::zero(number.is_negative, exponent));
        }
        let is_subnormal = number.adjusted() < settings.emin;
        let lowest = (number.adjusted() - settings.precision + 1).max(settings.etiny());
        if number.exponent < lowest {
            number = self.round_to(&number, lowest)?;
            self.conditions |= if number.is_zero() { CLAMPED } else { 0 };
        }
        if is_subnormal {
            self.conditions |= if self.conditions & INEXACT == 0 { SUBNORMAL } else { SUBNORMAL | UNDERFLOW };
        }
        if number.adjusted() > settings.emax {
            return self.overflow(number.is_negative);
        }
        if number.exponent > highest {
            self.conditions |= CLAMPED;
            number = number.rescaled(highest, settings.rounding, self.t)?.0;
        }
        Ok(number)
    }

    fn overflow(&mut self, is_negative: bool) -> PyResult<Number> {
        self.conditions |= OVERFLOW | INEXACT | ROUNDED;
        if self.settings.rounding.goes_up(is_negative, &Coefficient::Small(9), Dropped::AboveHalf) {
            return Ok(Number::infinity(is_negative));
        }
        self.largest(is_negative)
    }

    /// The finite number that is furthest from zero.
    fn largest(&mut self, is_negative: bool) -> PyResult<Number> {
        Ok(Number::finite(is_negative, Coefficient::nines(self.settings.precision, self.t)?, self.settings.etop()))
    }
}
