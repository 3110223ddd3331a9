//! Floats as decimal text.

use crate::prelude::*;
use crate::text::STRETCH;

/// No float has a digit other than zero this far after its point.
const MOST_DIGITS: usize = 1100;

/// How to write a float.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `f`: the precision counts digits after the point.
    Fixed,
    /// `e`: likewise.
    Exponent,
    /// `g`: either, and the precision counts significant digits.
    General,
    /// As `General`, but a whole number keeps `.0`.
    GeneralWithPoint,
}

/// The shortest text that reads back as the same float.
pub fn float_repr(number: f64) -> String {
    if !number.is_finite() {
        return if number.is_nan() { "nan".to_owned() } else { number.to_string() };
    }
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(number);
    // The library switches to an exponent one place later than Python does.
    match text.split_once("0.0000") {
        Some((sign @ ("" | "-"), digits)) => {
            let point = if digits.len() > 1 { "." } else { "" };
            format!("{sign}{}{point}{}e-05", &digits[..1], &digits[1..])
        }
        _ => match split_exponent(text) {
            Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
            None => text.to_owned(),
        },
    }
}

fn split_exponent(text: &str) -> Option<(&str, i32)> {
    let (digits, exponent) = text.split_once('e')?;
    Some((digits, exponent.parse().ok()?))
}

/// A positive number in fixed notation, if scaling it is exact in 128 bits. `format!` needs big integers for many.
fn few_places(number: f64, places: usize) -> Option<String> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let shift = 1075_u64.checked_sub(number.to_bits() >> FRACTION_BITS).filter(|shift| (1..128).contains(shift))?;
    let mantissa = number.to_bits() & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS;
    let scale = 10_u64.checked_pow(places.try_into().ok()?)?;
    let scaled = u128::from(mantissa) * u128::from(scale);
    let (whole, rest, half) = (scaled >> shift, scaled & ((1 << shift) - 1), 1 << (shift - 1));
    let rounded = u64::try_from(whole + u128::from(rest > half || (rest == half && whole % 2 == 1))).ok()?;
    Some(match places {
        0 => rounded.to_string(),
        _ => format!("{}.{:0places$}", rounded / scale, rounded % scale),
    })
}

/// Puts what [`float_digits`] gave in upper case. Only its last few bytes can be letters.
pub fn raise_case(digits: &mut str) {
    let start = digits.len().saturating_sub(8);
    digits[start..].make_ascii_uppercase();
}

/// The absolute value, in lower case. `alternate` is the `#` flag, which keeps the point and trailing zeros.
pub fn float_digits(
    number: f64,
    notation: Notation,
    precision: usize,
    alternate: bool,
    t: &mut Thread,
) -> PyResult<String> {
    let number = number.abs();
    if !number.is_finite() {
        return Ok(float_repr(number));
    }
    let is_general = matches!(notation, Notation::General | Notation::GeneralWithPoint);
    let mut places = if is_general { precision.saturating_sub(1) } else { precision };
    let (mut text, mut exponent) = (String::new(), None);
    if notation != Notation::Fixed {
        let scientific = format!("{number:.*e}", places.min(MOST_DIGITS));
        let (digits, power) = split_exponent(&scientific).unwrap_or_default();
        let largest_fixed = places as i64 - i64::from(notation == Notation::GeneralWithPoint);
        if is_general && (-4..=largest_fixed).contains(&power.into()) {
            places = places.saturating_add_signed(-power as isize);
        } else {
            (text, exponent) = (digits.to_owned(), Some(power));
        }
    }
    if exponent.is_none() {
        text = few_places(number, places).unwrap_or_else(|| format!("{number:.*}", places.min(MOST_DIGITS)));
    }
    if !is_general || alternate {
        let zeros = places.saturating_sub(MOST_DIGITS);
        memory::check(zeros)?;
        text.reserve_exact(zeros + 8);
        for done in (0..zeros).step_by(STRETCH) {
            t.poll()?;
            text.push_str(&"0".repeat(STRETCH.min(zeros - done)));
        }
        text.extend((alternate && places == 0).then_some('.'));
    } else if places > 0 {
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    }
    match exponent {
        Some(exponent) => text.push_str(&format!("e{exponent:+03}")),
        None if notation == Notation::GeneralWithPoint && !text.contains('.') => text.push_str(".0"),
        None => {}
    }
    Ok(text)
}
