//! The inner loops of `base64`'s Base85 and Ascii85 functions, which write four bytes as five digits.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::Ascii;
use super::alphabet::Alphabet;

const SPACES: [u8; 4] = *b"    ";

#[inline(always)]
fn encode(group: [u8; 4], alphabet: &Alphabet<'_, 85>) -> [u8; 5] {
    let number = u32::from_be_bytes(group);
    [4, 3, 2, 1, 0].map(|place| alphabet.digits[(number / 85_u32.pow(place) % 85) as usize])
}

/// Appends the bytes of `count` digits, which have the value `number`. Returns `None` if they overflow.
#[inline(always)]
fn decode(number: u64, count: usize, decoded: &mut Vec<u8>) -> Option<()> {
    let padded = (count..5).fold(number, |number, _| number * 85 + 84);
    decoded.extend_from_slice(&u32::try_from(padded).ok()?.to_be_bytes());
    decoded.truncate(decoded.len() + count - 5);
    Some(())
}

pub struct Base85;

#[functions("binascii")]
impl Base85 {
    /// Encodes with an alphabet of 85 digits. Folding writes four zeroes as `z`, or four spaces as `y`.
    fn _b2a_base85(
        data: BytesLike,
        alphabet: Alphabet<'_, 85>,
        pad: bool,
        foldnuls: bool,
        foldspaces: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let data = data.snapshot(t)?;
        let (groups, rest) = data.as_chunks::<4>();
        let mut encoded = memory::with_capacity((groups.len() + 1).saturating_mul(5))?;
        let last = (!rest.is_empty()).then(|| std::array::from_fn(|index| *rest.get(index).unwrap_or(&0)));
        for group in groups.iter().chain(last.as_ref().filter(|_| pad)) {
            t.poll()?;
            match *group {
                [0, 0, 0, 0] if foldnuls => encoded.push(b'z'),
                SPACES if foldspaces => encoded.push(b'y'),
                group => encoded.extend_from_slice(&encode(group, &alphabet)),
            }
        }
        if let Some(last) = last.filter(|_| !pad) {
            encoded.extend_from_slice(&encode(last, &alphabet)[..=rest.len()]);
        }
        Ok(encoded)
    }

    /// Decodes with an alphabet of 85 digits.
    fn _a2b_base85(data: Ascii<'_>, alphabet: Alphabet<'_, 85>, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (values, mut decoded) = (alphabet.values(), memory::with_capacity(data.0.len() / 5 * 4 + 4)?);
        for (group, start) in data.0.chunks(5).zip((0_usize..).step_by(5)) {
            t.poll()?;
            let mut number = 0;
            for (index, digit) in group.iter().enumerate() {
                let Some(value) = values[usize::from(*digit)] else {
                    return Err(value_error(format!("bad base85 character at position {}", start + index)));
                };
                number = number * 85 + u64::from(value);
            }
            decode(number, group.len(), &mut decoded)
                .ok_or_else(|| value_error(format!("base85 overflow in hunk starting at byte {start}")))?;
        }
        Ok(decoded)
    }

    /// Decodes Ascii85 that has no frame, and skips the bytes that are in `ignorechars`.
    fn _a2b_ascii85(data: Ascii<'_>, foldspaces: bool, ignorechars: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
        let overflow = || value_error("Ascii85 overflow");
        let mut decoded = memory::with_capacity(data.0.len() / 5 * 4 + 8)?;
        let (mut number, mut count, mut is_ignored) = (0, 0, [false; 256]);
        for &byte in data.0.iter() {
            t.poll()?;
            memory::reserve(&mut decoded, 4)?;
            match byte {
                b'!'..=b'u' => {
                    (number, count) = (number * 85 + u64::from(byte - b'!'), count + 1);
                    if count == 5 {
                        decode(number, count, &mut decoded).ok_or_else(overflow)?;
                        (number, count) = (0, 0);
                    }
                }
                _ if byte == b'z' || (byte == b'y' && foldspaces) => {
                    if count > 0 {
                        return Err(value_error(format!("{} inside Ascii85 5-tuple", char::from(byte))));
                    }
                    decoded.extend_from_slice(if byte == b'z' { &[0; 4] } else { &SPACES });
                }
                _ if is_ignored[usize::from(byte)] => {}
                _ if ignorechars.contains(&byte.into(), t)? => is_ignored[usize::from(byte)] = true,
                _ => return Err(value_error(format!("Non-Ascii85 digit found: {}", char::from(byte)))),
            }
        }
        if count > 0 {
            decode(number, count, &mut decoded).ok_or_else(overflow)?;
        }
        Ok(decoded)
    }
}
