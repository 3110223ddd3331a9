//! Floats as hexadecimal text, which is exact.

use super::{compose_float, decompose_float, float_repr};
use crate::prelude::*;

pub(super) fn write(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    match decompose_float(number) {
        _ if !number.is_finite() => float_repr(number),
        (0, _) => format!("{sign}0x0.0p+0"),
        (bits, exponent) => format!("{sign}0x{}.{:013x}p{:+}", bits >> 52, bits & ((1 << 52) - 1), exponent + 52),
    }
}

pub(super) fn read(text: &str) -> PyResult<f64> {
    let text = text.trim_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c']);
    if let Ok(special) = text.parse::<f64>()
        && !text.contains(|character: char| character.is_ascii_digit())
    {
        return Ok(special);
    }
    let size = read_unsigned(text.strip_prefix(['+', '-']).unwrap_or(text))
        .ok_or_else(|| value_error("invalid hexadecimal floating-point string"))?;
    if size.is_infinite() {
        return Err(overflow_error("hexadecimal value too large to represent as a float"));
    }
    Ok(if text.starts_with('-') { -size } else { size })
}

fn read_unsigned(text: &str) -> Option<f64> {
    let text = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    let (digits, power) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let power_digits = power.strip_prefix(['+', '-']).unwrap_or(power);
    if whole.len() + fraction.len() == 0 || power_digits.is_empty() || !power_digits.bytes().all(|d| d.is_ascii_digit())
    {
        return None;
    }
    let power = power.parse().unwrap_or(if power.starts_with('-') { i64::MIN } else { i64::MAX });
    let (mut mantissa, mut exponent) = (0_u64, -4 * fraction.len() as i64);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // These digits can only break a tie.
            (mantissa, exponent) = (mantissa | u64::from(digit != 0), exponent + 4);
        }
    }
    Some(compose_float(mantissa, exponent.saturating_add(power)))
}
