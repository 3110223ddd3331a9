//! Integers to and from bytes.

use dashu_int::{Sign, UBig};

use super::huge;
use super::methods::number;
use crate::builtins::{BytesLike, instance_by_calling};
use crate::prelude::*;

fn is_little_endian(order: Text<'_>) -> PyResult<bool> {
    match order.as_bytes() {
        b"little" => Ok(true),
        b"big" => Ok(false),
        _ => Err(value_error("byteorder must be either 'little' or 'big'")),
    }
}

#[methods(byte_conversions)]
impl Int {
    /// The integer in `length` bytes, in two's complement if `signed`. Raises `OverflowError` if it does not fit.
    fn to_bytes(
        this: &Value,
        #[named]
        #[default(1)]
        length: isize,
        #[default("big".into())] byteorder: Text,
        #[keyword_only]
        #[default(false)]
        signed: bool,
    ) -> PyResult<Ref<Bytes>> {
        let is_little_endian = is_little_endian(byteorder)?;
        let length = usize::try_from(length).map_err(|_| value_error("length argument must be non-negative"))?;
        if let (Some(small @ 0..), 1..=8) = (this.as_small_int(), length)
            && i128::from(small) >> (8 * length - usize::from(signed)) == 0
        {
            let (little, big) = (small.to_le_bytes(), small.to_be_bytes());
            return Bytes::new(if is_little_endian { &little[..length] } else { &big[8 - length..] });
        }
        let number = number(this);
        let is_negative = number.sign() == Sign::Negative;
        if is_negative && !signed {
            return Err(overflow_error("can't convert negative int to unsigned"));
        }
        huge::check_bits(huge::bit_length(&number))?;
        let inverted = is_negative.then(|| !&*number);
        let bits = inverted.as_ref().unwrap_or(&number);
        if !number.is_zero() && (huge::bit_length(bits) + usize::from(signed)).div_ceil(8) > length {
            return Err(overflow_error("int too big to convert"));
        }
        let mut bytes = memory::with_capacity(length)?;
        let words = bits.as_sign_words().1.iter().copied().chain(std::iter::repeat(0));
        for (index, word) in words.take(length.div_ceil(size_of::<dashu_int::Word>())).enumerate() {
            memory::pace(index)?;
            let word = if is_negative { !word } else { word }.to_le_bytes();
            bytes.extend_from_slice(&word[..word.len().min(length - bytes.len())]);
        }
        if !is_little_endian {
            crate::text::reverse_in_steps(&mut bytes)?;
        }
        Bytes::new(&bytes)
    }

    /// The integer that these bytes stand for, in two's complement if `signed`.
    #[class_method]
    fn from_bytes(
        class: &Ref<Type>,
        #[named] bytes: &Value,
        #[default("big".into())] byteorder: Text,
        #[keyword_only]
        #[default(false)]
        signed: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let is_little_endian = is_little_endian(byteorder)?;
        let is_convertible = bytes.has_special(name!("__bytes__"), t) || bytes.has_buffer(t);
        let bytes: BytesLike = match bytes.exact::<Bytes>() {
            Some(bytes) => bytes.clone().into(),
            None if is_convertible => Bytes::class().as_value().call1(bytes, t)?.convert(t)?,
            None if bytes.is_iterable(t) && !bytes.is_a::<Str>() => {
                let items = bytes.get_iter(t)?;
                Bytes::class().as_value().call1(&items, t)?.convert(t)?
            }
            None => return Err(type_error(format!("cannot convert '{}' object to bytes", bytes.type_name()))),
        };
        huge::check_bits(bytes.len().saturating_mul(8))?;
        let number = bytes.with(t, |bytes| match (signed, is_little_endian) {
            (true, true) => IBig::from_le_bytes(bytes),
            (true, false) => IBig::from_be_bytes(bytes),
            (false, true) => UBig::from_le_bytes(bytes).into(),
            (false, false) => UBig::from_be_bytes(bytes).into(),
        })?;
        instance_by_calling::<Int>(class, number.into(), t)
    }
}
