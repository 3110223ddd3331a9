//! Safepoints: how one thread brings another, or all the others, to a halt.
//!
//! The stopper detaches, waits for its turn, flags the attached threads, and waits until they have left. They notice
//! at their next poll; detached threads wait when they come back.
//!
//! Invariant: while a [`Stopped`] guard lives, no thread that it holds is attached, and none of them ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::coordinator::Coordinator;
use crate::{Attachment, Payloads, Requests, ThreadState};

#[derive(Clone, Copy)]
pub(crate) struct Stop {
    stopper: u64,
    /// The one thread that is held, or none if all are.
    only: Option<u64>,
}

impl<P: Payloads> Coordinator<P> {
    /// Whether the thread with this first id must stay detached.
    pub(crate) fn holds(&self, id: u64) -> bool {
        self.stop.is_some_and(|stop| stop.stopper != id && stop.only.is_none_or(|only| only == id))
    }

    fn still_running(&self) -> impl Iterator<Item = &Arc<ThreadState<P>>> {
        self.attached.iter().map(|&place| &self.members[place].state).filter(|state| self.holds(state.first_id()))
    }
}

/// Proof that other threads are detached with their tables flushed. Dropping it lets them go on.
pub struct Stopped<'a, P: Payloads> {
    owner: &'a Attachment<P>,
    /// The stop of the same thread inside which this one was made.
    outer: Option<Stop>,
}

impl<P: Payloads> Stopped<'_, P> {
    /// Every listed thread, newest first, the stopper among them.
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
    /// Hold every other thread. Gives up if that takes longer than `patience`. The caller is attached.
    pub fn stop_all(&self, patience: Option<Duration>) -> Option<Stopped<'_, P>> {
        self.stop(None, patience)
    }

    /// Hold one thread while the rest run on. Gives up if that takes longer than `patience`. The caller is attached.
    pub fn stop_one(&self, thread: &ThreadState<P>, patience: Option<Duration>) -> Option<Stopped<'_, P>> {
        self.stop(Some(thread.first_id()), patience)
    }

    fn stop(&self, only: Option<u64>, patience: Option<Duration>) -> Option<Stopped<'_, P>> {
        let stopper = self.state().first_id();
        let changed = &self.interpreter().coordinator_changed;
        let started = Instant::now();
        let deadline = patience.and_then(|patience| started.checked_add(patience));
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

        // A stop inside another holds at least what the outer one does.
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
