//! Strings in JSON.

use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, run_length};

use super::decode_error;
use crate::computation::codecs::{join_surrogates, utf16_units};

/// The letter of each short escape, and below it what it stands for.
const LETTERS: &[u8; 8] = b"\"\\bfnrt/";
const MEANINGS: &[u8; 8] = b"\"\\\x08\x0c\n\r\t/";

/// How many bytes at the start need no escape.
#[inline]
pub fn plain_len(bytes: &[u8], t: &mut Thread) -> PyResult<usize> {
    run_length(bytes, Direction::Forward, |byte| !matches!(byte, 0..0x20 | b'"' | b'\\'), t)
}

pub fn write_quoted(text: Text<'_>, only_ascii: bool, out: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
    let mut rest = text.as_bytes();
    let is_special = |byte: u8| matches!(byte, 0..0x20 | b'"' | b'\\') || only_ascii && byte >= 0x7f;
    out.push("\"");
    loop {
        let (plain, special) = rest.split_at(run_length(rest, Direction::Forward, |byte| !is_special(byte), t)?);
        out.push(Text::from_encoded(plain));
        let mut chars = Text::from_encoded(special).chars();
        let Some(code) = chars.next() else { break };
        t.poll()?;
        match MEANINGS.iter().position(|meaning| u32::from(*meaning) == code) {
            Some(index) => out.push(Text::from_encoded(&[b'\\', LETTERS[index]])),
            None => utf16_units(code).for_each(|unit| write!(out, "\\u{unit:04x}")),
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
pub fn read(document: &Ref<Str>, offset: &mut usize, is_strict: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
    let (bytes, start, mut out) = (document.as_bytes(), *offset, TextBuf::new());
    loop {
        let plain = *offset..*offset + plain_len(&bytes[*offset..], t)?;
        let at = plain.end;
        if plain.start == start && bytes.get(at) == Some(&b'"') {
            *offset = at + 1;
            return document.part(plain);
        }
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
