//! Requests to compile, machine code, and the ways out of it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use parking_lot::Mutex;
use pyweft_system::executable::Executable;

use crate::{Profile, Target};

/// Code with more registers than this is never compiled.
pub const MOST_REGISTERS: usize = 128;
/// Nor is code with more instructions than this.
pub const MOST_INSTRUCTIONS: usize = 4000;
/// The frames of inlined calls take at most this much. The frame stack keeps it spare, so that they always fit.
pub const INLINED_FRAME_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Options {
    /// Code that is compiled for an interpreter with one thread has fewer guards, and holds only while this flag is
    /// false. It is the flag's address, or `None` if a second thread has existed.
    pub is_threaded_flag: Option<u64>,
    /// Whether each instruction first asks `should_fail`.
    pub fails_at_random: bool,
    /// How many units the code has had before this one.
    pub version: u32,
}

/// A request to compile. The JIT leaves its answer here, and a Python thread installs it.
pub struct Job {
    pub profile: Arc<Profile>,
    pub target: &'static Target,
    pub options: Options,
    /// An error says why the code cannot be compiled.
    pub answer: Mutex<Option<Result<Unit, String>>>,
}

/// One version of a code object's machine code.
///
/// It is a C function `(t, frame, operation)` that goes on with the running frame: from its start if `operation` is zero,
/// and otherwise from that address. It returns the frame's result with its variables dropped, and the caller then pops
/// the frame. A generator's code returns what it yields. Zero means that the interpreter must go on with whichever frame
/// is running.
pub struct Unit {
    pub code: Executable,
    /// The machine code has the address of each.
    pub exits: Vec<Arc<Exit>>,
    pub instruction_count: usize,
    pub inlined_count: usize,
    pub time_taken: Duration,
}

impl Unit {
    pub fn footprint(&self) -> usize {
        let exits = self.exits.iter().map(|exit| size_of::<Exit>() + size_of_val(&*exit.steps));
        self.code.size() + exits.sum::<usize>()
    }
}

/// A way out of machine code, which has first stored the values that the steps refer to.
pub struct Exit {
    /// Applied in order, starting at the running frame.
    pub steps: Box<[Step]>,
    pub cause: Cause,
    /// The unit's [`Options::version`].
    pub version: u32,
    pub hits: AtomicU32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A guard failed at a site that had this revision.
    Guard(u16),
    /// The instruction had not run when the code was compiled.
    Unseen,
    /// The instruction is the interpreter's to run, as a poll is. Compiling again would not help.
    Handover,
    /// The instruction has run. Finalisers or hooks need attention before the one at this position.
    Attention(u32),
    /// The code was compiled for one thread, and there is a second.
    Threaded,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Writes a register, whose old contents own nothing.
    Write(u16, Source),
    /// Stores a result in a register, and drops what that held.
    Replace(u16, Source),
    /// Sets the frame's position.
    Position(u32),
    /// Pushes the frame of an inlined call, with empty registers. The steps that follow apply to it.
    Push { code: u64, function: Source, to: ReturnTo },
}

/// Where a step finds a value. An index is into the values that the machine code has stored.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Constant {
        word: u64,
        is_owned: bool,
    },
    Stored {
        index: u16,
        is_owned: bool,
    },
    /// The bits of an `f64`.
    Float(u16),
}

/// The caller's register that gets the result, and what else the caller does then.
#[derive(Clone, Copy, Debug)]
pub struct ReturnTo {
    pub result: u16,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Call,
    /// The call is of an `__init__`, so the result is the instance in this register.
    Initializer(u16),
    /// The call is of an operator's method. The caller keeps the operands until then, since the method may decline.
    Operator,
}

/// What the `step` helper must know besides the operation. It is passed as one word.
#[derive(Clone, Copy)]
pub struct StepPlan {
    /// How many instructions to run. A fused form does the work of two.
    pub span: u8,
    /// How many frames the machine code is running: its own, and those of inlined calls.
    pub frames: u8,
    /// Whether the machine code holds only while there is one thread.
    pub is_alone: bool,
}

impl StepPlan {
    pub fn pack(self) -> u64 {
        u32::from_le_bytes([self.span, self.frames, self.is_alone.into(), 0]).into()
    }

    #[inline(always)]
    pub fn unpack(word: u64) -> StepPlan {
        let [span, frames, is_alone, ..] = word.to_le_bytes();
        StepPlan { span, frames, is_alone: is_alone != 0 }
    }
}
