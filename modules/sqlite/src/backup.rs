//! Copying one open database into another.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::{Call, Phase, State};
use crate::{Database, Error, Result, ffi};

/// A backup in progress. Until it is finished, the target cannot be used and the source cannot be closed.
pub struct Backup {
    source: Arc<Database>,
    target: Arc<Database>,
    /// Null unless it is in progress. It changes only under both databases' locks.
    raw: AtomicPtr<ffi::sqlite3_backup>,
}

#[derive(Clone, Copy)]
pub struct BackupStatus {
    /// SQLite's result code.
    pub code: i32,
    pub remaining_pages: i32,
    pub total_pages: i32,
}

impl Backup {
    /// Starts to copy a schema of `source` over the main one of `target`.
    pub fn start(source: &Arc<Database>, schema: &CStr, target: &Arc<Database>) -> Result<Backup> {
        let backup = Backup { source: Arc::clone(source), target: Arc::clone(target), raw: AtomicPtr::default() };
        backup.call(|call, source| {
            source.check(Phase::InFunction).and_then(|()| call.state.check(Phase::Inside))?;
            if call.state.is_backup_target.get() || call.state.backups.get() > 0 {
                return Err(Error::InBackup);
            }
            // SAFETY: both databases are open and locked, and SQLite refuses if they are the same.
            let raw =
                unsafe { ffi::sqlite3_backup_init(call.raw(), c"main".as_ptr(), source.raw.get(), schema.as_ptr()) };
            if raw.is_null() {
                // SAFETY: the target is open.
                return Err(call.error(unsafe { ffi::sqlite3_errcode(call.raw()) }));
            }
            backup.raw.store(raw, Relaxed);
            source.backups.update(|count| count + 1);
            call.state.is_backup_target.set(true);
            Ok(())
        })?;
        Ok(backup)
    }

    /// Runs `body` as a call of the target, which gets the new pages, with the source locked too.
    fn call<R>(&self, body: impl FnOnce(&Call<'_>, &State) -> Result<R>) -> Result<R> {
        // Locking in address order cannot deadlock. The locks are re-entrant.
        let _first = if Arc::as_ptr(&self.source) < Arc::as_ptr(&self.target) { &self.source } else { &self.target }
            .state
            .lock();
        let (source, target) = (self.source.state.lock(), self.target.state.lock());
        if source.phase.get() == Phase::Inside || target.phase.get() != Phase::Idle {
            return Err(Error::InCallback);
        }
        let mut call = Call::new(&self.target, &target);
        call.source = Some(&source);
        call.run(|call| body(call, &source))
    }

    /// Copies up to `pages` pages.
    pub fn step(&self, pages: c_int) -> Result<BackupStatus> {
        self.call(|_, source| {
            let raw = Some(self.raw.load(Relaxed)).filter(|raw| !raw.is_null()).ok_or(Error::Closed)?;
            let outer = source.phase.replace(Phase::Inside);
            // SAFETY: the backup is in progress, so both databases are open, and both are locked.
            let status = unsafe {
                BackupStatus {
                    code: ffi::sqlite3_backup_step(raw, pages),
                    remaining_pages: ffi::sqlite3_backup_remaining(raw),
                    total_pages: ffi::sqlite3_backup_pagecount(raw),
                }
            };
            source.phase.set(outer);
            Ok(status)
        })
    }

    /// Ends the backup, and gives the error of its last step. The target is rolled back unless every page was copied.
    pub fn finish(&self) -> Result<()> {
        self.call(|call, source| {
            let raw = self.raw.swap(ptr::null_mut(), Relaxed);
            if raw.is_null() {
                return Ok(());
            }
            source.backups.update(|count| count - 1);
            call.state.is_backup_target.set(false);
            // SAFETY: as in `step`.
            call.check(unsafe { ffi::sqlite3_backup_finish(raw) })
        })
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        if !self.raw.get_mut().is_null() {
            _ = self.finish();
        }
        if !self.raw.get_mut().is_null() {
            // SQLite still points at both databases, so they must never be freed.
            std::mem::forget((Arc::clone(&self.source), Arc::clone(&self.target)));
        }
    }
}
