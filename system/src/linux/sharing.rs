//! Timed waits for a named semaphore, and its value.

use std::time::{Duration, SystemTime};

use crate::Result;
use crate::error::succeed;
use crate::sharing::Semaphore;
use crate::time::timespec;

pub(crate) const LARGEST_VALUE: i32 = i32::MAX;

/// The limit goes by the wall clock.
pub(crate) fn wait(semaphore: &Semaphore, limit: Duration) -> Result<()> {
    let end = timespec(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_add(limit));
    // SAFETY: the semaphore is open, and the time is only read.
    succeed(unsafe { libc::sem_timedwait(semaphore.0.as_ptr(), &end) })
}

pub(crate) fn value(semaphore: &Semaphore) -> Result<i32> {
    let mut value = 0;
    // SAFETY: the semaphore is open, and it writes one number.
    succeed(unsafe { libc::sem_getvalue(semaphore.0.as_ptr(), &mut value) }).map(|()| value.max(0))
}
