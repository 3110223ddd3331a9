//! The lock that a stream holds while it calls the stream beneath it.
//!
//! What can be served from a buffer needs only the buffer's own latch, provided that this lock is seen free under it.

use std::sync::Arc;

use pyweft_objects::prelude::*;
use pyweft_runtime::Lock;

#[derive(Default)]
pub struct StreamLock(Arc<Lock>);

pub struct Holding<'a>(&'a Lock);

impl StreamLock {
    #[inline]
    pub fn is_free(&self) -> bool {
        !self.0.is_locked()
    }

    pub fn hold(&self, stream: &Value, t: &mut Thread) -> PyResult<Holding<'_>> {
        let id = t.attachment.state().id();
        if !self.0.try_acquire(id) {
            if self.0.holder() == Some(id) {
                return Err(runtime_error(format!("reentrant call inside {}", stream.repr(t)?)));
            }
            // At exit the holder is a daemon thread that will never run again, and so is any waiter that inherits the lock.
            while t.world().is_finalizing() && self.0.release() && !self.0.try_acquire(id) {}
            if self.0.holder() != Some(id) {
                t.acquire(&self.0, None)?;
            }
        }
        Ok(Holding(&self.0))
    }
}

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        self.0.release();
    }
}
