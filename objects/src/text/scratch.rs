//! Buffers for building short texts, which each OS thread reuses to spare the system allocator.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

const FIRST_CAPACITY: usize = 248;
const LARGEST_KEPT: usize = 4096;
const MOST_KEPT: usize = 6;

std::thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A `Vec<u8>` that goes back to its thread when it is dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scratch(Vec<u8>);

impl Scratch {
    /// An empty buffer with some room.
    #[inline]
    pub fn new() -> Scratch {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        Scratch(spare.unwrap_or_else(|| Vec::with_capacity(FIRST_CAPACITY)))
    }

    pub fn into_vec(mut self) -> Vec<u8> {
        std::mem::take(&mut self.0)
    }
}

impl From<Vec<u8>> for Scratch {
    fn from(bytes: Vec<u8>) -> Scratch {
        Scratch(bytes)
    }
}

impl Deref for Scratch {
    type Target = Vec<u8>;

    #[inline(always)]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Scratch {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if (FIRST_CAPACITY..=LARGEST_KEPT).contains(&self.0.capacity()) {
            self.0.clear();
            _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MOST_KEPT {
                    spare.push(std::mem::take(&mut self.0));
                }
            });
        }
    }
}
