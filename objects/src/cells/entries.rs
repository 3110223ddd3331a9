//! The slots of a set's hash table, in the interpreter's own heap.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::prelude::*;
use crate::{Buffer, Copier, Tracer};

#[derive(Clone, Trace)]
pub(crate) struct Entry {
    pub key: Option<Value>,
    pub hash: i64,
}

/// Invariant: it owns `len` entries at `start`, which `Buffer` allocated unless there are none.
pub(crate) struct Entries {
    start: NonNull<Entry>,
    len: usize,
}

impl Entries {
    /// So many entries with no key and a hash of zero. There must be at least one.
    #[inline]
    pub fn new(len: usize) -> PyResult<Entries> {
        let size = len.checked_mul(size_of::<Entry>()).filter(|size| *size > 0).ok_or_else(memory_error)?;
        Ok(Entries { start: Buffer::allocate_zeroed(size)?.cast(), len })
    }
}

impl Default for Entries {
    #[inline]
    fn default() -> Entries {
        Entries { start: NonNull::dangling(), len: 0 }
    }
}

impl Deref for Entries {
    type Target = [Entry];

    #[inline(always)]
    fn deref(&self) -> &[Entry] {
        // SAFETY: the type's invariant, and zeroes are a valid entry.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Entries {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Entry] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Entries {
    #[inline]
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: the type's invariant, and nothing uses the entries again.
            unsafe {
                std::ptr::drop_in_place::<[Entry]>(&raw mut **self);
                drop(Buffer::from_parts(self.start.cast(), self.len * size_of::<Entry>()));
            }
        }
    }
}

// SAFETY: it owns its entries, which change only through `&mut`.
unsafe impl Trace for Entries {
    const HOLDS_VALUES: bool = true;

    #[inline]
    fn trace(&self, tracer: &mut Tracer<'_>) {
        (**self).trace(tracer);
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Entries> {
        if self.is_empty() {
            return Ok(Entries::default());
        }
        let mut copy = Entries { start: Buffer::insist(size_of_val(&**self)).cast(), len: self.len };
        for (place, entry) in copy.iter_mut().zip(self.iter()) {
            *place = entry.copy_with(copier)?;
        }
        Ok(copy)
    }
}
