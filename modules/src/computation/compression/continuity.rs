//! A compressor or decompressor that is stopped halfway has lost output, so it must not go on as if it had not.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;

#[derive(Default, Trace)]
pub(crate) struct Continuity {
    is_broken: AtomicBool,
}

impl Continuity {
    /// Runs one operation of the stream. If an interrupt or `MemoryError` ends it, every later one fails.
    pub fn keep<R>(&self, operation: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
        if self.is_broken.load(Relaxed) {
            return Err(Raised::new::<exceptions::OSError>("the stream lost data when an earlier call was stopped"));
        }
        operation().inspect_err(|raised| {
            if raised.exception().is_interrupt() || raised.is::<exceptions::MemoryError>() {
                self.is_broken.store(true, Relaxed);
            }
        })
    }
}
