//! System calls on a descriptor that the program chose, and may have closed or replaced.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io::{Error, Result};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};

#[derive(Clone, Copy)]
pub struct Descriptor(pub RawFd);

pub fn checked<T: TryInto<usize>>(result: T) -> Result<usize> {
    result.try_into().map_err(|_| Error::last_os_error())
}

impl Descriptor {
    pub fn open(path: &CStr, flags: i32) -> Result<Descriptor> {
        // SAFETY: the path ends in a null byte.
        checked(unsafe { libc::open(path.as_ptr(), flags, 0o666) }).map(|number| Descriptor(number as RawFd))
    }

    pub fn with_file<R>(self, call: impl FnOnce(&File) -> Result<R>) -> Result<R> {
        if self.0 < 0 {
            return Err(Error::from_raw_os_error(libc::EBADF));
        }
        // SAFETY: the file is never dropped, and the system refuses a number that is not open.
        call(&ManuallyDrop::new(unsafe { File::from_raw_fd(self.0) }))
    }

    /// `fcntl`, for commands whose argument is a number.
    fn control(self, command: i32, argument: i32) -> Result<i32> {
        // SAFETY: none of the commands that this module passes takes a pointer.
        checked(unsafe { libc::fcntl(self.0, command, argument) }).map(|result| result as i32)
    }

    pub fn is_blocking(self) -> Result<bool> {
        self.control(libc::F_GETFL, 0).map(|flags| flags & libc::O_NONBLOCK == 0)
    }

    pub fn set_blocking(self, is_blocking: bool) -> Result<()> {
        let others = self.control(libc::F_GETFL, 0)? & !libc::O_NONBLOCK;
        self.control(libc::F_SETFL, if is_blocking { others } else { others | libc::O_NONBLOCK }).map(drop)
    }

    pub fn close_on_exec(self) -> Result<()> {
        self.control(libc::F_SETFD, libc::FD_CLOEXEC).map(drop)
    }

    pub fn seek(self, offset: i64, whence: i32) -> Result<usize> {
        // SAFETY: it takes no pointer.
        checked(unsafe { libc::lseek(self.0, offset, whence) })
    }

    /// Appends at most `size` bytes, as far as `into` has room.
    pub fn read(self, into: &mut Vec<u8>, size: usize) -> Result<usize> {
        let room = into.spare_capacity_mut();
        // SAFETY: the system writes within the room, and says how much of it is now filled.
        unsafe {
            let count = checked(libc::read(self.0, room.as_mut_ptr().cast(), size.min(room.len())))?;
            into.set_len(into.len() + count);
            Ok(count)
        }
    }

    /// Writes what fits now, even to a blocking descriptor. Not every kind of file supports it.
    pub fn write_without_waiting(self, bytes: &[u8]) -> Result<usize> {
        let part = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        // SAFETY: the system only reads the slice.
        checked(unsafe { libc::pwritev2(self.0, &part, 1, -1, libc::RWF_NOWAIT) })
    }

    pub fn close(self) -> Result<()> {
        // SAFETY: it takes no pointer.
        checked(unsafe { libc::close(self.0) }).map(drop)
    }
}
