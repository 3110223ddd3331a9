//! What only Linux has, or has in a form of its own.
//!
//! A platform that lacks `attributes`, `epoll`, `scheduling` or `special` sets that file's `IS_SUPPORTED` to false,
//! which hides its functions from Python.

pub(crate) mod accounts;
pub mod attributes;
pub mod capacity;
pub mod checkpoint;
pub(crate) mod constants;
pub(crate) mod descriptor;
pub mod epoll;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod forks;
pub(crate) mod identity;
pub(crate) mod machine;
pub(crate) mod mapping;
pub(crate) mod memory;
pub(crate) mod poll;
pub(crate) mod resource;
pub mod scheduling;
pub(crate) mod sharing;
pub(crate) mod signal;
pub(crate) mod socket;
pub(crate) mod spawn;
pub mod special;
pub(crate) mod threads;
pub(crate) mod time;
pub(crate) mod wake;
