//! Reading numbers and strings from the arguments of opcodes.

use pyweft_objects::builtins::{huge, parse_float};
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::{decode_latin1, decode_utf8};
use pyweft_objects::text::{self, Direction};

use super::input::truncated;
use super::{Reader, op, unpickling_error};

pub fn twos_complement(bytes: &[u8]) -> PyResult<Value> {
    if bytes.len() <= size_of::<i64>() {
        let sign = bytes.last().map_or(0, |last| -i64::from(last >> 7));
        return Ok(bytes.iter().rfold(sign, |number, byte| number << 8 | i64::from(*byte)).into());
    }
    huge::check_bits(bytes.len().saturating_mul(8))?;
    Ok(IBig::from_le_bytes(bytes).into())
}

pub fn not_empty(line: &[u8]) -> PyResult<&[u8]> {
    if line.is_empty() { Err(truncated()) } else { Ok(line) }
}

fn decimal(digits: &[u8], t: &mut Thread) -> PyResult<Value> {
    const LONGEST_SMALL: usize = 20;
    if digits.len() <= LONGEST_SMALL
        && let Some(number) = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i64>().ok())
    {
        return Ok(number.into());
    }
    Int::class().as_value().call1(Bytes::new(digits)?.as_value(), t)
}

pub fn int_or_bool(line: &[u8], t: &mut Thread) -> PyResult<Value> {
    match not_empty(line)? {
        b"00" => Ok(Value::FALSE),
        b"01" => Ok(Value::TRUE),
        digits => decimal(digits, t)
            .catch::<exceptions::ValueError>()?
            .ok_or_else(|| value_error("could not convert string to int")),
    }
}

pub fn long(line: &[u8], t: &mut Thread) -> PyResult<Value> {
    decimal(not_empty(line)?.strip_suffix(b"L").unwrap_or(line), t)
}

/// An index into the memo.
pub fn index(line: &[u8], t: &mut Thread) -> PyResult<isize> {
    decimal(not_empty(line)?, t)?.convert(t)
}

pub fn float(line: &[u8], t: &mut Thread) -> PyResult<Value> {
    let text = str::from_utf8(not_empty(line)?).unwrap_or("?");
    match parse_float(text, t)? {
        Some(number) if number.is_infinite() && line.iter().any(u8::is_ascii_digit) => {
            Err(overflow_error(format!("value too large to convert to float: '{text:.200}'")))
        }
        Some(number) => Ok(number.into()),
        None => Err(value_error("could not convert string to float")),
    }
}

#[inline]
pub fn utf8(bytes: &[u8], t: &mut Thread) -> PyResult<Value> {
    Ok(if bytes.is_ascii() { Str::from_ascii(bytes)? } else { decode_utf8(bytes, "surrogatepass", true, t)?.0 }.into())
}

/// Runs one of the decoders of backslash escapes.
fn unescape(decoder: &'static str, bytes: &[u8], t: &mut Thread) -> PyResult<Value> {
    t.import_from("_codecs", decoder)?.call1(Bytes::new(bytes)?.as_value(), t)?.get_item(&0.into(), t)
}

pub fn escaped_text(line: &[u8], t: &mut Thread) -> PyResult<Value> {
    match text::find(line, b"\\", Direction::Forward, t)? {
        Some(_) => unescape("raw_unicode_escape_decode", line, t),
        None => decode_latin1(line, t).map(Value::from),
    }
}

impl Reader<'_> {
    /// Python 2's `str`, which becomes text unless the encoding is "bytes".
    pub(super) fn python2_str(&mut self, opcode: u8, t: &mut Thread) -> PyResult<Value> {
        let bytes = match opcode {
            op::SHORT_BINSTRING => Bytes::new(self.counted::<1>("BINSTRING", t)?)?,
            op::BINSTRING => Bytes::new(self.signed_counted("BINSTRING", t)?)?,
            _ => match self.input.line(t)? {
                [b'\'', quoted @ .., b'\''] | [b'"', quoted @ .., b'"'] => {
                    unescape("escape_decode", quoted, t)?.convert(t)?
                }
                _ => return Err(unpickling_error("the STRING opcode argument must be quoted")),
            },
        };
        match self.options.encoding.to_str()? {
            "bytes" => Ok(bytes.into()),
            encoding => text::decode(bytes.as_bytes(), encoding, self.options.errors.to_str()?, t).map(Value::from),
        }
    }
}
