//! A float as an integer times a power of two, and what follows exactly from that.

use std::cmp::Ordering;

use crate::builtins::{huge, signed_hash};
use crate::prelude::*;
use crate::protocol::HASH_MODULUS;

/// The float nearest to `mantissa * 2**exponent`, or infinity. A tie goes to the even one.
pub fn compose_float(mantissa: u64, exponent: i64) -> f64 {
    let top = exponent.saturating_add(63 - i64::from(mantissa.leading_zeros()));
    if mantissa == 0 || top < -1075 {
        return 0.0;
    }
    if top > 1023 {
        return f64::INFINITY;
    }
    let bits = u128::from(mantissa << mantissa.leading_zeros());
    let dropped = 11 + (-1022 - top).max(0);
    let kept = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    // The leading one, and any carry from rounding, add to the exponent's field.
    f64::from_bits(kept as u64 + (((top + 1022).max(0) as u64) << 52))
}

/// The mantissa and exponent of a finite float's absolute value. The mantissa has 53 bits unless it is subnormal.
pub fn decompose_float(number: f64) -> (u64, i64) {
    let (fraction, field) = (number.to_bits() & ((1 << 52) - 1), (number.to_bits() >> 52 & 0x7ff) as i64);
    if field == 0 { (fraction, -1074) } else { (fraction | 1 << 52, field - 1075) }
}

/// Fails for what has no exact value. The texts complete the two messages.
pub(super) fn check_finite(number: f64, infinity: &str, nan: &str) -> PyResult<()> {
    match number {
        _ if number.is_finite() => Ok(()),
        _ if number.is_nan() => Err(value_error(format!("cannot convert {nan}"))),
        _ => Err(overflow_error(format!("cannot convert {infinity}"))),
    }
}

/// The whole part of a finite float.
pub(super) fn whole_part(number: f64) -> IBig {
    let (mantissa, exponent) = decompose_float(number);
    let size =
        if exponent < 0 { (mantissa >> (-exponent).min(63)).into() } else { IBig::from(mantissa) << exponent as usize };
    if number < 0.0 { -size } else { size }
}

/// `int(number)`.
#[inline]
pub fn float_to_int(number: f64) -> PyResult<Value> {
    if number.abs() < 9e18 {
        return Ok((number as i64).into());
    }
    check_finite(number, "float infinity to integer", "float NaN to integer")?;
    Ok(whole_part(number).into())
}

pub(crate) fn compare_with_int(float: f64, int: &IBig) -> Option<Ordering> {
    if !float.is_finite() || huge::bit_length(int) <= 53 {
        return float.partial_cmp(&(i64::try_from(int).unwrap_or_default() as f64));
    }
    // A float that is near so large an integer has no fraction.
    Some(whole_part(float).cmp(int))
}

/// A NaN hashes as the object that holds it.
pub(crate) fn float_hash(number: f64, holder: &Value) -> i64 {
    if !number.is_finite() {
        return if number.is_nan() { holder.identity_hash() } else { signed_hash(314_159, number < 0.0) };
    }
    let (mantissa, exponent) = decompose_float(number);
    // 2**61 is one, modulo the modulus.
    let hash = (u128::from(mantissa) << exponent.rem_euclid(61)) % HASH_MODULUS as u128;
    signed_hash(hash as i64, number < 0.0)
}

/// The bits of the nearest IEEE float of 2, 4 or 8 bytes. `None` if a finite number is too large for it.
pub fn float_to_bits(number: f64, size: usize) -> Option<u64> {
    let (bits, is_infinite) = match size {
        2 => {
            let sign = number.to_bits() >> 63 << 15;
            // Counted in the last place of its binade, which is never finer than that of the subnormals.
            let binade = (decompose_float(number).1 + 52).clamp(-14, 16);
            let units = (number.abs() / compose_float(1, binade - 10)).round_ties_even().min(2048.0) as u64;
            let size = if number.is_nan() { 0x7e00 } else { (units + ((binade + 14) << 10) as u64).min(0x7c00) };
            (sign | size, size == 0x7c00)
        }
        4 => ((number as f32).to_bits().into(), (number as f32).is_infinite()),
        _ => (number.to_bits(), false),
    };
    (!is_infinite || number.is_infinite()).then_some(bits)
}

/// The IEEE float of 2, 4 or 8 bytes that has these bits.
#[inline]
pub fn float_from_bits(bits: u64, size: usize) -> f64 {
    match size {
        2 => match (bits >> 10 & 31, bits & 1023) {
            (31, 0) => f64::INFINITY,
            (31, _) => f64::NAN,
            (0, fraction) => compose_float(fraction, -24),
            (field, fraction) => compose_float(fraction | 1024, field as i64 - 25),
        }
        .copysign(if bits >> 15 == 0 { 1.0 } else { -1.0 }),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
