//! The system calls that `rustix` lacks, or will not make on a bare number.
//!
//! A Python program names descriptors by number, and may close or replace any of them, as it may in CPython.
//! That can make I/O fail or go astray, but no descriptor guards memory here.

use std::ffi::{CStr, CString, c_char, c_int, c_long};
use std::os::fd::BorrowedFd;

use libc::{gid_t, off_t, pid_t, rusage, uid_t};
use rustix::io::{Errno, Result};

// SAFETY: these are POSIX's signatures. Each takes any numbers, and writes only through the references it is given.
unsafe extern "C" {
    pub safe fn close(descriptor: c_int) -> c_int;
    pub safe fn dup2(from: c_int, to: c_int) -> c_int;
    pub safe fn dup3(from: c_int, to: c_int, flags: c_int) -> c_int;
    pub safe fn lseek(descriptor: c_int, offset: off_t, whence: c_int) -> off_t;
    pub safe fn lockf(descriptor: c_int, command: c_int, length: off_t) -> c_int;
    pub safe fn flock(descriptor: c_int, operation: c_int) -> c_int;
    pub safe fn posix_fadvise(descriptor: c_int, offset: off_t, length: off_t, advice: c_int) -> c_int;
    pub safe fn posix_fallocate(descriptor: c_int, offset: off_t, length: off_t) -> c_int;
    pub safe fn fpathconf(descriptor: c_int, name: c_int) -> c_long;
    pub safe fn sysconf(name: c_int) -> c_long;
    pub safe fn getloadavg(loads: &mut [f64; 3], count: LoadCount) -> c_int;
    pub safe fn kill(process: pid_t, signal: c_int) -> c_int;
    pub safe fn killpg(group: pid_t, signal: c_int) -> c_int;
    pub safe fn getpgid(process: pid_t) -> pid_t;
    pub safe fn setpgid(process: pid_t, group: pid_t) -> c_int;
    pub safe fn getsid(process: pid_t) -> pid_t;
    pub safe fn tcgetpgrp(descriptor: c_int) -> pid_t;
    pub safe fn tcsetpgrp(descriptor: c_int, group: pid_t) -> c_int;
    pub safe fn getpriority(which: c_int, who: c_int) -> c_int;
    pub safe fn setpriority(which: c_int, who: c_int, priority: c_int) -> c_int;
    pub safe fn sched_getscheduler(process: pid_t) -> c_int;
    pub safe fn sched_setscheduler(process: pid_t, policy: c_int, parameters: &libc::sched_param) -> c_int;
    pub safe fn sched_getparam(process: pid_t, parameters: &mut libc::sched_param) -> c_int;
    pub safe fn sched_setparam(process: pid_t, parameters: &libc::sched_param) -> c_int;
    pub safe fn sched_get_priority_min(policy: c_int) -> c_int;
    pub safe fn sched_get_priority_max(policy: c_int) -> c_int;
    pub safe fn setuid(user: uid_t) -> c_int;
    pub safe fn seteuid(user: uid_t) -> c_int;
    pub safe fn setreuid(real: uid_t, effective: uid_t) -> c_int;
    pub safe fn setgid(group: gid_t) -> c_int;
    pub safe fn setegid(group: gid_t) -> c_int;
    pub safe fn setregid(real: gid_t, effective: gid_t) -> c_int;
    pub safe fn getresuid(real: &mut uid_t, effective: &mut uid_t, saved: &mut uid_t) -> c_int;
    pub safe fn getresgid(real: &mut gid_t, effective: &mut gid_t, saved: &mut gid_t) -> c_int;
    pub safe fn setresuid(real: uid_t, effective: uid_t, saved: uid_t) -> c_int;
    pub safe fn setresgid(real: gid_t, effective: gid_t, saved: gid_t) -> c_int;
    pub safe fn _exit(status: c_int) -> !;
    safe fn wait4(process: pid_t, status: &mut c_int, options: c_int, usage: &mut rusage) -> pid_t;
    safe fn waitid(kind: c_int, id: c_int, info: &mut libc::siginfo_t, options: c_int) -> c_int;
    safe fn getlogin_r(name: &mut [u8; NameSize::Bytes as usize], size: NameSize) -> c_int;
    safe fn getrusage(who: c_int, usage: &mut rusage) -> c_int;
}

