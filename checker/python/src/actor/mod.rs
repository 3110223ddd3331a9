//! One thread of a run: where its steps end, and how it passes the turn on.

mod births;
mod observing;
mod waits;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use pyweft_checker::{Ending, Run, ThreadNumber, TurnKind, Use};
use pyweft_modules::import::Imports;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::while_detached;
use pyweft_runtime::{Mask, Ticket};

use crate::code::{Origin, Origins, prepare_synchronizing_code};
use crate::locations::Spot;
use crate::loops::Loops;
use crate::stage::{Pause, Phase, Stage};
use crate::story::{self, Narrator, Reason};
use crate::{Director, Record};

/// What the actors of a run hold in common. The lock is never held across a use of Python objects.
pub(crate) struct Company {
    pub stage: Mutex<Stage>,
    pub director: Arc<dyn Director>,
}

pub(crate) struct Actor {
    company: Arc<Company>,
    number: ThreadNumber,
    cues: RefCell<Receiver<TurnKind>>,
    origins: RefCell<Origins>,
    loops: RefCell<Loops>,
    /// Present in a run that is to be drawn.
    narrator: RefCell<Option<Narrator>>,
    /// That of the running instruction.
    origin: Cell<Origin>,
    /// What the step in progress has done.
    has_touched: Cell<bool>,
    has_let_go: Cell<bool>,
    has_started_thread: Cell<bool>,
    /// Whether it is a pool's worker that has begun to look for its next job.
    is_between_jobs: Cell<bool>,
    /// Whether the thread has to look at every point where an interrupt could be delivered.
    polls: Cell<bool>,
    was_interrupted: Cell<bool>,
    is_over: Cell<bool>,
    /// The thread that it is about to launch.
    child: Cell<Option<ThreadNumber>>,
    locks_made: Cell<u16>,
    seeds_drawn: Cell<u64>,
    clock_readings: Cell<u32>,
    /// The time that it has spent in sleeps and timeouts, and how much that was when each open time limit began.
    rested: Cell<Duration>,
    timeout_starts: RefCell<Vec<(Ticket, Duration)>>,
}

/// Raised at every instruction once the run is over.
fn unwind() -> Raised {
    Raised::bare::<exceptions::Cancelled>()
}

/// Runs `body` as if the thread were not being checked. It must leave no mark on the run.
pub(crate) fn aside<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    let (observer, was_stepping) = (t.observer(), t.is_stepping());
    t.set_observer(None);
    let result = t.masked(Mask::Release, body);
    t.set_observer(observer);
    if was_stepping {
        t.start_stepping();
    }
    result
}

