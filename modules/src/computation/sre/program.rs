//! The instructions that the matcher runs, and what can be known about them in advance.

use memchr::memmem::Finder;

use super::characters::{CharacterSet, Fold};

/// Which way a repetition tries first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Appetite {
    Greedy,
    Lazy,
    /// Greedy, and gives nothing back.
    Possessive,
}

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    LineStart,
    End,
    /// The end, or before a newline that comes last.
    LastLineEnd,
    LineEnd,
    /// What counts as part of a word, and whether a boundary is wanted.
    Boundary(fn(u32) -> bool, bool),
}

/// Registers hold the ends of each group, then the last group closed, then two for each loop and atomic part.
pub enum Instruction {
    Succeed,
    Fail,
    Literal(Vec<u8>),
    Character(Box<CharacterSet>),
    Repeat {
        set: Box<CharacterSet>,
        fewest: usize,
        most: usize,
        appetite: Appetite,
    },
    At(Anchor),
    /// Records the position as one end of a group.
    Mark(usize),
    /// Matches what a group matched.
    Again(usize, Fold),
    /// Jumps unless the group has matched.
    IfMatched {
        group: usize,
        otherwise: usize,
    },
    Jump(usize),
    /// Goes on, and if that fails goes to the alternative.
    Either(usize),
    /// Clears a loop's count and the position of its latest round. Its `Loop` comes next.
    StartLoop(usize),
    /// Chooses between the body, which comes next and jumps back here, and `exit`.
    Loop {
        register: usize,
        fewest: usize,
        most: usize,
        is_lazy: bool,
        exit: usize,
    },
    /// Records the height of the stack and the position.
    Enter(usize),
    /// Forgets the choices made since `Enter`.
    Commit {
        register: usize,
        rewinds: bool,
    },
    /// Undoes everything since `Enter`, and fails.
    Refute(usize),
    /// Steps back so many characters.
    Back(usize),
}

/// The bytes at which matching from some instruction could succeed.
#[derive(Clone, Copy)]
pub struct Openers {
    bits: [u64; 4],
    at_end: bool,
}

impl Openers {
    const NONE: Openers = Openers { bits: [0; 4], at_end: false };
    const ANY: Openers = Openers { bits: [u64::MAX; 4], at_end: true };

    fn of(bytes: impl IntoIterator<Item = u8>) -> Openers {
        let mut openers = Openers::NONE;
        bytes.into_iter().for_each(|byte| openers.bits[usize::from(byte >> 6)] |= 1 << (byte & 63));
        openers
    }

    fn of_set(set: &CharacterSet, is_text: bool) -> Openers {
        let may_be_wide = !set.is_ascii();
        Openers::of((0..=u8::MAX).filter(|byte| match byte {
            0x80.. if is_text => may_be_wide && *byte >= 0xc0,
            _ => set.table[usize::from(*byte)],
        }))
    }

    fn or(self, other: Openers) -> Openers {
        Openers {
            bits: [0, 1, 2, 3].map(|word| self.bits[word] | other.bits[word]),
            at_end: self.at_end | other.at_end,
        }
    }

    fn overlaps(self, other: Openers) -> bool {
        self.bits.iter().zip(other.bits).any(|(left, right)| left & right != 0)
    }

    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.bits[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    #[inline(always)]
    pub fn admit(&self, bytes: &[u8], position: usize) -> bool {
        bytes.get(position).map_or(self.at_end, |byte| self.has(*byte))
    }
}

pub struct Program {
    /// Every jump stays inside, and the last is `Succeed`.
    pub instructions: Vec<Instruction>,
    /// One for each instruction.
    pub openers: Vec<Openers>,
    pub groups: usize,
    pub registers: usize,
    /// Finds what every match begins with.
    pub prefix: Option<Finder<'static>>,
    /// Whether a match can begin only at the very start.
    pub is_anchored: bool,
    /// No match takes fewer bytes than this.
    pub shortest: usize,
}

impl Program {
    pub const BYTES_PER_INSTRUCTION: usize = size_of::<Instruction>() + size_of::<Openers>();

    /// About how many bytes it holds.
    pub fn footprint(&self) -> usize {
        let held = self.instructions.iter().map(|instruction| match instruction {
            Instruction::Literal(bytes) => bytes.len(),
            Instruction::Character(_) | Instruction::Repeat { .. } => size_of::<CharacterSet>(),
            _ => 0,
        });
        size_of::<Program>() + self.instructions.capacity() * Program::BYTES_PER_INSTRUCTION + held.sum::<usize>()
    }

    pub fn new(mut instructions: Vec<Instruction>, groups: usize, registers: usize, is_text: bool) -> Program {
        let mut openers = vec![Openers::ANY; instructions.len()];
        // The first pass knows nothing of what follows a backward jump.
        for index in (0..instructions.len()).rev().cycle().take(2 * instructions.len()) {
            openers[index] = openers_of(&instructions, index, &openers, is_text);
        }
        for (instruction, following) in instructions.iter_mut().zip(&openers[1..]) {
            if let Instruction::Repeat { set, appetite: appetite @ Appetite::Greedy, .. } = instruction
                && !Openers::of_set(set, is_text).overlaps(*following)
            {
                *appetite = Appetite::Possessive;
            }
        }
        let first = instructions.iter().find(|instruction| !matches!(instruction, Instruction::Mark(_)));
        let is_anchored = matches!(first, Some(Instruction::At(Anchor::Start)));
        let prefix = match first {
            Some(Instruction::Literal(bytes)) => Some(Finder::new(bytes).into_owned()),
            _ => None,
        };
        Program { instructions, openers, groups, registers, prefix, is_anchored, shortest: 0 }
    }

    pub fn last_group_register(&self) -> usize {
        2 * self.groups
    }
}

fn openers_of(instructions: &[Instruction], index: usize, known: &[Openers], is_text: bool) -> Openers {
    let next = || known[index + 1];
    match &instructions[index] {
        Instruction::Fail => Openers::NONE,
        Instruction::Literal(bytes) => Openers::of(bytes.first().copied()),
        Instruction::Repeat { set, fewest: 0, .. } => Openers::of_set(set, is_text).or(next()),
        Instruction::Character(set) | Instruction::Repeat { set, .. } => Openers::of_set(set, is_text),
        Instruction::StartLoop(_) if matches!(instructions[index + 1], Instruction::Loop { fewest: 1.., .. }) => {
            known[index + 2]
        }
        Instruction::At(_) | Instruction::Mark(_) | Instruction::StartLoop(_) | Instruction::Enter(_) => next(),
        Instruction::Jump(target) => known[*target],
        Instruction::Either(other)
        | Instruction::IfMatched { otherwise: other, .. }
        | Instruction::Loop { exit: other, .. } => next().or(known[*other]),
        // Reaching the end of an atomic part matters even if what follows it then fails.
        Instruction::Commit { .. } | Instruction::Refute(_) => Openers::ANY,
        Instruction::Succeed | Instruction::Again(..) | Instruction::Back(_) => Openers::ANY,
    }
}
