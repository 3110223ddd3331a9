//! The descriptor that a file or a socket holds.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use pyweft_system::{Result, descriptor};

/// A descriptor, or -1. It is closed with its interpreter if no finaliser has run.
pub struct Held {
    number: AtomicI32,
    pub(super) is_owned: AtomicBool,
}

impl Held {
    pub fn new(number: i32) -> Held {
        Held { number: number.into(), is_owned: true.into() }
    }

    #[inline]
    pub fn get(&self) -> i32 {
        self.number.load(Relaxed)
    }

    pub fn replace(&self, number: i32) -> i32 {
        self.number.swap(number, Relaxed)
    }

    pub fn close(&self) -> Result<()> {
        let number = self.replace(-1);
        if number >= 0 && self.is_owned.load(Relaxed) { descriptor::close(number) } else { Ok(()) }
    }
}

impl Default for Held {
    fn default() -> Self {
        Held::new(-1)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        _ = self.close();
    }
}
