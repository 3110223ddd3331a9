//! Where mutable objects keep their contents. Every read and write goes through one of these.
//!
//! A local cell takes no lock. Publishing marks a cell as shared; from then on it locks to write, and publishes
//! what is stored in it. A guard borrows the thread mutably, so while one lives there is no second guard,
//! no callback, no poll and no detach.

#![allow(unsafe_code)]

mod dict;
mod fields;
mod list;
mod locked;
mod slot;

use std::sync::atomic::Ordering::Relaxed;

pub use dict::Dict;
pub use fields::Fields;
pub(crate) use fields::MOST_INLINE_ATTRIBUTES;
pub use list::{List, ListGuard};
pub use locked::{Guard, Locked};
pub use slot::Slot;

use crate::Tracer;
use crate::sync::atomic::AtomicBool;
use crate::sync::{Mutex, MutexGuard};
use crate::thread::{Access, observe};

/// A lock that does nothing until it is published.
struct Latch {
    lock: Mutex<()>,
    is_shared: AtomicBool,
}

/// A latch that is held, if it needed to be.
struct Held<'a>(Option<MutexGuard<'a, ()>>);

impl Latch {
    const fn new() -> Latch {
        Latch { lock: Mutex::new(()), is_shared: AtomicBool::new(false) }
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    #[inline(always)]
    fn trace(&self, tracer: &Tracer<'_>) {
        if tracer.is_publishing() {
            self.is_shared.store(true, Relaxed);
        }
    }

    #[inline(always)]
    fn observe(&self, access: Access) {
        if self.is_shared() {
            observe(self, access);
        }
    }

    #[inline(always)]
    fn hold(&self, access: Access) -> Held<'_> {
        Held(self.is_shared().then(|| {
            observe(self, access);
            self.lock.lock()
        }))
    }
}

impl Held<'_> {
    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.0.is_some()
    }
}
