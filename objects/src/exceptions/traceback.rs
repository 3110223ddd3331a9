//! Tracebacks.

use crate::prelude::*;

/// One frame that an exception passed through, and a link to the next one in.
#[derive(Trace)]
#[class(name = "traceback")]
pub struct Traceback {
    pub next: Slot,
    pub frame: Value,
    /// `tb_lasti`: twice the instruction's index.
    pub offset: i32,
    /// Negative if the instruction has no line.
    pub line: i32,
}
