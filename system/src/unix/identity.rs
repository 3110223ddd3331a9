//! Who the process is: its users, groups, session and priority.

use std::ffi::{CStr, c_int};

use rustix::process::{self, Pid};

use crate::Result;
use crate::error::{check, check_errno, returned, succeed};
pub use crate::platform::identity::*;
use crate::text::until_null;

/// Declares C functions that take any numbers, each with a wrapper that gives its error.
macro_rules! calls {
    ($($name:ident = $function:ident($($parameter:ident: $kind:ty),*);)*) => {$(
        pub fn $name($($parameter: $kind),*) -> $crate::Result<i32> {
            // SAFETY: the signature is the C library's, and the function takes no pointer.
            unsafe extern "C" {
                safe fn $function($($parameter: $kind),*) -> std::ffi::c_int;
            }
            $crate::error::check($function($($parameter),*))
        }
    )*};
}
pub(crate) use calls;

calls! {
    set_user = setuid(user: u32);
    set_effective_user = seteuid(user: u32);
    set_two_users = setreuid(real: u32, effective: u32);
    set_group = setgid(group: u32);
    set_effective_group = setegid(group: u32);
    set_two_groups = setregid(real: u32, effective: u32);
    process_group = getpgid(process: i32);
    set_process_group = setpgid(process: i32, group: i32);
    session = getsid(process: i32);
    start_session = setsid();
    set_niceness = setpriority(which: i32, who: i32, niceness: i32);
}

pub fn parent() -> i32 {
    Pid::as_raw(process::getppid())
}

pub fn user() -> u32 {
    process::getuid().as_raw()
}

pub fn effective_user() -> u32 {
    process::geteuid().as_raw()
}

pub fn group() -> u32 {
    process::getgid().as_raw()
}

pub fn effective_group() -> u32 {
    process::getegid().as_raw()
}

pub fn login_name() -> Result<Vec<u8>> {
    // SAFETY: the signature is POSIX's.
    unsafe extern "C" {
        fn getlogin_r(name: *mut u8, size: usize) -> c_int;
    }
    let mut name = [0; 256];
    // SAFETY: the pointer and the length are one array's.
    returned(unsafe { getlogin_r(name.as_mut_ptr(), name.len()) }).map(|()| until_null(&name).into())
}

pub fn groups() -> Result<Vec<u32>> {
    Ok(process::getgroups()?.iter().map(|group| group.as_raw()).collect())
}

pub fn set_groups(groups: &[u32]) -> Result<()> {
    // SAFETY: the pointer and the length are one slice's.
    succeed(unsafe { libc::setgroups(groups.len() as _, groups.as_ptr()) })
}

/// The groups that the database gives a user, and `group`.
pub fn groups_of(user: &CStr, group: u32) -> Result<Vec<u32>> {
    const MOST_GROUPS: c_int = 1 << 16;
    let (mut groups, mut count) = (vec![0_u32; MOST_GROUPS as usize], MOST_GROUPS);
    // SAFETY: it writes at most `count` groups.
    check(unsafe { libc::getgrouplist(user.as_ptr(), group as _, groups.as_mut_ptr().cast(), &mut count) })?;
    groups.truncate(count as usize);
    Ok(groups)
}

pub fn niceness(which: i32, who: i32) -> Result<i32> {
    // SAFETY: it takes only numbers.
    check_errno(-1, || unsafe { libc::getpriority(which as _, who as _) })
}

/// Gives the new niceness.
pub fn add_niceness(increment: i32) -> Result<i32> {
    // SAFETY: it takes only a number.
    check_errno(-1, || unsafe { libc::nice(increment) })
}
