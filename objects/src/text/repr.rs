//! Text and bytes as they are written in source.

use super::unicode::is_printable;
use crate::prelude::*;

fn quote_for(bytes: &[u8]) -> u8 {
    if bytes.contains(&b'\'') && !bytes.contains(&b'"') { b'"' } else { b'\'' }
}

/// `\xhh`, `\uhhhh` or `\Uhhhhhhhh`.
pub fn write_escape(code: u32, out: &mut TextBuf) {
    match code {
        0..0x100 => write!(out, "\\x{code:02x}"),
        0x100..0x10000 => write!(out, "\\u{code:04x}"),
        _ => write!(out, "\\U{code:08x}"),
    }
}

/// One character of a literal between `quote`s.
pub fn write_escaped(code: u32, quote: u8, is_plain: bool, out: &mut TextBuf) {
    match code {
        9 => out.push("\\t"),
        10 => out.push("\\n"),
        13 => out.push("\\r"),
        _ if code == quote.into() || code == b'\\'.into() => write!(out, "\\{}", char::from(code as u8)),
        _ if is_plain => out.push_char(code),
        _ => write_escape(code, out),
    }
}

#[inline]
pub(super) fn needs_no_escape(bytes: &[u8], quote: u8) -> bool {
    bytes.iter().all(|byte| (0x20..0x7f).contains(byte) && *byte != quote && *byte != b'\\')
}

/// `repr(text)`.
pub fn write_repr(text: Text<'_>, out: &mut TextBuf) -> PyResult<()> {
    let quote = quote_for(text.as_bytes());
    out.push_char(quote);
    if text.as_bytes().len() <= super::STRETCH && needs_no_escape(text.as_bytes(), quote) {
        out.push(text);
    } else {
        for (index, code) in text.chars().enumerate() {
            memory::pace(index)?;
            write_escaped(code, quote, is_printable(code), out);
        }
    }
    out.push_char(quote);
    Ok(())
}

/// `repr(bytes)`. A `bytearray` escapes single quotes even between double ones.
pub fn write_bytes_repr(bytes: &[u8], is_array: bool, out: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
    let quote = quote_for(bytes);
    write!(out, "b{}", char::from(quote));
    for byte in bytes {
        t.poll()?;
        write_escaped((*byte).into(), if is_array { b'\'' } else { quote }, (0x20..0x7f).contains(byte), out);
    }
    out.push_char(quote);
    Ok(())
}
