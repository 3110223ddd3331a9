//! Counts a compressor's memory and can refuse more, since its size is not known before it starts.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(super) struct Meter {
    used: AtomicUsize,
    limit: AtomicUsize,
    /// Says whether the machine could hold this many bytes more.
    admit: fn(usize) -> bool,
}

impl Meter {
    pub fn new(admit: fn(usize) -> bool) -> Meter {
        Meter { used: 0.into(), limit: usize::MAX.into(), admit }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn allow(&self, more: usize) {
        self.limit.store(self.used().saturating_add(more), Relaxed);
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.used().saturating_add(bytes) <= self.limit.load(Relaxed) && (self.admit)(bytes)
    }

    pub fn add(&self, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    pub fn remove(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}
