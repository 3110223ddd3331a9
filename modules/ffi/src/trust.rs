//! Libraries and memory, at the handles and addresses that a program gives.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use pyweft_system::library::{self, Loaded};
use pyweft_system::mapping::Mapping;

/// Proof that the host lets its program crash the process.
///
/// Invariant: the program answers for every address, handle and signature that is used with it.
#[derive(Clone, Copy)]
pub struct Trust(());

impl Trust {
    /// Only for the one function that has just passed the gate for raw memory.
    pub fn after_gate() -> Trust {
        Trust(())
    }

    pub fn open_library(self, name: Option<&CStr>, mode: i32) -> Loaded<usize> {
        // SAFETY: the program answers for the library.
        unsafe { library::open(name, mode) }
    }

    pub fn find_symbol(self, handle: usize, name: &CStr) -> Loaded<usize> {
        // SAFETY: the program answers for the handle.
        unsafe { library::find_symbol(handle, name) }
    }

    pub fn close_library(self, handle: usize) -> Loaded<()> {
        // SAFETY: the program answers for the handle, and for not using the library again.
        unsafe { library::close(handle) }
    }

    pub fn read<R>(self, address: NonZeroUsize, size: usize, read: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the program answers for the bytes.
        read(unsafe { std::slice::from_raw_parts(pointer(address).as_ptr(), size) })
    }

    pub fn write(self, address: NonZeroUsize, bytes: &[u8]) {
        // SAFETY: the program answers for the destination, which may overlap the source.
        unsafe { pointer(address).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// The bytes before the terminator of a string of `char`, or of four-byte `wchar_t`.
    pub fn string_size(self, address: NonZeroUsize, is_wide: bool) -> usize {
        let (start, mut size) = (pointer(address), 0);
        // SAFETY: the program answers for there being a terminated string at the address.
        unsafe {
            if !is_wide {
                return CStr::from_ptr(start.as_ptr().cast()).count_bytes();
            }
            while start.add(size).cast::<u32>().read_unaligned() != 0 {
                size += 4;
            }
        }
        size
    }

    /// The bytes, as the storage of a buffer.
    pub fn borrow(self, address: NonZeroUsize, size: usize) -> Mapping {
        // SAFETY: the program answers for the bytes, for as long as it uses the buffer.
        unsafe { Mapping::borrowed(pointer(address), size) }
    }
}

fn pointer(address: NonZeroUsize) -> NonNull<u8> {
    NonNull::with_exposed_provenance(address)
}
