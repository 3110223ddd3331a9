//! Prepared statements and their rows.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::{Call, Handle, Phase};
use crate::data::{bytes_at, slice_at};
use crate::{Data, Database, Error, Result, ffi};

/// A compiled statement. One that has finished or failed is reset, and so holds no lock on the database.
pub struct Statement {
    database: Arc<Database>,
    /// Null if the text had only comments, which makes a statement that does nothing.
    raw: *mut ffi::sqlite3_stmt,
    /// Whether a call further up the stack is using it. It changes only under the database's lock.
    is_in_use: AtomicBool,
    pub is_read_only: bool,
    /// Each parameter's name with its prefix, such as `:id`. A plain `?` has none.
    pub parameters: Vec<Option<Box<[u8]>>>,
}

// SAFETY: the pointer is used only under the database's lock.
unsafe impl Send for Statement {}
// SAFETY: as above.
unsafe impl Sync for Statement {}

/// The state of a statement and its database after a step.
#[derive(Clone, Copy, Default)]
pub struct Stepped {
    pub has_row: bool,
    pub columns: usize,
    /// How often the statement has been compiled again, which may change its columns.
    pub revision: i32,
    pub changes: i64,
    pub last_row_id: i64,
}

impl Database {
    /// Compiles the first statement of `sql`, and gives the rest of the text too.
    pub fn prepare<'s>(self: &Arc<Self>, sql: &'s CStr) -> Result<(Statement, &'s CStr)> {
        self.call(Phase::InFunction, |call| {
            let (mut raw, mut rest) = (ptr::null_mut(), sql.as_ptr());
            call.within_stack(|| {
                // SAFETY: the database is open, and SQLite keeps its own copy of the text.
                call.check(unsafe { ffi::sqlite3_prepare_v2(call.raw(), sql.as_ptr(), -1, &mut raw, &mut rest) })
            })?;
            if !raw.is_null() {
                call.state.handles.borrow_mut().insert(Handle::Statement(raw));
            }
            // SAFETY: the statement is new, or null, which these functions accept. The names are copied at once.
            let (is_read_only, parameters) = unsafe {
                let name = |index| bytes_at(ffi::sqlite3_bind_parameter_name(raw, index)).map(Box::from);
                (ffi::sqlite3_stmt_readonly(raw) != 0, (1..=ffi::sqlite3_bind_parameter_count(raw)).map(name).collect())
            };
            let statement =
                Statement { database: Arc::clone(self), raw, is_in_use: false.into(), is_read_only, parameters };
            Ok((statement, &sql[rest.addr() - sql.as_ptr().addr()..]))
        })
    }

    /// Runs the first statement of `sql` to its end, and gives the rest of the text.
    pub fn execute<'s>(self: &Arc<Self>, sql: &'s CStr) -> Result<&'s CStr> {
        let (statement, rest) = self.prepare(sql)?;
        statement.call(Phase::InFunction, |call| statement.step_to_end(call)).map(|_| rest)
    }
}

