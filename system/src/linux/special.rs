//! Descriptors for memory, counters, timers and processes; copying within the kernel; and namespaces.

use std::ffi::{CStr, c_int, c_uint};
use std::os::fd::IntoRawFd;
use std::ptr;
use std::time::Duration;

use libc::itimerspec;
pub use libc::{EFD_CLOEXEC, MFD_CLOEXEC};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::error::{check, count, succeed};
use crate::time::timespec;
use crate::{Errno, Result};

pub const IS_SUPPORTED: bool = true;

mod c {
    use super::{c_int, c_uint, itimerspec};

    // SAFETY: these are the C library's signatures. Each takes any numbers, and uses only the references that it is
    // given. No namespace, and no table of descriptors, guards memory.
    unsafe extern "C" {
        pub safe fn eventfd(initial: c_uint, flags: c_int) -> c_int;
        pub safe fn timerfd_create(clock: c_int, flags: c_int) -> c_int;
        pub safe fn timerfd_settime(timer: c_int, flags: c_int, new: &itimerspec, old: &mut itimerspec) -> c_int;
        pub safe fn timerfd_gettime(timer: c_int, setting: &mut itimerspec) -> c_int;
        pub safe fn unshare(flags: c_int) -> c_int;
        pub safe fn setns(namespace: c_int, kind: c_int) -> c_int;
    }
}

pub fn open_memory(name: &CStr, flags: u32) -> Result<i32> {
    Ok(memfd_create(name, MemfdFlags::from_bits_retain(flags))?.into_raw_fd())
}

pub fn open_counter(initial: u32, flags: i32) -> Result<i32> {
    check(c::eventfd(initial, flags))
}

pub fn open_process(process: i32, flags: u32) -> Result<i32> {
    let process = Pid::from_raw(process.max(0)).ok_or(Errno::INVAL)?;
    Ok(pidfd_open(process, PidfdFlags::from_bits_retain(flags))?.into_raw_fd())
}

/// The descriptor is not inherited.
pub fn open_timer(clock: i32, flags: i32) -> Result<i32> {
    check(c::timerfd_create(clock, flags | libc::TFD_CLOEXEC))
}

/// Sets a timer to a delay and an interval, if given, and gives those that it had.
pub fn swap_timer(timer: i32, flags: i32, setting: Option<[Duration; 2]>) -> Result<[Duration; 2]> {
    let spec =
        |[delay, interval]: [Duration; 2]| itimerspec { it_value: timespec(delay), it_interval: timespec(interval) };
    let mut old = spec([Duration::ZERO; 2]);
    check(match setting {
        Some(setting) => c::timerfd_settime(timer, flags, &spec(setting), &mut old),
        None => c::timerfd_gettime(timer, &mut old),
    })?;
    Ok([old.it_value, old.it_interval].map(|time| Duration::new(time.tv_sec as u64, time.tv_nsec as u32)))
}

/// A descriptor, and an offset to use and move on in place of its position.
pub struct End {
    pub file: i32,
    pub offset: Option<i64>,
}

impl End {
    fn offset(&mut self) -> *mut i64 {
        self.offset.as_mut().map_or(ptr::null_mut(), ptr::from_mut)
    }
}

/// One of the ends is a pipe.
pub fn splice(from: &mut End, to: &mut End, size: usize, flags: u32) -> Result<usize> {
    // SAFETY: each offset is null or borrowed for the call.
    count(unsafe { libc::splice(from.file, from.offset(), to.file, to.offset(), size, flags) })
}

pub fn copy_range(from: &mut End, to: &mut End, size: usize) -> Result<usize> {
    // SAFETY: as in `splice`.
    count(unsafe { libc::copy_file_range(from.file, from.offset(), to.file, to.offset(), size, 0) })
}

pub fn leave_namespaces(flags: i32) -> Result<()> {
    succeed(c::unshare(flags))
}

pub fn join_namespace(namespace: i32, kind: i32) -> Result<()> {
    succeed(c::setns(namespace, kind))
}
