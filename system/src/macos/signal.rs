//! Signals to one thread, and waiting for a signal.

use std::ffi::c_int;
use std::time::Duration;

use crate::error::returned;
use crate::signal::SignalSet;
use crate::{Errno, Result, wake};

/// One more than the highest signal's number.
pub const SIGNAL_COUNT: c_int = 32;

/// macOS has no real-time signals.
pub fn real_time_range() -> Vec<(&'static str, i32)> {
    Vec::new()
}

/// Sends a signal to a thread of this process.
pub fn send(native_id: u64, signal: c_int) -> Result<()> {
    // SAFETY: both calls look for the thread in the library's list, and fail if it has gone.
    match unsafe { libc::pthread_from_mach_thread_np(native_id as _) } {
        0 => Err(Errno::SRCH),
        // SAFETY: as above.
        thread => returned(unsafe { libc::pthread_kill(thread, signal) }),
    }
}

/// Takes one of `signals`. Of its description only the number, which comes first, is known. It takes no timeout.
pub fn wait_for(signals: &SignalSet, timeout: Option<Duration>) -> Result<Option<[i64; 7]>> {
    if timeout.is_some() {
        return Err(Errno::NOSYS);
    }
    // The kernel blocks every other signal during the wait, so the wake signal must be waited for too.
    let wake_signal = wake::signal()?;
    let (awaited, mut taken) = (SignalSet::of(signals.members().chain([wake_signal])), 0);
    // SAFETY: the set is whole, and it writes one number.
    returned(unsafe { libc::sigwait(&awaited.0, &mut taken) })?;
    if taken == 0 || taken == wake_signal { Err(Errno::INTR) } else { Ok(Some([taken.into(), 0, 0, 0, 0, 0, 0])) }
}
