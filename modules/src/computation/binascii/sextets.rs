//! Base64 and uuencoding, which both write three bytes as four digits of six bits.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Ascii, PIECE, invalid};

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The two digits of each twelve bits.
static DIGIT_PAIRS: [[u8; 2]; 1 << 12] = {
    let (mut pairs, mut bits) = ([[0; 2]; 1 << 12], 0);
    while bits < pairs.len() {
        pairs[bits] = [BASE64[bits >> 6], BASE64[bits & 63]];
        bits += 1;
    }
    pairs
};

/// The value of each byte as a digit, or -1. That keeps its sign when it is shifted and merged with other values.
static VALUES: [i32; 256] = {
    let (mut values, mut value) = ([-1; 256], 0);
    while value < BASE64.len() {
        values[BASE64[value] as usize] = value as i32;
        value += 1;
    }
    values
};

fn base64_value(digit: u8) -> Option<u8> {
    VALUES[usize::from(digit)].try_into().ok()
}

fn base64_digits([first, second, third]: [u8; 3]) -> [u8; 4] {
    let bits = u32::from_be_bytes([0, first, second, third]) as usize;
    let ([a, b], [c, d]) = (DIGIT_PAIRS[bits >> 12], DIGIT_PAIRS[bits & 0xfff]);
    [a, b, c, d]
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

    /// Takes groups of four base64 digits, up to the first other byte. Returns how many digits it took. No group may be
    /// half gathered.
    fn push_groups(&mut self, digits: &[u8]) -> usize {
        let mut taken = 0;
        for group in digits.as_chunks::<4>().0.iter().take(PIECE) {
            let bits = group.iter().fold(0, |bits, digit| bits << 6 | VALUES[usize::from(*digit)]);
            if bits < 0 {
                break;
            }
            self.bytes.extend_from_slice(&bits.to_be_bytes()[1..]);
            taken += 4;
        }
        self.count += taken;
        taken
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
        let data = data.snapshot(t)?;
        let (groups, rest) = data.as_chunks::<3>();
        let mut line = memory::with_capacity(groups.len() + 2)?;
        for piece in groups.chunks(PIECE) {
            t.poll()?;
            line.extend(piece.iter().copied().map(base64_digits));
        }
        if !rest.is_empty() {
            let mut digits = sextets(rest).map(|sextet| BASE64[usize::from(sextet)]);
            digits[rest.len() + 1..].fill(b'=');
            line.push(digits);
        }
        let mut line = line.into_flattened();
        line.extend(newline.then_some(b'\n'));
        Ok(line)
    }

    /// Decodes base64. Other characters are skipped, unless `strict_mode` is set.
    fn a2b_base64(
        data: Ascii<'_>,
        #[keyword_only]
        #[default(false)]
        strict_mode: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let (mut decoded, mut pads) = (Unpacker::new(data.0.len() / 4 * 3 + 3)?, 0);
        let mut rest = &data.0[..];
        loop {
            t.poll()?;
            let place = decoded.count % 4;
            if place == 0 && pads == 0 {
                rest = &rest[decoded.push_groups(rest)..];
            }
            let is_first = rest.len() == data.0.len();
            let Some(&digit) = rest.split_off_first() else { break };
            let complaint = match base64_value(digit) {
                None if digit == b'=' => {
                    pads += 1;
                    match place {
                        2.. if place + pads <= 4 => continue,
                        1 if strict_mode => break,
                        _ if is_first => "Leading padding not allowed",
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
    fn a2b_uu(data: Ascii<'_>) -> PyResult<Vec<u8>> {
        let mut digits = data.0.iter().copied();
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
