//! Keeps one call's finalisers out of another call.
//!
//! An object may die long after the call that made it, on whichever thread drops or collects it. So a call that has
//! limits *owns* the objects that it makes which can run code when they die: those with a finaliser, and weak
//! references with a callback. If such an object dies in another call, its cleanup is a [`Stray`], which the host runs
//! on a separate thread.
//!
//! Owners are recorded by address, and a new object at that address replaces the record.

use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;

use super::cleanup::{self, Cleanup};
use crate::Handle;
use crate::heap::collector::{self, Collection};
use crate::prelude::*;

const RECENT_ADDRESSES: usize = 16;
const FEWEST_TO_PRUNE: usize = 4096;

/// The host's record of a call with limits.
pub trait Owner: Any + Send + Sync {
    /// Returns what must still be known of the call: itself while it matters, and later a smaller record or nothing.
    fn pruned(self: Arc<Self>) -> Option<Arc<dyn Owner>>;
}

/// The kinds of object that can run code when they die.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OwnedKind {
    /// An instance whose class has `__del__`. The finaliser always runs, and removes the record.
    Instance,
    WeakReference,
    /// A generator, a file or the like.
    Native,
}

type Record = (Arc<dyn Owner>, OwnedKind);

/// The host's handler for strays. It returns false to leave the cleanup to the thread that found it.
type Adopt = Box<dyn Fn(Stray) -> bool + Send + Sync>;

/// An interpreter's record of owners.
#[derive(Default)]
pub(crate) struct Owners {
    /// Made when the first call with limits begins.
    by_address: OnceLock<DashMap<usize, Record, foldhash::fast::RandomState>>,
    /// How many more addresses may be added before the records of ended calls are pruned.
    room: AtomicUsize,
    adopt: OnceLock<Adopt>,
}

/// One thread's state for recording owners.
#[derive(Default)]
pub(crate) struct Ownership {
    owner: Option<Arc<dyn Owner>>,
    /// A cache of addresses that are already recorded. Only this thread allocates at them, and it reuses a few often.
    recent: [Cell<usize>; RECENT_ADDRESSES],
    may_leave_finalizers: Cell<bool>,
}

/// A finaliser or a weak-reference callback that became due in a call that does not own its object.
pub struct Stray {
    object: Handle,
    is_callback: bool,
    /// `None` if the call that made the object had no limits, or has ended and had no capture.
    pub owner: Option<Arc<dyn Owner>>,
}

impl Stray {
    pub fn run(self, t: &mut Thread) {
        let task = if self.is_callback { Cleanup::WeakCallback } else { Cleanup::Finalize };
        if let Some(object) = self.object.get(t) {
            drop(self.object);
            cleanup::run(task(object), t);
        }
    }
}

impl Thread {
    /// Sets the handler for the interpreter's strays. Without one, all cleanup runs where it becomes due.
    pub fn send_strays_to(&self, adopt: Adopt) {
        _ = self.world().owners.adopt.set(adopt);
    }

    /// Makes `owner` the owner of what this thread makes from now on.
    pub fn set_owner(&mut self, owner: Option<Arc<dyn Owner>>) {
        if owner.is_some() {
            self.world().owners.by_address.get_or_init(DashMap::default);
        }
        self.ownership.recent = Default::default();
        self.ownership.owner = owner;
    }

    /// Records the current owner of a new object that can run code when it dies.
    #[inline(always)]
    pub(crate) fn record_owner(&self, address: usize, kind: OwnedKind) {
        if self.world().owners.by_address.get().is_some() {
            self.record_owner_slowly(address, kind);
        }
    }

    #[inline(never)]
    fn record_owner_slowly(&self, address: usize, kind: OwnedKind) {
        let (Ownership { owner, recent, may_leave_finalizers, .. }, owners) = (&self.ownership, &self.world().owners);
        may_leave_finalizers.update(|before| before || (kind != OwnedKind::Native && owner.is_some()));
        // Do not cache an instance's address, since whichever thread finalises the instance removes its record.
        let remembered = if kind == OwnedKind::Instance { 0 } else { address };
        let last = recent[(address >> 4 ^ address >> 8) % RECENT_ADDRESSES].replace(remembered);
        let Some(by_address) = owners.by_address.get().filter(|_| last != address || remembered == 0) else { return };
        let Some(owner) = owner else { return drop(by_address.remove(&address)) };
        let is_new = by_address.insert(address, (Arc::clone(owner), kind)).is_none();
        if is_new && owners.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_err() {
            by_address.retain(|_, (owner, _)| Arc::clone(owner).pruned().map(|kept| *owner = kept).is_some());
            owners.room.store(by_address.len().max(FEWEST_TO_PRUNE), Relaxed);
        }
    }

    /// Collects the young cycles of a call that is ending, if they may have finalisers, so that those run in that call.
    /// Returns whether it collected.
    pub fn collect_own_garbage(&mut self) -> bool {
        let is_due = self.ownership.may_leave_finalizers.take() && self.world().collector.is_automatic();
        if is_due {
            collector::collect(Collection::Young, self);
        }
        is_due
    }

    /// Returns `task` if this thread should run it. Otherwise hands it to the host as a stray.
    pub(super) fn keep_unless_stray(&self, task: Cleanup) -> Option<Cleanup> {
        let Owners { by_address, adopt, .. } = &self.world().owners;
        let (Some(by_address), Some(adopt)) = (by_address.get(), adopt.get()) else {
            return Some(task);
        };
        let (Cleanup::Finalize(object) | Cleanup::WeakCallback(object)) = &task;
        let address = object.raw().header().addr();
        let record =
            by_address.remove_if(&address, |_, (_, kind)| *kind == OwnedKind::Instance).map(|(_, record)| record);
        let owner = record.or_else(|| by_address.get(&address).map(|record| record.clone())).map(|(owner, _)| owner);
        let identity = |owner: &Arc<dyn Owner>| Arc::as_ptr(owner).addr();
        if owner.as_ref().map(identity) == self.ownership.owner.as_ref().map(identity) {
            return Some(task);
        }
        let is_callback = matches!(task, Cleanup::WeakCallback(_));
        (!adopt(Stray { object: Handle::new(object.clone(), self), is_callback, owner })).then_some(task)
    }
}
