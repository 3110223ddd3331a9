//! `exp` and `ln` in binary fixed point, where an integer stands for itself divided by `2 ** bits`.
//!
//! Each result is within a few hundred units in its last place, which [`bits_for`] leaves room for.

use dashu_int::Sign;
use pyweft_objects::builtins::huge;
use pyweft_objects::prelude::*;

use super::{Coefficient, Number};

const GUARD_BITS: usize = 32;
/// A constant needs this many more bits if it is to be multiplied by an exponent.
const EXPONENT_BITS: usize = 70;
/// An `f64` gives a logarithm to this many bits.
const FLOAT_BITS: usize = 40;

/// Enough bits for this many decimal places. Fails unless there is room to compute with them.
pub fn bits_for(places: i64) -> PyResult<usize> {
    let bits = usize::try_from(places / 3 + 1).unwrap_or(0).saturating_mul(10).saturating_add(GUARD_BITS);
    huge::check_bits(bits.saturating_mul(16)).map(|()| bits)
}

fn product(left: &IBig, right: &IBig, bits: usize, t: &mut Thread) -> PyResult<IBig> {
    t.poll()?;
    Ok(huge::multiply(left, right, t)? >> bits)
}

/// `fixed * factor`, with the same number of bits.
pub fn times(fixed: &IBig, factor: &Number, t: &mut Thread) -> PyResult<IBig> {
    let product = huge::multiply(fixed, factor.coefficient.big().as_ibig(), t)?;
    let unit = Coefficient::power_of_ten(factor.exponent.abs(), t)?;
    let scaled = if factor.exponent < 0 {
        huge::divide(&product, unit.big().as_ibig(), t)?.0
    } else {
        huge::multiply(&product, unit.big().as_ibig(), t)?
    };
    Ok(if factor.is_negative { -scaled } else { scaled })
}

/// The decimal number with this many places.
pub fn to_number(fixed: &IBig, bits: usize, places: i64, t: &mut Thread) -> PyResult<Number> {
    let scaled = huge::multiply_unsigned(&huge::magnitude(fixed), &Coefficient::power_of_ten(places, t)?.big(), t)?;
    Ok(Number::finite(fixed.sign() == Sign::Negative, Coefficient::from_big(scaled >> bits, t)?, -places))
}

/// `e ** power`, for a power between -3 and 3: Taylor's series for a small fraction of it, then repeated squaring.
fn small_exp(power: &IBig, bits: usize, t: &mut Thread) -> PyResult<IBig> {
    let halvings = (huge::bit_length(power) + bits.isqrt()).saturating_sub(bits);
    let (working, fraction) = (bits + halvings + GUARD_BITS, power << GUARD_BITS);
    let (mut sum, mut term, mut index) = (IBig::ONE << working, fraction.clone(), 1_usize);
    while !term.is_zero() {
        sum += &term;
        index += 1;
        term = product(&term, &fraction, working, t)? / index;
    }
    for _ in 0..halvings {
        sum = product(&sum, &sum, working, t)?;
    }
    Ok(sum >> (working - bits))
}

/// The logarithm of a number between 0.1 and 10. Each step of Newton's method doubles the bits that are right.
fn small_ln(number: &IBig, bits: usize, t: &mut Thread) -> PyResult<IBig> {
    if bits <= FLOAT_BITS {
        let one = (1_u64 << bits) as f64;
        return Ok((((number.to_f64().value() / one).ln() * one) as i64).into());
    }
    let gained = bits / 2 - 16;
    let estimate = small_ln(&(number >> gained), bits - gained, t)? << gained;
    let ratio = product(number, &small_exp(&-&estimate, bits, t)?, bits, t)?;
    Ok(estimate + ratio - (IBig::ONE << bits))
}

/// The most precise `ln(10)` that a thread has needed.
#[derive(Default)]
struct LnTen {
    value: IBig,
    bits: usize,
    charge: memory::Charge,
}

/// `ln(10)`, with `EXPONENT_BITS` more bits than `bits`.
fn ln_ten(bits: usize, t: &mut Thread) -> PyResult<IBig> {
    let bits = bits + EXPONENT_BITS;
    if t.local::<LnTen>().bits < bits {
        let value = small_ln(&(IBig::from(10) << bits), bits, t)?;
        let known = t.local::<LnTen>();
        (known.value, known.bits) = (value, bits);
        known.charge.set(bits / 8);
    }
    let known = t.local::<LnTen>();
    Ok(&known.value >> (known.bits - bits))
}

/// The natural logarithm of a positive number.
pub fn ln(number: &Number, bits: usize, t: &mut Thread) -> PyResult<IBig> {
    let tens = if number.adjusted() == -1 { 0 } else { number.adjusted() };
    let mantissa = times(&(IBig::ONE << bits), &Number { exponent: number.exponent - tens, ..number.clone() }, t)?;
    let whole = if tens == 0 { IBig::ZERO } else { (ln_ten(bits, t)? * tens) >> EXPONENT_BITS };
    Ok(small_ln(&mantissa, bits, t)? + whole)
}

pub fn log10(number: &Number, bits: usize, t: &mut Thread) -> PyResult<IBig> {
    Ok(huge::divide(&(ln(number, bits, t)? << (bits + EXPONENT_BITS)), &ln_ten(bits, t)?, t)?.0)
}

/// `e ** power`, with at least `digits` digits. The exponent of the result must fit an `i64`.
pub fn exp(power: &IBig, bits: usize, digits: i64, t: &mut Thread) -> PyResult<Number> {
    let (tens, rest) = huge::divide(&(power << EXPONENT_BITS), &ln_ten(bits, t)?, t)?;
    let mut result = to_number(&small_exp(&(rest >> EXPONENT_BITS), bits, t)?, bits, digits, t)?;
    result.exponent += i64::try_from(tens).map_err(|_| memory_error())?;
    Ok(result)
}
