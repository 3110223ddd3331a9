//! Turns the numbers that `re` compiled into a [`Program`]. Any numbers at all give a sound program or an error.

use pyweft_objects::prelude::*;

use super::MAX_REPEAT;
use super::characters::{CharacterSet, Fold, Member, is_ascii_word, is_unicode_word};
use super::program::{Anchor, Appetite, Instruction, Program};

/// The operations, as `re._constants` numbers them.
mod op {
    pub const FAILURE: u32 = 0;
    pub const SUCCESS: u32 = 1;
    pub const ANY: u32 = 2;
    pub const ANY_ALL: u32 = 3;
    pub const ASSERT: u32 = 4;
    pub const ASSERT_NOT: u32 = 5;
    pub const AT: u32 = 6;
    pub const BRANCH: u32 = 7;
    pub const CATEGORY: u32 = 8;
    pub const CHARSET: u32 = 9;
    pub const BIGCHARSET: u32 = 10;
    pub const GROUPREF: u32 = 11;
    pub const GROUPREF_EXISTS: u32 = 12;
    pub const IN: u32 = 13;
    pub const INFO: u32 = 14;
    pub const JUMP: u32 = 15;
    pub const LITERAL: u32 = 16;
    pub const MARK: u32 = 17;
    pub const MAX_UNTIL: u32 = 18;
    pub const MIN_UNTIL: u32 = 19;
    pub const NOT_LITERAL: u32 = 20;
    pub const NEGATE: u32 = 21;
    pub const RANGE: u32 = 22;
    pub const REPEAT: u32 = 23;
    pub const REPEAT_ONE: u32 = 24;
    pub const MIN_REPEAT_ONE: u32 = 26;
    pub const ATOMIC_GROUP: u32 = 27;
    pub const POSSESSIVE_REPEAT: u32 = 28;
    pub const POSSESSIVE_REPEAT_ONE: u32 = 29;
    /// From here come `GROUPREF`, `IN`, `LITERAL` and `NOT_LITERAL` for each way of ignoring case.
    pub const FIRST_CASELESS: u32 = 30;
    pub const RANGE_UNI_IGNORE: u32 = 42;
}

const ANCHORS: [Anchor; 12] = [
    Anchor::Start,
    Anchor::LineStart,
    Anchor::Start,
    Anchor::Boundary(is_ascii_word, true),
    Anchor::Boundary(is_ascii_word, false),
    Anchor::LastLineEnd,
    Anchor::LineEnd,
    Anchor::End,
    Anchor::Boundary(is_ascii_word, true),
    Anchor::Boundary(is_ascii_word, false),
    Anchor::Boundary(is_unicode_word, true),
    Anchor::Boundary(is_unicode_word, false),
];

pub fn invalid() -> Raised {
    runtime_error("invalid SRE code")
}

/// The numbers not yet read.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a [u32]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> PyResult<&'a [u32]> {
        self.0.split_off(..count).ok_or_else(invalid)
    }

    fn word(&mut self) -> PyResult<u32> {
        Ok(self.take(1)?[0])
    }

    /// A length, which counts itself, and what it covers.
    fn block(&mut self) -> PyResult<Reader<'a>> {
        let len = (self.word()? as usize).wrapping_sub(1);
        self.take(len).map(Reader)
    }

    /// Without its last word, which must be `last`.
    fn ended_by(self, last: u32) -> PyResult<Reader<'a>> {
        self.0.strip_suffix(&[last]).map(Reader).ok_or_else(invalid)
    }

    /// Without the jump that it ends in, if it does and that goes no further than `following` words.
    fn before_jump(self, following: usize) -> Option<(Reader<'a>, usize)> {
        let [body @ .., op::JUMP, skip] = self.0 else { return None };
        (*skip as usize).checked_sub(1).filter(|skipped| *skipped <= following).map(|skipped| (Reader(body), skipped))
    }

    /// The next operation in its plain form, and how it ignores case.
    fn operation(&mut self) -> PyResult<(u32, Fold)> {
        Ok(match self.word()? {
            operation @ op::FIRST_CASELESS..op::RANGE_UNI_IGNORE => {
                let index = (operation - op::FIRST_CASELESS) as usize;
                let plain = [op::GROUPREF, op::IN, op::LITERAL, op::NOT_LITERAL][index % 4];
                (plain, [Fold::Ascii, Fold::Locale, Fold::Unicode][index / 4])
            }
            operation => (operation, Fold::None),
        })
    }

    fn bounds(&mut self) -> PyResult<(usize, usize)> {
        match (self.word()?, self.word()?) {
            (fewest, MAX_REPEAT) => Ok((fewest as usize, usize::MAX)),
            (fewest, most) if fewest <= most => Ok((fewest as usize, most as usize)),
            _ => Err(invalid()),
        }
    }

    fn category(&mut self) -> PyResult<Member> {
        Member::category(self.word()?).ok_or_else(invalid)
    }

    /// The operands of an operation that matches one character.
    fn character(&mut self, operation: u32, fold: Fold) -> PyResult<Box<CharacterSet>> {
        let only = |code: u32| vec![Member::Range(code, code)];
        Ok(match operation {
            op::FAILURE | op::ANY_ALL => CharacterSet::new(Vec::new(), operation == op::ANY_ALL, fold),
            op::ANY => CharacterSet::new(only('\n'.into()), true, fold),
            op::CATEGORY => CharacterSet::new(vec![self.category()?], false, fold),
            op::LITERAL | op::NOT_LITERAL if fold == Fold::Locale => {
                CharacterSet::new(only(fold.apply(self.word()?)), operation == op::NOT_LITERAL, Fold::Ascii)
            }
            op::LITERAL | op::NOT_LITERAL => CharacterSet::new(only(self.word()?), operation == op::NOT_LITERAL, fold),
            op::IN => self.block()?.ended_by(op::FAILURE)?.set(fold)?,
            _ => return Err(invalid()),
        })
    }

    fn set(mut self, fold: Fold) -> PyResult<Box<CharacterSet>> {
        let (mut members, mut is_negated) = (Vec::new(), false);
        while !self.0.is_empty() {
            match self.word()? {
                op::NEGATE => is_negated = !is_negated,
                op::LITERAL => members.push(self.word().map(|code| Member::Range(code, code))?),
                op::RANGE => members.push(Member::Range(self.word()?, self.word()?)),
                op::RANGE_UNI_IGNORE => members.push(Member::CaselessRange(self.word()?, self.word()?)),
                op::CATEGORY => members.push(self.category()?),
                op::CHARSET => members.push(Member::Bitmap(self.take(8)?.into())),
                op::BIGCHARSET => {
                    let bitmaps = self.word()? as usize;
                    let numbers = self.take(64)?.iter().flat_map(|word| word.to_ne_bytes()).collect();
                    members.push(Member::Blocks(numbers, self.take(8 * bitmaps)?.into()));
                }
                _ => return Err(invalid()),
            }
        }
        Ok(CharacterSet::new(members, is_negated, fold))
    }
}

