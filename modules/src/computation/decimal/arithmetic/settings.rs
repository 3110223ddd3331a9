//! What a context says about results: their precision, rounding and range, and the conditions that they can meet.

use super::{Coefficient, Dropped, Number};

pub const MAX_PREC: i64 = 999_999_999_999_999_999;
pub const MAX_EMAX: i64 = MAX_PREC;
pub const MIN_EMIN: i64 = -MAX_EMAX;
pub const MIN_ETINY: i64 = MIN_EMIN - MAX_PREC + 1;

/// A set of conditions, one bit for each.
pub type Conditions = u32;

/// The first nine are the signals, in the order in which their traps take precedence.
pub mod condition {
    use super::Conditions;

    pub const INVALID_OPERATION: Conditions = 1 << 0;
    pub const FLOAT_OPERATION: Conditions = 1 << 1;
    pub const DIVISION_BY_ZERO: Conditions = 1 << 2;
    pub const OVERFLOW: Conditions = 1 << 3;
    pub const UNDERFLOW: Conditions = 1 << 4;
    pub const SUBNORMAL: Conditions = 1 << 5;
    pub const INEXACT: Conditions = 1 << 6;
    pub const ROUNDED: Conditions = 1 << 7;
    pub const CLAMPED: Conditions = 1 << 8;
    pub const CONVERSION_SYNTAX: Conditions = 1 << 9;
    pub const DIVISION_IMPOSSIBLE: Conditions = 1 << 10;
    pub const DIVISION_UNDEFINED: Conditions = 1 << 11;

    /// The conditions that signal `InvalidOperation`.
    pub const INVALID: Conditions = INVALID_OPERATION | CONVERSION_SYNTAX | DIVISION_IMPOSSIBLE | DIVISION_UNDEFINED;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
    ZeroFiveUp,
}

impl Rounding {
    /// In the order of their numbers.
    pub const ALL: [(Rounding, &'static str); 8] = [
        (Rounding::Up, "ROUND_UP"),
        (Rounding::Down, "ROUND_DOWN"),
        (Rounding::Ceiling, "ROUND_CEILING"),
        (Rounding::Floor, "ROUND_FLOOR"),
        (Rounding::HalfUp, "ROUND_HALF_UP"),
        (Rounding::HalfDown, "ROUND_HALF_DOWN"),
        (Rounding::HalfEven, "ROUND_HALF_EVEN"),
        (Rounding::ZeroFiveUp, "ROUND_05UP"),
    ];

    pub fn name(self) -> &'static str {
        Rounding::ALL[self as usize].1
    }

    /// Whether the digits that were kept go up by one. Those that were dropped must not all be zero.
    #[inline(always)]
    pub fn goes_up(self, is_negative: bool, kept: &Coefficient, dropped: Dropped) -> bool {
        match self {
            Rounding::Up => true,
            Rounding::Down => false,
            Rounding::Ceiling => !is_negative,
            Rounding::Floor => is_negative,
            Rounding::HalfUp => dropped >= Dropped::Half,
            Rounding::HalfDown => dropped > Dropped::Half,
            Rounding::HalfEven => dropped > Dropped::Half || (dropped == Dropped::Half && kept.is_odd()),
            Rounding::ZeroFiveUp => kept.modulo(5) == 0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub precision: i64,
    pub emin: i64,
    pub emax: i64,
    pub rounding: Rounding,
    pub clamps: bool,
    pub has_capitals: bool,
}

impl Settings {
    pub const DEFAULT: Settings = Settings {
        precision: 28,
        emin: -999_999,
        emax: 999_999,
        rounding: Rounding::HalfEven,
        clamps: false,
        has_capitals: true,
    };

    /// The smallest exponent of a result.
    pub fn etiny(&self) -> i64 {
        self.emin - self.precision + 1
    }

    /// The largest exponent of a result with every digit in use.
    pub fn etop(&self) -> i64 {
        self.emax - self.precision + 1
    }

    pub fn most_payload_digits(&self) -> i64 {
        self.precision - i64::from(self.clamps)
    }

    pub fn is_normal(&self, number: &Number) -> bool {
        number.is_finite() && !number.is_zero() && number.adjusted() >= self.emin
    }

    pub fn is_subnormal(&self, number: &Number) -> bool {
        number.is_finite() && !number.is_zero() && number.adjusted() < self.emin
    }

    pub fn number_class(&self, number: &Number) -> String {
        let class = match number {
            _ if number.is_nan() => return if number.is_snan() { "sNaN" } else { "NaN" }.to_owned(),
            _ if number.is_infinite() => "Infinity",
            _ if number.is_zero() => "Zero",
            _ if self.is_normal(number) => "Normal",
            _ => "Subnormal",
        };
        format!("{}{class}", if number.is_negative { '-' } else { '+' })
    }
}
