//! Reading numbers from text.

use std::borrow::Cow;

use crate::builtins::{BytesLike, Complex};
use crate::prelude::*;
use crate::text::Direction::{Backward, Forward};
use crate::text::unicode::{decimal_value, is_space};
use crate::text::{find, run_length};

/// No digit of a float past this many can do more than break a tie.
const SIGNIFICANT_DIGITS: usize = 800;

/// Without the ASCII spaces at its ends.
#[inline]
pub(crate) fn trimmed<'a>(text: &'a str, t: &mut Thread) -> PyResult<&'a str> {
    let is_space = |byte| matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[run_length(text.as_bytes(), Forward, is_space, t)?..];
    Ok(&text[..text.len() - run_length(text.as_bytes(), Backward, is_space, t)?])
}

/// Runs `parse` on a string or a buffer, trimmed, and with the digits and spaces of other scripts made ASCII.
/// `None` if `source` is neither.
pub(super) fn with_text<R>(
    source: &Value,
    t: &mut Thread,
    parse: impl FnOnce(&str, &mut Thread) -> PyResult<R>,
) -> PyResult<Option<R>> {
    let buffer;
    let bytes = match source.downcast::<Str>() {
        Some(text) if text.is_ascii() => Cow::Borrowed(text.as_bytes()),
        Some(text) => {
            let mut ascii = memory::with_capacity(text.char_count())?;
            for code in text.as_text().chars() {
                t.poll()?;
                ascii.push(match code {
                    0..0x80 => code as u8,
                    _ if is_space(code) => b' ',
                    _ => decimal_value(code).map_or(b'?', |digit| b'0' + digit),
                });
            }
            Cow::Owned(ascii)
        }
        None => {
            buffer = BytesLike::find(source, t).catch::<exceptions::BufferError>()?.flatten();
            let Some(buffer) = &buffer else { return Ok(None) };
            buffer.snapshot(t)?
        }
    };
    parse(trimmed(str::from_utf8(&bytes).unwrap_or("?"), t)?, t).map(Some)
}

/// `None` unless each underscore is between two digits of `radix`.
#[inline]
pub(crate) fn without_underscores<'a>(text: &'a str, radix: u8, t: &mut Thread) -> PyResult<Option<Cow<'a, str>>> {
    let bytes = text.as_bytes();
    if find(bytes, b"_", Forward, t)?.is_none() {
        return Ok(Some(text.into()));
    }
    let is_digit = |at: usize| bytes.get(at).is_some_and(|byte| char::from(*byte).is_digit(radix.into()));
    let mut kept = memory::with_capacity(bytes.len())?;
    for (at, byte) in bytes.iter().enumerate() {
        t.poll()?;
        match byte {
            b'_' if is_digit(at.wrapping_sub(1)) && is_digit(at + 1) => {}
            b'_' => return Ok(None),
            _ => kept.push(*byte),
        }
    }
    Ok(String::from_utf8(kept).ok().map(Cow::Owned))
}

/// Reads a float that has no spaces or underscores.
#[inline]
pub fn parse_float(text: &str, t: &mut Thread) -> PyResult<Option<f64>> {
    if text.len() <= 4 * SIGNIFICANT_DIGITS {
        return Ok(text.parse().ok());
    }
    Ok(shortened(text, t)?.and_then(|text| text.parse().ok()))
}

/// Splits off the bytes at the front that satisfy `holds`, which accepts only ASCII.
fn split_run<'a>(text: &'a str, holds: impl Fn(u8) -> bool, t: &mut Thread) -> PyResult<(&'a str, &'a str)> {
    Ok(text.split_at(run_length(text.as_bytes(), Forward, holds, t)?))
}

fn split_sign(text: &str) -> (&str, &str) {
    text.split_at(text.starts_with(['+', '-']).into())
}

/// A short text that reads as the same float, since the library cannot be interrupted. `None` if it is no float.
#[cold]
fn shortened(text: &str, t: &mut Thread) -> PyResult<Option<String>> {
    let (is_digit, is_zero) = (|byte: u8| byte.is_ascii_digit(), |byte| byte == b'0');
    let (sign, rest) = split_sign(text);
    let (whole, rest) = split_run(rest, is_digit, t)?;
    let (fraction, rest) = rest.strip_prefix('.').map_or(Ok(("", rest)), |rest| split_run(rest, is_digit, t))?;
    let (power_sign, rest) =
        split_sign(rest.strip_prefix(['e', 'E']).unwrap_or(if rest.is_empty() { "0" } else { "" }));
    let (power, rest) = split_run(rest, is_digit, t)?;
    if whole.len() + fraction.len() == 0 || power.is_empty() || !rest.is_empty() {
        return Ok(None);
    }
    // No text is long enough to make up for a power of more digits.
    let power = split_run(power, is_zero, t)?.1;
    let power: i64 = format!("{power_sign}0{}", &power[..power.len().min(18)]).parse().unwrap_or_default();
    let whole = split_run(whole, is_zero, t)?.1;
    let (zeros, fraction) = if whole.is_empty() { split_run(fraction, is_zero, t)? } else { ("", fraction) };
    let power = (power + whole.len() as i64 - zeros.len() as i64).clamp(-1000, 1000);
    let (first, whole_rest) = whole.split_at(whole.len().min(SIGNIFICANT_DIGITS));
    let (second, fraction_rest) = fraction.split_at(fraction.len().min(SIGNIFICANT_DIGITS - first.len()));
    let is_exact =
        split_run(whole_rest, is_zero, t)?.1.is_empty() && split_run(fraction_rest, is_zero, t)?.1.is_empty();
    Ok(Some(format!("{sign}0.{first}{second}{}e{power}", u8::from(!is_exact))))
}

pub(super) fn parse_complex(text: &str, t: &mut Thread) -> PyResult<Option<Complex>> {
    let Some(text) = text.strip_prefix('(').map_or(Some(text), |inner| inner.strip_suffix(')')) else {
        return Ok(None);
    };
    let text = trimmed(text, t)?;
    let Some(text) = text.strip_suffix(['j', 'J']) else {
        return Ok(parse_float(text, t)?.map(|real| Complex::new(real, 0.0)));
    };
    let mut last_sign = |end: usize| {
        let after = run_length(&text.as_bytes()[..end], Backward, |byte| !matches!(byte, b'+' | b'-'), t);
        after.map(|after| (end - after).saturating_sub(1))
    };
    let sign = last_sign(text.len())?;
    // The imaginary part's exponent may have a sign of its own.
    let (real, imag) = text.split_at(if text[..sign].ends_with(['e', 'E']) { last_sign(sign)? } else { sign });
    let imag = match imag {
        "" | "+" => Some(1.0),
        "-" => Some(-1.0),
        _ => parse_float(imag, t)?,
    };
    let real = if real.is_empty() { Some(0.0) } else { parse_float(real, t)? };
    Ok(real.zip(imag).map(|(real, imag)| Complex::new(real, imag)))
}
