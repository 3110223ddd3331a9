//! `resource`: what a process has used, and may use.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_system::Errno;
use pyweft_system::constants::RESOURCES;
use pyweft_system::resource::{self, RESOURCE_COUNT, RLIM_INFINITY, usage_of};

use crate::os::posix::process_call;
use crate::support::constants::{add_available, add_constants};

struct_sequence! {
    /// The processor time, memory and other things that a process has used.
    pub struct Usage("resource", "struct_rusage") {
        ru_utime, ru_stime, ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap, ru_inblock,
        ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Usage>(t)?;
    add_available(module, Usage::functions(), t)?;
    module.add("error", exceptions::OSError::class(), t)?;
    add_constants(module, RESOURCES, t)
}

pub fn usage_result(used: resource::Usage) -> PyResult<Ref<Tuple>> {
    Usage::create(used.times.map(Value::from).into_iter().chain(used.counts.map(Value::from)))
}

fn read_limits(limits: &Value, t: &mut Thread) -> PyResult<[u64; 2]> {
    let [soft, hard] = &limits.to_vec(t)?[..] else { return Err(value_error("expected a tuple of 2 integers")) };
    let mut read = |limit: &Value| match limit.to_big(t)? {
        limit if limit == IBig::NEG_ONE => Ok(RLIM_INFINITY),
        limit if limit < IBig::ZERO => Err(value_error("Cannot convert negative int")),
        limit => u64::try_from(limit).map_err(|_| overflow_error("Python int too large to convert to C rlim_t")),
    };
    Ok([read(soft)?, read(hard)?])
}

/// Gives the earlier limits. `denial` is the `ValueError` to raise if raising them is not permitted.
fn exchange(
    process: i32,
    resource: i32,
    new: Option<&Value>,
    denial: Option<&str>,
    t: &mut Thread,
) -> PyResult<(Value, Value)> {
    if !(0..RESOURCE_COUNT).contains(&resource) {
        return Err(value_error("invalid resource specified"));
    }
    let new = new.map(|new| read_limits(new, t)).transpose()?;
    let old = process_call(t, || match (resource::swap_limits(process, resource, new), denial) {
        (Err(Errno::INVAL), _) => Ok(Err("current limit exceeds maximum limit")),
        (Err(Errno::PERM), Some(denial)) => Ok(Err(denial)),
        (old, _) => old.map(Ok),
    })?;
    Ok(old
        .map_err(value_error)?
        .map(|limit| if limit == RLIM_INFINITY { Value::from(-1) } else { limit.into() })
        .into())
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
    fn getpagesize() -> usize {
        pyweft_system::machine::page_size()
    }
}
