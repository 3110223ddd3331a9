//! What the bytecode alone says about the registers at the heads of loops.

use std::ops::{Range, RangeInclusive};

use pyweft_compiler::bytecode::{Code, Instr, Reg, Use};

/// A set of registers, one bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Registers(u128);

impl Registers {
    fn one(register: Reg) -> Registers {
        Registers(1 << register.0)
    }

    fn run(run: Range<usize>) -> Registers {
        Registers(run.fold(0, |bits, index| bits | 1 << index))
    }

    fn with(self, other: Registers) -> Registers {
        Registers(self.0 | other.0)
    }

    fn without(self, other: Registers) -> Registers {
        Registers(self.0 & !other.0)
    }

    pub fn has(self, index: usize) -> bool {
        self.0 >> index & 1 != 0
    }
}

pub struct Analysis {
    /// Before each instruction, the registers that may be read before they are written. It only guides guesses, so
    /// handlers are left out.
    pub live: Vec<Registers>,
    /// Before each instruction, the registers that may hold an object.
    pub occupied: Vec<Registers>,
}

fn read_by(instruction: &Instr) -> Registers {
    let mut read = Registers::run(instruction.taken_run());
    let writes_cursor = matches!(instruction, Instr::BeginLoop { .. });
    instruction.fields(|name, field| match (name, field) {
        ("to" | "first" | "base" | "register", _) => {}
        ("cursor", _) if writes_cursor => {}
        (_, Use::Register(register)) => read = read.with(Registers::one(register)),
        _ => {}
    });
    read
}

fn written_by(instruction: &Instr) -> Registers {
    let written = Registers::run(instruction.written_run());
    match *instruction {
        Instr::Clear { register: also }
        | Instr::BeginLoop { cursor: also, .. }
        | Instr::ForIter { cursor: also, .. } => written.with(Registers::one(also)),
        _ => written,
    }
}

/// The registers that some instructions read, and those that they write.
pub fn used_in(code: &Code, positions: RangeInclusive<usize>) -> (Registers, Registers) {
    let add = |(read, written): (Registers, Registers), it| (read.with(read_by(it)), written.with(written_by(it)));
    code.instructions[positions].iter().fold(Default::default(), add)
}

impl Analysis {
    pub fn of(code: &Code) -> Analysis {
        Analysis { live: liveness(code), occupied: occupancy(code) }
    }
}

fn liveness(code: &Code) -> Vec<Registers> {
    let effects: Vec<_> = code.instructions.iter().map(|it| (read_by(it), written_by(it))).collect();
    let (mut live, mut has_changed) = (vec![Registers::default(); effects.len()], true);
    while std::mem::take(&mut has_changed) {
        for (position, instruction) in code.instructions.iter().enumerate().rev() {
            let next = if instruction.falls_through() { live[position + 1] } else { Registers::default() };
            let jumped = instruction.target().map_or(Registers::default(), |target| live[target.0 as usize]);
            let (read, written) = effects[position];
            let before = next.without(written).with(jumped).with(read);
            has_changed |= std::mem::replace(&mut live[position], before) != before;
        }
    }
    live
}

fn occupancy(code: &Code) -> Vec<Registers> {
    let variables = Registers::run(0..code.locals.len());
    let (mut occupied, mut has_changed) = (vec![variables; code.instructions.len()], true);
    while std::mem::take(&mut has_changed) {
        for (position, instruction) in code.instructions.iter().enumerate() {
            let before = occupied[position];
            let mut flow = |to: usize, held: Registers| {
                has_changed |= occupied[to].with(held) != occupied[to];
                occupied[to] = occupied[to].with(held);
            };
            let left = instruction.taken().into_iter().map(Registers::one).fold(before, Registers::without);
            let written = Registers::run(instruction.written_run());
            match *instruction {
                Instr::Clear { register } => flow(position + 1, left.without(Registers::one(register))),
                _ if instruction.falls_through() => flow(position + 1, left.with(written)),
                _ => {}
            }
            match (*instruction, instruction.target()) {
                (Instr::ForIter { iterator, exit, .. }, _) => {
                    flow(exit.0 as usize, left.without(Registers::one(iterator)))
                }
                (_, Some(target)) => flow(target.0 as usize, left),
                _ => {}
            }
            if let Some(handler) = code.handler_at(position as u32) {
                let kept = before.with(written).without(Registers::run(handler.exception.index()..u128::BITS as usize));
                flow(handler.target.0 as usize, kept.with(Registers::one(handler.exception)));
            }
        }
    }
    occupied
}
