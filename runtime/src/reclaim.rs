//! Epoch-based reclamation: decrements and unlinked memory are deferred until no reader can be relying on them.
//!
//! A thread collects this work in an *open* batch. It *seals* the batch with an epoch number (see `coordinator`) when
//! the batch is full, holds something urgent, or has been open for a few milliseconds. The thread applies the batch
//! once that epoch is complete. If it detaches first, it *abandons* the batch to the other threads. A thread that is
//! the only one attached has no reader to wait for.
//!
//! The references that a dead object held wait for a further epoch, because one may just have been moved there from a
//! slot that others still read. So a chain loses one link per epoch, and a long chain is finished with the world
//! stopped.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::coordinator::Coordinator;
use crate::interpreter::HAS_ABANDONED;
use crate::sync::atomic::fence;
use crate::{Attachment, Counted, Payloads, Requests};

const BATCH_ENTRIES: usize = 512;
const BATCH_BYTES: usize = 256 << 10;
/// A decrement joins an entry for the same object among so many of the newest.
const RECENT_ENTRIES: usize = 4;
/// A batch is sealed after this long, so that a busy thread does not delay finalisers indefinitely.
const BATCH_LIFETIME: Duration = Duration::from_millis(5);
/// A chain of dead objects that has taken this many epochs is finished with the world stopped.
const MOST_GENERATIONS: u32 = if cfg!(loom) { 1 } else { 16 };
/// When sealed batches hold more memory than this, a thread that adds more stops the world, so that slow threads finish
/// the epoch.
const MOST_WAITING_BYTES: usize = 64 << 20;
const STOP_TIMEOUT: Duration = Duration::from_millis(20);

pub(crate) struct Batch<P: Payloads> {
    /// Each object, and how many references to it are dropped.
    decrements: Vec<(P::Object, u32)>,
    garbage: P::Garbage,
    entries: usize,
    bytes: usize,
    epoch: u64,
    /// The length of the chain of batches that led to this one, each deferring the next when it was applied.
    generation: u32,
}

impl<P: Payloads> Batch<P> {
    fn new(generation: u32) -> Self {
        Self { decrements: Vec::new(), garbage: P::Garbage::default(), entries: 0, bytes: 0, epoch: 0, generation }
    }

    /// Every dying instance drops its class. An entry for each would fill batches, and make threads contend for that count.
    #[inline]
    fn add_decrement(&mut self, object: P::Object) {
        let mut recent = self.decrements.iter_mut().rev().take(RECENT_ENTRIES);
        if let Some((_, count)) = recent.find(|(known, count)| *known == object && *count < u32::MAX) {
            *count += 1;
            return;
        }
        self.entries += 1;
        // If there is no memory to record the decrement, the object leaks, which is safe.
        if self.decrements.try_reserve(1).is_ok() {
            self.decrements.push((object, 1));
        }
    }

    fn apply(self) {
        self.decrements.into_iter().for_each(|(object, count)| object.release(count));
        drop(self.garbage);
    }
}

/// A thread's own deferred work.
pub(crate) struct Backlog<P: Payloads> {
    open: Batch<P>,
    /// The open batch must be sealed at the next poll, which has been requested.
    is_due: bool,
    /// An alarm is set that will request `SEAL`.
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
            batch.epoch = coordinator.next_epoch();
            coordinator.waiting_bytes += batch.bytes;
            self.sealed.push_back(batch);
        }
    }

    pub(crate) fn abandon(&mut self, coordinator: &mut Coordinator<P>) {
        self.seal(coordinator);
        coordinator.abandoned.append(&mut self.sealed);
    }
}

