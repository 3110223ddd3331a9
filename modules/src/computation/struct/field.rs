//! One value in one of C's types.

use pyweft_objects::builtins::{ByteArray, BytesLike, Complex, float_from_bits, float_to_bits};
use pyweft_objects::prelude::*;

use super::struct_error;

#[derive(Clone, Copy)]
pub struct Field {
    pub code: u8,
    pub size: usize,
    pub is_big_endian: bool,
}

impl Field {
    /// `order` is a format's first character, which is `@` for the machine's own sizes.
    pub fn of(code: u8, order: u8) -> Option<Field> {
        let size = match code {
            b'x' | b'c' | b'b' | b'B' | b'?' | b's' | b'p' => 1,
            b'h' | b'H' | b'e' => 2,
            b'l' | b'L' if order == b'@' => size_of::<std::ffi::c_long>(),
            b'n' | b'N' | b'P' if order == b'@' => size_of::<usize>(),
            b'i' | b'I' | b'l' | b'L' | b'f' => 4,
            b'q' | b'Q' | b'd' | b'F' => 8,
            b'D' => 16,
            _ => return None,
        };
        let is_big_endian = matches!(order, b'>' | b'!') || (order != b'<' && cfg!(target_endian = "big"));
        Some(Field { code, size, is_big_endian })
    }

    pub fn alignment(self) -> usize {
        if matches!(self.code, b'F' | b'D') { self.size / 2 } else { self.size }
    }

    /// The least and the greatest value of an integer field.
    pub fn limits(self) -> (i128, i128) {
        let half = 1 << (8 * self.size - 1);
        match self.code {
            b'P' => (-half, 2 * half - 1),
            b'A'..=b'Z' => (0, 2 * half - 1),
            _ => (-half, half - 1),
        }
    }

    #[inline]
    pub fn write_bits(self, bits: u64, target: &mut [u8]) {
        // A length that the compiler can see needs no call.
        match target.len() {
            8 => target.copy_from_slice(&bits.to_le_bytes()),
            4 => target.copy_from_slice(&bits.to_le_bytes()[..4]),
            len => target.copy_from_slice(&bits.to_le_bytes()[..len]),
        }
        if self.is_big_endian {
            target.reverse();
        }
    }

    #[inline]
    pub fn read_bits(self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        match <[u8; 8]>::try_from(bytes) {
            _ if self.is_big_endian => bytes.iter().fold(0, append),
            Ok(word) => u64::from_le_bytes(word),
            Err(_) => bytes.iter().rfold(0, append),
        }
    }

    fn write_float(self, number: f64, target: &mut [u8]) -> PyResult<()> {
        let code = if target.len() == 2 { 'e' } else { 'f' };
        let bits = float_to_bits(number, target.len());
        self.write_bits(
            bits.ok_or_else(|| overflow_error(format!("float too large to pack with {code} format")))?,
            target,
        );
        Ok(())
    }

    fn read_float(self, bytes: &[u8]) -> f64 {
        float_from_bits(self.read_bits(bytes), bytes.len())
    }

    fn integer(self, value: &Value, t: &mut Thread) -> PyResult<i128> {
        let number = match value.as_small_int() {
            Some(number) => number.into(),
            None if value.has_special(name!("__index__"), t) => i128::try_from(value.to_big(t)?).unwrap_or(i128::MAX),
            None => return Err(struct_error("required argument is not an integer")),
        };
        match self.limits() {
            (least, greatest) if (least..=greatest).contains(&number) => Ok(number),
            _ if self.code == b'P' => Err(struct_error("int too large to convert")),
            (least, greatest) => Err(struct_error(format!(
                "'{}' format requires {least} <= number <= {greatest}",
                char::from(self.code)
            ))),
        }
    }

    /// `target` has the field's size, and is all zeros.
    pub(super) fn pack(self, value: &Value, target: &mut [u8], t: &mut Thread) -> PyResult<()> {
        match self.code {
            b'?' => target[0] = value.is_true(t)?.into(),
            b'c' => match value.downcast::<Bytes>().map(|bytes| bytes.as_bytes()) {
                Some([byte]) => target[0] = *byte,
                _ => return Err(struct_error("char format requires a bytes object of length 1")),
            },
            b's' | b'p' if !value.is_a::<Bytes>() && !value.is_a::<ByteArray>() => {
                return Err(struct_error(format!("argument for '{}' must be a bytes object", char::from(self.code))));
            }
            b's' | b'p' => value.convert::<BytesLike>(t)?.with(t, |bytes| {
                let (prefix, room) = target.split_at_mut(usize::from(self.code == b'p').min(self.size));
                let length = bytes.len().min(room.len());
                prefix.fill(length.min(255) as u8);
                room[..length].copy_from_slice(&bytes[..length]);
            })?,
            b'e' | b'f' | b'd' => {
                let number = value.to_f64(t).catch::<exceptions::Exception>()?;
                let written =
                    self.write_float(number.ok_or_else(|| struct_error("required argument is not a float"))?, target);
                written
                    .map_err(|raised| if value.is_int() { struct_error("int too large to convert") } else { raised })?;
            }
            b'F' | b'D' => {
                let number = value.to_complex(t).catch::<exceptions::Exception>()?;
                let number = number.ok_or_else(|| struct_error("required argument is not a complex"))?;
                let (real, imag) = target.split_at_mut(self.size / 2);
                self.write_float(number.real, real).and_then(|()| self.write_float(number.imag, imag))?;
            }
            _ => self.write_bits(self.integer(value, t)? as u64, target),
        }
        Ok(())
    }

    /// `bytes` has the field's size.
    #[inline]
    pub fn unpack(self, bytes: &[u8]) -> PyResult<Value> {
        Ok(match (self.code, bytes) {
            (b'?', _) => (bytes != [0]).into(),
            (b'p', [length, rest @ ..]) => Bytes::new(&rest[..rest.len().min((*length).into())])?.into(),
            (b'c' | b's' | b'p', _) => Bytes::new(bytes)?.into(),
            (b'e' | b'f' | b'd', _) => self.read_float(bytes).into(),
            (b'F' | b'D', _) => {
                let (real, imag) = bytes.split_at(self.size / 2);
                Complex::new(self.read_float(real), self.read_float(imag)).into()
            }
            (b'A'..=b'Z', _) => self.read_bits(bytes).into(),
            _ => {
                let unused = 64 - 8 * self.size;
                ((self.read_bits(bytes) << unused) as i64 >> unused).into()
            }
        })
    }
}
