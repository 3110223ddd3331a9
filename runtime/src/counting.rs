//! Counting references to shared objects without writing to them.
//!
//! A thread that takes a reference notes it in a table of its own, and dropping one cancels such a note. The notes
//! reach the real counts at the thread's next quiescent point.
//!
//! Invariant: a thread's pending count for an object never exceeds the references to it that the thread owns. So the
//! real count covers every slot and every deferred decrement, and the one from which a reference was copied is not
//! applied until the copy has been flushed. [`Attachment::make_real`] keeps this true when a reference leaves a thread.

use std::cell::Cell;
use std::hint::select_unpredictable;

use crate::{Attachment, Counted, Payloads};

/// Loom's coroutines have small stacks, and its models want collisions.
const ENTRIES: usize = if cfg!(loom) { 2 } else { 256 };
/// A flush tests this many counts at once, so that flushing an empty table is nearly free.
const GROUP: usize = 32;

/// A direct-mapped table of increments that the real counts do not show yet.
pub(crate) struct Increments<T> {
    /// One may dangle while its count is zero, and is then only compared.
    objects: [Cell<Option<T>>; ENTRIES],
    counts: [Cell<u32>; ENTRIES],
}

impl<T: Counted> Increments<T> {
    pub(crate) fn new() -> Self {
        Self { objects: [const { Cell::new(None) }; ENTRIES], counts: [const { Cell::new(0) }; ENTRIES] }
    }

    #[inline(always)]
    fn index(object: T) -> usize {
        ((object.address() >> 4) ^ (object.address() >> 12)) % ENTRIES
    }

    /// False, having done nothing, if the entry is full or has increments of another object.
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

    /// Take back one pending increment of `object`, if there is one.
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
    /// Take a reference to an object that this thread owns, or has read from a slot since its last quiescent point.
    #[inline(always)]
    pub fn retain(&self, object: P::Object) {
        if !self.try_retain(object) {
            self.increments.evict_for(object);
        }
    }

    /// The fast path of [`retain`](Self::retain) alone. False, having done nothing, if it would write to an object.
    #[inline(always)]
    pub fn try_retain(&self, object: P::Object) -> bool {
        self.increments.try_note(object)
    }

    /// The fast path of [`release`](Self::release) alone. False, having done nothing, if no increment is pending.
    #[inline(always)]
    pub fn cancel_pending(&self, object: P::Object) -> bool {
        self.increments.cancel(object)
    }

    /// Drop a reference. If this is the only attached thread the object may be freed at once, and otherwise later.
    #[inline(always)]
    pub fn release(&self, object: P::Object) {
        if !self.increments.cancel(object) {
            self.release_real(object);
        }
    }

    /// Call before a reference leaves this thread, for a shared object or another thread.
    #[inline(always)]
    pub fn make_real(&self, object: P::Object) {
        if self.increments.cancel(object) {
            object.add(1);
        }
    }

    /// Bring the real counts up to date with this thread's references, as a resurrection check needs.
    pub fn flush(&self) {
        self.increments.flush();
    }
}
