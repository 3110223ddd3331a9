//! Lets long copies be interrupted where no poll is possible: under a lock, or in code that has no `&mut Thread`.
//!
//! Such a copy calls [`pace`] as it goes. If an interrupt can be delivered, `pace` saves it on the thread and fails
//! with `MemoryError`, which every caller already handles. [`Thread::in_steps`], further up the stack, then raises the
//! saved interrupt instead. So no lock is released halfway, and a copy of a shared container stays atomic.

use pyweft_runtime::{Delivery, Requests};

use super::{Python, current, try_current};
use crate::prelude::*;

/// About a millisecond's work, even on fresh pages.
pub const ITEMS_PER_STEP: usize = 1 << 13;
pub const BYTES_PER_STEP: usize = 1 << 17;
/// The value of `Thread::stepping_depth` when copies may not be interrupted.
pub(super) const NOT_STEPPING: usize = usize::MAX;

/// What [`Thread::in_steps`] raises in place of its result.
pub(super) enum SavedError {
    Interrupt(Delivery<Python>),
    OutOfMemory,
}

/// Schedules a `MemoryError`, for code that could not allocate, cannot return an error, and continues with less, such
/// as a shortened string.
///
/// The error replaces the native function's result or the next exception, or else is raised at the next poll.
#[cold]
pub fn fail_later() {
    if let Some(thread) = try_current() {
        thread.saved_error.set(thread.saved_error.take().or_else(|| Some(Box::new(SavedError::OutOfMemory))));
        thread.request(Requests::MEMORY);
    }
}

/// Checks for an interrupt every `ITEMS_PER_STEP` items. Call it for each item of a loop that can raise `MemoryError`.
#[inline(always)]
pub fn pace(index: usize) -> PyResult<()> {
    if index % ITEMS_PER_STEP == ITEMS_PER_STEP - 1 { between_steps() } else { Ok(()) }
}

#[cold]
pub fn between_steps() -> PyResult<()> {
    let thread = current();
    if thread.stepping_depth.get() != thread.attachment.depth() {
        return Ok(());
    }
    let taken = thread.saved_error.take();
    let interrupt = || thread.attachment.take_interrupt_under(&|scope| thread.mask(scope));
    let taken = taken.or_else(|| interrupt().map(|delivery| Box::new(SavedError::Interrupt(delivery))));
    let result = if taken.is_some() { Err(memory_error()) } else { Ok(()) };
    thread.saved_error.set(taken);
    result
}

impl Thread {
    /// Makes the long copies in `body` delivery points, but not those in Python code that `body` calls. This ends if
    /// `body` waits or detaches, since an interrupt would then lose data that it has received from outside.
    #[inline(always)]
    pub fn in_steps<R>(&mut self, body: impl FnOnce(&mut Thread) -> PyResult<R>) -> PyResult<R> {
        let outer = self.stepping_depth.replace(self.attachment.depth());
        let result = body(self);
        if self.stepping_depth.get() != NOT_STEPPING {
            self.stepping_depth.set(outer);
        }
        if self.saved_error.get_mut().is_some() { Err(self.raise_saved_error()) } else { result }
    }

    #[cold]
    fn raise_saved_error(&mut self) -> Raised {
        match self.saved_error.take().map(|taken| *taken) {
            Some(SavedError::Interrupt(delivery)) => self.deliver(delivery),
            _ => memory_error(),
        }
    }

    /// Takes the error that [`fail_later`] scheduled. If this returns true, the caller must raise `MemoryError`.
    #[inline]
    pub(crate) fn take_late_failure(&self) -> bool {
        let mut taken = self.saved_error.take();
        let has_failed = taken.take_if(|taken| matches!(**taken, SavedError::OutOfMemory)).is_some();
        self.saved_error.set(taken);
        has_failed
    }
}
