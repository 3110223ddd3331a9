//! A connection, and the statements, blobs and backups that it owns.
//!
//! SQLite's callbacks can reach the connection again. So whatever may run one goes through [`Connection::enter`], which
//! refuses what SQLite would not survive at that point.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use parking_lot::Mutex;

use super::Namespace;
use super::callbacks::Definition;
use super::library::{bytes_at, slice_at};
use crate::constants::SWITCHES;
use crate::{BackupStatus, Data, Error, Result, Stepped, ffi};

/// What a database is doing, from the least restrictive to the most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    Idle,
    /// A function or the trace hook is running, from which SQLite allows other statements.
    InFunction,
    /// SQLite is at a point from which it must not be entered again.
    Inside,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Child {
    Statement(*mut ffi::sqlite3_stmt),
    Blob(*mut ffi::sqlite3_blob),
}

impl Child {
    /// # Safety
    /// It must be alive and not running, and is not used again.
    unsafe fn end(self) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Child::Statement(raw) => ffi::sqlite3_finalize(raw),
                Child::Blob(raw) => ffi::sqlite3_blob_close(raw),
            }
        }
    }
}

/// Invariant: a connection is opened only once. So while it is open, a handle that has its `id` is null or alive.
pub(crate) struct Connection {
    id: u64,
    /// Null before opening and after closing.
    raw: Cell<*mut ffi::sqlite3>,
    was_opened: Cell<bool>,
    namespace: Arc<Namespace>,
    interrupter: Interrupter,
    phase: Cell<Phase>,
    /// What must be ended before closing.
    children: RefCell<BTreeSet<Child>>,
    /// The statement that is being stepped, or null. It is also null while a function may use the connection.
    stepping: Cell<*mut ffi::sqlite3_stmt>,
    /// How many backups are reading this database.
    backups: Cell<usize>,
    is_backup_target: Cell<bool>,
    pub(super) definitions: RefCell<Vec<*mut Definition>>,
}

// SAFETY: a connection may move between threads. It is not `Sync`, so only one uses it at a time.
unsafe impl Send for Connection {}

/// Interrupts a connection from any thread, without waiting for it.
#[derive(Clone, Default)]
pub(crate) struct Interrupter(Arc<Mutex<AtomicPtr<ffi::sqlite3>>>);

impl Interrupter {
    pub fn interrupt(&self) {
        let mut raw = self.0.lock();
        if !raw.get_mut().is_null() {
            // SAFETY: `shut` clears the pointer under this lock before it closes the connection.
            unsafe { ffi::sqlite3_interrupt(*raw.get_mut()) };
        }
    }
}

/// Runs `body` with `value` in the cell.
#[inline(always)]
fn with_set<T, R>(cell: &Cell<T>, value: T, body: impl FnOnce() -> R) -> R {
    let outer = cell.replace(value);
    let result = body();
    cell.set(outer);
    result
}

impl Connection {
    pub fn new(namespace: Arc<Namespace>) -> Connection {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Connection {
            id: NEXT_ID.fetch_add(1, Relaxed),
            raw: Cell::default(),
            was_opened: Cell::default(),
            namespace,
            interrupter: Interrupter::default(),
            phase: Cell::new(Phase::Idle),
            children: RefCell::default(),
            stepping: Cell::default(),
            backups: Cell::default(),
            is_backup_target: Cell::default(),
            definitions: RefCell::default(),
        }
    }

    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    /// Fails unless the database is open, and no further than `deepest` into SQLite.
    #[inline]
    pub fn check_phase(&self, deepest: Phase) -> Result<()> {
        match () {
            () if self.raw.get().is_null() => Err(Error::Closed),
            () if self.phase.get() > deepest => Err(Error::InCallback),
            () if self.is_backup_target.get() && deepest != Phase::Inside => Err(Error::InBackup),
            () => Ok(()),
        }
    }

