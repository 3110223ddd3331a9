//! A try-lock for state that stays in use while Python code runs, such as a generator's frame.
//!
//! A thread that finds the claim taken fails at once. The exception is a brief *inspection*: other threads wait for
//! that to end, so they never notice it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::atomic::AtomicU8;
use crate::sync::yield_now;

const INSPECTED: u8 = 0x80;

/// A state number below `INSPECTED`. The user of the claim defines what each number means.
pub struct Claim(AtomicU8);

impl Claim {
    pub fn new(state: u8) -> Claim {
        Claim(AtomicU8::new(state))
    }

    #[inline(always)]
    pub fn state(&self) -> u8 {
        self.0.load(Acquire) & !INSPECTED
    }

    /// Moves from the state `free`, which the caller has just seen, to `taken`. Returns false if another thread has
    /// taken the claim or is inspecting it.
    #[inline(always)]
    pub fn try_take(&self, free: u8, taken: u8, is_shared: bool) -> bool {
        if !is_shared {
            self.0.store(taken, Relaxed);
            return true;
        }
        self.0.compare_exchange(free, taken, Acquire, Relaxed).is_ok()
    }

    /// Like `try_take`, but waits for an inspection to end.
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

    /// Releases the claim, and makes this thread's writes visible to the next thread that takes it.
    #[inline(always)]
    pub fn release(&self, state: u8) {
        self.0.store(state, Release);
    }

    /// Takes the claim for an inspection, which must neither poll nor block, and must end with `release(free)`.
    pub fn inspect(&self, free: u8) -> bool {
        self.take(free, free | INSPECTED, true)
    }
}
