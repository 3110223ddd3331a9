//! The Python iterator behind a stream. `Stream` in the library's `_pyweft_async.py` makes an asynchronous one plain.

use std::sync::Arc;

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_objects::Handle;
use pyweft_objects::builtins::Context;
use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use crate::call::Limits;
use crate::call::running::{CLEANUP_TIMEOUT, run_as_job};
use crate::call::scope::CallScope;
use crate::call::work::Work;
use crate::error::Failure;
use crate::interpreter::Core;
use crate::{Error, host, object};

pub(super) struct Source {
    /// The call that gives the iterable, until the first step.
    work: Option<Box<Work>>,
    /// `None` before that call, and after the last item.
    items: Option<Items>,
    handle_limits: Option<Arc<Limits>>,
}

struct Items {
    iterator: Handle,
    /// The generator's context variables must last from step to step.
    context: Handle,
    /// The first step's id. Later steps take it too, so that to Python they are all one call.
    call_id: u64,
    /// A generator is closed, but a file that the call merely returned is not.
    needs_closing: bool,
}

impl Source {
    pub fn new(mut work: Work) -> Source {
        Source { handle_limits: work.handle_limits.take(), work: Some(Box::new(work)), items: None }
    }

    pub fn is_open(&self) -> bool {
        self.items.as_ref().is_some_and(|items| items.needs_closing)
    }

    pub fn next<T: DeserializeOwned>(&mut self, scope: &Arc<CallScope>, t: &mut Thread) -> Result<Option<T>, Failure> {
        if let Some(work) = self.work.take() {
            self.items = Some(Items::of(&work.evaluate(t)?, t)?);
        }
        let Some(items) = &self.items else { return Ok(None) };
        match items.with(scope, t, Value::next_item)? {
            Some(item) => object::read_with_limits(&item, self.handle_limits.as_ref(), t).map(Some),
            None => {
                self.items = None;
                Ok(None)
            }
        }
    }

    /// Runs the generator's cleanup. It has a time limit of its own, since `scope` may have been stopped.
    pub fn close(self, core: &Core, scope: &Arc<CallScope>) -> Result<(), Error> {
        let Some(items) = self.items.filter(|items| items.needs_closing) else { return Ok(()) };
        let cleanup = scope.for_error(core.state.grace_period().saturating_add(CLEANUP_TIMEOUT))?;
        let close = |iterator: &Value, t: &mut Thread| iterator.call_method(name!("close"), &[], t).map(drop);
        core.with_idle_thread(|t| run_as_job(core, Some(&cleanup), t, move |t| items.with(scope, t, close)))
    }
}

impl Items {
    fn of(iterable: &Value, t: &mut Thread) -> PyResult<Items> {
        let is_async = iterable.has_special(name!("__aiter__"), t);
        let iterator =
            if is_async { host::async_support("Stream", t)?.call1(iterable, t)? } else { iterable.get_iter(t)? };
        Ok(Items {
            needs_closing: is_async || iterator.is_exactly::<pyweft_vm::Generator>(),
            iterator: Handle::new(iterator, t),
            context: Handle::new(Context::current(t).copy().into(), t),
            call_id: HostCall::of(t).map_or(t.attachment.state().id(), |call| call.id),
        })
    }

    fn with<R>(
        &self,
        scope: &Arc<CallScope>,
        t: &mut Thread,
        work: impl FnOnce(&Value, &mut Thread) -> PyResult<R>,
    ) -> Result<R, Failure> {
        let (iterator, context) = self.iterator.get(t).zip(self.context.get(t)).ok_or(Error::WrongInterpreter)?;
        let context = context.convert::<&Ref<Context>>(t)?;
        let outer = HostCall::switch(Some(HostCall { id: self.call_id, supervisor: Some(Arc::clone(scope) as _) }), t);
        let result = Context::enter(context, t, |t| work(&iterator, t));
        HostCall::switch(outer, t);
        Ok(result?)
    }
}
