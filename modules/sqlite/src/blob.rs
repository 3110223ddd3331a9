//! Reading and writing a stored blob in place.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr};

use crate::call::{Handle, Phase};
use crate::{Database, Error, Result, ffi};

pub struct Blob {
    database: Arc<Database>,
    /// Null once it is closed. It changes only under the database's lock.
    raw: AtomicPtr<ffi::sqlite3_blob>,
    last_code: AtomicI32,
    pub length: usize,
}

impl Database {
    pub fn open_blob(
        self: &Arc<Self>,
        [schema, table, column]: [&CStr; 3],
        row: i64,
        is_writable: bool,
    ) -> Result<Blob> {
        self.call(Phase::InFunction, |call| {
            let (mut raw, schema, table, column) = (ptr::null_mut(), schema.as_ptr(), table.as_ptr(), column.as_ptr());
            call.within_stack(|| {
                // SAFETY: the database is open, and the strings last for the call.
                call.check(unsafe {
                    ffi::sqlite3_blob_open(call.raw(), schema, table, column, row, is_writable.into(), &mut raw)
                })
            })?;
            call.state.handles.borrow_mut().insert(Handle::Blob(raw));
            // SAFETY: the blob has just been opened.
            let length = unsafe { ffi::sqlite3_blob_bytes(raw) } as usize;
            Ok(Blob { database: Arc::clone(self), raw: raw.into(), last_code: ffi::SQLITE_OK.into(), length })
        })
    }
}

impl Blob {
    pub fn is_closed(&self) -> bool {
        self.raw.load(Relaxed).is_null()
    }

    /// Calls `transfer` with the blob, and with a length and an offset that lie within it.
    fn transfer(
        &self,
        offset: usize,
        length: usize,
        transfer: impl FnOnce(*mut ffi::sqlite3_blob, c_int, c_int) -> c_int,
    ) -> Result<()> {
        self.database.call(Phase::InFunction, |call| match self.raw.load(Relaxed) {
            raw if raw.is_null() => Err(Error::ClosedBlob),
            _ if offset.saturating_add(length) > self.length => Err(Error::of_code(ffi::SQLITE_RANGE)),
            raw => {
                let code = transfer(raw, length as c_int, offset as c_int);
                self.last_code.store(code & 0xff, Relaxed);
                call.check(code)
            }
        })
    }

    pub fn read(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        let start = buffer.as_mut_ptr().cast();
        // SAFETY: the blob is open, and `length` is the buffer's.
        self.transfer(offset, buffer.len(), |raw, length, at| unsafe { ffi::sqlite3_blob_read(raw, start, length, at) })
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let start = bytes.as_ptr().cast();
        // SAFETY: the blob is open, and `length` is that of the bytes.
        self.transfer(offset, bytes.len(), |raw, length, at| unsafe { ffi::sqlite3_blob_write(raw, start, length, at) })
    }

    /// Closes the blob. Outside a transaction this commits what was written, which may fail.
    pub fn close(&self) -> Result<()> {
        self.database.call(Phase::InFunction, |call| {
            match call.end(Handle::Blob(self.raw.swap(ptr::null_mut(), Relaxed))) {
                // SQLite repeats the error of the last transfer, which has been reported already.
                code if code == self.last_code.load(Relaxed) => Ok(()),
                code => call.check(code),
            }
        })
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.database.abandon(Handle::Blob(*self.raw.get_mut()));
    }
}
