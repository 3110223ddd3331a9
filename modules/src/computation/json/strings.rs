//! Strings in JSON.

use pyweft_objects::prelude::*;
use pyweft_objects::text::STRETCH;

use super::decode_error;
use crate::computation::codecs::{join_surrogates, utf16_units};

/// The letter of each short escape, and below it what it stands for.
const LETTERS: &[u8; 8] = b"\"\\bfnrt/";
const MEANINGS: &[u8; 8] = b"\"\\\x08\x0c\n\r\t/";

/// Sets the top bit of the first byte that needs an escape, and of no byte before it.
#[inline(always)]
fn special_bits(word: u64, only_ascii: bool) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word;
    let beyond_ascii = if only_ascii { word | word.wrapping_add(each(1)) } else { 0 };
    (below(word, 0x20) | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | beyond_ascii) & each(0x80)
}

/// How many bytes at the start need no escape.
#[inline(always)]
pub fn plain_len(bytes: &[u8], only_ascii: bool, t: &mut Thread) -> PyResult<usize> {
    let (words, last) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        match special_bits(u64::from_le_bytes(*word), only_ascii) {
            0 if (index + 1) % (STRETCH / 8) == 0 => t.poll()?,
            0 => {}
            bits => return Ok(8 * index + bits.trailing_zeros() as usize / 8),
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, 0..0x20 | b'"' | b'\\') && (**byte < 0x7f || !only_ascii);
    Ok(8 * words.len() + last.iter().take_while(is_plain).count())
}

pub fn write_quoted(text: Text<'_>, only_ascii: bool, out: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
    let mut rest = text.as_bytes();
    out.push("\"");
    loop {
        let (plain, special) = rest.split_at(plain_len(rest, only_ascii, t)?);
        out.push(Text::from_encoded(plain));
        let mut chars = Text::from_encoded(special).chars();
        let Some(code) = chars.next() else { break };
        t.poll()?;
        match MEANINGS.iter().position(|meaning| u32::from(*meaning) == code) {
            Some(index) => out.push(Text::from_encoded(&[b'\\', LETTERS[index]])),
            None => utf16_units(code).for_each(|unit| {
                let [a, b, c, d] = [12, 8, 4, 0].map(|shift| b"0123456789abcdef"[(unit >> shift) as usize & 15]);
                out.push(Text::from_encoded(&[b'\\', b'u', a, b, c, d]));
            }),
        }
        rest = chars.as_text().as_bytes();
    }
    out.push("\"");
    Ok(())
}

/// The four digits after the `u` at `offset`.
fn unit_after(document: &Ref<Str>, offset: usize, t: &mut Thread) -> PyResult<u32> {
    let digits = document.as_bytes().get(offset + 1..offset + 5);
    digits
        .and_then(|digits| digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?)))
        .ok_or_else(|| decode_error("Invalid \\uXXXX escape", document, offset, t))
}

/// Reads from just after an opening quote, and leaves `offset` just after the closing one.
#[inline]
pub fn read(document: &Ref<Str>, offset: &mut usize, is_strict: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
    let plain = *offset..*offset + plain_len(&document.as_bytes()[*offset..], false, t)?;
    if document.as_bytes().get(plain.end) != Some(&b'"') {
        return read_escapes(document, offset, is_strict, t);
    }
    *offset = plain.end + 1;
    document.part(plain)
}

#[inline(never)]
fn read_escapes(document: &Ref<Str>, offset: &mut usize, is_strict: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
    let (bytes, start, mut out) = (document.as_bytes(), *offset, TextBuf::new());
    loop {
        let plain = *offset..*offset + plain_len(&bytes[*offset..], false, t)?;
        let at = plain.end;
        t.poll()?;
        out.push(Text::from_encoded(&bytes[plain]));
        let (code, len) = match bytes[at..] {
            [] | [b'\\'] => {
                let quote = document.byte_offset(document.char_index(start).saturating_sub(1));
                return Err(decode_error("Unterminated string starting at", document, quote, t));
            }
            [b'"', ..] => {
                *offset = at + 1;
                return out.finish();
            }
            [b'\\', b'u', ..] => match (unit_after(document, at + 1, t)?, &bytes[at + 6..]) {
                (high @ 0xd800..0xdc00, [b'\\', b'u', _, _, _, _, _, ..]) => match unit_after(document, at + 7, t)? {
                    low @ 0xdc00..0xe000 => (join_surrogates(high, low), 12),
                    _ => (high, 6),
                },
                (unit, _) => (unit, 6),
            },
            [b'\\', letter, ..] => match LETTERS.iter().position(|known| *known == letter) {
                Some(index) => (MEANINGS[index].into(), 2),
                None => return Err(decode_error("Invalid \\escape", document, at, t)),
            },
            _ if is_strict => return Err(decode_error("Invalid control character at", document, at, t)),
            [control, ..] => (control.into(), 1),
        };
        out.push_char(code);
        *offset = at + len;
    }
}