struct Translator<'a> {
    instructions: Vec<Instruction>,
    groups: usize,
    registers: usize,
    is_text: bool,
    t: &'a mut Thread,
}

/// `is_text` says whether the subjects will be strings rather than bytes.
pub fn translate(code: &[u32], groups: usize, is_text: bool, t: &mut Thread) -> PyResult<Program> {
    let mut translator = Translator { instructions: Vec::new(), groups, registers: 2 * groups + 1, is_text, t };
    translator.sequence(Reader(code).ended_by(op::SUCCESS)?)?;
    translator.emit(Instruction::Succeed);
    let shortest = if let [op::INFO, _, _, fewest_characters, ..] = code { *fewest_characters as usize } else { 0 };
    Ok(Program { shortest, ..Program::new(translator.instructions, groups, translator.registers, is_text) })
}

impl Translator<'_> {
    fn emit(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    /// Points an earlier instruction at the next one.
    fn land(&mut self, jump: usize) {
        let here = self.instructions.len();
        if let Instruction::Jump(target)
        | Instruction::Either(target)
        | Instruction::IfMatched { otherwise: target, .. }
        | Instruction::Loop { exit: target, .. } = &mut self.instructions[jump]
        {
            *target = here;
        }
    }

    fn register_pair(&mut self) -> usize {
        self.registers += 2;
        self.registers - 2
    }

    fn sequence(&mut self, mut code: Reader<'_>) -> PyResult<()> {
        self.t.check_stack(" while compiling a regular expression")?;
        while !code.0.is_empty() {
            self.t.poll()?;
            self.item(&mut code)?;
        }
        Ok(())
    }

    fn item(&mut self, code: &mut Reader<'_>) -> PyResult<()> {
        let below = |number: u32, limit: usize| Some(number as usize).filter(|at| *at < limit).ok_or_else(invalid);
        let (operation, fold) = code.operation()?;
        let instruction = match operation {
            op::INFO => return code.block().map(drop),
            op::BRANCH => return self.branches(code),
            op::REPEAT | op::POSSESSIVE_REPEAT => return self.repetition(operation, code),
            op::ASSERT | op::ASSERT_NOT => return self.look_around(operation, code.block()?),
            op::GROUPREF_EXISTS => return self.conditional(below(code.word()?, self.groups)?, code),
            op::ATOMIC_GROUP => {
                let body = code.block()?.ended_by(op::SUCCESS)?;
                return self.atomic(false, |this| this.sequence(body));
            }
            op::FAILURE => Instruction::Fail,
            op::AT => Instruction::At(ANCHORS[below(code.word()?, ANCHORS.len())?]),
            op::MARK => Instruction::Mark(below(code.word()?, 2 * self.groups)?),
            op::GROUPREF => Instruction::Again(below(code.word()?, self.groups)?, fold),
            op::LITERAL if fold == Fold::None => self.literal(code)?,
            op::REPEAT_ONE | op::MIN_REPEAT_ONE | op::POSSESSIVE_REPEAT_ONE => {
                let mut body = code.block()?.ended_by(op::SUCCESS)?;
                let ((fewest, most), (unit, fold)) = (body.bounds()?, body.operation()?);
                let appetite = match operation {
                    op::REPEAT_ONE => Appetite::Greedy,
                    op::MIN_REPEAT_ONE => Appetite::Lazy,
                    _ => Appetite::Possessive,
                };
                Instruction::Repeat { set: body.character(unit, fold)?, fewest, most, appetite }
            }
            _ => Instruction::Character(code.character(operation, fold)?),
        };
        self.emit(instruction);
        Ok(())
    }

    /// A run of literals, encoded as the subject is.
    fn literal(&self, code: &mut Reader<'_>) -> PyResult<Instruction> {
        let mut codes = vec![code.word()?];
        while let [op::LITERAL, next, rest @ ..] = code.0 {
            codes.push(*next);
            code.0 = rest;
        }
        let bytes = match self.is_text {
            true if codes.iter().any(|code| *code > char::MAX as u32) => None,
            true => Some(TextBuf::from_iter(codes).as_text().as_bytes().to_vec()),
            false => codes.into_iter().map(|code| u8::try_from(code).ok()).collect(),
        };
        Ok(bytes.filter(|bytes| !bytes.is_empty()).map_or(Instruction::Fail, Instruction::Literal))
    }

    fn branches(&mut self, code: &mut Reader<'_>) -> PyResult<()> {
        let mut exits = Vec::new();
        loop {
            let (body, _) = code.block()?.before_jump(usize::MAX).ok_or_else(invalid)?;
            if let [op::FAILURE, rest @ ..] = code.0 {
                code.0 = rest;
                self.sequence(body)?;
                break;
            }
            let either = self.emit(Instruction::Either(0));
            self.sequence(body)?;
            exits.push(self.emit(Instruction::Jump(0)));
            self.land(either);
        }
        exits.into_iter().for_each(|exit| self.land(exit));
        Ok(())
    }

    fn conditional(&mut self, group: usize, code: &mut Reader<'_>) -> PyResult<()> {
        let len = (code.word()? as usize).wrapping_sub(2);
        let mut then = Reader(code.take(len)?);
        let test = self.emit(Instruction::IfMatched { group, otherwise: 0 });
        // An operand can look like a jump, so only reading up to it tells whether there is a second part.
        self.t.check_stack(" while compiling a regular expression")?;
        while !matches!(then.0, [] | [op::JUMP, _]) {
            self.item(&mut then)?;
        }
        let Some((_, other_len)) = then.before_jump(code.0.len()) else {
            self.land(test);
            return if then.0.is_empty() { Ok(()) } else { Err(invalid()) };
        };
        let exit = self.emit(Instruction::Jump(0));
        self.land(test);
        self.sequence(Reader(code.take(other_len)?))?;
        self.land(exit);
        Ok(())
    }

    fn atomic(&mut self, rewinds: bool, body: impl FnOnce(&mut Self) -> PyResult<()>) -> PyResult<()> {
        let register = self.register_pair();
        self.emit(Instruction::Enter(register));
        body(self)?;
        self.emit(Instruction::Commit { register, rewinds });
        Ok(())
    }

    fn look_around(&mut self, operation: u32, mut code: Reader<'_>) -> PyResult<()> {
        let (distance, body) = (code.word()? as usize, code.ended_by(op::SUCCESS)?);
        let look = |this: &mut Self| {
            if distance > 0 {
                this.emit(Instruction::Back(distance));
            }
            this.sequence(body)
        };
        if operation == op::ASSERT {
            return self.atomic(true, look);
        }
        let register = self.register_pair();
        self.emit(Instruction::Enter(register));
        let either = self.emit(Instruction::Either(0));
        look(self)?;
        self.emit(Instruction::Refute(register));
        self.land(either);
        Ok(())
    }

    fn repetition(&mut self, operation: u32, code: &mut Reader<'_>) -> PyResult<()> {
        let mut body = code.block()?;
        let bounds = body.bounds()?;
        match (operation, code.word()?) {
            (op::REPEAT, op::MAX_UNTIL) if bounds == (0, 1) => {
                let either = self.emit(Instruction::Either(0));
                self.sequence(body).map(|()| self.land(either))
            }
            (op::REPEAT, end @ (op::MAX_UNTIL | op::MIN_UNTIL)) => {
                self.repeat(bounds, end == op::MIN_UNTIL, |this| this.sequence(body))
            }
            (op::POSSESSIVE_REPEAT, op::SUCCESS) => self.atomic(false, |this| {
                this.repeat(bounds, false, |this| this.atomic(false, |this| this.sequence(body)))
            }),
            _ => Err(invalid()),
        }
    }

    fn repeat(
        &mut self,
        (fewest, most): (usize, usize),
        is_lazy: bool,
        body: impl FnOnce(&mut Self) -> PyResult<()>,
    ) -> PyResult<()> {
        let register = self.register_pair();
        self.emit(Instruction::StartLoop(register));
        let head = self.emit(Instruction::Loop { register, fewest, most, is_lazy, exit: 0 });
        body(self)?;
        self.emit(Instruction::Jump(head));
        self.land(head);
        Ok(())
    }
}
