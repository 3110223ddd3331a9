//! What the threads of a run share, and who may go next.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use pyweft_checker::{Doubt, Ending, Point, Run, SiteId, ThreadNumber, Turn, TurnKind, Use};
use pyweft_runtime::Lock;

use crate::guards::Guard;
use crate::locations::{self, Locations, Sighting, Spot};
use crate::loops::Hold;
use crate::story::Story;

pub(crate) const MAIN: ThreadNumber = 0;

/// A timer that repeats would otherwise hide a deadlock for ever.
const MOST_ALARMS: u32 = 1000;

const TOO_LONG: &str = "no failure so far, but a loop that is not just waiting went round a million times without ending, \
    so the schedules in which it goes on were left out";

/// When a paused thread can go on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Readiness {
    #[default]
    Ready,
    /// At any moment, by timing out after so long. The clock would say `until` then.
    Resting {
        until: Duration,
        length: Duration,
    },
    /// When its lock is free, or something that it watches is written.
    Blocked,
    /// As `Blocked`, or when nothing else can run.
    HeldBack,
    /// As `HeldBack`, for one that waits for the world outside.
    Listening,
    /// The main thread has finished, and lets the daemons go as far as they will.
    Exiting,
    Ended,
}

#[derive(Default)]
pub(crate) struct Pause {
    pub readiness: Readiness,
    pub lock: Option<Arc<Lock>>,
    pub watched: Vec<Sighting>,
    pub may_be_interrupted: bool,
    pub may_expire: bool,
    pub may_stall: bool,
    pub is_in_program: bool,
    /// The main thread is blocked while `signal.alarm` is set.
    pub awaits_alarm: bool,
    /// How many ways to go on it has besides the default.
    pub other_choices: u16,
    pub guard: Option<Guard>,
    /// For a loop that is held back.
    pub hold: Option<(Hold, SiteId)>,
    /// Idle workers that have the same number here are alike, so only the first of them need be tried.
    pub pool: Option<usize>,
}

impl Pause {
    pub fn until(readiness: Readiness) -> Pause {
        Pause { readiness, ..Pause::default() }
    }
}

pub(crate) struct Player {
    /// The runtime's id.
    pub id: u64,
    pub pause: Pause,
    pub cue: Sender<TurnKind>,
    /// The time that it has spent in sleeps and timeouts.
    pub rested: Duration,
    /// Its guard has been given leave to expire.
    pub is_due: bool,
    /// It is to make the alarm go off.
    pub is_alarm_due: bool,
    /// Another thread has gone ahead of its loop.
    pub was_overtaken: bool,
    /// The main thread has waited for its end.
    pub is_joined: bool,
    has_begun: bool,
    last_resorts: u32,
}

/// How far a run has come.
pub(crate) enum Phase {
    /// The main thread is alone, and there is no plan yet.
    Prologue,
    Running(Box<Run>),
    /// The run has ended, and the thread that goes next hands in its record.
    Ending(Box<Run>, Ending),
    /// The threads unwind one by one, and run no more instructions.
    Over,
}

/// What a run has to do with a test suite.
#[derive(Default)]
pub(crate) struct Suite {
    /// The tests are still being collected, which is no part of any run.
    pub is_collecting: bool,
    /// The run is of one test.
    pub is_test: bool,
    pub wants_report: bool,
    /// What the test runner has made of the test.
    pub report: Option<String>,
}

pub(crate) struct Stage {
    pub phase: Phase,
    pub players: Vec<Player>,
    pub locations: Locations,
    pub clock: Duration,
    /// Counts the signs that the program is not spinning for ever.
    pub progress: u64,
    /// A new thread starts up inside a step of this one.
    pub lender: Option<ThreadNumber>,
    /// Whether the program can send interrupts of its own.
    pub has_interrupters: bool,
    pub interrupts: u32,
    pub has_used_outside: bool,
    pub was_clock_read: bool,
    pub has_stalled: bool,
    /// A stall could have come before some reading of the clock, and was not offered.
    pub has_skipped_stall: bool,
    /// The overtaken loops that have gone on for want of anything else to run, each with what it reads. One that is
    /// not held back again, although none of that changes, was not waiting for another thread.
    pub resumed_loops: Vec<(ThreadNumber, SiteId, Vec<Sighting>)>,
    /// The site that the run probes, while it seems that its timeout is no guard.
    pub disproved_guard: Option<SiteId>,
    pub suite: Suite,
    pub story: Story,
}

impl Stage {
    pub fn new() -> Stage {
        Stage {
            phase: Phase::Prologue,
            players: Vec::new(),
            locations: Locations::default(),
            clock: Duration::ZERO,
            progress: 0,
            lender: None,
            has_interrupters: false,
            interrupts: 0,
            has_used_outside: false,
            was_clock_read: false,
            has_stalled: false,
            has_skipped_stall: false,
            resumed_loops: Vec::new(),
            disproved_guard: None,
            suite: Suite::default(),
            story: Story::default(),
        }
    }

