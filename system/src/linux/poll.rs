//! `poll` with a timeout that is finer than a millisecond.

use std::ptr;
use std::time::Duration;

use crate::Result;
use crate::error::check;
use crate::poll::Watch;
use crate::time::timespec;

/// Blocks until a descriptor has an event, which gives true, or until `timeout` has passed.
pub fn poll(watches: &mut [Watch], timeout: Option<Duration>) -> Result<bool> {
    let timeout = timeout.map(timespec);
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: a `Watch` is a `pollfd`, the pointer and the length are one slice's, and the timeout is null or alive.
    let ready = unsafe { libc::ppoll(watches.as_mut_ptr().cast(), watches.len() as _, timeout, ptr::null()) };
    check(ready).map(|ready| ready > 0)
}
