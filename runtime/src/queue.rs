//! A queue of threads that wait for a condition, first come first served.
//!
//! A waiter is granted exactly when a notifier removes it from the queue, and gives up exactly when it removes itself.
//! Both happen under the queue's lock, so no notification is wasted on a thread that then raises.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use crate::sync::atomic::AtomicBool;
use crate::sync::{Mutex, MutexGuard, Parker};
use crate::wait::Blocker;
use crate::{Attachment, Payloads, Wait, WaitTarget, Wake};

pub(crate) struct Waiter {
    parker: Arc<Parker>,
    is_granted: AtomicBool,
    /// When the thread began to wait, earlier tries included.
    pub(crate) since: Instant,
    /// The notifier handed its lock directly to this waiter.
    pub(crate) has_handoff: AtomicBool,
}

impl Waiter {
    pub(crate) fn new<P: Payloads>(thread: &Attachment<P>, since: Instant) -> Arc<Self> {
        let parker = Arc::clone(&thread.state().parker);
        Arc::new(Self { parker, is_granted: AtomicBool::new(false), since, has_handoff: AtomicBool::new(false) })
    }

    pub(crate) fn grant(&self) {
        self.is_granted.store(true, Release);
        self.parker.unpark();
    }
}

#[derive(Default)]
pub(crate) struct Line {
    pub(crate) waiters: BTreeMap<u64, Arc<Waiter>>,
    next_turn: u64,
}

/// A queue of threads that wait for a condition. The caller stores the condition itself.
#[derive(Default)]
pub struct WaitQueue {
    pub(crate) line: Mutex<Line>,
}

struct Queued<'a> {
    queue: &'a WaitQueue,
    waiter: &'a Waiter,
    turn: u64,
}

impl Blocker for Queued<'_> {
    fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        if !self.waiter.is_granted.load(Acquire) {
            self.waiter.parker.park(deadline);
        }
        self.waiter.is_granted.load(Acquire)
    }

    fn withdraw(&mut self) -> bool {
        self.queue.line.lock().waiters.remove(&self.turn).is_none()
    }
}

impl WaitQueue {
    /// Wait to be notified, if `must_wait` says so; otherwise the wait is granted at once.
    ///
    /// `must_wait` runs with the queue locked, so a notification that follows a change of the condition is never lost.
    pub fn wait_if<P: Payloads>(
        &self,
        thread: &Attachment<P>,
        wait: Wait<'_>,
        target: WaitTarget,
        must_wait: impl FnOnce() -> bool,
    ) -> Wake<P> {
        let line = self.line.lock();
        if !must_wait() {
            return Wake::Granted;
        }
        self.enqueue_and_wait(line, &Waiter::new(thread, Instant::now()), thread, wait, target)
    }

    pub(crate) fn enqueue_and_wait<P: Payloads>(
        &self,
        mut line: MutexGuard<'_, Line>,
        waiter: &Arc<Waiter>,
        thread: &Attachment<P>,
        wait: Wait<'_>,
        target: WaitTarget,
    ) -> Wake<P> {
        let turn = line.next_turn;
        line.next_turn += 1;
        line.waiters.insert(turn, Arc::clone(waiter));
        drop(line);
        thread.block(wait, target, &mut Queued { queue: self, waiter, turn })
    }

    /// Wakes the thread that has waited longest. Returns false if none is waiting.
    pub fn notify_one(&self) -> bool {
        let first = self.line.lock().waiters.pop_first();
        first.map(|(_, waiter)| waiter.grant()).is_some()
    }

    /// Wakes every waiting thread.
    pub fn notify_all(&self) {
        let waiters = std::mem::take(&mut self.line.lock().waiters);
        waiters.values().for_each(|waiter| waiter.grant());
    }
}
