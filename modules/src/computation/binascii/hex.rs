//! Bytes as pairs of hexadecimal digits.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Ascii, PIECE, invalid};

/// By arithmetic and not by a table, so that the compiler can vectorise a loop of it.
fn digit(value: u8) -> u8 {
    value + if value < 10 { b'0' } else { b'a' - 10 }
}

/// More than 15 for a byte that is no digit. It is arithmetic for the same reason.
fn value(digit: u8) -> u8 {
    let (number, letter) = (digit.wrapping_sub(b'0'), (digit | 0x20).wrapping_sub(b'a'));
    if number < 10 { number } else { letter.saturating_add(10) }
}

pub fn from_hex_pair(pair: &[u8]) -> Option<u8> {
    let [high, low] = <[u8; 2]>::try_from(pair).ok()?.map(value);
    (high | low < 16).then_some(high << 4 | low)
}

pub struct Hex;

#[functions("binascii")]
impl Hex {
    /// Two hexadecimal digits for each byte, with `sep` between groups of `bytes_per_sep` bytes.
    fn b2a_hex(
        #[named] data: BytesLike,
        sep: Option<Value>,
        #[default(1)] bytes_per_sep: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let data = data.snapshot(t)?;
        if let Some(separator) = sep {
            let digits =
                Bytes::new(&data)?.as_value().call_method(name!("hex"), &[separator, bytes_per_sep.into()], t)?;
            return Bytes::new(digits.str(t)?.as_bytes());
        }
        let mut pairs = memory::with_capacity(data.len())?;
        for piece in data.chunks(PIECE) {
            t.poll()?;
            pairs.extend(piece.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        }
        Bytes::new(pairs.as_flattened())
    }

    /// The same as `b2a_hex`.
    fn hexlify(
        #[named] data: BytesLike,
        sep: Option<Value>,
        #[default(1)] bytes_per_sep: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        Hex::b2a_hex(data, sep, bytes_per_sep, t)
    }

    /// The bytes that pairs of hexadecimal digits stand for.
    fn a2b_hex(hexstr: Ascii<'_>, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (pairs, []) = hexstr.0.as_chunks::<2>() else { return Err(invalid("Odd-length string")) };
        let mut bytes = memory::with_capacity(pairs.len())?;
        for piece in pairs.chunks(PIECE) {
            t.poll()?;
            let mut all_bits = 0;
            bytes.extend(piece.iter().map(|&[high, low]| {
                let (high, low) = (value(high), value(low));
                all_bits |= high | low;
                high << 4 | low
            }));
            if all_bits > 15 {
                return Err(invalid("Non-hexadecimal digit found"));
            }
        }
        Ok(bytes)
    }

    /// The same as `a2b_hex`.
    fn unhexlify(hexstr: Ascii<'_>, t: &mut Thread) -> PyResult<Vec<u8>> {
        Hex::a2b_hex(hexstr, t)
    }
}
