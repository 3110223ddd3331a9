//! A call: one use of an open database, under its lock.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::ptr;
use std::time::{Duration, Instant};

use crate::data::bytes_at;
use crate::patterns::Definition;
use crate::{Database, Error, Host, Result, ffi};

/// What a database is doing, from the least restrictive to the most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    Idle,
    /// A function or the trace hook is running, from which SQLite allows other statements.
    InFunction,
    /// SQLite is at a point from which it must not be entered again.
    Inside,
}

/// A statement or a blob, which must be ended before its database closes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Handle {
    Statement(*mut ffi::sqlite3_stmt),
    Blob(*mut ffi::sqlite3_blob),
}

// SAFETY: a handle is used only under its database's lock.
unsafe impl Send for Handle {}

/// What a database's lock guards.
pub(crate) struct State {
    /// Null before opening and after closing. A database is opened only once, so its handles are valid while it is not.
    pub raw: Cell<*mut ffi::sqlite3>,
    pub phase: Cell<Phase>,
    pub handles: RefCell<BTreeSet<Handle>>,
    /// A copy of SQLite's busy timeout, which has no getter.
    pub busy_timeout: Cell<c_int>,
    pub has_authorizer: Cell<bool>,
    /// How many instructions pass between calls of the host's progress handler, or 0, and how many have since the last.
    pub progress_interval: Cell<c_int>,
    pub progress: Cell<c_int>,
    /// How many backups are reading this database.
    pub backups: Cell<usize>,
    pub is_backup_target: Cell<bool>,
    /// The stack that the deepest expression in the parsed schema may need.
    pub schema_reserve: Cell<usize>,
    pub pattern_functions: RefCell<Vec<*mut Definition>>,
}

// SAFETY: a connection may move between threads, if only one uses it at a time.
unsafe impl Send for State {}

impl State {
    pub fn new() -> State {
        State {
            raw: Cell::default(),
            phase: Cell::new(Phase::Idle),
            handles: RefCell::default(),
            busy_timeout: Cell::default(),
            has_authorizer: Cell::default(),
            progress_interval: Cell::default(),
            progress: Cell::default(),
            backups: Cell::default(),
            is_backup_target: Cell::default(),
            schema_reserve: Cell::default(),
            pattern_functions: RefCell::default(),
        }
    }

    /// Fails unless the database is open, and no further than `deepest` into SQLite.
    #[inline]
    pub fn check(&self, deepest: Phase) -> Result<()> {
        match () {
            () if self.raw.get().is_null() => Err(Error::Closed),
            () if self.phase.get() > deepest => Err(Error::InCallback),
            () if self.is_backup_target.get() && deepest != Phase::Inside => Err(Error::InBackup),
            () => Ok(()),
        }
    }
}

pub(crate) struct Call<'a> {
    pub database: &'a Database,
    pub state: &'a State,
    pub host: &'a dyn Host,
    /// The statement that is being stepped, or null.
    pub statement: Cell<*mut ffi::sqlite3_stmt>,
    /// The source of the backup that is being stepped.
    pub source: Option<&'a State>,
    pub next_poll: Cell<Option<Instant>>,
    /// A collation has failed, so what the statement has written may be out of order.
    pub is_spoiled: Cell<bool>,
    pub is_too_deep: Cell<bool>,
    /// The stack that must be left for SQLite to allocate.
    pub stack_reserve: Cell<usize>,
    has_ended_wait: Cell<bool>,
}

thread_local! {
    /// The call that SQLite is serving. It is null while the host's code runs.
    static CURRENT: Cell<*const Call<'static>> = const { Cell::new(ptr::null()) };
}