impl<P: Payloads> Attachment<P> {
    /// Whether this is the only attached thread. If so, no other thread can reach what was unlinked before the call.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.confirm_alone(!HAS_ABANDONED)
    }

    #[inline(always)]
    fn confirm_alone(&self, bits: usize) -> bool {
        let attached_count = &self.interpreter().attached_count;
        if attached_count.load(Relaxed) & bits != 1 {
            return false;
        }
        fence(SeqCst); // Pairs with the fence in `enter`.
        attached_count.load(Acquire) & bits == 1
    }

    /// Drop a reference that is in the real count: at once if this is the only attached thread, and otherwise later.
    #[inline(never)]
    pub fn release_real(&self, object: P::Object) {
        if !self.has_backlog.get() && self.confirm_alone(usize::MAX) {
            return object.release(1);
        }
        self.release_later(object);
        if self.looks_alone() {
            self.drain_if_alone();
        }
    }

    /// Defers the decrement of a reference that is in the real count until an epoch has passed. Frees nothing now.
    #[inline]
    pub fn release_later(&self, object: P::Object) {
        self.defer(object.is_urgent(), object.bytes_at_stake(), |batch| batch.add_decrement(object));
    }

    /// Defers freeing memory until an epoch has passed. `add` puts it in the batch, and `bytes` is its size.
    #[inline]
    pub fn retire(&self, bytes: usize, add: impl FnOnce(&mut P::Garbage)) {
        self.defer(false, bytes, |batch| {
            add(&mut batch.garbage);
            batch.entries += 1;
        });
    }

    #[inline]
    fn looks_alone(&self) -> bool {
        self.interpreter().attached_count.load(Relaxed) & !HAS_ABANDONED == 1
    }

    #[inline]
    fn defer(&self, is_urgent: bool, bytes: usize, add: impl FnOnce(&mut Batch<P>)) {
        let backlog = &mut *self.backlog.borrow_mut();
        let open = &mut backlog.open;
        add(open);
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
        crate::set_alarm(Instant::now() + BATCH_LIFETIME, Box::new(alarm)).is_ok()
    }

    #[cold]
    fn declare_backlog(&self) {
        let mut coordinator = self.interpreter().coordinator.lock();
        coordinator.members[self.registration.place].has_backlog = true;
        if coordinator.attached.len() == 1 {
            self.state().request(Requests::SERVE);
        }
    }

    /// Applies all deferred work if this is the only attached thread. Unlike [`drain`](Self::drain), this is not a
    /// quiescent point for other threads, and never stops at a safepoint.
    #[cold]
    fn drain_if_alone(&self) {
        self.increments.flush();
        let mut coordinator = self.interpreter().coordinator.lock();
        if coordinator.attached.len() == 1 {
            let ready = self.take_ready_batches(&mut coordinator);
            drop(coordinator);
            ready.into_iter().for_each(Batch::apply);
        }
    }

    /// Passes a quiescent point, stops if a safepoint is requested, and applies the deferred work that is ready.
    ///
    /// All the work is ready if this is the only attached thread, which includes when it has stopped the world.
    pub fn drain(&self) {
        self.increments.flush();
        let mut coordinator = self.interpreter().coordinator.lock();
        while coordinator.holds(self.state().first_id()) {
            drop(coordinator);
            self.enter(self.wait_until_free(self.leave()));
            coordinator = self.interpreter().coordinator.lock();
        }
        let is_adding_much = self.backlog.borrow().open.bytes >= BATCH_BYTES;
        let ready = self.take_ready_batches(&mut coordinator);
        let is_piling_up = is_adding_much && coordinator.waiting_bytes > MOST_WAITING_BYTES;
        drop(coordinator);
        let has_applied = !ready.is_empty();
        let generation = ready.into_iter().map(|batch| self.apply_batch(batch)).max().unwrap_or(0);
        let must_stop = (is_piling_up || generation > MOST_GENERATIONS) && !self.looks_alone();
        let stopped = must_stop.then(|| self.stop_all(Some(STOP_TIMEOUT))).flatten();
        if stopped.is_some() {
            self.drain_if_alone();
        }
        // Freeing objects may have deferred more work.
        while (has_applied || stopped.is_some()) && self.has_backlog.get() && self.looks_alone() {
            self.drain_if_alone();
        }
    }

    /// Applies `batch`, and seals the work that this defers as a separate batch. Returns the new batch's generation, or
    /// zero if it has no decrements.
    fn apply_batch(&self, batch: Batch<P>) -> u32 {
        let swap_open = |other| std::mem::replace(&mut self.backlog.borrow_mut().open, other);
        let fresh = swap_open(Batch::new(batch.generation + 1));
        batch.apply();
        let deferred = swap_open(fresh);
        let backlog = &mut *self.backlog.borrow_mut();
        if deferred.entries == 0 && (backlog.open.entries == 0 || self.has_backlog.get()) {
            return 0;
        }
        let generation = if deferred.decrements.is_empty() { 0 } else { deferred.generation };
        let mut coordinator = self.interpreter().coordinator.lock();
        // A drain nested in `apply` could not see the batch that was swapped out, and may have cleared `has_backlog`.
        if !self.has_backlog.replace(true) {
            coordinator.members[self.registration.place].has_backlog = true;
            backlog.seal(&mut coordinator);
        }
        backlog.add_sealed(deferred, &mut coordinator);
        generation
    }

    /// Passes a quiescent point, and takes the batches that are ready. The caller must have flushed its increments.
    fn take_ready_batches(&self, coordinator: &mut Coordinator<P>) -> Vec<Batch<P>> {
        let mut backlog = self.backlog.borrow_mut();
        let is_alone = coordinator.attached.len() == 1;
        let has_alarm_fired = backlog.has_alarm && self.take_request(Requests::SEAL);
        backlog.has_alarm &= !has_alarm_fired;
        if backlog.is_due || has_alarm_fired || is_alone {
            backlog.seal(coordinator);
        }
        coordinator.pass_quiescent_point(self.registration.place);
        let last_ready = if is_alone { u64::MAX } else { coordinator.completed_epoch };
        let had_abandoned = !coordinator.abandoned.is_empty();
        let mut ready = Vec::new();
        for batches in [&mut coordinator.abandoned, &mut backlog.sealed] {
            ready.extend(std::iter::from_fn(|| batches.pop_front_if(|batch| batch.epoch <= last_ready)));
        }
        coordinator.waiting_bytes -= ready.iter().map(|batch| batch.bytes).sum::<usize>();
        if had_abandoned {
            self.interpreter().publish_attached_count(coordinator);
        }
        self.has_backlog.set(backlog.open.entries > 0 || !backlog.sealed.is_empty());
        coordinator.members[self.registration.place].has_backlog = self.has_backlog.get();
        ready
    }
}
