//! The native `struct` formats that a view can read and write.

use crate::builtins::buffer::Layout;
use crate::builtins::{float_from_bits, float_to_bits};
use crate::exceptions::{OverflowError, TypeError};
use crate::prelude::*;

/// The bytes of one item, at the start.
pub type Packed = [u8; 8];

#[derive(Clone, Copy)]
pub struct ItemFormat {
    pub letter: char,
    pub size: usize,
}

impl ItemFormat {
    pub fn parse(format: &str) -> Option<ItemFormat> {
        let &[letter] = format.strip_prefix('@').unwrap_or(format).as_bytes() else { return None };
        let size = match letter {
            b'c' | b'b' | b'B' | b'?' => 1,
            b'h' | b'H' | b'e' => 2,
            b'i' | b'I' | b'f' => 4,
            b'l' | b'L' | b'n' | b'N' | b'P' => size_of::<usize>(),
            b'q' | b'Q' | b'd' => 8,
            _ => return None,
        };
        Some(ItemFormat { letter: letter.into(), size })
    }

    pub fn of(layout: &Layout) -> PyResult<ItemFormat> {
        // `ctypes` calls a union "B", whatever its size.
        ItemFormat::parse(&layout.format).filter(|format| format.size <= layout.item_size).ok_or_else(|| {
            not_implemented_error(match &*layout.format {
                format if format.len() == 1 => format!("memoryview: format {format} not supported"),
                format => format!("memoryview: unsupported format {format}"),
            })
        })
    }

    pub fn is_byte(self) -> bool {
        matches!(self.letter, 'c' | 'b' | 'B')
    }

    pub fn is_integer(self) -> bool {
        !matches!(self.letter, 'c' | '?' | 'e' | 'f' | 'd')
    }

    /// Where an item's bytes lie in a native `u64` of the same value.
    fn low_bytes(self) -> std::ops::Range<usize> {
        if cfg!(target_endian = "big") { 8 - self.size..8 } else { 0..self.size }
    }

    pub fn unpack(self, bytes: &[u8]) -> PyResult<Value> {
        let (mut word, bytes) = ([0; 8], &bytes[..self.size]);
        word[self.low_bytes()].copy_from_slice(bytes);
        let (bits, unused) = (u64::from_ne_bytes(word), 64 - 8 * self.size);
        Ok(match self.letter {
            'c' => Bytes::new(bytes)?.into(),
            '?' => (bits != 0).into(),
            'e' | 'f' | 'd' => float_from_bits(bits, self.size).into(),
            'a'..='z' => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        })
    }

    /// `None` if the value is of the right type, but does not fit.
    fn bits(self, value: &Value, t: &mut Thread) -> PyResult<Option<u64>> {
        Ok(match self.letter {
            'c' => <[u8; 1]>::try_from(value.convert::<&Bytes>(t)?.as_bytes()).ok().map(|[byte]| byte.into()),
            '?' => Some(value.is_true(t)?.into()),
            'e' => float_to_bits(value.to_f64(t)?, 2),
            'f' => Some((value.to_f64(t)? as f32).to_bits().into()),
            'd' => Some(value.to_f64(t)?.to_bits()),
            letter => {
                let count = 1_i128 << (8 * self.size);
                let lowest = if letter.is_lowercase() { -count / 2 } else { 0 };
                Some(value.convert::<i128>(t)?)
                    .filter(|number| (lowest..lowest + count).contains(number))
                    .map(|number| number as u64)
            }
        })
    }

    pub fn pack(self, value: &Value, t: &mut Thread) -> PyResult<Packed> {
        let bits = self.bits(value, t).catch::<OverflowError>().catch::<TypeError>()?;
        let bits = bits.ok_or_else(|| type_error(format!("memoryview: invalid type for format '{}'", self.letter)))?;
        let bits = bits
            .flatten()
            .ok_or_else(|| value_error(format!("memoryview: invalid value for format '{}'", self.letter)))?;
        let mut packed = [0; 8];
        packed[..self.size].copy_from_slice(&bits.to_ne_bytes()[self.low_bytes()]);
        Ok(packed)
    }
}
