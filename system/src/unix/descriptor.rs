//! Reading, writing, copying and closing descriptors.
//!
//! A Python program names descriptors by number, and may close or replace any of them, as it may in CPython.
//! That can make I/O fail or go astray, but no descriptor guards memory here.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

pub use libc::{
    O_ACCMODE, O_APPEND, O_CLOEXEC, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY, SEEK_CUR, SEEK_DATA,
    SEEK_END, SEEK_HOLE, SEEK_SET, STDERR_FILENO, STDIN_FILENO, STDOUT_FILENO,
};
use rustix::fs::{self, OFlags};
use rustix::io::{self, FdFlags};

use crate::error::{check, count, succeed};
pub use crate::platform::descriptor::*;
use crate::{Errno, Result};

mod c {
    use std::ffi::c_int;

    // SAFETY: these are POSIX's signatures, and each takes any numbers.
    unsafe extern "C" {
        pub safe fn close(descriptor: c_int) -> c_int;
        pub safe fn dup2(from: c_int, to: c_int) -> c_int;
        pub safe fn lseek(descriptor: c_int, offset: libc::off_t, whence: c_int) -> libc::off_t;
    }
}

/// Any number as a descriptor.
pub(crate) fn borrow(number: c_int) -> BorrowedFd<'static> {
    // No process has this many descriptors, so it fails as a negative one would.
    let number = if number < 0 && number != libc::AT_FDCWD { i32::MAX } else { number };
    // SAFETY: it is not -1, and a call on one that is closed only fails; see the top of the file.
    unsafe { BorrowedFd::borrow_raw(number) }
}

pub fn number_of(file: &std::fs::File) -> i32 {
    file.as_raw_fd()
}

/// Lets `fill` append at most `size` bytes, as far as `into` has room, and passes on its count.
///
/// # Safety
/// `fill` must write only within the room that it is given, and as much of it as its count says.
pub(crate) unsafe fn append(
    into: &mut Vec<u8>,
    size: usize,
    fill: impl FnOnce(*mut c_void, usize) -> isize,
) -> Result<usize> {
    let room = size.min(into.capacity() - into.len());
    let filled = count(fill(into.spare_capacity_mut().as_mut_ptr().cast(), room))?;
    // SAFETY: the caller's promise.
    unsafe { into.set_len(into.len() + filled.min(room)) };
    Ok(filled)
}

/// Appends at most `size` bytes, as far as `into` has room.
pub fn read(file: i32, into: &mut Vec<u8>, size: usize) -> Result<usize> {
    // SAFETY: `read` fills as many bytes as it counts, within the room.
    unsafe { append(into, size, |start, room| libc::read(file, start, room)) }
}

/// As `read`, at an offset.
pub fn read_at(file: i32, into: &mut Vec<u8>, size: usize, offset: i64) -> Result<usize> {
    // SAFETY: as in `read`.
    unsafe { append(into, size, |start, room| libc::pread(file, start, room, offset)) }
}

/// A signal handler may call this.
pub fn write(file: i32, bytes: &[u8]) -> Result<usize> {
    // SAFETY: the pointer and the length are one slice's.
    count(unsafe { libc::write(file, bytes.as_ptr().cast(), bytes.len()) })
}

pub fn write_at(file: i32, bytes: &[u8], offset: i64) -> Result<usize> {
    // SAFETY: as in `write`.
    count(unsafe { libc::pwrite(file, bytes.as_ptr().cast(), bytes.len(), offset) })
}

/// It never fails with `INTR`: the descriptor is closed even then, and its number may be another file's by now.
pub fn close(file: i32) -> Result<()> {
    succeed(c::close(file)).or_else(|error| if error == Errno::INTR { Ok(()) } else { Err(error) })
}

/// The copy is not inherited.
pub fn duplicate(file: i32, lowest: i32) -> Result<i32> {
    Ok(io::fcntl_dupfd_cloexec(borrow(file), lowest)?.into_raw_fd())
}

/// The copy is inherited.
pub fn duplicate_onto(file: i32, target: i32) -> Result<i32> {
    check(c::dup2(file, target))
}

pub fn seek(file: i32, offset: i64, whence: i32) -> Result<i64> {
    check(c::lseek(file, offset, whence))
}

pub fn sync(file: i32) -> Result<()> {
    Ok(fs::fsync(borrow(file))?)
}

/// A signal handler may call this.
pub fn is_blocking(file: i32) -> Result<bool> {
    Ok(!fs::fcntl_getfl(borrow(file))?.contains(OFlags::NONBLOCK))
}

pub fn is_open_for_writing(file: i32) -> Result<bool> {
    Ok(fs::fcntl_getfl(borrow(file))?.intersects(OFlags::WRONLY | OFlags::RDWR))
}

pub fn set_blocking(file: i32, is_blocking: bool) -> Result<()> {
    Ok(io::ioctl_fionbio(borrow(file), !is_blocking)?)
}

pub fn is_inheritable(file: i32) -> Result<bool> {
    Ok(!io::fcntl_getfd(borrow(file))?.contains(FdFlags::CLOEXEC))
}

pub fn set_inheritable(file: i32, is_inheritable: bool) -> Result<()> {
    Ok(io::fcntl_setfd(borrow(file), if is_inheritable { FdFlags::empty() } else { FdFlags::CLOEXEC })?)
}

/// Bit `n` is set if descriptor `n` was closed when the process started.
static CLOSED_AT_START: AtomicU8 = AtomicU8::new(0);

/// The platform runs this before `main`, where Rust puts the null device in place of each closed standard stream.
pub(crate) extern "C" fn note_closed_streams() {
    let closed = (0..3).filter(|stream| is_inheritable(*stream) == Err(Errno::BADF));
    CLOSED_AT_START.store(closed.map(|stream| 1 << stream).sum(), Relaxed);
}

/// Closes again the standard streams that were closed when the process started. It acts only once.
pub fn restore_closed_streams() {
    let closed = CLOSED_AT_START.swap(0, Relaxed);
    (0..3).filter(|stream| closed & 1 << stream != 0).for_each(|stream| _ = close(stream));
}
