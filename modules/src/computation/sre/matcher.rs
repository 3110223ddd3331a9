//! The backtracking matcher. Its choices wait on a stack of its own, beside the records that undo changes to
//! registers, so no pattern or subject uses up the native stack. Positions are byte offsets.

use pyweft_objects::prelude::*;
use smallvec::SmallVec;

use super::characters::{CharacterSet, Fold};
use super::program::{Anchor, Appetite, Instruction, Program};

/// In a register, no position.
pub const UNSET: usize = usize::MAX;
/// Steps, or bytes scanned, between polls.
const FUEL: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Prefix,
    Whole,
    Search,
}

/// One attempt to find a match.
#[derive(Clone, Copy)]
pub struct Request {
    pub mode: Mode,
    pub start: usize,
    /// Refuses an empty match at `start`, where the previous one was.
    pub must_advance: bool,
}

#[derive(Clone)]
pub struct Captures {
    pub start: usize,
    pub end: usize,
    /// The ends of each group after the whole, and then the number of the last group closed.
    pub marks: SmallVec<[usize; 9]>,
}

impl Captures {
    pub fn span(&self, group: usize) -> Option<std::ops::Range<usize>> {
        if group == 0 { Some(self.start..self.end) } else { span_in(&self.marks, group - 1) }
    }

    pub fn last_group(&self) -> Option<usize> {
        self.marks.last().copied().filter(|group| *group != UNSET)
    }
}

fn span_in(registers: &[usize], group: usize) -> Option<std::ops::Range<usize>> {
    let (start, end) = (registers[2 * group], registers[2 * group + 1]);
    (start <= end && end != UNSET).then_some(start..end)
}

pub enum Halt {
    Raised(Raised),
    /// It is time to poll, and the matcher was given no thread.
    OutOfFuel,
}

impl From<Raised> for Halt {
    fn from(raised: Raised) -> Halt {
        Halt::Raised(raised)
    }
}

#[derive(Clone, Copy)]
pub enum Frame {
    Undo {
        register: u32,
        old: usize,
    },
    Resume {
        at: u32,
        position: usize,
    },
    /// The greedy `Repeat` before `at` has come to `position`, and can give back as far as `floor`.
    GiveBack {
        at: u32,
        position: usize,
        floor: usize,
    },
    /// The lazy `Repeat` at `at` can take `allowed` more.
    TakeMore {
        at: u32,
        position: usize,
        allowed: usize,
    },
    /// The lazy `Loop` at `at` can go round again.
    GoRound {
        at: u32,
        position: usize,
    },
}

pub struct Matcher<'a> {
    program: &'a Program,
    bytes: &'a [u8],
    /// Whether a character may take several bytes.
    is_wide: bool,
    registers: SmallVec<[usize; 24]>,
    stack: &'a mut Vec<Frame>,
    fuel: usize,
    /// No match starts before this, so a search that runs out of fuel can go on from here.
    pub searched_to: usize,
    thread: Option<&'a mut Thread>,
}

