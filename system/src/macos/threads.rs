//! Threads' numbers, names and stacks, and sleeping on a word.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use libc::{OS_CLOCK_MACH_ABSOLUTE_TIME, OS_SYNC_WAIT_ON_ADDRESS_NONE, OS_SYNC_WAKE_BY_ADDRESS_NONE};

use crate::Result;
use crate::error::returned;
use crate::text::until_null;

/// The most bytes in a thread's name.
pub const LONGEST_NAME: usize = 63;

/// The name of the calling thread's Mach port, by which other threads can signal it and read its clock.
#[inline]
pub fn native_id() -> u64 {
    // SAFETY: the calling thread exists.
    unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) }.into()
}

/// Sleep until [`wake_sleeper`] or `timeout`, unless `word` has changed already. It may return early.
pub fn sleep_while_equal(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let (word, expected, size, flags) =
        (word.as_ptr().cast(), expected.into(), size_of::<u32>(), OS_SYNC_WAIT_ON_ADDRESS_NONE);
    // SAFETY: the word is borrowed for the call.
    unsafe {
        match timeout.map(|timeout| timeout.as_nanos().clamp(1, i64::MAX as u128) as u64) {
            Some(nanoseconds) => libc::os_sync_wait_on_address_with_timeout(
                word,
                expected,
                size,
                flags,
                OS_CLOCK_MACH_ABSOLUTE_TIME,
                nanoseconds,
            ),
            None => libc::os_sync_wait_on_address(word, expected, size, flags),
        }
    };
}

pub fn wake_sleeper(word: &AtomicU32) {
    // SAFETY: the word is borrowed for the call.
    unsafe { libc::os_sync_wake_by_address_any(word.as_ptr().cast(), size_of::<u32>(), OS_SYNC_WAKE_BY_ADDRESS_NONE) };
}

/// The addresses of the calling thread's stack.
pub fn stack_bounds() -> Option<Range<usize>> {
    // SAFETY: the calling thread exists.
    let (top, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    Some(top.checked_sub(size)?..top)
}

pub fn name() -> Result<CString> {
    let mut name = [0_u8; LONGEST_NAME + 1];
    // SAFETY: the pointer and the length are one array's.
    returned(unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len()) })?;
    Ok(CString::new(until_null(&name)).unwrap_or_default())
}

pub fn set_name(name: &CStr) -> Result<()> {
    // SAFETY: the name is a C string.
    returned(unsafe { libc::pthread_setname_np(name.as_ptr()) })
}
