//! Copying one open database into another.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::Arc;

use crate::call::Call;
use crate::raw::{BackupHandle, Connection};
use crate::{Database, Result};

/// A backup in progress. Until it is finished, the target cannot be used and the source cannot be closed.
pub struct Backup {
    source: Arc<Database>,
    target: Arc<Database>,
    handle: BackupHandle,
}

#[derive(Clone, Copy)]
pub struct BackupStatus {
    /// SQLite's result code.
    pub code: i32,
    pub remaining_pages: i32,
    pub total_pages: i32,
}

/// Runs `body` as a call of the target, which gets the new pages, with the source locked too.
fn call<R>(
    source: &Database,
    target: &Database,
    body: impl FnOnce(&Connection, &Connection) -> Result<R>,
) -> Result<R> {
    // Locking in address order cannot deadlock. The locks are re-entrant.
    let _first = if ptr::from_ref(source) < ptr::from_ref(target) { source } else { target }.state.lock();
    let (source_state, target_state) = (source.state.lock(), target.state.lock());
    let mut call = Call::new(target, &target_state);
    call.source = Some(&source_state);
    call.run(|call| body(&source_state.connection, call.connection()))
}

impl Backup {
    /// Starts to copy a schema of `source` over the main one of `target`.
    pub fn start(source: &Arc<Database>, schema: &CStr, target: &Arc<Database>) -> Result<Backup> {
        let handle = call(source, target, |source, target| target.start_backup(source, schema))?;
        Ok(Backup { source: Arc::clone(source), target: Arc::clone(target), handle })
    }

    /// Copies up to `pages` pages.
    pub fn step(&self, pages: c_int) -> Result<BackupStatus> {
        call(&self.source, &self.target, |source, target| target.step_backup(source, &self.handle, pages))
    }

    /// Ends the backup, and gives the error of its last step. The target is rolled back unless every page was copied.
    pub fn finish(&self) -> Result<()> {
        call(&self.source, &self.target, |source, target| target.finish_backup(source, &self.handle))
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        if !self.handle.is_finished() {
            _ = self.finish();
        }
    }
}
