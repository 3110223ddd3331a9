//! The locks on caches. A wait for SQLite's own lock on a shared cache cannot be interrupted, so the connections that
//! use one form a group, and take the group's lock first.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_runtime::Lock;
use pyweft_sqlite::Database;
use pyweft_sqlite::constants::SQLITE_BUSY;

use super::errors::with_code;

#[derive(Default)]
struct Group {
    lock: Arc<Lock>,
    /// Keeps each database until it is closed, since dropping it would take the cache's lock.
    members: Mutex<Vec<Arc<Database>>>,
}

/// The groups with a shared cache, by path.
#[derive(Default, Trace)]
struct SharedGroups(#[trace(skip, reset)] Mutex<HashMap<Vec<u8>, Weak<Group>>>);

fn shared_group(name: &[u8], t: &Thread) -> Option<Arc<Group>> {
    let mut parts = name.split(|byte| b"?&#".contains(byte));
    let path = parts.next().filter(|path| path.starts_with(b"file:") && parts.any(|it| it == b"cache=shared"))?;
    let shared = t.state::<SharedGroups>();
    let mut groups = shared.0.lock();
    groups.get(path).and_then(Weak::upgrade).or_else(|| {
        let group = Arc::default();
        groups.retain(|_, group| group.strong_count() > 0);
        groups.insert(path.to_vec(), Arc::downgrade(&group));
        Some(group)
    })
}

impl Group {
    /// Takes the lock, and returns false if this thread already had it.
    #[inline]
    fn take(&self, t: &mut Thread) -> PyResult<bool> {
        if self.lock.holder() == Some(t.attachment.state().id()) {
            return Ok(false);
        }
        // At exit the holder is a daemon thread that will never run again.
        let is_taken =
            if t.world().is_finalizing() { t.try_acquire(&self.lock)? } else { t.acquire(&self.lock, None)? };
        if is_taken { Ok(true) } else { Err(with_code(SQLITE_BUSY, "database is locked", t)) }
    }
}

/// The groups of one connection: that of its main database, and those of the shared caches that it has attached.
pub struct Groups {
    main: Arc<Group>,
    /// All of them, in the order of their addresses, in which they are locked so that two threads cannot deadlock.
    all: Mutex<Vec<Arc<Group>>>,
    count: AtomicUsize,
}

/// The locks that a thread must release.
pub enum Taken {
    Nothing,
    Main,
    Several(Box<[Arc<Lock>]>),
}

impl Groups {
    pub fn new(name: &[u8], t: &Thread) -> Groups {
        let main = shared_group(name, t).unwrap_or_default();
        Groups { all: vec![main.clone()].into(), main, count: 1.into() }
    }

    /// Orders connections, for those who lock two.
    pub fn rank(&self) -> usize {
        Arc::as_ptr(&self.main).addr()
    }

    pub fn note_opened(&self, database: &Arc<Database>) {
        self.main.members.lock().push(database.clone());
    }

    pub fn note_closed(&self, database: &Arc<Database>) {
        for group in self.all.lock().iter() {
            group.members.lock().retain(|member| !Arc::ptr_eq(member, database));
        }
    }

    /// Joins the group of a database that is about to be attached, if its cache is shared.
    pub fn join(&self, name: &[u8], database: &Arc<Database>, t: &Thread) {
        let Some(group) = shared_group(name, t) else { return };
        let mut all = self.all.lock();
        if let Err(place) = all.binary_search_by_key(&Arc::as_ptr(&group), Arc::as_ptr) {
            group.members.lock().push(database.clone());
            all.insert(place, group);
            self.count.store(all.len(), Relaxed);
        }
    }

    pub fn overlap(&self, other: &Groups) -> bool {
        let ours = self.all.lock().clone();
        other.all.lock().iter().any(|theirs| ours.iter().any(|group| Arc::ptr_eq(group, theirs)))
    }

    /// Whether this thread could take the locks at once.
    pub fn are_available(&self, t: &Thread) -> bool {
        let id = t.attachment.state().id();
        self.all.lock().iter().all(|group| group.lock.holder().is_none_or(|holder| holder == id))
    }

    #[inline]
    pub fn take(&self, t: &mut Thread) -> PyResult<Taken> {
        if self.count.load(Relaxed) == 1 {
            let taken = if self.main.take(t)? { Taken::Main } else { Taken::Nothing };
            // Another thread may have attached a cache during the wait.
            if self.count.load(Relaxed) == 1 {
                return Ok(taken);
            }
            self.release(taken, t);
        }
        self.take_all(t)
    }

    #[cold]
    fn take_all(&self, t: &mut Thread) -> PyResult<Taken> {
        loop {
            let (all, mut locks) = (self.all.lock().clone(), Vec::new());
            let outcome = all
                .iter()
                .try_for_each(|group| group.take(t).map(|is_new| locks.extend(is_new.then(|| group.lock.clone()))));
            let taken = Taken::Several(locks.into());
            if outcome.is_ok() && self.count.load(Relaxed) == all.len() {
                return Ok(taken);
            }
            self.release(taken, t);
            outcome?;
        }
    }

    #[inline]
    pub fn release(&self, taken: Taken, t: &mut Thread) {
        match taken {
            Taken::Nothing => {}
            Taken::Main => _ = t.release(&self.main.lock),
            Taken::Several(locks) => locks.iter().for_each(|lock| _ = t.release(lock)),
        }
    }
}
