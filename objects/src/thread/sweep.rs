//! Interrupts a thread at a chosen delivery point, for tests that try each point in turn. Only in debug builds.

use pyweft_runtime::{Mask, Requests};

use crate::prelude::*;

type Action = Box<dyn FnOnce(&mut Thread)>;

/// How many delivery points must still pass, and the action to run at the one after.
#[derive(Default)]
struct Countdown(Option<(usize, Action)>);

impl Thread {
    /// Calls `interrupt` after `points` more delivery points. Polls under `Mask::Entry` and `Mask::Exit` count too.
    pub fn interrupt_after(&mut self, points: usize, interrupt: impl FnOnce(&mut Thread) + 'static) {
        self.local::<Countdown>().0 = Some((points, Box::new(interrupt)));
        self.request(Requests::COUNT);
    }

    /// Ends the countdown, and returns whether it was still running.
    pub fn end_countdown(&mut self) -> bool {
        self.attachment.take_request(Requests::COUNT);
        self.local::<Countdown>().0.take().is_some()
    }

    pub(super) fn count_delivery_point(&mut self, mask: fn(&Thread, Option<pyweft_runtime::Ticket>) -> Option<Mask>) {
        if !self.attachment.take_request(Requests::COUNT) {
            return;
        }
        let is_point = mask(self, None) < Some(Mask::Library);
        match self.local::<Countdown>().0.take() {
            Some((0, interrupt)) if is_point => interrupt(self),
            Some((points, interrupt)) => {
                self.local::<Countdown>().0 = Some((points - usize::from(is_point), interrupt));
                self.request(Requests::COUNT);
            }
            None => {}
        }
    }
}
