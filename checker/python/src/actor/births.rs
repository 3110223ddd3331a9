//! The start and the end of a thread.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use pyweft_checker::{Ending, ThreadNumber, TurnKind, Use};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Newcomer, Observer};
use pyweft_runtime::WaitQueue;
use pyweft_vm::Frame;

use super::{Actor, Company};
use crate::code::{Origin, function_name};
use crate::locations::{Spot, birth, spot_of};
use crate::stage::{Pause, Phase, Readiness};
use crate::story::{Event, Reason};

const MOST_THREADS: usize = 500;

/// The address of the `ThreadPoolExecutor` that is starting a worker, if one is.
fn executor_of(top: &Frame) -> Option<usize> {
    let frame = top.stack().take(6).find(|frame| function_name(frame).starts_with("ThreadPoolExecutor."))?;
    frame.registers().first()?.get().filter(|it| it.class().is_heap_class()).map(|executor| executor.id())
}

struct Understudy {
    company: Arc<Company>,
    number: ThreadNumber,
    /// Until the thread has arrived.
    cues: Option<Receiver<TurnKind>>,
    end: Spot,
}

impl Newcomer for Understudy {
    fn arrive(&mut self) -> Rc<dyn Observer> {
        let cues = self.cues.take().expect("a thread arrives once");
        _ = cues.recv();
        Actor::new(Arc::clone(&self.company), self.number, cues)
    }
}

impl Drop for Understudy {
    fn drop(&mut self) {
        let mut stage = self.company.stage.lock();
        stage.players[usize::from(self.number)].pause = Pause::until(Readiness::Ended);
        if self.cues.is_none() {
            stage.record(self.end, Use::Release);
            let step = stage.step();
            stage.story.note_reason(self.number, step, Reason::Ended);
            let turn = stage.next_turn(self.number, true, 0);
            let cue = stage.players[usize::from(turn.thread)].cue.clone();
            drop(stage);
            _ = cue.send(turn.kind);
        }
    }
}

impl Actor {
    pub(super) fn prepare_child(&self, id: u64, joiners: &WaitQueue, t: &mut Thread) -> Box<dyn Newcomer> {
        self.begin(t);
        // No instruction has been seen yet, if this is the first thread.
        Frame::top(t).inspect(|top| self.origin.set(self.origins.borrow_mut().of(top)));
        let pool = Frame::top(t).filter(|_| !self.is_v1()).and_then(executor_of);
        let (stage, end) = (&mut *self.stage(), spot_of(joiners));
        let (number, cues) = stage.add_player(id);
        stage.players[usize::from(number)].pause.pool = pool;
        if let Phase::Running(run) = &mut stage.phase {
            stage.locations.renew(end, 0, run);
        }
        if stage.players.len() > MOST_THREADS {
            stage.end(Ending::Abandoned(format!("a run started more than {MOST_THREADS} threads")));
        }
        self.child.set(Some(number));
        Box::new(Understudy { company: Arc::clone(&self.company), number, cues: Some(cues), end })
    }

    /// A `threading.Thread` starts up at once, as part of this step, so that `start` has nothing to wait for.
    pub(super) fn launched(&self, is_launched: bool) {
        let Some(child) = self.child.take().filter(|_| is_launched) else { return };
        let mut stage = self.stage();
        if self.origin.get() == Origin::Bookkeeping && matches!(stage.phase, Phase::Running(_)) {
            stage.lender = Some(self.number);
            self.hand_over(stage, child, TurnKind::Run);
            stage = self.stage();
        }
        self.record(&mut stage, birth(child), Use::Release);
        self.tell(Event::Starts(child), &mut stage);
        self.has_started_thread.set(true);
    }

    pub(super) fn begin_job(&self, t: &mut Thread) {
        let mut stage = self.stage();
        stage.story.name_thread(self.number, &t.attachment.state().data().name.lock());
        let (is_on_loan, pool) = (stage.lender.is_some(), stage.players[usize::from(self.number)].pause.pool);
        drop(stage);
        if is_on_loan {
            // If the run has ended, the next instruction says so.
            _ = self.pause(Pause { pool, ..Pause::default() }, Reason::Preempted, t);
        }
    }
}
