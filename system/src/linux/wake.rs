//! The wake signal's timers, which the kernel aims at one thread.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::time::Duration;

use crate::Result;
use crate::error::check;
use crate::time::timespec;
use crate::wake::{INTERVAL, signal};

/// The signals that can serve, with the best first.
pub(crate) fn candidates() -> impl Iterator<Item = c_int> {
    /// Valgrind, QEMU and Java take theirs from the last three, and most others count up from the first.
    const LEFT_TO_OTHERS: c_int = 3;
    (libc::SIGRTMIN()..=libc::SIGRTMAX() - LEFT_TO_OTHERS).rev()
}

pub(crate) fn is_from_timer(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_TIMER
}

/// A fork inherits no timer.
pub(crate) extern "C" fn forget_timers() {
    _ = OWN.try_with(|own| own.0.take());
}

/// Sends one thread the signal over and over. Any thread may use it for as long as that thread has lent it.
#[derive(Clone, Copy)]
pub struct Timer(pub i32);

impl Timer {
    fn create() -> Result<Timer> {
        // SAFETY: all zeroes is a valid `sigevent`, and the system reads it and writes one number.
        unsafe {
            let (mut event, mut id): (libc::sigevent, c_int) = (std::mem::zeroed(), 0);
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal()?;
            event.sigev_notify_thread_id = libc::gettid();
            check(libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &event, &mut id)).map(|_| Timer(id))
        }
    }

    fn set(self, delay: Duration) {
        let setting = libc::itimerspec { it_value: timespec(delay), it_interval: timespec(INTERVAL) };
        // SAFETY: the system only reads the setting.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.0, 0, &setting, ptr::null_mut::<c_void>()) };
    }

    /// A signal handler may call this.
    pub fn start(self, delay: Duration) {
        self.set(delay.max(Duration::from_nanos(1)));
    }

    /// When the timer's own thread calls this, no signal comes later: one that was pending is handled on the way back.
    pub fn stop(self) {
        self.set(Duration::ZERO);
    }
}

/// A thread's timer, once it has needed one.
struct Own(Cell<Option<Timer>>);

impl Own {
    fn get(&self) -> Result<Timer> {
        let timer = self.0.get().map_or_else(Timer::create, Ok)?;
        self.0.set(Some(timer));
        Ok(timer)
    }
}

impl Drop for Own {
    fn drop(&mut self) {
        // SAFETY: it takes only a number.
        self.0.get().inspect(|timer| _ = unsafe { libc::syscall(libc::SYS_timer_delete, timer.0) });
    }
}

thread_local! {
    static OWN: Own = const { Own(Cell::new(None)) };
}

pub(crate) fn with_timer<R>(body: impl FnOnce(Timer) -> R) -> Result<R> {
    // A thread that is ending may have lost its own already.
    let spare = Own(Cell::new(None));
    Ok(body(OWN.try_with(Own::get).unwrap_or_else(|_| spare.get())?))
}
