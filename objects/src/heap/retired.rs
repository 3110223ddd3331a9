//! Memory that other threads may still be reading, and that is freed after an epoch.

use super::Buffer;
use super::object::DeadObjects;
use crate::thread::current;

/// The memory that one batch has retired. The runtime drops it on an attached thread, once its epoch has passed.
#[derive(Default)]
pub struct Retired {
    buffers: Vec<Buffer>,
    pub(super) objects: DeadObjects,
}

impl Retired {
    pub(super) fn add_buffer(buffer: Buffer, size: usize) {
        current().attachment.retire(size, |retired| match retired.buffers.try_reserve(1) {
            Ok(()) => retired.buffers.push(buffer),
            // If there is no memory to record the buffer, it leaks, which is safe.
            Err(_) => std::mem::forget(buffer),
        });
    }
}
