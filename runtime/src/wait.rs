//! The one interruptible wait outside the kernel. Locks, sleeps and joins all go through [`Attachment::block`].
//!
//! A wait has exactly one outcome. A thread that wants to give up first withdraws from what it waits on. If it finds
//! that the wait was granted meanwhile, the grant wins and the interrupt stays in the inbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::interrupt::HeldBack;
use crate::{Attachment, Delivery, Lock, Mask, Payloads, Ticket};

/// A callback that returns the mask of the running code. It is called only while an interrupt is pending, with the
/// inbox locked.
///
/// Given the ticket of a timeout, it ignores the masks that were entered outside that timeout's scope.
pub type Masks<'a> = &'a dyn Fn(Option<Ticket>) -> Option<Mask>;

/// The masks that apply to a blocking wait. `Mask::Entry` does not, since set-up that is blocked has acquired nothing
/// yet.
pub(crate) fn in_wait(masks: Masks<'_>) -> impl Fn(Option<Ticket>) -> Option<Mask> {
    |scope| masks(scope).filter(|&mask| mask != Mask::Entry)
}

/// What a thread waits on, for thread dumps.
#[derive(Clone)]
pub enum WaitTarget {
    /// A deadline, and nothing else.
    Sleep,
    /// A lock.
    Lock(Arc<Lock>),
    /// The end of the thread with this id.
    Thread(u64),
    /// Something else, in words: "a queue", "a descriptor".
    Other(&'static str),
}

/// The deadline and masks of a wait.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    /// When to give up.
    pub deadline: Option<Instant>,
    /// How the waiting code is masked.
    pub masks: Masks<'a>,
}

/// How a wait ended. A wait that was not granted has had no effect.
#[must_use]
pub enum Wake<P: Payloads> {
    /// The awaited event has happened.
    Granted,
    /// The deadline has passed.
    TimedOut,
    /// The thread must raise this interrupt.
    Interrupted(Delivery<P>),
    /// A signal, a pending call or deferred work needs this thread: poll, then wait again.
    Poll,
}

/// Something that a thread can wait for.
pub(crate) trait Blocker {
    /// Sleeps, detached, until granted, woken or `deadline`, and returns whether it was granted. May return spuriously.
    fn sleep(&mut self, deadline: Option<Instant>) -> bool;

    /// Stops waiting. Returns true if the wait had already been granted.
    fn withdraw(&mut self) -> bool {
        false
    }
}

struct Clock<'a>(&'a crate::sync::Parker);

impl Blocker for Clock<'_> {
    fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        self.0.park(deadline);
        false
    }
}

impl<P: Payloads> Attachment<P> {
    /// Yields the processor in a short loop until `is_ready`, and returns whether it became so. Call this before a
    /// blocking wait: waking a sleeping thread would cost the waker about as much time.
    pub fn linger(&self, deadline: Option<Instant>, mut is_ready: impl FnMut() -> bool) -> bool {
        const SPIN_TIME: Duration = Duration::from_micros(if cfg!(loom) { 0 } else { 40 });
        let end = Instant::now() + SPIN_TIME;
        while Instant::now() < deadline.map_or(end, |deadline| deadline.min(end)) && !self.has_requests() {
            if is_ready() {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }

    /// Sleeps until the deadline, or until interrupted.
    pub fn sleep(&self, wait: Wait<'_>) -> Wake<P> {
        self.block(wait, WaitTarget::Sleep, &mut Clock(&self.state().parker))
    }

    pub(crate) fn block(&self, wait: Wait<'_>, target: WaitTarget, blocker: &mut dyn Blocker) -> Wake<P> {
        let masks = in_wait(wait.masks);
        let outer_target = self.state().waiting_on.lock().replace(target);
        let wake = self.sleep_until_decided(wait.deadline, &masks, blocker);
        *self.state().waiting_on.lock() = outer_target;
        match wake {
            Wake::Granted => Wake::Granted,
            _ if blocker.withdraw() => Wake::Granted,
            Wake::Poll => self.take_interrupt_under(&masks).map_or(Wake::Poll, Wake::Interrupted),
            wake => wake,
        }
    }

    /// Detaches and returns true, unless that would leave abandoned batches with no attached thread. The caller must
    /// then apply them, since the other threads may be waiting for one of their finalisers.
    pub(crate) fn leave_to_sleep(&self) -> bool {
        let coordinator = self.leave();
        let must_drain =
            coordinator.attached.is_empty() && !coordinator.abandoned.is_empty() && coordinator.stop.is_none();
        if must_drain {
            self.enter(coordinator);
        }
        !must_drain
    }

    fn sleep_until_decided(&self, deadline: Option<Instant>, masks: Masks<'_>, blocker: &mut dyn Blocker) -> Wake<P> {
        loop {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Wake::TimedOut;
            }
            if self.has_signal_or_call() {
                return Wake::Poll;
            }
            let mut grace_end = None;
            if self.has_interrupt() {
                match self.choose(&mut self.state().inbox.lock(), masks) {
                    Ok(_) => return Wake::Poll,
                    Err(HeldBack(until)) => grace_end = until,
                }
            }
            if !self.leave_to_sleep() {
                return Wake::Poll;
            }
            let is_granted = blocker.sleep(deadline.into_iter().chain(grace_end).min());
            self.attach();
            if is_granted {
                return Wake::Granted;
            }
        }
    }
}