    pub fn add_player(&mut self, id: u64) -> (ThreadNumber, Receiver<TurnKind>) {
        let (cue, cues) = mpsc::channel();
        let number = self.players.len() as ThreadNumber;
        self.players.push(Player {
            id,
            pause: Pause::default(),
            cue,
            rested: Duration::ZERO,
            is_due: false,
            is_alarm_due: false,
            was_overtaken: false,
            is_joined: false,
            has_begun: number == MAIN,
            last_resorts: 0,
        });
        (number, cues)
    }

    pub fn number_of(&self, id: u64) -> Option<ThreadNumber> {
        self.players.iter().position(|player| player.id == id).map(|number| number as ThreadNumber)
    }

    pub fn record(&mut self, spot: Spot, kind: Use) -> Option<Sighting> {
        let Phase::Running(run) = &mut self.phase else { return None };
        Some(self.locations.record(spot, kind, run))
    }

    pub fn sight(&mut self, spot: Spot) -> Option<Sighting> {
        let Phase::Running(run) = &mut self.phase else { return None };
        Some(self.locations.sight(spot, run))
    }

    /// Reads what was sighted, and says whether any of it has been written since.
    pub fn look_again(&mut self, watched: &[Sighting]) -> bool {
        if let Phase::Running(run) = &mut self.phase {
            watched.iter().for_each(|sighting| run.access(sighting.location, Use::Read));
        }
        watched.iter().any(|sighting| self.locations.has_changed(sighting))
    }

    /// The index of the step in progress.
    pub fn step(&self) -> u32 {
        if let Phase::Running(run) = &self.phase { run.index() } else { 0 }
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        if let Phase::Running(run) = &mut self.phase {
            run.doubt(doubt);
        }
    }

    /// Whether all that the main thread does from now on comes after all that the others have done.
    pub fn is_main_alone(&self) -> bool {
        self.players[1..].iter().all(|player| player.is_joined && player.pause.readiness == Readiness::Ended)
    }

    /// Does nothing if the run has ended already.
    pub fn end(&mut self, ending: Ending) {
        let is_unchanged = |read: &[Sighting]| !read.iter().any(|sighting| self.locations.has_changed(sighting));
        let loops = self.resumed_loops.iter().filter(|(.., read)| is_unchanged(read)).map(|(_, site, _)| *site);
        let wrong: Vec<_> = loops.chain(self.disproved_guard).collect();
        wrong.into_iter().for_each(|site| self.doubt(Doubt::Wrong(site)));
        self.phase = match std::mem::replace(&mut self.phase, Phase::Over) {
            Phase::Running(run) => Phase::Ending(run, ending),
            other => other,
        };
    }

    pub fn is_ready(&self, Pause { readiness, lock, watched, .. }: &Pause) -> bool {
        *readiness == Readiness::Ready
            || lock.as_ref().is_some_and(|lock| !lock.is_locked())
            || watched.iter().any(|sighting| self.locations.has_changed(sighting))
    }

    pub fn numbered(&self) -> impl Iterator<Item = (ThreadNumber, &Player)> + Clone {
        (0..).zip(&self.players).filter(|(_, player)| player.pause.readiness != Readiness::Ended)
    }

    /// Takes all but the first of each kind of idle worker out of `turns`.
    fn leave_out_alike(&self, turns: &mut Vec<Turn>) -> Vec<(ThreadNumber, ThreadNumber)> {
        let (mut firsts, mut stand_ins) = (Vec::new(), Vec::new());
        turns.retain(|turn| {
            let Some(pool) = self.players[usize::from(turn.thread)].pause.pool else { return true };
            let first = firsts.iter().find(|(known, _)| *known == pool).map(|(_, first)| *first);
            match first {
                Some(first) => stand_ins.push((turn.thread, first)),
                None => firsts.push((pool, turn.thread)),
            }
            first.is_none()
        });
        stand_ins
    }