impl Actor {
    pub fn new(company: Arc<Company>, number: ThreadNumber, cues: Receiver<TurnKind>) -> Rc<Actor> {
        let actor = Actor {
            company,
            number,
            cues: RefCell::new(cues),
            origins: RefCell::default(),
            loops: RefCell::default(),
            narrator: RefCell::default(),
            origin: Cell::new(Origin::Program),
            has_touched: Cell::new(false),
            has_let_go: Cell::new(false),
            has_started_thread: Cell::new(false),
            is_between_jobs: Cell::new(false),
            polls: Cell::new(false),
            was_interrupted: Cell::new(false),
            is_over: Cell::new(false),
            child: Cell::new(None),
            locks_made: Cell::new(0),
            seeds_drawn: Cell::new(0),
            clock_readings: Cell::new(0),
            rested: Cell::default(),
            timeout_starts: RefCell::default(),
        };
        actor.take_terms();
        Rc::new(actor)
    }

    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.company.stage.lock()
    }

    fn take_terms(&self) {
        let stage = self.stage();
        self.polls.set(stage.has_interrupters || (stage.interrupts > 0 && self.number != crate::stage::MAIN));
        self.is_over.set(matches!(stage.phase, Phase::Over));
        self.narrator.replace(stage.story.is_wanted.then(|| Narrator::new(self.number)));
    }

    fn is_in_prologue(&self) -> bool {
        matches!(self.stage().phase, Phase::Prologue)
    }

    /// Ends the prologue, if it has not ended.
    pub fn begin(&self, t: &mut Thread) {
        if !self.is_in_prologue() {
            return;
        }
        aside(t, prepare_synchronizing_code);
        t.publish_interpreter();
        let has_interrupters = t.state::<Imports>().modules.get_name(name!("pyweft")).is_some();
        let request = self.company.director.request();
        let mut stage = self.stage();
        (stage.interrupts, stage.has_interrupters) = (request.plan.interrupts(), has_interrupters);
        stage.story.is_wanted = request.wants_story;
        stage.phase = Phase::Running(Box::new(Run::new(request.plan)));
        drop(stage);
        self.take_terms();
        t.start_stepping();
    }

    fn record(&self, stage: &mut Stage, spot: Spot, kind: Use) {
        let Some(sighting) = stage.record(spot, kind) else { return };
        self.has_touched.set(true);
        self.loops.borrow_mut().note_access(sighting, kind);
        if let Some(narrator) = self.narrator.borrow_mut().as_mut() {
            narrator.note_access(stage.step(), sighting.location, kind, &mut stage.story);
        }
    }

    /// Lets the thread whose turn it is run, and waits for this one's next turn.
    fn hand_over(&self, stage: MutexGuard<'_, Stage>, to: ThreadNumber, kind: TurnKind) -> TurnKind {
        if to == self.number {
            return kind;
        }
        let (cue, cues) = (stage.players[usize::from(to)].cue.clone(), &mut *self.cues.borrow_mut());
        drop(stage);
        // The next thread must find itself the only one attached, so that it frees objects at the same moments.
        while_detached(move || {
            _ = cue.send(kind);
            cues.recv().unwrap_or(TurnKind::Run)
        })
    }

    /// Ends the step, and comes back at this thread's next one.
    pub fn pause(&self, pause: Pause, reason: Reason, t: &mut Thread) -> PyResult<TurnKind> {
        self.check_is_running(t)?;
        let has_started_thread = self.has_started_thread.take();
        let mut stage = self.stage();
        if let Some(narrator) = self.narrator.borrow_mut().as_mut() {
            let reason = if has_started_thread && reason == Reason::Preempted { Reason::StartedThread } else { reason };
            narrator.note_pause(stage.step(), reason, &mut stage.story);
        }
        stage.players[usize::from(self.number)].pause = pause;
        let turn = stage.next_turn(self.number, has_started_thread, self.loops.borrow().totals.instructions);
        let kind = self.hand_over(stage, turn.thread, turn.kind);
        self.has_touched.set(false);
        self.has_let_go.set(false);
        self.check_is_running(t).map(|()| kind)
    }

    /// Hands in the record if the run has just ended.
    fn check_is_running(&self, t: &mut Thread) -> PyResult<()> {
        let mut stage = self.stage();
        if matches!(stage.phase, Phase::Prologue | Phase::Running(_)) {
            return Ok(());
        }
        self.is_over.set(true);
        if let Phase::Ending(run, ending) = std::mem::replace(&mut stage.phase, Phase::Over) {
            let (trace, story) = (run.finish(ending), std::mem::take(&mut stage.story));
            let holders = story::holders(&stage);
            let has_used_outside = stage.has_used_outside;
            drop(stage);
            aside(t, |t| {
                let story = story.is_wanted.then(|| story.draw(&trace, &holders, t));
                self.company.director.conclude(Record { trace, story, has_used_outside }, t);
            });
        }
        Err(unwind())
    }

    /// Ends the run. `details` are for whoever reads of a failure.
    pub fn end(&self, ending: Ending, details: impl FnOnce(&mut Thread) -> String, t: &mut Thread) {
        self.begin(t);
        if self.check_is_running(t).is_err() {
            return;
        }
        let is_narrated = self.narrator.borrow().is_some();
        let details = if is_narrated { aside(t, details) } else { String::new() };
        let mut stage = self.stage();
        if let Some(narrator) = self.narrator.borrow_mut().as_mut() {
            narrator.note_end(details, &mut stage.story);
        }
        stage.end(ending);
        drop(stage);
        _ = self.check_is_running(t);
    }

    pub fn fail_with(&self, raised: &Raised, t: &mut Thread) {
        let summary = format!("uncaught {}", raised.as_value().type_name());
        self.end(Ending::Failed(summary), |t| exceptions::display::format_exception(raised.exception(), t), t);
    }

    pub fn exit_with(&self, code: i64, message: String, t: &mut Thread) {
        let ending = if code == 0 { Ending::Passed } else { Ending::Failed(format!("exit code {code}")) };
        self.end(ending, |_| message, t);
    }

    /// Once the run is over: returns when every other thread has unwound.
    pub fn outlast_others(&self) {
        let mut stage = self.stage();
        stage.lender = None;
        let turn = stage.next_turn(self.number, true, 0);
        self.hand_over(stage, turn.thread, turn.kind);
    }
}