    /// Lends the open connection to `body`, during which it cannot be closed, and no statement can run.
    #[inline]
    pub(super) fn enter<R>(&self, deepest: Phase, body: impl FnOnce(*mut ffi::sqlite3) -> Result<R>) -> Result<R> {
        self.check_phase(deepest)?;
        with_set(&self.phase, Phase::Inside, || body(self.raw.get()))
    }

    /// Lends the connection, if it is open, to a function that runs no callback.
    #[inline]
    pub(super) fn if_open<R>(&self, body: impl FnOnce(*mut ffi::sqlite3) -> R) -> Option<R> {
        Some(self.raw.get()).filter(|raw| !raw.is_null()).map(body)
    }

    /// Runs the body of a function or a trace hook of the connection `raw`. It may run other statements, unless SQLite has
    /// called it while planning or resetting one.
    pub(super) fn in_function<R>(&self, raw: *mut ffi::sqlite3, body: impl FnOnce() -> R) -> R {
        if raw != self.raw.get() || !self.is_executing() {
            return body();
        }
        with_set(&self.phase, Phase::InFunction, || with_set(&self.stepping, ptr::null_mut(), body))
    }

    /// The statement that is being stepped, or null.
    pub(super) fn stepping(&self) -> *mut ffi::sqlite3_stmt {
        self.stepping.get()
    }

