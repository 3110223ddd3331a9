//! Deferred reclamation: decrements and unlinked memory wait until no reader can be relying on them.
//!
//! A thread gathers them in an open batch, and seals it with the number of a round (see `coordinator`) when it is full, holds
//! something urgent, or has been open for a few milliseconds. It applies the batch itself once that round is complete,
//! unless it detaches first and leaves it to the others. The only attached thread has no reader to wait for.
//!
//! The references of a dead object wait for a round of their own, since one may have been moved there a moment ago from a
//! slot that others still read. So a chain loses one link a round, and a long one is finished with the world stopped.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::coordinator::Coordinator;
use crate::interpreter::HAS_ORPHANS;
use crate::sync::atomic::fence;
use crate::{Attachment, Counted, Payloads, Requests};

const BATCH_ENTRIES: usize = 512;
const BATCH_BYTES: usize = 256 << 10;
/// A batch is sealed after this long, so that a thread which goes on computing holds no finaliser back.
const BATCH_LIFETIME: Duration = Duration::from_millis(5);
/// A chain that has taken this many rounds is finished with the world stopped.
const MOST_GENERATIONS: u32 = if cfg!(loom) { 1 } else { 16 };
/// Beyond this much unripe memory, a thread that adds more waits for the threads that hold the round up.
const MOST_WAITING_BYTES: usize = 64 << 20;
const STOP_PATIENCE: Duration = Duration::from_millis(20);

pub(crate) struct Batch<P: Payloads> {
    decrements: Vec<P::Object>,
    garbage: P::Garbage,
    entries: usize,
    bytes: usize,
    round: u64,
    /// How many batches had to be applied, one after the other, to give rise to this one.
    generation: u32,
}

impl<P: Payloads> Batch<P> {
    fn new(generation: u32) -> Self {
        Self { decrements: Vec::new(), garbage: P::Garbage::default(), entries: 0, bytes: 0, round: 0, generation }
    }

    fn apply(self) {
        self.decrements.into_iter().for_each(Counted::release);
        drop(self.garbage);
    }
}

/// A thread's own deferred work.
pub(crate) struct Backlog<P: Payloads> {
    open: Batch<P>,
    /// The open batch is to be sealed, and a poll has been asked for.
    is_due: bool,
    /// The timer is going to ask for the open batch to be sealed.
    has_alarm: bool,
    sealed: VecDeque<Batch<P>>,
}

impl<P: Payloads> Backlog<P> {
    pub(crate) fn new() -> Self {
        Self { open: Batch::new(0), is_due: false, has_alarm: false, sealed: VecDeque::new() }
    }

    fn seal(&mut self, coordinator: &mut Coordinator<P>) {
        self.is_due = false;
        let batch = std::mem::replace(&mut self.open, Batch::new(0));
        self.add_sealed(batch, coordinator);
    }

    fn add_sealed(&mut self, mut batch: Batch<P>, coordinator: &mut Coordinator<P>) {
        if batch.entries > 0 {
            batch.round = coordinator.next_round();
            coordinator.waiting_bytes += batch.bytes;
            self.sealed.push_back(batch);
        }
    }

    pub(crate) fn hand_over(&mut self, coordinator: &mut Coordinator<P>) {
        self.seal(coordinator);
        coordinator.orphans.append(&mut self.sealed);
    }
}

