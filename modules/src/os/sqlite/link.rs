//! One opened database, and the way into SQLite.
//!
//! A thread first takes the link's lock, a wait that can be interrupted, and then runs SQLite detached. It holds the
//! lock only while SQLite runs, and so not while adapters, converters or the iterator of `executemany` do.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Capability, while_detached};
use pyweft_sqlite::constants::{SQLITE_LOCKED, SQLITE_NOMEM};
use pyweft_sqlite::{Database, Error, Namespace};

use super::callbacks::{Callbacks, Hooks};
use super::errors::{exception_for, with_code};
use super::groups::Groups;
use crate::os::descriptors::Descriptors;

/// How far SQLite may go past a memory limit, so that it can still roll back and close.
const OVERDRAFT: usize = 256 << 10;

#[derive(Default, Trace)]
struct Caches {
    #[trace(skip, reset)]
    namespace: OnceLock<Option<Arc<Namespace>>>,
}

pub fn namespace(t: &Thread) -> PyResult<Arc<Namespace>> {
    t.state::<Caches>()
        .namespace
        .get_or_init(|| Namespace::new(Descriptors::of(t).folders().cloned()).map(Arc::new))
        .clone()
        .ok_or_else(|| {
            Raised::new::<exceptions::ImportError>(
                "sqlite3 must first be imported before the host uses SQLite itself, so that pyweft can limit it",
            )
        })
}

/// A use of SQLite that a thread is in the middle of.
pub struct Visit {
    pub link: Ref<Link>,
    /// What a callback has raised, to be raised in place of SQLite's error.
    pub raised: Option<Raised>,
}

/// The thread's visits, with the innermost last.
#[derive(Default)]
pub struct Visits(pub Vec<Visit>);

#[derive(Trace)]
#[class(name = "Link", module = "sqlite3")]
pub struct Link {
    #[trace(skip)]
    pub database: Arc<Database>,
    #[trace(skip)]
    callbacks: Arc<Callbacks>,
    #[trace(skip)]
    groups: Groups,
    #[trace(skip)]
    charge: Mutex<memory::Charge>,
    charged: AtomicUsize,
    pub is_closed: AtomicBool,
    /// An interrupt or a limit has rolled a transaction back, and the program has not acknowledged that with a
    /// rollback.
    pub has_lost_transaction: AtomicBool,
    pub hooks: Hooks,
    /// The idle statements by their text, with the most recently used last.
    pub statements: Ref<Dict>,
    /// The last idle statement, which is newer than those. A loop that repeats it need not touch the dict.
    pub latest_statement: Slot,
    pub most_statements: usize,
}

impl Link {
    pub fn open(name: &CStr, busy_timeout: i32, most_statements: usize, t: &mut Thread) -> PyResult<Ref<Link>> {
        // The checker denies nothing, and must not take a database in memory for a use of files.
        let may_use_files =
            Descriptors::of(t).folders().is_none() && (t.observer().is_some() || t.gate(Capability::Files).is_ok());
        let callbacks = Arc::new(Callbacks::new(may_use_files, t));
        let link = Ref::new(Link {
            database: Database::new(callbacks.clone(), namespace(t)?),
            callbacks,
            groups: Groups::new(name.to_bytes(), t),
            charge: Mutex::default(),
            charged: 0.into(),
            is_closed: false.into(),
            has_lost_transaction: false.into(),
            hooks: Hooks::new(),
            statements: Dict::new(),
            latest_statement: Slot::empty(),
            most_statements,
        });
        let groups = &link.groups;
        Link::run(&link, t, |database| {
            database.open(name, busy_timeout, may_use_files).map(|()| groups.note_opened(database))
        })?;
        Ok(link)
    }

    pub fn close(this: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        let (groups, is_closed) = (&this.groups, &this.is_closed);
        Link::run(this, t, |database| {
            database.close()?;
            is_closed.store(true, Relaxed);
            groups.note_closed(database);
            Ok(())
        })?;
        this.hooks.clear(t)?;
        this.latest_statement.take(t);
        this.statements.clear(t)
    }

    /// Call this before the database with this name is attached, and outside the use of SQLite that attaches it.
    pub fn prepare_to_attach(&self, name: &[u8], t: &Thread) {
        self.groups.join(name, &self.database, t);
    }

    /// Whether this thread could take the lock at once. A finaliser asks, since it must not wait for other threads.
    pub fn is_available(&self, t: &Thread) -> bool {
        self.groups.are_available(t)
    }

