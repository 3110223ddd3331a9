//! Resizing a mapping, and the size of its pages.

use std::ptr::{self, NonNull};

use crate::{Errno, Result};

/// The flags that choose a mapping's address, or let it grow by itself. `MAP_32BIT` would also put it where a number
/// that is given to `ioctl` could reach it.
pub(crate) const PLACING_FLAGS: i32 = libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE | libc::MAP_GROWSDOWN | MAP_32BIT;
const MAP_32BIT: i32 = 0x40;

pub(crate) const CAN_REMAP: bool = true;

/// Gives the new address.
///
/// # Safety
/// The pages must be one whole mapping, to which nothing refers.
pub(crate) unsafe fn remap(start: NonNull<u8>, length: usize, new_length: usize) -> Result<NonNull<u8>> {
    // SAFETY: the caller's promise.
    let moved = unsafe { libc::mremap(start.as_ptr().cast(), length, new_length, libc::MREMAP_MAYMOVE) };
    NonNull::new(moved.cast()).filter(|_| moved != libc::MAP_FAILED).ok_or_else(Errno::last)
}

/// Asks for some memory to be backed by huge pages. It is only advice.
pub fn prefer_huge_pages(address: usize, length: usize) {
    // SAFETY: the advice changes no contents, and only fails if the addresses are not mapped.
    unsafe { libc::madvise(ptr::without_provenance_mut(address), length, libc::MADV_HUGEPAGE) };
}
