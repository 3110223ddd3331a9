//! The bundled SQLite, behind safe signatures. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of Python. A [`Database`] has a [`Host`], which runs its callbacks and decides about
//! interrupts, files and descriptors. Every use of SQLite is a *call* (`call.rs`), which holds the database's lock and
//! records itself in a thread-local. The allocator and the file hooks find their database there.
//!
//! Any method may be used from any thread, from any callback, and after closing. What SQLite would not survive is
//! refused with an [`Error`].

#![allow(unsafe_code)]

mod backup;
mod blob;
mod builtin;
mod call;
pub mod constants;
mod data;
mod database;
mod error;
mod files;
mod functions;
mod hooks;
mod host;
mod library;
mod math;
mod memory;
mod patterns;
mod stack;
mod statement;
mod text;
mod wal;

pub use backup::{Backup, BackupStatus};
pub use blob::Blob;
pub use data::Data;
pub use database::{Database, Image};
pub use error::{Error, Result};
pub use functions::{FunctionKind, Method, Reply};
pub use host::Host;
pub use library::{Namespace, is_complete, start, version};
use libsqlite3_sys as ffi;
pub use statement::{Row, Statement, Stepped};
pub use wal::abandon_index_at;
