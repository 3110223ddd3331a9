//! Lets long copies be interrupted where no poll is possible: under a lock, or in code that has no thread at hand.
//!
//! Between its steps such a copy asks [`pace`]. If an interrupt can be delivered, that puts it aside and fails as if memory
//! had run out, which every caller is ready for. [`Thread::in_steps`], further up, then raises the interrupt instead.
//! So no lock is let go halfway, and a copy of a shared container stays atomic.

use pyweft_runtime::{Delivery, Requests};

use super::{Python, current, try_current};
use crate::prelude::*;

/// About a millisecond's work, even on fresh pages.
pub const ITEMS_PER_STEP: usize = 1 << 13;
pub const BYTES_PER_STEP: usize = 1 << 17;
/// In place of a depth of frames.
pub(super) const NOT_STEPPING: usize = usize::MAX;

/// What [`Thread::in_steps`] raises in place of its result.
pub(super) enum PutAside {
    Interrupt(Delivery<Python>),
    OutOfMemory,
}

/// For code that could not allocate, cannot say so, and goes on with less, such as a shortened text.
///
/// `MemoryError` takes the place of the native function's result or of the next exception, or else comes at the next poll.
#[cold]
pub fn fail_later() {
    if let Some(thread) = try_current() {
        thread.put_aside.set(thread.put_aside.take().or_else(|| Some(Box::new(PutAside::OutOfMemory))));
        thread.request(Requests::MEMORY);
    }
}

/// Call it for each item of a loop that may fail for want of memory.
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
    let taken = thread.put_aside.take();
    let interrupt = || thread.attachment.take_interrupt_under(&|scope| thread.mask(scope));
    let taken = taken.or_else(|| interrupt().map(|delivery| Box::new(PutAside::Interrupt(delivery))));
    let result = if taken.is_some() { Err(memory_error()) } else { Ok(()) };
    thread.put_aside.set(taken);
    result
}

impl Thread {
    /// Makes the long copies in `body` delivery points, but not those of Python code that it calls.
    /// That ends once it has waited or detached, since what it has had from outside must not be lost.
    #[inline(always)]
    pub fn in_steps<R>(&mut self, body: impl FnOnce(&mut Thread) -> PyResult<R>) -> PyResult<R> {
        let outer = self.stepping_depth.replace(self.attachment.depth());
        let result = body(self);
        if self.stepping_depth.get() != NOT_STEPPING {
            self.stepping_depth.set(outer);
        }
        if self.put_aside.get_mut().is_some() { Err(self.deliver_put_aside()) } else { result }
    }

    #[cold]
    fn deliver_put_aside(&mut self) -> Raised {
        match self.put_aside.take().map(|taken| *taken) {
            Some(PutAside::Interrupt(delivery)) => self.deliver(delivery),
            _ => memory_error(),
        }
    }

    /// Whether [`fail_later`] has been called. If so, the caller raises the error.
    #[inline]
    pub(crate) fn take_late_failure(&self) -> bool {
        let mut taken = self.put_aside.take();
        let has_failed = taken.take_if(|taken| matches!(**taken, PutAside::OutOfMemory)).is_some();
        self.put_aside.set(taken);
        has_failed
    }
}
