//! What macOS cannot do with a mapping.

use std::ptr::NonNull;

use crate::{Errno, Result};

/// The flags that choose a mapping's address. `MAP_32BIT` would also put it where a number that is given to `ioctl`
/// could reach it.
pub(crate) const PLACING_FLAGS: i32 = libc::MAP_FIXED | MAP_32BIT;
const MAP_32BIT: i32 = 0x8000;

pub(crate) const CAN_REMAP: bool = false;

/// # Safety
/// It has the signature of Linux's, but does nothing.
pub(crate) unsafe fn remap(_start: NonNull<u8>, _length: usize, _new_length: usize) -> Result<NonNull<u8>> {
    Err(Errno::NOSYS)
}

/// macOS takes no such advice.
pub fn prefer_huge_pages(_address: usize, _length: usize) {}
