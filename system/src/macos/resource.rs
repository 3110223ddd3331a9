//! The limits of this process.

use libc::rlimit;

use crate::error::succeed;
use crate::{Errno, Result};

/// Resources are numbered from 0 to just below this.
pub const RESOURCE_COUNT: i32 = libc::RLIMIT_NOFILE + 1;

/// Sets the soft and the hard limit, if given, and gives the earlier ones. Only process 0, this one, can be reached.
pub fn swap_limits(process: i32, resource: i32, new: Option<[u64; 2]>) -> Result<[u64; 2]> {
    if process != 0 {
        return Err(Errno::NOSYS);
    }
    let mut old = rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call uses one `rlimit`.
    unsafe {
        succeed(libc::getrlimit(resource, &mut old))?;
        new.map(|[rlim_cur, rlim_max]| succeed(libc::setrlimit(resource, &rlimit { rlim_cur, rlim_max })))
            .transpose()?;
    }
    Ok([old.rlim_cur, old.rlim_max])
}