    /// Turns a result code into the database's error.
    #[inline]
    pub fn check(&self, code: c_int) -> Result<()> {
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.error(code)) }
    }

    fn error(&self, code: c_int) -> Error {
        // SAFETY: the database is open, or null, which SQLite accepts. The message is copied at once.
        let (extended, message) =
            unsafe { (ffi::sqlite3_extended_errcode(self.raw.get()), bytes_at(ffi::sqlite3_errmsg(self.raw.get()))) };
        match message {
            Some(message) if extended & 0xff == code & 0xff => {
                Error::Sqlite { code: extended, message: String::from_utf8_lossy(message).into_owned() }
            }
            _ => Error::of_code(code),
        }
    }

    /// After a failure, it may still have to be closed.
    pub fn open(&self, name: &CStr) -> Result<()> {
        const FLAGS: c_int =
            ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_URI | ffi::SQLITE_OPEN_NOMUTEX;
        if self.was_opened.replace(true) {
            return Err(Error::Closed);
        }
        let mut raw = ptr::null_mut();
        // SAFETY: the strings last for the call. SQLite needs no lock of its own, since the connection is not `Sync`.
        let code = unsafe { ffi::sqlite3_open_v2(name.as_ptr(), &mut raw, FLAGS, self.namespace.name().as_ptr()) };
        self.raw.set(raw);
        self.check(code)?;
        // SAFETY: the database is open.
        self.check(unsafe { ffi::sqlite3_enable_load_extension(raw, 0) })?;
        // This function reveals a pointer, and calls through any pointer that it is given.
        [1, 2].into_iter().try_for_each(|arity| self.remove_function(c"fts3_tokenizer", arity))?;
        *self.interrupter.0.lock().get_mut() = raw;
        Ok(())
    }

    pub fn close(&self) -> Result<()> {
        self.enter(Phase::Idle, |_| match self.backups.get() {
            // SAFETY: nothing is running, and no backup uses the connection.
            0 => unsafe {
                self.shut();
                Ok(())
            },
            _ => Err(Error::InBackup),
        })
    }

    /// # Safety
    /// No statement may be running, and no backup may use the connection.
    unsafe fn shut(&self) {
        *self.interrupter.0.lock().get_mut() = ptr::null_mut();
        // SAFETY: the children are alive. The null pointer then tells their handles that they are not.
        unsafe {
            self.children.take().into_iter().for_each(|child| _ = child.end());
            ffi::sqlite3_close(self.raw.take());
        }
    }

    /// Whether a statement is being stepped.
    pub fn is_stepping(&self) -> bool {
        !self.stepping.get().is_null()
    }

    /// Whether the statement that is being stepped has started and not finished.
    pub fn is_executing(&self) -> bool {
        // SAFETY: the statement is alive, or is null, which SQLite accepts.
        unsafe { ffi::sqlite3_stmt_busy(self.stepping.get()) != 0 }
    }

    /// Whether a statement is being stepped that may write.
    pub fn is_writing(&self) -> bool {
        // SAFETY: the statement is alive, or is null, which counts as read-only.
        unsafe { ffi::sqlite3_stmt_readonly(self.stepping.get()) == 0 }
    }

    #[inline]
    pub fn is_in_transaction(&self) -> bool {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_get_autocommit(raw) }) == Some(0)
    }

    /// Whether it has been interrupted during the running statements.
    pub fn is_interrupted(&self) -> bool {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_is_interrupted(raw) != 0 }).unwrap_or(false)
    }

    pub fn total_changes(&self) -> i64 {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_total_changes64(raw) }).unwrap_or(0)
    }

    pub fn set_busy_timeout(&self, milliseconds: c_int) {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_busy_timeout(raw, milliseconds) });
    }

    /// Gives a limit, and sets it unless `value` is negative. The result is negative if there is no such category.
    #[inline]
    pub fn limit(&self, category: c_int, value: c_int) -> c_int {
        // A worker thread would run collations and allocate outside any call.
        let value = if category == ffi::SQLITE_LIMIT_WORKER_THREADS { value.min(0) } else { value };
        // SAFETY: the database is open, and SQLite checks the category.
        self.if_open(|raw| unsafe { ffi::sqlite3_limit(raw, category, value) }).unwrap_or(-1)
    }

    /// Sets one of [`SWITCHES`] if `value` is given, and gives its state.
    pub fn switch(&self, option: c_int, value: Option<bool>) -> Result<bool> {
        if !SWITCHES.iter().any(|(_, known)| *known == option) {
            return Err(Error::of_code(ffi::SQLITE_MISUSE));
        }
        self.enter(if value.is_some() { Phase::Idle } else { Phase::Inside }, |raw| {
            let (value, mut current): (c_int, c_int) = (value.map_or(-1, c_int::from), 0);
            // SAFETY: every switch takes these two arguments.
            self.check(unsafe { ffi::sqlite3_db_config(raw, option, value, &raw mut current) })?;
            Ok(current != 0)
        })
    }

    /// Has SQLite parse the schema again when it next needs it.
    pub fn forget_schema(&self) -> Result<()> {
        const WRITABLE: c_int = ffi::SQLITE_DBCONFIG_WRITABLE_SCHEMA;
        let (sql, mut statement, mut was_writable) = (c"PRAGMA writable_schema = RESET".as_ptr(), ptr::null_mut(), 0);
        // SAFETY: the database is open, and the switch takes these arguments. Compiling the pragma carries it out.
        self.enter(Phase::InFunction, |raw| unsafe {
            ffi::sqlite3_db_config(raw, WRITABLE, -1, &raw mut was_writable);
            let code = ffi::sqlite3_prepare_v2(raw, sql, -1, &mut statement, ptr::null_mut());
            ffi::sqlite3_finalize(statement);
            ffi::sqlite3_db_config(raw, WRITABLE, was_writable, ptr::null_mut::<c_int>());
            self.check(code)
        })
    }

    /// Runs SQL, and drops its rows.
    pub fn execute(&self, sql: &CStr) -> Result<()> {
        self.enter(Phase::InFunction, |raw| {
            // SAFETY: the database is open.
            self.check(unsafe { ffi::sqlite3_exec(raw, sql.as_ptr(), None, ptr::null_mut(), ptr::null_mut()) })
        })
    }

    /// `None` if there is no such schema.
    pub fn serialize(&self, schema: &CStr) -> Result<Option<Image>> {
        self.enter(Phase::InFunction, |raw| {
            let mut length = 0;
            // SAFETY: the database is open, and the result is a new block of `length` bytes, or null.
            let start = NonNull::new(unsafe { ffi::sqlite3_serialize(raw, schema.as_ptr(), &mut length, 0) });
            match (start, usize::try_from(length)) {
                (_, Err(_)) => Ok(None),
                (None, Ok(1..)) => Err(Error::of_code(ffi::SQLITE_NOMEM)),
                (start, Ok(length)) => Ok(Some(Image { start, length })),
            }
        })
    }

    /// The outer error is a refusal. After the inner one, the schema may have changed.
    pub fn deserialize(&self, schema: &CStr, image: &[u8]) -> Result<Result<()>> {
        const FLAGS: u32 = ffi::SQLITE_DESERIALIZE_FREEONCLOSE | ffi::SQLITE_DESERIALIZE_RESIZEABLE;
        self.enter(Phase::Idle, |raw| {
            // SAFETY: the database is open, and so its children are alive.
            let is_in_use = unsafe {
                ffi::sqlite3_txn_state(raw, schema.as_ptr()) > ffi::SQLITE_TXN_NONE
                    || self.children.borrow().iter().any(|child| match *child {
                        Child::Statement(raw) => ffi::sqlite3_stmt_busy(raw) != 0,
                        Child::Blob(_) => true,
                    })
            };
            // SQLite would free the old database under its readers.
            if is_in_use || self.backups.get() > 0 {
                return Err(Error::of_code(ffi::SQLITE_BUSY));
            }
            let length = image.len() as i64;
            // SAFETY: the new block has room for the image, and SQLite owns it from here on, even on failure.
            let code = unsafe {
                let copy = ffi::sqlite3_malloc64(image.len().max(1) as u64).cast::<u8>();
                if copy.is_null() {
                    return Err(Error::of_code(ffi::SQLITE_NOMEM));
                }
                ptr::copy_nonoverlapping(image.as_ptr(), copy, image.len());
                ffi::sqlite3_deserialize(raw, schema.as_ptr(), copy, length, length, FLAGS)
            };
            Ok(self.check(code))
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.backups.get() > 0 || self.is_backup_target.get() {
            // An unfinished backup still points at the connection, so neither it nor its file system may be freed.
            return std::mem::forget(Arc::clone(&self.namespace));
        }
        // SAFETY: nothing else can reach the connection. Outside a call, the callbacks do nothing.
        if !crate::folders::close_within(self.namespace.folders(), || unsafe { self.shut() }) {
            std::mem::forget(Arc::clone(&self.namespace));
        }
    }
}

/// The bytes of a whole database.
pub struct Image {
    start: Option<NonNull<u8>>,
    length: usize,
}

// SAFETY: the image owns its block, which any thread may free.
unsafe impl Send for Image {}

impl Image {
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: SQLite has filled this many bytes.
        self.start.map_or(&[], |start| unsafe { std::slice::from_raw_parts(start.as_ptr(), self.length) })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the block came from SQLite's allocator.
        self.start.inspect(|start| unsafe { ffi::sqlite3_free(start.as_ptr().cast()) });
    }
}