    /// `None` is a deadlock. By default the running thread goes on, and time passes only when it must.
    fn point(&self, running: Option<ThreadNumber>) -> Option<Point> {
        let urgency = |(number, player): (ThreadNumber, &Player)| match player.pause.readiness {
            _ if self.is_ready(&player.pause) => Some((Some(number) != running, None, number)),
            Readiness::Resting { until, .. } => Some((true, Some(until), number)),
            _ => None,
        };
        let mut able: Vec<_> = self.numbered().filter_map(urgency).collect();
        able.sort_unstable();
        let mut turns: Vec<_> = able.iter().map(|(.., number)| Turn::run(*number)).collect();
        let (stand_ins, expiring) = (self.leave_out_alike(&mut turns), self.expiring_guard());
        let is_last_resort = turns.is_empty() || expiring.is_some();
        if is_last_resort {
            turns = vec![expiring.map(Turn::run).or_else(|| self.last_resort())?];
        }
        for (thread, Player { pause, .. }) in self.numbered() {
            // A wait that can be granted is.
            let is_open = pause.readiness == Readiness::Ready || !self.is_ready(pause);
            let offers = [(pause.may_be_interrupted, TurnKind::Interrupt), (pause.may_expire, TurnKind::Expire)];
            let offers = offers.into_iter().filter(|offer| offer.0 && is_open).map(|(_, kind)| Turn { thread, kind });
            let default = turns[0];
            turns.extend(offers.filter(|turn| *turn != default));
            let choices = pause.other_choices.max((pause.may_stall && !self.has_stalled).into());
            turns.extend((1..=choices).map(|choice| Turn { thread, kind: TurnKind::Pick(choice) }));
        }
        let is_in_program = running.is_some_and(|thread| self.players[usize::from(thread)].pause.is_in_program);
        Some(Point { turns, running, is_last_resort, is_in_program, stand_ins })
    }

    /// What would be a deadlock is none if an alarm is set: its time passes, and its handler runs on the main thread.
    fn ring_alarm(&mut self) -> Option<Point> {
        let main = &mut self.players[usize::from(MAIN)];
        main.is_alarm_due = main.pause.awaits_alarm && main.last_resorts < MOST_ALARMS;
        let (turns, stand_ins) = (vec![Turn::run(MAIN)], Vec::new());
        main.is_alarm_due.then_some(Point {
            turns,
            running: None,
            is_last_resort: true,
            is_in_program: false,
            stand_ins,
        })
    }

    fn last_resort(&self) -> Option<Turn> {
        if let Some((thread, _)) = self.numbered().find(|(_, player)| player.pause.may_expire) {
            return Some(Turn { thread, kind: TurnKind::Expire });
        }
        let order = |(number, player): (ThreadNumber, &Player)| match player.pause.readiness {
            Readiness::Exiting => Some((None, number)),
            Readiness::HeldBack | Readiness::Listening => Some((Some(player.last_resorts), number)),
            _ => None,
        };
        self.numbered().filter_map(order).min().map(|(_, number)| Turn::run(number))
    }

    /// Ends the step of `last`, whose pause has been set, and says who goes next.
    pub fn next_turn(&mut self, last: ThreadNumber, gives_way: bool, witness: u64) -> Turn {
        if let Some(lender) = self.lender.take() {
            return Turn::run(lender);
        }
        let is_running = !gives_way && self.players[usize::from(last)].pause.readiness == Readiness::Ready;
        if matches!(self.phase, Phase::Running(_)) {
            match self.choose(is_running.then_some(last), witness) {
                Ok(turn) => return turn,
                Err(ending) => self.end(ending),
            }
        }
        // The main thread is there to hand in the record, and must be the last to unwind.
        let other = self.numbered().map(|(number, _)| number).filter(|_| matches!(self.phase, Phase::Over)).last();
        Turn::run(other.unwrap_or(MAIN))
    }

    fn choose(&mut self, running: Option<ThreadNumber>, witness: u64) -> Result<Turn, Ending> {
        let Some(point) = self.point(running).or_else(|| self.ring_alarm()) else {
            self.story.note_deadlock();
            return Err(Ending::Failed("deadlock".to_owned()));
        };
        let is_held = |player: &Player| player.pause.readiness == Readiness::HeldBack && !self.is_ready(&player.pause);
        let overtaken = self.numbered().filter(|(number, it)| is_held(it) && point.turns != [Turn::run(*number)]);
        let (overtaken, expiring): (Vec<_>, _) = (overtaken.map(|(number, _)| number).collect(), self.expiring_guard());
        let (Phase::Running(run), is_last_resort) = (&mut self.phase, point.is_last_resort) else {
            return Ok(Turn::run(MAIN));
        };
        for number in overtaken {
            let player = &mut self.players[usize::from(number)];
            player.was_overtaken = true;
            run.note_held_back();
            match player.pause.hold {
                Some((Hold::Long, site)) => run.doubt(Doubt::Lossy(site)),
                Some((Hold::TooLong, _)) => run.note_gap(|| TOO_LONG.to_owned()),
                _ => {}
            }
        }
        run.witness(witness);
        let turn = run.choose(point)?;
        if let Some(thread) = expiring.filter(|thread| turn == Turn::run(*thread)) {
            self.expire_guard(thread);
        }
        let player = &mut self.players[usize::from(turn.thread)];
        player.last_resorts += u32::from(is_last_resort);
        if !std::mem::replace(&mut player.has_begun, true) {
            self.record(locations::birth(turn.thread), Use::Acquire);
        }
        Ok(turn)
    }
}
