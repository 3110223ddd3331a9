//! A lock whose wait can be interrupted, and which any thread may release.
//!
//! Without contention, acquiring and releasing are one atomic instruction each. A release normally frees the lock and
//! wakes a waiter to compete for it, which keeps a busy lock fast. If that waiter is starving, the lock is handed
//! directly to it instead.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::queue::Waiter;
use crate::sync::atomic::AtomicU8;
use crate::{Attachment, Payloads, Wait, WaitQueue, WaitTarget, Wake};

const LOCKED: u8 = 1;
/// A thread may be in the queue. This bit changes only with the queue locked.
const QUEUED: u8 = 2;
const SPINS: usize = if cfg!(loom) { 1 } else { 30 };

/// A lock for interpreter threads.
#[derive(Default)]
pub struct Lock {
    state: AtomicU8,
    /// The holder's thread id, or 0. It synchronises nothing, so it is std's atomic even under loom.
    holder: AtomicU64,
    queue: WaitQueue,
}

impl Lock {
    /// Whether the lock is taken.
    #[inline]
    pub fn is_locked(&self) -> bool {
        self.state.load(Relaxed) & LOCKED != 0
    }

    /// The id of the thread that took the lock. Exact when a thread asks about itself, and otherwise a recent value.
    #[inline]
    pub fn holder(&self) -> Option<u64> {
        Some(self.holder.load(Relaxed)).filter(|&id| id != 0)
    }

    /// Take the lock for the thread with this id, if it is free.
    #[inline]
    pub fn try_acquire(&self, thread_id: u64) -> bool {
        let is_taken = self.state.fetch_or(LOCKED, Acquire) & LOCKED == 0;
        if is_taken {
            self.holder.store(thread_id, Relaxed);
        }
        is_taken
    }

    /// Take the lock, waiting if need be. The thread holds it exactly when the wait is granted.
    pub fn acquire<P: Payloads>(self: &Arc<Self>, thread: &Attachment<P>, wait: Wait<'_>) -> Wake<P> {
        let id = thread.state().id();
        for _ in 0..SPINS {
            if !self.is_locked() && self.try_acquire(id) {
                return Wake::Granted;
            }
            std::hint::spin_loop();
        }
        let since = Instant::now();
        if thread.linger(wait.deadline, || !self.is_locked() && self.try_acquire(id)) {
            return Wake::Granted;
        }
        while !self.try_acquire(id) {
            let line = self.queue.line.lock();
            if self.state.fetch_or(QUEUED, Relaxed) & LOCKED == 0 {
                continue;
            }
            let waiter = Waiter::new(thread, since);
            match self.queue.enqueue_and_wait(line, &waiter, thread, wait, WaitTarget::Lock(Arc::clone(self))) {
                Wake::Granted if waiter.has_handoff.load(Relaxed) => {
                    self.holder.store(id, Relaxed);
                    break;
                }
                Wake::Granted => {}
                wake => return wake,
            }
        }
        Wake::Granted
    }

    /// Takes the lock over if its holder has ended. If several threads try, only one succeeds.
    pub fn take_from_ended_holder<P: Payloads>(&self, thread: &Attachment<P>) -> bool {
        let Some(ended) = self.holder().filter(|&id| thread.interpreter().thread(id).is_none()) else { return false };
        let _line = self.queue.line.lock();
        let is_first = self.holder() == Some(ended);
        if is_first {
            self.holder.store(thread.state().id(), Relaxed);
        }
        is_first
    }

    /// Releases the lock. Returns false if it was not locked.
    #[inline]
    pub fn release(&self) -> bool {
        self.holder.store(0, Relaxed);
        self.state.compare_exchange(LOCKED, 0, Release, Relaxed).is_ok() || self.release_to_waiter()
    }

    #[cold]
    fn release_to_waiter(&self) -> bool {
        let mut line = self.queue.line.lock();
        if !self.is_locked() {
            return false;
        }
        let first = line.waiters.pop_first().map(|(_, waiter)| waiter);
        let mut cleared = if line.waiters.is_empty() { QUEUED } else { 0 };
        match &first {
            Some(waiter) if is_starving(waiter, &line.waiters) => waiter.has_handoff.store(true, Relaxed),
            _ => cleared |= LOCKED,
        }
        let was_locked = self.state.fetch_and(!cleared, Release) & LOCKED != 0;
        drop(line);
        if let Some(waiter) = first {
            waiter.grant();
        }
        was_locked
    }
}

fn is_starving<T>(waiter: &Waiter, behind: &std::collections::BTreeMap<u64, T>) -> bool {
    const STARVATION_LIMIT: Duration = Duration::from_millis(1);
    // A loom model must not depend on the clock, but should cover both a normal release and a direct hand-off.
    if cfg!(loom) { !behind.is_empty() } else { waiter.since.elapsed() > STARVATION_LIMIT }
}
