//! Named semaphores, for which macOS has no timed wait and tells no value.

use std::time::Duration;

use crate::sharing::Semaphore;
use crate::{Errno, Result, poll};

pub(crate) const LARGEST_VALUE: i32 = 32767;

/// Sleeps for a moment and tries once. The caller repeats it until its deadline.
pub(crate) fn wait(semaphore: &Semaphore, limit: Duration) -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(2);
    poll::poll(&mut [], Some(limit.min(PAUSE)))?;
    semaphore.try_wait().map_err(|error| if error == Errno::AGAIN { Errno::TIMEDOUT } else { error })
}

pub(crate) fn value(_: &Semaphore) -> Result<i32> {
    Err(Errno::NOSYS)
}
