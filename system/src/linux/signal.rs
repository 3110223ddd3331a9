//! Real-time signals, signals to one thread, and waiting for a signal.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr;
use std::time::Duration;

use crate::error::{check, succeed};
use crate::signal::SignalSet;
use crate::time::timespec;
use crate::{Errno, Result};

/// One more than the highest signal's number.
pub const SIGNAL_COUNT: c_int = 65;

/// The constants that are known only once the program runs.
pub fn real_time_range() -> Vec<(&'static str, i32)> {
    vec![("SIGRTMIN", libc::SIGRTMIN()), ("SIGRTMAX", libc::SIGRTMAX())]
}

/// Sends a signal to a thread of this process.
pub fn send(native_id: u64, signal: c_int) -> Result<()> {
    // SAFETY: the call takes three integers.
    succeed(unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), native_id, signal) })
}

/// Takes one of `signals`: its number, code, errno, pid, uid, status and band. Gives `None` after `timeout`.
pub fn wait_for(signals: &SignalSet, timeout: Option<Duration>) -> Result<Option<[i64; 7]>> {
    let timeout = timeout.map(timespec);
    // SAFETY: all zeroes is a valid `siginfo_t`, every member of its union is plain integers, and the timeout is null
    // or alive. `si_band` is the union's first word, over the pid and the uid.
    unsafe {
        let mut info: libc::siginfo_t = zeroed();
        match check(libc::sigtimedwait(&signals.0, &mut info, timeout.as_ref().map_or(ptr::null(), ptr::from_ref))) {
            Err(Errno::AGAIN) => return Ok(None),
            taken => taken?,
        };
        let (pid, uid) = (i64::from(info.si_pid()), i64::from(info.si_uid()));
        let [number, code, errno, status] =
            [info.si_signo, info.si_code, info.si_errno, info.si_status()].map(i64::from);
        Ok(Some([number, code, errno, pid, uid, status, info.si_addr().addr() as i64]))
    }
}
