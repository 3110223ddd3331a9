//! The part of `_thread` with which the library's executors and event loops run a job for the call that submitted it.

use std::sync::Arc;

use pyweft_objects::prelude::*;

use crate::interpreter::supervision::HostCall;

/// A call from the host, which work can be done for on any thread.
#[derive(Trace)]
#[class(name = "_Call", module = "_thread", methods)]
struct Call {
    #[trace(skip)]
    call: HostCall,
    #[trace(skip)]
    recursion_limit: Option<usize>,
}

#[methods]
impl Call {
    /// Call `function(*args)` with this call's output and limits. Stopping the call raises `Cancelled` out of this.
    fn run(&self, function: &Value, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        let outer_limit = t.attachment.own_recursion_limit();
        t.attachment.set_own_recursion_limit(self.recursion_limit);
        let result = self.call.run(t, |t| function.call(args, t));
        t.attachment.set_own_recursion_limit(outer_limit);
        result
    }

    /// Whether the running code works for this call already.
    fn is_current(&self, t: &mut Thread) -> bool {
        // A callback has the id of the call around it, but limits of its own.
        let limits = |call: &HostCall| call.supervisor.as_ref().map(|supervisor| Arc::as_ptr(supervisor).addr());
        HostCall::of(t).is_some_and(|current| current.id == self.call.id && limits(current) == limits(&self.call))
    }

    /// What `is_same` compares, without the call's limits and the host's values.
    fn identity(&self) -> Value {
        Value::new(Call { call: HostCall { id: self.call.id, supervisor: None }, recursion_limit: None })
    }

    fn is_same(&self, other: &Value) -> bool {
        other.downcast::<Call>().is_some_and(|other| other.call.id == self.call.id)
    }

    fn is_stopped(&self) -> bool {
        self.call.supervisor.as_ref().is_some_and(|supervisor| supervisor.is_stopped())
    }
}

pub(super) struct Calls;

#[functions("_thread")]
impl Calls {
    /// The host's call that the running code works for, or `None`.
    fn _current_call(t: &mut Thread) -> Option<Value> {
        let call = HostCall::of(t)?.clone();
        Some(Value::new(Call { call, recursion_limit: t.attachment.own_recursion_limit() }))
    }

    /// Call `function()` so that the threads that it starts belong to no call.
    fn _outside_call(function: &Value, t: &mut Thread) -> PyResult<Value> {
        let outer = HostCall::switch(None, t);
        let result = function.call0(t);
        HostCall::switch(outer, t);
        result
    }

    /// Whether this is an exception that an interrupt raised.
    fn _is_interrupt(exception: &Value) -> bool {
        exception.downcast::<BaseException>().is_some_and(|exception| exception.is_interrupt())
    }

    /// Make an interrupt that has ended its job an ordinary exception, and say whether this was one.
    fn _end_interrupt(exception: &Value) -> bool {
        let interrupt = exception.downcast::<BaseException>().filter(|exception| exception.is_interrupt());
        interrupt.map(|interrupt| interrupt.end_interrupt()).is_some()
    }

    /// Forget the interrupts that came too late for a worker's last job. Raise `Cancelled` if the worker is cancelled.
    fn _drop_interrupts(t: &mut Thread) -> PyResult<()> {
        while let Err(raised) = t.poll_in_wait() {
            if t.attachment.state().is_cancelled() {
                return Err(raised);
            }
        }
        Ok(())
    }
}
