//! How the system shares its processors among processes.

use pyweft_objects::builtins::Set;
use pyweft_objects::prelude::*;
use pyweft_system::scheduling as system;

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

pub(super) fn priority_in(parameters: &Value, t: &mut Thread) -> PyResult<i32> {
    if !parameters.is_a::<Parameters>() {
        return Err(type_error("must have a sched_param object"));
    }
    Parameters::sched_priority(parameters).convert(t)
}

pub struct Scheduling;

#[functions("posix")]
impl Scheduling {
    /// The policy of a process.
    fn sched_getscheduler(pid: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || system::policy(pid))
    }

    /// Sets the policy of a process, and its priority.
    fn sched_setscheduler(pid: i32, policy: i32, param: &Value, t: &mut Thread) -> PyResult<()> {
        let priority = priority_in(param, t)?;
        process_call(t, || system::set_policy(pid, policy, priority))
    }

    /// The priority of a process, as a `sched_param`.
    fn sched_getparam(pid: i32, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        Parameters::__new__(Parameters::class(), process_call(t, || system::priority(pid))?.into())
    }

    /// Sets the priority of a process.
    fn sched_setparam(pid: i32, param: &Value, t: &mut Thread) -> PyResult<()> {
        let priority = priority_in(param, t)?;
        process_call(t, || system::set_priority(pid, priority))
    }

    /// The lowest priority that a policy has.
    fn sched_get_priority_min(#[named] policy: i32, t: &mut Thread) -> PyResult<i32> {
        system_call(&[], t, || system::lowest_priority(policy))
    }

    /// The highest priority that a policy has.
    fn sched_get_priority_max(#[named] policy: i32, t: &mut Thread) -> PyResult<i32> {
        system_call(&[], t, || system::highest_priority(policy))
    }

    /// The seconds of a process's turn under the round-robin policy.
    fn sched_rr_get_interval(pid: i32, t: &mut Thread) -> PyResult<f64> {
        system_call(&[], t, || system::time_slice(pid))
    }

    /// Lets another thread run.
    fn sched_yield(t: &mut Thread) {
        t.detached(std::thread::yield_now);
    }

    /// The processors that a process may use.
    fn sched_getaffinity(pid: i32, t: &mut Thread) -> PyResult<Value> {
        let allowed = system_call(&[], t, || system::affinity(pid))?;
        let processors = Set::new();
        for processor in allowed {
            processors.add(processor.into(), t)?;
        }
        Ok(processors.into())
    }

    /// Sets the processors that a process may use.
    fn sched_setaffinity(pid: i32, mask: &Value, t: &mut Thread) -> PyResult<()> {
        let processors = mask.to_vec(t)?;
        let number = |processor: &Value| {
            usize::try_from(processor.convert::<i32>(t)?).map_err(|_| value_error("negative CPU number"))
        };
        let allowed = processors.iter().map(number).collect::<PyResult<Vec<_>>>()?;
        process_call(t, || system::set_affinity(pid, &allowed))
    }
}
