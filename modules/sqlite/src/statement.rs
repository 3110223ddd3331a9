//! Prepared statements, and what follows a step that fails.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::Call;
use crate::database::Handle;
use crate::raw::{Phase, StatementHandle};
use crate::{Data, Database, Error, Result, Row, ffi};

/// A compiled statement. One that has finished or failed is reset, and so holds no lock on the database.
pub struct Statement {
    database: Arc<Database>,
    handle: StatementHandle,
    pub is_read_only: bool,
    /// Each parameter's name with its prefix, such as `:id`. A plain `?` has none.
    pub parameters: Vec<Option<Box<[u8]>>>,
}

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
            let connection = call.connection();
            let (handle, rest) = call.within_stack(None, || connection.prepare(sql))?;
            let (is_read_only, parameters) = (connection.is_read_only(&handle)?, connection.parameter_names(&handle)?);
            Ok((Statement { database: Arc::clone(self), handle, is_read_only, parameters }, rest))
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
        self.database.call(deepest, |call| if self.handle.is_in_use() { Err(Error::InCallback) } else { body(call) })
    }

    /// Binds the parameters, and runs to the first row, or past all rows if `skips_rows`.
    pub fn start(&self, parameters: &[Data<'_>], skips_rows: bool) -> Result<Stepped> {
        self.call(Phase::InFunction, |call| {
            call.connection().bind(&self.handle, parameters)?;
            if skips_rows { self.step_to_end(call) } else { self.step_once(call) }
        })
    }

    /// Runs to the next row.
    pub fn step(&self) -> Result<Stepped> {
        self.call(Phase::InFunction, |call| self.step_once(call))
    }

    /// Gives up the remaining rows.
    pub fn reset(&self) -> Result<()> {
        self.call(Phase::InFunction, |call| call.connection().reset(&self.handle))
    }

    /// Lends the current row, and the names and types of the columns. This neither blocks nor calls the host.
    pub fn with_row<R>(&self, read: impl FnOnce(&mut Row<'_>) -> R) -> Result<R> {
        self.call(Phase::Inside, |call| call.connection().with_row(&self.handle, read))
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
        let (connection, handle) = (call.connection(), &self.handle);
        if handle.is_empty() {
            return Ok(Stepped::default());
        }
        let was_in_transaction = connection.is_in_transaction();
        let has_row = call.within_stack(Some(handle), || match connection.step(handle) {
            _ if call.is_spoiled.get() => Err(Error::of_code(ffi::SQLITE_ABORT)),
            has_row => has_row,
        });
        if !matches!(has_row, Ok(true)) {
            _ = connection.reset(handle);
        }
        if call.is_spoiled.get() && !self.is_read_only && connection.is_in_transaction() {
            // Neither the program's authorizer nor its progress handler may prevent this.
            let hooks = (call.state.has_authorizer.take(), call.state.progress_interval.take());
            _ = connection.execute(c"ROLLBACK");
            call.state.has_authorizer.set(hooks.0);
            call.state.progress_interval.set(hooks.1);
        }
        if has_row.is_err() && was_in_transaction && !connection.is_in_transaction() {
            self.database.has_lost_transaction.store(true, Relaxed);
        }
        connection.status(handle, has_row?)
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        self.database.abandon(Handle::Statement(std::mem::take(&mut self.handle)));
    }
}