impl<P: Payloads> Attachment<P> {
    /// Whether this is the only attached thread. If so, no other thread can reach what was unlinked before the call.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.confirm_alone(!HAS_ORPHANS)
    }

    #[inline(always)]
    fn confirm_alone(&self, census_bits: usize) -> bool {
        let census = &self.interpreter().census;
        if census.load(Relaxed) & census_bits != 1 {
            return false;
        }
        fence(SeqCst); // Pairs with the fence in `enter`.
        census.load(Acquire) & census_bits == 1
    }

    /// Drop a reference that is in the real count: at once if this is the only attached thread, and otherwise later.
    #[inline(never)]
    pub fn release_real(&self, object: P::Object) {
        if !self.has_backlog.get() && self.confirm_alone(usize::MAX) {
            return object.release();
        }
        self.release_later(object);
        if self.looks_alone() {
            self.drain_if_alone();
        }
    }

    /// Drop a reference that is in the real count after a round. Frees nothing now.
    #[inline]
    pub fn release_later(&self, object: P::Object) {
        self.defer(object.is_urgent(), object.bytes_at_stake(), |batch| {
            // With no memory to list the reference in, the object leaks, which is safe.
            if batch.decrements.try_reserve(1).is_ok() {
                batch.decrements.push(object);
            }
        });
    }

    /// Have `add` put `bytes` of memory in the garbage that is dropped after a round. Frees nothing now.
    #[inline]
    pub fn retire(&self, bytes: usize, add: impl FnOnce(&mut P::Garbage)) {
        self.defer(false, bytes, |batch| add(&mut batch.garbage));
    }

    #[inline]
    fn looks_alone(&self) -> bool {
        self.interpreter().census.load(Relaxed) & !HAS_ORPHANS == 1
    }

    #[inline]
    fn defer(&self, is_urgent: bool, bytes: usize, add: impl FnOnce(&mut Batch<P>)) {
        let backlog = &mut *self.backlog.borrow_mut();
        let open = &mut backlog.open;
        add(open);
        open.entries += 1;
        open.bytes += bytes;
        let is_full = open.entries >= BATCH_ENTRIES || open.bytes >= BATCH_BYTES;
        if !backlog.is_due && (is_urgent || is_full || !backlog.has_alarm) {
            self.schedule_sealing(backlog, is_urgent || is_full);
        }
        if !self.has_backlog.replace(true) {
            self.declare_backlog();
        }
    }

    #[cold]
    fn schedule_sealing(&self, backlog: &mut Backlog<P>, is_due: bool) {
        if !is_due && !self.looks_alone() && self.set_sealing_alarm() {
            backlog.has_alarm = true;
        } else {
            backlog.is_due = true;
            self.state().request(Requests::SERVE);
        }
    }

    fn set_sealing_alarm(&self) -> bool {
        let state = Arc::downgrade(self.state());
        let alarm = move || _ = state.upgrade().inspect(|state| state.request(Requests::SEAL | Requests::SERVE));
        self.interpreter().set_alarm(Instant::now() + BATCH_LIFETIME, Box::new(alarm)).is_ok()
    }

    #[cold]
    fn declare_backlog(&self) {
        let mut coordinator = self.interpreter().coordinator.lock();
        coordinator.members[self.registration.place].has_backlog = true;
        if coordinator.attached.len() == 1 {
            self.state().request(Requests::SERVE);
        }
    }

    /// Unlike [`drain`](Self::drain), this is no quiescent point for the others and never stops at a safepoint.
    #[cold]
    fn drain_if_alone(&self) {
        self.increments.flush();
        let mut coordinator = self.interpreter().coordinator.lock();
        if coordinator.attached.len() == 1 {
            let ripe = self.take_ripe(&mut coordinator);
            drop(coordinator);
            ripe.into_iter().for_each(Batch::apply);
        }
    }

    /// Pass a quiescent point, stopping there if asked to, and apply all the deferred work that is ripe.
    ///
    /// That is all of it when this is the only attached thread, as it is while it holds the others stopped.
    pub fn drain(&self) {
        self.increments.flush();
        let mut coordinator = self.interpreter().coordinator.lock();
        while coordinator.holds(self.state().first_id()) {
            drop(coordinator);
            self.enter(self.wait_until_free(self.leave()));
            coordinator = self.interpreter().coordinator.lock();
        }
        let is_adding_much = self.backlog.borrow().open.bytes >= BATCH_BYTES;
        let ripe = self.take_ripe(&mut coordinator);
        let is_piling_up = is_adding_much && coordinator.waiting_bytes > MOST_WAITING_BYTES;
        drop(coordinator);
        let has_applied = !ripe.is_empty();
        let generation = ripe.into_iter().map(|batch| self.apply_apart(batch)).max().unwrap_or(0);
        let must_stop = (is_piling_up || generation > MOST_GENERATIONS) && !self.looks_alone();
        let stopped = must_stop.then(|| self.stop_all(Some(STOP_PATIENCE))).flatten();
        if stopped.is_some() {
            self.drain_if_alone();
        }
        // Freeing may have deferred more.
        while (has_applied || stopped.is_some()) && self.has_backlog.get() && self.looks_alone() {
            self.drain_if_alone();
        }
    }

    /// Applies `batch`, and seals what that defers as a batch of its own. Gives that batch's generation, or zero.
    fn apply_apart(&self, batch: Batch<P>) -> u32 {
        let swap_open = |other| std::mem::replace(&mut self.backlog.borrow_mut().open, other);
        let fresh = swap_open(Batch::new(batch.generation + 1));
        batch.apply();
        let offspring = swap_open(fresh);
        let backlog = &mut *self.backlog.borrow_mut();
        if offspring.entries == 0 && (backlog.open.entries == 0 || self.has_backlog.get()) {
            return 0;
        }
        let generation = if offspring.decrements.is_empty() { 0 } else { offspring.generation };
        let mut coordinator = self.interpreter().coordinator.lock();
        // A drain inside `apply` did not see the fresh batch, and may have found the backlog empty.
        if !self.has_backlog.replace(true) {
            coordinator.members[self.registration.place].has_backlog = true;
            backlog.seal(&mut coordinator);
        }
        backlog.add_sealed(offspring, &mut coordinator);
        generation
    }

    /// The caller has flushed its table.
    fn take_ripe(&self, coordinator: &mut Coordinator<P>) -> Vec<Batch<P>> {
        let mut backlog = self.backlog.borrow_mut();
        let is_alone = coordinator.attached.len() == 1;
        let has_rung = backlog.has_alarm && self.take_request(Requests::SEAL);
        backlog.has_alarm &= !has_rung;
        if backlog.is_due || has_rung || is_alone {
            backlog.seal(coordinator);
        }
        coordinator.pass_quiescent_point(self.registration.place);
        let last_ripe = if is_alone { u64::MAX } else { coordinator.completed_round };
        let had_orphans = !coordinator.orphans.is_empty();
        let mut ripe = Vec::new();
        for batches in [&mut coordinator.orphans, &mut backlog.sealed] {
            ripe.extend(std::iter::from_fn(|| batches.pop_front_if(|batch| batch.round <= last_ripe)));
        }
        coordinator.waiting_bytes -= ripe.iter().map(|batch| batch.bytes).sum::<usize>();
        if had_orphans {
            self.interpreter().publish_census(coordinator);
        }
        self.has_backlog.set(backlog.open.entries > 0 || !backlog.sealed.is_empty());
        coordinator.members[self.registration.place].has_backlog = self.has_backlog.get();
        ripe
    }
}
