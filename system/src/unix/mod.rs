//! What any Unix has. Each file passes on the items of the platform's file with the same name.

pub mod accounts;
pub mod constants;
pub mod control;
pub mod descriptor;
pub(crate) mod error;
pub mod executable;
pub mod faults;
pub mod files;
pub mod forks;
pub mod identity;
pub mod library;
pub mod machine;
pub mod mapping;
pub mod memory;
pub mod poll;
pub mod process;
pub mod resolver;
pub mod resource;
pub mod sharing;
pub mod signal;
pub mod socket;
pub mod spawn;
pub mod terminal;
pub mod text;
pub mod threads;
pub mod time;
