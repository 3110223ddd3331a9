//! The calls on descriptors that some systems lack.

use std::os::fd::{AsRawFd, IntoRawFd};
use std::ptr;

use crate::descriptor::{
    close, duplicate_onto, note_closed_streams, read, read_at, set_blocking, set_inheritable, write, write_at,
};
use crate::error::succeed;
use crate::{Errno, Result};

#[used]
// SAFETY: the loader calls each function in this section, and this one needs nothing of Rust's runtime.
#[unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")]
static BEFORE_MAIN: extern "C" fn() = note_closed_streams;

lacking! {
    fn sync_data(i32) -> ();
    fn allocate(i32, i64, i64) -> ();
    fn advise(i32, i64, i64, i32) -> ();
}

/// The reading end and the writing end. A program that another thread starts at this moment may inherit them.
pub fn pipe(flags: i32) -> Result<(i32, i32)> {
    let (reader, writer) = rustix::pipe::pipe()?;
    for end in [reader.as_raw_fd(), writer.as_raw_fd()] {
        set_inheritable(end, flags & libc::O_CLOEXEC == 0)?;
        set_blocking(end, flags & libc::O_NONBLOCK == 0)?;
    }
    Ok((reader.into_raw_fd(), writer.into_raw_fd()))
}

/// As `duplicate_onto`, but the copy is not inherited.
pub fn duplicate_privately_onto(file: i32, target: i32) -> Result<i32> {
    duplicate_onto(file, target).and_then(|copy| set_inheritable(copy, false).map(|()| copy))
}

/// Closes the descriptors from `first` to `last`, and ignores errors. It allocates nothing.
pub fn close_range(first: i32, last: i32) {
    // SAFETY: it takes nothing.
    let count = unsafe { libc::getdtablesize() };
    (first..=last.min(count - 1)).filter(|file| !super::watcher::owns(*file)).for_each(|file| _ = close(file));
}

/// As `read_at`. There are no flags, and an offset of -1 is the file's position.
pub fn read_with_flags(file: i32, into: &mut Vec<u8>, size: usize, offset: i64, flags: i32) -> Result<usize> {
    match (flags, offset) {
        (0, -1) => read(file, into, size),
        (0, _) => read_at(file, into, size, offset),
        _ => Err(Errno::NOTSUP),
    }
}

/// As `write_at`. There are no flags, and an offset of -1 is the file's position.
pub fn write_with_flags(file: i32, bytes: &[u8], offset: i64, flags: i32) -> Result<usize> {
    match (flags, offset) {
        (0, -1) => write(file, bytes),
        (0, _) => write_at(file, bytes, offset),
        _ => Err(Errno::NOTSUP),
    }
}

/// Copies from a file to a stream socket, from an offset that it needs and moves on.
pub fn send_file(to: i32, from: i32, offset: Option<&mut i64>, size: usize) -> Result<usize> {
    let (offset, mut length) = (offset.ok_or(Errno::INVAL)?, i64::try_from(size).map_err(|_| Errno::INVAL)?);
    // To the system, zero means the rest of the file.
    if length == 0 {
        return Ok(0);
    }
    // SAFETY: it reads and writes the length, and there are no headers.
    match succeed(unsafe { libc::sendfile(from, to, *offset, &mut length, ptr::null_mut(), 0) }) {
        // These two also report a partial transfer.
        Err(Errno::AGAIN | Errno::INTR) if length > 0 => {}
        sent => sent?,
    }
    *offset += length;
    Ok(length as usize)
}
