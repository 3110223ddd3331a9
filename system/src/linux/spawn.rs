//! A child that borrows this process's memory until it execs.

use std::ffi::{c_int, c_void};

use parking_lot::Mutex;
use rustix::process::{dumpable_behavior, set_dumpable_behavior};

use crate::Result;
use crate::error::{check, returned, succeed};
use crate::spawn::Spawn;

const STACK_SIZE: usize = 128 << 10;

/// Gives the exit status, unless it execs.
type Child<'a> = &'a dyn Fn() -> c_int;

extern "C" fn run_child(child: *mut c_void) -> c_int {
    // SAFETY: it points at the `Child` of `start_child`, whose thread sleeps until this execs or exits.
    (unsafe { child.cast::<Child<'_>>().read() })()
}

/// Runs `child` in a new process, and gives that process's number once it has exec'd or ended.
///
/// # Safety
/// The calling thread must block all signals. `child` may only make system calls, and write to its own stack.
pub(crate) unsafe fn start_child(mut child: Child<'_>, changes_credentials: bool) -> Result<c_int> {
    // A child that changes its user marks the shared memory as not dumpable, which keeps that user from tracing it.
    // The mark stays after the exec, and can be lifted only while no other such child exists.
    static CHANGING: Mutex<()> = Mutex::new(());
    let before = changes_credentials.then(|| (CHANGING.lock(), dumpable_behavior()));
    let mut stack = Vec::<u128>::with_capacity(STACK_SIZE / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the caller's promise. The stack is aligned, and `CLONE_VFORK` keeps it and the closure alive.
    let started = check(unsafe { libc::clone(run_child, top.cast(), flags, (&raw mut child).cast()) });
    if let Some((_, Ok(behavior))) = &before {
        _ = set_dumpable_behavior(*behavior);
    }
    started
}

/// These are bare system calls, since the C library's would also signal every thread of the parent.
pub(crate) fn set_credentials_of_child(groups: Option<&[u32]>, group: Option<u32>, user: Option<u32>) -> Result<()> {
    // SAFETY: the pointer and the length are one slice's, and the rest are numbers.
    unsafe {
        groups.map(|groups| succeed(libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()))).transpose()?;
        group.map(|group| succeed(libc::syscall(libc::SYS_setregid, group, group))).transpose()?;
        user.map(|user| succeed(libc::syscall(libc::SYS_setreuid, user, user))).transpose().map(drop)
    }
}

/// Sets the attributes that not every system has, and gives their flags.
///
/// # Safety
/// `attributes` must have been initialised by `posix_spawnattr_init`.
pub(crate) unsafe fn describe(spawn: &Spawn, attributes: &mut libc::posix_spawnattr_t) -> Result<c_int> {
    let mut flags = if spawn.starts_session { libc::POSIX_SPAWN_SETSID.into() } else { 0 };
    if let Some((policy, sched_priority)) = spawn.scheduler {
        // SAFETY: the caller's promise.
        unsafe {
            returned(libc::posix_spawnattr_setschedparam(attributes, &libc::sched_param { sched_priority }))?;
            policy.map(|policy| returned(libc::posix_spawnattr_setschedpolicy(attributes, policy))).transpose()?;
        }
        flags |= libc::POSIX_SPAWN_SETSCHEDPARAM | policy.map_or(0, |_| libc::POSIX_SPAWN_SETSCHEDULER);
    }
    Ok(flags)
}