/// A statement of the connection `owner`. If it is null, the text had only comments, and it does nothing.
#[derive(Default)]
pub(crate) struct StatementHandle {
    owner: u64,
    raw: AtomicPtr<ffi::sqlite3_stmt>,
    /// Whether a call further up the stack is using it.
    is_in_use: AtomicBool,
}

impl StatementHandle {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.raw.load(Relaxed).is_null()
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }
}

/// Statements.
impl Connection {
    /// Compiles the first statement of `sql`, and gives the rest of the text too.
    pub fn prepare<'s>(&self, sql: &'s CStr) -> Result<(StatementHandle, &'s CStr)> {
        self.enter(Phase::InFunction, |database| {
            let (mut raw, mut rest) = (ptr::null_mut(), sql.as_ptr());
            // SAFETY: the database is open, and SQLite keeps its own copy of the text.
            self.check(unsafe { ffi::sqlite3_prepare_v2(database, sql.as_ptr(), -1, &mut raw, &mut rest) })?;
            self.children.borrow_mut().extend((!raw.is_null()).then_some(Child::Statement(raw)));
            let handle = StatementHandle { owner: self.id, raw: raw.into(), is_in_use: false.into() };
            Ok((handle, &sql[rest.addr() - sql.as_ptr().addr()..]))
        })
    }

    /// As `enter`, and lends a statement that is alive or null, and is not running.
    #[inline]
    fn with_statement<R>(
        &self,
        deepest: Phase,
        handle: &StatementHandle,
        body: impl FnOnce(*mut ffi::sqlite3_stmt) -> Result<R>,
    ) -> Result<R> {
        assert_eq!(handle.owner, self.id);
        self.enter(deepest, |_| {
            if handle.is_in_use() {
                return Err(Error::InCallback);
            }
            handle.is_in_use.store(true, Relaxed);
            let result = body(handle.raw.load(Relaxed));
            handle.is_in_use.store(false, Relaxed);
            result
        })
    }

    pub fn is_read_only(&self, handle: &StatementHandle) -> Result<bool> {
        // SAFETY: the statement is alive or null.
        self.with_statement(Phase::Inside, handle, |raw| Ok(unsafe { ffi::sqlite3_stmt_readonly(raw) != 0 }))
    }

    /// Whether the statement has given a row, and has not finished.
    pub fn is_busy(&self, handle: &StatementHandle) -> Result<bool> {
        // SAFETY: the statement is alive or null.
        self.with_statement(Phase::Inside, handle, |raw| Ok(unsafe { ffi::sqlite3_stmt_busy(raw) != 0 }))
    }

    pub fn parameter_names(&self, handle: &StatementHandle) -> Result<Vec<Option<Box<[u8]>>>> {
        // SAFETY: the statement is alive or null. The names are copied at once.
        self.with_statement(Phase::Inside, handle, |raw| unsafe {
            let name = |index| bytes_at(ffi::sqlite3_bind_parameter_name(raw, index)).map(Box::from);
            Ok((1..=ffi::sqlite3_bind_parameter_count(raw)).map(name).collect())
        })
    }

    pub fn bind(&self, handle: &StatementHandle, parameters: &[Data<'_>]) -> Result<()> {
        let copy = ffi::SQLITE_TRANSIENT();
        // SAFETY: SQLite checks the statement's state and the index, and copies the bytes.
        let bind = |raw, index, data| unsafe {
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
        };
        self.with_statement(Phase::InFunction, handle, |raw| {
            parameters.iter().zip(1..).try_for_each(|(data, index)| self.check(bind(raw, index, *data)))
        })
    }

    /// Says whether there is a row.
    #[inline]
    pub fn step(&self, handle: &StatementHandle) -> Result<bool> {
        self.with_statement(Phase::InFunction, handle, |raw| {
            // SAFETY: the statement is alive or null, and is not running.
            match with_set(&self.stepping, raw, || unsafe { ffi::sqlite3_step(raw) }) {
                ffi::SQLITE_ROW => Ok(true),
                ffi::SQLITE_DONE => Ok(false),
                code => Err(self.error(code)),
            }
        })
    }

    pub fn reset(&self, handle: &StatementHandle) -> Result<()> {
        // SAFETY: the statement is alive or null, and is not running.
        self.with_statement(Phase::InFunction, handle, |raw| self.check(unsafe { ffi::sqlite3_reset(raw) }))
    }

    #[inline]
    pub fn status(&self, handle: &StatementHandle, has_row: bool) -> Result<Stepped> {
        if handle.is_empty() {
            return Ok(Stepped::default());
        }
        // SAFETY: the database is open, and the statement is alive.
        self.with_statement(Phase::Inside, handle, |raw| unsafe {
            Ok(Stepped {
                has_row,
                columns: ffi::sqlite3_column_count(raw) as usize,
                revision: ffi::sqlite3_stmt_status(raw, ffi::SQLITE_STMTSTATUS_REPREPARE, 0),
                changes: ffi::sqlite3_changes64(self.raw.get()),
                last_row_id: ffi::sqlite3_last_insert_rowid(self.raw.get()),
            })
        })
    }

    #[inline]
    pub fn with_row<R>(&self, handle: &StatementHandle, read: impl FnOnce(&mut Row<'_>) -> R) -> Result<R> {
        let database = self.raw.get();
        self.with_statement(Phase::Inside, handle, |raw| Ok(read(&mut Row { database, raw, call: PhantomData })))
    }

    pub fn finalize(&self, handle: StatementHandle) -> Result<c_int> {
        self.end(handle.owner, || Child::Statement(handle.raw.into_inner()))
    }

    /// Ends the child that `take` gives up, unless that is null. Gives SQLite's code.
    fn end(&self, owner: u64, take: impl FnOnce() -> Child) -> Result<c_int> {
        assert_eq!(owner, self.id);
        self.enter(Phase::InFunction, |_| {
            let child = self.children.borrow_mut().take(&take());
            // SAFETY: it was in the set, so it is alive. A running statement is borrowed, so it cannot be given up, and a
            // blob runs no function.
            Ok(child.map_or(ffi::SQLITE_OK, |child| unsafe { child.end() }))
        })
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

/// A blob of the connection `owner`. It is null once it is closed.
#[derive(Default)]
pub(crate) struct BlobHandle {
    owner: u64,
    raw: AtomicPtr<ffi::sqlite3_blob>,
}

impl BlobHandle {
    pub fn is_closed(&self) -> bool {
        self.raw.load(Relaxed).is_null()
    }
}

/// Blobs. All but the first give SQLite's code.
impl Connection {
    /// Gives the blob and its length.
    pub fn open_blob(&self, names: [&CStr; 3], row: i64, is_writable: bool) -> Result<(BlobHandle, usize)> {
        let (mut raw, [schema, table, column]) = (ptr::null_mut(), names.map(CStr::as_ptr));
        // SAFETY: the database is open, and the strings last for the call. The blob is open if that succeeds.
        self.enter(Phase::InFunction, |database| unsafe {
            self.check(ffi::sqlite3_blob_open(database, schema, table, column, row, is_writable.into(), &mut raw))?;
            self.children.borrow_mut().insert(Child::Blob(raw));
            Ok((BlobHandle { owner: self.id, raw: raw.into() }, ffi::sqlite3_blob_bytes(raw) as usize))
        })
    }

    /// Calls `transfer` with the open blob, the length and the offset. SQLite checks that they lie within it.
    fn transfer(
        &self,
        handle: &BlobHandle,
        span: [usize; 2],
        transfer: impl FnOnce(*mut ffi::sqlite3_blob, c_int, c_int) -> c_int,
    ) -> Result<c_int> {
        assert_eq!(handle.owner, self.id);
        self.enter(Phase::InFunction, |_| match span.map(c_int::try_from) {
            _ if handle.is_closed() => Err(Error::ClosedBlob),
            [Ok(length), Ok(offset)] => Ok(transfer(handle.raw.load(Relaxed), length, offset)),
            _ => Ok(ffi::SQLITE_RANGE),
        })
    }

    pub fn read_blob(&self, handle: &BlobHandle, offset: usize, buffer: &mut [u8]) -> Result<c_int> {
        let (start, span) = (buffer.as_mut_ptr().cast(), [buffer.len(), offset]);
        // SAFETY: the blob is open, and `length` is the buffer's.
        self.transfer(handle, span, |raw, length, at| unsafe { ffi::sqlite3_blob_read(raw, start, length, at) })
    }

    pub fn write_blob(&self, handle: &BlobHandle, offset: usize, bytes: &[u8]) -> Result<c_int> {
        let (start, span) = (bytes.as_ptr().cast(), [bytes.len(), offset]);
        // SAFETY: the blob is open, and `length` is that of the bytes.
        self.transfer(handle, span, |raw, length, at| unsafe { ffi::sqlite3_blob_write(raw, start, length, at) })
    }

    pub fn close_blob(&self, handle: &BlobHandle) -> Result<c_int> {
        self.end(handle.owner, || Child::Blob(handle.raw.swap(ptr::null_mut(), Relaxed)))
    }
}

/// A backup between the connections with these ids. Neither can be closed until it is finished, which makes it null.
pub(crate) struct BackupHandle {
    source_and_target: [u64; 2],
    raw: AtomicPtr<ffi::sqlite3_backup>,
}

/// Backups into this connection.
impl Connection {
    /// Runs `body` while this connection cannot be used, unless either is in a callback that forbids a backup.
    fn with_source<R>(&self, source: &Connection, body: impl FnOnce() -> Result<R>) -> Result<R> {
        if source.phase.get() == Phase::Inside || self.phase.get() != Phase::Idle {
            return Err(Error::InCallback);
        }
        with_set(&self.phase, Phase::Inside, body)
    }

    pub fn start_backup(&self, source: &Connection, schema: &CStr) -> Result<BackupHandle> {
        self.with_source(source, || {
            source.enter(Phase::InFunction, |from| {
                let to = self.if_open(|raw| raw).ok_or(Error::Closed)?;
                if self.is_backup_target.get() || self.backups.get() > 0 {
                    return Err(Error::InBackup);
                }
                // SAFETY: both databases are open.
                let raw = unsafe { ffi::sqlite3_backup_init(to, c"main".as_ptr(), from, schema.as_ptr()) };
                if raw.is_null() {
                    // SAFETY: the target is open.
                    return Err(self.error(unsafe { ffi::sqlite3_errcode(to) }));
                }
                source.backups.update(|count| count + 1);
                self.is_backup_target.set(true);
                Ok(BackupHandle { source_and_target: [source.id, self.id], raw: raw.into() })
            })
        })
    }

    pub fn step_backup(&self, source: &Connection, handle: &BackupHandle, pages: c_int) -> Result<BackupStatus> {
        assert_eq!(handle.source_and_target, [source.id, self.id]);
        self.with_source(source, || {
            let raw = Some(handle.raw.load(Relaxed)).filter(|raw| !raw.is_null()).ok_or(Error::Closed)?;
            // SAFETY: the backup is in progress, so both databases are open.
            with_set(&source.phase, Phase::Inside, || unsafe {
                Ok(BackupStatus {
                    code: ffi::sqlite3_backup_step(raw, pages),
                    remaining_pages: ffi::sqlite3_backup_remaining(raw),
                    total_pages: ffi::sqlite3_backup_pagecount(raw),
                })
            })
        })
    }

    /// Finishing twice does nothing.
    pub fn finish_backup(&self, source: &Connection, handle: &BackupHandle) -> Result<()> {
        assert_eq!(handle.source_and_target, [source.id, self.id]);
        self.with_source(source, || {
            let raw = handle.raw.swap(ptr::null_mut(), Relaxed);
            if raw.is_null() {
                return Ok(());
            }
            source.backups.update(|count| count - 1);
            self.is_backup_target.set(false);
            // SAFETY: as in `step_backup`.
            with_set(&source.phase, Phase::Inside, || self.check(unsafe { ffi::sqlite3_backup_finish(raw) }))
        })
    }
}

impl BackupHandle {
    pub fn is_finished(&self) -> bool {
        self.raw.load(Relaxed).is_null()
    }
}
