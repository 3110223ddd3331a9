//! What one run did.

use serde::{Deserialize, Serialize};

/// Threads are numbered from 0 in the order in which they start.
pub type ThreadNumber = u16;

/// A place in the program, such as a loop or a wait. It is the same in every run, but need not be unique.
pub type SiteId = u32;

/// A run takes shortcuts at each site that its terms do not list as exact. These may have hidden schedules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    /// The shortcut was wrong, so the search must start again without it.
    Wrong(SiteId),
    /// A failure that is found with the shortcut stands, but a pass does not.
    Lossy(SiteId),
    /// A run that probes the site will tell whether the shortcut is wrong.
    Untried(SiteId),
}

/// Something that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// A run numbers locations as it meets them, so two runs agree only on those that they met before they parted.
    pub number: u32,
    /// The same in every run, but not unique.
    pub tint: u16,
}

/// What a step does to a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    Read,
    Write,
    /// A write whose order among its like does not matter, such as adding to a count.
    Tally,
    /// A write that would have waited for the last `Release`, and for nothing else: no timeout and no interrupt.
    Acquire,
    Release,
    /// An `Acquire` that has to wait.
    Await,
}

impl Use {
    /// Whether it matters in which order two threads do these to one location.
    pub fn conflicts_with(self, other: Use) -> bool {
        self != other || matches!(self, Use::Write | Use::Acquire | Use::Release)
    }

    pub fn is_write(self) -> bool {
        !matches!(self, Use::Read | Use::Await)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub location: Location,
    pub kind: Use,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnKind {
    /// The thread goes on, or wakes from a wait that has a timeout.
    Run,
    /// The thread is interrupted where it stands. A run has only so many of these.
    Interrupt,
    /// A time limit around the thread's work runs out.
    Expire,
    /// The thread takes another of its own choices than the first, which costs as much as a preemption.
    Pick(u16),
}

impl TurnKind {
    pub(crate) fn code(self) -> u64 {
        match self {
            TurnKind::Run => 0,
            TurnKind::Interrupt => 1,
            TurnKind::Expire => 2,
            TurnKind::Pick(choice) => 3 | u64::from(choice) << 32,
        }
    }
}

/// One thing that may happen next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub thread: ThreadNumber,
    pub kind: TurnKind,
}

impl Turn {
    pub fn run(thread: ThreadNumber) -> Turn {
        Turn { thread, kind: TurnKind::Run }
    }
}

/// A choice between steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    /// The first is the default.
    pub turns: Vec<Turn>,
    /// The thread that took the last step, if it has neither blocked nor given way.
    pub running: Option<ThreadNumber>,
    /// The default turn is on offer only because nothing else can happen, so it comes after all that has.
    pub is_last_resort: bool,
    /// The running thread has stopped in the program's own code, where bugs are likelier than in its libraries.
    pub is_in_program: bool,
    /// Pairs of a thread that could run but is not on offer, and the one just like it that is.
    pub stand_ins: Vec<(ThreadNumber, ThreadNumber)>,
}

impl Point {
    pub fn is_preemption(&self, turn: Turn) -> bool {
        matches!(turn.kind, TurnKind::Pick(_)) || self.running.is_some_and(|running| running != turn.thread)
    }

    /// The thread to run here in place of this one, which is usually itself.
    pub(crate) fn stand_in(&self, thread: ThreadNumber) -> ThreadNumber {
        self.stand_ins.iter().find(|(hidden, _)| *hidden == thread).map_or(thread, |(_, shown)| *shown)
    }
}

/// What one thread does between two points.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub point: Point,
    pub turn: Turn,
    /// In order, and without repeats.
    pub accesses: Vec<Access>,
    /// It stands for many steps of the long loop at this site, which is exact so long as it races with nothing.
    pub(crate) folded: Option<SiteId>,
    /// How many locations had been met before it.
    pub(crate) known_locations: u32,
    /// A digest of the run up to its point.
    pub(crate) history: u32,
}

impl Step {
    pub fn is_preemption(&self) -> bool {
        self.point.is_preemption(self.turn)
    }

    pub(crate) fn is_last_resort(&self) -> bool {
        self.point.is_last_resort && self.turn == self.point.turns[0]
    }

    /// Whether it goes on where the step before it stopped.
    pub(crate) fn continues(&self) -> bool {
        self.point.running == Some(self.turn.thread)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Passed,
    /// Failures with the same summary count as the same.
    Failed(String),
    /// The plan's turn at this step was not on offer.
    Strayed(u32),
    /// The run could not be seen to its end, for this reason.
    Abandoned(String),
    OutOfTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub steps: Vec<Step>,
    pub ending: Ending,
    /// A looping thread was made to wait, for fairness' sake, while others could run.
    pub was_held_back: bool,
    pub doubts: Vec<Doubt>,
    /// Why some schedules have been left out, so that the search cannot end in a pass.
    pub gap: Option<String>,
    /// A digest of the whole run.
    pub(crate) history: u32,
}

impl Trace {
    /// For a run that left no record.
    pub fn empty(ending: Ending) -> Trace {
        Trace { steps: Vec::new(), ending, was_held_back: false, doubts: Vec::new(), gap: None, history: 0 }
    }

    pub fn preemptions(&self) -> usize {
        self.steps.iter().filter(|step| step.is_preemption()).count()
    }
}
