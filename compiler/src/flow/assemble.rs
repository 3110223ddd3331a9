//! Puts the blocks in a row, and writes the code's tables.

use super::{Block, Graph, Step};
use crate::bytecode::{Code, Handler, Instr, Label, MaskRange};

impl Graph {
    /// Handlers go last, so that the usual path has no jumps over them.
    fn arrange(&mut self) {
        let (reachable, usual) = (self.count_predecessors(true), self.count_predecessors(false));
        self.order.retain(|&id| reachable[id] > 0);
        self.order.sort_by_key(|&id| usual[id] == 0);
        let mut placed = vec![false; self.blocks.len()];
        for index in 0..self.order.len() {
            let (id, follower) = (self.order[index], self.order.get(index + 1).copied());
            placed[id] = true;
            let (target, detour) = (self.blocks[id].jump_target(), self.blocks.len());
            let block = &mut self.blocks[id];
            let Some(last) = block.steps.last_mut() else { continue };
            if matches!(last.instr, Instr::Jump { .. }) && target == follower {
                last.instr = Instr::Nop;
            }
            let last = *last;
            let jump_to = |block: usize| Step { instr: Instr::Jump { target: Label(block as u32) }, ..last };
            // A conditional jump only goes forwards.
            let backwards = target.filter(|&target| last.instr.falls_through() && placed[target]);
            if backwards.is_some() {
                block.retarget(detour);
            }
            block.steps.extend(block.next.filter(|&next| Some(next) != follower).map(jump_to));
            if let Some(target) = backwards {
                self.blocks.push(Block { steps: vec![jump_to(target)], next: None });
                self.order.push(detour);
            }
        }
    }

    pub(super) fn write(mut self, code: &mut Code) {
        self.arrange();
        let mut is_target = vec![false; self.blocks.len()];
        for block in self.order.iter().map(|&id| &self.blocks[id]) {
            let jumps = block.steps.iter().filter_map(|step| step.instr.target()).map(|label| label.0 as usize);
            jumps.chain(block.handlers()).for_each(|target| is_target[target] = true);
        }
        let mut starts = vec![0; self.blocks.len()];
        let mut steps: Vec<Step> = Vec::new();
        // The targets of jumps that start at the coming step.
        let mut arriving = Vec::new();
        for &id in &self.order {
            arriving.extend(is_target[id].then_some(id));
            for &step in &self.blocks[id].steps {
                let same_line = |last: &&Step| last.span.line == step.span.line && last.instr != Instr::Enter;
                match steps.last().filter(same_line).map(|last| last.instr) {
                    Some(Instr::Nop) => drop(steps.pop()),
                    Some(_) if step.instr == Instr::Nop && arriving.is_empty() => continue,
                    _ if step.instr == Instr::Nop && step.span.line().is_none() => continue,
                    _ => {}
                }
                arriving.drain(..).for_each(|id| starts[id] = steps.len() as u32);
                steps.push(step);
            }
        }
        let position = |label: Label| Label(starts[label.0 as usize]);
        for step in &mut steps {
            step.instr.target_mut().into_iter().for_each(|label| *label = position(*label));
        }
        code.instructions = steps.iter().map(|step| step.instr).collect();
        code.spans = steps.iter().map(|step| step.span).collect();
        code.handlers = ranges(&steps, |step| step.guard.handler)
            .map(|(start, end, (target, exception))| Handler { start, end, target: position(target), exception })
            .collect();
        code.masks =
            ranges(&steps, |step| step.guard.mask).map(|(start, end, mask)| MaskRange { start, end, mask }).collect();
    }
}

/// The start, end and property of each run of steps that have the same one.
fn ranges<T: PartialEq>(steps: &[Step], property: fn(&Step) -> Option<T>) -> impl Iterator<Item = (u32, u32, T)> {
    let mut end = 0;
    steps.chunk_by(move |one, next| property(one) == property(next)).filter_map(move |run| {
        let start = end;
        end += run.len() as u32;
        Some((start, end, property(&run[0])?))
    })
}
