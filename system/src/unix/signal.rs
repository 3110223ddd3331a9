//! Signals: what happens when one comes, sets and masks, and the timers that send them.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::mem::zeroed;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use libc::{SIGABRT, SIGALRM, SIGCHLD, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGSEGV, SIGXFSZ};
use libc::{sighandler_t, siginfo_t, sigset_t};
use parking_lot::Mutex;

use crate::error::{check, returned, succeed};
pub use crate::platform::signal::*;
use crate::{Errno, Result, mapping, wake};

/// What happens when a signal comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignore,
    Catch,
}

/// A handler that is installed with `SA_SIGINFO`.
pub(crate) type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

static RECEIVER: OnceLock<fn(c_int)> = OnceLock::new();

/// What happens when the wake signal comes from anywhere but a thread's timer: `SIG_DFL`, `SIG_IGN` or `catch`.
static OTHER_USE_OF_WAKE_SIGNAL: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

thread_local! {
    static CAUGHT: Cell<u64> = const { Cell::new(0) };
}

/// Names the process's one receiver of caught signals. It runs in the handler, so it may not allocate or lock.
pub fn send_caught_to(receiver: fn(c_int)) {
    RECEIVER.get_or_init(|| receiver);
}

extern "C" fn catch(signal: c_int) {
    // The interrupted code must find `errno` unchanged.
    let saved = Errno::last();
    CAUGHT.set(CAUGHT.get() + 1);
    RECEIVER.get().inspect(|receive| receive(signal));
    saved.restore();
}

/// How many signals have been caught on the calling thread.
pub fn caught_here() -> u64 {
    CAUGHT.get()
}

