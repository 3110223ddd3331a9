//! The state of a stream, which one call at a time may use, across polls and while detached.

use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_runtime::Lock;

pub fn lost_data() -> Raised {
    Raised::new::<exceptions::OSError>("the stream lost data when an earlier call was stopped")
}

pub struct Exclusive<T> {
    /// Held for a whole call. A wait for it can be interrupted.
    turn: Arc<Lock>,
    /// Taken only with `turn`, so nobody waits for it. The flag says that a call was stopped halfway.
    state: Mutex<(T, bool)>,
}

impl<T> Exclusive<T> {
    pub fn new(state: T) -> Self {
        Exclusive { turn: Arc::default(), state: Mutex::new((state, false)) }
    }

    /// Runs one operation of the stream. If an interrupt or `MemoryError` ends it, output has been lost, so every later
    /// operation fails.
    pub fn operate<R>(&self, t: &mut Thread, body: impl FnOnce(&mut T, &mut Thread) -> PyResult<R>) -> PyResult<R> {
        // The holder may be this thread, under a signal handler. At exit it is a daemon that will never run again.
        if self.turn.holder().is_some_and(|id| id == t.attachment.state().id() || t.world().is_finalizing()) {
            return Err(runtime_error("the stream is in use by a call that has not returned"));
        }
        t.acquire(&self.turn, None)?;
        let result = match &mut *self.state.lock() {
            (_, true) => Err(lost_data()),
            (state, is_broken) => body(state, t).inspect_err(|raised| {
                *is_broken = raised.exception().is_interrupt() || raised.is::<exceptions::MemoryError>();
            }),
        };
        t.release(&self.turn);
        result
    }

    /// Runs something that loses no data if it fails.
    pub fn inspect<R>(&self, t: &mut Thread, body: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<R> {
        self.operate(t, |state, _| Ok(body(state)))?
    }
}
