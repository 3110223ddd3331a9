//! Buffered reference counting: taking a reference to a shared object without writing to the object.
//!
//! A thread that takes a reference records a *pending increment* in its own table, and dropping a reference cancels
//! one. The increments that remain are added to the objects' *real* counts at the thread's next quiescent point.
//!
//! Invariant: a thread's pending increments of an object never exceed the references to it that the thread owns. So the
//! real count covers every slot and every deferred decrement. If a reference is copied and then dropped, its decrement
//! is not applied until the copy's increment has been flushed. [`Attachment::make_real`] keeps the invariant when a
//! reference leaves a thread.

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::mem::offset_of;

use crate::{Attachment, Counted, Payloads};

/// The table is tiny under loom, whose coroutines have small stacks and whose models should meet collisions.
const ENTRIES: usize = if cfg!(loom) { 2 } else { 256 };
/// An object's index in the table mixes its address shifted by each of these.
const INDEX_SHIFTS: [u32; 2] = [4, 12];
/// A flush tests this many counts at once, so that flushing an empty table is nearly free.
const GROUP: usize = 32;

/// A direct-mapped table of increments that the real counts do not show yet.
pub(crate) struct Increments<T> {
    /// An entry may dangle while its count is zero. It is then only compared, never dereferenced.
    objects: [Cell<Option<T>>; ENTRIES],
    counts: [Cell<u32>; ENTRIES],
}

impl<T: Counted> Increments<T> {
    pub(crate) fn new() -> Self {
        Self { objects: [const { Cell::new(None) }; ENTRIES], counts: [const { Cell::new(0) }; ENTRIES] }
    }

    #[inline(always)]
    fn index(object: T) -> usize {
        ((object.address() >> INDEX_SHIFTS[0]) ^ (object.address() >> INDEX_SHIFTS[1])) % ENTRIES
    }

    /// Records one increment. Returns false, and does nothing, if the entry would overflow or holds another object.
    #[inline(always)]
    fn try_note(&self, object: T) -> bool {
        let (known, count) = (&self.objects[Self::index(object)], &self.counts[Self::index(object)]);
        let holder = select_unpredictable(count.get() == 0, Some(object), known.get());
        let Some(more) = count.get().checked_add(1).filter(|_| holder == Some(object)) else { return false };
        known.set(holder);
        count.set(more);
        true
    }

    #[inline]
    fn settle(&self, index: usize) {
        if let (owed @ 1.., Some(object)) = (self.counts[index].take(), self.objects[index].get()) {
            object.add(owed);
        }
    }

    #[inline(never)]
    fn evict_for(&self, object: T) {
        self.settle(Self::index(object));
        self.try_note(object);
    }

    /// Cancels one pending increment of `object`. Returns false if there is none.
    #[inline(always)]
    fn cancel(&self, object: T) -> bool {
        let (known, count) = (&self.objects[Self::index(object)], &self.counts[Self::index(object)]);
        let found = known.get() == Some(object) && count.get() > 0;
        if found {
            count.set(count.get() - 1);
        }
        found
    }

    pub(crate) fn flush(&self) {
        for (group, counts) in self.counts.chunks(GROUP).enumerate() {
            if counts.iter().fold(0, |any, count| any | count.get()) != 0 {
                (0..counts.len()).for_each(|offset| self.settle(group * GROUP + offset));
            }
        }
    }
}

impl<P: Payloads> Attachment<P> {
    /// These four let machine code repeat [`try_retain`](Self::try_retain) and [`cancel_pending`](Self::cancel_pending).
    pub const PENDING_OBJECTS_OFFSET: usize = offset_of!(Self, increments.objects);
    pub const PENDING_COUNTS_OFFSET: usize = offset_of!(Self, increments.counts);
    pub const PENDING_ENTRIES: usize = ENTRIES;
    pub const PENDING_SHIFTS: [u32; 2] = INDEX_SHIFTS;

    /// Takes a reference to an object that this thread owns, or has read from a slot since its last quiescent point.
    #[inline(always)]
    pub fn retain(&self, object: P::Object) {
        if !self.try_retain(object) {
            self.increments.evict_for(object);
        }
    }

    /// The fast path of [`retain`](Self::retain). Returns false, and does nothing, if it would have to write to an
    /// object.
    #[inline(always)]
    pub fn try_retain(&self, object: P::Object) -> bool {
        self.increments.try_note(object)
    }

    /// The fast path of [`release`](Self::release). Returns false, and does nothing, if no increment is pending.
    #[inline(always)]
    pub fn cancel_pending(&self, object: P::Object) -> bool {
        self.increments.cancel(object)
    }

    /// Drops a reference. The object may be freed at once if this is the only attached thread, and otherwise later.
    #[inline(always)]
    pub fn release(&self, object: P::Object) {
        if !self.increments.cancel(object) {
            self.release_real(object);
        }
    }

    /// Moves one pending increment of `object`, if there is one, to its real count. Call this before a reference is
    /// stored in a shared object or sent to another thread.
    #[inline(always)]
    pub fn make_real(&self, object: P::Object) {
        if self.increments.cancel(object) {
            object.add(1);
        }
    }

    /// Adds all this thread's pending increments to the real counts, as a resurrection check needs.
    pub fn flush(&self) {
        self.increments.flush();
    }
}
