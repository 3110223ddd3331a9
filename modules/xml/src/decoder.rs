//! Turning a document's bytes into UTF-8.
//!
//! Whatever is not a legal character becomes a NUL, which the scanner then refuses in its place.

use std::sync::Arc;

use memchr::memmem;

use crate::characters::is_legal;

const ILLEGAL: char = '\0';

#[derive(Clone, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    /// The character of each byte.
    SingleByte(Arc<[char; 256]>),
}

impl Encoding {
    /// `None` unless every character that can be markup has its ASCII byte, and no other.
    pub fn single_byte(table: [Option<char>; 256]) -> Option<Encoding> {
        let is_markup =
            |character: char| character.is_ascii() && is_legal(character) && !"$@\\^`{}~\x7f".contains(character);
        let is_moved = |(byte, mapped): (u8, Option<char>)| {
            mapped != Some(byte.into()) && (is_markup(byte.into()) || mapped.is_some_and(is_markup))
        };
        let characters = table.map(|mapped| mapped.filter(|character| is_legal(*character)).unwrap_or(ILLEGAL));
        (!(0..=u8::MAX).zip(table).any(is_moved)).then(|| Encoding::SingleByte(Arc::new(characters)))
    }

    /// One of the encodings that every parser knows. `current` settles the byte order of UTF-16.
    pub(crate) fn named(name: &str, current: &Encoding) -> Option<Encoding> {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        let first =
            |count| Encoding::single_byte(std::array::from_fn(|byte| (byte < count).then(|| char::from(byte as u8))));
        match current {
            _ if is("UTF-8") => Some(Encoding::Utf8),
            Encoding::Utf16 { .. } if is("UTF-16") => Some(current.clone()),
            _ if is("UTF-16") || is("UTF-16BE") => Some(Encoding::Utf16 { is_big_endian: true }),
            _ if is("UTF-16LE") => Some(Encoding::Utf16 { is_big_endian: false }),
            _ if is("ISO-8859-1") => first(256),
            _ if is("US-ASCII") => first(128),
            _ => None,
        }
    }

    pub(crate) fn is_wide(&self) -> bool {
        matches!(self, Encoding::Utf16 { .. })
    }

    /// How many bytes `text` was decoded from.
    pub(crate) fn size_of(&self, text: &str) -> usize {
        match self {
            Encoding::Utf8 => text.len(),
            Encoding::Utf16 { .. } => 2 * text.encode_utf16().count(),
            Encoding::SingleByte(_) => text.chars().count(),
        }
    }

    /// The bytes that `text` was decoded from.
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        match self {
            Encoding::Utf8 => text.into(),
            Encoding::Utf16 { is_big_endian: true } => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Utf16 { is_big_endian: false } => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::SingleByte(table) => {
                let byte_of = |character| table.iter().position(|mapped| *mapped == character).unwrap_or(0) as u8;
                text.chars().map(byte_of).collect()
            }
        }
    }

    /// Decodes all but an unfinished last character. Returns how many bytes that took.
    fn decode(&self, bytes: &[u8], text: &mut String) -> usize {
        match self {
            Encoding::Utf8 => decode_utf8(bytes, text),
            Encoding::Utf16 { is_big_endian } => {
                let unit =
                    |pair: &[u8; 2]| if *is_big_endian { u16::from_be_bytes(*pair) } else { u16::from_le_bytes(*pair) };
                let mut pairs = bytes.as_chunks::<2>().0;
                if let [whole @ .., last] = pairs
                    && (0xd800..0xdc00).contains(&unit(last))
                    && whole.last().is_none_or(|before| !(0xd800..0xdc00).contains(&unit(before)))
                {
                    pairs = whole;
                }
                let characters = char::decode_utf16(pairs.iter().map(unit));
                text.extend(characters.map(|decoded| decoded.ok().filter(|it| is_legal(*it)).unwrap_or(ILLEGAL)));
                2 * pairs.len()
            }
            Encoding::SingleByte(table) => {
                text.extend(bytes.iter().map(|byte| table[usize::from(*byte)]));
                bytes.len()
            }
        }
    }
}

fn decode_utf8(bytes: &[u8], text: &mut String) -> usize {
    let valid =
        str::from_utf8(bytes).or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()])).unwrap_or_default();
    let is_noncharacter = |at: &usize| matches!(valid.as_bytes().get(at + 2), Some(0xbe | 0xbf));
    let legal = memmem::find_iter(valid.as_bytes(), b"\xef\xbf").find(is_noncharacter).unwrap_or(valid.len());
    text.push_str(&valid[..legal]);
    match bytes[legal..] {
        [] | [0xc0..0xe0] | [0xe0..0xf5] | [0xe0..0xf5, _] | [0xf0..0xf5, _, _] => legal,
        _ => {
            // Parsing ends at this character, so only the length of the rest can matter.
            text.extend(std::iter::repeat_n(ILLEGAL, bytes.len() - legal));
            bytes.len()
        }
    }
}

pub(crate) struct Decoder {
    pub encoding: Encoding,
    /// The first bytes have yet to show whether this is UTF-16, or has a byte order mark.
    is_undecided: bool,
    pending: Vec<u8>,
}

impl Decoder {
    pub fn new() -> Decoder {
        Decoder { encoding: Encoding::Utf8, is_undecided: true, pending: Vec::new() }
    }

    /// The most text that `decode` can make of so many bytes.
    pub fn most_text(&self, bytes: usize) -> usize {
        (bytes + 4) * if self.encoding == Encoding::Utf8 && !self.is_undecided { 1 } else { 3 }
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether the pending bytes are enough to tell that they start a character of several code units.
    pub fn has_partial_character(&self) -> bool {
        self.pending.len() > usize::from(self.encoding.is_wide())
    }

    pub fn decode(&mut self, mut bytes: &[u8], is_final: bool, text: &mut String) {
        if self.is_undecided {
            let start: Vec<u8> = self.pending.iter().chain(bytes).take(3).copied().collect();
            match start[..] {
                [] | [_] | [0xef, 0xbb] if !is_final => return self.pending = start,
                [0xfe, 0xff, ..] | [0, _, ..] => self.encoding = Encoding::Utf16 { is_big_endian: true },
                [0xff, 0xfe, ..] | [_, 0, ..] => self.encoding = Encoding::Utf16 { is_big_endian: false },
                [0xef, 0xbb, 0xbf] => self.encoding = Encoding::Utf8,
                _ => {}
            }
            self.is_undecided = false;
            self.decode_pending(text);
        }
        while self.has_pending()
            && let Some(byte) = bytes.split_off_first()
        {
            self.pending.push(*byte);
            self.decode_pending(text);
        }
        let used = self.encoding.decode(bytes, text);
        self.pending.extend(&bytes[used..]);
    }

    fn decode_pending(&mut self, text: &mut String) {
        let used = self.encoding.decode(&self.pending, text);
        self.pending.drain(..used);
    }
}
