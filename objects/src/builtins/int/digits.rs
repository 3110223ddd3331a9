//! Integers to and from digits, under the interpreter's limit on how many there may be.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dashu_int::Sign;

use super::huge;
use crate::builtins::number::without_underscores;
use crate::prelude::*;
use crate::text::{Direction, run_length};
use crate::thread::Access;

/// The most digits that a conversion which is not linear may take or give. Zero is no limit.
#[derive(Trace)]
pub struct DigitLimit(AtomicUsize);

impl Default for DigitLimit {
    fn default() -> Self {
        DigitLimit(DigitLimit::DEFAULT.into())
    }
}

impl DigitLimit {
    pub const DEFAULT: usize = 4300;
    /// No limit is lower than this.
    pub const THRESHOLD: usize = 640;

    pub fn get(t: &Thread) -> usize {
        t.observe(&t.state::<DigitLimit>().0, Access::ReadState);
        t.state::<DigitLimit>().0.load(Relaxed)
    }

    pub fn set(limit: usize, t: &Thread) {
        t.observe(&t.state::<DigitLimit>().0, Access::WriteState);
        t.state::<DigitLimit>().0.store(limit, Relaxed);
    }

    /// `detail` goes into the message.
    fn check(digits: usize, radix: u8, detail: impl FnOnce() -> String, t: &Thread) -> PyResult<()> {
        if digits <= DigitLimit::THRESHOLD || radix.is_power_of_two() {
            return Ok(());
        }
        match DigitLimit::get(t) {
            limit if limit == 0 || digits <= limit => Ok(()),
            limit => Err(value_error(format!(
                "Exceeds the limit ({limit} digits) for integer string conversion{}; \
                 use sys.set_int_max_str_digits() to increase the limit",
                detail()
            ))),
        }
    }
}

/// Writes the digits at the end of `buffer`, and gives them. The radix is 2, 8, 10 or 16.
fn small_digits(mut number: u64, radix: u8, buffer: &mut [u8; 64]) -> &[u8] {
    let mut start = buffer.len();
    loop {
        let rest = if radix == 10 { number / 10 } else { number >> radix.trailing_zeros() };
        start -= 1;
        buffer[start] = b"0123456789abcdef"[(number - rest * u64::from(radix)) as usize];
        number = rest;
        if number == 0 {
            return &buffer[start..];
        }
    }
}

/// The digits of the absolute value, in lower case. The radix is 2, 8, 10 or 16.
pub fn int_digits(number: &IBig, radix: u8, t: &mut Thread) -> PyResult<String> {
    if let Ok(small) = i64::try_from(number).map(i64::unsigned_abs) {
        return Ok(small_digits(small, radix, &mut [0; 64]).iter().map(|digit| char::from(digit & 0x7f)).collect());
    }
    let fewest_decimal_digits = huge::bit_length(number) / 10 * 3;
    DigitLimit::check(fewest_decimal_digits, radix, String::new, t)?;
    huge::check_copies(1, &[number])?;
    let digits = huge::to_digits(&huge::magnitude(number), radix, t)?;
    DigitLimit::check(digits.len(), radix, String::new, t)?;
    Ok(digits)
}

/// The number as a literal, with its sign and the prefix of its radix.
pub fn int_literal(number: &IBig, radix: u8, t: &mut Thread) -> PyResult<Ref<Str>> {
    let sign = if number.sign() == Sign::Negative { "-" } else { "" };
    let join = |digits: &[u8]| {
        let parts = [sign.as_bytes(), radix_prefix(radix).as_bytes(), digits];
        Str::from_counted(parts, parts.iter().map(|part| part.len()).sum())
    };
    match i64::try_from(number) {
        Ok(small) => join(small_digits(small.unsigned_abs(), radix, &mut [0; 64])),
        Err(_) => join(int_digits(number, radix, t)?.as_bytes()),
    }
}

pub(crate) fn radix_prefix(radix: u8) -> &'static str {
    match radix {
        2 => "0b",
        8 => "0o",
        16 => "0x",
        _ => "",
    }
}

/// Reads what `int(text, radix)` does, but with no space around it. `None` if it is not a number.
pub fn parse_int(text: &str, radix: u8, t: &mut Thread) -> PyResult<Option<Value>> {
    if radix == 10
        && text.len() <= DigitLimit::THRESHOLD
        && let Ok(number) = text.parse::<i64>()
    {
        return Ok(Some(number.into()));
    }
    let sign = if text.starts_with('-') { Sign::Negative } else { Sign::Positive };
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let has_prefix = |radix: &u8| text.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(radix_prefix(*radix)));
    let (text, radix) = match [2, 8, 16].into_iter().find(has_prefix).filter(|named| radix == 0 || radix == *named) {
        Some(named) => (text[2..].strip_prefix('_').unwrap_or(&text[2..]), named),
        None if radix != 0 => (text, radix),
        None if text.starts_with('0')
            && run_length(text.as_bytes(), Direction::Forward, |byte| matches!(byte, b'0' | b'_'), t)? < text.len() =>
        {
            return Ok(None);
        }
        None => (text, 10),
    };
    let Some(digits) = without_underscores(text, radix, t)? else { return Ok(None) };
    let is_digit = |byte| char::from(byte).is_digit(radix.into());
    if digits.is_empty() || run_length(digits.as_bytes(), Direction::Forward, is_digit, t)? < digits.len() {
        return Ok(None);
    }
    memory::check(digits.len())?;
    DigitLimit::check(digits.len(), radix, || format!(": value has {} digits", digits.len()), t)?;
    Ok(Some(IBig::from_parts(sign, huge::from_digits(&digits, radix, t)?).into()))
}
