//! Threads' numbers, names and stacks, and sleeping on a word.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::time::Duration;

use crate::Result;
use crate::time::timespec;

/// The most bytes in a thread's name.
pub const LONGEST_NAME: usize = 15;

/// The kernel's number for the calling thread.
#[inline]
pub fn native_id() -> u64 {
    thread_local! {
        // SAFETY: `gettid` takes nothing and cannot fail.
        static ID: u64 = u64::from(unsafe { libc::gettid() }.unsigned_abs());
    }
    ID.with(|id| *id)
}

/// Sleep until [`wake_sleeper`] or `timeout`, unless `word` has changed already. It may return early.
pub fn sleep_while_equal(word: &std::sync::atomic::AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(timespec);
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word is borrowed for the call, and the timeout is null or outlives it.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, expected, timeout) };
}

pub fn wake_sleeper(word: &std::sync::atomic::AtomicU32) {
    // SAFETY: the word is borrowed for the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
}

/// The addresses of the calling thread's stack, if the system knows them.
pub fn stack_bounds() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after `pthread_getattr_np` has filled them in.
    let found = unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        status == 0
    };
    found.then(|| low.addr()..low.addr() + size)
}

pub fn name() -> Result<CString> {
    Ok(rustix::thread::name()?)
}

pub fn set_name(name: &CStr) -> Result<()> {
    Ok(rustix::thread::set_name(name)?)
}
