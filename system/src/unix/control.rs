//! Requests to descriptors, and file locks.

use std::ffi::{c_int, c_ulong};

pub use libc::{LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN};

use crate::Result;
use crate::error::{check, succeed};

// SAFETY: these are the C library's signatures, and each takes any numbers.
unsafe extern "C" {
    safe fn lockf(descriptor: c_int, command: c_int, length: libc::off_t) -> c_int;
    safe fn flock(descriptor: c_int, operation: c_int) -> c_int;
}

#[derive(Clone, Copy)]
pub enum Request {
    Fcntl(c_int),
    Ioctl(c_ulong),
}

/// A request's number cannot describe more bytes than this.
const LARGEST_ARGUMENT: usize = 1 << 14;

impl Request {
    /// Whether its result is a new descriptor.
    pub fn makes_descriptor(self) -> bool {
        matches!(self, Request::Fcntl(libc::F_DUPFD | libc::F_DUPFD_CLOEXEC))
    }

    /// Whether it changes how the descriptor blocks or is inherited.
    pub fn alters_descriptor(self) -> bool {
        match self {
            Request::Fcntl(command) => matches!(command, libc::F_SETFD | libc::F_SETFL),
            Request::Ioctl(request) => [libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX].contains(&(request as _)),
        }
    }

    /// Whether it concerns only the descriptor and its locks, and so can neither change a file nor reach another.
    pub fn is_harmless(self) -> bool {
        use libc::{F_GETFD, F_GETFL, F_GETLK, F_SETLK, F_SETLKW};
        let asks_or_locks = matches!(self, Request::Fcntl(F_GETFD | F_GETFL | F_GETLK | F_SETLK | F_SETLKW));
        asks_or_locks || self.makes_descriptor() || self.alters_descriptor()
    }

    /// # Safety
    /// If the request takes `argument` as an address, that must be unmapped, or the caller's to write.
    unsafe fn send(self, file: c_int, argument: usize) -> Result<c_int> {
        // SAFETY: the caller's promise.
        check(unsafe {
            match self {
                Request::Fcntl(command) => libc::fcntl(file, command, argument),
                Request::Ioctl(request) => libc::ioctl(file, request as _, argument),
            }
        })
    }

    pub fn with_number(self, file: c_int, number: u32) -> Result<c_int> {
        // SAFETY: a position-independent 64-bit program has nothing mapped this low, so as an address it only faults.
        unsafe { self.send(file, number as usize) }
    }

    /// The request reads and writes `bytes`. Addresses inside them are the program's own business, as in CPython.
    pub fn with_bytes(self, file: c_int, bytes: &mut [u8]) -> Result<c_int> {
        let mut room = bytes.to_vec();
        room.resize(bytes.len() + LARGEST_ARGUMENT, 0);
        // SAFETY: there is room for the largest argument, even if the program gave too few bytes.
        let result = unsafe { self.send(file, room.as_mut_ptr().expose_provenance()) }?;
        bytes.copy_from_slice(&room[..bytes.len()]);
        Ok(result)
    }
}

#[derive(Clone, Copy)]
pub enum LockKind {
    Shared,
    Exclusive,
    Unlocked,
}

/// Takes or gives up a lock on part of a file.
pub fn lock_record(file: i32, kind: LockKind, waits: bool, whence: i16, start: i64, length: i64) -> Result<()> {
    let kind = match kind {
        LockKind::Shared => libc::F_RDLCK,
        LockKind::Exclusive => libc::F_WRLCK,
        LockKind::Unlocked => libc::F_UNLCK,
    };
    let lock = libc::flock { l_type: kind as _, l_whence: whence, l_start: start, l_len: length, l_pid: 0 };
    // SAFETY: both commands read one `flock`.
    succeed(unsafe { libc::fcntl(file, if waits { libc::F_SETLKW } else { libc::F_SETLK }, &raw const lock) })
}

/// `lockf`, which acts from the file's position.
pub fn lock_section(file: i32, command: i32, length: i64) -> Result<()> {
    succeed(lockf(file, command, length))
}

/// `flock`.
pub fn lock_file(file: i32, operation: i32) -> Result<()> {
    succeed(flock(file, operation))
}
