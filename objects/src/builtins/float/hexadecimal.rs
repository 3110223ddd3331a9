//! Floats as hexadecimal text, which is exact.

use super::{compose_float, decompose_float, float_repr};
use crate::builtins::number::trimmed;
use crate::prelude::*;
use crate::text::{Direction, run_length};

pub(super) fn write(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    match decompose_float(number) {
        _ if !number.is_finite() => float_repr(number),
        (0, _) => format!("{sign}0x0.0p+0"),
        (bits, exponent) => format!("{sign}0x{}.{:013x}p{:+}", bits >> 52, bits & ((1 << 52) - 1), exponent + 52),
    }
}

pub(super) fn read(text: &str, t: &mut Thread) -> PyResult<f64> {
    let text = trimmed(text, t)?;
    if text.len() <= "+infinity".len()
        && let Ok(special) = text.parse::<f64>()
        && !text.contains(|character: char| character.is_ascii_digit())
    {
        return Ok(special);
    }
    let size = read_unsigned(text.strip_prefix(['+', '-']).unwrap_or(text), t)?
        .ok_or_else(|| value_error("invalid hexadecimal floating-point string"))?;
    if size.is_infinite() {
        return Err(overflow_error("hexadecimal value too large to represent as a float"));
    }
    Ok(if text.starts_with('-') { -size } else { size })
}

/// What follows the `p`.
fn read_power(text: &str, t: &mut Thread) -> PyResult<Option<i64>> {
    let (digits, mut power) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0_i64);
    for digit in digits.chars() {
        t.poll()?;
        let Some(digit) = digit.to_digit(10) else { return Ok(None) };
        power = power.saturating_mul(10).saturating_add(digit.into());
    }
    Ok((!digits.is_empty()).then_some(if text.starts_with('-') { -power } else { power }))
}

fn read_unsigned(text: &str, t: &mut Thread) -> PyResult<Option<f64>> {
    let text = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    let mut digits_in =
        |text: &str| run_length(text.as_bytes(), Direction::Forward, |byte| byte.is_ascii_hexdigit(), t);
    let (whole, rest) = text.split_at(digits_in(text)?);
    let (fraction, rest) = match rest.strip_prefix('.') {
        Some(rest) => rest.split_at(digits_in(rest)?),
        None => ("", rest),
    };
    let power = match rest.strip_prefix(['p', 'P']) {
        Some(power) => read_power(power, t)?,
        None => rest.is_empty().then_some(0),
    };
    let Some(power) = power.filter(|_| whole.len() + fraction.len() > 0) else { return Ok(None) };
    let (mut mantissa, mut exponent) = (0_u64, -4 * fraction.len() as i64);
    for digit in whole.chars().chain(fraction.chars()).filter_map(|digit| digit.to_digit(16)).map(u64::from) {
        t.poll()?;
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // These digits can only break a tie.
            (mantissa, exponent) = (mantissa | u64::from(digit != 0), exponent + 4);
        }
    }
    Ok(Some(compose_float(mantissa, exponent.saturating_add(power))))
}
