//! The lock that a stream holds while it calls the stream beneath it.
//!
//! What can be served from a buffer needs only the buffer's own latch, provided that this lock is seen free under it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pyweft_objects::prelude::*;
use pyweft_runtime::Lock;

/// At exit the holder may be a daemon thread that will never let go.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);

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
            let deadline = t.world().is_finalizing().then(|| Instant::now() + PATIENCE_AT_EXIT);
            if !t.acquire(&self.0, deadline)? {
                let message = format!("a daemon thread was using {} when the interpreter stopped", stream.repr(t)?);
                return Err(Raised::new::<exceptions::PythonFinalizationError>(message));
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
