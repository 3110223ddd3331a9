//! Text as UTF-8 in which each surrogate takes three bytes of its own, paired or not.
//!
//! Bytes compare as their code points do. Nothing here is unsafe, so malformed bytes give wrong text and no worse.

use std::fmt::{self, Write};

use super::Scratch;
use crate::thread::steps::BYTES_PER_STEP;
use crate::{PyResult, memory};

/// Borrowed text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<'a>(&'a [u8]);

#[inline(always)]
pub(super) fn starts_char(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// The bytes of a code point, and how many there are.
#[inline(always)]
pub(super) fn encode_char(code: u32) -> ([u8; 4], usize) {
    let tail = |shift: u32| 0x80 | (code >> shift & 0x3f) as u8;
    match code {
        0..0x80 => ([code as u8, 0, 0, 0], 1),
        0x80..0x800 => ([0xc0 | (code >> 6) as u8, tail(0), 0, 0], 2),
        0x800..0x10000 => ([0xe0 | (code >> 12) as u8, tail(6), tail(0), 0], 3),
        _ => ([0xf0 | (code >> 18 & 7) as u8, tail(12), tail(6), tail(0)], 4),
    }
}

impl<'a> Text<'a> {
    /// `bytes` must be whole characters.
    #[inline(always)]
    pub const fn from_encoded(bytes: &'a [u8]) -> Self {
        Text(bytes)
    }

    #[inline(always)]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// `None` if there is a surrogate.
    #[inline]
    pub fn to_str(self) -> Option<&'a str> {
        str::from_utf8(self.0).ok()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn char_count(self) -> usize {
        // A count that fits in a byte lets the compiler use one vector lane for each.
        let count = |chunk: &[u8]| chunk.iter().fold(0_u8, |count, byte| count + u8::from(starts_char(*byte)));
        self.0.chunks(224).map(|chunk| usize::from(count(chunk))).sum()
    }

    #[inline]
    pub fn chars(self) -> Chars<'a> {
        Chars(self.0)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    #[inline(always)]
    fn from(text: &'a str) -> Self {
        Text(text.as_bytes())
    }
}

impl<'a> From<&'a String> for Text<'a> {
    fn from(text: &'a String) -> Self {
        Text(text.as_bytes())
    }
}

impl<'a> From<&'a TextBuf> for Text<'a> {
    fn from(text: &'a TextBuf) -> Self {
        text.as_text()
    }
}

/// Shows a surrogate as its escape. If there is no room for a copy, it shows nothing: see [`memory::fail_later`].
impl fmt::Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.len() > memory::SMALL && formatter.precision().is_none() && !memory::is_available(self.0.len()) {
            memory::fail_later();
            return Ok(());
        }
        match self.to_str() {
            Some(text) => formatter.pad(text),
            None => self.chars().try_for_each(|code| match char::from_u32(code) {
                Some(character) => formatter.write_char(character),
                None => write!(formatter, "\\u{code:04x}"),
            }),
        }
    }
}

/// The code points of some text.
#[derive(Clone)]
pub struct Chars<'a>(&'a [u8]);

impl<'a> Chars<'a> {
    /// What is left.
    #[inline]
    pub fn as_text(&self) -> Text<'a> {
        Text(self.0)
    }
}

#[inline]
fn decode(bytes: &[u8]) -> u32 {
    let lead = u32::from(bytes[0]) & (0x7f >> bytes.len().min(7));
    bytes[1..].iter().fold(lead, |code, byte| code << 6 | u32::from(byte & 0x3f))
}

impl Iterator for Chars<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let (&lead, rest) = self.0.split_first()?;
        if lead.is_ascii() {
            self.0 = rest;
            return Some(lead.into());
        }
        let bytes;
        (bytes, self.0) = self.0.split_at((lead.leading_ones() as usize).clamp(1, self.0.len()));
        Some(decode(bytes))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len().div_ceil(4), Some(self.0.len()))
    }
}

impl DoubleEndedIterator for Chars<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u32> {
        let bytes;
        (self.0, bytes) = self.0.split_at(self.0.iter().rposition(|byte| starts_char(*byte))?);
        Chars(bytes).next()
    }
}

/// Text being built. If memory runs out it stops growing, and turning it into a `str` raises `MemoryError`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TextBuf {
    bytes: Scratch,
    is_exhausted: bool,
}

impl TextBuf {
    pub fn new() -> TextBuf {
        TextBuf::default()
    }

    pub fn with_capacity(bytes: usize) -> PyResult<TextBuf> {
        let mut text = TextBuf { bytes: Scratch::new(), is_exhausted: false };
        memory::reserve(&mut text.bytes, bytes).map(|()| text)
    }

    #[inline]
    pub fn push<'a>(&mut self, text: impl Into<Text<'a>>) {
        let bytes = text.into().0;
        if bytes.len() <= (self.bytes.capacity() - self.bytes.len()).min(BYTES_PER_STEP) && !self.is_exhausted {
            self.bytes.extend_from_slice(bytes);
        } else {
            self.push_by_growing(bytes);
        }
    }

    #[inline(never)]
    fn push_by_growing(&mut self, bytes: &[u8]) {
        if self.bytes.capacity() == 0 {
            self.bytes = Scratch::new();
        }
        if !self.is_exhausted && memory::append(&mut self.bytes, bytes).is_err() {
            self.is_exhausted = true;
            // Its text may be read without `finish`.
            memory::fail_later();
        }
    }

    /// `code` is at most 0x10ffff.
    #[inline]
    pub fn push_char(&mut self, code: impl Into<u32>) {
        match encode_char(code.into()) {
            ([byte, ..], 1) => self.push(Text(&[byte])),
            (bytes, len) => self.push(Text(&bytes[..len])),
        }
    }

    #[inline]
    pub fn as_text(&self) -> Text<'_> {
        Text(&self.bytes)
    }

    /// In bytes.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// `len` is in bytes, and falls between characters.
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len);
    }

    pub fn finish(&self) -> PyResult<crate::Ref<crate::Str>> {
        if self.is_exhausted { Err(crate::memory_error()) } else { crate::Str::new(self) }
    }

    /// Lets `write!` be used without handling an error that cannot happen.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        let _ = fmt::write(self, arguments);
    }
}

impl Write for TextBuf {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

impl FromIterator<u32> for TextBuf {
    fn from_iter<I: IntoIterator<Item = u32>>(codes: I) -> TextBuf {
        let mut text = TextBuf::new();
        codes.into_iter().for_each(|code| text.push_char(code));
        text
    }
}
