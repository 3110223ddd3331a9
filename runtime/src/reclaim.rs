//! Deferred reclamation: decrements and replaced buffers wait until no reader can be relying on them.
//!
//! A thread gathers them in an open batch, and seals it with the number of a round (see `world`) when it is full or
//! holds something urgent. It applies the batch itself once that round is complete, unless it detaches first and
//! leaves it to the others. The only attached thread has no reader to wait for, and frees at once.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use crate::interpreter::HAS_ORPHANS;
use crate::sync::atomic::fence;
use crate::world::World;
use crate::{Attachment, Counted, Payloads, Requests};

const BATCH_ENTRIES: usize = 512;
const BATCH_BYTES: usize = 256 * 1024;

pub(crate) struct Batch<P: Payloads> {
    decrements: Vec<P::Object>,
    garbage: Vec<P::Garbage>,
    bytes: usize,
    round: u64,
}

impl<P: Payloads> Batch<P> {
    fn new() -> Self {
        Self { decrements: Vec::new(), garbage: Vec::new(), bytes: 0, round: 0 }
    }

    fn len(&self) -> usize {
        self.decrements.len() + self.garbage.len()
    }

    fn apply(self) {
        self.decrements.into_iter().for_each(Counted::release);
        drop(self.garbage);
    }
}

/// A thread's own deferred work.
pub(crate) struct Backlog<P: Payloads> {
    open: Batch<P>,
    /// The open batch is full or urgent, and a poll has been asked for.
    is_due: bool,
    sealed: VecDeque<Batch<P>>,
}

impl<P: Payloads> Backlog<P> {
    pub(crate) fn new() -> Self {
        Self { open: Batch::new(), is_due: false, sealed: VecDeque::new() }
    }

    fn seal(&mut self, world: &mut World<P>) {
        self.is_due = false;
        if self.open.len() > 0 {
            self.open.round = world.next_round();
            self.sealed.push_back(std::mem::replace(&mut self.open, Batch::new()));
        }
    }

    pub(crate) fn hand_over(&mut self, world: &mut World<P>) {
        self.seal(world);
        world.orphans.append(&mut self.sealed);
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

    #[inline(never)]
    pub(crate) fn release_real(&self, object: P::Object) {
        if !self.has_backlog.get() && self.confirm_alone(usize::MAX) {
            return object.release();
        }
        self.defer(object.is_urgent(), |batch| batch.decrements.push(object));
        if self.looks_alone() {
            self.drain_if_alone();
        }
    }

    /// Drop `garbage`, which takes up `bytes`, once no thread can still be reading it. Never drops it at once.
    pub fn retire(&self, garbage: P::Garbage, bytes: usize) {
        self.defer(self.looks_alone(), |batch| {
            batch.garbage.push(garbage);
            batch.bytes = batch.bytes.saturating_add(bytes);
        });
    }

    #[inline]
    fn looks_alone(&self) -> bool {
        self.interpreter().census.load(Relaxed) & !HAS_ORPHANS == 1
    }

    #[inline]
    fn defer(&self, is_urgent: bool, add: impl FnOnce(&mut Batch<P>)) {
        let mut backlog = self.backlog.borrow_mut();
        add(&mut backlog.open);
        if !backlog.is_due && (is_urgent || backlog.open.len() >= BATCH_ENTRIES || backlog.open.bytes >= BATCH_BYTES) {
            backlog.is_due = true;
            self.state().request(Requests::SERVE);
        }
        if !self.has_backlog.replace(true) {
            self.declare_backlog();
        }
    }

    #[cold]
    fn declare_backlog(&self) {
        let mut world = self.interpreter().world.lock();
        world.members[self.registration.place].has_backlog = true;
        if world.attached.len() == 1 {
            self.state().request(Requests::SERVE);
        }
    }

    /// Unlike [`drain`](Self::drain), this is no quiescent point for the others and never stops at a safepoint.
    #[cold]
    fn drain_if_alone(&self) {
        self.increments.flush();
        let mut world = self.interpreter().world.lock();
        if world.attached.len() == 1 {
            let ripe = self.take_ripe(&mut world);
            drop(world);
            ripe.into_iter().for_each(Batch::apply);
        }
    }

    /// Pass a quiescent point, stopping there if asked to, and apply all the deferred work that is ripe.
    ///
    /// That is all of it when this is the only attached thread, as it is while it holds the others stopped.
    pub fn drain(&self) {
        self.increments.flush();
        let mut world = self.interpreter().world.lock();
        while world.holds(self.state().id()) {
            drop(world);
            self.enter(self.wait_until_free(self.leave()));
            world = self.interpreter().world.lock();
        }
        let ripe = self.take_ripe(&mut world);
        drop(world);
        let has_applied = !ripe.is_empty();
        ripe.into_iter().for_each(Batch::apply);
        // Freeing may have retired buffers.
        while has_applied && self.has_backlog.get() && self.looks_alone() {
            self.drain_if_alone();
        }
    }

    /// The caller has flushed its table.
    fn take_ripe(&self, world: &mut World<P>) -> Vec<Batch<P>> {
        let mut backlog = self.backlog.borrow_mut();
        let is_alone = world.attached.len() == 1;
        if backlog.is_due || is_alone {
            backlog.seal(world);
        }
        world.pass_quiescent_point(self.registration.place);
        let last_ripe = if is_alone { u64::MAX } else { world.completed_round };
        let had_orphans = !world.orphans.is_empty();
        let mut ripe = Vec::new();
        for batches in [&mut world.orphans, &mut backlog.sealed] {
            ripe.extend(std::iter::from_fn(|| batches.pop_front_if(|batch| batch.round <= last_ripe)));
        }
        if had_orphans {
            self.interpreter().publish_census(world);
        }
        self.has_backlog.set(backlog.open.len() > 0 || !backlog.sealed.is_empty());
        world.members[self.registration.place].has_backlog = self.has_backlog.get();
        ripe
    }
}
