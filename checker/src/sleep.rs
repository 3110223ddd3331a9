//! Sleep sets: a turn that has been explored need not be taken again until something conflicts with it.

use serde::{Deserialize, Serialize};

use crate::{Access, Step, Turn, Use};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sleeper {
    pub turn: Turn,
    accesses: Vec<Access>,
    /// Locations from this number on were met after the runs parted, so they are known only by their tints.
    known_locations: u32,
}

impl Sleeper {
    /// For one thread's steps in a row.
    pub fn new(steps: &[Step]) -> Sleeper {
        // A thread that was going to wait can wait as well earlier as later.
        let accesses = steps.iter().flat_map(|step| &step.accesses).filter(|access| access.kind != Use::Await);
        let mut accesses: Vec<_> = accesses.copied().collect();
        accesses.sort_unstable_by_key(|access| (access.location.number, access.kind as u8));
        accesses.dedup();
        Sleeper { turn: steps[0].turn, accesses, known_locations: steps[0].known_locations }
    }

    pub fn is_woken_by(&self, step: &Step) -> bool {
        step.turn.thread == self.turn.thread || step.accesses.iter().any(|access| self.conflicts_with(access))
    }

    fn conflicts_with(&self, Access { location, kind }: &Access) -> bool {
        let first = location.number.min(self.known_locations);
        let from_there = &self.accesses[self.accesses.partition_point(|own| own.location.number < first)..];
        let mut alike = from_there.iter().take_while(|own| first == self.known_locations || own.location == *location);
        alike.any(|own| own.location.tint == location.tint && own.kind.conflicts_with(*kind))
    }
}
