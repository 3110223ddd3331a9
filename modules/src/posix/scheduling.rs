//! How the system shares its processors among processes.

use pyweft_objects::builtins::Set;
use pyweft_objects::prelude::*;
use pyweft_system::posix::{self as system, check};
use rustix::thread::{self, CpuSet, Pid};

use super::{process_call, system_call};

/// The settings of a scheduling policy, which are only a priority.
#[class(name = "sched_param", module = "posix", base = Tuple, methods)]
pub struct Parameters;

#[methods]
impl Parameters {
    fn __new__(class: &Ref<Type>, #[named] sched_priority: Value) -> PyResult<Ref<Tuple>> {
        Tuple::with_class(class, vec![sched_priority])
    }

    #[getter]
    fn sched_priority(this: &Value) -> Value {
        this.downcast::<Tuple>().and_then(|fields| fields.items().first()).into()
    }

    fn __repr__(this: &Value, t: &mut Thread) -> PyResult<String> {
        Ok(format!("posix.sched_param(sched_priority={})", Parameters::sched_priority(this).repr(t)?))
    }

    fn __reduce__(this: &Value) -> Value {
        (this.class(), (Parameters::sched_priority(this),)).into()
    }
}

fn read_parameters(parameters: &Value, t: &mut Thread) -> PyResult<libc::sched_param> {
    if !parameters.is_a::<Parameters>() {
        return Err(type_error("must have a sched_param object"));
    }
    Ok(libc::sched_param { sched_priority: Parameters::sched_priority(parameters).convert(t)? })
}

/// Zero is the calling thread.
fn process_or_self(number: i32) -> rustix::io::Result<Option<Pid>> {
    if number < 0 { Err(rustix::io::Errno::SRCH) } else { Ok(Pid::from_raw(number)) }
}

pub struct Scheduling;

#[functions("posix")]
impl Scheduling {
    /// The policy of a process.
    fn sched_getscheduler(pid: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || check(system::sched_getscheduler(pid)))
    }

    /// Sets the policy of a process, and its priority.
    fn sched_setscheduler(pid: i32, policy: i32, param: &Value, t: &mut Thread) -> PyResult<()> {
        let parameters = read_parameters(param, t)?;
        process_call(t, || check(system::sched_setscheduler(pid, policy, &parameters)).map(drop))
    }

    /// The priority of a process, as a `sched_param`.
    fn sched_getparam(pid: i32, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let mut parameters = libc::sched_param { sched_priority: 0 };
        process_call(t, || check(system::sched_getparam(pid, &mut parameters)))?;
        Parameters::__new__(Parameters::class(), parameters.sched_priority.into())
    }

    /// Sets the priority of a process.
    fn sched_setparam(pid: i32, param: &Value, t: &mut Thread) -> PyResult<()> {
        let parameters = read_parameters(param, t)?;
        process_call(t, || check(system::sched_setparam(pid, &parameters)).map(drop))
    }

    /// The lowest priority that a policy has.
    fn sched_get_priority_min(#[named] policy: i32, t: &mut Thread) -> PyResult<i32> {
        system_call(&[], t, || check(system::sched_get_priority_min(policy)))
    }

    /// The highest priority that a policy has.
    fn sched_get_priority_max(#[named] policy: i32, t: &mut Thread) -> PyResult<i32> {
        system_call(&[], t, || check(system::sched_get_priority_max(policy)))
    }

    /// Lets another thread run.
    fn sched_yield(t: &mut Thread) {
        t.detached(std::thread::yield_now);
    }

    /// The processors that a process may use.
    fn sched_getaffinity(pid: i32, t: &mut Thread) -> PyResult<Value> {
        let allowed = system_call(&[], t, || thread::sched_getaffinity(process_or_self(pid)?))?;
        let processors = Set::new();
        for processor in (0..CpuSet::MAX_CPU).filter(|processor| allowed.is_set(*processor)) {
            processors.add(processor.into(), t)?;
        }
        Ok(processors.into())
    }

    /// Sets the processors that a process may use.
    fn sched_setaffinity(pid: i32, mask: &Value, t: &mut Thread) -> PyResult<()> {
        let mut allowed = CpuSet::new();
        for processor in mask.to_vec(t)? {
            match usize::try_from(processor.convert::<i32>(t)?) {
                Ok(processor @ ..CpuSet::MAX_CPU) => allowed.set(processor),
                Ok(_) => {}
                Err(_) => return Err(value_error("negative CPU number")),
            }
        }
        process_call(t, || thread::sched_setaffinity(process_or_self(pid)?, &allowed))
    }
}
