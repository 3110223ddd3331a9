//! Decodes the text of string literals. The parser's own decoding loses surrogates and warns of nothing.

use std::ops::Range;

use super::source::Source;
use crate::budget::PER_BLOCK;
use crate::error::{Result, Warning};

#[derive(Clone, Copy)]
pub(super) struct Flavour {
    pub raw: bool,
    pub bytes: bool,
    /// Braces are doubled.
    pub braces: bool,
}

pub(super) struct Decoder<'a> {
    pub source: &'a Source<'a>,
    pub warnings: &'a mut Vec<Warning>,
    pub out: &'a mut Vec<u8>,
}

impl Decoder<'_> {
    /// Appends the value of a whole literal, with its prefix and quotes.
    pub fn literal(&mut self, token: Range<usize>) -> Result<()> {
        let text = &self.source.text[token.clone()];
        let (prefix, quoted) = text.split_at(text.find(['"', '\'']).unwrap_or(0));
        let quote = if quoted.starts_with("'''") || quoted.starts_with("\"\"\"") { 3 } else { 1 };
        let flavour = Flavour { raw: prefix.contains(['r', 'R']), bytes: prefix.contains(['b', 'B']), braces: false };
        if flavour.bytes && !text.is_ascii() {
            return Err(self.source.error(token.start, token.end, "bytes can only contain ASCII literal characters"));
        }
        self.text(token.start + prefix.len() + quote..token.end - quote, flavour, token)
    }

    /// Appends the value of `body`. Errors point at `token`.
    pub fn text(&mut self, body: Range<usize>, flavour: Flavour, token: Range<usize>) -> Result<()> {
        let text = &self.source.text[body.clone()];
        let (mut at, mut warned) = (0, false);
        // Joining it to the text before may double the buffer.
        self.source.budget.take(if self.out.is_empty() { text.len() + PER_BLOCK } else { 2 * text.len() })?;
        self.out.reserve(text.len());
        while let Some(&byte) = text.as_bytes().get(at) {
            if byte != b'\\' || flavour.raw {
                self.out.push(byte);
                let doubled =
                    flavour.braces && matches!(byte, b'{' | b'}') && text.as_bytes().get(at + 1) == Some(&byte);
                at += 1 + usize::from(doubled);
                continue;
            }
            let (length, doubtful) = self.escape(&text[at + 1..], flavour.bytes).map_err(|(length, reason)| {
                let message = match flavour.bytes {
                    true => format!("(value error) invalid \\x escape at position {at}"),
                    false => {
                        let place = format!("position {at}-{}", at + length);
                        format!("(unicode error) 'unicodeescape' codec can't decode bytes in {place}: {reason}")
                    }
                };
                self.source.error(token.start, token.end, message)
            })?;
            if doubtful && !std::mem::replace(&mut warned, true) {
                self.warn(body.start + at, length);
            }
            at += 1 + length;
        }
        Ok(())
    }

    fn warn(&mut self, backslash: usize, length: usize) {
        let Some(escape) = self.source.text.get(backslash..=backslash + length.max(1)) else { return };
        let kind = if length == 3 { "octal escape" } else { "escape" };
        let fact = format!("\"{escape}\" is an invalid {kind} sequence.");
        let advice = format!("Did you mean \"\\{escape}\"? A raw string is also an option.");
        let error = *self.source.error(backslash, backslash + 2, format!("{fact} {advice}"));
        let message = format!("{fact} Such sequences will not work in the future. {advice}");
        let warning = Warning { message, error };
        self.source.budget.note(warning.footprint());
        self.warnings.push(warning);
    }

    /// Decodes what follows a backslash. Gives its length, and whether it deserves a warning.
    fn escape(&mut self, rest: &str, bytes: bool) -> Result<(usize, bool), (usize, &'static str)> {
        let digits = |from: usize, most: usize, radix: u32| {
            let count = rest[from..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
            (u32::from_str_radix(&rest[from..from + count], radix).unwrap_or(0), count)
        };
        let hexadecimal = |wanted: usize, reason| match digits(1, wanted, 16) {
            (_, count) if count < wanted => Err((count + 1, reason)),
            (0x11_0000.., count) => Err((count + 1, "illegal Unicode character")),
            (point, count) => Ok((point, count + 1)),
        };
        let first = rest.bytes().next().unwrap_or(0);
        let (point, length) = match first {
            b'\n' => return Ok((1, false)),
            b'0'..=b'7' => digits(0, 3, 8),
            b'x' => hexadecimal(2, "truncated \\xXX escape")?,
            b'u' if !bytes => hexadecimal(4, "truncated \\uXXXX escape")?,
            b'U' if !bytes => hexadecimal(8, "truncated \\UXXXXXXXX escape")?,
            b'N' if !bytes => {
                let malformed = "malformed \\N character escape";
                let inside = rest.strip_prefix("N{").ok_or((1, malformed))?;
                let (name, _) = inside.split_once('}').ok_or((rest.len(), malformed))?;
                if name.is_empty() {
                    return Err((2, malformed));
                }
                let unknown = (name.len() + 3, "unknown Unicode character name");
                (unicode_names2::character(name).ok_or(unknown)?.into(), name.len() + 3)
            }
            _ => match b"\\'\"abfnrtv".iter().position(|&letter| letter == first) {
                Some(index) => (b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index].into(), 1),
                None => {
                    self.out.push(b'\\');
                    return Ok((0, true));
                }
            },
        };
        match char::from_u32(point) {
            _ if bytes => self.out.push(point as u8),
            Some(character) => self.out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            None => self.out.extend([0xed, 0x80 | (point >> 6) as u8 & 0x3f, 0x80 | point as u8 & 0x3f]),
        }
        Ok((length, first.is_ascii_digit() && point > 0xff))
    }
}
