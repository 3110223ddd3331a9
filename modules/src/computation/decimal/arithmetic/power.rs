//! Powers and roots, correctly rounded.

use dashu_int::UBig;
use dashu_int::ops::BitTest;
use pyweft_objects::builtins::huge;
use pyweft_objects::prelude::*;

use super::condition::*;
use super::logarithms::FIRST_MARGIN;
use super::{Arithmetic, Coefficient, Dropped, Number, Rounding, fixed_point, words};

/// A modular power takes this many of its exponent's trailing zeros at a time.
const ZEROS_PER_STEP: i64 = 1000;

/// What the exact result of a power looks like.
#[derive(Clone, Copy)]
enum Exact {
    /// It has up to this many trailing zeros.
    WithZeros(i64),
    /// It fills the precision and is called inexact, which the specification asks of every fractional power.
    CalledInexact,
}

impl Arithmetic<'_> {
    pub fn sqrt(&mut self, number: &Number) -> PyResult<Number> {
        if number.is_nan() {
            return self.propagate(&[number]);
        }
        if number.is_negative && !number.is_zero() {
            return self.invalid();
        }
        if number.is_infinite() {
            return Ok(number.clone());
        }
        self.settings.rounding = Rounding::HalfEven;
        let (square, ideal) = (number.coefficient.shifted(number.exponent & 1, self.t)?, number.exponent >> 1);
        if let Some(root) = exact_root(&square.big(), 2, self.t)? {
            let root = Coefficient::from_big(root, self.t)?;
            return self.round(Number::finite(number.is_negative, root, ideal));
        }
        let shift = (self.settings.precision + 1 - square.digits() / 2).max(0);
        let root = huge::square_root(&square.shifted(2 * shift, self.t)?.big(), self.t)?;
        let root = Coefficient::from_big(root, self.t)?.marked_inexact(self.t)?;
        self.round(Number::finite(false, root, ideal - shift))
    }

    pub fn power(&mut self, base: &Number, exponent: &Number) -> PyResult<Number> {
        if base.is_nan() || exponent.is_nan() {
            return self.propagate(&[base, exponent]);
        }
        if exponent.is_zero() {
            return if base.is_zero() { self.invalid() } else { Ok(Number::from(1)) };
        }
        let exponent = &if exponent.is_finite() { exponent.reduced(self.t)? } else { exponent.clone() };
        let is_integer = exponent.is_finite() && exponent.exponent >= 0;
        if base.is_negative && !base.is_zero() && !is_integer {
            return self.invalid();
        }
        let is_negative = base.is_negative && is_odd(exponent);
        let against_one = base.compare_magnitude(&Number::from(1), self.t)?;
        if against_one.is_eq() {
            return self.power_of_one(is_negative, -base.exponent, exponent);
        }
        let shrinks = against_one.is_lt() != exponent.is_negative;
        if base.is_zero() || base.is_infinite() || exponent.is_infinite() {
            return Ok(if shrinks { Number::zero(is_negative, 0) } else { Number::infinity(is_negative) });
        }
        let size = base.size_of_ln(self.t)? + exponent.size();
        if let Some(result) = self.out_of_range(is_negative, shrinks, size)? {
            return Ok(result);
        }
        let reduced = base.with_sign(false).reduced(self.t)?;
        if is_integer {
            if let Some(count) = as_word(exponent) {
                let zeros = if exponent.is_negative { 0 } else { reduced.exponent - base.exponent };
                let exact = Exact::WithZeros(zeros.saturating_mul(count));
                return self.integer_power(&reduced.with_sign(is_negative), count, exponent.is_negative, exact);
            }
        } else if let Some((root, count)) = rational_root(&reduced, exponent, self.t)? {
            return self.integer_power(&root, count, exponent.is_negative, Exact::CalledInexact);
        }
        self.exponential(is_negative, shrinks, size, |bits, t| {
            let more = fixed_point::bits_for(exponent.adjusted() + 1)?;
            Ok(fixed_point::times(&fixed_point::ln(&reduced, bits + more, t)?, exponent, t)? >> more)
        })
    }

    /// A power of a one that is written with `zeros` decimal places. `exponent` is reduced.
    fn power_of_one(&mut self, is_negative: bool, zeros: i64, exponent: &Number) -> PyResult<Number> {
        let wanted = if !exponent.is_finite() || exponent.exponent < 0 {
            self.conditions |= INEXACT;
            i64::MAX
        } else if exponent.is_negative {
            0
        } else {
            zeros.saturating_mul(as_word(exponent).unwrap_or(i64::MAX))
        };
        let places = wanted.min(self.settings.precision - 1);
        self.conditions |= if places < wanted { ROUNDED } else { 0 };
        Ok(Number::finite(is_negative, Coefficient::power_of_ten(places, self.t)?, -places))
    }

    /// `abs(base) ** count` or its reciprocal, with the sign of `base`, which is reduced.
    fn integer_power(&mut self, base: &Number, count: i64, is_reciprocal: bool, exact: Exact) -> PyResult<Number> {
        let mut margin = FIRST_MARGIN;
        loop {
            let digits = self.settings.precision + margin;
            // Each truncation is magnified by the squarings after it, at most `count` times in all.
            let working = digits + words::digit_count(count as u128) + 3;
            let (mut power, is_exact) = truncated_power(base, count, working, self.t)?;
            if is_exact && is_reciprocal {
                let result = self.divide(&Number::from(1), &power)?;
                return if self.conditions & INEXACT == 0 { self.exact_power(result, exact) } else { Ok(result) };
            }
            if is_exact {
                return self.exact_power(power, exact);
            }
            if is_reciprocal {
                let shift = working + power.coefficient.digits();
                power.coefficient = Coefficient::ONE.shifted_quotient(shift, &power.coefficient, self.t)?.0;
                power.exponent = -power.exponent - shift;
            }
            let (power, _) = power.rescaled(power.adjusted() + 1 - digits, Rounding::Down, self.t)?;
            if let Some(result) = self.round_if_certain(&power)? {
                return Ok(result);
            }
            margin *= 2;
        }
    }

    fn exact_power(&mut self, power: Number, exact: Exact) -> PyResult<Number> {
        let room = (self.settings.precision + 1 - power.coefficient.digits()).max(0);
        let zeros = match exact {
            Exact::WithZeros(zeros) => zeros.min(room),
            Exact::CalledInexact => {
                self.conditions |= INEXACT;
                room
            }
        };
        let (padded, _) = power.rescaled(power.exponent - zeros, Rounding::Down, self.t)?;
        self.round(padded)
    }

    pub fn modular_power(&mut self, base: &Number, exponent: &Number, modulus: &Number) -> PyResult<Number> {
        if !base.is_finite() || !exponent.is_finite() || !modulus.is_finite() {
            return self.propagate(&[base, exponent, modulus]);
        }
        let (base, exponent, modulus) = (base.reduced(self.t)?, exponent.reduced(self.t)?, modulus.reduced(self.t)?);
        if base.exponent.min(exponent.exponent).min(modulus.exponent) < 0
            || if exponent.is_zero() { base.is_zero() } else { exponent.is_negative }
            || modulus.is_zero()
            || modulus.adjusted() >= self.settings.precision
        {
            return self.invalid();
        }
        let (is_negative, t) = (base.is_negative && is_odd(&exponent), &mut *self.t);
        let modulus = modulus.coefficient.shifted(modulus.exponent, t)?;
        let modulus = &*modulus.big();
        if modulus.is_one() {
            return Ok(Number::zero(is_negative, 0));
        }
        let scale = huge::modular_power(UBig::from(10_u8) % modulus, &base.exponent.unsigned_abs().into(), modulus, t)?;
        let (_, mut result) =
            huge::divide_unsigned(&huge::multiply_unsigned(&base.coefficient.big(), &scale, t)?, modulus, t)?;
        result = huge::modular_power(result, &exponent.coefficient.big(), modulus, t)?;
        let mut zeros = exponent.exponent;
        while zeros > 0 && result > UBig::ONE {
            t.poll()?;
            result = huge::modular_power(
                result,
                &Coefficient::power_of_ten(zeros.min(ZEROS_PER_STEP), t)?.big(),
                modulus,
                t,
            )?;
            zeros -= ZEROS_PER_STEP;
        }
        Ok(Number::finite(is_negative, Coefficient::from_big(result, t)?, 0))
    }
}

