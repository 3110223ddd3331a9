//! The ways out of a frame: `return` from the root or from an inlined call, and `yield`.

use pyweft_compiler::bytecode::{Instr, Operand, Reg, Source, flags};
use pyweft_profile::{Cause, Ending, Kinds, words};

use super::state::{Held, Hold, Memory};
use super::{Emit, Translator};

/// A return with more variables than this to drop has a helper do that.
const MOST_INLINE_DROPS: usize = 6;

impl Translator<'_> {
    /// Leaves to the interpreter if ending the innermost frame takes more than dropping what it holds.
    fn expect_plain_frame(&mut self) {
        let (base, offset) = self.address_of_frame(self.level());
        let object = self.e.load(base, offset + self.layout.frame_object);
        let flags = self.e.load_byte(base, offset + self.layout.frame_flags);
        let extras = self.e.or(object, flags);
        let is_plain = self.e.is_zero(extras);
        self.exit_unless(is_plain, Cause::Handover);
    }

    /// Nothing else can see the frame, so even a variable's value can be moved out.
    fn take_result(&mut self, operand: Operand) -> Held {
        match operand.source() {
            Source::Keep(register) => self.take(register),
            _ => self.consume(operand),
        }
    }

    pub(super) fn return_value(&mut self, operand: Operand) -> Emit {
        let (body, level) = (self.body(), self.level());
        if body.code().flags & (flags::RESUMABLE | flags::OPTIMIZED) != flags::OPTIMIZED {
            return self.miss();
        }
        let Some(to) = self.activation().to else { return self.return_from_root(operand) };
        let value = self.read(operand);
        let value =
            self.expect(value, if let Ending::Initializer(_) = to.ending { Kinds::NONE } else { Kinds::PRESENT })?;
        if matches!(to.ending, Ending::Operator) && value.shape.kinds.meets(Kinds::of(words::NOT_IMPLEMENTED)) {
            let has_declined = self.e.equals(value.bits(), words::NOT_IMPLEMENTED);
            self.guard(!has_declined)?;
        }
        let is_for_variable = usize::from(to.result) < self.activations[level - 1].body.code().locals.len();
        if is_for_variable && value.hold == Hold::Unboxed {
            self.expect_value(value)?;
        }
        let is_pushed = self.state.frames[level].is_pushed;
        if is_pushed {
            self.expect_plain_frame();
        }
        let result = self.take_result(operand);
        for index in (0..body.code().locals.len()).rev().chain([self.function_index(level)]) {
            if matches!(self.state.frames[level].registers[index].value.hold, Hold::Owned | Hold::Fragile) {
                let value = self.load_register(level, index);
                self.dropping.push(value);
            }
        }
        if is_pushed {
            self.set_running(level - 1, -1);
        }
        self.state.frames.pop();
        let finished = self.activations.pop().expect("an inlined call has an activation");
        let result = match (to.ending, self.body().code().instructions[self.position() as usize]) {
            (Ending::Initializer(instance), _) => self.take(Reg(instance)),
            (Ending::Operator, Instr::Binary { left, right, .. } | Instr::InPlace { left, right, .. }) => {
                self.spend(&[right, left]);
                result
            }
            _ => result,
        };
        let outcome = self.produce(Reg(to.result), result);
        self.activations.push(finished);
        outcome
    }

    fn return_from_root(&mut self, operand: Operand) -> Emit {
        self.read_word(operand)?;
        self.expect_plain_frame();
        let result = self.take_result(operand);
        let result = self.owned(result).bits();
        let count = self.body().code().locals.len();
        // Variables are dropped last first. One that comes after an owner must outlive it, as in the interpreter.
        let holds = |hold: Hold, this: &Self, index: usize| this.state.frames[0].registers[index].value.hold == hold;
        for index in 0..(0..count).rfind(|index| holds(Hold::Owned, self, *index)).unwrap_or(0) {
            if holds(Hold::Fragile, self, index) {
                self.own_register(0, index);
            }
        }
        let owners: Vec<usize> = (0..count).rev().filter(|index| holds(Hold::Owned, self, *index)).collect();
        if owners.len() <= MOST_INLINE_DROPS {
            for index in owners {
                let value = self.load_register(0, index);
                self.decrement(value, |_| ());
            }
        } else {
            for index in 0..count {
                let (register, (base, offset)) =
                    (self.state.frames[0].registers[index], self.address_of_register(0, index));
                match (register.memory, register.value.hold) {
                    (_, Hold::Owned) => self.write_back(0, index),
                    (Memory::Dangling, _) => self.e.store(base, offset, words::EMPTY),
                    _ => {}
                }
            }
            let first = self.e.add(self.root, self.layout.frame_size);
            self.e.call(self.helpers.release_registers, &[first, (count as u64).into()]);
        }
        self.e.return_word(result);
        self.attempt.has_succeeded = true;
        Ok(())
    }

    /// Whoever has called the machine code suspends the frame.
    pub(super) fn yield_value(&mut self, operand: Operand) -> Emit {
        if self.level() > 0 {
            return self.miss();
        }
        self.read_word(operand)?;
        let value = self.consume(operand);
        let value = self.owned(value).bits();
        self.escape();
        self.e.return_word(value);
        self.attempt.has_succeeded = true;
        Ok(())
    }
}
