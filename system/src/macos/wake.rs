//! The wake signal's timers. macOS cannot aim a timer's signal at a thread, so the [`watcher`] sends it.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Duration;

use super::watcher;
use crate::{Result, threads};

thread_local! {
    static HAS_LENT_TIMER: Cell<bool> = const { Cell::new(false) };
}

/// The signals that can serve, with the best first. There are no real-time ones, and hardly anything sends `SIGEMT`.
pub(crate) fn candidates() -> impl Iterator<Item = c_int> {
    [libc::SIGEMT, libc::SIGUSR2, libc::SIGUSR1].into_iter()
}

/// The watcher's signal looks like any other, so each one that comes during a blocking call counts as the timer's.
pub(crate) fn is_from_timer(_: &libc::siginfo_t) -> bool {
    HAS_LENT_TIMER.get()
}

/// A fork inherits neither the watcher nor its timers.
pub(crate) extern "C" fn forget_timers() {
    watcher::forget();
}

/// Sends one thread the signal over and over. Any thread may use it for as long as that thread has lent it.
#[derive(Clone, Copy)]
pub struct Timer(pub i32);

impl Timer {
    /// A signal handler may call this.
    pub fn start(self, delay: Duration) {
        watcher::start_timer(self.0 as usize, delay);
    }

    /// When the timer's own thread calls this, no signal comes later: one that was pending is handled on the way back.
    pub fn stop(self) {
        watcher::stop_timer(self.0 as usize);
    }
}

pub(crate) fn with_timer<R>(body: impl FnOnce(Timer) -> R) -> Result<R> {
    watcher::start()?;
    let outer = HAS_LENT_TIMER.replace(true);
    let result = body(Timer(threads::native_id() as i32));
    HAS_LENT_TIMER.set(outer);
    Ok(result)
}
