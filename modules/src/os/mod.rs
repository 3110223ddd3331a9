//! The modules that reach the operating system. They use only `support`.

#[cfg(feature = "ctypes")]
pub(crate) mod ctypes;
pub(crate) mod datetime;
pub mod descriptors;
pub(crate) mod errno;
pub(crate) mod io;
pub(crate) mod locale;
pub(crate) mod mmap;
pub mod posix;
pub(crate) mod random;
pub(crate) mod select;
pub mod signal;
pub(crate) mod socket;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
#[cfg(feature = "tls")]
pub(crate) mod ssl;
pub(crate) mod termios;
pub(crate) mod time;
pub(crate) mod unix;
