//! The right to use state that no lock guards, such as a generator's frame, for as long as it takes to run it.
//!
//! Whoever finds it taken fails at once. An inspection borrows it for a moment without that showing: others wait.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::atomic::AtomicU8;
use crate::sync::yield_now;

const INSPECTED: u8 = 0x80;

/// A state below `INSPECTED`, whose meanings are the user's.
pub struct Claim(AtomicU8);

impl Claim {
    pub fn new(state: u8) -> Claim {
        Claim(AtomicU8::new(state))
    }

    #[inline(always)]
    pub fn state(&self) -> u8 {
        self.0.load(Acquire) & !INSPECTED
    }

    /// Moves from the state `free`, which the caller has just seen, to `taken`. Says no if another thread has it or inspects it.
    #[inline(always)]
    pub fn try_take(&self, free: u8, taken: u8, is_shared: bool) -> bool {
        if !is_shared {
            self.0.store(taken, Relaxed);
            return true;
        }
        self.0.compare_exchange(free, taken, Acquire, Relaxed).is_ok()
    }

    /// As `try_take`, but waits for an inspection to end.
    #[inline(always)]
    pub fn take(&self, free: u8, taken: u8, is_shared: bool) -> bool {
        self.try_take(free, taken, is_shared) || self.take_after_inspection(free, taken)
    }

    #[cold]
    fn take_after_inspection(&self, free: u8, taken: u8) -> bool {
        while self.0.load(Relaxed) & !INSPECTED == free {
            yield_now();
            if self.try_take(free, taken, true) {
                return true;
            }
        }
        false
    }

    /// Lets go, and shows the next claimant all that this one wrote.
    #[inline(always)]
    pub fn release(&self, state: u8) {
        self.0.store(state, Release);
    }

    /// Takes it for an inspection, which must neither poll nor block, and ends with `release(free)`.
    pub fn inspect(&self, free: u8) -> bool {
        self.take(free, free | INSPECTED, true)
    }
}
