//! Makes the steps of an iteration look to Python like one call on one thread.
//!
//! Each step is a job, and a job normally starts with a new thread id and no locals. A generator that holds an `RLock`
//! or a decimal context across a `yield` needs those to last.

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_modules::interpreter::threads::SuspendedLocals;
use pyweft_objects::Handle;
use pyweft_objects::builtins::Context;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::with_lent_thread;

use crate::interpreter::Core;

/// Where a step runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// On a thread state that is borrowed for this step alone.
    Job,
    /// On the thread of another call, which keeps its id and its `threading.local`s.
    Callback,
}

impl Placement {
    /// Where `run_here` would run a step.
    pub fn here(core: &Core) -> Placement {
        with_lent_thread(|lent| if lent.is_some_and(|t| core.owns(t)) { Placement::Callback } else { Placement::Job })
    }
}

/// What lasts from one step to the next.
#[derive(Default)]
pub(crate) struct Continuation {
    /// The id of the first job. Steps run one at a time, so no two threads have it at once.
    thread_id: Option<u64>,
    context: Option<Handle>,
    locals: Option<Handle>,
}

impl Continuation {
    /// Runs one step. `work` gives `None` if it was the last.
    pub fn step<R>(
        &mut self,
        placement: Placement,
        t: &mut Thread,
        work: impl FnOnce(&mut Thread) -> PyResult<Option<R>>,
    ) -> PyResult<Option<R>> {
        if placement == Placement::Job {
            self.resume_thread(t)?;
        }
        let context = match self.context.as_ref().and_then(|context| context.get(t)) {
            Some(context) => context,
            None => Context::current(t).copy().into(),
        };
        self.context.get_or_insert_with(|| Handle::new(context.clone(), t));
        let result = Context::enter(context.convert(t)?, t, work);
        if placement == Placement::Job && !matches!(result, Ok(None)) {
            self.locals = SuspendedLocals::take(t)?.map(|locals| Handle::new(locals, t));
        }
        result
    }

    fn resume_thread(&mut self, t: &mut Thread) -> PyResult<()> {
        match self.thread_id {
            Some(id) => {
                t.attachment.take_id(id);
                HostCall::rename(id, t);
            }
            None => self.thread_id = Some(t.attachment.state().id()),
        }
        let Some(locals) = self.locals.take().and_then(|locals| locals.get(t)) else { return Ok(()) };
        locals.convert::<&SuspendedLocals>(t)?.resume(t)
    }
}
