//! Lets long copies be interrupted where no poll is possible: under a lock, or in code that has no thread at hand.
//!
//! Between its steps such a copy asks [`pace`]. If an interrupt can be delivered, that puts it aside and fails as if memory
//! had run out, which every caller is ready for. [`Thread::in_steps`], further up, then raises the interrupt instead.
//! So no lock is let go halfway, and a copy of a shared container stays atomic.

use super::current;
use crate::prelude::*;

/// About a millisecond's work, even on fresh pages.
pub const ITEMS_PER_STEP: usize = 1 << 13;
pub const BYTES_PER_STEP: usize = 1 << 17;
/// In place of a depth of frames.
pub(super) const NOT_STEPPING: usize = usize::MAX;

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
    let taken = taken.or_else(|| thread.attachment.take_interrupt_under(&|scope| thread.mask(scope)).map(Box::new));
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
        self.put_aside.take().map_or_else(memory_error, |delivery| self.deliver(*delivery))
    }
}
