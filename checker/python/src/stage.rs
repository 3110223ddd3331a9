//! What the threads of a run share, and who may go next.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use pyweft_checker::{Ending, Point, Run, ThreadNumber, Turn, TurnKind, Use};
use pyweft_runtime::Lock;

use crate::locations::{self, Locations, Sighting, Spot};
use crate::story::Story;

pub(crate) const MAIN: ThreadNumber = 0;

/// When a paused thread can go on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Readiness {
    #[default]
    Ready,
    /// At any moment, by timing out. The clock would say this then.
    Resting(Duration),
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
            story: Story::default(),
        }
    }

    pub fn add_player(&mut self, id: u64) -> (ThreadNumber, Receiver<TurnKind>) {
        let (cue, cues) = mpsc::channel();
        let number = self.players.len() as ThreadNumber;
        self.players.push(Player { id, pause: Pause::default(), cue, has_begun: number == MAIN, last_resorts: 0 });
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

    /// Does nothing if the run has ended already.
    pub fn end(&mut self, ending: Ending) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Over) {
            Phase::Running(run) => Phase::Ending(run, ending),
            other => other,
        };
    }

    fn is_ready(&self, Pause { readiness, lock, watched, .. }: &Pause) -> bool {
        *readiness == Readiness::Ready
            || lock.as_ref().is_some_and(|lock| !lock.is_locked())
            || watched.iter().any(|sighting| self.locations.has_changed(sighting))
    }

    fn numbered(&self) -> impl Iterator<Item = (ThreadNumber, &Player)> + Clone {
        (0..).zip(&self.players).filter(|(_, player)| player.pause.readiness != Readiness::Ended)
    }

    /// `None` is a deadlock. By default the running thread goes on, and time passes only when it must.
    fn point(&self, running: Option<ThreadNumber>) -> Option<Point> {
        let urgency = |(number, player): (ThreadNumber, &Player)| match player.pause.readiness {
            _ if self.is_ready(&player.pause) => Some((Some(number) != running, None, number)),
            Readiness::Resting(until) => Some((true, Some(until), number)),
            _ => None,
        };
        let mut able: Vec<_> = self.numbered().filter_map(urgency).collect();
        able.sort_unstable();
        let mut turns: Vec<_> = able.iter().map(|(.., number)| Turn::run(*number)).collect();
        let is_last_resort = turns.is_empty();
        if is_last_resort {
            turns.push(self.last_resort()?);
        }
        for (thread, Player { pause, .. }) in self.numbered() {
            // A wait that can be granted is.
            let is_open = pause.readiness == Readiness::Ready || !self.is_ready(pause);
            let offers = [(pause.may_be_interrupted, TurnKind::Interrupt), (pause.may_expire, TurnKind::Expire)];
            let offers = offers.into_iter().filter(|offer| offer.0 && is_open).map(|(_, kind)| Turn { thread, kind });
            let default = turns[0];
            turns.extend(offers.filter(|turn| *turn != default));
        }
        Some(Point { turns, running, is_last_resort })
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
        let Some(point) = self.point(running) else {
            self.story.note_deadlock();
            return Err(Ending::Failed("deadlock".to_owned()));
        };
        let is_held = |player: &Player| player.pause.readiness == Readiness::HeldBack && !self.is_ready(&player.pause);
        let holds_back = self.numbered().any(|(number, it)| is_held(it) && point.turns != [Turn::run(number)]);
        let (Phase::Running(run), is_last_resort) = (&mut self.phase, point.is_last_resort) else {
            return Ok(Turn::run(MAIN));
        };
        if holds_back {
            run.note_held_back();
        }
        run.witness(witness);
        let turn = run.choose(point)?;
        let player = &mut self.players[usize::from(turn.thread)];
        player.last_resorts += u32::from(is_last_resort);
        if !std::mem::replace(&mut player.has_begun, true) {
            self.record(locations::birth(turn.thread), Use::Acquire);
        }
        Ok(turn)
    }
}
