//! HZ (RFC 1843): GB 2312 without its high bits, between `~{` and `~}`.

use super::scheme::{Read, Shift, Written};
use super::table::{Meaning, Table};

pub static TABLE: Table = Table::new("gb2312");
const HIGH_BITS: u16 = 0x8080;
/// The place in the shift state that is not zero between the braces.
const IS_CHINESE: usize = 0;

pub fn read(input: &[u8], shift: &mut Shift) -> Read {
    match (input, shift[IS_CHINESE] != 0) {
        ([b'~'], _) => Read::Incomplete,
        ([b'~', b'~', ..], false) => Read::Character(b'~'.into(), 2),
        ([b'~', b'\n', ..], false) => Read::Control(2),
        ([b'~', brace @ b'{', ..], false) | ([b'~', brace @ b'}', ..], true) => {
            shift[IS_CHINESE] = u8::from(*brace == b'{');
            Read::Control(2)
        }
        ([b'~' | 0x80..=0xff, ..], _) | ([_, 0x80..=0xff, ..], true) => Read::Illegal(1),
        (&[byte, ..], false) => Read::Character(byte.into(), 1),
        (&[row, cell, ..], true) => match TABLE.mappings().meaning(u16::from_be_bytes([row, cell]) | HIGH_BITS) {
            Meaning::Character(character) => Read::Character(character, 2),
            _ => Read::Illegal(1),
        },
        _ => Read::Incomplete,
    }
}

pub fn shift_to_ascii(shift: &mut Shift, output: &mut Vec<u8>) {
    if std::mem::take(&mut shift[IS_CHINESE]) != 0 {
        output.extend_from_slice(b"~}");
    }
}

pub fn write(character: u32, shift: &mut Shift, output: &mut Vec<u8>) -> Written {
    if let Ok(byte @ ..0x80) = u8::try_from(character) {
        shift_to_ascii(shift, output);
        output.extend_from_slice(&[byte; 2][..if byte == b'~' { 2 } else { 1 }]);
        return Written::Character;
    }
    let Some(code) = TABLE.mappings().code(character) else { return Written::Unmapped };
    if std::mem::replace(&mut shift[IS_CHINESE], 1) == 0 {
        output.extend_from_slice(b"~{");
    }
    output.extend_from_slice(&(code & !HIGH_BITS).to_be_bytes());
    Written::Character
}
