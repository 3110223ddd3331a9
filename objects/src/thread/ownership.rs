//! Keeps one call's finalisers out of another call.
//!
//! An object may die long after the call that made it, on whichever thread drops it or collects it. So a call that has
//! limits *owns* the objects that it makes which can run code as they die: those with a finaliser, and weak references with
//! a callback. Cleanup that falls due on a thread with another owner is a [`Stray`], which the host runs elsewhere.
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
    /// Whether the call and all its threads have ended.
    fn is_over(&self) -> bool;
}

/// What kind of code an object can run as it dies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mortal {
    /// An instance whose class has `__del__`. That always runs, so its record can be kept until then.
    Instance,
    WeakReference,
    /// A generator, a file or the like.
    Native,
}

type Record = (Arc<dyn Owner>, Mortal);

/// Takes a stray and says so, or leaves it for the thread that found it to run.
type Adopt = Box<dyn Fn(Stray) -> bool + Send + Sync>;

/// An interpreter's record of owners.
#[derive(Default)]
pub(crate) struct Owners {
    /// Made when the first call with limits begins.
    by_address: OnceLock<DashMap<usize, Record, foldhash::fast::RandomState>>,
    /// How many more addresses may be added before those of ended calls are taken out.
    room: AtomicUsize,
    adopt: OnceLock<Adopt>,
}

/// A thread's part in that.
#[derive(Default)]
pub(crate) struct Ownership {
    owner: Option<Arc<dyn Owner>>,
    is_recording: bool,
    /// Addresses that are recorded already. Only this thread allocates there, and it uses the same few again and again.
    recent: [Cell<usize>; RECENT_ADDRESSES],
    may_leave_finalizers: Cell<bool>,
}

/// A finaliser or a weak-reference callback that fell due in a call that does not own it.
pub struct Stray {
    object: Handle,
    is_callback: bool,
    /// `None` if the call that made the object had no limits, or ended so long ago that its record has gone.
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
    /// Says where the interpreter's strays go. Without this, there are none.
    pub fn send_strays_to(&self, adopt: Adopt) {
        _ = self.world().owners.adopt.set(adopt);
    }

    /// Makes `owner` the owner of what this thread makes from now on.
    pub fn set_owner(&mut self, owner: Option<Arc<dyn Owner>>) {
        let by_address = &self.world().owners.by_address;
        if owner.is_some() {
            by_address.get_or_init(DashMap::default);
        }
        self.ownership.is_recording = by_address.get().is_some();
        self.ownership.recent = Default::default();
        self.ownership.owner = owner;
    }

    /// For a new object that can run code as it dies.
    #[inline(always)]
    pub(crate) fn record_owner(&self, address: usize, kind: Mortal) {
        if self.ownership.is_recording {
            self.record_owner_slowly(address, kind);
        }
    }

    #[inline(never)]
    fn record_owner_slowly(&self, address: usize, kind: Mortal) {
        let (Ownership { owner, recent, may_leave_finalizers, .. }, owners) = (&self.ownership, &self.world().owners);
        may_leave_finalizers.update(|before| before || (kind != Mortal::Native && owner.is_some()));
        // An instance's record is removed by whichever thread finalises it, so this thread cannot count on it.
        let remembered = if kind == Mortal::Instance { 0 } else { address };
        let last = recent[(address >> 4 ^ address >> 8) % RECENT_ADDRESSES].replace(remembered);
        let Some(by_address) = owners.by_address.get().filter(|_| last != address || remembered == 0) else { return };
        let Some(owner) = owner else { return drop(by_address.remove(&address)) };
        let is_new = by_address.insert(address, (Arc::clone(owner), kind)).is_none();
        if is_new && owners.room.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_err() {
            by_address.retain(|_, (owner, kind)| *kind == Mortal::Instance || !owner.is_over());
            owners.room.store(by_address.len().max(FEWEST_TO_PRUNE), Relaxed);
        }
    }

    /// Collects the new cycles of a call that is ending, if finalisers may be among them, so that they run in that call.
    /// Says whether it did.
    pub fn collect_own_garbage(&mut self) -> bool {
        let is_due = self.ownership.may_leave_finalizers.take() && self.world().collector.is_automatic();
        if is_due {
            collector::collect(Collection::Young, self);
        }
        is_due
    }

    /// Gives `task` back if it is for this thread to run.
    pub(super) fn keep_unless_stray(&self, task: Cleanup) -> Option<Cleanup> {
        let Owners { by_address, adopt, .. } = &self.world().owners;
        let (Some(by_address), Some(adopt), true) = (by_address.get(), adopt.get(), self.ownership.is_recording) else {
            return Some(task);
        };
        let (Cleanup::Finalize(object) | Cleanup::WeakCallback(object)) = &task;
        let address = object.raw().header().addr();
        let record = by_address.remove_if(&address, |_, (_, kind)| *kind == Mortal::Instance).map(|(_, record)| record);
        let owner = record.or_else(|| by_address.get(&address).map(|record| record.clone())).map(|(owner, _)| owner);
        let identity = |owner: &Arc<dyn Owner>| Arc::as_ptr(owner).addr();
        if owner.as_ref().map(identity) == self.ownership.owner.as_ref().map(identity) {
            return Some(task);
        }
        let is_callback = matches!(task, Cleanup::WeakCallback(_));
        (!adopt(Stray { object: Handle::new(object.clone(), self), is_callback, owner })).then_some(task)
    }
}
