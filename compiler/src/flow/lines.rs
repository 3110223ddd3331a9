//! Gives lines to the instructions that stand for no source.
//!
//! Such an instruction takes the line of the one that runs before it. Where several could, a block that
//! returns, raises or loops is copied for each of them. Tracers see the outcome, so it matches CPython's.

use super::{Block, Graph};
use crate::bytecode::{Instr, Span};

/// A jump to an exit of up to this many instructions becomes a copy of it.
const SMALL_EXIT: usize = 4;

impl Block {
    fn has_no_lines(&self) -> bool {
        self.steps.iter().all(|step| step.span.line().is_none())
    }

    fn exits(&self) -> bool {
        self.next.is_none() && self.jump_target().is_none()
    }

    fn needs_a_line(&self) -> bool {
        (self.exits() || self.steps.last().is_some_and(|last| matches!(last.instr, Instr::Loop { .. })))
            && self.has_no_lines()
    }

    fn offer_line(&mut self, span: Span) {
        if let Some(first) = self.steps.first_mut().filter(|first| first.span.line().is_none()) {
            first.span = span;
        }
    }
}

impl Graph {
    pub(super) fn attribute_lines(&mut self) {
        self.replace_jumps_with_copies();
        // A block that has just been given a line may have one to pass on.
        for _ in 0..2 {
            self.copy_exits();
            self.spread_lines();
        }
    }

    fn replace_jumps_with_copies(&mut self) {
        for &id in self.order.iter().rev() {
            let Some(Instr::Jump { target }) = self.blocks[id].steps.last().map(|last| last.instr) else { continue };
            let target = &self.blocks[target.0 as usize];
            if target.exits() && target.steps.len() <= SMALL_EXIT || target.next.is_none() && target.has_no_lines() {
                let copy = target.steps.clone();
                let steps = &mut self.blocks[id].steps;
                steps.last_mut().into_iter().for_each(|jump| jump.instr = Instr::Nop);
                steps.extend(copy);
            }
        }
    }

    fn copy_exits(&mut self) {
        let mut predecessors = self.count_predecessors(true);
        self.order.retain(|&id| predecessors[id] > 0);
        let mut copies = vec![Vec::new(); self.blocks.len()];
        for &id in &self.order {
            let block = &self.blocks[id];
            let Some(target) = block.jump_target().filter(|&it| predecessors[it] > 1 && self.blocks[it].needs_a_line())
            else {
                continue;
            };
            let (mut copy, copy_id) = (self.blocks[target].clone(), self.blocks.len());
            copy.offer_line(block.steps[block.steps.len() - 1].span);
            self.blocks.push(copy);
            self.blocks[id].retarget(copy_id);
            predecessors[target] -= 1;
            copies[target].push(copy_id);
        }
        self.order =
            self.order.iter().flat_map(|&id| std::iter::once(id).chain(std::mem::take(&mut copies[id]))).collect();
    }

    pub(super) fn spread_lines(&mut self) {
        let predecessors = self.count_predecessors(true);
        for &id in self.order.iter().filter(|&&id| predecessors[id] > 0) {
            let (block, mut span) = (&mut self.blocks[id], Span::NONE);
            for step in &mut block.steps {
                span = if step.span.line().is_some() { step.span } else { span };
                step.span = span;
            }
            for successor in block.next.into_iter().chain(block.jump_target()) {
                if predecessors[successor] == 1 {
                    self.blocks[successor].offer_line(span);
                }
            }
        }
    }
}