impl<'a> Matcher<'a> {
    /// `stack` is only scratch space.
    pub fn new(
        program: &'a Program,
        bytes: &'a [u8],
        is_wide: bool,
        stack: &'a mut Vec<Frame>,
        thread: Option<&'a mut Thread>,
    ) -> PyResult<Matcher<'a>> {
        memory::check(program.registers * size_of::<usize>())?;
        stack.clear();
        let registers = SmallVec::from_elem(UNSET, program.registers);
        Ok(Matcher { program, bytes, is_wide, registers, stack, fuel: FUEL, searched_to: 0, thread })
    }

    pub fn find(&mut self, request: Request) -> Result<Option<Captures>, Halt> {
        let (mut start, refused) = (request.start, if request.must_advance { request.start } else { UNSET });
        let is_search = request.mode == Mode::Search && !self.program.is_anchored;
        while start + self.program.shortest <= self.bytes.len() {
            if is_search {
                let Some(candidate) = self.next_candidate(start)? else { break };
                start = candidate;
            }
            if let Some(end) = self.run(start, request.mode == Mode::Whole, refused)? {
                let marks = SmallVec::from_slice(&self.registers[..=self.program.last_group_register()]);
                return Ok(Some(Captures { start, end, marks }));
            }
            match self.character_at(start) {
                Some((_, following)) if is_search => start = following,
                _ => break,
            }
        }
        Ok(None)
    }

    /// The first position from `start` on at which a match could begin.
    #[inline]
    fn next_candidate(&mut self, mut start: usize) -> Result<Option<usize>, Halt> {
        let (openers, len) = (&self.program.openers[0], self.bytes.len());
        while start < len {
            let stop = len.min(start + 16 * FUEL);
            let found = match &self.program.prefix {
                Some(prefix) => prefix.find(&self.bytes[start..len.min(stop + prefix.needle().len())]),
                None => self.bytes[start..stop].iter().position(|byte| openers.has(*byte)),
            };
            self.searched_to = found.map_or(stop, |offset| start + offset);
            self.spend(1 + found.unwrap_or(stop - start) / 16)?;
            match found {
                Some(offset) => return Ok(Some(start + offset)),
                None => start = stop,
            }
        }
        Ok(openers.admit(self.bytes, len).then_some(len))
    }

    #[inline(always)]
    fn spend(&mut self, work: usize) -> Result<(), Halt> {
        self.fuel = self.fuel.saturating_sub(work);
        if self.fuel == 0 {
            self.fuel = FUEL;
            self.thread.as_mut().ok_or(Halt::OutOfFuel)?.poll()?;
        }
        Ok(())
    }

    /// The character, and the position after it.
    #[inline(always)]
    fn character_at(&self, position: usize) -> Option<(u32, usize)> {
        let byte = *self.bytes.get(position)?;
        if byte < 0x80 || !self.is_wide {
            return Some((byte.into(), position + 1));
        }
        let mut characters = Text::from_encoded(&self.bytes[position..]).chars();
        Some((characters.next()?, self.bytes.len() - characters.as_text().as_bytes().len()))
    }

    #[inline(always)]
    fn before(&self, position: usize) -> Option<usize> {
        if self.is_wide {
            self.bytes[..position].iter().rposition(|byte| byte & 0xc0 != 0x80)
        } else {
            position.checked_sub(1)
        }
    }

    #[inline(always)]
    fn step_in(&self, set: &CharacterSet, position: usize) -> Option<usize> {
        self.character_at(position).filter(|(code, _)| set.contains(*code)).map(|(_, following)| following)
    }

    /// Takes at most `most` characters of the set. Gives the position after them, and their number.
    #[inline(always)]
    fn scan(&mut self, set: &CharacterSet, mut position: usize, most: usize) -> Result<(usize, usize), Halt> {
        let mut count = 0;
        while count < most {
            let wanted = (most - count).min(FUEL);
            let mut taken = 0;
            if self.is_wide {
                while taken < wanted
                    && let Some(following) = self.step_in(set, position)
                {
                    (position, taken) = (following, taken + 1);
                }
            } else {
                let ahead = &self.bytes[position..self.bytes.len().min(position + wanted)];
                taken = ahead.iter().position(|byte| !set.table[usize::from(*byte)]).unwrap_or(ahead.len());
                position += taken;
            }
            count += taken;
            self.spend(taken)?;
            if taken < wanted {
                break;
            }
        }
        Ok((position, count))
    }

    #[inline]
    fn is_at(&self, anchor: Anchor, position: usize) -> bool {
        let (behind, ahead) = self.bytes.split_at(position);
        match anchor {
            Anchor::Start => behind.is_empty(),
            Anchor::LineStart => matches!(behind, [] | [.., b'\n']),
            Anchor::End => ahead.is_empty(),
            Anchor::LastLineEnd => matches!(ahead, [] | [b'\n']),
            Anchor::LineEnd => matches!(ahead, [] | [b'\n', ..]),
            Anchor::Boundary(is_word, is_wanted) => {
                let is_word_at = |at: usize| self.character_at(at).is_some_and(|(code, _)| is_word(code));
                (self.before(position).is_some_and(is_word_at) != is_word_at(position)) == is_wanted
            }
        }
    }

    /// The position after a second copy of what the group matched.
    fn again(&mut self, group: usize, fold: Fold, mut position: usize) -> Result<Option<usize>, Halt> {
        let Some(mut span) = span_in(&self.registers, group) else { return Ok(None) };
        while !span.is_empty() {
            self.spend(1)?;
            match (self.character_at(span.start), self.character_at(position)) {
                (Some(earlier), Some(later)) if fold.apply(earlier.0) == fold.apply(later.0) => {
                    (span.start, position) = (earlier.1, later.1);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(position))
    }

    #[inline(always)]
    fn push(&mut self, frame: Frame) -> Result<(), Halt> {
        Ok(memory::push(self.stack, frame)?)
    }

    #[inline(always)]
    fn assign(&mut self, register: usize, value: usize) -> Result<(), Halt> {
        let old = std::mem::replace(&mut self.registers[register], value);
        if old == value { Ok(()) } else { self.push(Frame::Undo { register: register as u32, old }) }
    }

    #[inline(always)]
    fn could_match(&self, at: usize, position: usize) -> bool {
        self.program.openers[at].admit(self.bytes, position)
    }

    /// Keeps a way on for later, unless it is hopeless.
    #[inline(always)]
    fn offer(&mut self, at: usize, position: usize) -> Result<(), Halt> {
        if self.could_match(at, position) { self.push(Frame::Resume { at: at as u32, position }) } else { Ok(()) }
    }

    /// Starts an optional round of a loop, if it may have one. A round that consumed nothing is the last.
    #[inline(always)]
    fn begin_round(&mut self, at: usize, position: usize, keeps_exit: bool) -> Result<bool, Halt> {
        let Instruction::Loop { register, most, exit, .. } = self.program.instructions[at] else { return Ok(false) };
        let count = self.registers[register];
        if count >= most || self.registers[register + 1] == position || !self.could_match(at + 1, position) {
            return Ok(false);
        }
        if keeps_exit {
            self.offer(exit, position)?;
        }
        // Without an upper bound, the rounds past the lower one need no counting.
        self.assign(register, count + usize::from(most != usize::MAX))?;
        self.assign(register + 1, position).map(|()| true)
    }

    /// The end of a match that starts at `position`. If there is none, the registers are as they were.
    fn run(&mut self, mut position: usize, is_whole: bool, refused_end: usize) -> Result<Option<usize>, Halt> {
        let (instructions, mut at) = (&self.program.instructions[..], 0);
        loop {
            let mut next = at + 1;
            let advanced = match instructions[at] {
                Instruction::Succeed if position == refused_end || (is_whole && position != self.bytes.len()) => None,
                Instruction::Succeed => return Ok(Some(position)),
                Instruction::Fail => None,
                Instruction::Literal(ref literal) => {
                    let (ahead, end) = (&self.bytes[position..], position + literal.len());
                    (ahead.len() >= literal.len() && literal.iter().zip(ahead).all(|(left, right)| left == right))
                        .then_some(end)
                }
                Instruction::Character(ref set) => self.step_in(set, position),
                Instruction::Repeat { ref set, fewest, most, appetite } => {
                    self.repeat(at, set, fewest..most, appetite, position)?
                }
                Instruction::At(anchor) => self.is_at(anchor, position).then_some(position),
                Instruction::Mark(register) => {
                    self.assign(register, position)?;
                    if register % 2 == 1 {
                        self.assign(self.program.last_group_register(), register / 2 + 1)?;
                    }
                    Some(position)
                }
                Instruction::Again(group, fold) => self.again(group, fold, position)?,
                Instruction::Back(distance) if !self.is_wide || distance > position => position.checked_sub(distance),
                Instruction::Back(distance) => {
                    self.spend(distance)?;
                    (0..distance).try_fold(position, |position, _| self.before(position))
                }
                Instruction::Refute(register) => {
                    for frame in self.stack.drain(self.registers[register]..).rev() {
                        if let Frame::Undo { register, old } = frame {
                            self.registers[register as usize] = old;
                        }
                    }
                    None
                }
                Instruction::Commit { register, rewinds } => {
                    self.forget_choices(self.registers[register]);
                    Some(if rewinds { self.registers[register + 1] } else { position })
                }
                ref control => {
                    next = self.choose(control, at, position)?;
                    Some(position)
                }
            };
            (at, position) = match advanced {
                Some(position) => (next, position),
                None => match self.backtrack()? {
                    Some(resumed) => resumed,
                    None => return Ok(None),
                },
            };
        }
    }

    /// Runs an instruction that neither fails nor moves, and gives the next one.
    #[inline(always)]
    fn choose(&mut self, instruction: &Instruction, at: usize, position: usize) -> Result<usize, Halt> {
        match *instruction {
            Instruction::Jump(target) => return Ok(target),
            Instruction::IfMatched { group, otherwise } if span_in(&self.registers, group).is_none() => {
                return Ok(otherwise);
            }
            Instruction::Either(alternative) if !self.could_match(at + 1, position) => return Ok(alternative),
            Instruction::Either(alternative) => self.offer(alternative, position)?,
            Instruction::Enter(register) => {
                (self.registers[register], self.registers[register + 1]) = (self.stack.len(), position);
            }
            Instruction::StartLoop(register) => {
                self.assign(register, 0)?;
                self.assign(register + 1, UNSET)?;
            }
            Instruction::Loop { register, fewest, is_lazy, exit, .. } => {
                self.spend(4)?;
                if self.registers[register] < fewest {
                    self.assign(register, self.registers[register] + 1)?;
                } else if is_lazy {
                    self.push(Frame::GoRound { at: at as u32, position })?;
                    return Ok(exit);
                } else if !self.begin_round(at, position, true)? {
                    return Ok(exit);
                }
            }
            _ => {}
        }
        Ok(at + 1)
    }

    #[inline(always)]
    fn repeat(
        &mut self,
        at: usize,
        set: &CharacterSet,
        bounds: std::ops::Range<usize>,
        appetite: Appetite,
        position: usize,
    ) -> Result<Option<usize>, Halt> {
        let (floor, count) = self.scan(set, position, bounds.start)?;
        if count < bounds.start {
            return Ok(None);
        }
        if appetite == Appetite::Lazy {
            self.push(Frame::TakeMore { at: at as u32, position: floor, allowed: bounds.len() })?;
            return Ok(Some(floor));
        }
        let (position, _) = self.scan(set, floor, bounds.len())?;
        if appetite == Appetite::Greedy && position > floor {
            self.push(Frame::GiveBack { at: at as u32 + 1, position, floor })?;
        }
        Ok(Some(position))
    }

    fn forget_choices(&mut self, height: usize) {
        let mut kept = height;
        for index in height..self.stack.len() {
            if let undo @ Frame::Undo { .. } = self.stack[index] {
                self.stack[kept] = undo;
                kept += 1;
            }
        }
        self.stack.truncate(kept);
    }

    /// Goes back to the latest choice that has another way, and gives its instruction and position.
    #[inline(always)]
    fn backtrack(&mut self) -> Result<Option<(usize, usize)>, Halt> {
        while let Some(frame) = self.stack.pop() {
            self.spend(4)?;
            match frame {
                Frame::Undo { register, old } => self.registers[register as usize] = old,
                Frame::Resume { at, position } => return Ok(Some((at as usize, position))),
                Frame::GoRound { at, position } => {
                    if self.begin_round(at as usize, position, false)? {
                        return Ok(Some((at as usize + 1, position)));
                    }
                }
                Frame::GiveBack { at, mut position, floor } => {
                    while let Some(earlier) = self.before(position).filter(|earlier| *earlier >= floor) {
                        position = earlier;
                        if self.could_match(at as usize, position) {
                            self.stack.push(Frame::GiveBack { at, position, floor });
                            return Ok(Some((at as usize, position)));
                        }
                        self.spend(1)?;
                    }
                }
                Frame::TakeMore { at, mut position, mut allowed } => {
                    let Instruction::Repeat { set, .. } = &self.program.instructions[at as usize] else { continue };
                    while let Some(following) = self.step_in(set, position).filter(|_| allowed > 0) {
                        (position, allowed) = (following, allowed - 1);
                        if self.could_match(at as usize + 1, position) {
                            self.stack.push(Frame::TakeMore { at, position, allowed });
                            return Ok(Some((at as usize + 1, position)));
                        }
                        self.spend(1)?;
                    }
                }
            }
        }
        Ok(None)
    }
}
