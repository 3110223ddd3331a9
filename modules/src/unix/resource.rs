//! `resource`: what a process has used, and may use.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_system::posix::{check, sysconf, usage_of};
use pyweft_system::unix::prlimit;
use rustix::io::Errno;

use crate::constants::{add_constants, libc_constants};
use crate::posix::{process_call, seconds, system_call};

struct_sequence! {
    /// The processor time, memory and other things that a process has used.
    pub struct Usage("resource", "struct_rusage") {
        ru_utime, ru_stime, ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap, ru_inblock,
        ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Usage>(t)?;
    module.add_functions(Usage::functions(), t)?;
    module.add("error", exceptions::OSError::class(), t)?;
    module.add("RLIMIT_OFILE", libc::RLIMIT_NOFILE, t)?;
    let constants = libc_constants!(
        RLIMIT_AS RLIMIT_CORE RLIMIT_CPU RLIMIT_DATA RLIMIT_FSIZE RLIMIT_MEMLOCK RLIMIT_MSGQUEUE RLIMIT_NICE RLIMIT_NOFILE
        RLIMIT_NPROC RLIMIT_RSS RLIMIT_RTPRIO RLIMIT_RTTIME RLIMIT_SIGPENDING RLIMIT_STACK RLIM_INFINITY RUSAGE_SELF
        RUSAGE_CHILDREN RUSAGE_THREAD
    );
    add_constants(module, constants, t)
}

pub fn usage_result(used: libc::rusage) -> PyResult<Ref<Tuple>> {
    let memory =
        [used.ru_maxrss, used.ru_ixrss, used.ru_idrss, used.ru_isrss, used.ru_minflt, used.ru_majflt, used.ru_nswap];
    let events = [
        used.ru_inblock,
        used.ru_oublock,
        used.ru_msgsnd,
        used.ru_msgrcv,
        used.ru_nsignals,
        used.ru_nvcsw,
        used.ru_nivcsw,
    ];
    let times = [used.ru_utime, used.ru_stime].map(|time| seconds(time).into());
    Usage::create(times.into_iter().chain(memory.into_iter().chain(events).map(Value::from)))
}

fn read_limits(limits: &Value, t: &mut Thread) -> PyResult<libc::rlimit> {
    let [soft, hard] = &limits.to_vec(t)?[..] else { return Err(value_error("expected a tuple of 2 integers")) };
    let mut read = |limit: &Value| match limit.to_big(t)? {
        limit if limit == IBig::NEG_ONE => Ok(libc::RLIM_INFINITY),
        limit if limit < IBig::ZERO => Err(value_error("Cannot convert negative int")),
        limit => {
            libc::rlim_t::try_from(limit).map_err(|_| overflow_error("Python int too large to convert to C rlim_t"))
        }
    };
    Ok(libc::rlimit { rlim_cur: read(soft)?, rlim_max: read(hard)? })
}

/// Gives the earlier limits. `denial` is the `ValueError` to raise if raising them is not permitted.
fn exchange(
    process: i32,
    resource: i32,
    new: Option<&Value>,
    denial: Option<&str>,
    t: &mut Thread,
) -> PyResult<(Value, Value)> {
    if !(0..=libc::RLIMIT_RTTIME as i32).contains(&resource) {
        return Err(value_error("invalid resource specified"));
    }
    let (new, mut old) = (new.map(|new| read_limits(new, t)).transpose()?, libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    let refusal = process_call(t, || match check(prlimit(process, resource, new.as_ref(), &mut old)) {
        Err(Errno::INVAL) => Ok(Some("current limit exceeds maximum limit")),
        Err(Errno::PERM) if denial.is_some() => Ok(denial),
        result => result.map(|_| None),
    })?;
    let shown = |limit: libc::rlim_t| if limit == libc::RLIM_INFINITY { Value::from(-1) } else { limit.into() };
    refusal.map_or_else(|| Ok((shown(old.rlim_cur), shown(old.rlim_max))), |refusal| Err(value_error(refusal)))
}

#[functions("resource")]
impl Usage {
    /// What this process, its children or this thread have used.
    fn getrusage(who: i32) -> PyResult<Ref<Tuple>> {
        usage_result(usage_of(who).map_err(|_| value_error("invalid who parameter"))?)
    }

    /// The soft and the hard limit.
    fn getrlimit(resource: i32, t: &mut Thread) -> PyResult<(Value, Value)> {
        exchange(0, resource, None, None, t)
    }

    /// Sets the soft and the hard limit.
    fn setrlimit(resource: i32, limits: &Value, t: &mut Thread) -> PyResult<()> {
        exchange(0, resource, Some(limits), Some("not allowed to raise maximum limit"), t).map(drop)
    }

    /// Gives any process's limits, and sets them if new ones are given.
    fn prlimit(pid: i32, resource: i32, limits: Nullable<&Value>, t: &mut Thread) -> PyResult<(Value, Value)> {
        exchange(pid, resource, limits.0, None, t)
    }

    /// How many bytes a page of memory has.
    fn getpagesize(t: &mut Thread) -> PyResult<i64> {
        system_call(&[], t, || check(sysconf(libc::_SC_PAGESIZE)))
    }
}
