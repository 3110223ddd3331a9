//! Counting references to shared objects without writing to them.
//!
//! A thread that takes a reference notes it in a table of its own, and dropping one cancels such a note. The notes
//! reach the real counts at the thread's next quiescent point.
//!
//! Invariant: a thread's pending count for an object never exceeds the references to it that the thread owns. So the
//! real count covers every slot and every deferred decrement, and the one from which a reference was copied is not
//! applied until the copy has been flushed. [`Attachment::make_real`] keeps this true when a reference leaves a thread.

use std::cell::Cell;

use crate::{Attachment, Counted, Payloads};

/// Loom's coroutines have small stacks, and its models want collisions.
const INDEX_BITS: u32 = if cfg!(loom) { 1 } else { 8 };
const ENTRIES: usize = 1 << INDEX_BITS;
const WORD_BITS: usize = u64::BITS as usize;

struct Entry<T> {
    /// May dangle while `pending` is zero, and is then only compared.
    object: Cell<Option<T>>,
    pending: Cell<usize>,
}

impl<T: Counted> Entry<T> {
    #[inline]
    fn replace(&self, object: Option<T>, pending: usize) {
        let mut owed = self.pending.replace(pending);
        let Some(previous) = self.object.replace(object) else { return };
        while owed > 0 {
            let step = u32::try_from(owed).unwrap_or(u32::MAX);
            previous.add(step);
            owed -= step as usize;
        }
    }
}

/// A direct-mapped table of increments that the real counts do not show yet.
pub(crate) struct Increments<T> {
    entries: [Entry<T>; ENTRIES],
    /// One bit for each entry in use, so that flushing an empty table is nearly free.
    used: [Cell<u64>; ENTRIES.div_ceil(WORD_BITS)],
}

impl<T: Counted> Increments<T> {
    pub(crate) fn new() -> Self {
        Self {
            entries: std::array::from_fn(|_| Entry { object: Cell::new(None), pending: Cell::new(0) }),
            used: Default::default(),
        }
    }

    #[inline(always)]
    fn index(object: T) -> usize {
        const GOLDEN_RATIO: u32 = 0x9E37_79B9;
        (((object.address() >> 4) as u32).wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - INDEX_BITS)) as usize
    }

    /// False, having done nothing, if the entry has increments of another object.
    #[inline(always)]
    fn try_note(&self, object: T) -> bool {
        let index = Self::index(object);
        let entry = &self.entries[index];
        if entry.object.get() != Some(object) {
            if entry.pending.get() > 0 {
                return false;
            }
            let used = &self.used[index / WORD_BITS];
            used.set(used.get() | 1 << (index % WORD_BITS));
            entry.object.set(Some(object));
        }
        entry.pending.set(entry.pending.get().wrapping_add(1));
        true
    }

    #[inline(never)]
    fn evict_for(&self, object: T) {
        self.entries[Self::index(object)].replace(Some(object), 1);
    }

    /// Take back one pending increment of `object`, if there is one.
    #[inline(always)]
    fn cancel(&self, object: T) -> bool {
        let entry = &self.entries[Self::index(object)];
        let found = entry.object.get() == Some(object) && entry.pending.get() > 0;
        if found {
            entry.pending.set(entry.pending.get() - 1);
        }
        found
    }

    pub(crate) fn flush(&self) {
        for (word, used) in self.used.iter().enumerate() {
            let mut bits = used.take();
            while bits != 0 {
                self.entries[word * WORD_BITS + bits.trailing_zeros() as usize].replace(None, 0);
                bits &= bits - 1;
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

    /// Drop a reference held by an object whose own count has reached zero.
    ///
    /// Every thread that read it from there has flushed since, so it need not wait for another round. That lets a
    /// long chain die in one round, not in one for each link.
    #[inline]
    pub fn release_from_dead(&self, object: P::Object) {
        if !self.increments.cancel(object) {
            object.release();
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
