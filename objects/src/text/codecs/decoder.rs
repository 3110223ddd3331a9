//! What every decoder shares: its place in the input, its output, and recovery from errors.

use std::borrow::Cow;

use super::handlers::{Fault, Recovery};
use crate::exceptions::UnicodeDecodeError;
use crate::prelude::*;

pub struct Decoder<'a> {
    /// An error handler may replace it.
    input: Cow<'a, [u8]>,
    pub position: usize,
    pub output: TextBuf,
    recovery: Recovery<'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(encoding: &'a str, input: &'a [u8], errors: &'a str) -> Self {
        Decoder { input: input.into(), position: 0, output: TextBuf::new(), recovery: Recovery::new(encoding, errors) }
    }

    #[inline]
    pub fn rest(&self) -> &[u8] {
        &self.input[self.position..]
    }

    /// Passes on the next `len` bytes, which are UTF-8.
    pub fn copy(&mut self, len: usize) {
        self.output.push(Text::from_encoded(&self.input[self.position..][..len]));
        self.position += len;
    }

    /// The next `len` bytes stand for `code`.
    #[inline]
    pub fn emit(&mut self, code: impl Into<u32>, len: usize) {
        self.output.push_char(code);
        self.position += len;
    }

    /// The next `len` bytes are wrong. Moves to where the error handler says to go on.
    pub fn fail(&mut self, len: usize, reason: &str, t: &mut Thread) -> PyResult<()> {
        t.poll()?;
        let range = self.position..self.position + len;
        match (self.recovery.errors, &self.input[range.clone()]) {
            ("ignore", _) => self.position += len,
            ("replace", _) => self.emit(char::REPLACEMENT_CHARACTER, len),
            ("surrogateescape", &[byte @ 0x80..=0xff]) => self.emit(0xdc00 + u32::from(byte), 1),
            _ => {
                let input = || Ok(Bytes::new(&self.input)?.into());
                let exception = self.recovery.exception::<UnicodeDecodeError>(input, range, reason, t)?;
                let before = exception.member(Fault::OBJECT);
                let is_text = |replacement: &Value| replacement.is_a::<Str>();
                let complaint = "decoding error handler must return (str, int) tuple";
                let (replacement, position) = self.recovery.handle(&exception, is_text, complaint, t)?;
                let input = Fault::object_of::<Bytes>(&exception)?;
                if !before.is_some_and(|before| before.is(&input)) {
                    self.input = memory::copy(input.as_bytes())?.into();
                }
                self.position = Recovery::resume_at(position, self.input.len())?;
                self.output.push(replacement.convert::<Text>(t)?);
            }
        }
        Ok(())
    }

    /// The text, and how many bytes it took.
    pub fn finish(self) -> PyResult<(Ref<Str>, usize)> {
        Ok((self.output.finish()?, self.position))
    }
}
