//! Base64 and uuencoding, which both write three bytes as four digits of six bits.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Ascii, invalid};

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

fn base64_value(digit: u8) -> Option<u8> {
    match digit {
        b'A'..=b'Z' => Some(digit - b'A'),
        b'a'..=b'z' => Some(digit - b'a' + 26),
        b'0'..=b'9' => Some(digit - b'0' + 52),
        b'+' => Some(62),
        b'/' => Some(63),
        _ => None,
    }
}

/// Up to three bytes, padded with zeroes.
fn sextets(group: &[u8]) -> [u8; 4] {
    let bits = (0..3).fold(0, |bits, index| bits << 8 | u32::from(*group.get(index).unwrap_or(&0)));
    [18, 12, 6, 0].map(|shift| (bits >> shift & 63) as u8)
}

/// Gathers sextets into bytes.
struct Unpacker {
    bytes: Vec<u8>,
    bits: u32,
    count: usize,
}

impl Unpacker {
    fn new(capacity: usize) -> PyResult<Unpacker> {
        Ok(Unpacker { bytes: memory::with_capacity(capacity)?, bits: 0, count: 0 })
    }

    fn push(&mut self, sextet: u8) {
        (self.bits, self.count) = (self.bits << 6 | u32::from(sextet), self.count + 1);
        if self.count % 4 != 1 {
            self.bytes.push((self.bits >> (self.count % 4 * 6 % 8)) as u8);
        }
    }
}

pub struct Sextets;

#[functions("binascii")]
impl Sextets {
    /// One line of base64.
    fn b2a_base64(
        data: BytesLike,
        #[keyword_only]
        #[default(true)]
        newline: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let mut line = memory::with_capacity(data.len().div_ceil(3) * 4 + 1)?;
        for group in data.snapshot(t)?.chunks(3) {
            t.poll()?;
            let mut digits = sextets(group).map(|sextet| BASE64[usize::from(sextet)]);
            digits[group.len() + 1..].fill(b'=');
            line.extend(digits);
        }
        line.extend(newline.then_some(b'\n'));
        Ok(line)
    }

    /// Decodes base64. Other characters are skipped, unless `strict_mode` is set.
    fn a2b_base64(
        data: Ascii,
        #[keyword_only]
        #[default(false)]
        strict_mode: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let (mut decoded, mut pads) = (Unpacker::new(data.0.len() / 4 * 3 + 3)?, 0);
        for (index, &digit) in data.0.iter().enumerate() {
            t.poll()?;
            let place = decoded.count % 4;
            let complaint = match base64_value(digit) {
                None if digit == b'=' => {
                    pads += 1;
                    match place {
                        2.. if place + pads <= 4 => continue,
                        1 if strict_mode => break,
                        _ if index == 0 => "Leading padding not allowed",
                        _ => "Excess padding not allowed",
                    }
                }
                None => "Only base64 data is allowed",
                Some(_) if strict_mode && pads > 0 && place + pads == 4 => "Excess data after padding",
                Some(_) if strict_mode && pads > 0 => "Discontinuous padding not allowed",
                Some(sextet) => {
                    pads = 0;
                    decoded.push(sextet);
                    continue;
                }
            };
            if strict_mode {
                return Err(invalid(complaint));
            }
        }
        match decoded.count % 4 {
            1 => Err(invalid(format!(
                "Invalid base64-encoded string: number of data characters ({}) cannot be 1 more than a multiple of 4",
                decoded.count
            ))),
            place @ 2.. if place + pads < 4 => Err(invalid("Incorrect padding")),
            _ => Ok(decoded.bytes),
        }
    }

    /// One uuencoded line, for at most 45 bytes.
    fn b2a_uu(
        data: BytesLike,
        #[keyword_only]
        #[default(false)]
        backtick: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        if data.len() > 45 {
            return Err(invalid("At most 45 bytes at once"));
        }
        let data = data.to_vec(t)?;
        let line = [data.len() as u8].into_iter().chain(data.chunks(3).flat_map(sextets));
        Ok(line.map(|sextet| if backtick && sextet == 0 { b'`' } else { b' ' + sextet }).chain([b'\n']).collect())
    }

    /// Decodes one uuencoded line.
    fn a2b_uu(data: Ascii) -> PyResult<Vec<u8>> {
        let mut digits = data.0.into_iter();
        let len = usize::from(digits.next().ok_or_else(|| invalid("Missing length byte"))?.wrapping_sub(b' ') & 63);
        let mut decoded = Unpacker::new(len)?;
        while decoded.bytes.len() < len {
            // Mail strips the trailing spaces that stand for zeroes.
            match digits.next() {
                None | Some(b'\n' | b'\r') => decoded.push(0),
                Some(digit @ b' '..=b'`') => decoded.push((digit - b' ') & 63),
                Some(_) => return Err(invalid("Illegal char")),
            }
        }
        if digits.all(|digit| b" `\r\n".contains(&digit)) {
            Ok(decoded.bytes)
        } else {
            Err(invalid("Trailing garbage"))
        }
    }
}
