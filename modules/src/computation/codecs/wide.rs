//! UTF-16 and UTF-32.

use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::{CharEncoder, Decoder, encode_with};
use pyweft_objects::text::extend;
use pyweft_objects::text::unicode::{LAST_CODE_POINT, is_surrogate};

const BYTE_ORDER_MARK: u32 = 0xfeff;

#[derive(Clone, Copy)]
pub struct Wide {
    /// Two or four bytes.
    pub unit: usize,
    /// Negative for little-endian, positive for big-endian, and zero for whichever a mark says.
    pub order: i32,
}

pub fn join_surrogates(high: u32, low: u32) -> u32 {
    0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff)
}

/// One unit, or a pair of surrogates.
pub fn utf16_units(code: u32) -> impl Iterator<Item = u32> {
    let beyond = code.checked_sub(0x10000);
    beyond
        .map(|beyond| 0xd800 | beyond >> 10)
        .into_iter()
        .chain([beyond.map_or(code, |beyond| 0xdc00 | beyond & 0x3ff)])
}

impl Wide {
    fn is_big_endian(self) -> bool {
        self.order > 0 || self.order == 0 && cfg!(target_endian = "big")
    }

    fn label(self) -> &'static str {
        let names =
            if self.unit == 2 { ["utf-16-le", "utf-16", "utf-16-be"] } else { ["utf-32-le", "utf-32", "utf-32-be"] };
        names[(self.order.signum() + 1) as usize]
    }

    fn write(self, unit: u32, out: &mut Vec<u8>) -> PyResult<()> {
        let (big, little) = (unit.to_be_bytes(), unit.to_le_bytes());
        extend(out, if self.is_big_endian() { &big[4 - self.unit..] } else { &little[..self.unit] })
    }

    fn read(self, bytes: &[u8]) -> Option<u32> {
        let (unit, shift_in) = (bytes.get(..self.unit)?.iter(), |code: u32, byte: &u8| code << 8 | u32::from(*byte));
        Some(if self.is_big_endian() { unit.fold(0, shift_in) } else { unit.rev().fold(0, shift_in) })
    }

    pub fn encode(self, text: &Ref<Str>, errors: &str, t: &mut Thread) -> PyResult<(Ref<Bytes>, usize)> {
        let mut mark = Vec::new();
        if self.order == 0 {
            self.write(BYTE_ORDER_MARK, &mut mark)?;
        }
        Ok((Bytes::concatenate(&[&mark, &encode_with(&self, text, errors, t)?])?, text.char_count()))
    }

    /// The text, how many bytes it took, and the byte order.
    pub fn decode(
        mut self,
        bytes: &[u8],
        errors: &str,
        is_final: bool,
        t: &mut Thread,
    ) -> PyResult<(Ref<Str>, usize, i32)> {
        let is_marked =
            |order: &i32| self.order == 0 && Wide { order: *order, ..self }.read(bytes) == Some(BYTE_ORDER_MARK);
        let marked = [-1, 1].into_iter().find(is_marked);
        self.order = marked.unwrap_or(self.order);
        let name = Wide { order: if self.is_big_endian() { 1 } else { -1 }, ..self }.label();
        let mut decoder = Decoder::new(name, bytes, errors);
        decoder.position = marked.map_or(0, |_| self.unit);
        while let left @ 1.. = decoder.rest().len() {
            t.poll()?;
            match (self.read(decoder.rest()), self.unit) {
                (None, _) if !is_final => break,
                (None, _) => decoder.fail(left, "truncated data", t)?,
                (Some(code), _) if code > LAST_CODE_POINT => decoder.fail(4, "code point not in range(0x110000)", t)?,
                (Some(code), unit) if !is_surrogate(code) => decoder.emit(code, unit),
                (Some(_), 4) => decoder.fail(4, "code point in surrogate code point range(0xd800, 0xe000)", t)?,
                (Some(0xdc00..), _) => decoder.fail(2, "illegal encoding", t)?,
                (Some(high), _) => match self.read(&decoder.rest()[2..]) {
                    Some(low @ 0xdc00..0xe000) => decoder.emit(join_surrogates(high, low), 4),
                    Some(_) => decoder.fail(2, "illegal UTF-16 surrogate", t)?,
                    None if is_final => decoder.fail(left, "unexpected end of data", t)?,
                    None => break,
                },
            }
        }
        decoder.finish().map(|(text, taken)| (text, taken, self.order))
    }
}

impl CharEncoder for Wide {
    fn name(&self) -> &str {
        self.label()
    }

    fn unit(&self) -> usize {
        self.unit
    }

    fn put(&self, code: u32, out: &mut Vec<u8>, _: &mut Thread) -> PyResult<bool> {
        match self.unit {
            _ if is_surrogate(code) => return Ok(false),
            2 => utf16_units(code).try_for_each(|unit| self.write(unit, out))?,
            _ => self.write(code, out)?,
        }
        Ok(true)
    }
}
