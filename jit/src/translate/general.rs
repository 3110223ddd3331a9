//! Instructions with no fast path. Each is an escape to its form in the interpreter.

use pyweft_compiler::bytecode::{Code, Instr, Operand, Reg};
use pyweft_profile::{Cause, Kinds, Shape, StepPlan};

use super::Translator;
use super::state::Register;

/// How many instructions from `position` on the interpreter may run as one fused form.
pub(super) fn span_at(code: &Code, position: usize) -> usize {
    match code.instructions[position..] {
        [Instr::BuildSlice { to, .. }, Instr::GetItem { key: taken, .. } | Instr::SetItem { key: taken, .. }, ..]
        | [Instr::ForIter { to, .. }, Instr::Unpack { count: 2, value: taken, .. }, ..]
            if taken == Operand::take(to) =>
        {
            2
        }
        [Instr::LoadGlobal { name, .. }, Instr::Move { .. }, Instr::Call { count: 1, .. }, ..]
            if code.names[name.0 as usize] == "len" =>
        {
            3
        }
        _ => 1,
    }
}

impl Translator<'_> {
    /// Ends the current block by having the interpreter run the instruction.
    pub(super) fn general(&mut self, instruction: Instr) {
        let (body, level, position) = (self.body(), self.level(), self.position());
        if matches!(
            instruction,
            Instr::Return { .. }
                | Instr::Yield { .. }
                | Instr::Delegate { .. }
                | Instr::Jump { .. }
                | Instr::Loop { .. }
        ) {
            return self.exit(Cause::Handover);
        }
        let span = span_at(body.code(), position as usize);
        let plan = StepPlan { span: span as u8, frames: level as u8 + 1, is_alone: !self.is_threaded() };
        self.escape();
        let operation = self.address_of_operation(level, position);
        let next = self.e.call(self.helpers.step, &[self.thread, operation.into(), plan.pack().into()]);
        if !instruction.falls_through() {
            return self.leave();
        }
        if let Some(target) = instruction.target().filter(|target| target.0 != position + 1 || span > 1) {
            let (taken, has_jumped) =
                (self.e.new_block(), self.e.equals(next, self.address_of_operation(level, target.0)));
            self.e.jump_if(has_jumped, taken, &[]);
            self.end_aside(taken, |this| {
                this.note_effects(instruction, true);
                this.jump(target)
            });
        }
        let is_next = self.e.equals(next, self.address_of_operation(level, position + span as u32));
        self.leave_if(!is_next);
        body.code().instructions[position as usize..][..span].iter().for_each(|done| self.note_effects(*done, false));
        _ = self.go_to(position + span as u32);
    }

    /// Brings the state up to date with what the interpreter has done to the registers.
    fn note_effects(&mut self, instruction: Instr, has_jumped: bool) {
        instruction.taken().into_iter().for_each(|taken| *self.register(taken) = Register::dead());
        let mut replace = |register: Reg, kinds| *self.register(register) = Register::in_frame(Shape::of(kinds));
        // A `ForIter` whose exit is the next instruction has not written its result, so this does not promise one.
        let is_sure = !matches!(instruction, Instr::ForIter { .. }) && instruction.written_run().len() == 1;
        for written in instruction.written_run().filter(|_| !has_jumped) {
            replace(Reg(written as u16), if is_sure { Kinds::PRESENT } else { Kinds::ANY });
        }
        match instruction {
            Instr::ForIter { iterator, cursor, .. } => {
                replace(iterator, if has_jumped { Kinds::NON_OBJECT } else { Kinds::ANY });
                replace(cursor, Kinds::NON_OBJECT);
            }
            Instr::BeginLoop { cursor: emptied, .. } | Instr::DeleteLocal { variable: emptied } => {
                replace(emptied, Kinds::NON_OBJECT)
            }
            Instr::SplitGroup { rest, .. } => replace(rest, Kinds::ANY),
            _ => {}
        }
    }
}
