//! What macOS has in a form of its own, and what it lacks. It needs macOS 14.4.
//!
//! This port is compiled by `.ci/check-macos`, but has not been run.

/// Declares functions that macOS has no system call for. Python does not see those that would call them.
macro_rules! lacking {
    ($(fn $name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        pub fn $name($(_: $parameter),*) -> crate::Result<$result> {
            Err(crate::Errno::NOSYS)
        }
    )*};
}

pub(crate) mod accounts;
pub(crate) mod constants;
pub(crate) mod descriptor;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod forks;
pub(crate) mod identity;
mod lacking;
pub(crate) mod machine;
pub(crate) mod mapping;
pub(crate) mod memory;
pub(crate) mod poll;
pub(crate) mod resource;
pub(crate) mod sharing;
pub(crate) mod signal;
pub(crate) mod socket;
pub(crate) mod spawn;
pub(crate) mod threads;
pub(crate) mod time;
pub(crate) mod wake;
mod watcher;

pub use lacking::{attributes, capacity, checkpoint, epoll, scheduling, special};
