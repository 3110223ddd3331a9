//! The flow graph: basic blocks, their clean-up, and their assembly into code.

mod assemble;
mod bound;
mod lines;

use crate::bytecode::{Code, Constant, Instr, Label, Mask, Reg, Span};

/// Where an instruction's exceptions go and land, and how it is masked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Guard {
    pub handler: Option<(Label, Reg)>,
    pub mask: Option<Mask>,
}

/// An instruction whose labels are still the numbers of blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub instr: Instr,
    pub span: Span,
    pub guard: Guard,
}

/// Only its last step may jump.
#[derive(Clone, Debug, Default)]
struct Block {
    steps: Vec<Step>,
    /// The block that it falls into.
    next: Option<usize>,
}

impl Block {
    fn jump_target(&self) -> Option<usize> {
        self.steps.last()?.instr.target().map(|label| label.0 as usize)
    }

    fn retarget(&mut self, block: usize) {
        if let Some(target) = self.steps.last_mut().and_then(|last| last.instr.target_mut()) {
            *target = Label(block as u32);
        }
    }

    fn handlers(&self) -> impl Iterator<Item = usize> {
        let runs = self.steps.chunk_by(|one, next| one.guard.handler == next.guard.handler);
        runs.filter_map(|run| run[0].guard.handler).map(|(label, _)| label.0 as usize)
    }
}

/// Coverage tools count the lines of every code object among the constants, so one that is never used must go.
fn drop_dead_functions(code: &mut Code) {
    let mut is_used = vec![false; code.constants.len()];
    for instruction in &code.instructions {
        if let Instr::MakeFunction { code: body, .. } = instruction {
            is_used[body.0 as usize] = true;
        }
    }
    let unused =
        code.constants.iter_mut().zip(is_used).filter(|(it, is_used)| !is_used && matches!(it, Constant::Code(_)));
    unused.for_each(|(constant, _)| *constant = Constant::None);
}

pub(crate) struct Graph {
    blocks: Vec<Block>,
    /// The blocks in the order of the source. The last is being filled.
    order: Vec<usize>,
}

impl Default for Graph {
    fn default() -> Self {
        Self { blocks: vec![Block::default()], order: vec![0] }
    }
}

impl Graph {
    fn current(&mut self) -> &mut Block {
        &mut self.blocks[self.order[self.order.len() - 1]]
    }

    pub fn label(&mut self) -> Label {
        self.blocks.push(Block::default());
        Label(self.blocks.len() as u32 - 1)
    }

    pub fn falls_off_the_end(&mut self) -> bool {
        self.current().steps.last().is_none_or(|last| last.instr.falls_through())
    }

    pub fn bind(&mut self, label: Label) {
        if self.falls_off_the_end() {
            self.current().next = Some(label.0 as usize);
        }
        self.order.push(label.0 as usize);
    }

    /// Says whether the step has needed a new block.
    pub fn push(&mut self, step: Step) -> bool {
        let last = self.current().steps.last();
        let is_ended = last.is_some_and(|last| !last.instr.falls_through() || last.instr.target().is_some());
        if is_ended {
            let label = self.label();
            self.bind(label);
        }
        self.current().steps.push(step);
        is_ended
    }

    /// Fills in the instructions and their tables.
    pub fn assemble(mut self, code: &mut Code) {
        self.skip_empty_blocks();
        self.attribute_lines();
        self.drop_needless_checks(code);
        self.thread_jumps(code.locals.len());
        self.spread_lines();
        self.write(code);
        drop_dead_functions(code);
    }

    fn skip_empty_blocks(&mut self) {
        let mut real: Vec<usize> = (0..self.blocks.len()).collect();
        for &id in self.order.iter().rev() {
            if let Some(next) = self.blocks[id].next.filter(|_| self.blocks[id].steps.is_empty()) {
                real[id] = real[next];
            }
        }
        for block in &mut self.blocks {
            block.next = block.next.map(|next| real[next]);
            for step in &mut block.steps {
                for label in step.instr.target_mut().into_iter().chain(step.guard.handler.as_mut().map(|it| &mut it.0))
                {
                    label.0 = real[label.0 as usize] as u32;
                }
            }
        }
    }

    /// How many edges lead to each block from those that can run.
    fn count_predecessors(&self, through_handlers: bool) -> Vec<u32> {
        let (mut counts, mut pending) = (vec![0; self.blocks.len()], vec![0]);
        counts[0] = 1;
        while let Some(id) = pending.pop() {
            let block = &self.blocks[id];
            for successor in
                block.next.into_iter().chain(block.jump_target()).chain(block.handlers().filter(|_| through_handlers))
            {
                counts[successor] += 1;
                if counts[successor] == 1 {
                    pending.push(successor);
                }
            }
        }
        counts
    }

    /// Sends a jump straight to where the next jump would take it, if no tracer can tell.
    fn thread_jumps(&mut self, variables: usize) {
        for id in self.order.clone().into_iter().rev() {
            let (Some(target), Some(&jump)) = (self.blocks[id].jump_target(), self.blocks[id].steps.last()) else {
                continue;
            };
            let onward = &self.blocks[target];
            let Some((last, before)) = onward.steps.split_last() else { continue };
            let unseen = |step: &Step| step.span.line().is_none_or(|line| line == jump.span.line);
            let idle = before.iter().all(|step| step.instr == Instr::Nop && unseen(step));
            let destination =
                match (jump.instr, last.instr) {
                    (Instr::Loop { .. }, _) => None,
                    (_, Instr::Jump { .. }) if idle && unseen(last) => onward.jump_target(),
                    // In `a and b or c`, the truth of `a` is asked only once.
                    (Instr::JumpIf { value, when, .. }, Instr::JumpIf { value: again, when: when_again, .. })
                        if idle
                            && value == again
                            && value.kept_register().is_some_and(|it| it.index() >= variables) =>
                    {
                        if when == when_again { onward.jump_target() } else { onward.next }
                    }
                    _ => None,
                };
            if let Some(destination) = destination {
                self.blocks[id].retarget(destination);
            }
        }
    }
}
