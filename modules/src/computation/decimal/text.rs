//! Numbers to and from the specification's strings.

use std::borrow::Cow;
use std::io::Write;

use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, run_length, unicode};

use super::arithmetic::{Coefficient, Kind, MAX_EMAX, Number, push_zeros};

/// An exponent that is written further from zero is read as this one, which is also beyond every context.
pub const FURTHEST_EXPONENT: i64 = 4 * MAX_EMAX;
/// Room for a sign, a point, leading zeros and an exponent.
const MOST_EXTRA_BYTES: usize = 40;

/// The text with its digits in ASCII. `is_lenient` drops underscores, and white space at the ends.
fn to_ascii<'a>(text: &'a Str, is_lenient: bool, t: &mut Thread) -> PyResult<Cow<'a, [u8]>> {
    let bytes = text.as_bytes();
    if run_length(bytes, Direction::Forward, |byte| byte.is_ascii_graphic() && byte != b'_', t)? == bytes.len() {
        return Ok(Cow::Borrowed(bytes));
    }
    let (mut ascii, mut end, mut has_begun) = (memory::with_capacity(bytes.len())?, 0, false);
    for code in text.as_text().chars() {
        t.poll()?;
        if is_lenient && unicode::is_space(code) {
            ascii.extend(has_begun.then_some(b' '));
            continue;
        }
        if !is_lenient || code != u32::from(b'_') {
            ascii.push(unicode::decimal_value(code).map_or(u8::try_from(code).unwrap_or(b'?'), |digit| b'0' + digit));
        }
        (end, has_begun) = (ascii.len(), true);
    }
    ascii.truncate(end);
    Ok(Cow::Owned(ascii))
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits<'a>(text: &'a [u8], t: &mut Thread) -> PyResult<(&'a [u8], &'a [u8])> {
    Ok(text.split_at(run_length(text, Direction::Forward, |byte| byte.is_ascii_digit(), t)?))
}

fn parse_special(is_negative: bool, text: &[u8], t: &mut Thread) -> PyResult<Option<Number>> {
    if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") {
        return Ok(Some(Number::infinity(is_negative)));
    }
    for (word, kind) in [("nan", Kind::QuietNan), ("snan", Kind::SignalingNan)] {
        if let Some((start, rest)) = text.split_at_checked(word.len())
            && start.eq_ignore_ascii_case(word.as_bytes())
            && let (payload, []) = split_digits(rest, t)?
        {
            return Ok(Some(Number::special(is_negative, kind, Coefficient::from_digits(payload, t)?)));
        }
    }
    Ok(None)
}

fn parse_exponent(text: &[u8], t: &mut Thread) -> PyResult<Option<i64>> {
    let [b'e' | b'E', text @ ..] = text else { return Ok(text.is_empty().then_some(0)) };
    let (is_negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text, t)? else { return Ok(None) };
    let significant = &digits[run_length(digits, Direction::Forward, |digit| digit == b'0', t)?..];
    let size =
        significant.iter().try_fold(0_i64, |size, digit| size.checked_mul(10)?.checked_add((digit - b'0').into()));
    let size = size.unwrap_or(i64::MAX).min(FURTHEST_EXPONENT);
    Ok(Some(if is_negative { -size } else { size }))
}

/// Reads the commonest kind of text: a few digits, perhaps with a sign and a point.
#[inline(always)]
fn parse_word(text: &[u8]) -> Option<Number> {
    let (is_negative, text) = split_sign(text);
    if text.len() > u64::MAX.ilog10() as usize || matches!(text, [] | [b'.']) {
        return None;
    }
    let (mut word, mut places) = (0_u64, None);
    for (index, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => word = word * 10 + u64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(text.len() - index - 1),
            _ => return None,
        }
    }
    Some(Number::finite(is_negative, Coefficient::Small(word.into()), -(places.unwrap_or(0) as i64)))
}

