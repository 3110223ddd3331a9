//! What a process has used, and may use.

use libc::rusage;
pub use libc::{RLIM_INFINITY, RUSAGE_CHILDREN, RUSAGE_SELF};

use crate::Result;
use crate::error::check;
pub use crate::platform::resource::*;

pub struct Usage {
    /// The seconds of processor time, in the program and in the kernel.
    pub times: [f64; 2],
    /// The other fields of `rusage`, in order.
    pub counts: [i64; 14],
}

impl Usage {
    pub(crate) fn of(used: &rusage) -> Usage {
        Usage {
            times: [used.ru_utime, used.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6),
            counts: [
                used.ru_maxrss,
                used.ru_ixrss,
                used.ru_idrss,
                used.ru_isrss,
                used.ru_minflt,
                used.ru_majflt,
                used.ru_nswap,
                used.ru_inblock,
                used.ru_oublock,
                used.ru_msgsnd,
                used.ru_msgrcv,
                used.ru_nsignals,
                used.ru_nvcsw,
                used.ru_nivcsw,
            ],
        }
    }
}

pub(crate) fn no_usage() -> rusage {
    // SAFETY: it holds only numbers.
    unsafe { std::mem::zeroed() }
}

pub fn usage_of(who: i32) -> Result<Usage> {
    let mut usage = no_usage();
    // SAFETY: it fills in one `rusage`.
    check(unsafe { libc::getrusage(who, &mut usage) }).map(|_| Usage::of(&usage))
}

/// How many descriptors the process may have open.
pub fn descriptor_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}
