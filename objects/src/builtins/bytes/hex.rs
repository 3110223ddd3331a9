//! Bytes as hexadecimal digits, and back.

use crate::builtins::BytesLike;
use crate::prelude::*;
use crate::thread::steps::BYTES_PER_STEP;

/// The separator that `hex` puts between groups.
#[derive(Clone, Copy)]
pub struct HexSeparator(u8);

impl HexSeparator {
    pub fn of(separator: Option<&Value>, t: &mut Thread) -> PyResult<Option<HexSeparator>> {
        let Some(separator) = separator else { return Ok(None) };
        let len = separator.len(t)?;
        let is_string = separator.is_a::<Str>() || separator.is_a::<Bytes>();
        match crate::text::shared_methods::read(separator, t, |bytes| bytes.first().copied()) {
            _ if len != 1 => Err(value_error("sep must be length 1.")),
            _ if !is_string => Err(type_error("sep must be str or bytes.")),
            Some(byte @ 0..0x80) => Ok(Some(HexSeparator(byte))),
            _ => Err(value_error("sep must be ASCII.")),
        }
    }
}

/// Groups of `group` bytes are counted from the right, or from the left if it is negative.
pub fn to_hex(bytes: &[u8], separator: Option<HexSeparator>, group: i32, t: &mut Thread) -> PyResult<Ref<Str>> {
    let (size, separator) = (group.unsigned_abs() as usize, separator.filter(|_| group != 0));
    let mut digits = memory::with_capacity(bytes.len() * if separator.is_some() { 3 } else { 2 })?;
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let size = if separator.is_some() { size } else { bytes.len().max(1) };
    let (first, rest) = bytes.split_at(if group < 0 { 0 } else { bytes.len() % size });
    for group in std::iter::once(first).chain(rest.chunks(size)) {
        digits.extend(separator.filter(|_| !digits.is_empty()).map(|separator| separator.0));
        for step in group.chunks(BYTES_PER_STEP) {
            t.poll()?;
            digits.extend(step.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        }
    }
    Str::from_ascii(&digits)
}

pub fn from_hex(source: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
    let wrong_at = |index| value_error(format!("non-hexadecimal number found in fromhex() arg at position {index}"));
    let text = match source.downcast::<Str>() {
        Some(text) => match text.as_bytes().iter().position(|byte| !byte.is_ascii()) {
            Some(index) => return Err(wrong_at(index)),
            None => memory::copy(text.as_bytes())?,
        },
        None if source.has_buffer(t) => source.convert::<BytesLike>(t)?.to_vec(t)?,
        None => {
            let class = source.class().dotted_name();
            return Err(type_error(format!("fromhex() argument must be str or bytes-like, not {class}")));
        }
    };
    let digit = |index: usize| match text.get(index) {
        Some(byte) => char::from(*byte).to_digit(16).ok_or_else(|| wrong_at(index)),
        None => Err(value_error("fromhex() arg must contain an even number of hexadecimal digits")),
    };
    let (mut bytes, mut index) = (memory::with_capacity(text.len() / 2)?, 0);
    while let Some(byte) = text.get(index) {
        t.poll()?;
        if !matches!(byte, b' ' | 9..=13) {
            bytes.push((digit(index)? << 4 | digit(index + 1)?) as u8);
            index += 1;
        }
        index += 1;
    }
    Ok(bytes)
}
