//! The limits of any process.

use std::ffi::c_int;

use libc::rlimit;

use crate::Result;
use crate::error::check;

/// Resources are numbered from 0 to just below this.
pub const RESOURCE_COUNT: i32 = libc::RLIMIT_RTTIME as i32 + 1;

// SAFETY: this is Linux's signature. It takes any numbers, and uses only the references that it is given.
unsafe extern "C" {
    safe fn prlimit(process: c_int, resource: c_int, new: Option<&rlimit>, old: &mut rlimit) -> c_int;
}

/// Sets the soft and the hard limit, if given, and gives the earlier ones. Process 0 is this one.
pub fn swap_limits(process: i32, resource: i32, new: Option<[u64; 2]>) -> Result<[u64; 2]> {
    let (new, mut old) =
        (new.map(|[rlim_cur, rlim_max]| rlimit { rlim_cur, rlim_max }), rlimit { rlim_cur: 0, rlim_max: 0 });
    check(prlimit(process, resource, new.as_ref(), &mut old)).map(|_| [old.rlim_cur, old.rlim_max])
}