/// Whether a reduced number is an odd integer.
fn is_odd(number: &Number) -> bool {
    number.exponent == 0 && number.coefficient.is_odd()
}

/// The absolute value of a reduced integer, if it fits.
fn as_word(number: &Number) -> Option<i64> {
    number.coefficient.small()?.checked_mul(words::power_of_ten(number.exponent)?)?.try_into().ok()
}

/// `abs(base) ** count` with the sign of `base`, keeping `digits` digits at each step, and whether that lost nothing.
fn truncated_power(base: &Number, count: i64, digits: i64, t: &mut Thread) -> PyResult<(Number, bool)> {
    fixed_point::bits_for(digits.min((base.coefficient.log10() * count as f64) as i64) / 4)?;
    let mut is_exact = true;
    let mut product = |left: &Number, right: &Number| {
        let whole = left.coefficient.times(&right.coefficient, t)?;
        let excess = (whole.digits() - digits).max(0);
        let (kept, dropped) = if excess == 0 { (whole, Dropped::Zero) } else { whole.truncated(excess, t)? };
        is_exact &= dropped == Dropped::Zero;
        PyResult::Ok(Number::finite(base.is_negative, kept, left.exponent + right.exponent + excess))
    };
    let factor = product(base, &Number::from(1))?;
    let mut power = factor.clone();
    for position in (0..count.ilog2()).rev() {
        power = product(&power, &power)?;
        if count >> position & 1 == 1 {
            power = product(&power, &factor)?;
        }
    }
    Ok((power, is_exact))
}

