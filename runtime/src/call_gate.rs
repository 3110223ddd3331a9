//! Waking a thread that is inside a blocking system call.
//!
//! The thread marks itself as inside, and makes the call. The first waker to find that mark starts a signal, which
//! repeats, since one that lands just before the call begins is wasted. On its way out the thread waits until that
//! waker has finished, and stops the signal. A waker that comes while the thread is outside only leaves a note, which
//! turns the thread back at its next entry.
//!
//! Invariant: the signal is on only while the thread is in [`CallGate::pass`]. So it never reaches host code.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use crate::sync::atomic::AtomicU32;
use crate::sync::{Parker, WakeSignal};

const OUTSIDE: u32 = 0;
const INSIDE: u32 = 1;
/// A waker has come since the thread last looked.
const WOKEN: u32 = 2;
/// The waker that found the thread inside has started the signal, and will not touch it again.
const SIGNALLED: u32 = 4;

#[derive(Default)]
pub(crate) struct CallGate {
    state: AtomicU32,
    pub(crate) signal: WakeSignal,
}

/// How a thread's way through the gate went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passage {
    /// A waker had come, so the call was not made. Look at the requests, and try again.
    TurnedBack,
    Undisturbed,
    /// A waker came during the call.
    Woken,
}

impl CallGate {
    /// The caller then unparks the thread. Takes no lock, so a signal handler may call it.
    pub(crate) fn wake(&self) {
        // The release shows the waker's request to the thread. The acquire shows whose signal to start.
        if self.state.fetch_or(WOKEN, AcqRel) == INSIDE {
            self.signal.start(Duration::ZERO);
            self.state.fetch_or(SIGNALLED, Release);
        }
    }

    /// Makes `call`, which is signalled after a wake, and in any case after `patience`.
    pub(crate) fn pass(&self, parker: &Parker, patience: Option<Duration>, call: impl FnOnce()) -> Passage {
        // Before the thread is inside, since this must not postpone a waker's signal.
        patience.inspect(|patience| self.signal.start(*patience));
        let passage = match self.state.compare_exchange(OUTSIDE, INSIDE, Release, Relaxed) {
            Ok(_) => {
                call();
                self.leave(parker)
            }
            Err(_) => Passage::TurnedBack,
        };
        if passage == Passage::Woken || patience.is_some() {
            self.signal.stop();
        }
        if passage != Passage::Undisturbed {
            self.state.swap(OUTSIDE, Acquire);
        }
        passage
    }

    fn leave(&self, parker: &Parker) -> Passage {
        if self.state.compare_exchange(INSIDE, OUTSIDE, Relaxed, Relaxed).is_ok() {
            return Passage::Undisturbed;
        }
        while self.state.load(Acquire) & SIGNALLED == 0 {
            parker.park(None);
        }
        Passage::Woken
    }
}
