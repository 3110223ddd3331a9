//! How the limits of a host's call follow its work: to the threads that it starts, and to the workers that run its jobs.

use std::any::Any;
use std::sync::Arc;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_runtime::ThreadState;

/// What a new thread does before anything else.
pub type Preparation = Box<dyn FnOnce(&mut Thread) + Send>;

/// Enforces the limits of a call.
pub trait Supervisor: Any + Send + Sync {
    /// Takes charge of a thread that is listed and has not begun to run.
    fn adopt(self: Arc<Self>, thread: &Arc<ThreadState<Python>>) -> Preparation;

    /// Takes charge of `t` while it runs `work`. Stopping the call ends that work, and the thread goes on.
    fn oversee(self: Arc<Self>, t: &mut Thread, work: &mut dyn FnMut(&mut Thread));

    /// Sends what `t` allocates, makes and spends from now on to this call's accounts. The thread drops the result when
    /// it stops working for the call.
    fn charge(&self, t: &mut Thread) -> Option<Box<dyn Any>>;

    /// Counts the calling OS thread's processor time as this call's, until the result is dropped.
    fn start_clocks(&self) -> Option<Box<dyn Any>>;

    fn is_stopped(&self) -> bool;
}

/// A call from the host, as the threads that work for it know it.
#[derive(Clone)]
pub struct HostCall {
    /// The id of the thread that the call began on, which no other call has.
    pub id: u64,
    /// `None` if nothing can stop the call or limit it.
    pub supervisor: Option<Arc<dyn Supervisor>>,
}

#[derive(Default)]
struct Current {
    /// What [`Supervisor::charge`] returned.
    guard: Option<Box<dyn Any>>,
    call: Option<HostCall>,
}

impl HostCall {
    /// The call that `t` works for.
    pub fn of(t: &Thread) -> Option<&HostCall> {
        t.existing_local::<Current>()?.call.as_ref()
    }

    /// The id of the call that `t` works for, or else of the thread.
    pub fn id_of(t: &Thread) -> u64 {
        HostCall::of(t).map_or(t.attachment.state().id(), |call| call.id)
    }

    /// Changes the id of the call that `t` works for, and keeps its limits.
    pub fn rename(id: u64, t: &mut Thread) {
        t.lasting_local::<Current>().call.iter_mut().for_each(|call| call.id = id);
    }

    /// Imports a module that every later call shares, so the current call's memory and processor time do not pay for it.
    pub fn import_uncharged(module: &str, name: &'static str, t: &mut Thread) -> PyResult<Value> {
        if super::import::is_loaded(module, t)? {
            return t.import_from(module, name);
        }
        let call = HostCall::switch(None, t);
        let member = t.import_from(module, name);
        HostCall::switch(call, t);
        member
    }

    /// Makes `t` work for `call`, and gives the call that it worked for before.
    pub fn switch(call: Option<HostCall>, t: &mut Thread) -> Option<HostCall> {
        let supervisor = call.as_ref().and_then(|call| call.supervisor.clone());
        let current = t.lasting_local::<Current>();
        current.guard = None;
        let outer = std::mem::replace(&mut current.call, call);
        match supervisor.map(|supervisor| supervisor.charge(t)) {
            Some(Some(guard)) => t.lasting_local::<Current>().guard = Some(guard),
            Some(None) => {}
            None => {
                t.charge_call(None);
                t.set_owner(None);
            }
        }
        outer
    }

    /// Has a thread that `t` is starting work for the same call.
    pub(crate) fn extend_to(thread: &Arc<ThreadState<Python>>, t: &Thread) -> Option<Preparation> {
        let (call, recursion_limit) = (HostCall::of(t)?.clone(), t.attachment.own_recursion_limit());
        let join = call.supervisor.clone().map(|supervisor| supervisor.adopt(thread));
        Some(Box::new(move |t| {
            join.into_iter().for_each(|join| join(t));
            t.attachment.set_own_recursion_limit(recursion_limit);
            HostCall::switch(Some(call), t);
        }))
    }

    /// Runs `work` for this call on a thread that has other work too.
    pub fn run<R>(&self, t: &mut Thread, work: impl FnOnce(&mut Thread) -> R) -> R {
        let (mut work, mut result) = (Some(work), None);
        let mut work = |t: &mut Thread| {
            let outer = HostCall::switch(Some(self.clone()), t);
            result = work.take().map(|work| work(t));
            t.run_cleanup();
            HostCall::switch(outer, t);
        };
        match self.supervisor.clone() {
            Some(supervisor) => supervisor.oversee(t, &mut work),
            None => work(t),
        }
        result.expect("a supervisor runs the work")
    }
}
