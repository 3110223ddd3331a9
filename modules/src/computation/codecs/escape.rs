//! The codecs for backslash escapes.

use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::Decoder;
use pyweft_objects::text::unicode::LAST_CODE_POINT;
use pyweft_objects::text::{write_escape, write_escaped};

fn simple_escape(letter: u8) -> Option<u8> {
    b"\\'\"abfnrtv".iter().position(|known| *known == letter).map(|index| b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index])
}

/// The number that up to `most` digits at the start make, and how many there are.
fn digits(bytes: &[u8], radix: u32, most: usize) -> (u32, usize) {
    let values = bytes.iter().take(most).map_while(|byte| char::from(*byte).to_digit(radix));
    values.fold((0, 0), |(number, count), digit| (number * radix + digit, count + 1))
}

/// The first escape that is accepted for now, though it is not valid.
#[derive(Default)]
struct Dubious(Option<String>);

impl Dubious {
    fn letter(&mut self, letter: u8) {
        self.0.get_or_insert_with(|| format!("\"\\{}\" is an invalid escape sequence", char::from(letter)));
    }

    fn octal(&mut self, code: u32) {
        if code > 0xff {
            self.0.get_or_insert_with(|| format!("\"\\{code:o}\" is an invalid octal escape sequence"));
        }
    }

    fn warn(self, prefix: &str, t: &mut Thread) -> PyResult<()> {
        let Some(complaint) = self.0 else { return Ok(()) };
        t.warn::<exceptions::DeprecationWarning>(format!(
            "{prefix}{complaint}. Such sequences will not work in the future. "
        ))
    }
}

/// Escapes all that is not printable ASCII, and `quote`.
pub fn encode(codes: impl Iterator<Item = u32>, quote: u8, t: &mut Thread) -> PyResult<Ref<Bytes>> {
    let mut out = TextBuf::new();
    for code in codes {
        t.poll()?;
        write_escaped(code, quote, (0x20..0x7f).contains(&code), &mut out);
    }
    Bytes::new(out.finish()?.as_bytes())
}

pub fn encode_raw(text: Text<'_>, t: &mut Thread) -> PyResult<Ref<Bytes>> {
    let mut out = TextBuf::new();
    for code in text.chars() {
        t.poll()?;
        if code < 0x100 { out.push_char(code) } else { write_escape(code, &mut out) }
    }
    pyweft_objects::text::encode(&out.finish()?, "latin-1", "strict", t)
}

pub fn decode_bytes(bytes: &[u8], errors: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
    let (mut out, mut dubious, mut at) = (memory::with_capacity(bytes.len())?, Dubious::default(), 0);
    loop {
        t.poll()?;
        let (byte, len) = match bytes[at..] {
            [] => return dubious.warn("b", t).map(|()| out),
            [b'\\'] => return Err(value_error("Trailing \\ in string")),
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'0'..=b'7', ..] => {
                let (code, count) = digits(&bytes[at + 1..], 8, 3);
                dubious.octal(code);
                (Some(code as u8), 1 + count)
            }
            [b'\\', b'x', ref rest @ ..] => match (digits(rest, 16, 2), errors) {
                ((code, 2), _) => (Some(code as u8), 4),
                (_, "strict") => return Err(value_error(format!("invalid \\x escape at position {at}"))),
                ((_, count), "replace") => (Some(b'?'), 2 + count),
                ((_, count), "ignore") => (None, 2 + count),
                _ => return Err(value_error(format!("decoding error; unknown error handling code: {errors}"))),
            },
            [b'\\', letter, ..] if simple_escape(letter).is_some() => (simple_escape(letter), 2),
            [b'\\', letter, ..] => {
                dubious.letter(letter);
                (Some(b'\\'), 1)
            }
            [byte, ..] => (Some(byte), 1),
        };
        out.extend(byte);
        at += len;
    }
}

enum Step {
    Char(u32, usize),
    Wrong(usize, &'static str),
    /// The input ends inside an escape.
    Cut(&'static str),
}

fn hex_escape(letter: u8, rest: &[u8], is_raw: bool) -> Step {
    let (wanted, reason) = match letter {
        b'x' => (2, "truncated \\xXX escape"),
        b'u' => (4, "truncated \\uXXXX escape"),
        _ => (8, "truncated \\UXXXXXXXX escape"),
    };
    match digits(rest, 16, wanted) {
        (_, count) if count < wanted && count == rest.len() => Step::Cut(reason),
        (_, count) if count < wanted => Step::Wrong(2 + count, reason),
        (code @ 0..=LAST_CODE_POINT, _) => Step::Char(code, 2 + wanted),
        _ => Step::Wrong(2 + wanted, if is_raw { "\\Uxxxxxxxx out of range" } else { "illegal Unicode character" }),
    }
}

fn named_escape(rest: &[u8]) -> Step {
    const MALFORMED: &str = "malformed \\N character escape";
    match (rest.first(), rest.iter().position(|byte| *byte == b'}')) {
        (None, _) | (Some(b'{'), None) => Step::Cut(MALFORMED),
        (Some(b'{'), Some(1)) => Step::Wrong(3, MALFORMED),
        (Some(b'{'), Some(end)) => {
            match str::from_utf8(&rest[1..end]).ok().and_then(crate::computation::unicodedata::by_name_or_alias) {
                Some(code) => Step::Char(code, end + 3),
                None => Step::Wrong(end + 3, "unknown Unicode character name"),
            }
        }
        _ => Step::Wrong(2, MALFORMED),
    }
}

/// The raw codec knows only `\u` and `\U`.
pub fn decode(bytes: &[u8], errors: &str, is_raw: bool, is_final: bool, t: &mut Thread) -> PyResult<(Ref<Str>, usize)> {
    let mut decoder = Decoder::new(if is_raw { "rawunicodeescape" } else { "unicodeescape" }, bytes, errors);
    let mut dubious = Dubious::default();
    loop {
        t.poll()?;
        let step = match *decoder.rest() {
            [] => break,
            [b'\\'] if !(is_raw && is_final) => Step::Cut("\\ at end of string"),
            [b'\\', letter @ (b'u' | b'U'), ref rest @ ..] => hex_escape(letter, rest, is_raw),
            [b'\\', letter, ..] if is_raw => {
                decoder.emit('\\', 1);
                Step::Char(letter.into(), 1)
            }
            [b'\\', b'x', ref rest @ ..] => hex_escape(b'x', rest, false),
            [b'\\', b'N', ref rest @ ..] => named_escape(rest),
            [b'\\', b'\n', ..] => {
                decoder.position += 2;
                continue;
            }
            [b'\\', b'0'..=b'7', ..] => {
                let (code, count) = digits(&decoder.rest()[1..], 8, 3);
                dubious.octal(code);
                Step::Char(code, 1 + count)
            }
            [b'\\', letter, ..] => match simple_escape(letter) {
                Some(byte) => Step::Char(byte.into(), 2),
                None => {
                    dubious.letter(letter);
                    Step::Char('\\'.into(), 1)
                }
            },
            [byte, ..] => Step::Char(byte.into(), 1),
        };
        match step {
            Step::Char(code, len) => decoder.emit(code, len),
            Step::Wrong(len, reason) => decoder.fail(len, reason, t)?,
            Step::Cut(reason) if is_final => decoder.fail(decoder.rest().len(), reason, t)?,
            Step::Cut(_) => break,
        }
    }
    dubious.warn("", t)?;
    decoder.finish()
}
