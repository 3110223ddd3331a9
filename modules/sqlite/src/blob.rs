//! Reading and writing a stored blob in place.

use std::ffi::{CStr, c_int};
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use crate::database::Handle;
use crate::raw::{BlobHandle, Connection, Phase};
use crate::{Database, Error, Result, ffi};

pub struct Blob {
    database: Arc<Database>,
    handle: BlobHandle,
    last_code: AtomicI32,
    pub length: usize,
}

impl Database {
    /// `names` are those of the schema, the table and the column.
    pub fn open_blob(self: &Arc<Self>, names: [&CStr; 3], row: i64, is_writable: bool) -> Result<Blob> {
        self.call(Phase::InFunction, |call| {
            let (handle, length) = call.within_stack(None, || call.connection().open_blob(names, row, is_writable))?;
            Ok(Blob { database: Arc::clone(self), handle, last_code: ffi::SQLITE_OK.into(), length })
        })
    }
}

impl Blob {
    pub fn is_closed(&self) -> bool {
        self.handle.is_closed()
    }

    /// Runs `transfer` if the bytes lie within the blob.
    fn transfer(
        &self,
        offset: usize,
        length: usize,
        transfer: impl FnOnce(&Connection) -> Result<c_int>,
    ) -> Result<()> {
        self.database.call(Phase::InFunction, |call| {
            if !self.is_closed() && offset.saturating_add(length) > self.length {
                return Err(Error::of_code(ffi::SQLITE_RANGE));
            }
            let code = transfer(call.connection())?;
            self.last_code.store(code & 0xff, Relaxed);
            call.connection().check(code)
        })
    }

    pub fn read(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        self.transfer(offset, buffer.len(), |connection| connection.read_blob(&self.handle, offset, buffer))
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.transfer(offset, bytes.len(), |connection| connection.write_blob(&self.handle, offset, bytes))
    }

    /// Closes the blob. Outside a transaction this commits what was written, which may fail.
    pub fn close(&self) -> Result<()> {
        self.database.call(Phase::InFunction, |call| match call.connection().close_blob(&self.handle)? {
            // SQLite repeats the error of the last transfer, which has been reported already.
            code if code == self.last_code.load(Relaxed) => Ok(()),
            code => call.connection().check(code),
        })
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.database.abandon(Handle::Blob(std::mem::take(&mut self.handle)));
    }
}
