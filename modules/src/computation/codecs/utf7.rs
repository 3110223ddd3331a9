//! UTF-7, as in RFC 2152.

use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::Decoder;

use super::wide::{join_surrogates, utf16_units};

const BASE_64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

fn sextet(byte: u8) -> Option<u32> {
    BASE_64.iter().position(|digit| *digit == byte).map(|value| value as u32)
}

/// Bits on their way between sextets and 16-bit units.
#[derive(Default)]
struct Bits {
    value: u32,
    count: u32,
}

impl Bits {
    fn add(&mut self, value: u32, count: u32) {
        (self.value, self.count) = (self.value << count | value, self.count + count);
    }

    fn take(&mut self, count: u32) -> Option<u32> {
        self.count = self.count.checked_sub(count)?;
        let taken = self.value >> self.count;
        self.value &= (1 << self.count) - 1;
        Some(taken)
    }
}

pub fn encode(text: Text<'_>, t: &mut Thread) -> PyResult<Vec<u8>> {
    let as_direct = |code: u32| {
        u8::try_from(code)
            .ok()
            .filter(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..b'~') && !b"+\\".contains(byte))
    };
    let (mut out, mut shift, mut chars) = (Vec::new(), None::<Bits>, text.chars());
    loop {
        t.poll()?;
        memory::reserve(&mut out, 8)?;
        let code = chars.next();
        let direct = code.and_then(as_direct);
        if let Some(bits) = shift.take_if(|_| code.is_none() || direct.is_some()) {
            out.extend((bits.count > 0).then(|| BASE_64[(bits.value << (6 - bits.count)) as usize]));
            out.extend(direct.is_none_or(|byte| byte == b'-' || sextet(byte).is_some()).then_some(b'-'));
        }
        match (code, direct) {
            (None, _) => return Ok(out),
            (_, Some(byte)) => out.push(byte),
            (Some(0x2b), _) if shift.is_none() => out.extend(b"+-"),
            (Some(code), _) => {
                out.extend(shift.is_none().then_some(b'+'));
                let bits = shift.get_or_insert_default();
                for unit in utf16_units(code) {
                    bits.add(unit, 16);
                    out.extend(std::iter::from_fn(|| bits.take(6)).map(|digit| BASE_64[digit as usize]));
                }
            }
        }
    }
}

pub fn decode(bytes: &[u8], errors: &str, is_final: bool, t: &mut Thread) -> PyResult<(Ref<Str>, usize)> {
    let mut decoder = Decoder::new("utf7", bytes, errors);
    loop {
        t.poll()?;
        match *decoder.rest() {
            [] => break,
            [b'+', b'-', ..] => decoder.emit('+', 2),
            [b'+', next, ..] if sextet(next).is_none() => decoder.fail(2, "ill-formed sequence", t)?,
            [b'+', ref rest @ ..] => match rest.iter().position(|byte| sextet(*byte).is_none()) {
                None if !is_final => break,
                len => decode_shift(len.unwrap_or(rest.len()), &mut decoder, t)?,
            },
            [byte @ 0..0x80, ..] => decoder.emit(byte, 1),
            _ => decoder.fail(1, "unexpected special character", t)?,
        }
    }
    decoder.finish()
}

/// A plus sign, then `len` digits.
fn decode_shift(len: usize, decoder: &mut Decoder<'_>, t: &mut Thread) -> PyResult<()> {
    let (mut bits, mut waiting) = (Bits::default(), None);
    for index in 1..=len {
        t.poll()?;
        bits.add(sextet(decoder.rest()[index]).unwrap_or_default(), 6);
        let Some(unit) = bits.take(16) else { continue };
        match (waiting.take(), unit) {
            (Some(high), 0xdc00..0xe000) => decoder.emit(join_surrogates(high, unit), 0),
            (unpaired, _) => {
                waiting = Some(unit).filter(|unit| (0xd800..0xdc00).contains(unit));
                unpaired.into_iter().chain(waiting.is_none().then_some(unit)).for_each(|code| decoder.emit(code, 0));
            }
        }
    }
    match decoder.rest().get(len + 1).copied() {
        None if waiting.is_some() || bits.count >= 6 || bits.value != 0 => {
            decoder.fail(len + 1, "unterminated shift sequence", t)
        }
        Some(_) if bits.count >= 6 => decoder.fail(len + 2, "partial character in shift sequence", t),
        Some(_) if bits.value != 0 => decoder.fail(len + 2, "non-zero padding bits in shift sequence", t),
        end => {
            if let Some(high) = waiting.filter(|_| end.is_some_and(|byte| byte.is_ascii())) {
                decoder.emit(high, 0);
            }
            decoder.position += len + 1 + usize::from(end == Some(b'-'));
            Ok(())
        }
    }
}
