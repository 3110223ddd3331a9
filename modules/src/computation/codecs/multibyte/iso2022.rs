//! The ISO 2022 encodings, which use seven-bit bytes and switch between character sets.
//!
//! An escape sequence *designates* a set to one of the slots G0 to G2. Bytes are read in G0's set, or in G1's between
//! the controls shift-out and shift-in. `ESC N` reads one byte in G2's.

use super::scheme::{Next, Read, Shift, Written};
use super::table::{Meaning, Table};

const ESCAPE: u8 = 0x1b;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
const LONGEST_ESCAPE: usize = 16;

// The shift state has each slot's mark at the slot's number, and then the flags.
const G0: usize = 0;
const G1: usize = 1;
const G2: usize = 2;
const FLAGS: usize = 4;
const IS_SHIFTED_OUT: u8 = 1;
/// An escape sequence that is not ISO 2022's, such as a terminal's, is being passed on as text.
const IS_IN_FOREIGN_ESCAPE: u8 = 2;

/// A set's *mark* is the last byte of its escape sequence, with this bit if its characters take two bytes.
const WIDE: u8 = 0x80;
const ASCII: u8 = b'B';

pub const INITIAL_ENCODER_SHIFT: Shift = [ASCII, ASCII, 0, 0, 0, 0, 0, 0];
pub const INITIAL_DECODER_SHIFT: Shift = [ASCII, ASCII, ASCII, 0, 0, 0, 0, 0];

struct Charset {
    mark: u8,
    table: Table,
    /// Turns the bytes of a character into its code in the table, and back.
    high_bits: u16,
}

const fn charset(mark: u8, table: &'static str, high_bits: u16) -> Charset {
    Charset { mark, table: Table::new(table), high_bits }
}

static ROMAN: Charset = charset(b'J', "jisx0201_roman", 0);
static KANA: Charset = charset(b'I', "jisx0201_kana", 0);
static JISX0208: Charset = charset(WIDE | b'B', "jisx0208", 0x8080);
static JISX0212: Charset = charset(WIDE | b'D', "jisx0212", 0x80);
static JISX0213_2000_1: Charset = charset(WIDE | b'O', "jisx0213_2000_1", 0x8080);
static JISX0213_2000_2: Charset = charset(WIDE | b'P', "jisx0213_2000_2", 0x80);
static JISX0213_2004_1: Charset = charset(WIDE | b'Q', "jisx0213_2004_1", 0x8080);
static JISX0213_2004_2: Charset = charset(WIDE | b'P', "jisx0213_2004_2", 0x80);
static KSX1001: Charset = charset(WIDE | b'C', "ksx1001", 0x8080);
static GB2312: Charset = charset(WIDE | b'A', "gb2312_1980", 0x8080);
static LATIN: Charset = charset(b'A', "iso8859_1", 0);
static GREEK: Charset = charset(b'F', "iso8859_7", 0);

pub struct Iso2022 {
    pub name: &'static str,
    /// A character is written in the first of these that has it.
    charsets: &'static [&'static Charset],
    /// The sets that only `ESC N` reads.
    single_shifted: &'static [&'static Charset],
    /// Whether it reads the 1978 edition of JIS X 0208, as the later one.
    reads_1978: bool,
    /// Whether it writes through G1. The Japanese encodings take shift-out and shift-in for text.
    shifts: bool,
}