    /// Runs `body` with the lock, which this thread may hold already.
    #[inline]
    pub fn locked<R>(&self, t: &mut Thread, body: impl FnOnce(&mut Thread) -> PyResult<R>) -> PyResult<R> {
        let taken = self.groups.take(t)?;
        let result = body(t);
        self.groups.release(taken, t);
        result
    }

    /// Runs `body` with both locks, which are taken in address order so that two threads cannot deadlock.
    pub fn both_locked<R>(
        &self,
        other: &Link,
        t: &mut Thread,
        body: impl FnOnce(&mut Thread) -> PyResult<R>,
    ) -> PyResult<R> {
        let (first, second) = if self.groups.rank() < other.groups.rank() { (self, other) } else { (other, self) };
        first.locked(t, |t| second.locked(t, body))
    }

    /// Charges for the memory that SQLite holds.
    #[inline]
    pub fn settle_memory(&self) {
        let used = self.database.memory_used();
        if self.charged.load(Relaxed) != used {
            let mut charge = self.charge.lock();
            self.charged.store(used, Relaxed);
            charge.set(used);
        }
    }

    /// Tells SQLite how much more memory and stack it may take.
    #[inline]
    pub fn renew_allowance(&self, t: &Thread) {
        self.database.allow(t.room_left().saturating_add(OVERDRAFT), t.attachment.stack_room());
    }

    /// Runs `body` attached, for uses of SQLite that neither block nor call back.
    #[inline]
    pub fn inspect<R>(&self, t: &mut Thread, body: impl FnOnce(&Database) -> pyweft_sqlite::Result<R>) -> PyResult<R> {
        self.locked(t, |t| {
            self.renew_allowance(t);
            body(&self.database).map_err(|failure| exception_for(failure, t))
        })
    }

    /// Fails if this thread is in a callback of another connection to the same cache, whose lock it would wait for.
    pub fn check_cache_is_free(this: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        if this.has_rival(t.lasting_local()) { Err(Link::cache_is_busy(t)) } else { Ok(()) }
    }

    #[inline]
    fn has_rival(&self, visits: &Visits) -> bool {
        visits.0.iter().any(|visit| !std::ptr::eq(&*visit.link, self) && visit.link.groups.overlap(&self.groups))
    }

    fn cache_is_busy(t: &mut Thread) -> Raised {
        with_code(SQLITE_LOCKED, "database table is locked", t)
    }

    /// Runs `body` detached. Its callbacks attach again, and find this link among the thread's visits.
    #[inline]
    pub fn run<R>(
        this: &Ref<Link>,
        t: &mut Thread,
        body: impl FnOnce(&Arc<Database>) -> pyweft_sqlite::Result<R> + Send,
    ) -> PyResult<R> {
        this.locked(t, |t| {
            let visits = t.lasting_local::<Visits>();
            if this.has_rival(visits) {
                return Err(Link::cache_is_busy(t));
            }
            memory::push(&mut visits.0, Visit { link: this.clone(), raised: None })?;
            this.renew_allowance(t);
            let database = &this.database;
            let result = t.lend(|| while_detached(|| body(database)));
            let raised = t.lasting_local::<Visits>().0.pop().and_then(|visit| visit.raised);
            this.settle_memory();
            let has_lost_transaction = result.is_err() && database.take_lost_transaction();
            let gated = if this.callbacks.end_visit() { t.gate(Capability::Files) } else { Ok(()) };
            match (raised, result) {
                (Some(raised), _) if has_lost_transaction => Err(this.report_lost_transaction(raised, t)),
                (Some(raised), _) => Err(raised),
                (None, Err(failure @ (Error::TooDeep | Error::Sqlite { code: SQLITE_NOMEM, .. })))
                    if has_lost_transaction =>
                {
                    Err(this.report_lost_transaction(exception_for(failure, t), t))
                }
                (None, Err(failure)) => Err(gated.err().unwrap_or_else(|| exception_for(failure, t))),
                (None, Ok(result)) => Ok(result),
            }
        })
    }

    #[cold]
    fn report_lost_transaction(&self, raised: Raised, t: &mut Thread) -> Raised {
        self.has_lost_transaction.store(true, Relaxed);
        // The note is optional, and the exception may be an interrupt that must not be replaced.
        _ = raised.as_value().call_method(name!("add_note"), &["SQLite has rolled the transaction back.".into()], t);
        raised
    }
}
