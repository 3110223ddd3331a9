//! Registers and who owns their values, and the ways in which an instruction ends.

use std::collections::VecDeque;

use cranelift_codegen::ir::Block;
use pyweft_compiler::bytecode::{Label, Operand, Reg, Source};
use pyweft_profile::{Cause, Kinds, words};

use super::state::{Edge, Held, Hold, Memory, Proof, Register};
use super::{Emit, Translator};
use crate::emitter::{Test, Word};

impl Translator<'_> {
    pub(super) fn register(&mut self, register: Reg) -> &mut Register {
        let level = self.level();
        &mut self.state.frames[level].registers[register.index()]
    }

    /// The value of a register of any frame, which is loaded if it is only in memory.
    pub(super) fn load_register(&mut self, level: usize, index: usize) -> Held {
        if !self.state.frames[level].registers[index].value.is_loaded() {
            let (base, offset) = self.address_of_register(level, index);
            self.state.frames[level].registers[index].value.word = Some(self.e.load(base, offset));
        }
        self.state.frames[level].registers[index].value
    }

    /// The register's value, which may be empty.
    pub(super) fn get(&mut self, register: Reg) -> Held {
        self.load_register(self.level(), register.index())
    }

    /// The operand's value, which may be empty.
    pub(super) fn read(&mut self, operand: Operand) -> Held {
        match operand.source() {
            Source::Keep(register) | Source::Take(register) => self.get(register),
            Source::Const(id) => {
                Held::known(self.activation().body.profile.code.constants[id.0 as usize], Hold::Lasting)
            }
        }
    }

    /// The operand's word. It misses if there is none.
    pub(super) fn read_word(&mut self, operand: Operand) -> Emit<Word> {
        let value = self.read(operand);
        self.expect_value(value).map(Held::bits)
    }

    /// Moves the value out of a register.
    pub(super) fn take(&mut self, register: Reg) -> Held {
        let (value, place) = (self.get(register), self.register(register));
        *place = match place.leftover() {
            Memory::Dangling => Register { value: Held::empty(), memory: Memory::Dangling },
            _ => Register::dead(),
        };
        value
    }

    /// The operand's value: moved if the instruction takes it, and otherwise borrowed.
    pub(super) fn consume(&mut self, operand: Operand) -> Held {
        match operand.source() {
            Source::Take(register) => self.take(register),
            // A constant of an inlined function must not outlive that function's code.
            Source::Const(_) if self.level() > 0 && self.read(operand).is_borrowed() => {
                Held { hold: Hold::Fragile, ..self.read(operand) }
            }
            _ => self.read(operand).lent(),
        }
    }

    /// Drops the operands that the instruction takes, when it ends.
    pub(super) fn spend(&mut self, operands: &[Operand]) {
        for operand in operands {
            if let Source::Take(register) = operand.source() {
                let value = self.take(register);
                self.dropping.push(value);
            }
        }
    }

    /// Stores a value. What the register held is dropped when the instruction ends.
    pub(super) fn set(&mut self, register: Reg, value: Held) {
        if matches!(self.register(register).value.hold, Hold::Owned | Hold::Fragile) {
            let old = self.get(register);
            self.dropping.push(old);
        }
        let place = self.register(register);
        *place = Register { value, memory: place.leftover() };
    }

    /// Readies a result for `to`. A variable never has an unboxed float, since two boxes of one NaN would differ.
    pub(super) fn fit(&mut self, to: Reg, value: Held) -> Emit<Held> {
        let is_variable = to.index() < self.activation().body.code().locals.len();
        if is_variable && value.hold == Hold::Unboxed { self.expect_value(value) } else { Ok(value) }
    }

    /// The value with a reference of its own.
    pub(super) fn owned(&mut self, value: Held) -> Held {
        if !value.is_borrowed() {
            return value;
        }
        self.increment(value);
        Held { hold: Hold::Owned, ..value }
    }

    pub(super) fn own_register(&mut self, level: usize, index: usize) {
        let value = self.state.frames[level].registers[index].value;
        if value.is_borrowed() {
            self.state.frames[level].registers[index].value = self.owned(value);
            self.attempt.shared_miss = None;
        }
    }

    /// Counts every borrowed value whose hold is as weak as `weakest`, unless another register owns it.
    fn protect(&mut self, weakest: Hold) {
        for level in 0..self.state.frames.len() {
            for index in 0..self.state.frames[level].registers.len() {
                let value = self.state.frames[level].registers[index].value;
                let is_owner = |other: Held| other.hold == Hold::Owned && other.word == value.word;
                if value.hold >= weakest && !self.state.values().any(is_owner) {
                    self.own_register(level, index);
                }
            }
        }
    }

    /// Comes before anything that may free an object. `weakest` is the surest hold that this may break by itself.
    ///
    /// With threads, a drop may also apply the decrements that other threads have deferred. So it can free whatever they
    /// have taken out of a class or a module meanwhile.
    fn prepare_to_drop(&mut self, weakest: Hold) {
        let weakest = if self.is_threaded() { Hold::Stable } else { weakest };
        self.protect(weakest);
        let is_broken = |proof: &Proof| match proof {
            Proof::DictVersion(..) => weakest == Hold::Stable,
            Proof::Version(..) | Proof::Secured(_) => self.options.is_threaded_flag.is_none(),
            _ => false,
        };
        self.state.proofs.retain(|proof| !is_broken(proof));
        self.attempt.shared_miss = None;
    }

    /// Calls a helper that may drop a value and publish one. `weakest` is as for `prepare_to_drop`.
    pub(super) fn store_by(&mut self, helper: usize, arguments: &[Word], weakest: Hold) -> Emit {
        self.prepare_to_drop(weakest);
        self.forget_locality();
        self.ask(helper, arguments)?;
        self.may_have_cleanup = true;
        Ok(())
    }

    /// As `store_by`, for a helper whose last two arguments are the operand and whether it is given. Giving a shared
    /// object saves two atomic changes of its count.
    pub(super) fn store_operand_by(&mut self, helper: usize, arguments: &[Word], operand: Operand) -> Emit {
        self.prepare_to_drop(Hold::Fragile);
        let value = self.read(operand);
        let is_only_copy = self.state.values().filter(|other| other.word == value.word).count() == 1;
        let given = match operand.source() {
            Source::Take(register) if value.hold == Hold::Owned && is_only_copy => Some(register),
            _ => None,
        };
        let arguments = [arguments, &[value.bits(), u64::from(given.is_some()).into()]].concat();
        self.store_by(helper, &arguments, Hold::Fragile)?;
        match given {
            Some(register) => _ = self.take(register),
            None => self.spend(&[operand]),
        }
        Ok(())
    }

    /// For a helper that may store in any object, and publish any.
    pub(super) fn forget_locality(&mut self) {
        self.state.proofs.retain(|proof| !matches!(proof, Proof::Local(_) | Proof::EmptyFrom(..)));
    }

    /// Leaves in `dropping` only the references that really go, and counts the borrowed values that they might free.
    ///
    /// A borrowed value that is dropped after an owned one is counted too, so that objects die in the interpreter's order.
    fn settle_drops(&mut self) {
        let (mut rest, mut real) = (VecDeque::from(std::mem::take(&mut self.dropping)), Vec::new());
        while let Some(dropped) = rest.pop_front() {
            let is_copy = |other: &Held| other.word == dropped.word;
            match dropped.hold {
                Hold::Owned => {
                    let mut borrowers = self.state.values_mut().chain(rest.iter_mut().rev());
                    match borrowers.find(|other| other.hold == Hold::Fragile && is_copy(other)) {
                        Some(heir) => heir.hold = Hold::Owned,
                        None => real.push(dropped),
                    }
                }
                Hold::Fragile if !real.is_empty() => {
                    let is_held = self.state.values().chain(rest.iter().copied()).any(|other| is_copy(&other));
                    if !is_held {
                        real.push(self.owned(dropped));
                    }
                }
                _ => {}
            }
        }
        if !real.is_empty() {
            self.prepare_to_drop(Hold::Fragile);
        }
        self.dropping = real;
    }

    /// Drops what the instruction has taken. With a `next` position, it leaves for that if a finaliser has become due.
    pub(super) fn run_drops(&mut self, next: Option<u32>) {
        self.settle_drops();
        let dropping = std::mem::take(&mut self.dropping);
        let checks_at_end = std::mem::take(&mut self.may_have_cleanup) || dropping.len() > 1;
        let check = |this: &mut Self| {
            if let Some(next) = next {
                let has_cleanup = this.e.load_byte(this.thread, this.layout.thread_has_cleanup);
                let is_quiet = this.e.is_zero(has_cleanup);
                this.exit_unless(is_quiet, Cause::Attention(next));
            }
        };
        for value in dropping {
            self.decrement(value, |this| {
                if !checks_at_end {
                    check(this)
                }
            });
        }
        if checks_at_end {
            check(self);
        }
    }

    /// Ends the instruction, and goes on at `position`.
    pub(super) fn go_to(&mut self, position: u32) -> Emit {
        self.run_drops(Some(position));
        let edge = Edge { block: self.e.block, state: std::mem::take(&mut self.state) };
        self.activation_mut().edges.entry(position).or_default().push(edge);
        self.attempt.has_succeeded = true;
        Ok(())
    }

    pub(super) fn next(&mut self) -> Emit {
        self.go_to(self.position() + 1)
    }

    pub(super) fn produce(&mut self, to: Reg, value: Held) -> Emit {
        self.set(to, value);
        self.next()
    }

    /// As `produce`, for a result that may be an unboxed float. It drops the operands.
    pub(super) fn produce_from(&mut self, operands: &[Operand], to: Reg, value: Held) -> Emit {
        let value = self.fit(to, value)?;
        self.spend(operands);
        self.produce(to, value)
    }

    pub(super) fn produce_bool(&mut self, to: Reg, holds: Test) -> Emit {
        let word = self.e.select(holds, words::TRUE, words::FALSE);
        self.produce(to, Held::inline(word, Kinds::BOOL))
    }

    /// Ends the instruction in `block` as `ending` says, and comes back to the current block with the state unchanged.
    pub(super) fn end_aside(&mut self, block: Block, ending: impl FnOnce(&mut Self) -> Emit) {
        let saved = (self.e.block, self.state.clone(), self.dropping.clone(), self.attempt.shared_miss.take());
        self.e.block = block;
        _ = ending(self);
        (self.e.block, self.state, self.dropping, self.attempt.shared_miss) = saved;
    }

    /// Ends the instruction, and jumps if the test's outcome is `when`.
    pub(super) fn branch(&mut self, test: Test, when: bool, target: Label) -> Emit {
        match if when { test } else { !test } {
            Test::Known(true) => self.jump(target),
            Test::Known(false) => self.next(),
            jumps => {
                self.settle_drops();
                let taken = self.e.new_block();
                self.e.jump_if(jumps, taken, &[]);
                self.end_aside(taken, |this| this.jump(target));
                self.next()
            }
        }
    }

    /// As `go_to`. Only hand-made bytecode has a branch that goes backwards, and that is left to the interpreter.
    pub(super) fn jump(&mut self, target: Label) -> Emit {
        if target.0 > self.position() {
            return self.go_to(target.0);
        }
        self.run_drops(None);
        self.exit(Cause::Attention(target.0));
        Ok(())
    }
}
