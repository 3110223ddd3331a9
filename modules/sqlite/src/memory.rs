//! Counts each of SQLite's blocks towards the database that asked for it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::raw::with_current;

/// The host is asked before a block of this size is taken.
const LARGE: usize = 64 << 10;

/// The bytes that one database holds, and the most that it may.
#[derive(Default)]
pub(crate) struct Account {
    pub used: AtomicUsize,
    pub limit: AtomicUsize,
}

impl Account {
    #[inline]
    pub fn resize(&self, before: usize, after: usize) {
        self.used.fetch_add(after.wrapping_sub(before), Relaxed);
    }
}

#[inline]
pub(crate) fn current_account() -> Option<Arc<Account>> {
    with_current(|call| Arc::clone(&call.database.account))
}

/// Whether the current call may take `bytes` more.
///
/// Most of SQLite's recursion allocates as it descends, so refusing when the stack is nearly full also ends that.
#[inline]
pub(crate) fn may_take(bytes: usize) -> bool {
    with_current(|call| {
        let account = &call.database.account;
        account.used.load(Relaxed).saturating_add(bytes) <= account.limit.load(Relaxed)
            && (bytes < LARGE || call.host.has_memory_for(bytes))
            && call.has_stack_room()
    })
    .unwrap_or(true)
}
