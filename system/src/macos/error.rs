//! Where `errno` is.

pub(crate) use libc::__error as errno_location;
