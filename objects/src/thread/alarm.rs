//! Time limits that a program builds from `SIGALRM` and a handler that raises.
//!
//! The handler's exception is treated like a timeout's. If cleanup code set the alarm, that code's mask does not hold
//! the exception back. Once the alarm is set again or turned off, a pending exception is withdrawn.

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
    /// Called when the program sets an interval timer or turns one off.
    pub fn note_alarm_set(&mut self) {
        self.alarm.waiting.take().map(|ticket| self.attachment.state().withdraw(ticket));
        let depth = self.attachment.depth();
        let is_cleanup = |frames| (self.world().engine.frame_masking)(self, frames).mask >= Some(Mask::Exit);
        let unmasked_frames = is_cleanup(depth).then(|| (1..=depth).take_while(|&count| !is_cleanup(count)).count());
        let frames = unmasked_frames.map_or(0, |count| depth - count);
        self.alarm.floor = Floor { frames, scopes: self.scopes.len(), is_above_native_mask: self.mask.is_some() };
    }

    /// Raises what an interval timer's signal handler raised: at once as `Err` if unmasked, and otherwise as a timeout.
    pub fn raise_alarm(&mut self, raised: Raised) -> PyResult<()> {
        if self.mask(None).is_none() {
            return Err(raised);
        }
        // A timer that repeats keeps its first exception, since a new one would restart the grace period at each tick.
        if self.alarm.waiting.is_none() {
            let raise = BaseException::into_interrupt(raised.exception().clone(), self);
            let ticket = self.attachment.arm_timeout(Box::new(|t| {
                t.alarm.waiting = None;
                raise(t)
            }));
            self.attachment.state().expire(ticket);
            self.alarm.waiting = Some(ticket);
        }
        Ok(())
    }
}
