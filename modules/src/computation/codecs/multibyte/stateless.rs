//! The encodings in which a sequence means the same wherever it stands.

use super::scheme::{Next, Read, Written};
use super::table::{Mappings, Meaning, Run};

/// The first byte of EUC's three-byte sequences.
const SINGLE_SHIFT_3: u8 = 0x8f;

#[inline]
pub fn read(table: &Mappings, input: &[u8]) -> Read {
    let (code, len) = match (table.meaning(input[0].into()), input) {
        (Meaning::Character(character), _) => return Read::Character(character, 1),
        (Meaning::Lead(2), &[first, second, ..]) => ([first, second], 2),
        (Meaning::Lead(3), &[_, second @ 0xa1..=0xff, third, ..]) => ([second & 0x7f, third], 3),
        (Meaning::Lead(width), _) if input.len() < width => return Read::Incomplete,
        _ => return Read::Illegal(1),
    };
    match table.meaning(u16::from_be_bytes(code)) {
        Meaning::Character(character) => Read::Character(character, len),
        Meaning::Pair(first, second) => Read::Pair(first, second, len),
        Meaning::Lead(len) | Meaning::Illegal(len) => Read::Illegal(len),
    }
}

#[inline]
fn put(code: u16, output: &mut Vec<u8>) {
    match code.to_be_bytes() {
        [0, byte] => output.push(byte),
        [second @ ..0x80, third] => output.extend_from_slice(&[SINGLE_SHIFT_3, second | 0x80, third]),
        pair => output.extend_from_slice(&pair),
    }
}

#[inline]
pub fn write(table: &Mappings, character: u32, next: Next, output: &mut Vec<u8>) -> Written {
    let pair = match next {
        _ if character < 0x80 || !table.starts_pair(character) => None,
        Next::Character(second) => table.pair_code(character, second),
        Next::End => None,
        Next::Unknown => return Written::Incomplete,
    };
    let Some(code) = pair.or_else(|| table.code(character)) else { return Written::Unmapped };
    put(code, output);
    if pair.is_some() { Written::Pair } else { Written::Character }
}

// KS X 1001 spells a syllable as a filler and three letters. All four are in one row, and these are their cells.
const LETTER_ROW: u8 = 0xa4;
const FILLER: u8 = 0xd4;
const FIRST_VOWEL: u8 = 0xbf;
const VOWELS: usize = 21;
const INITIALS: &[u8] = b"\xa1\xa2\xa4\xa7\xa8\xa9\xb1\xb2\xb3\xb5\xb6\xb7\xb8\xb9\xba\xbb\xbc\xbd\xbe";
const FINALS: &[u8] =
    b"\xd4\xa1\xa2\xa3\xa4\xa5\xa6\xa7\xa9\xaa\xab\xac\xad\xae\xaf\xb0\xb1\xb2\xb4\xb5\xb6\xb7\xb8\xba\xbb\xbc\xbd\xbe";
const FIRST_SYLLABLE: u32 = 0xac00;
const LAST_SYLLABLE: u32 = 0xd7a3;

fn syllable(initial: u8, vowel: u8, last: u8) -> Option<u32> {
    let vowel = usize::from(vowel.checked_sub(FIRST_VOWEL)?);
    let index = (memchr::memchr(initial, INITIALS)? * VOWELS + vowel) * FINALS.len() + memchr::memchr(last, FINALS)?;
    (vowel < VOWELS).then_some(FIRST_SYLLABLE + index as u32)
}

#[inline]
pub fn read_euc_kr(table: &Mappings, input: &[u8]) -> Read {
    match *input {
        [LETTER_ROW, FILLER, LETTER_ROW, initial, LETTER_ROW, vowel, LETTER_ROW, last, ..] => {
            syllable(initial, vowel, last).map_or(Read::Illegal(1), |syllable| Read::Character(syllable, 8))
        }
        [LETTER_ROW, FILLER, ..] if input.len() < 8 => Read::Incomplete,
        _ => read(table, input),
    }
}

#[inline]
pub fn write_euc_kr(table: &Mappings, character: u32, output: &mut Vec<u8>) -> Written {
    match (table.code(character), character) {
        (Some(code), _) => put(code, output),
        (None, FIRST_SYLLABLE..=LAST_SYLLABLE) => {
            let index = (character - FIRST_SYLLABLE) as usize;
            let (open, last) = (index / FINALS.len(), FINALS[index % FINALS.len()]);
            let cells = [FILLER, INITIALS[open / VOWELS], FIRST_VOWEL + (open % VOWELS) as u8, last];
            output.extend(cells.into_iter().flat_map(|cell| [LETTER_ROW, cell]));
        }
        (None, _) => return Written::Unmapped,
    }
    Written::Character
}

/// Finds `key` in the runs by the start that `from` gives, and returns the same place after the start that `to` gives.
fn convert(runs: &[Run], key: u32, from: impl Fn(&Run) -> u32, to: impl Fn(&Run) -> u32) -> Option<u32> {
    let run = runs[..runs.partition_point(|run| from(run) <= key)].last()?;
    (key - from(run) < run.len).then(|| to(run) + (key - from(run)))
}

#[inline]
pub fn read_gb18030(table: &Mappings, input: &[u8]) -> Read {
    match *input {
        [first @ 0x81..=0xfe, second @ b'0'..=b'9', third @ 0x81..=0xfe, fourth @ b'0'..=b'9', ..] => {
            let [first, second, third, fourth] =
                [first - 0x81, second - b'0', third - 0x81, fourth - b'0'].map(u32::from);
            let number = ((first * 10 + second) * 126 + third) * 10 + fourth;
            let character = convert(&table.runs, number, |run| run.number, |run| run.character);
            character.map_or(Read::Illegal(1), |character| Read::Character(character, 4))
        }
        [0x80..=0xff, b'0'..=b'9', ..] if input.len() < 4 => Read::Incomplete,
        _ => read(table, input),
    }
}

#[inline]
pub fn write_gb18030(table: &Mappings, character: u32, output: &mut Vec<u8>) -> Written {
    if let Some(code) = table.code(character) {
        put(code, output);
    } else if let Some(number) = convert(&table.runs, character, |run| run.character, |run| run.number) {
        let [first, second, third, fourth] =
            [number / 12_600, number / 1260 % 10, number / 10 % 126, number % 10].map(|digit| digit as u8);
        output.extend_from_slice(&[first + 0x81, second + b'0', third + 0x81, fourth + b'0']);
    } else {
        return Written::Unmapped;
    }
    Written::Character
}
