//! Signalling, waiting for, replacing and ending processes.

use std::ffi::{CStr, CString, c_int};

pub use libc::{WCOREDUMP, WEXITSTATUS, WIFCONTINUED, WIFEXITED, WIFSIGNALED, WIFSTOPPED, WSTOPSIG, WTERMSIG};
use libc::{pid_t, rusage};

use crate::Result;
use crate::error::{check, succeed};
use crate::identity::calls;
use crate::resource::{Usage, no_usage};
use crate::text::pointers_to;

// SAFETY: these are POSIX's signatures. Each takes any numbers, and writes only through the references it is given.
unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
    safe fn wait4(process: pid_t, status: &mut c_int, options: c_int, usage: &mut rusage) -> pid_t;
    safe fn waitid(kind: c_int, id: c_int, info: &mut libc::siginfo_t, options: c_int) -> c_int;
}

calls! {
    signal_process = kill(process: i32, signal: i32);
    signal_group = killpg(group: i32, signal: i32);
}

/// Ends the process with no cleanup.
pub fn exit_now(status: i32) -> ! {
    _exit(status)
}

/// The child, its status and what it used.
pub fn wait_for_child(process: i32, options: i32) -> Result<(i32, i32, Usage)> {
    let (mut status, mut usage) = (0, no_usage());
    check(wait4(process, &mut status, options, &mut usage)).map(|child| (child, status, Usage::of(&usage)))
}

/// The child, its user, the signal, the status and the code, unless no child has changed.
pub fn wait_for_change(kind: i32, id: i32, options: i32) -> Result<Option<[i64; 5]>> {
    // SAFETY: it holds only numbers.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    check(waitid(kind, id, &mut info, options))?;
    // SAFETY: every byte is set, and these are the fields that `waitid` fills.
    let (child, user, status) = unsafe { (info.si_pid(), info.si_uid(), info.si_status()) };
    Ok((child != 0).then_some([child.into(), user.into(), info.si_signo.into(), status.into(), info.si_code.into()]))
}

/// Replaces this process, and so returns only if it fails.
pub fn execute(program: &CStr, arguments: &[CString], environment: &[CString]) -> Result<()> {
    let (arguments, environment) = (pointers_to(arguments), pointers_to(environment));
    // SAFETY: both arrays end in a null, and their strings outlive the call.
    succeed(unsafe { libc::execve(program.as_ptr(), arguments.as_ptr(), environment.as_ptr()) })
}
