//! The mappings in `tables.txt`, each read when it is first needed. `generate.py` describes the file.

use std::sync::OnceLock;

/// No table has a character beyond the third plane.
const CHARACTER_LIMIT: usize = 0x3_0000;
/// Set in an entry of `Mappings::texts` that is no text. The low bits are a count of bytes.
const NO_TEXT: u32 = 1 << 31;

/// What a code stands for.
pub enum Meaning {
    Character(u32),
    /// A letter and a combining mark.
    Pair(u32, u32),
    /// The code is the first byte of a sequence of this width.
    Lead(usize),
    /// The code is an error of this length.
    Illegal(usize),
}

/// Consecutive four-byte sequences of GB 18030 that stand for consecutive characters.
pub struct Run {
    pub number: u32,
    pub character: u32,
    pub len: u32,
}

pub struct Mappings {
    /// By code: a character, a pair in two halves, or a count with `NO_TEXT`. Zero is illegal, except for code zero.
    texts: Box<[u32]>,
    /// By character. Zero is no code, except for character zero.
    codes: Box<[u16]>,
    pairs: Vec<(u32, u32, u16)>,
    /// In the order of both numbers and characters.
    pub runs: Vec<Run>,
}

impl Mappings {
    #[inline]
    pub fn meaning(&self, code: u16) -> Meaning {
        match self.texts[usize::from(code)] {
            0 if code != 0 => Meaning::Illegal(1),
            character @ ..0x11_0000 => Meaning::Character(character),
            pair @ ..NO_TEXT => Meaning::Pair(pair >> 16, pair & 0xffff),
            width if code < 0x100 => Meaning::Lead((width - NO_TEXT) as usize),
            len => Meaning::Illegal((len - NO_TEXT) as usize),
        }
    }

    #[inline]
    pub fn code(&self, character: u32) -> Option<u16> {
        self.codes.get(character as usize).copied().filter(|code| *code != 0 || character == 0)
    }

    /// Whether the character has another code when a certain mark follows it.
    #[inline]
    pub fn starts_pair(&self, character: u32) -> bool {
        self.pairs.iter().any(|pair| pair.0 == character)
    }

    pub fn pair_code(&self, first: u32, second: u32) -> Option<u16> {
        self.pairs.iter().find(|pair| (pair.0, pair.1) == (first, second)).map(|pair| pair.2)
    }

    /// `text` is a character, or a pair in two halves.
    fn add(&mut self, kind: &str, code: u32, text: u32) {
        match kind {
            "=" | "<" => self.texts[code as usize] = text,
            "w" | "x" => self.texts[code as usize] = NO_TEXT | text,
            _ => {}
        }
        match (kind, self.codes.get_mut(text as usize)) {
            ("=" | ">", Some(entry)) => *entry = code as u16,
            ("=" | ">", None) => self.pairs.push((text >> 16, text & 0xffff, code as u16)),
            _ => {}
        }
    }

    fn add_line(&mut self, line: &str) -> Option<()> {
        let hex = |digits| u32::from_str_radix(digits, 16).ok();
        let mut words = line.split(' ');
        let (kind, mut code) = (words.next()?, hex(words.next()?)?);
        let mut add_run = |first: u32, last: u32| {
            match kind {
                "n" => self.runs.push(Run { number: code, character: first, len: last - first + 1 }),
                _ => (first..=last).zip(code..).for_each(|(text, code)| self.add(kind, code, text)),
            }
            code += last - first + 1;
        };
        for word in words {
            if !word.is_ascii() {
                word.chars().for_each(|ideograph| add_run(ideograph.into(), ideograph.into()));
            } else if let Some((first, second)) = word.split_once('+') {
                let pair = hex(first)? << 16 | hex(second)?;
                add_run(pair, pair);
            } else {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                add_run(hex(first)?, hex(last)?);
            }
        }
        Some(())
    }
}

pub struct Table {
    pub name: &'static str,
    mappings: OnceLock<Mappings>,
}

impl Table {
    /// What reading a table allocates.
    pub const FOOTPRINT: usize = (4 << 16) + 2 * CHARACTER_LIMIT;

    pub const fn new(name: &'static str) -> Table {
        Table { name, mappings: OnceLock::new() }
    }

    pub fn is_read(&self) -> bool {
        self.mappings.get().is_some()
    }

    #[inline]
    pub fn mappings(&self) -> &Mappings {
        self.mappings.get_or_init(|| self.read())
    }

    fn read(&self) -> Mappings {
        let (texts, codes) = (vec![0; 1 << 16].into(), vec![0; CHARACTER_LIMIT].into());
        let mut mappings = Mappings { texts, codes, pairs: Vec::new(), runs: Vec::new() };
        let sections = include_str!("tables.txt").split('[').filter_map(|section| section.split_once("]\n"));
        let own = sections.filter(|(owners, _)| owners.split(' ').any(|owner| owner == self.name));
        for line in own.flat_map(|(_, lines)| lines.lines()) {
            let is_valid = mappings.add_line(line).is_some();
            debug_assert!(is_valid, "{line}");
        }
        mappings
    }
}
