//! The one interruptible wait outside the kernel. Locks, sleeps and joins all go through [`Attachment::block`].
//!
//! A wait has exactly one outcome. A thread that wants to give up first withdraws from what it waits on; if it finds
//! that it has been granted meanwhile, the grant wins and the interrupt stays in the inbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::interrupt::HeldBack;
use crate::{Attachment, Delivery, Lock, Mask, Payloads, Ticket};

/// Says how the running code is masked. It is asked only while an interrupt is pending, with the inbox locked.
///
/// Given the ticket of a timeout, it leaves out the masks that were entered outside that timeout's scope.
pub type Masks<'a> = &'a dyn Fn(Option<Ticket>) -> Option<Mask>;

/// The masks over a wait that blocks. Set-up has taken nothing yet while it blocks, so its mask does not count.
pub(crate) fn in_wait(masks: Masks<'_>) -> impl Fn(Option<Ticket>) -> Option<Mask> {
    |scope| masks(scope).filter(|&mask| mask != Mask::Entry)
}

/// What a thread waits on, for thread dumps.
#[derive(Clone)]
pub enum WaitTarget {
    /// Only the clock.
    Sleep,
    /// A lock.
    Lock(Arc<Lock>),
    /// The end of the thread with this id.
    Thread(u64),
    /// Something else, in words: "a queue", "a descriptor".
    Other(&'static str),
}

/// The terms of a wait.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    /// When to give up.
    pub deadline: Option<Instant>,
    /// How the waiting code is masked.
    pub masks: Masks<'a>,
}

/// How a wait ended. Unless it was granted, it has done nothing.
#[must_use]
pub enum Wake<P: Payloads> {
    /// What it waited for has happened.
    Granted,
    /// The deadline has passed.
    TimedOut,
    /// The thread must raise this.
    Interrupted(Delivery<P>),
    /// A signal, a pending call or deferred work needs this thread: poll, then wait again.
    Poll,
}

/// Something that a thread can wait for.
pub(crate) trait Blocker {
    /// Sleep, detached, until granted (true), woken, or `deadline`. It may return early.
    fn sleep(&mut self, deadline: Option<Instant>) -> bool;

    /// Stop waiting. True if the grant came first.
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
    /// Offer the core to other threads for a moment, until `is_ready`, before a wait that would put this one to sleep.
    /// Waking it would cost whoever it waits for about as much.
    pub fn linger(&self, deadline: Option<Instant>, mut is_ready: impl FnMut() -> bool) -> bool {
        const MOMENT: Duration = Duration::from_micros(if cfg!(loom) { 0 } else { 40 });
        let end = Instant::now() + MOMENT;
        while Instant::now() < deadline.map_or(end, |deadline| deadline.min(end)) && !self.has_requests() {
            if is_ready() {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }

    /// Wait for the deadline alone.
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

    /// Detach, unless this is the last thread to fall asleep and there is deferred work. That thread must clear up,
    /// since a finaliser may be what the others wait for.
    pub(crate) fn leave_to_sleep(&self) -> bool {
        let coordinator = self.leave();
        let must_clear_up =
            coordinator.attached.is_empty() && !coordinator.orphans.is_empty() && coordinator.stop.is_none();
        if must_clear_up {
            self.enter(coordinator);
        }
        !must_clear_up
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
