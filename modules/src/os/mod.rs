//! The modules that reach the operating system. They use only `support`.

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
pub(crate) mod termios;
pub(crate) mod time;
pub(crate) mod unix;
