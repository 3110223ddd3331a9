//! Tests of a single character. Under `re.LOCALE` only ASCII has letters, as in the C and UTF-8 locales.

use pyweft_objects::text::unicode;

/// What is done to a character before it is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    None,
    Ascii,
    /// As `Ascii`, but a set is asked about both cases.
    Locale,
    Unicode,
}

impl Fold {
    #[inline]
    pub fn apply(self, code: u32) -> u32 {
        match self {
            Fold::None => code,
            _ if code < 0x80 => u32::from((code as u8).to_ascii_lowercase()),
            Fold::Unicode => unicode::to_lower(code).next().unwrap_or(code),
            Fold::Ascii | Fold::Locale => code,
        }
    }
}

pub fn to_upper(code: u32) -> u32 {
    unicode::to_upper(code).next().unwrap_or(code)
}

#[inline]
pub fn is_ascii_word(code: u32) -> bool {
    u8::try_from(code).is_ok_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[inline]
pub fn is_unicode_word(code: u32) -> bool {
    if code < 0x80 { is_ascii_word(code) } else { unicode::is_alphanumeric(code) }
}

/// In the order of `re`'s category numbers, each of which is followed by its opposite.
const CATEGORIES: [fn(u32) -> bool; 9] = [
    |code| matches!(code, 0x30..=0x39),
    |code| matches!(code, 0x09..=0x0d | 0x20),
    is_ascii_word,
    |code| code == 0x0a,
    is_ascii_word,
    unicode::is_decimal,
    unicode::is_space,
    is_unicode_word,
    unicode::is_line_break,
];

pub enum Member {
    Range(u32, u32),
    /// A range that a character's upper case may also fall in.
    CaselessRange(u32, u32),
    Category(fn(u32) -> bool, bool),
    /// One bit for each of the first 256 code points.
    Bitmap(Box<[u32]>),
    /// For each 256 code points of the first plane, which of the bitmaps they use.
    Blocks(Box<[u8]>, Box<[u32]>),
}

fn has_bit(words: &[u32], bit: usize) -> bool {
    words.get(bit / 32).is_some_and(|word| word >> (bit % 32) & 1 != 0)
}

impl Member {
    pub fn category(number: u32) -> Option<Member> {
        Some(Member::Category(*CATEGORIES.get(number as usize / 2)?, number.is_multiple_of(2)))
    }

    fn contains(&self, code: u32) -> bool {
        match self {
            Member::Range(low, high) => (*low..=*high).contains(&code),
            Member::CaselessRange(low, high) => [code, to_upper(code)].iter().any(|code| (low..=high).contains(&code)),
            Member::Category(test, wanted) => test(code) == *wanted,
            Member::Bitmap(words) => has_bit(words, code as usize),
            Member::Blocks(numbers, words) => numbers
                .get(code as usize >> 8)
                .is_some_and(|number| has_bit(words, usize::from(*number) << 8 | code as usize & 0xff)),
        }
    }

    fn is_ascii(&self) -> bool {
        match self {
            Member::Range(_, high) => *high < 0x80,
            Member::Bitmap(words) => words.iter().skip(4).all(|word| *word == 0),
            _ => false,
        }
    }
}

/// Anything that matches exactly one character.
pub struct CharacterSet {
    /// The answers for the first 256 code points.
    pub table: [bool; 256],
    members: Vec<Member>,
    is_negated: bool,
    fold: Fold,
}

impl CharacterSet {
    pub fn new(members: Vec<Member>, is_negated: bool, fold: Fold) -> Box<CharacterSet> {
        let mut set = Box::new(CharacterSet { table: [false; 256], members, is_negated, fold });
        set.table = std::array::from_fn(|code| set.decide(code as u32));
        set
    }

    fn decide(&self, code: u32) -> bool {
        let has = |code: u32| self.members.iter().any(|member| member.contains(code)) != self.is_negated;
        has(self.fold.apply(code)) || (self.fold == Fold::Locale && code < 0x80 && has(to_upper(code)))
    }

    #[inline]
    pub fn contains(&self, code: u32) -> bool {
        self.table.get(code as usize).copied().unwrap_or_else(|| self.decide(code))
    }

    /// True only if it certainly has nothing beyond ASCII.
    pub fn is_ascii(&self) -> bool {
        !self.is_negated && self.fold != Fold::Unicode && self.members.iter().all(Member::is_ascii)
    }
}
