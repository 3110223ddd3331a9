//! A child that is a fork until it execs, since macOS has no way to share this process's memory with one.

use std::ffi::c_int;

use crate::error::check;
use crate::process::exit_now;
use crate::spawn::Spawn;
use crate::{Errno, Result, identity};

/// Runs `child` in a new process, and gives that process's number. `child` gives the exit status, unless it execs.
///
/// # Safety
/// `child` may only make system calls, and write to its own stack.
pub(crate) unsafe fn start_child(child: &dyn Fn() -> c_int, _changes_credentials: bool) -> Result<c_int> {
    // SAFETY: the caller's promise, so the child needs no lock that another thread may have held.
    match check(unsafe { libc::fork() })? {
        0 => exit_now(child()),
        started => Ok(started),
    }
}

pub(crate) fn set_credentials_of_child(groups: Option<&[u32]>, group: Option<u32>, user: Option<u32>) -> Result<()> {
    groups.map(identity::set_groups).transpose()?;
    group.map(|group| identity::set_two_groups(group, group)).transpose()?;
    user.map(|user| identity::set_two_users(user, user)).transpose().map(drop)
}

/// Gives the flags of the attributes that not every system has.
///
/// # Safety
/// It has the signature of Linux's, but leaves the attributes alone.
pub(crate) unsafe fn describe(spawn: &Spawn, _: &mut libc::posix_spawnattr_t) -> Result<c_int> {
    const POSIX_SPAWN_SETSID: c_int = 0x400;
    match spawn.scheduler {
        Some(_) => Err(Errno::NOTSUP),
        None => Ok(if spawn.starts_session { POSIX_SPAWN_SETSID } else { 0 }),
    }
}
