//! All of this crate's `unsafe` code: SQLite's C interface, as types that check their own use.
//!
//! | File | Wraps |
//! |---|---|
//! | `library` | What the process shares: start-up, the allocator, namespaces, and the thread's current call |
//! | `connection` | A connection, and its statements, blobs and backups |
//! | `callbacks` | Functions, collations and hooks, which SQLite calls during a statement |
//! | `file_system` | The hooks in SQLite's file systems and system calls |
//!
//! A callback here only turns pointers into Rust values, and hands them to the module that decides what to do.

#![allow(unsafe_code)]

mod callbacks;
mod connection;
mod file_system;
mod library;

pub use callbacks::Reply;
pub(crate) use callbacks::{Builtin, Invocation, can_mark_patterns};
pub(crate) use connection::{BackupHandle, BlobHandle, Connection, Interrupter, Phase, StatementHandle};
pub use connection::{Image, Row};
pub use library::{Namespace, is_complete, start, version};
pub(crate) use library::{describe, with_current, with_current_set};
