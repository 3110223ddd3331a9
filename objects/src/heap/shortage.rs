//! What a thread does when the system has run out of memory, and the process is using its emergency reserve.
//!
//! | [`Level`] | An allocation that can fail | One that cannot |
//! |---|---|---|
//! | `Drawn` | fails once the thread has taken its [`ALLOWANCE`] | raises at a poll, a little after that |
//! | `Low` | fails | likewise, with no allowance |
//! | `Critical` | fails | raises at every poll from then on, even in cleanup |
//!
//! Each `MemoryError` starts a new allowance, which gives the exception's handler room to work. So most programs get
//! the error from the operation that allocates, and none can use up the reserve by catching it. Freeing memory refills
//! the reserve.

use std::cell::Cell;

use pyweft_runtime::{Mask, Requests};
use pyweft_system::memory::{self as system, Level, level, replenish};

use super::collector::{self, Collection};
use crate::thread::{current, try_current};
use crate::{PyResult, Thread, memory_error};

const ALLOWANCE: usize = 1 << 20;
/// How many more bytes a thread may take before a poll raises. It is better for an allocation to raise, since a poll
/// may lie outside the `try` around that allocation.
const POLL_SLACK: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Shortage {
    /// The bytes that the thread has allocated since its last `MemoryError`, less those that it has freed.
    taken: Cell<usize>,
    /// How many `MemoryError`s the thread has raised since the reserve was last full.
    errors: Cell<usize>,
    /// The value of `errors` at which to collect garbage again. It doubles, since each collection may free nothing.
    next_collection: Cell<usize>,
    is_runaway: Cell<bool>,
    /// The thread is inside [`insisting`].
    insists: Cell<bool>,
}

impl Shortage {
    fn end(&self) {
        self.taken.set(0);
        self.errors.set(0);
        self.next_collection.set(0);
        self.is_runaway.set(false);
    }

    fn note_error(&self) {
        self.taken.set(0);
        self.errors.update(|errors| errors + 1);
    }

    #[inline]
    pub(super) fn note_freed(&self, bytes: usize) {
        self.taken.update(|taken| taken.saturating_sub(bytes));
    }
}

/// Gives the process its reserve, if it has none yet.
pub(crate) fn prepare() {
    system::set_aside();
    system::on_drawing(|bytes| try_current().into_iter().for_each(|thread| thread.note_drawn(bytes)));
}

/// Runs `body`, in which no small allocation fails. Use it where a failure cannot be reported.
pub fn insisting<R>(body: impl FnOnce() -> R) -> R {
    let insists = &current().overdraft.shortage.insists;
    let outer = insists.replace(true);
    let result = body();
    insists.set(outer);
    result
}

/// Whether memory is so short that optional work should be skipped, such as the rest of a very long traceback.
#[inline]
pub fn is_scarce() -> bool {
    level() != Level::Full && current().overdraft.shortage.taken.get() > POLL_SLACK
}

impl Thread {
    /// Whether an allocation that can fail may go ahead. If not, the caller raises `MemoryError`.
    #[inline]
    pub(crate) fn may_take(&self, bytes: usize) -> bool {
        level() == Level::Full || self.may_take_from_reserve(bytes)
    }

    pub(super) fn insists(&self) -> bool {
        self.overdraft.shortage.insists.get()
    }

    #[cold]
    fn may_take_from_reserve(&self, bytes: usize) -> bool {
        let shortage = &self.overdraft.shortage;
        let is_allowed = |level| level == Level::Drawn && shortage.taken.get().saturating_add(bytes) <= ALLOWANCE;
        if is_allowed(level()) || self.insists() || self.mask == Some(Mask::Release) {
            return true;
        }
        self.reclaim_returned_blocks();
        match replenish() {
            Level::Full => shortage.end(),
            level if is_allowed(level) => {}
            _ => {
                shortage.note_error();
                self.request(Requests::MEMORY);
                return false;
            }
        }
        true
    }

    #[inline]
    pub(super) fn note_taken(&self, bytes: usize) {
        if level() != Level::Full {
            self.note_drawn(bytes);
        } else {
            self.overdraft.shortage.end();
        }
    }

    #[cold]
    fn note_drawn(&self, bytes: usize) {
        self.overdraft.shortage.taken.update(|taken| taken.saturating_add(bytes));
        self.request(Requests::MEMORY);
    }

    /// Called at a poll during a shortage. Collects garbage, refills the reserve, and raises `MemoryError` if need be.
    pub(super) fn settle_shortage(&mut self) -> PyResult<()> {
        let shortage = &self.overdraft.shortage;
        if level() == Level::Drawn && shortage.taken.get() < ALLOWANCE / 2 {
            return Ok(());
        }
        if replenish() != Level::Full && shortage.errors.get() >= shortage.next_collection.get() {
            shortage.next_collection.set(2 * shortage.errors.get() + 1);
            self.attachment.drain();
            collector::collect(Collection::FullIfPrompt, self);
        }
        let (shortage, level) = (&self.overdraft.shortage, replenish());
        if level == Level::Full {
            shortage.end();
            return Ok(());
        }
        let is_over = shortage.taken.get()
            > match level {
                Level::Drawn => ALLOWANCE + POLL_SLACK,
                Level::Low => POLL_SLACK,
                _ => 0,
            };
        let is_runaway = level == Level::Critical && (is_over || shortage.is_runaway.get());
        shortage.is_runaway.set(is_runaway);
        if is_runaway {
            self.request(Requests::MEMORY);
        }
        if !(is_over || is_runaway) || self.mask(None).is_some_and(|mask| mask == Mask::Release || !is_runaway) {
            return Ok(());
        }
        shortage.note_error();
        if level == Level::Low {
            // No allocation raised within `POLL_SLACK`, so give no slack next time.
            shortage.taken.set(POLL_SLACK);
        }
        Err(memory_error())
    }
}
