//! Asking for memory beforehand, since the parser and the passes allocate infallibly.

use crate::MAX_DEPTH;
use crate::error::{Result, SyntaxError};

/// Less is not worth asking about: the process's reserve covers it.
const NEGLIGIBLE: usize = 256 << 10;

/// How much memory compiling may use.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub bytes: usize,
    /// Whether the process could allocate so many bytes now.
    pub can_allocate: fn(usize) -> bool,
    /// The same for a new stack.
    pub can_map: fn(usize) -> bool,
}

impl Default for Room {
    fn default() -> Self {
        Room { bytes: usize::MAX, can_allocate: |_| true, can_map: |_| true }
    }
}

impl Room {
    pub(crate) fn has(&self, bytes: usize) -> bool {
        bytes <= NEGLIGIBLE || (bytes <= self.bytes && (self.can_allocate)(bytes))
    }

    /// Fails unless `bytes` more can be had.
    pub fn check(&self, bytes: usize) -> Result<()> {
        if self.has(bytes) { Ok(()) } else { Err(SyntaxError::out_of_memory()) }
    }

    /// Runs `work` with stack enough for any pass over a tree of up to `depth` levels, and `extra` bytes.
    pub fn with_stack<T>(&self, depth: usize, extra: usize, work: impl FnOnce() -> T) -> Result<T> {
        let per_level = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
        let needed = (256 << 10) + depth.min(MAX_DEPTH) * per_level + extra;
        if stacker::remaining_stack().is_some_and(|remaining| remaining >= needed) {
            return Ok(work());
        }
        // The margin is for guard pages, and for what other threads take meanwhile.
        if (self.can_map)(needed + (2 << 20)) {
            Ok(stacker::grow(needed, work))
        } else {
            Err(SyntaxError::out_of_memory())
        }
    }
}
