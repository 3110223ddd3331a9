//! Blocking in the kernel: the thread makes the real call, detached, and a signal ends it if the thread is needed.
//!
//! The call is made even if the thread is needed already, since an interrupt may land only in a call that really
//! blocks. It then gets a moment before the signal comes.

use std::io;
use std::time::{Duration, Instant};

use crate::call_gate::Passage;
use crate::interrupt::HeldBack;
use crate::wait::in_wait;
use crate::{Attachment, Masks, Payloads, Requests, Wait, WaitTarget};

/// A call that need not block has nearly always ended by then.
const MOMENT: Duration = Duration::from_micros(100);

impl<P: Payloads> Attachment<P> {
    /// Make `call` once, and say whether it may have been signalled. If so, and it did not finish, the thread
    /// should poll and look at the deadline before it tries again. Fails, without the call, if there can be no signal.
    pub fn make_system_call(&self, wait: Wait<'_>, target: WaitTarget, call: &mut dyn FnMut()) -> io::Result<bool> {
        let state = self.state();
        let outer_target = state.waiting_on.lock().replace(target);
        let was_signalled = state.call_gate.signal.aimed_here(|| {
            loop {
                let due = self.when_needed(wait);
                if due.is_some_and(|due| due <= Instant::now()) {
                    self.detach();
                } else if !self.leave_to_sleep() {
                    self.drain();
                    continue;
                }
                let patience = due.map(|due| due.saturating_duration_since(Instant::now()).max(MOMENT));
                let passage = state.call_gate.pass(&state.parker, patience, &mut *call);
                self.attach();
                if passage != Passage::TurnedBack {
                    break passage == Passage::Woken || due.is_some_and(|due| due <= Instant::now());
                }
            }
        });
        *state.waiting_on.lock() = outer_target;
        was_signalled
    }

    /// When a call that blocks must end, unless something more is sent.
    fn when_needed(&self, wait: Wait<'_>) -> Option<Instant> {
        // A finaliser that is due may be what the call would wait for.
        if self.state().is_asked(Requests::SIGNAL | Requests::CALL | Requests::FINALIZE) {
            return Some(Instant::now());
        }
        let interrupt_is_due =
            self.has_interrupt().then(|| self.choose(&mut self.state().inbox.lock(), &in_wait(wait.masks)));
        match interrupt_is_due {
            None => wait.deadline,
            Some(Ok(_)) => Some(Instant::now()),
            Some(Err(HeldBack(until))) => wait.deadline.into_iter().chain(until).min(),
        }
    }

    /// Whether a signal's handler or an interrupt would end a wait now. It takes nothing out of the inbox.
    pub fn must_stop_waiting(&self, masks: Masks<'_>) -> bool {
        self.state().is_asked(Requests::SIGNAL)
            || (self.has_interrupt() && self.choose(&mut self.state().inbox.lock(), &in_wait(masks)).is_ok())
    }
}
