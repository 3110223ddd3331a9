//! One thread of a run: where its steps end, and how it passes the turn on.

mod births;
mod calls;
mod choices;
mod containers;
mod observing;
mod operands;
mod rounds;
mod timeouts;
mod waits;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use pyweft_checker::{Ending, Format, Run, SiteId, Terms, ThreadNumber, TurnKind, Use};
use pyweft_modules::interpreter::import::Imports;
use pyweft_modules::os::posix::KeptProcessId;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{unobserved, while_detached};
use pyweft_runtime::{Mask, Ticket};

use crate::code::{INTERRUPTERS, Origin, Origins, prepare_synchronizing_code};
use crate::guards::Probe;
use crate::locations::Spot;
use crate::loops::Loops;
use crate::natives::Natives;
use crate::stage::{Pause, Phase, Readiness, Stage};
use crate::story::{self, Narrator, Reason};
use crate::{Director, Record};

/// What the actors of a run hold in common. The lock is never held across a use of Python objects.
pub(crate) struct Company {
    pub stage: Mutex<Stage>,
    pub director: Arc<dyn Director>,
    pub format: Format,
    /// The terms of the run and the site that it probes, once it has begun.
    pub plan: Mutex<(Terms, Option<SiteId>)>,
    /// The run must end, and say where each thread is.
    pub is_late: AtomicBool,
}

pub(crate) struct Actor {
    pub company: Arc<Company>,
    number: ThreadNumber,
    cues: RefCell<Receiver<TurnKind>>,
    origins: RefCell<Origins>,
    natives: RefCell<Natives>,
    loops: RefCell<Loops>,
    terms: RefCell<Terms>,
    /// Present once the timeout that the run probes has expired on this thread.
    probe: RefCell<Option<(SiteId, Probe)>>,
    /// Present in a run that is to be drawn.
    narrator: RefCell<Option<Narrator>>,
    /// That of the running instruction.
    origin: Cell<Origin>,
    /// What the step in progress has done.
    has_touched: Cell<bool>,
    has_let_go: Cell<bool>,
    has_started_thread: Cell<bool>,
    /// Whether the running instruction has touched something since the step began, and how many steps have ended in it.
    is_seam_due: Cell<bool>,
    seams: Cell<u32>,
    /// The depth of frames at which a native function that is one step is running.
    sealed_at: Cell<Option<usize>>,
    pauses: Cell<u64>,
    /// Whether the program can tell it from the other workers of its pool.
    is_distinct: Cell<bool>,
    /// Whether it is a pool's worker that has begun to look for its next job.
    is_between_jobs: Cell<bool>,
    /// Whether the thread has to look at every point where an interrupt could be delivered.
    polls: Cell<bool>,
    was_interrupted: Cell<bool>,
    /// Whether it has had to do with other processes since it last slept.
    has_asked_process: Cell<bool>,
    is_over: Cell<bool>,
    /// The thread that it is about to launch.
    child: Cell<Option<ThreadNumber>>,
    locks_made: Cell<u16>,
    seeds_drawn: Cell<u64>,
    clock_readings: Cell<u32>,
    /// How long it had rested when each open time limit began.
    timeout_starts: RefCell<Vec<(Ticket, Duration)>>,
}

