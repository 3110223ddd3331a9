//! A connection: opening, closing, settings and images.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::{Mutex, ReentrantMutex};

use crate::call::{Call, State};
use crate::memory::Account;
use crate::raw::{BlobHandle, Connection, Interrupter, Phase, StatementHandle};
use crate::stack::stack_pointer;
use crate::{Error, Host, Image, Namespace, Result, ffi, hooks, math, patterns, text};

/// A connection to a database.
///
/// Its lock makes it safe, but a wait for that lock cannot be interrupted, so the owner should take one of its own
/// first.
pub struct Database {
    pub(crate) state: ReentrantMutex<State>,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) account: Arc<Account>,
    /// The lowest address that the stack may reach.
    pub(crate) stack_floor: AtomicUsize,
    interrupter: Interrupter,
    /// The handles that have been dropped. The next call ends them, since that may block or call the host.
    abandoned: Mutex<Vec<Handle>>,
    has_abandoned: AtomicBool,
    pub(crate) has_lost_transaction: AtomicBool,
}

/// A statement or a blob.
pub(crate) enum Handle {
    Statement(StatementHandle),
    Blob(BlobHandle),
}

impl Database {
    /// A connection that is not open yet.
    pub fn new(host: Arc<dyn Host>, namespace: Arc<Namespace>) -> Arc<Database> {
        let connection = Connection::new(namespace);
        Arc::new(Database {
            interrupter: connection.interrupter(),
            state: ReentrantMutex::new(State::new(connection)),
            host,
            account: Arc::default(),
            stack_floor: AtomicUsize::default(),
            abandoned: Mutex::default(),
            has_abandoned: AtomicBool::default(),
            has_lost_transaction: AtomicBool::default(),
        })
    }

    /// Lets the next calls take this many more bytes of memory, and of the calling thread's stack.
    #[inline]
    pub fn allow(&self, memory: usize, stack: usize) {
        self.account.limit.store(self.memory_used().saturating_add(memory), Relaxed);
        self.stack_floor.store(stack_pointer().saturating_sub(stack), Relaxed);
    }

    #[inline]
    pub fn memory_used(&self) -> usize {
        self.account.used.load(Relaxed)
    }

    /// Whether a failed statement has rolled a transaction back since this was last asked.
    pub fn take_lost_transaction(&self) -> bool {
        self.has_lost_transaction.swap(false, Relaxed)
    }

    /// Runs `body` as a call, unless the database is closed or is further than `deepest` into SQLite.
    #[inline]
    pub(crate) fn call<R>(&self, deepest: Phase, body: impl FnOnce(&Call<'_>) -> Result<R>) -> Result<R> {
        let state = self.state.lock();
        state.connection.check_phase(deepest)?;
        Call::new(self, &state).run(|call| {
            if deepest != Phase::Inside && self.has_abandoned.load(Relaxed) {
                self.end_abandoned(call);
            }
            body(call)
        })
    }

    /// Runs `body` under the lock, which makes it cheaper for several calls to take.
    #[inline]
    pub fn holding_lock<R>(&self, body: impl FnOnce() -> R) -> R {
        let _held = self.state.lock();
        body()
    }

    pub(crate) fn abandon(&self, handle: Handle) {
        let mut abandoned = self.abandoned.lock();
        abandoned.push(handle);
        self.has_abandoned.store(true, Relaxed);
    }

    fn end_abandoned(&self, call: &Call<'_>) {
        let mut abandoned = self.abandoned.lock();
        self.has_abandoned.store(false, Relaxed);
        let handles = std::mem::take(&mut *abandoned);
        drop(abandoned);
        for handle in handles {
            _ = match handle {
                Handle::Statement(statement) => call.connection().finalize(statement),
                Handle::Blob(blob) => call.connection().close_blob(&blob),
            };
        }
    }

    /// Opens the database. Temporary data stays in memory unless `spills_to_files`.
    pub fn open(&self, name: &CStr, busy_timeout: i32, spills_to_files: bool) -> Result<()> {
        let state = self.state.lock();
        Call::new(self, &state).run(|call| match call.connection().open(name) {
            // It has been opened before.
            Err(Error::Closed) => Err(Error::Closed),
            opened => {
                let configured = opened.and_then(|()| configure(call, busy_timeout, spills_to_files));
                configured.inspect_err(|_| _ = call.connection().close())
            }
        })
    }

    /// Ends every statement and blob, and rolls back what is not committed. Closing twice does nothing.
    pub fn close(&self) -> Result<()> {
        let closed = self.call(Phase::Idle, |call| call.connection().close());
        if let Err(Error::Closed) = closed { Ok(()) } else { closed }
    }

    /// Makes the running statements fail. This never waits for a call.
    pub fn interrupt(&self) {
        self.interrupter.interrupt();
    }

    pub fn is_in_transaction(&self) -> Result<bool> {
        let connection = &self.state.lock().connection;
        connection.check_phase(Phase::Inside).map(|()| connection.is_in_transaction())
    }

    /// Whether the database is open, and none of its callbacks is running.
    pub fn is_idle(&self) -> bool {
        self.state.lock().connection.check_phase(Phase::Idle).is_ok()
    }

    pub fn total_changes(&self) -> Result<i64> {
        self.call(Phase::Inside, |call| Ok(call.connection().total_changes()))
    }

    /// Gives a limit, and sets it unless `value` is negative. `None` if there is no such category.
    pub fn limit(&self, category: i32, value: i32) -> Result<Option<i32>> {
        self.call(if value < 0 { Phase::Inside } else { Phase::InFunction }, |call| {
            Ok(Some(call.connection().limit(category, value)).filter(|before| *before >= 0))
        })
    }

    /// Sets one of [`SWITCHES`](crate::constants::SWITCHES) if `value` is given, and gives its state.
    pub fn switch(&self, option: i32, value: Option<bool>) -> Result<bool> {
        let deepest = if value.is_some() { Phase::Idle } else { Phase::Inside };
        self.call(deepest, |call| call.connection().switch(option, value))
    }

    pub fn serialize(&self, schema: &CStr) -> Result<Option<Image>> {
        self.call(Phase::InFunction, |call| call.within_stack(None, || call.connection().serialize(schema)))
    }

    /// Replaces a schema's database with an in-memory copy of `image`.
    pub fn deserialize(&self, schema: &CStr, image: &[u8]) -> Result<()> {
        self.call(Phase::Idle, |call| {
            let outcome = call.connection().deserialize(schema, image)?;
            call.connection().install_authorizer();
            outcome
        })
    }
}

fn configure(call: &Call<'_>, busy_timeout: i32, spills_to_files: bool) -> Result<()> {
    let connection = call.connection();
    // The bundled build enforces foreign keys by default, which SQLite's usual builds do not.
    connection.switch(ffi::SQLITE_DBCONFIG_ENABLE_FKEY, Some(false))?;
    call.state.busy_timeout.set(busy_timeout);
    connection.set_busy_timeout(busy_timeout);
    if !spills_to_files {
        connection.execute(c"PRAGMA temp_store = MEMORY")?;
    }
    patterns::install(call)?;
    text::install(call)?;
    hooks::install(call);
    math::install(call)
}
