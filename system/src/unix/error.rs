//! The system's error numbers.

use std::ffi::c_int;
use std::io;

use crate::platform::error::errno_location;

/// Why a system call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T> = std::result::Result<T, Errno>;

macro_rules! numbers {
    ($($name:ident = $number:ident),*) => {
        impl Errno {
            $(pub const $name: Errno = Errno(libc::$number);)*
        }
    };
}

numbers!(
    ACCESS = EACCES,
    AFNOSUPPORT = EAFNOSUPPORT,
    AGAIN = EAGAIN,
    ALREADY = EALREADY,
    BADF = EBADF,
    BUSY = EBUSY,
    CHILD = ECHILD,
    CONNABORTED = ECONNABORTED,
    CONNREFUSED = ECONNREFUSED,
    CONNRESET = ECONNRESET,
    EXIST = EEXIST,
    FAULT = EFAULT,
    INPROGRESS = EINPROGRESS,
    INTR = EINTR,
    INVAL = EINVAL,
    IO = EIO,
    ISCONN = EISCONN,
    ISDIR = EISDIR,
    LOOP = ELOOP,
    MFILE = EMFILE,
    NODEV = ENODEV,
    NOENT = ENOENT,
    NOSYS = ENOSYS,
    NOTDIR = ENOTDIR,
    NOTSUP = EOPNOTSUPP,
    NXIO = ENXIO,
    OVERFLOW = EOVERFLOW,
    PERM = EPERM,
    PIPE = EPIPE,
    RANGE = ERANGE,
    ROFS = EROFS,
    SHUTDOWN = ESHUTDOWN,
    SRCH = ESRCH,
    TIMEDOUT = ETIMEDOUT
);

impl Errno {
    /// This thread's `errno`.
    pub fn last() -> Errno {
        // SAFETY: it points at this thread's `errno`.
        Errno(unsafe { *errno_location() })
    }

    /// Makes it this thread's `errno`.
    pub fn restore(self) {
        // SAFETY: as in `last`.
        unsafe { *errno_location() = self.0 };
    }
}

impl From<rustix::io::Errno> for Errno {
    fn from(error: rustix::io::Errno) -> Errno {
        Errno(error.raw_os_error())
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Errno {
        error.raw_os_error().map_or(Errno::IO, Errno)
    }
}

impl From<Errno> for io::Error {
    fn from(error: Errno) -> io::Error {
        io::Error::from_raw_os_error(error.0)
    }
}

/// The result of a C function for which -1 is failure.
pub(crate) fn check<T: PartialEq + From<i8>>(result: T) -> Result<T> {
    if result == T::from(-1) { Err(Errno::last()) } else { Ok(result) }
}

/// As `check`, for a function whose result says nothing else.
pub(crate) fn succeed<T: PartialEq + From<i8>>(result: T) -> Result<()> {
    check(result).map(drop)
}

/// As `check`, for a function that gives a count of bytes.
pub(crate) fn count(result: isize) -> Result<usize> {
    check(result).map(isize::unsigned_abs)
}

/// The result of a C function that returns its error's number, or 0.
pub(crate) fn returned(error: c_int) -> Result<()> {
    if error == 0 { Ok(()) } else { Err(Errno(error)) }
}

/// The result of a C function for which `doubtful` is failure only if it sets `errno`.
pub(crate) fn check_errno<T: PartialEq>(doubtful: T, call: impl FnOnce() -> T) -> Result<T> {
    Errno(0).restore();
    let result = call();
    match Errno::last() {
        error if result == doubtful && error != Errno(0) => Err(error),
        _ => Ok(result),
    }
}