/// The only count that fits the array of `getloadavg`.
#[repr(i32)]
pub enum LoadCount {
    Three = 3,
}

/// The only size that fits the array of `getlogin_r`.
#[repr(usize)]
enum NameSize {
    Bytes = 256,
}

pub fn login_name() -> Result<Vec<u8>> {
    let mut name = [0; _];
    match getlogin_r(&mut name, NameSize::Bytes) {
        0 => Ok(name.into_iter().take_while(|byte| *byte != 0).collect()),
        error => Err(Errno::from_raw_os_error(error)),
    }
}

pub fn set_groups(groups: &[gid_t]) -> c_int {
    // SAFETY: the pointer and the length are one slice's.
    unsafe { libc::setgroups(groups.len(), groups.as_ptr()) }
}

/// The groups that the database gives a user, and `group`.
pub fn groups_of(user: &CStr, group: gid_t) -> Vec<gid_t> {
    const MOST_GROUPS: c_int = 1 << 16;
    let (mut groups, mut count) = (vec![0; MOST_GROUPS as usize], MOST_GROUPS);
    // SAFETY: it writes at most `count` groups.
    unsafe { libc::getgrouplist(user.as_ptr(), group, groups.as_mut_ptr(), &mut count) };
    groups.truncate(count as usize);
    groups
}

/// Any number as a descriptor.
pub fn borrow(number: c_int) -> BorrowedFd<'static> {
    // No process has this many descriptors, so it fails as a negative one would.
    let number = if number < 0 && number != libc::AT_FDCWD { i32::MAX } else { number };
    // SAFETY: it is not -1, and a call on one that is closed only fails; see the top of the file.
    unsafe { BorrowedFd::borrow_raw(number) }
}

fn last_error() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}

/// The result of a C function for which -1 is failure.
pub fn check<T: PartialEq + From<i8>>(result: T) -> Result<T> {
    if result == T::from(-1) { Err(last_error()) } else { Ok(result) }
}

/// The result of a C function for which -1 is failure only if it sets `errno`.
pub fn check_errno<T: PartialEq + From<i8>>(call: impl FnOnce() -> T) -> Result<T> {
    // SAFETY: it points at this thread's `errno`.
    unsafe { *libc::__errno_location() = 0 };
    let result = call();
    if result == T::from(-1) && std::io::Error::last_os_error().raw_os_error() != Some(0) {
        check(result)
    } else {
        Ok(result)
    }
}

fn no_usage() -> rusage {
    // SAFETY: it holds only numbers.
    unsafe { std::mem::zeroed() }
}

pub fn usage_of(who: c_int) -> Result<rusage> {
    let mut usage = no_usage();
    check(getrusage(who, &mut usage)).map(|_| usage)
}

/// The child, its status and what it used.
pub fn wait_for_child(process: pid_t, options: c_int) -> Result<(pid_t, c_int, rusage)> {
    let (mut status, mut usage) = (0, no_usage());
    check(wait4(process, &mut status, options, &mut usage)).map(|child| (child, status, usage))
}

/// The child, its user, the signal, the status and the code, unless no child has changed.
pub fn wait_for_change(kind: c_int, id: c_int, options: c_int) -> Result<Option<[i64; 5]>> {
    // SAFETY: it holds only numbers.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    check(waitid(kind, id, &mut info, options))?;
    // SAFETY: every byte is set, and these are the fields that `waitid` fills.
    let (child, user, status) = unsafe { (info.si_pid(), info.si_uid(), info.si_status()) };
    Ok((child != 0).then_some([child.into(), user.into(), info.si_signo.into(), status.into(), info.si_code.into()]))
}

/// Writes to a socket without blocking.
pub fn send_now(socket: c_int, bytes: &[u8]) -> Result<usize> {
    // SAFETY: the pointer and the length are one slice's.
    check(unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_DONTWAIT) })
        .map(|sent| sent as usize)
}

/// The array that C wants for `strings`, which ends in a null.
pub fn pointers_to(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
}

/// Replaces this process, and so returns only if it fails.
pub fn execute(program: &CStr, arguments: &[CString], environment: &[CString]) -> Result<()> {
    let (arguments, environment) = (pointers_to(arguments), pointers_to(environment));
    // SAFETY: both arrays end in a null, and their strings outlive the call.
    check(unsafe { libc::execve(program.as_ptr(), arguments.as_ptr(), environment.as_ptr()) }).map(drop)
}
