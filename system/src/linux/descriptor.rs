//! The calls on descriptors that some systems lack.

use std::ffi::{c_int, c_uint};
use std::os::fd::IntoRawFd;
use std::ptr;

use libc::{iovec, off_t};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::Result;
use crate::descriptor::{append, borrow, close, note_closed_streams};
use crate::error::{check, count, returned};

// SAFETY: these are the C library's signatures, and each takes any numbers.
unsafe extern "C" {
    safe fn dup3(from: c_int, to: c_int, flags: c_int) -> c_int;
    safe fn posix_fadvise(descriptor: c_int, offset: off_t, length: off_t, advice: c_int) -> c_int;
    safe fn posix_fallocate(descriptor: c_int, offset: off_t, length: off_t) -> c_int;
}

#[used]
// SAFETY: the loader calls each function in this section, and this one needs nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_closed_streams;

/// The reading end and the writing end.
pub fn pipe(flags: i32) -> Result<(i32, i32)> {
    let (reader, writer) = pipe_with(PipeFlags::from_bits_retain(flags as u32))?;
    Ok((reader.into_raw_fd(), writer.into_raw_fd()))
}

/// As `duplicate_onto`, but the copy is not inherited.
pub fn duplicate_privately_onto(file: i32, target: i32) -> Result<i32> {
    check(dup3(file, target, libc::O_CLOEXEC))
}

/// Closes the descriptors from `first` to `last`, and ignores errors. It allocates nothing.
pub fn close_range(first: i32, last: i32) {
    // SAFETY: it takes only numbers.
    if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first as c_uint, last as c_uint, 0) } != 0 {
        // Kernels before 5.9 lack the call.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        (first..=last.min(limit.map_or(i32::MAX, |limit| limit as i32))).for_each(|file| _ = close(file));
    }
}

pub fn sync_data(file: i32) -> Result<()> {
    Ok(rustix::fs::fdatasync(borrow(file))?)
}

pub fn allocate(file: i32, offset: i64, length: i64) -> Result<()> {
    returned(posix_fallocate(file, offset, length))
}

pub fn advise(file: i32, offset: i64, length: i64, advice: i32) -> Result<()> {
    returned(posix_fadvise(file, offset, length, advice))
}

/// As `read_at`, with `RWF_` flags. An offset of -1 is the file's position.
pub fn read_with_flags(file: i32, into: &mut Vec<u8>, size: usize, offset: i64, flags: i32) -> Result<usize> {
    // SAFETY: `preadv2` fills as many bytes as it counts, within the room.
    unsafe {
        append(into, size, |iov_base, iov_len| libc::preadv2(file, &iovec { iov_base, iov_len }, 1, offset, flags))
    }
}

/// As `write_at`, with `RWF_` flags. An offset of -1 is the file's position.
pub fn write_with_flags(file: i32, bytes: &[u8], offset: i64, flags: i32) -> Result<usize> {
    let bytes = iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    // SAFETY: the system only reads the slice.
    count(unsafe { libc::pwritev2(file, &bytes, 1, offset, flags) })
}

/// Copies within the kernel, from an offset that it moves on, or else from the file's position.
pub fn send_file(to: i32, from: i32, offset: Option<&mut i64>, size: usize) -> Result<usize> {
    // SAFETY: the offset is null or borrowed for the call.
    count(unsafe { libc::sendfile(to, from, offset.map_or(ptr::null_mut(), ptr::from_mut), size) })
}
