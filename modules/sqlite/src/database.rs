//! A connection: opening, closing, settings and images.

use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use parking_lot::{Mutex, ReentrantMutex};

use crate::call::{Call, Handle, Phase, State};
use crate::constants::SWITCHES;
use crate::memory::Account;
use crate::stack::stack_pointer;
use crate::{Error, Host, Namespace, Result, ffi, hooks, math, patterns, text};

/// A connection to a database.
///
/// Its lock makes it safe, but a wait for that lock cannot be interrupted, so the owner should take one of its own
/// first.
pub struct Database {
    pub(crate) state: ReentrantMutex<State>,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) namespace: Arc<Namespace>,
    pub(crate) account: Arc<Account>,
    /// The lowest address that the stack may reach.
    pub(crate) stack_floor: AtomicUsize,
    /// A copy of the connection's pointer for `interrupt`, which cannot wait for the running call.
    interruptible: Mutex<AtomicPtr<ffi::sqlite3>>,
    /// The handles that have been dropped. The next call ends them, since that may block or call the host.
    abandoned: Mutex<Vec<Handle>>,
    has_abandoned: AtomicBool,
    was_opened: AtomicBool,
    pub(crate) has_lost_transaction: AtomicBool,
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

impl Database {
    /// A connection that is not open yet.
    pub fn new(host: Arc<dyn Host>, namespace: Arc<Namespace>) -> Arc<Database> {
        Arc::new(Database {
            state: ReentrantMutex::new(State::new()),
            host,
            namespace,
            account: Arc::default(),
            stack_floor: AtomicUsize::default(),
            interruptible: Mutex::default(),
            abandoned: Mutex::default(),
            has_abandoned: AtomicBool::default(),
            was_opened: AtomicBool::default(),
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
        state.check(deepest)?;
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
        handles.into_iter().for_each(|handle| _ = call.end(handle));
    }

    /// Opens the database. Temporary data stays in memory unless `spills_to_files`.
    pub fn open(&self, name: &CStr, busy_timeout: i32, spills_to_files: bool) -> Result<()> {
        const FLAGS: c_int =
            ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_URI | ffi::SQLITE_OPEN_NOMUTEX;
        let state = self.state.lock();
        if self.was_opened.swap(true, Relaxed) {
            return Err(Error::Closed);
        }
        Call::new(self, &state).run(|call| {
            let mut raw = ptr::null_mut();
            // SAFETY: the strings last for the call. The connection needs no lock of SQLite's, since it has this one.
            let code = unsafe { ffi::sqlite3_open_v2(name.as_ptr(), &mut raw, FLAGS, self.namespace.name.as_ptr()) };
            state.raw.set(raw);
            state.busy_timeout.set(busy_timeout);
            let opened = call.check(code).and_then(|()| configure(call, spills_to_files));
            match opened {
                Ok(()) => *self.interruptible.lock().get_mut() = raw,
                Err(_) => self.shut(call),
            }
            opened
        })
    }

    /// Ends every statement and blob, and rolls back what is not committed. Closing twice does nothing.
    pub fn close(&self) -> Result<()> {
        let closed = self.call(Phase::Idle, |call| match call.state.backups.get() {
            0 => {
                self.shut(call);
                Ok(())
            }
            _ => Err(Error::InBackup),
        });
        if let Err(Error::Closed) = closed { Ok(()) } else { closed }
    }

    fn shut(&self, call: &Call<'_>) {
        *self.interruptible.lock().get_mut() = ptr::null_mut();
        let handles = call.state.handles.borrow().clone();
        handles.into_iter().for_each(|handle| _ = call.end(handle));
        // SAFETY: nothing uses the connection any more, and the null pointer tells the handles' owners so.
        unsafe { ffi::sqlite3_close(call.state.raw.take()) };
    }

    /// Makes the running statements fail. This never waits for a call.
    pub fn interrupt(&self) {
        let mut raw = self.interruptible.lock();
        if !raw.get_mut().is_null() {
            // SAFETY: `shut` clears the pointer under this lock before it closes the connection.
            unsafe { ffi::sqlite3_interrupt(*raw.get_mut()) };
        }
    }

    pub fn is_in_transaction(&self) -> Result<bool> {
        let state = self.state.lock();
        // SAFETY: the database is open.
        state.check(Phase::Inside).map(|()| unsafe { ffi::sqlite3_get_autocommit(state.raw.get()) == 0 })
    }

    /// Whether the database is open, and none of its callbacks is running.
    pub fn is_idle(&self) -> bool {
        self.state.lock().check(Phase::Idle).is_ok()
    }

    pub fn total_changes(&self) -> Result<i64> {
        // SAFETY: the database is open.
        self.call(Phase::Inside, |call| Ok(unsafe { ffi::sqlite3_total_changes64(call.raw()) }))
    }

    /// Gives a limit, and sets it unless `value` is negative. `None` if there is no such category.
    pub fn limit(&self, category: i32, value: i32) -> Result<Option<i32>> {
        // A worker thread would run collations and allocate outside any call.
        let value = if category == ffi::SQLITE_LIMIT_WORKER_THREADS { value.min(0) } else { value };
        self.call(if value < 0 { Phase::Inside } else { Phase::InFunction }, |call| {
            // SAFETY: the database is open, and SQLite checks the category.
            Ok(Some(unsafe { ffi::sqlite3_limit(call.raw(), category, value) }).filter(|before| *before >= 0))
        })
    }

    /// Sets one of [`SWITCHES`] if `value` is given, and gives its state.
    pub fn switch(&self, option: i32, value: Option<bool>) -> Result<bool> {
        self.call(if value.is_some() { Phase::Idle } else { Phase::Inside }, |call| switch(call, option, value))
    }

    pub fn serialize(&self, schema: &CStr) -> Result<Option<Image>> {
        self.call(Phase::InFunction, |call| {
            let mut length = 0;
            let start = call.within_stack(|| {
                // SAFETY: the database is open, and the result is a new block of `length` bytes, or null.
                Ok(NonNull::new(unsafe { ffi::sqlite3_serialize(call.raw(), schema.as_ptr(), &mut length, 0) }))
            })?;
            match (start, usize::try_from(length)) {
                (_, Err(_)) => Ok(None),
                (None, Ok(1..)) => Err(Error::of_code(ffi::SQLITE_NOMEM)),
                (start, Ok(length)) => Ok(Some(Image { start, length })),
            }
        })
    }

    /// Replaces a schema's database with an in-memory copy of `image`.
    pub fn deserialize(&self, schema: &CStr, image: &[u8]) -> Result<()> {
        const FLAGS: u32 = ffi::SQLITE_DESERIALIZE_FREEONCLOSE | ffi::SQLITE_DESERIALIZE_RESIZEABLE;
        self.call(Phase::Idle, |call| {
            // SAFETY: the database is open, and so its handles are alive.
            let is_in_use = unsafe {
                ffi::sqlite3_txn_state(call.raw(), schema.as_ptr()) > ffi::SQLITE_TXN_NONE
                    || call.state.handles.borrow().iter().any(|handle| match *handle {
                        Handle::Statement(raw) => ffi::sqlite3_stmt_busy(raw) != 0,
                        Handle::Blob(_) => true,
                    })
            };
            // SQLite would free the old database under its readers.
            if is_in_use || call.state.backups.get() > 0 {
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
                ffi::sqlite3_deserialize(call.raw(), schema.as_ptr(), copy, length, length, FLAGS)
            };
            hooks::expire_statements(call);
            call.check(code)
        })
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        // SAFETY: each handle's owner also owns the database, so the remaining ones are abandoned. Outside a call, the
        // callbacks do nothing.
        unsafe {
            for handle in state.handles.take() {
                match handle {
                    Handle::Statement(raw) => ffi::sqlite3_finalize(raw),
                    Handle::Blob(raw) => ffi::sqlite3_blob_close(raw),
                };
            }
            ffi::sqlite3_close(state.raw.take());
        }
    }
}

fn switch(call: &Call<'_>, option: c_int, value: Option<bool>) -> Result<bool> {
    if !SWITCHES.iter().any(|(_, known)| *known == option) {
        return Err(Error::of_code(ffi::SQLITE_MISUSE));
    }
    let (value, mut current): (c_int, c_int) = (value.map_or(-1, c_int::from), 0);
    // SAFETY: every switch takes these two arguments.
    call.check(unsafe { ffi::sqlite3_db_config(call.raw(), option, value, &raw mut current) })?;
    Ok(current != 0)
}

fn configure(call: &Call<'_>, spills_to_files: bool) -> Result<()> {
    // The bundled build enforces foreign keys by default, which SQLite's usual builds do not.
    switch(call, ffi::SQLITE_DBCONFIG_ENABLE_FKEY, Some(false))?;
    let raw = call.raw();
    // SAFETY: the database is open, and the strings are static.
    unsafe {
        call.check(ffi::sqlite3_enable_load_extension(raw, 0))?;
        call.check(ffi::sqlite3_busy_timeout(raw, call.state.busy_timeout.get()))?;
        // This function reveals a pointer, and calls through any pointer that it is given.
        for arity in [1, 2] {
            let (name, data) = (c"fts3_tokenizer".as_ptr(), ptr::null_mut());
            call.check(ffi::sqlite3_create_function_v2(
                raw,
                name,
                arity,
                ffi::SQLITE_UTF8,
                data,
                None,
                None,
                None,
                None,
            ))?;
        }
        if !spills_to_files {
            let sql = c"PRAGMA temp_store = MEMORY".as_ptr();
            call.check(ffi::sqlite3_exec(raw, sql, None, ptr::null_mut(), ptr::null_mut()))?;
        }
    }
    patterns::install(call)?;
    text::install(call)?;
    hooks::install(call);
    math::install(call)
}
