//! Operators, subscripts and loops on objects of any class. Each is an escape straight to the object's protocol, which
//! costs less than one to the instruction's form.

use pyweft_compiler::bytecode::{BinaryOp, CompareOp, Instr, Label, Operand, Reg, UnaryOp};
use pyweft_profile::{Kinds, Shape, Site, words};

use super::general::span_at;
use super::state::{Held, Hold};
use super::{Emit, Translator};
use crate::emitter::Word;

impl Translator<'_> {
    /// Ends the current block, with a miss if only the instruction's form will do.
    pub(super) fn by_protocol(&mut self, instruction: Instr, site: &Site) -> Emit {
        let helpers = self.helpers;
        let is_forward = instruction.target().is_none_or(|target| target.0 > self.position());
        let is_fused = span_at(self.body().code(), self.position() as usize) > 1;
        match instruction {
            _ if !is_forward || is_fused => self.miss(),
            Instr::Binary { op, to, left, right } | Instr::InPlace { op, to, left, right } => {
                if op == BinaryOp::Add {
                    self.expect_no_text(left, site)?;
                }
                let helper =
                    if matches!(instruction, Instr::Binary { .. }) { helpers.binary } else { helpers.in_place };
                self.operate(helper, &[left, right], op as u64, Some(to))
            }
            Instr::GetItem { to, object, key } => self.operate(helpers.get_item, &[object, key], 0, Some(to)),
            Instr::SetItem { object, key, value } => self.operate(helpers.put_item, &[object, key, value], 0, None),
            Instr::DeleteItem { object, key } => self.operate(helpers.delete_item, &[object, key], 0, None),
            Instr::GetSlice { to, object, start, stop } => {
                self.operate(helpers.get_slice, &[object, start, stop], 0, Some(to))
            }
            Instr::Compare { op: CompareOp::Is | CompareOp::IsNot, .. }
            | Instr::JumpIfCompare { op: CompareOp::Is | CompareOp::IsNot, .. } => self.miss(),
            Instr::Compare { op, to, left, right } => self.operate(helpers.relate, &[left, right], op as u64, Some(to)),
            Instr::JumpIfCompare { op, left, right, when, target } => {
                let truth = self.call_protocol(helpers.satisfies, &[left, right], op as u64)?;
                self.resume_by(truth, when, target)
            }
            Instr::JumpIf { value, when, target } => {
                let truth = self.call_protocol(helpers.has_truth, &[value], 1)?;
                self.resume_by(truth, when, target)
            }
            Instr::Unary { op: UnaryOp::Not, to, value } => {
                let answer = self.call_protocol(helpers.has_truth, &[value], 0)?;
                self.resume_at(self.position() + 1, Some((to, Held::inline(answer, Kinds::BOOL))))
            }
            Instr::GetIter { to, iterable } => self.operate(helpers.get_iterator, &[iterable], 0, Some(to)),
            Instr::BeginLoop { to, cursor, iterable } => {
                self.read_word(iterable)?;
                self.set(cursor, Held::empty());
                self.run_drops(None);
                self.operate(helpers.get_iterator, &[iterable], 0, Some(to))
            }
            Instr::ForIter { to, iterator, cursor, exit } => {
                let (place, source) = (self.get(cursor), self.get(iterator));
                self.expect(place, Kinds::EMPTY)?;
                // The form steps a generator without using the machine stack.
                self.expect_other_than(source, self.classes.generator)?;
                self.advance(helpers.next_item, to, iterator, exit)
            }
            _ => self.miss(),
        }
    }

    /// Misses if the operand is a string, which only the form can grow in place.
    fn expect_no_text(&mut self, operand: Operand, site: &Site) -> Emit {
        let (value, text) = (self.read(operand), self.classes.text);
        match value.shape.may_be_object() {
            true if site.inputs[0].class == text => self.miss(),
            true => self.expect_other_than(value, text),
            false => Ok(()),
        }
    }

    /// Misses unless the value is an object whose class is not this native one.
    fn expect_other_than(&mut self, value: Held, class: u64) -> Emit {
        let object = self.expect(value, Kinds::OBJECT)?;
        let actual = self.class_of(object);
        let is_instance = self.e.equals(actual, class);
        self.guard(!is_instance)
    }

    /// Gives the operands to a helper, and leaves if that raises.
    fn call_protocol(&mut self, helper: usize, operands: &[Operand], detail: u64) -> Emit<Word> {
        operands.iter().try_for_each(|operand| self.read_word(*operand).map(drop))?;
        let mut arguments = vec![self.thread, detail.into()];
        for operand in operands {
            let value = self.consume(*operand);
            arguments.push(self.owned(value).bits());
        }
        self.escape();
        let result = self.e.call(helper, &arguments);
        self.leave_if_zero(result);
        Ok(result)
    }

    /// As `call_protocol`, and ends the instruction. Without `to`, the helper has no result.
    fn operate(&mut self, helper: usize, operands: &[Operand], detail: u64, to: Option<Reg>) -> Emit {
        let result = Held::new(self.call_protocol(helper, operands, detail)?, Shape::of(Kinds::PRESENT), Hold::Owned);
        self.resume_at(self.position() + 1, to.map(|to| (to, result)))
    }

    /// Ends an instruction that has escaped, and jumps if the bool `truth` is `when`.
    fn resume_by(&mut self, truth: Word, when: bool, target: Label) -> Emit {
        let (taken, jumps) = (self.e.new_block(), self.e.equals(truth, if when { words::TRUE } else { words::FALSE }));
        self.e.jump_if(jumps, taken, &[]);
        self.end_aside(taken, |this| this.resume_at(target.0, None));
        self.resume_at(self.position() + 1, None)
    }
}
