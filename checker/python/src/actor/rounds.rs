//! What a thread does at the end of each round of a loop.

use pyweft_checker::{Ending, SiteId};
use pyweft_objects::prelude::*;
use pyweft_vm::Frame;

use super::{Actor, unwind};
use crate::code::{Shortcut, site_of};
use crate::locations::{Sighting, inbox};
use crate::loops::{Hold, Round};
use crate::stage::{Pause, Readiness};
use crate::story::{Place, Reason};

impl Actor {
    pub(super) fn end_round(&self, frame: &Frame, head: u32, t: &mut Thread) -> PyResult<()> {
        let (progress, depth) = (self.stage().progress, t.attachment.depth());
        let round = self.loops.borrow_mut().end_round(frame, head, depth, progress, &self.terms.borrow());
        match round {
            Round::GoOn => {}
            Round::Progress => self.stage().progress += 1,
            Round::HoldBack { why, read, can_revive, is_progress } => {
                self.stage().progress += u64::from(is_progress);
                self.hold_back((why, site_of(frame, head, Shortcut::Hold)), read, can_revive, t)?;
            }
            Round::Endless => return self.spin_for_ever(frame, t),
        }
        Ok(())
    }

    fn hold_back(&self, hold: (Hold, SiteId), read: Vec<Sighting>, can_revive: bool, t: &mut Thread) -> PyResult<()> {
        let (mut stage, mut watched) = (self.stage(), if can_revive { read.clone() } else { Vec::new() });
        let resumed =
            stage.resumed_loops.iter().position(|(thread, site, _)| (*thread, *site) == (self.number, hold.1));
        let was_overtaken = resumed.map(|place| stage.resumed_loops.swap_remove(place)).is_some();
        watched.extend(stage.has_interrupters.then(|| stage.sight(inbox(self.number))).flatten());
        let mut has_news = stage.look_again(&watched);
        drop(stage);
        if !has_news {
            let pause = Pause { watched: watched.clone(), hold: Some(hold), ..Pause::until(Readiness::HeldBack) };
            let is_undisturbed = self.offer_delivery(pause, Reason::Loops, t)?;
            let mut stage = self.stage();
            has_news = stage.look_again(&watched);
            let was_overtaken =
                was_overtaken | std::mem::take(&mut stage.players[usize::from(self.number)].was_overtaken);
            if was_overtaken && is_undisturbed && !has_news && !self.is_exact(hold.1) {
                stage.resumed_loops.push((self.number, hold.1, read));
            }
        }
        self.loops.borrow_mut().resume(has_news);
        Ok(())
    }

    /// It is a failure, unless the world outside or the end of a guard may yet stop it.
    fn spin_for_ever(&self, frame: &Frame, t: &mut Thread) -> PyResult<()> {
        let mut stage = self.stage();
        let first_guard = stage.guards().map(|(left, ..)| left).min();
        if let Some(left) = first_guard {
            stage.progress += 1;
            drop(stage);
            self.pass_time(left);
        } else if !stage.players.iter().any(|player| player.pause.readiness == Readiness::Listening) {
            let place = Place::of(self.origins.borrow_mut().program_frame(frame).unwrap_or(frame));
            stage.story.note_spin(self.number, place);
            drop(stage);
            self.end(Ending::Failed("endless spin".to_owned()), |_| String::new(), t);
            return Err(unwind());
        }
        Ok(())
    }
}
