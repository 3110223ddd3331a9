//! The Python iterator behind a stream. `Stream` in the library's `_pyweft_async.py` makes an asynchronous one plain.

use std::sync::Arc;

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use crate::call::running::{CLEANUP_TIMEOUT, run_as_job};
use crate::call::scope::CallScope;
use crate::call::work::Work;
use crate::call::{Continuation, Limits, Placement};
use crate::error::Failure;
use crate::interpreter::Core;
use crate::{Error, object};

pub(super) struct Source {
    /// The call that gives the iterable, until the first step.
    work: Option<Box<Work>>,
    /// `None` before that call, and after the last item.
    items: Option<Items>,
    continuation: Continuation,
    handle_limits: Option<Arc<Limits>>,
}

struct Items {
    iterator: Handle,
    /// The id of the first step's call, which its tasks and its output belong to.
    call_id: u64,
    /// A generator is closed, but a file that the call merely returned is not.
    needs_closing: bool,
}

impl Source {
    pub fn new(mut work: Work) -> Source {
        Source {
            handle_limits: work.handle_limits.take(),
            work: Some(Box::new(work)),
            items: None,
            continuation: Continuation::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.items.as_ref().is_some_and(|items| items.needs_closing)
    }

    pub fn next<T: DeserializeOwned>(
        &mut self,
        scope: &Arc<CallScope>,
        placement: Placement,
        t: &mut Thread,
    ) -> Result<Option<T>, Failure> {
        if let Some(work) = self.work.take() {
            self.items = Some(Items::of(&work.evaluate(t)?, t)?);
        }
        let Some(items) = &self.items else { return Ok(None) };
        match self.continuation.step(placement, t, |t| items.with(scope, t, Value::next_item))? {
            Some(item) => object::read_with_limits(&item, self.handle_limits.as_ref(), t).map(Some),
            None => {
                self.items = None;
                Ok(None)
            }
        }
    }

    /// Runs the generator's cleanup. It has a time limit of its own, since `scope` may have been stopped.
    pub fn close(self, core: &Core, scope: &Arc<CallScope>) -> Result<(), Error> {
        let Source { items, mut continuation, .. } = self;
        let Some(items) = items.filter(|items| items.needs_closing) else { return Ok(()) };
        let cleanup = scope.for_cleanup(core.state.grace_period().saturating_add(CLEANUP_TIMEOUT))?;
        let close = |iterator: &Value, t: &mut Thread| iterator.call_method(name!("close"), &[], t).map(|_| None::<()>);
        let step = move |t: &mut Thread| Ok(continuation.step(Placement::Job, t, |t| items.with(scope, t, close))?);
        core.with_idle_thread(|t| run_as_job(core, Some(&cleanup), t, step)).map(drop)
    }
}

impl Items {
    fn of(iterable: &Value, t: &mut Thread) -> PyResult<Items> {
        let is_async = iterable.has_special(name!("__aiter__"), t) || iterable.has_special(name!("__anext__"), t);
        let iterator = match is_async {
            true => HostCall::import_uncharged("_pyweft_async", "Stream", t)?.call1(iterable, t)?,
            false => iterable.get_iter(t)?,
        };
        Ok(Items {
            needs_closing: is_async || iterator.is_exactly::<pyweft_vm::Generator>(),
            iterator: Handle::new(iterator, t),
            call_id: HostCall::id_of(t),
        })
    }

    fn with<R>(
        &self,
        scope: &Arc<CallScope>,
        t: &mut Thread,
        work: impl FnOnce(&Value, &mut Thread) -> PyResult<R>,
    ) -> PyResult<R> {
        let iterator = self.iterator.get(t).expect("a stream runs in one interpreter");
        let outer = HostCall::switch(Some(HostCall { id: self.call_id, supervisor: Some(Arc::clone(scope) as _) }), t);
        let result = work(&iterator, t);
        // The id stays, so that the end of the step waits for what was printed under it.
        HostCall::switch(outer.map(|outer| HostCall { id: self.call_id, ..outer }), t);
        result
    }
}
