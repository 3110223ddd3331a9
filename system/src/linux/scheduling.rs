//! Scheduling policies, and the processors that a process may use.

use std::ffi::c_int;

use libc::{pid_t, sched_param, timespec};
use rustix::thread::{self, CpuSet, Pid};

use crate::error::{check, succeed};
use crate::{Errno, Result};

pub const IS_SUPPORTED: bool = true;

// SAFETY: these are POSIX's signatures. Each takes any numbers, and uses only the reference that it is given.
unsafe extern "C" {
    safe fn sched_getscheduler(process: pid_t) -> c_int;
    safe fn sched_setscheduler(process: pid_t, policy: c_int, parameters: &sched_param) -> c_int;
    safe fn sched_getparam(process: pid_t, parameters: &mut sched_param) -> c_int;
    safe fn sched_setparam(process: pid_t, parameters: &sched_param) -> c_int;
    safe fn sched_get_priority_min(policy: c_int) -> c_int;
    safe fn sched_get_priority_max(policy: c_int) -> c_int;
    safe fn sched_rr_get_interval(process: pid_t, interval: &mut timespec) -> c_int;
}

pub fn policy(process: i32) -> Result<i32> {
    check(sched_getscheduler(process))
}

pub fn set_policy(process: i32, policy: i32, sched_priority: i32) -> Result<()> {
    succeed(sched_setscheduler(process, policy, &sched_param { sched_priority }))
}

pub fn priority(process: i32) -> Result<i32> {
    let mut parameters = sched_param { sched_priority: 0 };
    check(sched_getparam(process, &mut parameters)).map(|_| parameters.sched_priority)
}

pub fn set_priority(process: i32, sched_priority: i32) -> Result<()> {
    succeed(sched_setparam(process, &sched_param { sched_priority }))
}

pub fn lowest_priority(policy: i32) -> Result<i32> {
    check(sched_get_priority_min(policy))
}

pub fn highest_priority(policy: i32) -> Result<i32> {
    check(sched_get_priority_max(policy))
}

/// The seconds of a process's turn under the round-robin policy.
pub fn time_slice(process: i32) -> Result<f64> {
    let mut slice = timespec { tv_sec: 0, tv_nsec: 0 };
    check(sched_rr_get_interval(process, &mut slice)).map(|_| slice.tv_sec as f64 + slice.tv_nsec as f64 * 1e-9)
}

/// Zero is the calling thread.
fn process_or_self(number: i32) -> Result<Option<Pid>> {
    if number < 0 { Err(Errno::SRCH) } else { Ok(Pid::from_raw(number)) }
}

pub fn affinity(process: i32) -> Result<Vec<usize>> {
    let allowed = thread::sched_getaffinity(process_or_self(process)?)?;
    Ok((0..CpuSet::MAX_CPU).filter(|processor| allowed.is_set(*processor)).collect())
}

pub fn set_affinity(process: i32, processors: &[usize]) -> Result<()> {
    let mut allowed = CpuSet::new();
    processors.iter().filter(|processor| **processor < CpuSet::MAX_CPU).for_each(|processor| allowed.set(*processor));
    Ok(thread::sched_setaffinity(process_or_self(process)?, &allowed)?)
}
