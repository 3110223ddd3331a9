//! Waking a thread out of a blocking system call, with a signal whose handler does nothing.
//!
//! A signal that comes just before the call begins is wasted, so it must come again until the thread has left the
//! call. Each thread has a kernel timer for that. Nobody has to stay and send it, and a signal handler can start it.
//! The runtime's `call_gate` decides when a timer runs.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use libc::siginfo_t;
use parking_lot::Mutex;

use crate::error::check;
use crate::signal::{self, Disposition, SignalSet};
use crate::time::timespec;
use crate::{Errno, Result};

/// Long enough for a thread to get on between two signals, even under a debugger.
const INTERVAL: Duration = Duration::from_millis(1);

static SIGNAL: OnceLock<c_int> = OnceLock::new();

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the handler is installed with `SA_SIGINFO`, so the system passes the signal's description.
    if unsafe { (*info).si_code } != libc::SI_TIMER {
        signal::pass_on_wake_signal(signal);
    }
}

/// A fork inherits no timer.
extern "C" fn forget_timer() {
    _ = OWN.try_with(|own| own.0.take());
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
    // SAFETY: the function only changes a thread-local cell.
    unsafe { libc::pthread_atfork(None, None, Some(forget_timer)) };
    Ok(*SIGNAL.get_or_init(|| chosen))
}

/// The signal that wakes threads. Unless the host has chosen one, it is a real-time signal that nothing uses.
pub fn signal() -> Result<i32> {
    /// Valgrind, QEMU and Java take theirs from the last three, and most others count up from the first.
    const LEFT_TO_OTHERS: c_int = 3;
    let mut candidates = (libc::SIGRTMIN()..=libc::SIGRTMAX() - LEFT_TO_OTHERS).rev();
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
    // A thread that is ending may have lost its own already.
    let spare = Own(Cell::new(None));
    Ok(body(OWN.try_with(Own::get).unwrap_or_else(|_| spare.get())?))
}
