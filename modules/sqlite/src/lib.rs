//! The bundled SQLite, behind safe signatures. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of Python. A [`Database`] has a [`Host`], which runs its callbacks and decides about
//! interrupts, files and descriptors. Every use of SQLite is a *call* (`call.rs`), which holds the database's lock and
//! records itself in a thread-local. The allocator and the file hooks find their database there.
//!
//! Any method may be used from any thread, from any callback, and after closing. What SQLite would not survive is
//! refused with an [`Error`].
//!
//! Only `raw/` calls SQLite or is called by it. The other modules decide what to do, and have no `unsafe` code.

mod backup;
mod blob;
mod builtin;
mod call;
pub mod constants;
mod data;
mod database;
mod error;
mod files;
mod folders;
mod functions;
mod hooks;
mod host;
mod math;
mod memory;
mod patterns;
mod raw;
mod stack;
mod statement;
mod text;
mod wal;

pub use backup::{Backup, BackupStatus};
pub use blob::Blob;
pub use data::Data;
pub use database::Database;
pub use error::{Error, Result};
pub use functions::{FunctionKind, Method};
pub use host::Host;
use libsqlite3_sys as ffi;
pub use raw::{Image, Namespace, Reply, Row, is_complete, start, version};
pub use statement::{Statement, Stepped};
pub use wal::abandon_index_at;