/// An action with no flags and an empty mask.
pub(crate) fn action_of(handler: sighandler_t) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`.
    libc::sigaction { sa_sigaction: handler, ..unsafe { zeroed() } }
}

/// Sets a signal's action, if one is given, and gives the earlier one. A signal handler may call this.
///
/// # Safety
/// The action's handler must suit its flags, and do only what a handler may.
pub(crate) unsafe fn swap_action(signal: c_int, new: Option<&libc::sigaction>) -> Result<libc::sigaction> {
    let mut old = action_of(libc::SIG_DFL);
    // SAFETY: the caller's promise, and each pointer is null or to a whole action.
    check(unsafe { libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) }).map(|_| old)
}

pub(crate) fn action(signal: c_int) -> Result<libc::sigaction> {
    // SAFETY: nothing is installed.
    unsafe { swap_action(signal, None) }
}

/// Lets a signal have its default effect, which is usually the end of the process. A signal handler may call this.
pub(crate) fn raise_by_default(signal: c_int) {
    // SAFETY: the action has no handler.
    _ = unsafe { swap_action(signal, Some(&action_of(libc::SIG_DFL))) };
    _ = raise(signal);
}

/// Without `SA_RESTART`, so that the signal ends a blocking call.
pub(crate) fn install_wake_handler(signal: c_int, handler: Handler) -> Result<()> {
    let action = libc::sigaction { sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK, ..action_of(handler as _) };
    // SAFETY: the handler takes the arguments that `SA_SIGINFO` gives.
    unsafe { swap_action(signal, Some(&action)) }.map(|old| OTHER_USE_OF_WAKE_SIGNAL.store(old.sa_sigaction, Relaxed))
}

/// Runs in the wake signal's handler, when somebody else has sent that signal.
pub(crate) fn pass_on_wake_signal(signal: c_int) {
    match OTHER_USE_OF_WAKE_SIGNAL.load(Relaxed) {
        libc::SIG_DFL => raise_by_default(signal),
        libc::SIG_IGN => {}
        _ => catch(signal),
    }
}

pub fn disposition(signal: c_int) -> Result<Disposition> {
    let is_wake_signal = wake::reserved_signal() == Some(signal);
    Ok(match if is_wake_signal { OTHER_USE_OF_WAKE_SIGNAL.load(Relaxed) } else { action(signal)?.sa_sigaction } {
        libc::SIG_DFL => Disposition::Default,
        libc::SIG_IGN => Disposition::Ignore,
        _ => Disposition::Catch,
    })
}

/// The wake signal keeps its handler, which then does this for the signals that others send.
pub fn set_disposition(signal: c_int, disposition: Disposition) -> Result<()> {
    let handler = match disposition {
        Disposition::Default => libc::SIG_DFL,
        Disposition::Ignore => libc::SIG_IGN,
        Disposition::Catch => catch as extern "C" fn(c_int) as sighandler_t,
    };
    if wake::signal() == Ok(signal) {
        OTHER_USE_OF_WAKE_SIGNAL.store(handler, Relaxed);
        return Ok(());
    }
    let action = libc::sigaction { sa_flags: libc::SA_ONSTACK, ..action_of(handler) };
    // SAFETY: the only handler is `catch`, which does only what a handler may.
    mapping::beneath_guard(signal, || unsafe { swap_action(signal, Some(&action)) }).map(drop)
}

/// The wake signal never restarts a call.
pub fn set_restarting(signal: c_int, restarts: bool) -> Result<()> {
    if wake::signal() == Ok(signal) {
        return Ok(());
    }
    let mut action = action(signal)?;
    action.sa_flags = action.sa_flags & !libc::SA_RESTART | if restarts { libc::SA_RESTART } else { 0 };
    // SAFETY: its handler is the one that was installed.
    unsafe { swap_action(signal, Some(&action)) }.map(drop)
}

/// While one of these lives, the process ignores the keyboard's signals, as it does in C's `system`.
pub struct KeyboardIgnored(());

const KEYBOARD: [c_int; 2] = [SIGINT, SIGQUIT];

/// How many `KeyboardIgnored` there are, and the actions that the first one replaced.
static IGNORERS: Mutex<(usize, Vec<(c_int, libc::sigaction)>)> = Mutex::new((0, Vec::new()));

impl KeyboardIgnored {
    pub fn begin() -> KeyboardIgnored {
        let (count, replaced) = &mut *IGNORERS.lock();
        if *count == 0 {
            // SAFETY: the action has no handler.
            let ignore = |signal| Some((signal, unsafe { swap_action(signal, Some(&action_of(libc::SIG_IGN))) }.ok()?));
            replaced.extend(KEYBOARD.into_iter().filter_map(ignore));
        }
        *count += 1;
        KeyboardIgnored(())
    }

    /// The signals that a child must not inherit as ignored.
    pub fn restored_in_child(&self) -> SignalSet {
        let replaced = &IGNORERS.lock().1;
        SignalSet::of(replaced.iter().filter(|(_, old)| old.sa_sigaction != libc::SIG_IGN).map(|(signal, _)| *signal))
    }
}

impl Drop for KeyboardIgnored {
    fn drop(&mut self) {
        let (count, replaced) = &mut *IGNORERS.lock();
        *count -= 1;
        // A handler that the program has set meanwhile stays.
        let is_ignored = |(signal, _): &(c_int, _)| disposition(*signal) == Ok(Disposition::Ignore);
        if *count == 0 {
            for (signal, old) in replaced.drain(..).filter(is_ignored) {
                // SAFETY: the action was installed before.
                _ = unsafe { swap_action(signal, Some(&old)) };
            }
        }
    }
}

/// Sends a signal to the calling thread.
pub fn raise(signal: c_int) -> Result<()> {
    // SAFETY: it takes only a number.
    succeed(unsafe { libc::raise(signal) })
}

/// Blocks until a handler has run on this thread, and then fails with `INTR`.
pub fn pause() -> Result<()> {
    // SAFETY: it takes nothing.
    succeed(unsafe { libc::pause() })
}

pub fn description(signal: c_int) -> String {
    // SAFETY: the result is null, or a string that lasts until this thread's next call.
    String::from_utf8_lossy(&unsafe { crate::text::copy_text(libc::strsignal(signal)) }).into_owned()
}

pub fn alarm(seconds: u32) -> u32 {
    // SAFETY: the call takes an integer.
    unsafe { libc::alarm(seconds) }
}

/// Sets an interval timer to a delay and an interval, if given, and gives those that it had.
pub fn swap_timer(which: c_int, setting: Option<[Duration; 2]>) -> Result<[Duration; 2]> {
    // SAFETY: these are POSIX's signatures. Each takes any number, and uses only the references that it is given.
    unsafe extern "C" {
        safe fn getitimer(which: c_int, old: &mut libc::itimerval) -> c_int;
        safe fn setitimer(which: c_int, new: &libc::itimerval, old: &mut libc::itimerval) -> c_int;
    }
    let to_system = |time: Duration| {
        // Rounded up, since zero would switch the timer off.
        let microseconds = time.as_nanos().div_ceil(1000);
        libc::timeval { tv_sec: (microseconds / 1_000_000) as _, tv_usec: (microseconds % 1_000_000) as _ }
    };
    let timer = |[delay, interval]: [Duration; 2]| libc::itimerval {
        it_value: to_system(delay),
        it_interval: to_system(interval),
    };
    let mut old = timer([Duration::ZERO; 2]);
    check(match setting.map(timer) {
        Some(new) => setitimer(which, &new, &mut old),
        None => getitimer(which, &mut old),
    })?;
    Ok([old.it_value, old.it_interval].map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)))
}

/// A set of signals.
#[derive(Clone, Copy)]
pub struct SignalSet(pub(crate) sigset_t);

impl SignalSet {
    /// Leaves out the numbers that the C library keeps for itself.
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> SignalSet {
        // SAFETY: all zeroes is the empty set, and `sigaddset` checks the number.
        unsafe {
            let mut set = zeroed();
            signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
            SignalSet(set)
        }
    }

    /// All but those that report a thread's own fault, which kill the process if they are blocked.
    pub fn asynchronous() -> SignalSet {
        let is_fault = |signal: &c_int| matches!(*signal, libc::SIGBUS | libc::SIGFPE | libc::SIGILL | SIGSEGV);
        SignalSet::of((1..SIGNAL_COUNT).filter(|signal| !is_fault(signal)))
    }

    /// Leaves out the wake signal, which a program can neither block nor wait for.
    pub fn for_program(self) -> SignalSet {
        let reserved = wake::signal();
        SignalSet::of(self.members().filter(|signal| Ok(*signal) != reserved))
    }

    pub(crate) fn contains(&self, signal: c_int) -> bool {
        // SAFETY: the set is whole, and the call checks the number.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    pub fn members(&self) -> impl Iterator<Item = c_int> {
        (1..SIGNAL_COUNT).filter(|signal| self.contains(*signal))
    }

    /// The signals that have come and are blocked.
    pub fn pending() -> Result<SignalSet> {
        let mut set = SignalSet::of([]);
        // SAFETY: the set is whole.
        check(unsafe { libc::sigpending(&mut set.0) }).map(|_| set)
    }

    /// The signals that the calling thread blocks.
    pub fn blocked() -> SignalSet {
        SignalSet::of([]).change_mask(libc::SIG_BLOCK)
    }

    /// Changes the calling thread's mask, and gives the old one.
    pub fn apply_to_mask(&self, how: c_int) -> Result<SignalSet> {
        let mut old = SignalSet::of([]);
        // SAFETY: both sets are whole.
        returned(unsafe { libc::pthread_sigmask(how, &self.0, &mut old.0) }).map(|()| old)
    }

    /// Only a wrong `how` can make the call fail.
    pub(crate) fn change_mask(&self, how: c_int) -> SignalSet {
        self.apply_to_mask(how).unwrap_or(*self)
    }

    /// Blocks these signals too on the calling thread, until the guard is dropped.
    pub fn block(&self) -> MaskGuard {
        wake::distrust_mask();
        MaskGuard { previous: self.change_mask(libc::SIG_BLOCK), stays_on_its_thread: PhantomData }
    }

    /// Blocks only these signals on the calling thread, until the guard is dropped.
    pub fn block_only(&self) -> MaskGuard {
        wake::distrust_mask();
        MaskGuard { previous: self.change_mask(libc::SIG_SETMASK), stays_on_its_thread: PhantomData }
    }
}

pub(crate) fn unblock(signal: c_int) {
    SignalSet::of([signal]).change_mask(libc::SIG_UNBLOCK);
}

/// Gives its thread back the mask that it had.
#[must_use]
pub struct MaskGuard {
    pub previous: SignalSet,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for MaskGuard {
    fn drop(&mut self) {
        self.previous.change_mask(libc::SIG_SETMASK);
        wake::distrust_mask();
    }
}

/// Ends the process by SIGINT, so that a shell sees why it ended. If that is blocked, gives the exit code for it.
pub fn die_of_interrupt() -> u8 {
    raise_by_default(SIGINT);
    128 + SIGINT as u8
}

/// Whether `alarm`, or the real-time interval timer, is set.
pub fn is_alarm_set() -> bool {
    swap_timer(libc::ITIMER_REAL, None).is_ok_and(|[delay, _]| !delay.is_zero())
}

/// Has the alarm go off now, on this thread, as if its time had come.
pub fn ring_alarm() -> Result<()> {
    let [_, interval] = swap_timer(libc::ITIMER_REAL, None)?;
    swap_timer(libc::ITIMER_REAL, Some([interval; 2])).and_then(|_| raise(SIGALRM))
}