/// With `abs(exponent)` as `m / n` in lowest terms, the `n`th root of `base` and `m`, if that root is rational.
///
/// Both operands are reduced. So is the root, whose coefficient and exponent must therefore each come out whole.
fn rational_root(base: &Number, exponent: &Number, t: &mut Thread) -> PyResult<Option<(Number, i64)>> {
    // `n` is at least two to the power of the decimal places, and no exponent or bit count is that large.
    let places = -exponent.exponent;
    if places >= i64::from(i64::BITS) || exponent.adjusted() > words::MOST_DIGITS {
        return Ok(None);
    }
    let (mut numerator, mut root, mut scale) =
        (exponent.coefficient.big().into_owned(), base.coefficient.big_with_room()?.into_owned(), base.exponent);
    for prime in [2_u8, 5].into_iter().cycle().take(2 * places as usize) {
        if &numerator % prime == 0 {
            numerator /= prime;
        } else if scale % i64::from(prime) == 0
            && let Some(smaller) = exact_root(&root, prime, t)?
        {
            (root, scale) = (smaller, scale / i64::from(prime));
        } else {
            return Ok(None);
        }
    }
    let root = Number::finite(false, Coefficient::from_big(root, t)?, scale);
    Ok(i64::try_from(numerator).ok().map(|count| (root, count)))
}

fn exact_root(number: &UBig, degree: u8, t: &mut Thread) -> PyResult<Option<UBig>> {
    let root = if degree == 2 { huge::square_root(number, t)? } else { whole_root(number, degree, t)? };
    Ok((huge::power(root.as_ibig(), &degree.into(), t)? == *number.as_ibig()).then_some(root))
}

/// The root of a positive number, rounded down, by Newton's method from the root of its leading bits.
fn whole_root(number: &UBig, degree: u8, t: &mut Thread) -> PyResult<UBig> {
    let shift = number.bit_len() / usize::from(2 * degree);
    let leading =
        if shift == 0 { 3_u8.into() } else { whole_root(&(number >> (shift * usize::from(degree))), degree, t)? };
    let mut root = (leading + UBig::ONE) << shift;
    loop {
        let (_, power) = huge::power(root.as_ibig(), &(degree - 1).into(), t)?.into_parts();
        let next = (huge::divide_unsigned(number, &power, t)?.0 + &root * (degree - 1)) / degree;
        if next >= root {
            return Ok(root);
        }
        root = next;
    }
}
