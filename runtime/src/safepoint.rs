//! Safepoints: how one thread brings another, or all the others, to a halt.
//!
//! The stopping thread detaches, waits for any other stop to end, flags the attached threads, and waits until they have
//! detached. Attached threads notice at their next poll. Detached threads block when they try to attach.
//!
//! Invariant: while a [`Stopped`] guard lives, no thread that it holds is attached, and none of them ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::coordinator::Coordinator;
use crate::{Attachment, Payloads, Requests, ThreadState};

#[derive(Clone, Copy)]
pub(crate) struct Stop {
    stopper: u64,
    /// The only thread to stop, or `None` to stop the world.
    only: Option<u64>,
}

impl<P: Payloads> Coordinator<P> {
    /// Whether the current stop keeps the thread with this `first_id` detached.
    pub(crate) fn holds(&self, id: u64) -> bool {
        self.stop.is_some_and(|stop| stop.stopper != id && stop.only.is_none_or(|only| only == id))
    }

    fn still_running(&self) -> impl Iterator<Item = &Arc<ThreadState<P>>> {
        self.attached.iter().map(|&place| &self.members[place].state).filter(|state| self.holds(state.first_id()))
    }
}

/// Proof that the stopped threads are detached, with their pending increments flushed. Dropping it resumes them.
pub struct Stopped<'a, P: Payloads> {
    owner: &'a Attachment<P>,
    /// The enclosing stop, if this thread has nested one stop in another.
    outer: Option<Stop>,
}

impl<P: Payloads> Stopped<'_, P> {
    /// Returns whether this guard keeps `thread` detached, or `thread` is the stopper itself.
    pub fn covers(&self, thread: &ThreadState<P>) -> bool {
        let is_own = thread.first_id() == self.owner.state().first_id();
        Arc::ptr_eq(thread.interpreter(), self.owner.interpreter())
            && (is_own || self.owner.interpreter().coordinator.lock().holds(thread.first_id()))
    }

    /// Every registered thread, newest first, including the one that made the stop.
    pub fn threads(&self) -> Vec<Arc<ThreadState<P>>> {
        self.owner.interpreter().threads()
    }
}

impl<P: Payloads> Drop for Stopped<'_, P> {
    fn drop(&mut self) {
        let interpreter = self.owner.interpreter();
        interpreter.coordinator.lock().stop = self.outer;
        interpreter.coordinator_changed.notify_all();
    }
}

impl<P: Payloads> Attachment<P> {
    /// Stops the world. Returns `None` if that takes longer than `timeout`. The caller must be attached.
    pub fn stop_all(&self, timeout: Option<Duration>) -> Option<Stopped<'_, P>> {
        self.stop(None, timeout)
    }

    /// Stops one thread. Returns `None` if that takes longer than `timeout`. The caller must be attached.
    pub fn stop_one(&self, thread: &ThreadState<P>, timeout: Option<Duration>) -> Option<Stopped<'_, P>> {
        self.stop(Some(thread.first_id()), timeout)
    }

    fn stop(&self, only: Option<u64>, timeout: Option<Duration>) -> Option<Stopped<'_, P>> {
        let stopper = self.state().first_id();
        let changed = &self.interpreter().coordinator_changed;
        let started = Instant::now();
        let deadline = timeout.and_then(|timeout| started.checked_add(timeout));
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);

        let mut coordinator = self.leave();
        let outer = coordinator.stop.filter(|stop| stop.stopper == stopper);
        while outer.is_none() && (coordinator.stop.is_some() || coordinator.held_back > 0) {
            if is_late() {
                self.enter(self.wait_until_free(coordinator));
                return None;
            }
            coordinator = changed.wait(coordinator, deadline);
        }

        // A nested stop must hold at least the threads that the outer stop holds.
        let only = only.filter(|_| outer.is_none_or(|outer| outer.only == only));
        coordinator.stop = Some(Stop { stopper, only });
        coordinator.still_running().for_each(|state| state.request(Requests::SERVE));
        while coordinator.still_running().next().is_some() && !is_late() {
            coordinator = changed.wait(coordinator, deadline);
        }
        let has_stopped = coordinator.still_running().next().is_none();
        self.enter(coordinator);
        self.time_held.set(self.time_held.get() + started.elapsed());
        let guard = Stopped { owner: self, outer };
        has_stopped.then_some(guard)
    }
}
