//! Where `errno` is.

pub(crate) use libc::__errno_location as errno_location;
