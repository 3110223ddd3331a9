//! What the functions that replace SQLite's own have in common: their ways to fail, and their polls.

use std::ffi::{CStr, c_int};

use crate::raw::with_current;
use crate::{ffi, hooks};

/// About how many bytes a function may look at between polls.
const POLL_INTERVAL: usize = 1 << 16;

/// Why a function gives no value.
pub(crate) enum Stop {
    Null,
    Code(c_int),
    Message(&'static CStr),
}

pub(crate) type Outcome<T = ()> = std::result::Result<T, Stop>;

/// Lets an interrupt end a long loop.
#[derive(Default)]
pub(crate) struct Meter(usize);

impl Meter {
    #[inline]
    pub fn spend(&mut self, work: usize) -> Outcome {
        self.0 += work;
        if self.0 < POLL_INTERVAL {
            return Ok(());
        }
        self.0 = 0;
        match with_current(|call| call.connection().is_interrupted() || hooks::wants_to_stop(call)) {
            Some(true) => Err(Stop::Code(ffi::SQLITE_INTERRUPT)),
            _ => Ok(()),
        }
    }
}
