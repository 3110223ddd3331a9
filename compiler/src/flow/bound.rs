//! Finds where variables are sure to be bound, and drops the checks there. A check moves a variable to itself.

use super::Graph;
use crate::bytecode::{Code, Instr, Reg};

/// One bit for each of the first variables. Later ones are always checked.
type Variables = u128;

fn bit(register: Reg) -> Variables {
    Variables::checked_shl(1, register.0.into()).unwrap_or(0)
}

fn after(instr: &Instr, bound: Variables) -> Variables {
    match *instr {
        Instr::Clear { register } | Instr::DeleteLocal { variable: register } => bound & !bit(register),
        Instr::Move { to, from } => bound | bit(to) | from.kept_register().map_or(0, bit),
        _ => instr.written().fold(bound, |bound, register| bound | bit(register)),
    }
}

impl Graph {
    pub(super) fn drop_needless_checks(&mut self, code: &Code) {
        let mut at_start: Vec<Option<Variables>> = vec![None; self.blocks.len()];
        at_start[0] = Some((0..code.parameter_count()).fold(0, |bound, index| bound | bit(Reg(index as u16))));
        let mut pending = vec![0];
        while let Some(id) = pending.pop() {
            let (block, mut bound) = (&self.blocks[id], at_start[id].unwrap_or(0));
            let mut reach = |successor: Option<usize>, bound: Variables| {
                let Some(successor) = successor else { return };
                let merged = Some(at_start[successor].unwrap_or(bound) & bound);
                if std::mem::replace(&mut at_start[successor], merged) != merged {
                    pending.push(successor);
                }
            };
            for step in &block.steps {
                reach(step.guard.handler.map(|(label, _)| label.0 as usize), bound);
                reach(step.instr.target().map(|label| label.0 as usize), bound);
                bound = after(&step.instr, bound);
            }
            reach(block.next, bound);
        }
        for (block, bound) in self.blocks.iter_mut().zip(at_start) {
            let mut bound = bound.unwrap_or(0);
            for step in &mut block.steps {
                if matches!(step.instr, Instr::Move { to, from } if from.kept_register() == Some(to) && bound & bit(to) != 0)
                {
                    step.instr = Instr::Nop;
                }
                bound = after(&step.instr, bound);
            }
        }
    }
}
