//! A call: one use of an open database, under its lock.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::{Duration, Instant};

use crate::raw::{Connection, with_current_set};
use crate::{Database, Error, Host, Result};

/// What a database's lock guards.
pub(crate) struct State {
    pub connection: Connection,
    /// A copy of SQLite's busy timeout, which has no getter.
    pub busy_timeout: Cell<c_int>,
    pub has_authorizer: Cell<bool>,
    /// How many instructions pass between calls of the host's progress handler, or 0, and how many have since the last.
    pub progress_interval: Cell<c_int>,
    pub progress: Cell<c_int>,
    /// The stack that the deepest expression in the parsed schema may need.
    pub schema_reserve: Cell<usize>,
}

impl State {
    pub fn new(connection: Connection) -> State {
        State {
            connection,
            busy_timeout: Cell::default(),
            has_authorizer: Cell::default(),
            progress_interval: Cell::default(),
            progress: Cell::default(),
            schema_reserve: Cell::default(),
        }
    }
}

pub(crate) struct Call<'a> {
    pub database: &'a Database,
    pub state: &'a State,
    pub host: &'a dyn Host,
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

impl<'a> Call<'a> {
    #[inline]
    pub fn new(database: &'a Database, state: &'a State) -> Call<'a> {
        Call {
            database,
            state,
            host: &*database.host,
            source: None,
            next_poll: Cell::default(),
            is_spoiled: Cell::default(),
            is_too_deep: Cell::default(),
            stack_reserve: Cell::default(),
            has_ended_wait: Cell::default(),
        }
    }

    #[inline]
    pub fn connection(&self) -> &Connection {
        &self.state.connection
    }

    /// Runs `body` as the thread's current call.
    #[inline]
    pub fn run<R>(&self, body: impl FnOnce(&Call<'_>) -> Result<R>) -> Result<R> {
        let result = with_current_set(Some(self), || body(self));
        if self.has_ended_wait.get() {
            self.set_busy_timeouts(|state| state.busy_timeout.get());
        }
        result.map_err(|error| if self.is_too_deep.get() { Error::TooDeep } else { error })
    }

    /// Runs the host's code, which is no part of this call.
    pub fn call_host<R>(&self, body: impl FnOnce(&dyn Host) -> R) -> R {
        with_current_set(None, || body(self.host))
    }

    /// Waits between two attempts to lock a file.
    pub fn sleep(&self, length: Duration) {
        self.call_host(|host| host.sleep(length));
        if self.host.is_stopping() || self.connection().is_interrupted() {
            // Without a timeout, SQLite gives up after its next attempt.
            self.has_ended_wait.set(true);
            self.set_busy_timeouts(|_| 0);
        }
    }

    fn set_busy_timeouts(&self, timeout: impl Fn(&State) -> c_int) {
        for state in [self.state].into_iter().chain(self.source) {
            state.connection.set_busy_timeout(timeout(state));
        }
    }
}
