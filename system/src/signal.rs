//! The system's signal calls, behind safe signatures.

use std::io;
use std::mem::zeroed;
use std::ptr;
use std::sync::OnceLock;
use std::time::Duration;

use libc::{c_int, sighandler_t, siginfo_t, sigset_t};

/// One more than the highest signal's number.
pub const SIGNAL_COUNT: c_int = 65;

fn check(status: c_int) -> io::Result<c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// What happens when a signal comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignore,
    Catch,
}

static RECEIVER: OnceLock<fn(c_int)> = OnceLock::new();

/// Names the process's one receiver of caught signals. It runs in the handler, so it may not allocate or lock.
pub fn send_caught_to(receiver: fn(c_int)) {
    RECEIVER.get_or_init(|| receiver);
}

extern "C" fn catch(signal: c_int) {
    // SAFETY: the C library gives each thread an `errno`, which the interrupted code must find unchanged.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    RECEIVER.get().inspect(|receive| receive(signal));
    // SAFETY: as above.
    unsafe { *errno = saved };
}

fn action(signal: c_int) -> io::Result<libc::sigaction> {
    // SAFETY: all zeroes is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action = zeroed();
        check(libc::sigaction(signal, ptr::null(), &mut action)).map(|_| action)
    }
}

fn change_action(signal: c_int, change: impl FnOnce(&mut libc::sigaction)) -> io::Result<()> {
    let mut action = action(signal)?;
    change(&mut action);
    // SAFETY: its handler is the one that was installed, or `catch`, which does only what a handler may.
    check(unsafe { libc::sigaction(signal, &action, ptr::null_mut()) }).map(drop)
}

pub fn disposition(signal: c_int) -> io::Result<Disposition> {
    Ok(match action(signal)?.sa_sigaction {
        libc::SIG_DFL => Disposition::Default,
        libc::SIG_IGN => Disposition::Ignore,
        _ => Disposition::Catch,
    })
}

pub fn set_disposition(signal: c_int, disposition: Disposition) -> io::Result<()> {
    change_action(signal, |action| {
        action.sa_flags = libc::SA_ONSTACK;
        action.sa_sigaction = match disposition {
            Disposition::Default => libc::SIG_DFL,
            Disposition::Ignore => libc::SIG_IGN,
            Disposition::Catch => catch as extern "C" fn(c_int) as sighandler_t,
        };
    })
}

pub fn set_restarting(signal: c_int, restarts: bool) -> io::Result<()> {
    let flag = if restarts { libc::SA_RESTART } else { 0 };
    change_action(signal, |action| action.sa_flags = action.sa_flags & !libc::SA_RESTART | flag)
}

/// A signal handler may call this.
pub fn write_byte(descriptor: c_int, byte: u8) -> io::Result<()> {
    // SAFETY: the buffer is the one byte.
    check(unsafe { libc::write(descriptor, ptr::from_ref(&byte).cast(), 1) } as c_int).map(drop)
}

pub fn is_blocking(descriptor: c_int) -> io::Result<bool> {
    // SAFETY: `F_GETFL` takes no argument.
    check(unsafe { libc::fcntl(descriptor, libc::F_GETFL) }).map(|flags| flags & libc::O_NONBLOCK == 0)
}

/// Sends a signal to a thread of this process.
pub fn send(native_id: u64, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes three integers.
    check(unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), native_id, signal) } as c_int).map(drop)
}

pub fn description(signal: c_int) -> Option<String> {
    // SAFETY: the result is null, or a string that lasts until this thread's next call.
    let text = unsafe { libc::strsignal(signal).as_ref().map(|text| std::ffi::CStr::from_ptr(text)) };
    text.map(|text| text.to_string_lossy().into_owned())
}

pub fn alarm(seconds: u32) -> u32 {
    // SAFETY: the call takes an integer.
    unsafe { libc::alarm(seconds) }
}

/// Sets an interval timer to a delay and an interval, if given, and gives those that it had.
pub fn swap_timer(which: c_int, setting: Option<[Duration; 2]>) -> io::Result<[Duration; 2]> {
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
    // SAFETY: each pointer is to a whole `itimerval`.
    check(unsafe {
        match setting.map(timer) {
            Some(new) => libc::syscall(libc::SYS_setitimer, which, &new, &mut old),
            None => libc::syscall(libc::SYS_getitimer, which, &mut old),
        }
    } as c_int)?;
    Ok([old.it_value, old.it_interval].map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)))
}

/// A set of signals.
pub struct SignalSet(sigset_t);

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

    pub fn members(&self) -> impl Iterator<Item = c_int> {
        // SAFETY: the set is whole.
        (1..SIGNAL_COUNT).filter(|&signal| unsafe { libc::sigismember(&self.0, signal) } == 1)
    }

    /// The signals that have come and are blocked.
    pub fn pending() -> io::Result<SignalSet> {
        let mut set = SignalSet::of([]);
        // SAFETY: the set is whole.
        check(unsafe { libc::sigpending(&mut set.0) }).map(|_| set)
    }

    /// Changes the calling thread's mask, and gives the old one.
    pub fn apply_to_mask(&self, how: c_int) -> io::Result<SignalSet> {
        let mut old = SignalSet::of([]);
        // SAFETY: both sets are whole.
        match unsafe { libc::pthread_sigmask(how, &self.0, &mut old.0) } {
            0 => Ok(old),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    /// Takes one of these signals if it is pending: its number, code, errno, pid, uid, status and band.
    pub fn take(&self) -> Option<[i64; 7]> {
        // SAFETY: all zeroes is valid for both structures, and every member of the union is plain integers.
        // `si_band` is its first word, over the pid and the uid.
        unsafe {
            let mut info: siginfo_t = zeroed();
            check(libc::sigtimedwait(&self.0, &mut info, &zeroed())).ok()?;
            let (pid, uid) = (i64::from(info.si_pid()), i64::from(info.si_uid()));
            let [number, code, errno, status] =
                [info.si_signo, info.si_code, info.si_errno, info.si_status()].map(i64::from);
            Some([number, code, errno, pid, uid, status, info.si_addr().addr() as i64])
        }
    }
}

/// Ends the process by SIGINT, so that a shell sees why it ended. If that is blocked, gives the exit code for it.
pub fn die_of_interrupt() -> u8 {
    _ = set_disposition(libc::SIGINT, Disposition::Default);
    // SAFETY: it takes no pointer.
    unsafe { libc::raise(libc::SIGINT) };
    128 + libc::SIGINT as u8
}
