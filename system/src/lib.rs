//! The operating system, behind safe signatures. Internal to pyweft: nothing here is stable.
//!
//! No other crate uses `libc`, `rustix` or `std::os`, and this one knows nothing of Python. `unix/` has what any Unix
//! has. `linux/` and `macos/` have the rest under the same file names, and a port adds a folder beside them.
//!
//! Each function makes its system call once. One that blocks fails with [`Errno::INTR`] when a signal comes, which is
//! how [`wake`] ends it.

#![allow(unsafe_code)]

/// A table of the named constants of `libc`, and of others that it lacks.
macro_rules! constants {
    (@value $name:ident) => { libc::$name as i64 };
    (@value $name:ident $value:expr) => { $value as i64 };
    ($($name:ident $(= $value:expr;)?)*) => {
        &[$((stringify!($name), constants!(@value $name $($value)?))),*]
    };
}

/// The platform's part of each table of constants.
macro_rules! parts {
    ($($table:ident { $($entries:tt)* })*) => {
        $(pub(crate) const $table: crate::constants::Part = constants!($($entries)*);)*
    };
}

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
pub mod math;
mod unix;
pub mod valgrind;

#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
use macos as platform;
pub use platform::{attributes, capacity, checkpoint, epoll, scheduling, special};
use unix::error;
pub use unix::error::{Errno, Result};
pub use unix::*;
