//! One run: follows a plan, and records what happens.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::priorities::{Draw, Priorities};
use crate::sleep::Sleeper;
use crate::{Access, Doubt, Ending, Location, Point, Schedule, SiteId, Step, Terms, Trace, Turn, TurnKind, Use};

/// A longer run would take too much memory to search from.
const MOST_STEPS: usize = 200_000;

/// How to make a run's choices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) schedule: Schedule,
    pub(crate) guide: Guide,
    /// The run is only to find out whether the shortcut at this site is wrong, and may end once it knows.
    pub probe: Option<SiteId>,
}

/// How to choose once the schedule has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Guide {
    /// The first turn that is awake.
    Avoid(Vec<Sleeper>),
    /// These turns, passing over any that is not on offer.
    Follow(VecDeque<Turn>),
    Random(Draw),
}

impl Plan {
    pub fn replay(schedule: Schedule) -> Plan {
        Plan { schedule, guide: Guide::Avoid(Vec::new()), probe: None }
    }

    pub(crate) fn guided(guide: Guide, terms: &Terms) -> Plan {
        Plan { schedule: Schedule::of(&[], terms), guide, probe: None }
    }

    pub fn terms(&self) -> &Terms {
        &self.schedule.terms
    }
}

/// A run in progress. It begins in a step of thread 0.
pub struct Run {
    plan: Plan,
    priorities: Option<Priorities>,
    interrupts_left: u32,
    /// The last step that the schedule decides.
    planned: u32,
    step: Step,
    trace: Trace,
    /// For each location, the last step that used it, and a bit for each way in which it did.
    last_uses: Vec<(u32, u8)>,
}

impl Run {
    pub fn new(plan: Plan) -> Run {
        let turn = Turn::run(0);
        let point = Point { turns: vec![turn], ..Point::default() };
        Run {
            priorities: match plan.guide {
                Guide::Random(draw) => Some(Priorities::new(draw, plan.terms().interrupts)),
                _ => None,
            },
            interrupts_left: plan.terms().interrupts,
            planned: plan.schedule.departures.last().map_or(0, |(step, _)| *step),
            plan,
            step: Step { point, turn, accesses: Vec::new(), folded: None, known_locations: 0, history: 0 },
            trace: Trace::empty(Ending::Passed),
            last_uses: Vec::new(),
        }
    }

    /// The index of the step in progress.
    pub fn index(&self) -> u32 {
        self.trace.steps.len() as u32
    }

    pub fn new_location(&mut self, tint: u16) -> Location {
        self.last_uses.push((0, 0));
        Location { number: self.last_uses.len() as u32 - 1, tint }
    }

    pub fn access(&mut self, location: Location, kind: Use) {
        let (index, bit) = (self.index(), 1 << kind as u8);
        let last = &mut self.last_uses[location.number as usize];
        let earlier = if last.0 == index { last.1 } else { 0 };
        *last = (index, earlier | bit);
        if earlier & bit == 0 {
            self.step.accesses.push(Access { location, kind });
        }
    }

    /// Mixes in something that must be the same whenever the same choices have been made.
    pub fn witness(&mut self, fact: u64) {
        self.trace.history = ((u64::from(self.trace.history) ^ fact).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
    }

    pub fn note_held_back(&mut self) {
        self.trace.was_held_back = true;
    }

    /// The step in progress goes on past a point at which it would have ended, in the loop at this site.
    pub fn fold(&mut self, site: SiteId) {
        self.step.folded.get_or_insert(site);
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        if !self.trace.doubts.contains(&doubt) {
            self.trace.doubts.push(doubt);
        }
    }

    pub fn note_gap(&mut self, reason: impl FnOnce() -> String) {
        self.trace.gap.get_or_insert_with(reason);
    }

    /// Ends the step and says whose turn it is, or else how the run must end. The default turn is no interrupt.
    pub fn choose(&mut self, mut point: Point) -> Result<Turn, Ending> {
        point.turns.retain(|turn| turn.kind != TurnKind::Interrupt || self.interrupts_left > 0);
        let last = self.step.turn;
        let is_alone = point.turns == [last] && self.step.point.turns.len() == 1;
        if is_alone && (self.step.point.is_last_resort || !point.is_last_resort) {
            return Ok(last);
        }
        let index = self.index() + 1;
        if index as usize > MOST_STEPS {
            return Err(Ending::Abandoned(format!("a run took more than {MOST_STEPS} steps")));
        }
        point.turns.iter().for_each(|turn| self.witness(u64::from(turn.thread) << 2 | turn.kind.code()));
        let turn = self.pick(index, &point);
        if !point.turns.contains(&turn) {
            return Err(Ending::Strayed(index));
        }
        self.interrupts_left -= u32::from(turn.kind == TurnKind::Interrupt);
        let (known_locations, history) = (self.last_uses.len() as u32, self.trace.history);
        let next = Step { point, turn, accesses: Vec::new(), folded: None, known_locations, history };
        self.trace.steps.push(std::mem::replace(&mut self.step, next));
        Ok(turn)
    }

    fn pick(&mut self, index: u32, point: &Point) -> Turn {
        let chosen = match (&mut self.plan.guide, &mut self.priorities) {
            _ if index <= self.planned => self.plan.schedule.turn_at(index),
            (Guide::Avoid(sleepers), _) => {
                sleepers.retain(|sleeper| !sleeper.is_woken_by(&self.step));
                let is_awake = |turn: &Turn| sleepers.iter().all(|sleeper| sleeper.turn != *turn);
                // Going on costs nothing, even where it has been explored.
                let runs = point.turns.iter().filter(|turn| turn.kind == TurnKind::Run && !point.is_preemption(**turn));
                runs.copied().find(is_awake)
            }
            (Guide::Follow(turns), _) => {
                std::iter::from_fn(|| turns.pop_front()).find(|turn| point.turns.contains(turn))
            }
            (Guide::Random(_), priorities) => priorities.as_mut().map(|it| it.choose(index, self.step.turn, point)),
        };
        chosen.unwrap_or(point.turns[0])
    }

    pub fn finish(mut self, ending: Ending) -> Trace {
        let is_short = self.index() < self.planned && matches!(ending, Ending::Passed | Ending::Failed(_));
        self.trace.ending = if is_short { Ending::Strayed(self.index() + 1) } else { ending };
        self.trace.steps.push(self.step);
        self.trace
    }
}
