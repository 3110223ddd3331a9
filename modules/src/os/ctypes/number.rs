//! C's integers, addresses, floats and doubles.

use pyweft_ffi::CType;
use pyweft_objects::prelude::*;

use super::data::CData;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Address,
    Float,
}

/// Reads and writes one type of number.
#[derive(Trace)]
#[class(name = "Number", module = "_cdata", methods)]
pub struct Number {
    #[trace(skip, clone)]
    kind: Kind,
    size: usize,
    is_big_endian: bool,
}

impl Number {
    pub(super) fn c_type(&self) -> CType {
        match self.kind {
            Kind::Address => CType::Pointer,
            Kind::Float if self.size == 4 => CType::Float,
            Kind::Float => CType::Double,
            kind => CType::Integer { size: self.size, is_signed: kind == Kind::Signed },
        }
    }

    fn bits_in(&self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..self.size].copy_from_slice(bytes);
        if self.is_big_endian {
            word[..self.size].reverse();
        }
        u64::from_le_bytes(word)
    }

    fn value_of(&self, bits: u64) -> Value {
        let unused = 64 - 8 * self.size;
        match self.kind {
            Kind::Signed => ((bits << unused) as i64 >> unused).into(),
            Kind::Unsigned | Kind::Address => bits.into(),
            Kind::Float if self.size == 4 => f64::from(f32::from_bits(bits as u32)).into(),
            Kind::Float => f64::from_bits(bits).into(),
        }
    }

    /// `bytes` has the number's size.
    pub(super) fn decode(&self, bytes: &[u8]) -> Value {
        self.value_of(self.bits_in(bytes))
    }

    /// Fills `bytes`, which has the number's size. An integer that is too big is cut down, as in C.
    pub(super) fn encode(&self, value: &Value, bytes: &mut [u8], t: &mut Thread) -> PyResult<()> {
        let bits = match (self.kind, value.as_i64()) {
            (Kind::Float, _) if self.size == 4 => (value.to_f64(t)? as f32).to_bits().into(),
            (Kind::Float, _) => value.to_f64(t)?.to_bits(),
            (_, Some(number)) => number as u64,
            (_, None) => u64::try_from(value.to_big(t)? & IBig::from(u64::MAX)).unwrap_or_default(),
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..self.size]);
        if self.is_big_endian {
            bytes.reverse();
        }
        Ok(())
    }
}

#[methods]
impl Number {
    /// The kind is "signed", "unsigned", "address" or "float".
    fn __new__(_class: &Ref<Type>, kind: &str, size: usize, #[default(false)] is_swapped: bool) -> PyResult<Ref<Self>> {
        let kind = match (kind, size) {
            ("signed", 1 | 2 | 4 | 8) => Kind::Signed,
            ("unsigned", 1 | 2 | 4 | 8) => Kind::Unsigned,
            ("address", _) if size == size_of::<usize>() => Kind::Address,
            ("float", 4 | 8) => Kind::Float,
            _ => return Err(value_error("C has no such number")),
        };
        Ref::with_class(
            Number::class(),
            Number { kind, size, is_big_endian: cfg!(target_endian = "big") != is_swapped },
        )
    }

    fn get(&self, data: &CData, offset: usize, t: &mut Thread) -> PyResult<Value> {
        data.region(t).read(offset, self.size, t, |bytes| self.bits_in(bytes)).map(|bits| self.value_of(bits))
    }

    fn set(&self, data: &CData, offset: usize, value: &Value, t: &mut Thread) -> PyResult<()> {
        let bytes = &mut [0; 8][..self.size];
        self.encode(value, bytes, t)?;
        data.region(t).write(offset, bytes, t)
    }
}
