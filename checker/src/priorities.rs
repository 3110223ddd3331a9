//! Randomised priority search (PCT, by Burckhardt, Kothari, Musuvathi and Nagarakatte).
//!
//! The ready thread with the highest priority runs. Priorities are random, and at a few random steps the running
//! thread's drops below all the others.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{Point, Turn, TurnKind};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Draw {
    pub seed: u64,
    /// About how many steps a run has.
    pub steps: u32,
    /// If set, priorities drop only at points in the program's own code, of which a run has about so many.
    pub own_points: Option<u32>,
    pub preemptions: u32,
}

pub(crate) struct Priorities {
    rng: Rng,
    by_thread: Vec<i64>,
    drops: Vec<u32>,
    /// How many points in the program's own code there have been, if the drops count those.
    own_points: Option<u32>,
    /// The first interrupt, expiry or pick on offer from each of these steps on is taken.
    disturbances: Vec<u32>,
}

impl Priorities {
    pub fn new(draw: Draw, interrupts: u32) -> Priorities {
        let mut rng = Rng::with_seed(draw.seed);
        let mut some_of =
            |count: u32, most: u32| (0..rng.u32(0..=most.min(count))).map(|_| rng.u32(0..=count)).collect();
        let drops = some_of(draw.own_points.unwrap_or(draw.steps), draw.preemptions);
        let disturbances = some_of(draw.steps, interrupts.max(1));
        Priorities { rng, by_thread: Vec::new(), drops, own_points: draw.own_points.map(|_| 0), disturbances }
    }

    /// `last` took the step before the one at `index`.
    pub fn choose(&mut self, index: u32, last: Turn, point: &Point) -> Turn {
        let threads = point.turns.iter().chain([&last]).map(|turn| usize::from(turn.thread) + 1).max().unwrap_or(0);
        self.by_thread.resize_with(threads.max(self.by_thread.len()), || self.rng.i64(0..));
        self.own_points = self.own_points.map(|count| count + u32::from(point.is_in_program));
        let is_counted = point.is_in_program || self.own_points.is_none();
        if is_counted && self.drops.contains(&self.own_points.unwrap_or(index)) {
            self.by_thread[usize::from(last.thread)] = -i64::from(index);
        } else if point.running.is_none() {
            // Or else a wait with a timeout would always time out, or never.
            self.by_thread[usize::from(last.thread)] = self.rng.i64(0..);
        }
        // It decides among the turns of one thread.
        let salt = self.rng.u64(..);
        let best = |is_run: bool| {
            let turns = point.turns.iter().filter(|turn| (turn.kind == TurnKind::Run) == is_run);
            turns
                .max_by_key(|turn| (self.by_thread[usize::from(turn.thread)], turn.kind.code().wrapping_mul(salt)))
                .copied()
        };
        match self.disturbances.iter().position(|step| *step <= index).zip(best(false)) {
            Some((due, turn)) => {
                self.disturbances.swap_remove(due);
                turn
            }
            None => best(true).unwrap_or(point.turns[0]),
        }
    }
}
