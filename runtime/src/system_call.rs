//! Blocking system calls: the thread detaches and makes the real call, and a signal interrupts it if necessary.
//!
//! The call is made even if an interrupt is already pending, because an interrupt may be delivered only in a call that
//! really blocks. The signal is then delayed by `MIN_SIGNAL_DELAY`, so that a call which does not block can finish.

use std::io;
use std::time::{Duration, Instant};

use crate::call_gate::Outcome;
use crate::interrupt::HeldBack;
use crate::wait::in_wait;
use crate::{Attachment, Masks, Payloads, Requests, Wait, WaitTarget};

/// A call that does not block has nearly always returned within this time.
const MIN_SIGNAL_DELAY: Duration = Duration::from_micros(100);

impl<P: Payloads> Attachment<P> {
    /// Makes `call` once, and returns whether it may have been signalled. If so, and the call did not finish, the
    /// thread should poll and check the deadline before it retries. Fails, without making the call, if the signal
    /// cannot be set up.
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
                let timeout = due.map(|due| due.saturating_duration_since(Instant::now()).max(MIN_SIGNAL_DELAY));
                let outcome = state.call_gate.pass(&state.parker, timeout, &mut *call);
                self.attach();
                if outcome != Outcome::NotMade {
                    break outcome == Outcome::Woken || due.is_some_and(|due| due <= Instant::now());
                }
            }
        });
        *state.waiting_on.lock() = outer_target;
        was_signalled
    }

    /// When a blocked call must be interrupted, given the deadline and the requests that are pending now.
    fn when_needed(&self, wait: Wait<'_>) -> Option<Instant> {
        // The call may be waiting for something that a queued finaliser will do.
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

    /// Whether a signal handler or an interrupt would end a wait now. Takes nothing out of the inbox.
    pub fn must_stop_waiting(&self, masks: Masks<'_>) -> bool {
        self.state().is_asked(Requests::SIGNAL)
            || (self.has_interrupt() && self.choose(&mut self.state().inbox.lock(), &in_wait(masks)).is_ok())
    }
}
