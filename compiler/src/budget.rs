//! Counts the memory and the work of one compilation, so that whoever asked for it can refuse more of either.
//!
//! The parser and the passes allocate infallibly. So each counts what it is about to build, and stops when refused.

use std::cell::Cell;

use crate::MAX_DEPTH;
use crate::error::{ErrorKind, Result, SyntaxError};

/// Less is not worth asking about: the process's reserve covers it.
const NEGLIGIBLE: usize = 256 << 10;
/// How many tokens or nodes go by between two looks at the supervisor.
const STEPS_PER_LOOK: u32 = 1024;
/// The allocator's header and rounding.
pub(crate) const PER_BLOCK: usize = 24;

/// Whoever a compilation runs for.
pub trait Supervisor {
    /// Whether it may have `bytes` more, until it ends.
    fn grant(&self, bytes: usize) -> bool;
    /// Whether the process could map a stack of `bytes`.
    fn can_map(&self, bytes: usize) -> bool;
    fn wants_to_stop(&self) -> bool;
}

#[derive(Default)]
pub struct Budget<'a> {
    supervisor: Option<&'a dyn Supervisor>,
    used: Cell<usize>,
    /// It never falls, since the allocator keeps what one pass frees for the next.
    granted: Cell<usize>,
    steps: Cell<u32>,
    /// Once refused, it stays refused. So code that cannot pass the error on may drop it.
    refusal: Cell<Option<ErrorKind>>,
}

impl<'a> Budget<'a> {
    pub fn new(supervisor: &'a dyn Supervisor) -> Budget<'a> {
        Budget { supervisor: Some(supervisor), ..Budget::default() }
    }

    /// Counts one small piece of work.
    #[inline]
    pub(crate) fn step(&self) -> Result<()> {
        self.take(0)
    }

    /// Counts one small piece of work that needs `bytes`.
    #[inline]
    pub fn take(&self, bytes: usize) -> Result<()> {
        self.note(bytes);
        self.steps.update(|steps| steps + 1);
        if self.steps.get() < STEPS_PER_LOOK && self.shortfall() == 0 { Ok(()) } else { self.check() }
    }

    /// Counts `bytes` for code that cannot fail. The next step asks for them.
    #[inline]
    pub(crate) fn note(&self, bytes: usize) {
        self.used.update(|used| used.saturating_add(bytes));
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.used.update(|used| used.saturating_sub(bytes));
    }

    pub(crate) fn used(&self) -> usize {
        self.used.get()
    }

    #[inline]
    fn shortfall(&self) -> usize {
        self.used.get().saturating_sub(NEGLIGIBLE + self.granted.get())
    }

    fn obtain(&self) -> bool {
        let needed = self.shortfall();
        let ask = |bytes: &usize| *bytes == 0 || self.supervisor.is_none_or(|it| it.grant(*bytes));
        // A little extra spares the following steps from asking.
        let amounts = [needed.max(self.granted.get() / 16).max(NEGLIGIBLE), needed];
        needed == 0 || amounts.into_iter().find(ask).map(|bytes| self.granted.update(|sum| sum + bytes)).is_some()
    }

    /// Fails if the supervisor refuses what has been counted, wants to stop, or has done either before.
    #[cold]
    pub(crate) fn check(&self) -> Result<()> {
        let kind = match self.refusal.get() {
            Some(kind) => kind,
            None if self.steps.take() >= STEPS_PER_LOOK && self.supervisor.is_some_and(Supervisor::wants_to_stop) => {
                ErrorKind::Stopped
            }
            None if !self.obtain() => ErrorKind::OutOfMemory,
            None => return Ok(()),
        };
        self.refusal.set(Some(kind));
        self.steps.set(STEPS_PER_LOOK);
        Err(SyntaxError::refused(kind))
    }

    /// Whether the supervisor has stopped the work, whose outcome then means nothing.
    pub fn was_stopped(&self) -> bool {
        self.refusal.get() == Some(ErrorKind::Stopped)
    }

    /// A refusal takes the place of the outcome, since work that went on without something may have gone wrong.
    pub(crate) fn conclude<T>(&self, outcome: Result<T>) -> Result<T> {
        self.refusal.get().map_or(outcome, |kind| Err(SyntaxError::refused(kind)))
    }

    /// Runs `work` with stack enough for any pass over a tree of up to `depth` levels, and `extra` bytes.
    pub fn with_stack<T>(&self, depth: usize, extra: usize, work: impl FnOnce() -> T) -> Result<T> {
        let per_level = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
        let needed = (256 << 10) + depth.min(MAX_DEPTH) * per_level + extra;
        if stacker::remaining_stack().is_some_and(|remaining| remaining >= needed) {
            return Ok(work());
        }
        // The margin is for guard pages, and for what other threads take meanwhile.
        if self.supervisor.is_none_or(|it| it.can_map(needed + (2 << 20))) {
            Ok(stacker::grow(needed, work))
        } else {
            Err(SyntaxError::refused(ErrorKind::OutOfMemory))
        }
    }
}