/// `None` if the text is not a number. The result may be out of every context's range.
pub fn parse(text: &Str, is_lenient: bool, t: &mut Thread) -> PyResult<Option<Number>> {
    if let Some(number) = parse_word(text.as_bytes()) {
        return Ok(Some(number));
    }
    let ascii = to_ascii(text, is_lenient, t)?;
    let (is_negative, unsigned) = split_sign(&ascii);
    let (whole, rest) = split_digits(unsigned, t)?;
    let (fraction, rest) = match rest {
        [b'.', rest @ ..] => split_digits(rest, t)?,
        _ => (&[][..], rest),
    };
    if whole.is_empty() && fraction.is_empty() {
        return parse_special(is_negative, unsigned, t);
    }
    let Some(exponent) = parse_exponent(rest, t)? else { return Ok(None) };
    let places = fraction.len() as i64;
    let coefficient =
        Coefficient::from_digits(whole, t)?.shifted(places, t)?.plus(&Coefficient::from_digits(fraction, t)?, t)?;
    Ok(Some(Number::finite(is_negative, coefficient, exponent - places)))
}

/// Appends an infinity or a NaN, without its sign.
pub fn write_special(number: &Number, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<()> {
    out.extend_from_slice(match number.kind {
        Kind::SignalingNan => b"sNaN",
        Kind::QuietNan => b"NaN",
        _ => b"Infinity",
    });
    if number.coefficient.is_zero() { Ok(()) } else { number.coefficient.write(out, t) }
}

/// Appends a coefficient with its point after `point` digits, and whatever zeros are needed to reach the point.
pub fn write_with_point(coefficient: &Coefficient, point: i64, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<()> {
    if point <= 0 {
        out.extend_from_slice(b"0.");
        push_zeros(out, -point, t)?;
        return coefficient.write(out, t);
    }
    let start = out.len();
    coefficient.write(out, t)?;
    if point < coefficient.digits() {
        memory::reserve(out, 1)?;
        out.insert(start + point as usize, b'.');
    }
    push_zeros(out, point - coefficient.digits(), t)
}

pub fn write_exponent(exponent: i64, is_capital: bool, out: &mut Vec<u8>) -> PyResult<()> {
    memory::reserve(out, MOST_EXTRA_BYTES / 2 + 2)?;
    write!(out, "{}{exponent:+}", if is_capital { 'E' } else { 'e' }).map_err(|_| memory_error())
}

/// Whether the specification writes a finite number without an exponent.
pub fn is_plain(number: &Number) -> bool {
    number.exponent <= 0 && number.adjusted() >= -6
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Scientific,
    /// The exponent is a multiple of three.
    Engineering,
}

/// Writes a plain number whose coefficient fits in a word, from its last digit backwards, on the stack.
fn word_to_str(mut word: u64, places: usize, is_negative: bool) -> PyResult<Ref<Str>> {
    let mut text = [b'0'; MOST_EXTRA_BYTES];
    let (mut start, point) = (text.len(), text.len() - places);
    while word != 0 || start >= point {
        if start == point && places != 0 {
            start -= 1;
            text[start] = b'.';
        }
        start -= 1;
        text[start] = b'0' + (word % 10) as u8;
        word /= 10;
    }
    text[start - 1] = b'-';
    Str::from_ascii(&text[start - usize::from(is_negative)..])
}

/// `has_capitals` is asked only if there is an exponent to write.
pub fn to_str(
    number: &Number,
    notation: Notation,
    has_capitals: impl FnOnce(&mut Thread) -> PyResult<bool>,
    t: &mut Thread,
) -> PyResult<Ref<Str>> {
    if let Some(Ok(word)) = number.coefficient.small().map(u64::try_from)
        && number.is_finite()
        && is_plain(number)
    {
        return word_to_str(word, -number.exponent as usize, number.is_negative);
    }
    let mut out = memory::with_capacity(number.coefficient.digits() as usize + MOST_EXTRA_BYTES)?;
    out.extend(number.is_negative.then_some(b'-'));
    if !number.is_finite() {
        write_special(number, &mut out, t)?;
        return Str::from_ascii(&out);
    }
    let whole_digits = number.adjusted() + 1;
    let point = match notation {
        _ if is_plain(number) => whole_digits,
        Notation::Scientific => 1,
        Notation::Engineering if number.is_zero() => (whole_digits + 1).rem_euclid(3) - 1,
        Notation::Engineering => (whole_digits - 1).rem_euclid(3) + 1,
    };
    write_with_point(&number.coefficient, point, &mut out, t)?;
    if point != whole_digits {
        write_exponent(whole_digits - point, has_capitals(t)?, &mut out)?;
    }
    Str::from_ascii(&out)
}
