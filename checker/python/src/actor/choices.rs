//! The choices that a thread has of its own: whether time passes, and which sleeping task wakes.

use pyweft_checker::{TurnKind, Use};
use pyweft_objects::prelude::*;
use pyweft_vm::Frame;

use super::Actor;
use crate::code::{Origin, STALLS};
use crate::guards::LONGEST_STALL;
use crate::locations::CLOCK;
use crate::stage::{Pause, Readiness};
use crate::story::{Event, Reason};

impl Actor {
    /// Once in a run, time can pass before the program reads the clock again.
    pub(super) fn offer_stall(&self, gives_int: bool, t: &mut Thread) -> PyResult<()> {
        let is_datetime = |frame: &Frame| frame.code().filename.as_bytes().ends_with(b"/_pydatetime.py");
        let is_programs = Frame::top(t).is_some_and(|top| {
            let reader = top.stack().find(|frame| !is_datetime(frame));
            reader.is_some_and(|reader| self.origins.borrow_mut().of(reader) == Origin::Program)
        });
        let mut stage = self.stage();
        let has_company = stage.players.iter().filter(|it| it.pause.readiness != Readiness::Ended).count() > 1;
        let is_possible = is_programs && has_company && stage.was_clock_read && !stage.has_stalled;
        let is_wanted = gives_int || Frame::top(t).is_some_and(is_datetime) || self.is_exact(STALLS);
        stage.has_skipped_stall |= is_possible && !is_wanted;
        drop(stage);
        if !is_possible || !is_wanted || self.skips_switch() {
            return Ok(());
        }
        if let TurnKind::Pick(_) = self.pause(Pause { may_stall: true, ..Pause::default() }, Reason::Preempted, t)? {
            let mut stage = self.stage();
            (stage.clock, stage.has_stalled) = (stage.clock.saturating_add(LONGEST_STALL), true);
            self.record(&mut stage, CLOCK, Use::Write);
            self.tell(Event::Stalls(LONGEST_STALL), &mut stage);
        }
        Ok(())
    }

    /// Has the search choose one of `count` ways to go on. The first is the default.
    pub fn pick(&self, count: u16, t: &mut Thread) -> PyResult<u16> {
        self.begin(t);
        match self.pause(Pause { other_choices: count.saturating_sub(1), ..Pause::default() }, Reason::Preempted, t)? {
            TurnKind::Pick(choice) => {
                self.tell(Event::WakesEarly, &mut self.stage());
                Ok(choice)
            }
            _ => Ok(0),
        }
    }
}
