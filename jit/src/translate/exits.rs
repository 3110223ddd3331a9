//! Exits: the ways back to the interpreter.
//!
//! An exit only spills the values that the frames lack. A table tells the interpreter how to make the frames whole.

use std::sync::Arc;

use cranelift_codegen::ir::Block;
use cranelift_codegen::ir::types::I64;
use pyweft_compiler::bytecode::Reg;
use pyweft_profile::{Cause, Exit, Helpers, Source, Step, words};

use super::state::{Edge, Held, Hold, Memory};
use super::{Emit, Translator};
use crate::emitter::{Emitter, Test, Word};

/// The blocks that every way out ends in.
pub struct Tails {
    /// Takes an `Exit`'s address.
    exit: Block,
    /// For when the frames are whole already, as after an escape.
    leave: Block,
}

impl Tails {
    pub fn new(e: &mut Emitter, helpers: &Helpers, thread: Word, root: Word) -> Tails {
        let (exit, leave) = (e.new_cold_block(), e.new_cold_block());
        let address = e.add_parameter(exit, I64);
        e.in_block(exit, |e| {
            let values = e.address_of_spilled();
            let zero = e.call(helpers.exit, &[thread, address.into(), values, root]);
            e.return_word(zero);
        });
        e.in_block(leave, |e| e.return_word(0));
        Tails { exit, leave }
    }
}

/// Says where the interpreter finds the value, and adds it to `spilled` if need be.
fn source_of(value: Held, spilled: &mut Vec<Word>) -> Source {
    let (is_owned, index) = (!value.is_borrowed(), spilled.len() as u16);
    match (value.word, value.float) {
        (Some(Word::Const(word)), _) => Source::Constant { word, is_owned },
        (None, Some(number)) => {
            spilled.push(number.into());
            Source::Float(index)
        }
        _ => {
            spilled.push(value.bits());
            Source::Stored { index, is_owned }
        }
    }
}

impl Translator<'_> {
    fn end_with(&mut self, steps: Vec<Step>, spilled: &[Word], cause: Cause) {
        let exit = Arc::new(Exit { steps: steps.into(), cause, version: self.options.version, hits: 0.into() });
        self.e.spill(spilled);
        self.e.jump(self.tails.exit, &[Word::Const(Arc::as_ptr(&exit).expose_provenance() as u64)]);
        self.exits.push(exit);
    }

    /// Ends the current block with an exit at the current instruction. `last` is what its last step stores.
    fn exit_storing(&mut self, cause: Cause, last: Option<(Reg, Held)>) {
        let (mut steps, mut spilled) = (Vec::new(), Vec::new());
        for (frame, activation) in self.state.frames.iter().zip(&self.activations).skip(self.state.pushed_count() - 1) {
            let (function, registers) = frame.registers.split_last().expect("a frame has a function");
            if !frame.is_pushed {
                let (code, function) = (activation.body.profile.code.word, source_of(function.value, &mut spilled));
                steps.push(Step::Push { code, function, to: activation.to.expect("only inlined calls have exits") });
            }
            for (index, register) in (0..).zip(registers).filter(|(_, register)| register.memory != Memory::Current) {
                if frame.is_pushed || register.value.word != Some(words::EMPTY.into()) {
                    steps.push(Step::Write(index, source_of(register.value, &mut spilled)));
                }
            }
            steps.push(Step::Position(activation.position));
        }
        steps.extend(last.map(|(register, value)| Step::Replace(register.0, source_of(value, &mut spilled))));
        self.end_with(steps, &spilled, cause);
    }

    /// Ends the current block with an exit at the current instruction.
    pub(super) fn exit(&mut self, cause: Cause) {
        self.e.function.layout.set_cold(self.e.block);
        self.exit_storing(cause, None);
    }

    pub(super) fn exit_from(&mut self, edges: Vec<Edge>, cause: Cause) {
        for edge in edges {
            (self.e.block, self.state) = (edge.block, edge.state);
            self.exit(cause);
        }
    }

    /// Has `ending` end a block of its own, which is taken unless the test holds.
    fn unless(&mut self, test: Test, ending: impl FnOnce(&mut Self)) {
        if !matches!(test, Test::Known(true)) {
            let failed = self.e.new_cold_block();
            self.e.jump_if(!test, failed, &[]);
            let passed = std::mem::replace(&mut self.e.block, failed);
            ending(self);
            self.e.block = passed;
        }
    }

    pub(super) fn exit_unless(&mut self, test: Test, cause: Cause) {
        self.unless(test, |this| this.exit(cause));
    }

    /// Ends the current block with an exit from code that has not started.
    pub(super) fn refuse(&mut self, cause: Cause) {
        self.e.function.layout.set_cold(self.e.block);
        self.end_with(Vec::new(), &[], cause);
    }

    pub(super) fn refuse_unless(&mut self, test: Test, cause: Cause) {
        self.unless(test, |this| this.refuse(cause));
    }

    /// Returns to the interpreter just after an escape, if the test holds.
    pub(super) fn leave_if(&mut self, test: Test) {
        self.e.jump_if(test, self.tails.leave, &[]);
    }

    pub(super) fn leave(&mut self) {
        self.e.jump(self.tails.leave, &[]);
    }

    /// Leaves if a helper's answer after an escape is zero.
    pub(super) fn leave_if_zero(&mut self, answer: Word) {
        let is_zero = self.e.is_zero(answer);
        self.leave_if(is_zero);
    }

    /// Ends an instruction that has escaped, and has a result for `to` if that is given.
    ///
    /// The escape may have queued a finaliser, set a hook, written a variable or started a thread. This looks before it
    /// touches `to`, whose shape may no longer be true.
    pub(super) fn resume_at(&mut self, next: u32, result: Option<(Reg, Held)>) -> Emit {
        let layout = self.layout;
        let mut news = self.e.load_byte(self.thread, layout.thread_has_cleanup);
        if let Some(flag) = self.options.is_threaded_flag {
            let is_threaded = self.e.load_byte(flag.into(), 0);
            news = self.e.or(news, is_threaded);
        }
        for level in 0..=self.level() {
            let (base, offset) = self.address_of_frame(level);
            let flags = self.e.load_byte(base, offset + layout.frame_flags);
            let is_disturbed = self.e.and(flags, u64::from(layout.disturbed_flag));
            news = self.e.or(news, is_disturbed);
        }
        let is_quiet = self.e.is_zero(news);
        self.unless(is_quiet, |this| this.exit_storing(Cause::Attention(next), result));
        if let Some((to, value)) = result {
            debug_assert!(value.hold <= Hold::Owned);
            self.set(to, value);
        }
        self.go_to(next)
    }
}