/// Raised at every instruction once the run is over.
pub(crate) fn unwind() -> Raised {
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
            natives: RefCell::default(),
            loops: RefCell::default(),
            terms: RefCell::default(),
            probe: RefCell::default(),
            narrator: RefCell::default(),
            origin: Cell::new(Origin::Program),
            has_touched: Cell::new(false),
            has_let_go: Cell::new(false),
            has_started_thread: Cell::new(false),
            is_seam_due: Cell::new(false),
            seams: Cell::new(0),
            sealed_at: Cell::new(None),
            pauses: Cell::new(0),
            is_distinct: Cell::new(false),
            is_between_jobs: Cell::new(false),
            polls: Cell::new(false),
            was_interrupted: Cell::new(false),
            has_asked_process: Cell::new(false),
            is_over: Cell::new(false),
            child: Cell::new(None),
            locks_made: Cell::new(0),
            seeds_drawn: Cell::new(0),
            clock_readings: Cell::new(0),
            timeout_starts: RefCell::default(),
        };
        actor.take_terms();
        Rc::new(actor)
    }

    /// That of a thread which is being checked.
    pub fn of(t: &Thread) -> Option<Rc<Actor>> {
        (t.observer()? as Rc<dyn std::any::Any>).downcast().ok()
    }

    fn is_v1(&self) -> bool {
        self.company.format == Format::V1
    }

    fn is_exact(&self, site: SiteId) -> bool {
        self.terms.borrow().exact.contains(&site)
    }

    pub fn stage(&self) -> MutexGuard<'_, Stage> {
        self.company.stage.lock()
    }

    pub fn take_terms(&self) {
        self.terms.replace(self.company.plan.lock().0.clone());
        let stage = self.stage();
        self.polls.set(stage.has_interrupters || (stage.interrupts > 0 && self.number != crate::stage::MAIN));
        self.is_over.set(matches!(stage.phase, Phase::Over));
        self.narrator.replace(stage.story.is_wanted.then(|| Narrator::new(self.number)));
    }

    pub fn is_in_prologue(&self) -> bool {
        matches!(self.stage().phase, Phase::Prologue)
    }

    /// Ends the prologue, if it has not ended, and watches each instruction from now on.
    pub fn begin(&self, t: &mut Thread) {
        if self.is_in_prologue() {
            // For a test, that was done before the snapshot.
            if !self.stage().suite.is_test {
                aside(t, prepare_synchronizing_code);
                t.publish_interpreter();
            }
            self.take_request(false, t);
        }
        t.start_stepping();
    }

    /// `is_last` says that the run ends here, so that there can be no other.
    fn take_request(&self, is_last: bool, t: &mut Thread) {
        if !self.stage().suite.is_collecting {
            t.state::<KeptProcessId>().0.get_or_init(std::process::id);
        }
        let request = self.company.director.request(is_last);
        let (terms, mut stage) = (request.plan.terms(), self.stage());
        *self.company.plan.lock() = (terms.clone(), request.plan.probe);
        let can_interrupt = unobserved(|| t.state::<Imports>().modules.get_name(name!("pyweft")).is_some());
        (stage.interrupts, stage.has_interrupters) =
            (terms.interrupts, can_interrupt || terms.exact.contains(&INTERRUPTERS));
        (stage.story.is_wanted, stage.suite.wants_report) = (request.wants_story, request.wants_report);
        stage.phase = Phase::Running(Box::new(Run::new(request.plan)));
        drop(stage);
        self.take_terms();
    }

    fn record(&self, stage: &mut Stage, spot: Spot, kind: Use) {
        let Some(sighting) = stage.record(spot, kind) else { return };
        self.has_touched.set(true);
        self.is_seam_due.set(!self.is_v1());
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

    fn fold(&self, site: SiteId) {
        if let Phase::Running(run) = &mut self.stage().phase {
            run.fold(site);
        }
        self.is_seam_due.set(false);
    }

    /// Whether a step that need not end here goes on.
    fn skips_switch(&self) -> bool {
        let folded = self.loops.borrow().folded();
        folded.inspect(|site| self.fold(*site)).is_some() || self.probe.borrow().is_some()
    }

    /// Ends the step at a point where the thread could go on.
    fn offer_switch(&self, t: &mut Thread) -> PyResult<()> {
        if self.skips_switch() { Ok(()) } else { self.pause(Pause::default(), Reason::Preempted, t).map(drop) }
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
        stage.players[usize::from(self.number)].pause =
            Pause { is_in_program: self.origin.get() == Origin::Program, ..pause };
        let turn = stage.next_turn(self.number, has_started_thread, self.loops.borrow().totals.instructions);
        let kind = self.hand_over(stage, turn.thread, turn.kind);
        self.has_touched.set(false);
        self.is_seam_due.set(false);
        self.pauses.set(self.pauses.get() + 1);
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
            let (has_used_outside, report) = (stage.has_used_outside, stage.suite.report.take());
            drop(stage);
            aside(t, |t| {
                let story = story.is_wanted.then(|| story.draw(&trace, &holders, t));
                self.company.director.conclude(Record { trace, story, report, has_used_outside }, t);
            });
        }
        Err(unwind())
    }

    /// Ends the run. `details` are for whoever reads of a failure.
    pub fn end(&self, ending: Ending, details: impl FnOnce(&mut Thread) -> String, t: &mut Thread) {
        if self.is_in_prologue() {
            self.take_request(true, t);
        }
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

    /// On the main thread: lets the daemons go as far as they will, and ends the run as a pass.
    pub fn exit(&self, t: &mut Thread) {
        if !self.is_in_prologue() {
            _ = self.pause(Pause::until(Readiness::Exiting), Reason::Exits, t);
        }
        self.exit_with(0, String::new(), t);
    }

    /// Once the run is over: returns when every other thread has unwound.
    pub fn outlast_others(&self) {
        let mut stage = self.stage();
        stage.lender = None;
        let turn = stage.next_turn(self.number, true, 0);
        self.hand_over(stage, turn.thread, turn.kind);
    }
}
