//! What threads need: their numbers and stacks, sleeping, and waiting for descriptors.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;
use std::time::Duration;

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

fn timespec(length: Duration) -> libc::timespec {
    libc::timespec {
        tv_sec: length.as_secs().try_into().unwrap_or(i32::MAX.into()),
        tv_nsec: length.subsec_nanos().into(),
    }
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

/// A descriptor that is readable from a write until the next read, and never blocks.
pub fn event_descriptor() -> io::Result<File> {
    /// Programs count on getting back the low numbers that they have closed.
    const OUT_OF_THE_WAY: libc::c_int = 512;
    let own = |descriptor| match descriptor {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: both callers pass a descriptor that was just made, which nothing else owns.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    };
    // SAFETY: `eventfd` takes no pointer.
    let low = own(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) })?;
    // SAFETY: `F_DUPFD_CLOEXEC` takes an integer, and `low` is open.
    Ok(own(unsafe { libc::fcntl(low.as_raw_fd(), libc::F_DUPFD_CLOEXEC, OUT_OF_THE_WAY) }).unwrap_or(low))
}

/// Block until one of `descriptors` has an event, or `timeout` passes.
pub fn poll(descriptors: &mut [libc::pollfd], timeout: Option<Duration>) -> io::Result<()> {
    let timeout = timeout.map(timespec);
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the pointer and the length come from one slice, and the timeout is null or outlives the call.
    match unsafe { libc::ppoll(descriptors.as_mut_ptr(), descriptors.len() as libc::nfds_t, timeout, ptr::null()) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Such as "NPTL 2.36", if the C library tells.
pub fn library_version() -> Option<String> {
    const LIBPTHREAD_VERSION: libc::c_int = 3;
    let mut buffer = [0_u8; 64];
    // SAFETY: the system writes no more than the length that it is given.
    unsafe { libc::confstr(LIBPTHREAD_VERSION, buffer.as_mut_ptr().cast(), buffer.len()) };
    let version = std::ffi::CStr::from_bytes_until_nul(&buffer).ok()?.to_str().ok()?;
    (!version.is_empty()).then(|| version.to_owned())
}
