//! The types that an array's items can have.

use pyweft_objects::prelude::*;

use crate::computation::r#struct::Field;

pub const CODES: &str = "bBuwhHiIlLqQfd";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ItemType {
    pub code: char,
    pub size: usize,
}

/// The bytes of one item.
pub(super) struct Packed([u8; 8], usize);

impl Packed {
    /// `item` has the same length.
    #[inline(always)]
    pub fn copy_to(&self, item: &mut [u8]) {
        match <&mut [u8; 8]>::try_from(&mut *item) {
            Ok(word) => *word = self.0,
            Err(_) => item.copy_from_slice(self),
        }
    }
}

impl std::ops::Deref for Packed {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

/// The character in a `str` of length one. `place` starts the error's message.
fn character(value: &Value, place: &str) -> PyResult<u32> {
    let complaint = |given: String| type_error(format!("{place} must be a unicode character, not {given}"));
    let text = value.downcast::<Str>().ok_or_else(|| complaint(value.class().dotted_name()))?;
    let only = text.char_at(0).filter(|_| text.char_count() == 1);
    only.ok_or_else(|| complaint(format!("a string of length {}", text.char_count())))
}

impl ItemType {
    pub fn named_by(code: &Value, place: &str) -> PyResult<ItemType> {
        let code = char::from_u32(character(code, place)?).filter(|code| CODES.contains(*code));
        let code =
            code.ok_or_else(|| value_error("bad typecode (must be b, B, u, w, h, H, i, I, l, L, q, Q, f or d)"))?;
        Ok(ItemType { code, size: Field::of(code as u8, b'@').map_or(4, |field| field.size) })
    }

    pub fn is_text(self) -> bool {
        matches!(self.code, 'u' | 'w')
    }

    /// As the buffer protocol names it.
    pub fn format(self) -> &'static str {
        CODES.find(self.code).filter(|_| !self.is_text()).map_or("w", |at| &CODES[at..=at])
    }

    #[inline]
    fn field(self) -> Field {
        Field { code: self.code as u8, size: self.size, is_big_endian: cfg!(target_endian = "big") }
    }

    #[cold]
    fn out_of_range(self, is_negative: bool) -> Raised {
        let kind = match self.code {
            'b' => "signed char",
            'B' => "unsigned byte integer",
            'h' => "signed short integer",
            'H' => "unsigned short",
            'i' => "signed integer",
            'I' if !is_negative => "unsigned int",
            'I' | 'L' | 'Q' if is_negative => return overflow_error("can't convert negative value to unsigned int"),
            'L' => return overflow_error("Python int too large to convert to C unsigned long"),
            'l' => return overflow_error("Python int too large to convert to C long"),
            _ => return overflow_error("int too big to convert"),
        };
        overflow_error(format!("{kind} is {}", if is_negative { "less than minimum" } else { "greater than maximum" }))
    }

    /// How many items so many bytes hold. Sizes are powers of two, which spares a division.
    #[inline(always)]
    pub fn count_in(self, bytes: usize) -> usize {
        bytes >> self.size.trailing_zeros()
    }

    #[inline(always)]
    pub fn pack(self, value: &Value, t: &mut Thread) -> PyResult<Packed> {
        match (self.code, value.as_float()) {
            ('d', Some(number)) => Ok(Packed(number.to_ne_bytes(), 8)),
            _ => self.convert_and_pack(value, t),
        }
    }

    fn convert_and_pack(self, value: &Value, t: &mut Thread) -> PyResult<Packed> {
        let bits = match self.code {
            'u' | 'w' => character(value, "array item")?.into(),
            'f' => (value.to_f64(t)? as f32).to_bits().into(),
            'd' => value.to_f64(t)?.to_bits(),
            _ => {
                let number = match value.as_small_int() {
                    Some(number) => number.into(),
                    None => value.to_big(t).map(|number| {
                        i128::try_from(&number).unwrap_or(if number < IBig::ZERO { i128::MIN } else { i128::MAX })
                    })?,
                };
                let (least, greatest) = self.field().limits();
                if !(least..=greatest).contains(&number) {
                    return Err(self.out_of_range(number < 0));
                }
                number as u64
            }
        };
        let mut packed = Packed([0; 8], self.size);
        self.field().write_bits(bits, &mut packed.0[..self.size]);
        Ok(packed)
    }

    /// The character in an item of a text array.
    pub fn code_point(self, item: &[u8]) -> PyResult<u32> {
        match self.field().read_bits(item) {
            code @ ..0x11_0000 => Ok(code as u32),
            code => Err(value_error(format!("character U+{code:x} is not in range [U+0000; U+10ffff]"))),
        }
    }

    #[inline(always)]
    pub fn unpack(self, item: &[u8]) -> PyResult<Value> {
        match (self.code, item.try_into()) {
            ('d', Ok(word)) => Ok(f64::from_ne_bytes(word).into()),
            ('u' | 'w', _) => Ok(Str::from_char(self.code_point(item)?).into()),
            _ => self.field().unpack(item),
        }
    }
}
