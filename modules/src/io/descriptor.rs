//! What files and sockets do with their descriptors.

use std::io::{IoSlice, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use pyweft_system::posix as system;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{ReadWriteFlags, pwritev2};

use crate::posix::Descriptor;

impl Descriptor {
    pub fn is_blocking(self) -> Result<bool> {
        Ok(!fcntl_getfl(self)?.contains(OFlags::NONBLOCK))
    }

    pub fn set_blocking(self, is_blocking: bool) -> Result<()> {
        let mut flags = fcntl_getfl(self)?;
        flags.set(OFlags::NONBLOCK, !is_blocking);
        Ok(fcntl_setfl(self, flags)?)
    }

    pub fn seek(self, offset: i64, whence: i32) -> Result<i64> {
        Ok(system::check(system::lseek(self.0, offset, whence))?)
    }

    /// Appends at most `size` bytes, for which `into` has room.
    pub fn read(self, into: &mut Vec<u8>, size: usize) -> Result<usize> {
        let start = into.len();
        if size > 0 && into.capacity() - start == size {
            return Ok(rustix::io::read(self, rustix::buffer::spare_capacity(into))?);
        }
        into.resize(start + size, 0);
        let count = rustix::io::read(self, &mut into[start..]);
        into.truncate(start + count.unwrap_or(0));
        Ok(count?)
    }

    /// Writes what fits now, even to a blocking descriptor. Not every kind of file supports it.
    pub fn write_without_waiting(self, bytes: &[u8]) -> Result<usize> {
        const AT_CURRENT_POSITION: u64 = u64::MAX;
        Ok(pwritev2(self, &[IoSlice::new(bytes)], AT_CURRENT_POSITION, ReadWriteFlags::NOWAIT)?)
    }

    pub fn close(self) -> Result<()> {
        Ok(system::check(system::close(self.0)).map(drop)?)
    }
}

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
        if number >= 0 && self.is_owned.load(Relaxed) { Descriptor(number).close() } else { Ok(()) }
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
