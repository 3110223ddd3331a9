//! `id()` and identity hashes. They are addresses, or optionally serial numbers that are the same in every run. A copy of
//! an image's object has its original's.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::object::marks;
use crate::Value;
use crate::thread::{World, current};

/// Set only in an interpreter that numbers its objects, in the order in which their ids are first asked for.
pub(crate) type Identities = OnceLock<Mutex<Numbers>>;

#[derive(Default)]
pub(crate) struct Numbers {
    by_address: foldhash::HashMap<usize, usize>,
    count: usize,
}

impl World {
    /// Makes ids independent of addresses. Call this before any id is asked for.
    pub fn number_objects(&self) {
        self.identities.get_or_init(Mutex::default);
    }
}

impl Value {
    /// Python's `id`.
    #[inline]
    pub fn identity(&self) -> usize {
        match current().world().identities.get() {
            Some(numbers) if self.raw().is_object() => self.number(&mut numbers.lock()),
            _ => self.id(),
        }
    }

    #[cold]
    fn number(&self, numbers: &mut Numbers) -> usize {
        const FIRST: usize = 0x1000_0000;
        // If the object is not marked, any entry for its address belongs to a dead object.
        let is_newcomer = !self.is_immortal()
            && self
                .header()
                .is_some_and(|header| header.marks.fetch_or(marks::NUMBERED, Relaxed) & marks::NUMBERED == 0);
        if is_newcomer {
            numbers.by_address.remove(&self.id());
        }
        *numbers.by_address.entry(self.id()).or_insert_with(|| {
            numbers.count += 1;
            FIRST + 16 * numbers.count
        })
    }
}
