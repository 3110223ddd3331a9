//! The inner loops of `base64`'s Base32 functions.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::alphabet::Alphabet;
use super::{Ascii, PIECE, invalid};

/// Up to five bytes, padded with zeroes, as eight digits.
#[inline(always)]
fn encode(group: &[u8], alphabet: &Alphabet<'_, 32>) -> [u8; 8] {
    let bits = (0..5).fold(0_u64, |bits, index| bits << 8 | u64::from(*group.get(index).unwrap_or(&0)));
    std::array::from_fn(|index| alphabet.digits[(bits >> (35 - 5 * index) & 31) as usize])
}

pub struct Base32;

#[functions("binascii")]
impl Base32 {
    /// Encodes with an alphabet of 32 digits, and pads the result.
    fn _b2a_base32(data: BytesLike, alphabet: Alphabet<'_, 32>, t: &mut Thread) -> PyResult<Vec<u8>> {
        let data = data.snapshot(t)?;
        let (groups, rest) = data.as_chunks::<5>();
        let mut encoded = memory::with_capacity(groups.len() + 1)?;
        for piece in groups.chunks(PIECE) {
            t.poll()?;
            encoded.extend(piece.iter().map(|group| encode(group, &alphabet)));
        }
        if !rest.is_empty() {
            let mut digits = encode(rest, &alphabet);
            digits[(8 * rest.len()).div_ceil(5)..].fill(b'=');
            encoded.push(digits);
        }
        Ok(encoded.into_flattened())
    }

    /// Decodes digits that have no padding.
    fn _a2b_base32(data: Ascii<'_>, alphabet: Alphabet<'_, 32>, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (values, mut decoded) = (alphabet.values(), memory::with_capacity(data.0.len() / 8 * 5 + 5)?);
        for group in data.0.chunks(8) {
            t.poll()?;
            let bits =
                group.iter().try_fold(0_u64, |bits, digit| Some(bits << 5 | u64::from(values[usize::from(*digit)]?)));
            let bits = bits.ok_or_else(|| invalid("Non-base32 digit found"))? << (64 - 5 * group.len());
            decoded.extend_from_slice(&bits.to_be_bytes()[..5]);
        }
        decoded.truncate(data.0.len() / 8 * 5 + data.0.len() % 8 * 5 / 8);
        Ok(decoded)
    }
}
