//! Waking a thread that is inside a blocking system call.
//!
//! The thread marks itself as inside, and makes the call. The first waker to find that mark starts a signal. The signal
//! repeats, because one that arrives just before the call begins is lost. After the call, the thread waits until that
//! waker has finished, and stops the signal. A waker that finds the thread outside only sets `WOKEN`, which makes the
//! thread's next entry return without making the call.
//!
//! Invariant: the signal is on only while the thread is in [`CallGate::pass`]. So it never reaches host code.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use crate::sync::atomic::AtomicU32;
use crate::sync::{Parker, WakeSignal};

const OUTSIDE: u32 = 0;
const INSIDE: u32 = 1;
/// A waker has come since the thread last reset the state.
const WOKEN: u32 = 2;
/// The waker that found the thread inside has started the signal, and will not touch the signal again.
const SIGNALLED: u32 = 4;

#[derive(Default)]
pub(crate) struct CallGate {
    state: AtomicU32,
    pub(crate) signal: WakeSignal,
}

/// The result of [`CallGate::pass`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// A waker came first, so the call was not made. The thread should check its requests and try again.
    NotMade,
    Undisturbed,
    /// A waker came during the call.
    Woken,
}

impl CallGate {
    /// Ends the thread's system call. The caller must then unpark the thread. Takes no lock, so it is signal-safe.
    pub(crate) fn wake(&self) {
        // Release makes the waker's request visible to the thread. Acquire makes the thread's timer id visible here.
        if self.state.fetch_or(WOKEN, AcqRel) == INSIDE {
            self.signal.start(Duration::ZERO);
            self.state.fetch_or(SIGNALLED, Release);
        }
    }

    /// Makes `call`. The signal interrupts it after a `wake`, or after `timeout` at the latest.
    pub(crate) fn pass(&self, parker: &Parker, timeout: Option<Duration>, call: impl FnOnce()) -> Outcome {
        // Set the timer before entering. Setting it later could postpone a signal that a waker has started.
        timeout.inspect(|timeout| self.signal.start(*timeout));
        let outcome = match self.state.compare_exchange(OUTSIDE, INSIDE, Release, Relaxed) {
            Ok(_) => {
                call();
                self.leave(parker)
            }
            Err(_) => Outcome::NotMade,
        };
        if outcome == Outcome::Woken || timeout.is_some() {
            self.signal.stop();
        }
        if outcome != Outcome::Undisturbed {
            self.state.swap(OUTSIDE, Acquire);
        }
        outcome
    }

    fn leave(&self, parker: &Parker) -> Outcome {
        if self.state.compare_exchange(INSIDE, OUTSIDE, Relaxed, Relaxed).is_ok() {
            return Outcome::Undisturbed;
        }
        while self.state.load(Acquire) & SIGNALLED == 0 {
            parker.park(None);
        }
        Outcome::Woken
    }
}
