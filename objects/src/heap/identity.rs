//! `id()` and the hashes of objects that equal only themselves: addresses, or numbers that repeat from run to run.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::object::marks;
use crate::Value;
use crate::thread::{World, current};

/// Set in an interpreter that numbers its objects in the order in which they are asked about.
pub(crate) type Identities = OnceLock<Mutex<Numbers>>;

#[derive(Default)]
pub(crate) struct Numbers {
    by_address: foldhash::HashMap<usize, usize>,
    count: usize,
}

impl World {
    /// Makes identities independent of addresses. It must come before any is asked for.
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
        // Without the mark, an entry is that of a dead object which had the same address.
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
