//! The descriptor that a file or a socket holds.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use pyweft_objects::{Copied, Thread, Uncopyable};
use pyweft_system::descriptor::STDERR_FILENO;
use pyweft_system::{Errno, Result};

use super::Descriptors;

/// A descriptor, or -1. It is closed with its interpreter if no finaliser has run.
pub struct Held {
    number: AtomicI32,
    pub is_owned: AtomicBool,
    descriptors: OnceLock<Descriptors>,
}

impl Held {
    pub fn new(number: i32, t: &Thread) -> Held {
        let held = Held::default();
        held.set(number, t);
        held
    }

    /// For a copy of a template. Only a standard stream can be open.
    pub fn copy(&self, t: &Thread) -> Copied<Held> {
        let (number, is_owned) = (self.get(), self.is_owned.load(Relaxed));
        Uncopyable::when(number > STDERR_FILENO || (number >= 0 && is_owned), "it is open")?;
        let copy = Held::new(number, t);
        copy.is_owned.store(is_owned, Relaxed);
        Ok(copy)
    }

    /// The number that the program sees.
    #[inline]
    pub fn get(&self) -> i32 {
        self.number.load(Relaxed)
    }

    /// The number to give the system. The program may have closed it with `os.close`, and the host have it now.
    pub fn resolved(&self) -> i32 {
        self.descriptors.get().map_or(-1, |descriptors| descriptors.resolve(self.get()))
    }

    pub fn set(&self, number: i32, t: &Thread) {
        self.descriptors.get_or_init(|| Descriptors::of(t));
        self.number.store(number, Relaxed);
    }

    /// Gives up the descriptor without closing it.
    pub fn take(&self) -> i32 {
        self.number.swap(-1, Relaxed)
    }

    /// One that the host has lent stays open.
    pub fn close(&self) -> Result<()> {
        let number = self.take();
        match self.descriptors.get().filter(|_| number >= 0 && self.is_owned.load(Relaxed)) {
            Some(descriptors) if descriptors.check_owned(number) != Err(Errno::PERM) => descriptors.close(number),
            _ => Ok(()),
        }
    }
}

impl Default for Held {
    fn default() -> Self {
        Held { number: (-1).into(), is_owned: true.into(), descriptors: OnceLock::new() }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        _ = self.close();
    }
}
