//! The small modules that wrap one Unix facility each.

pub mod accounts;
pub mod fcntl;
pub mod multiprocessing;
pub mod resource;
pub mod subprocess;
