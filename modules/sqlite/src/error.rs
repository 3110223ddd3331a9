//! Why an operation failed.

use std::ffi::c_int;

use crate::raw::describe;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    /// SQLite's own error, with its extended code.
    Sqlite { code: i32, message: String },
    /// The database is closed.
    Closed,
    /// The blob is closed.
    ClosedBlob,
    /// The operation is not allowed in the callback that is running.
    InCallback,
    /// The operation is not allowed during a backup.
    InBackup,
    /// The machine stack has too little room.
    TooDeep,
}

impl Error {
    /// The error with this code, and SQLite's general words for it.
    pub(crate) fn of_code(code: c_int) -> Error {
        Error::Sqlite { code, message: String::from_utf8_lossy(describe(code)).into_owned() }
    }
}