const fn japanese(name: &'static str, charsets: &'static [&'static Charset]) -> Iso2022 {
    Iso2022 { name, charsets, single_shifted: &[], reads_1978: true, shifts: false }
}

pub static JP: Iso2022 = japanese("iso2022_jp", &[&JISX0208, &ROMAN]);
pub static JP_1: Iso2022 = japanese("iso2022_jp_1", &[&JISX0208, &JISX0212, &ROMAN]);
pub static JP_2: Iso2022 = Iso2022 {
    single_shifted: &[&LATIN, &GREEK],
    ..japanese("iso2022_jp_2", &[&JISX0208, &JISX0212, &KSX1001, &GB2312, &ROMAN])
};
pub static JP_2004: Iso2022 =
    Iso2022 { reads_1978: false, ..japanese("iso2022_jp_2004", &[&JISX0208, &JISX0213_2004_1, &JISX0213_2004_2]) };
pub static JP_3: Iso2022 =
    Iso2022 { reads_1978: false, ..japanese("iso2022_jp_3", &[&JISX0208, &JISX0213_2000_1, &JISX0213_2000_2]) };
pub static JP_EXT: Iso2022 = japanese("iso2022_jp_ext", &[&JISX0208, &JISX0212, &ROMAN, &KANA]);
pub static KR: Iso2022 =
    Iso2022 { name: "iso2022_kr", charsets: &[&KSX1001], single_shifted: &[], reads_1978: false, shifts: true };

fn ends_escape(byte: u8) -> bool {
    matches!(byte, b'@'..=b'Z')
}

/// What a code in a table stands for, when it took `len` bytes.
fn look_up(charset: &Charset, code: u16, len: usize) -> Read {
    match charset.table.mappings().meaning(code ^ charset.high_bits) {
        Meaning::Character(character) => Read::Character(character, len),
        Meaning::Pair(first, second) => Read::Pair(first, second, len),
        _ => Read::Illegal(len),
    }
}

fn designate(slot: usize, mark: u8, shift: &mut Shift, output: &mut Vec<u8>) {
    if std::mem::replace(&mut shift[slot], mark) != mark {
        output.extend_from_slice(match slot {
            G1 => b"\x1b$)".as_slice(),
            _ if mark == JISX0208.mark => b"\x1b$",
            _ if mark & WIDE != 0 => b"\x1b$(",
            _ => b"\x1b(",
        });
        output.push(mark & !WIDE);
    }
}

pub fn shift_to_ascii(shift: &mut Shift, output: &mut Vec<u8>) {
    designate(G0, ASCII, shift, output);
    if shift[FLAGS] & IS_SHIFTED_OUT != 0 {
        shift[FLAGS] &= !IS_SHIFTED_OUT;
        output.push(SHIFT_IN);
    }
}

impl Iso2022 {
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.charsets.iter().chain(self.single_shifted).map(|charset| &charset.table)
    }

    fn charset(&self, mark: u8) -> Option<&'static Charset> {
        let mark = if self.reads_1978 && mark == WIDE | b'@' { JISX0208.mark } else { mark };
        self.charsets.iter().copied().find(|charset| charset.mark == mark)
    }

    fn single_shifted(&self, mark: u8) -> Option<&'static Charset> {
        self.single_shifted.iter().copied().find(|charset| charset.mark == mark)
    }

    /// The length of the escape sequence that `input` starts with.
    fn escape_len(&self, input: &[u8]) -> Result<usize, Read> {
        let mut index = 1;
        while index < LONGEST_ESCAPE {
            index += match input.get(index..).unwrap_or_default() {
                [] => return Err(Read::Incomplete),
                [last, ..] if ends_escape(*last) => return Ok(index + 1),
                // A revision's announcement runs on into the next escape sequence.
                [b'&', b'@', ..] if !self.shifts => 3,
                _ => 1,
            };
        }
        Err(Read::Illegal(1))
    }

    fn read_designation(&self, input: &[u8], shift: &mut Shift) -> Read {
        let len = match self.escape_len(input) {
            Ok(len) => len,
            Err(fault) => return fault,
        };
        let (slot, mark) = match input[1..len] {
            [b'(', last] => (G0, last),
            [b')', last] => (G1, last),
            [b'.', last] if !self.single_shifted.is_empty() => (G2, last),
            [b'$', last] | [b'$', b'(', last] => (G0, WIDE | last),
            [b'$', b')', last] => (G1, WIDE | last),
            // `ESC & @` announces the 1990 revision of JIS X 0208. CPython does not check those two bytes.
            [_, _, ESCAPE, b'$', b'B'] if !self.shifts => (G0, JISX0208.mark),
            _ => return Read::Illegal(len),
        };
        if mark != ASCII && self.charset(mark).or(self.single_shifted(mark)).is_none() {
            return Read::Illegal(len);
        }
        shift[slot] = mark;
        Read::Control(len)
    }

    fn read_escape(&self, input: &[u8], shift: &mut Shift) -> Read {
        let has_g2 = !self.single_shifted.is_empty();
        match *input {
            [_] => Read::Incomplete,
            [_, b'(' | b')' | b'$' | b'.' | b'&', ..] => self.read_designation(input, shift),
            [_, b'N'] if has_g2 => Read::Incomplete,
            [_, b'N', byte, ..] if has_g2 => match self.single_shifted(shift[G2]) {
                Some(charset) => look_up(charset, byte.into(), 3),
                None if shift[G2] == ASCII && byte < 0x80 => Read::Character(byte.into(), 3),
                _ => Read::Illegal(3),
            },
            _ => {
                shift[FLAGS] |= IS_IN_FOREIGN_ESCAPE;
                Read::Character(ESCAPE.into(), 1)
            }
        }
    }

    pub fn read(&self, input: &[u8], shift: &mut Shift) -> Read {
        let (byte, flags) = (input[0], shift[FLAGS]);
        let mark = shift[if flags & IS_SHIFTED_OUT == 0 { G0 } else { G1 }];
        match byte {
            _ if flags & IS_IN_FOREIGN_ESCAPE != 0 => {
                if ends_escape(byte) {
                    shift[FLAGS] &= !IS_IN_FOREIGN_ESCAPE;
                }
            }
            ESCAPE => return self.read_escape(input, shift),
            SHIFT_OUT | SHIFT_IN if self.shifts => {
                shift[FLAGS] = flags & !IS_SHIFTED_OUT | if byte == SHIFT_OUT { IS_SHIFTED_OUT } else { 0 };
                return Read::Control(1);
            }
            b'\n' => shift[FLAGS] &= !IS_SHIFTED_OUT,
            0x80.. => return Read::Illegal(1),
            // A state of zero, which `setstate` can give, is ASCII too.
            _ if byte < b' ' || matches!(mark, ASCII | 0) => {}
            _ => {
                return match (self.charset(mark), input) {
                    (None, _) => Read::Illegal(1),
                    (Some(charset), _) if mark & WIDE == 0 => look_up(charset, byte.into(), 1),
                    (Some(charset), &[row, cell, ..]) => look_up(charset, u16::from_be_bytes([row, cell]), 2),
                    _ => Read::Incomplete,
                };
            }
        }
        Read::Character(byte.into(), 1)
    }

    pub fn write(&self, character: u32, next: Next, shift: &mut Shift, output: &mut Vec<u8>) -> Written {
        if let Ok(byte @ ..0x80) = u8::try_from(character) {
            shift_to_ascii(shift, output);
            output.push(byte);
            return Written::Character;
        }
        let mut charsets = self.charsets.iter().map(|charset| (charset, charset.table.mappings()));
        let pair = match (charsets.clone().find(|(_, table)| table.starts_pair(character)), next) {
            (Some(_), Next::Unknown) => return Written::Incomplete,
            (Some((charset, table)), Next::Character(second)) => Some(charset).zip(table.pair_code(character, second)),
            _ => None,
        };
        let found = pair.or_else(|| charsets.find_map(|(charset, table)| Some((charset, table.code(character)?))));
        let Some((charset, code)) = found else { return Written::Unmapped };
        designate(if self.shifts { G1 } else { G0 }, charset.mark, shift, output);
        if self.shifts && shift[FLAGS] & IS_SHIFTED_OUT == 0 {
            shift[FLAGS] |= IS_SHIFTED_OUT;
            output.push(SHIFT_OUT);
        }
        output.extend_from_slice(&(code ^ charset.high_bits).to_be_bytes()[usize::from(charset.mark & WIDE == 0)..]);
        if pair.is_some() { Written::Pair } else { Written::Character }
    }
}
