//! Joining the ways into an instruction.

use cranelift_codegen::ir::types::{F64, I64};
use pyweft_profile::{Kinds, Shape};

use super::Translator;
use super::state::{Edge, Held, Hold, Memory, Register};
use crate::emitter::Word;

/// How a register's value gets past the join.
#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    Frame,
    /// It is the same on every edge.
    Nothing,
    WordParameter,
    FloatParameter,
}

fn common<T: PartialEq + Copy>(mut items: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = items.next()??;
    items.all(|item| item == Some(first)).then_some(first)
}

/// The register after the join. A parameter is not filled in yet.
fn join(registers: &[Register]) -> (Carrier, Register) {
    let values = || registers.iter().map(|register| register.value);
    let (word, float) = (common(values().map(|value| value.word)), common(values().map(|value| value.float)));
    let mut shape = values().fold(Shape::default(), |shape, value| shape.join(value.shape));
    let is_unboxed = values().any(|value| value.hold == Hold::Unboxed);
    let carrier = match () {
        _ if registers.iter().all(|register| register.memory == Memory::Current) => Carrier::Frame,
        _ if word.is_some() || float.is_some() => Carrier::Nothing,
        _ if values().all(|value| value.float.is_some()) => Carrier::FloatParameter,
        _ if values().all(Held::is_loaded) => Carrier::WordParameter,
        _ => Carrier::Frame,
    };
    let boxes = is_unboxed && matches!(carrier, Carrier::Frame | Carrier::WordParameter);
    if boxes {
        shape = shape.join(Shape::of(Kinds::OBJECT));
    }
    let weakest = values().map(|value| value.hold).max().unwrap_or(Hold::Free);
    let is_owned = boxes || values().any(|value| value.hold == Hold::Owned);
    let hold = if is_owned || (carrier == Carrier::Frame && weakest > Hold::Owned) { Hold::Owned } else { weakest };
    let leftover = registers.iter().map(|register| register.leftover()).max().unwrap_or(Memory::Dangling);
    let memory = if carrier == Carrier::Frame { Memory::Current } else { leftover };
    (carrier, Register { value: Held { word, float, shape, hold }, memory })
}

impl Translator<'_> {
    /// Goes on from all the edges at once.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>) {
        self.attempt.shared_miss = None;
        if edges.len() == 1 {
            return self.follow(edges.remove(0));
        }
        let pushed = edges.iter().map(|edge| edge.state.pushed_count()).max().expect("an instruction has a way in");
        let push = |edge: Edge| {
            self.follow(edge);
            if self.state.pushed_count() < pushed {
                self.write_frames(pushed);
            }
            Edge { block: self.e.block, state: std::mem::take(&mut self.state) }
        };
        let edges: Vec<Edge> = edges.into_iter().map(push).collect();

        let (block, mut state, mut plan) = (self.e.new_block(), edges[0].state.clone(), Vec::new());
        state.proofs.retain(|proof| edges.iter().all(|edge| edge.state.proofs.contains(proof)));
        for (level, frame) in state.frames.iter_mut().enumerate() {
            for (index, register) in frame.registers.iter_mut().enumerate() {
                let given = edges.iter().map(|edge| edge.state.frames[level].registers[index]);
                if given.clone().all(|other| other == *register) {
                    continue;
                }
                let carrier;
                (carrier, *register) = join(&given.collect::<Vec<_>>());
                match carrier {
                    Carrier::WordParameter => register.value.word = Some(self.e.add_parameter(block, I64).into()),
                    Carrier::FloatParameter => register.value.float = Some(self.e.add_parameter(block, F64)),
                    Carrier::Frame | Carrier::Nothing => {}
                }
                plan.push((level, index, carrier, register.value.hold));
            }
        }
        for edge in edges {
            self.follow(edge);
            let carried =
                plan.iter().filter_map(|&(level, index, carrier, hold)| self.carry(level, index, carrier, hold));
            let arguments: Vec<Word> = carried.collect();
            self.e.jump(block, &arguments);
        }
        self.follow(Edge { block, state });
    }

    pub(super) fn follow(&mut self, edge: Edge) {
        (self.e.block, self.state, self.attempt.shared_miss) = (edge.block, edge.state, None);
    }

    /// Readies a register for a join after which it has this hold, and gives its argument if it has one.
    pub(super) fn carry(&mut self, level: usize, index: usize, carrier: Carrier, hold: Hold) -> Option<Word> {
        if carrier == Carrier::Frame {
            self.write_back(level, index);
        } else if hold == Hold::Owned {
            self.own_register(level, index);
        }
        let value = self.state.frames[level].registers[index].value;
        match carrier {
            Carrier::Frame | Carrier::Nothing => None,
            Carrier::WordParameter => self.boxed(value).word,
            Carrier::FloatParameter => value.float.map(Word::from),
        }
    }
}
