//! What the threads of an interpreter agree on under one lock: who is listed, who is attached, who is being
//! stopped, and how far reclamation has come.
//!
//! Reclamation goes in numbered *rounds*. A round begins by asking each attached thread for a quiescent point, and is
//! complete when each has passed one or detached. Work sealed before a round began is ripe once it is complete.
//! Only attached threads are ever visited, so sleeping threads cost nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::reclaim::Batch;
use crate::registry::{Place, Registry};
use crate::safepoint::Stop;
use crate::{Payloads, Requests, ThreadState};

pub(crate) struct Member<P: Payloads> {
    pub(crate) state: Arc<ThreadState<P>>,
    /// Its index in [`Coordinator::attached`], while it is there.
    position: Option<usize>,
    /// The current round waits for this thread.
    owes_quiescence: bool,
    /// It has deferred work of its own, so it wants to hear when a round ends or it is left alone.
    pub(crate) has_backlog: bool,
}

impl<P: Payloads> Member<P> {
    pub(crate) fn new(state: Arc<ThreadState<P>>) -> Self {
        Self { state, position: None, owes_quiescence: false, has_backlog: false }
    }
}

pub(crate) struct Coordinator<P: Payloads> {
    pub(crate) members: Registry<Member<P>>,
    pub(crate) attached: Vec<Place>,
    pub(crate) is_shut_down: bool,
    pub(crate) stop: Option<Stop>,
    /// How many threads a stop has kept from attaching. They go before the next stop, so that none starves.
    pub(crate) held_back: usize,
    /// The work of threads that have detached.
    pub(crate) orphans: VecDeque<Batch<P>>,
    /// The memory that sealed batches are known to hold back.
    pub(crate) waiting_bytes: usize,
    pub(crate) completed_round: u64,
    wanted_round: u64,
    /// How many threads the current round waits for. Zero between rounds.
    debtors: usize,
}

impl<P: Payloads> Coordinator<P> {
    pub(crate) fn new() -> Self {
        Self {
            members: Registry::new(),
            attached: Vec::new(),
            is_shut_down: false,
            stop: None,
            held_back: 0,
            orphans: VecDeque::new(),
            waiting_bytes: 0,
            completed_round: 0,
            wanted_round: 0,
            debtors: 0,
        }
    }

    pub(crate) fn threads(&self) -> Vec<Arc<ThreadState<P>>> {
        self.members.iter().map(|member| Arc::clone(&member.state)).collect()
    }

    pub(crate) fn enter(&mut self, place: Place) {
        self.members[place].position = Some(self.attached.len());
        self.attached.push(place);
        if !self.orphans.is_empty() {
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

    /// The round after which no thread can hold what was unlinked before this call. Begins it if it can.
    pub(crate) fn next_round(&mut self) -> u64 {
        let is_running = self.debtors > 0;
        self.wanted_round = self.completed_round + 1 + u64::from(is_running);
        if !is_running {
            self.begin_round();
        }
        self.wanted_round
    }

    /// The thread at `place` has flushed its table and holds nothing uncounted.
    pub(crate) fn pass_quiescent_point(&mut self, place: Place) {
        if !std::mem::take(&mut self.members[place].owes_quiescence) {
            return;
        }
        self.debtors -= 1;
        if self.debtors == 0 {
            self.completed_round += 1;
            self.announce_ripe_work();
            if self.wanted_round > self.completed_round {
                self.begin_round();
            }
        }
    }

    /// Ask the attached threads that have work, and one of them for the orphans, to look at it.
    pub(crate) fn announce_ripe_work(&self) {
        for (position, &place) in self.attached.iter().enumerate() {
            let member = &self.members[place];
            if member.has_backlog || (position == 0 && !self.orphans.is_empty()) {
                member.state.request(Requests::SERVE);
            }
        }
    }

    fn begin_round(&mut self) {
        self.debtors = self.attached.len();
        if self.debtors == 0 {
            self.completed_round += 1;
        }
        for &place in &self.attached {
            let member = &mut self.members[place];
            member.owes_quiescence = true;
            member.state.request(Requests::SERVE);
        }
    }
}

impl<P: Payloads> Drop for Coordinator<P> {
    fn drop(&mut self) {
        // Only an attached thread may drop garbage, and none is left. An embedder drains before its last thread goes.
        self.orphans.drain(..).for_each(std::mem::forget);
    }
}
