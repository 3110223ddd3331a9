//! The list of encodings, and the one step that each takes to read or write a character.

use super::iso2022::{self, Iso2022};
use super::table::Table;
use super::{hz, stateless};

/// What a stateful encoding remembers between characters. It has CPython's layout, which `getstate` shows.
pub type Shift = [u8; 8];

/// The most bytes that one step writes.
pub const LONGEST_WRITE: usize = 8;

/// What the bytes at the front of the input are. Each count is of those bytes.
pub enum Read {
    Character(u32, usize),
    Pair(u32, u32, usize),
    /// They only change the state.
    Control(usize),
    Illegal(usize),
    Incomplete,
}

/// What came of writing a character.
pub enum Written {
    Character,
    /// It was written together with the next one.
    Pair,
    Unmapped,
    /// Its code depends on the next character, which has not come yet.
    Incomplete,
}

/// The character after the one that is being written.
#[derive(Clone, Copy)]
pub enum Next {
    Character(u32),
    End,
    Unknown,
}

pub enum Scheme {
    Plain(Table),
    /// Spells out the syllables that its table lacks.
    EucKr(Table),
    /// Has four-byte sequences for the characters that its table lacks.
    Gb18030(Table),
    Hz,
    Iso2022(&'static Iso2022),
}

const fn plain(name: &'static str) -> Scheme {
    Scheme::Plain(Table::new(name))
}

static SCHEMES: [Scheme; 24] = [
    plain("big5"),
    plain("big5hkscs"),
    plain("cp932"),
    plain("cp949"),
    plain("cp950"),
    plain("euc_jis_2004"),
    plain("euc_jisx0213"),
    plain("euc_jp"),
    Scheme::EucKr(Table::new("euc_kr")),
    Scheme::Gb18030(Table::new("gb18030")),
    plain("gb2312"),
    plain("gbk"),
    Scheme::Hz,
    Scheme::Iso2022(&iso2022::JP),
    Scheme::Iso2022(&iso2022::JP_1),
    Scheme::Iso2022(&iso2022::JP_2),
    Scheme::Iso2022(&iso2022::JP_2004),
    Scheme::Iso2022(&iso2022::JP_3),
    Scheme::Iso2022(&iso2022::JP_EXT),
    Scheme::Iso2022(&iso2022::KR),
    plain("johab"),
    plain("shift_jis"),
    plain("shift_jis_2004"),
    plain("shift_jisx0213"),
];

impl Scheme {
    pub fn named(name: &str) -> Option<&'static Scheme> {
        SCHEMES.iter().find(|scheme| scheme.name() == name)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Scheme::Plain(table) | Scheme::EucKr(table) | Scheme::Gb18030(table) => table.name,
            Scheme::Hz => "hz",
            Scheme::Iso2022(variant) => variant.name,
        }
    }

    pub fn tables(&self) -> Vec<&Table> {
        match self {
            Scheme::Plain(table) | Scheme::EucKr(table) | Scheme::Gb18030(table) => vec![table],
            Scheme::Hz => vec![&hz::TABLE],
            Scheme::Iso2022(variant) => variant.tables().collect(),
        }
    }

    pub fn initial_encoder_shift(&self) -> Shift {
        if matches!(self, Scheme::Iso2022(_)) { iso2022::INITIAL_ENCODER_SHIFT } else { Shift::default() }
    }

    pub fn initial_decoder_shift(&self) -> Shift {
        if matches!(self, Scheme::Iso2022(_)) { iso2022::INITIAL_DECODER_SHIFT } else { Shift::default() }
    }

    /// `input` is not empty.
    #[inline]
    pub fn read(&self, input: &[u8], shift: &mut Shift) -> Read {
        match self {
            Scheme::Plain(table) => stateless::read(table.mappings(), input),
            Scheme::EucKr(table) => stateless::read_euc_kr(table.mappings(), input),
            Scheme::Gb18030(table) => stateless::read_gb18030(table.mappings(), input),
            Scheme::Hz => hz::read(input, shift),
            Scheme::Iso2022(variant) => variant.read(input, shift),
        }
    }

    #[inline]
    pub fn write(&self, character: u32, next: Next, shift: &mut Shift, output: &mut Vec<u8>) -> Written {
        match self {
            Scheme::Plain(table) => stateless::write(table.mappings(), character, next, output),
            Scheme::EucKr(table) => stateless::write_euc_kr(table.mappings(), character, output),
            Scheme::Gb18030(table) => stateless::write_gb18030(table.mappings(), character, output),
            Scheme::Hz => hz::write(character, shift, output),
            Scheme::Iso2022(variant) => variant.write(character, next, shift, output),
        }
    }

    /// Writes what takes the output back to ASCII.
    pub fn shift_to_ascii(&self, shift: &mut Shift, output: &mut Vec<u8>) {
        match self {
            Scheme::Hz => hz::shift_to_ascii(shift, output),
            Scheme::Iso2022(_) => iso2022::shift_to_ascii(shift, output),
            _ => {}
        }
    }
}
