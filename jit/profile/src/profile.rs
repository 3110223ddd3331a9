//! What the interpreter has seen one code object do.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use pyweft_compiler::bytecode::{Code, Instr};

use crate::{Case, Known, Shape};

/// A site with more cases than this is *megamorphic*, and gets code that suits any class.
const MOST_CASES: usize = 4;
/// A site whose cases have been outdated this often is megamorphic too.
const MOST_UPDATES: u8 = 4;

/// A code object. Its addresses are valid wherever a guard has found a code object with this `serial`.
pub struct LinkedCode {
    /// No other code object has had this number.
    pub serial: u64,
    /// Whether several interpreters run it, so that its cases must hold in all of them.
    pub is_shared: bool,
    pub bytecode: Arc<Code>,
    /// The code object as a value.
    pub word: u64,
    /// The address of the first operation.
    pub operations: u64,
    /// The address of the constants.
    pub pool: u64,
    /// The address of the pointer to its machine code.
    pub entry: u64,
    pub constants: Vec<Known>,
    pub names: Vec<u64>,
}

pub struct Profile {
    pub code: LinkedCode,
    /// One for each instruction, or none until the first is recorded.
    sites: Mutex<Vec<Site>>,
}

/// What has been seen at one instruction. It only ever gets more general.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub has_run: bool,
    /// Its operands, or a call's arguments, in order.
    pub inputs: [Shape; 3],
    /// What it loaded, or what a store replaced.
    pub result: Shape,
    pub cases: Vec<Case>,
    /// At the head of a loop, every register. Otherwise empty.
    pub registers: Box<[Shape]>,
    pub is_megamorphic: bool,
    /// A helper that runs no Python code could have done its work.
    pub has_plain: bool,
    /// It has stored in an object that other threads can reach.
    pub has_shared: bool,
    /// It has met something that only the interpreter's form handles.
    pub has_other: bool,
    /// Goes up with each change, so that a guard's failure can be told from news that is not compiled yet.
    pub revision: u16,
    updates: u8,
    is_shared: bool,
}

impl Profile {
    pub fn new(code: LinkedCode) -> Profile {
        Profile { code, sites: Mutex::default() }
    }

    /// The memory that its sites take.
    pub fn footprint(&self) -> usize {
        self.code.bytecode.instructions.len() * (size_of::<Site>() + size_of::<Case>())
    }

    /// The sites, to record in.
    pub fn sites(&self) -> MutexGuard<'_, Vec<Site>> {
        let (mut sites, code) = (self.sites.lock(), &self.code.bytecode);
        if sites.is_empty() {
            sites.resize(code.instructions.len(), Site { is_shared: self.code.is_shared, ..Site::default() });
            for instruction in &code.instructions {
                if let Instr::Loop { head } = instruction {
                    sites[head.0 as usize].registers = vec![Shape::default(); code.register_count.into()].into();
                }
            }
        }
        sites
    }

    /// A copy of the sites, unless none has been recorded.
    pub fn snapshot(&self) -> Option<Vec<Site>> {
        Some(self.sites.lock().clone()).filter(|sites| !sites.is_empty())
    }
}

fn update<T: PartialEq>(revision: &mut u16, place: &mut T, new: T) {
    if *place != new {
        *place = new;
        *revision = revision.wrapping_add(1);
    }
}

fn widen(revision: &mut u16, shape: &mut Shape, seen: Shape) {
    update(revision, shape, shape.join(seen));
}

impl Site {
    pub fn note_run(&mut self) {
        update(&mut self.revision, &mut self.has_run, true);
    }

    pub fn note_input(&mut self, index: usize, seen: Shape) {
        if let Some(input) = self.inputs.get_mut(index) {
            widen(&mut self.revision, input, seen);
        }
    }

    pub fn note_result(&mut self, seen: Shape) {
        widen(&mut self.revision, &mut self.result, seen);
    }

    pub fn note_registers(&mut self, seen: impl Iterator<Item = Shape>) {
        self.registers.iter_mut().zip(seen).for_each(|(shape, seen)| widen(&mut self.revision, shape, seen));
    }

    pub fn note_shared(&mut self, is_shared: bool) {
        let has_shared = self.has_shared | is_shared;
        update(&mut self.revision, &mut self.has_shared, has_shared);
    }

    /// Notes whether a helper could have done the work.
    pub fn note_plain(&mut self, is_plain: bool) {
        update(&mut self.revision, if is_plain { &mut self.has_plain } else { &mut self.has_other }, true);
    }

    pub fn note_other(&mut self) {
        self.note_plain(false);
    }

    /// Says whether the site now has the case, which a megamorphic one does not.
    pub fn note_case(&mut self, seen: Case) -> bool {
        let seen = if self.is_shared { seen.for_any_interpreter() } else { Some(seen) };
        let Some(seen) = seen.filter(|_| !self.is_megamorphic) else { return false };
        match self.cases.iter().enumerate().find_map(|(index, known)| Some((index, known.merge(&seen)?))) {
            Some((index, merged)) if merged == self.cases[index] => return true,
            Some((index, merged)) => (self.cases[index], self.updates) = (merged, self.updates + 1),
            None => self.cases.push(seen),
        }
        self.revision = self.revision.wrapping_add(1);
        self.is_megamorphic = self.cases.len() > MOST_CASES || self.updates > MOST_UPDATES;
        if self.is_megamorphic {
            self.cases = Vec::new();
        }
        !self.is_megamorphic
    }
}
