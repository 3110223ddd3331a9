//! Waking a thread out of a blocking system call, with a signal whose handler does nothing.
//!
//! A signal that comes just before the call begins is wasted, so it must come again until the thread has left the
//! call. Each thread has a kernel timer for that. Nobody has to stay and send it, and a signal handler can start it.
//! The runtime's `call_gate` decides when a timer runs.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;

use libc::siginfo_t;
use parking_lot::Mutex;

use crate::platform::wake as platform;
pub use crate::platform::wake::Timer;
use crate::signal::{self, Disposition, SignalSet};
use crate::{Errno, Result};

/// Long enough for a thread to get on between two signals, even under a debugger.
pub(crate) const INTERVAL: Duration = Duration::from_millis(1);

static SIGNAL: OnceLock<c_int> = OnceLock::new();

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the handler is installed with `SA_SIGINFO`, so the system passes the signal's description.
    if !platform::is_from_timer(unsafe { &*info }) {
        signal::pass_on_wake_signal(signal);
    }
}

/// Installs the handler, unless that has been done, and gives the signal that has it.
fn reserve(choose: impl FnOnce() -> Result<c_int>) -> Result<c_int> {
    static CHOOSING: Mutex<()> = Mutex::new(());
    let _choosing = CHOOSING.lock();
    if let Some(signal) = SIGNAL.get() {
        return Ok(*signal);
    }
    let chosen = choose()?;
    signal::install_wake_handler(chosen, on_signal)?;
    // SAFETY: the function only changes a variable.
    unsafe { libc::pthread_atfork(None, None, Some(platform::forget_timers)) };
    Ok(*SIGNAL.get_or_init(|| chosen))
}

/// The signal that wakes threads. Unless the host has chosen one, it is one that nothing uses.
pub fn signal() -> Result<i32> {
    let mut candidates = platform::candidates();
    let unused =
        || candidates.find(|signal| signal::disposition(*signal) == Ok(Disposition::Default)).ok_or(Errno::BUSY);
    SIGNAL.get().map_or_else(|| reserve(unused), |signal| Ok(*signal))
}

/// The signal that wakes threads, if one has been needed or chosen.
pub(crate) fn reserved_signal() -> Option<c_int> {
    SIGNAL.get().copied()
}

/// Makes `wanted` the signal that wakes threads, unless there is one already. Gives the one that there is now.
///
/// It fails with `BUSY` if the signal has a handler, and with `INVAL` if it cannot serve.
pub fn choose_signal(wanted: i32) -> Result<i32> {
    reserve(|| match signal::disposition(wanted)? {
        _ if !SignalSet::asynchronous().contains(wanted) => Err(Errno::INVAL),
        Disposition::Catch => Err(Errno::BUSY),
        Disposition::Default | Disposition::Ignore => Ok(wanted),
    })
}

thread_local! {
    static IS_UNBLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Says that code which may have blocked the signal has run on the calling thread.
#[inline]
pub fn distrust_mask() {
    IS_UNBLOCKED.set(false);
}

/// Lends `body` the calling thread's timer, and makes sure that the thread does not block its signal.
pub fn with_timer<R>(body: impl FnOnce(Timer) -> R) -> Result<R> {
    if !IS_UNBLOCKED.get() {
        signal::unblock(signal()?);
        IS_UNBLOCKED.set(true);
    }
    platform::with_timer(body)
}
