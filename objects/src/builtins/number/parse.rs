//! Reading numbers from text.

use std::borrow::Cow;

use crate::builtins::{BytesLike, Complex};
use crate::prelude::*;
use crate::text::unicode::{decimal_value, is_space};

const SPACES: [char; 6] = [' ', '\t', '\n', '\r', '\x0b', '\x0c'];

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
    if bytes.contains(&b'_') {
        // Each parser takes the underscores out of a copy.
        memory::check(2 * bytes.len())?;
    }
    parse(str::from_utf8(&bytes).unwrap_or("?").trim_matches(SPACES), t).map(Some)
}

/// `None` unless each underscore is between two digits.
pub(super) fn without_underscores(text: &str) -> Option<Cow<'_, str>> {
    if !text.contains('_') {
        return Some(text.into());
    }
    let is_digit = |character: char| character.is_ascii_digit();
    let is_valid =
        text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit));
    is_valid.then(|| text.replace('_', "").into())
}

pub(super) fn parse_complex(text: &str) -> Option<Complex> {
    let text = text.strip_prefix('(').map_or(Some(text), |inner| inner.strip_suffix(')'))?.trim_matches(SPACES);
    let Some(text) = text.strip_suffix(['j', 'J']) else { return Some(Complex::new(text.parse().ok()?, 0.0)) };
    let sign = text.rmatch_indices(['+', '-']).find(|(at, _)| !text[..*at].ends_with(['e', 'E']));
    let (real, imag) = text.split_at(sign.map_or(0, |(at, _)| at));
    let imag = match imag {
        "" | "+" => 1.0,
        "-" => -1.0,
        _ => imag.parse().ok()?,
    };
    Some(Complex::new(if real.is_empty() { 0.0 } else { real.parse().ok()? }, imag))
}