impl Statement {
    #[inline]
    fn call<R>(&self, deepest: Phase, body: impl FnOnce(&Call<'_>) -> Result<R>) -> Result<R> {
        self.database.call(deepest, |call| {
            if self.is_in_use.load(Relaxed) {
                return Err(Error::InCallback);
            }
            self.is_in_use.store(true, Relaxed);
            let result = body(call);
            self.is_in_use.store(false, Relaxed);
            result
        })
    }

    /// Binds the parameters, and runs to the first row, or past all rows if `skips_rows`.
    pub fn start(&self, parameters: &[Data<'_>], skips_rows: bool) -> Result<Stepped> {
        self.call(Phase::InFunction, |call| {
            parameters.iter().zip(1..).try_for_each(|(data, index)| call.check(self.bind(index, *data)))?;
            if skips_rows { self.step_to_end(call) } else { self.step_once(call) }
        })
    }

    /// Runs to the next row.
    pub fn step(&self) -> Result<Stepped> {
        self.call(Phase::InFunction, |call| self.step_once(call))
    }

    /// Gives up the remaining rows.
    pub fn reset(&self) -> Result<()> {
        // SAFETY: the statement is alive or null, and is not running.
        self.call(Phase::InFunction, |call| call.check(unsafe { ffi::sqlite3_reset(self.raw) }))
    }

    /// Lends the current row, and the names and types of the columns. This neither blocks nor calls the host.
    pub fn with_row<R>(&self, read: impl FnOnce(&mut Row<'_>) -> R) -> Result<R> {
        self.call(Phase::Inside, |call| Ok(read(&mut Row { database: call.raw(), raw: self.raw, call: PhantomData })))
    }

    fn bind(&self, index: c_int, data: Data<'_>) -> c_int {
        let (raw, copy) = (self.raw, ffi::SQLITE_TRANSIENT());
        // SAFETY: SQLite checks the statement's state and the index, and copies the bytes.
        unsafe {
            match data {
                Data::Null => ffi::sqlite3_bind_null(raw, index),
                Data::Integer(number) => ffi::sqlite3_bind_int64(raw, index, number),
                Data::Real(number) => ffi::sqlite3_bind_double(raw, index, number),
                Data::Text(text) => {
                    let (start, encoding) = (text.as_ptr().cast(), ffi::SQLITE_UTF8 as u8);
                    ffi::sqlite3_bind_text64(raw, index, start, text.len() as u64, copy, encoding)
                }
                Data::Blob(bytes) => {
                    ffi::sqlite3_bind_blob64(raw, index, bytes.as_ptr().cast(), bytes.len() as u64, copy)
                }
            }
        }
    }

    fn step_to_end(&self, call: &Call<'_>) -> Result<Stepped> {
        loop {
            let stepped = self.step_once(call)?;
            if !stepped.has_row {
                return Ok(stepped);
            }
        }
    }

    #[inline]
    fn step_once(&self, call: &Call<'_>) -> Result<Stepped> {
        if self.raw.is_null() {
            return Ok(Stepped::default());
        }
        let was_in_transaction = call.is_in_transaction();
        call.statement.set(self.raw);
        // SAFETY: the statement is alive, and `call` has checked that it is not running.
        let has_row = call.within_stack(|| match unsafe { ffi::sqlite3_step(self.raw) } {
            _ if call.is_spoiled.get() => Err(Error::of_code(ffi::SQLITE_ABORT)),
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => Err(call.error(code)),
        });
        call.statement.take();
        // SAFETY: the database is open, and the statement is alive and has stopped.
        unsafe {
            if !matches!(has_row, Ok(true)) {
                ffi::sqlite3_reset(self.raw);
            }
            if call.is_spoiled.get() && !self.is_read_only && call.is_in_transaction() {
                // Neither the program's authorizer nor its progress handler may prevent this.
                let hooks = (call.state.has_authorizer.take(), call.state.progress_interval.take());
                ffi::sqlite3_exec(call.raw(), c"ROLLBACK".as_ptr(), None, ptr::null_mut(), ptr::null_mut());
                call.state.has_authorizer.set(hooks.0);
                call.state.progress_interval.set(hooks.1);
            }
            if has_row.is_err() && was_in_transaction && !call.is_in_transaction() {
                self.database.has_lost_transaction.store(true, Relaxed);
            }
            Ok(Stepped {
                has_row: has_row?,
                columns: ffi::sqlite3_column_count(self.raw) as usize,
                revision: ffi::sqlite3_stmt_status(self.raw, ffi::SQLITE_STMTSTATUS_REPREPARE, 0),
                changes: ffi::sqlite3_changes64(call.raw()),
                last_row_id: ffi::sqlite3_last_insert_rowid(call.raw()),
            })
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        self.database.abandon(Handle::Statement(self.raw));
    }
}

/// A statement's current row. Reading a column may move its bytes, so each result borrows the row mutably.
pub struct Row<'a> {
    database: *mut ffi::sqlite3,
    raw: *mut ffi::sqlite3_stmt,
    call: PhantomData<&'a ()>,
}

impl Row<'_> {
    pub fn columns(&self) -> usize {
        // SAFETY: the statement is alive or null.
        unsafe { ffi::sqlite3_column_count(self.raw) as usize }
    }

    pub fn name(&mut self, column: usize) -> &[u8] {
        // SAFETY: SQLite checks the index, and the name lasts until the statement is next used.
        unsafe { bytes_at(ffi::sqlite3_column_name(self.raw, column as c_int)) }.unwrap_or_default()
    }

    /// The type that the column's table declares for it.
    pub fn declared_type(&mut self, column: usize) -> Option<&[u8]> {
        // SAFETY: as in `name`.
        unsafe { bytes_at(ffi::sqlite3_column_decltype(self.raw, column as c_int)) }
    }

    /// A column's value. If `as_blob`, anything but `NULL` is converted to bytes. `None` if memory runs out.
    #[inline]
    pub fn get(&mut self, column: usize, as_blob: bool) -> Option<Data<'_>> {
        let (raw, column) = (self.raw, column as c_int);
        // SAFETY: SQLite checks the index, and the bytes last until the statement is next used. Each length is read
        // after its pointer, since reading that may convert the value.
        unsafe {
            let bytes = |start: *const c_void| {
                let has_failed = start.is_null() && ffi::sqlite3_errcode(self.database) == ffi::SQLITE_NOMEM;
                slice_at(start, ffi::sqlite3_column_bytes(raw, column)).filter(|_| !has_failed)
            };
            Some(match ffi::sqlite3_column_type(raw, column) {
                ffi::SQLITE_NULL => Data::Null,
                ffi::SQLITE_INTEGER if !as_blob => Data::Integer(ffi::sqlite3_column_int64(raw, column)),
                ffi::SQLITE_FLOAT if !as_blob => Data::Real(ffi::sqlite3_column_double(raw, column)),
                ffi::SQLITE_TEXT if !as_blob => Data::Text(bytes(ffi::sqlite3_column_text(raw, column).cast())?),
                _ => Data::Blob(bytes(ffi::sqlite3_column_blob(raw, column))?),
            })
        }
    }
}
