//! Reading and writing at addresses that a program gives.

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use pyweft_system::mapping::Mapping;

use crate::Trust;

fn pointer(address: NonZeroUsize) -> NonNull<u8> {
    NonNull::with_exposed_provenance(address)
}

impl Trust {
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