#[inline]
pub(crate) fn with_current<R>(body: impl FnOnce(&Call<'_>) -> R) -> Option<R> {
    // SAFETY: `with_current_set` keeps the pointer there only while it borrows the call.
    unsafe { CURRENT.get().as_ref() }.map(body)
}

#[inline]
pub(crate) fn with_current_set<R>(call: Option<&Call<'_>>, body: impl FnOnce() -> R) -> R {
    struct Restore(*const Call<'static>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(call.map_or(ptr::null(), |call| ptr::from_ref(call).cast())));
    body()
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(database: &'a Database, state: &'a State) -> Call<'a> {
        Call {
            database,
            state,
            host: &*database.host,
            statement: Cell::default(),
            source: None,
            next_poll: Cell::default(),
            is_spoiled: Cell::default(),
            is_too_deep: Cell::default(),
            stack_reserve: Cell::default(),
            has_ended_wait: Cell::default(),
        }
    }

    pub fn raw(&self) -> *mut ffi::sqlite3 {
        self.state.raw.get()
    }

    /// Runs `body` as the thread's current call.
    #[inline]
    pub fn run<R>(&self, body: impl FnOnce(&Call<'_>) -> Result<R>) -> Result<R> {
        let outer = self.state.phase.replace(Phase::Inside);
        let result = with_current_set(Some(self), || body(self));
        self.state.phase.set(outer);
        if self.has_ended_wait.get() {
            self.set_busy_timeouts(|state| state.busy_timeout.get());
        }
        result.map_err(|error| if self.is_too_deep.get() { Error::TooDeep } else { error })
    }

    /// Runs the host's code, which may use the database again as far as `phase` allows.
    pub fn call_host<R>(&self, phase: Phase, body: impl FnOnce(&dyn Host) -> R) -> R {
        // SQLite also calls functions while it plans or resets a statement.
        let phase = if phase == Phase::InFunction && self.is_executing() { phase } else { Phase::Inside };
        let outer = self.state.phase.replace(phase);
        let result = with_current_set(None, || body(self.host));
        self.state.phase.set(outer);
        result
    }

    pub fn is_executing(&self) -> bool {
        // SAFETY: the statement is being stepped, or is null, which SQLite accepts.
        unsafe { ffi::sqlite3_stmt_busy(self.statement.get()) != 0 }
    }

    pub fn is_in_transaction(&self) -> bool {
        // SAFETY: the database is open.
        unsafe { ffi::sqlite3_get_autocommit(self.raw()) == 0 }
    }

    /// Turns a result code into the database's error.
    pub fn check(&self, code: c_int) -> Result<()> {
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.error(code)) }
    }

    pub fn error(&self, code: c_int) -> Error {
        // SAFETY: the database is open, or null, which SQLite accepts. The message is copied at once.
        let (extended, message) =
            unsafe { (ffi::sqlite3_extended_errcode(self.raw()), bytes_at(ffi::sqlite3_errmsg(self.raw()))) };
        match message {
            Some(message) if extended & 0xff == code & 0xff => {
                Error::Sqlite { code: extended, message: String::from_utf8_lossy(message).into_owned() }
            }
            _ => Error::of_code(code),
        }
    }

    /// Whether [`Database::interrupt`] has been called during the running statements.
    pub fn is_interrupted(&self) -> bool {
        // SAFETY: the database is open, unless it is just being opened.
        !self.raw().is_null() && unsafe { ffi::sqlite3_is_interrupted(self.raw()) != 0 }
    }

    /// Waits between two attempts to lock a file.
    pub fn sleep(&self, length: Duration) {
        self.call_host(Phase::Inside, |host| host.sleep(length));
        if self.host.is_stopping() || self.is_interrupted() {
            // Without a timeout, SQLite gives up after its next attempt.
            self.has_ended_wait.set(true);
            self.set_busy_timeouts(|_| 0);
        }
    }

    fn set_busy_timeouts(&self, timeout: impl Fn(&State) -> c_int) {
        for state in [self.state].into_iter().chain(self.source).filter(|state| !state.raw.get().is_null()) {
            // SAFETY: the database is open, and its lock is held.
            unsafe { ffi::sqlite3_busy_timeout(state.raw.get(), timeout(state)) };
        }
    }

    /// Ends a statement or a blob, unless it has been ended.
    pub fn end(&self, handle: Handle) -> c_int {
        if !self.state.handles.borrow_mut().remove(&handle) {
            return ffi::SQLITE_OK;
        }
        // SAFETY: the handle was in the set, so it is alive. Its owner has given it up, or the database is closing.
        unsafe {
            match handle {
                Handle::Statement(raw) => ffi::sqlite3_finalize(raw),
                Handle::Blob(raw) => ffi::sqlite3_blob_close(raw),
            }
        }
    }
}
