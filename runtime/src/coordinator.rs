//! The state that an interpreter's threads share under one lock: the thread list, the attached threads, the current
//! safepoint, and the reclamation epoch.
//!
//! Reclamation proceeds in numbered *epochs*. An epoch begins by asking each attached thread for a quiescent point: a
//! point where the thread has flushed its pending increments and holds no uncounted pointer. The epoch is complete when
//! each of those threads has passed one or has detached. Work that was sealed before an epoch began is *ready* once
//! that epoch is complete. Only attached threads are visited, so sleeping threads cost nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::reclaim::Batch;
use crate::registry::{Place, Registry};
use crate::safepoint::Stop;
use crate::{Payloads, Requests, ThreadState};

pub(crate) struct Member<P: Payloads> {
    pub(crate) state: Arc<ThreadState<P>>,
    /// The thread's index in [`Coordinator::attached`], while it is attached.
    position: Option<usize>,
    /// The current epoch is waiting for this thread's quiescent point.
    must_quiesce: bool,
    /// The thread has deferred work, so it must be told when an epoch ends or it becomes the only attached thread.
    pub(crate) has_backlog: bool,
}

impl<P: Payloads> Member<P> {
    pub(crate) fn new(state: Arc<ThreadState<P>>) -> Self {
        Self { state, position: None, must_quiesce: false, has_backlog: false }
    }
}

pub(crate) struct Coordinator<P: Payloads> {
    pub(crate) members: Registry<Member<P>>,
    pub(crate) attached: Vec<Place>,
    pub(crate) is_shut_down: bool,
    pub(crate) stop: Option<Stop>,
    /// How many threads are waiting for a stop to end. They attach before the next stop begins, so that none starves.
    pub(crate) held_back: usize,
    /// Sealed batches left by threads that have detached. Any attached thread may apply them.
    pub(crate) abandoned: VecDeque<Batch<P>>,
    /// The memory that sealed batches are known to keep alive.
    pub(crate) waiting_bytes: usize,
    pub(crate) completed_epoch: u64,
    wanted_epoch: u64,
    /// How many threads the current epoch still waits for. Zero between epochs.
    awaited_threads: usize,
}

impl<P: Payloads> Coordinator<P> {
    pub(crate) fn new() -> Self {
        Self {
            members: Registry::new(),
            attached: Vec::new(),
            is_shut_down: false,
            stop: None,
            held_back: 0,
            abandoned: VecDeque::new(),
            waiting_bytes: 0,
            completed_epoch: 0,
            wanted_epoch: 0,
            awaited_threads: 0,
        }
    }

    pub(crate) fn threads(&self) -> Vec<Arc<ThreadState<P>>> {
        self.members.iter().map(|member| Arc::clone(&member.state)).collect()
    }

    pub(crate) fn enter(&mut self, place: Place) {
        self.members[place].position = Some(self.attached.len());
        self.attached.push(place);
        if !self.abandoned.is_empty() {
            self.members[place].state.request(Requests::SERVE);
        }
    }

    pub(crate) fn leave(&mut self, place: Place) {
        let member = &mut self.members[place];
        member.has_backlog = false;
        let Some(position) = member.position.take() else { return };
        self.attached.swap_remove(position);
        if let Some(&moved) = self.attached.get(position) {
            self.members[moved].position = Some(position);
        }
        self.pass_quiescent_point(place);
    }

    /// Returns the epoch after which no thread can hold what was unlinked before this call. That epoch begins now, or
    /// when the current one is complete.
    pub(crate) fn next_epoch(&mut self) -> u64 {
        let is_running = self.awaited_threads > 0;
        self.wanted_epoch = self.completed_epoch + 1 + u64::from(is_running);
        if !is_running {
            self.begin_epoch();
        }
        self.wanted_epoch
    }

    /// Records that the thread at `place` has flushed its pending increments and holds no uncounted pointer.
    pub(crate) fn pass_quiescent_point(&mut self, place: Place) {
        if !std::mem::take(&mut self.members[place].must_quiesce) {
            return;
        }
        self.awaited_threads -= 1;
        if self.awaited_threads == 0 {
            self.completed_epoch += 1;
            self.announce_ready_work();
            if self.wanted_epoch > self.completed_epoch {
                self.begin_epoch();
            }
        }
    }

    /// Requests a poll from each attached thread that has a backlog, and from one thread for the abandoned batches.
    pub(crate) fn announce_ready_work(&self) {
        for (position, &place) in self.attached.iter().enumerate() {
            let member = &self.members[place];
            if member.has_backlog || (position == 0 && !self.abandoned.is_empty()) {
                member.state.request(Requests::SERVE);
            }
        }
    }

    fn begin_epoch(&mut self) {
        self.awaited_threads = self.attached.len();
        if self.awaited_threads == 0 {
            self.completed_epoch += 1;
        }
        for &place in &self.attached {
            let member = &mut self.members[place];
            member.must_quiesce = true;
            member.state.request(Requests::SERVE);
        }
    }
}

impl<P: Payloads> Drop for Coordinator<P> {
    fn drop(&mut self) {
        // Only an attached thread may drop garbage, and none is left, so it leaks. The embedder avoids this by calling
        // `drain` before its last thread ends.
        self.abandoned.drain(..).for_each(std::mem::forget);
    }
}
