//! A time limit made of `SIGALRM` and a handler that raises.
//!
//! Its exception is treated as a timeout's is. The cleanup code that set the alarm does not hold it back, and once the
//! alarm has been set again or turned off, it is never raised.

use pyweft_runtime::{Mask, Ticket};

use super::scopes::Floor;
use crate::prelude::*;

#[derive(Default)]
pub(super) struct Alarm {
    floor: Floor,
    /// The handler's exception, if a mask has held it back.
    waiting: Option<Ticket>,
}

impl Alarm {
    pub(super) fn floor(&self, ticket: Ticket) -> Option<Floor> {
        (self.waiting == Some(ticket)).then_some(self.floor)
    }
}

impl Thread {
    /// For when the program sets an interval timer or turns one off.
    pub fn note_alarm_set(&mut self) {
        self.alarm.waiting.take().map(|ticket| self.attachment.state().withdraw(ticket));
        let depth = self.attachment.depth();
        let is_cleanup = |frames| (self.world().engine.frame_masking)(self, frames).mask >= Some(Mask::Exit);
        let unmasked_frames = is_cleanup(depth).then(|| (1..=depth).take_while(|&count| !is_cleanup(count)).count());
        let frames = unmasked_frames.map_or(0, |count| depth - count);
        self.alarm.floor = Floor { frames, scopes: self.scopes.len(), is_above_native_mask: self.mask.is_some() };
    }

    /// For what the handler of an interval timer's signal has raised. Gives it back if no mask is in the way.
    pub fn raise_alarm(&mut self, raised: Raised) -> PyResult<()> {
        if self.mask(None).is_none() {
            return Err(raised);
        }
        let state = self.attachment.state();
        self.alarm.waiting.take().map(|ticket| state.withdraw(ticket));
        let ticket = self.attachment.arm_timeout(BaseException::into_interrupt(raised.exception().clone(), self));
        state.expire(ticket);
        self.alarm.waiting = Some(ticket);
        Ok(())
    }
}
