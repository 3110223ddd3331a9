//! Memory that other threads may still be reading, and that is freed after an epoch.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::object::{self, Header, marks};
use super::{Buffer, pages};
use crate::thread::current;

/// The memory that one batch has retired. Only an attached thread may drop it, which frees the memory.
pub struct Retired {
    buffers: Vec<Buffer>,
    /// The blocks of dead objects, linked through their class pointers so that freeing takes no memory.
    objects: *mut Header,
}

// SAFETY: any attached thread of the interpreter may free a block.
unsafe impl Send for Retired {}

impl Default for Retired {
    fn default() -> Retired {
        Retired { buffers: Vec::new(), objects: ptr::null_mut() }
    }
}

impl Retired {
    pub(super) fn add_buffer(buffer: Buffer, size: usize) {
        current().attachment.retire(size, |retired| match retired.buffers.try_reserve(1) {
            Ok(()) => retired.buffers.push(buffer),
            // If there is no memory to record the buffer, it leaks, which is safe.
            Err(_) => std::mem::forget(buffer),
        });
    }

    /// # Safety
    /// The object's contents must have been dropped, and nothing but its count and marks may be read again.
    pub(super) unsafe fn add_object(header: *mut Header) {
        // SAFETY: the block is still allocated.
        let dead = unsafe { &*header };
        let size = if dead.has(marks::LARGE) { pages::large_size(dead) } else { 0 };
        current().attachment.retire(size, |retired| {
            dead.class.store(std::mem::replace(&mut retired.objects, header).cast(), Relaxed);
        });
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        while !self.objects.is_null() {
            // SAFETY: `add_object` linked these blocks, and the runtime drops a batch only after its epoch has passed.
            unsafe {
                let next = (*self.objects).class.load(Relaxed).cast();
                object::free_now(std::mem::replace(&mut self.objects, next));
            }
        }
    }
}
