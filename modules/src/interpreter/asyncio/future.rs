//! `Future`.

use pyweft_objects::builtins::{Context, FrozenSet, Set};
use pyweft_objects::generic_class;
use pyweft_objects::prelude::*;

use super::awaiting::FutureIterator;
use super::registry::event_loop_or_default;
use super::task::Task;
use super::{Flag, assigned, call_soon, invalid_state, library};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Status {
    #[default]
    Pending,
    Cancelled,
    Succeeded,
    Failed,
}

/// What changes in one step when a future ends.
#[derive(Default, Trace)]
struct Progress {
    #[trace(skip, clone)]
    status: Status,
    /// The result or the exception.
    outcome: Option<Value>,
    /// The exception's traceback when it was set. Each raise starts from it again.
    traceback: Option<Value>,
    /// Each callback, with its context.
    callbacks: Vec<(Value, Value)>,
    charge: memory::Charge,
}

/// The result of an operation that will end later, in an event loop.
#[derive(Default, Trace)]
#[class(module = "_asyncio", subclassable, dict, weakrefs, finalize_if = Future::has_news, methods = [methods, attributes, generic])]
pub struct Future {
    /// Empty until `__init__` has run.
    event_loop: Slot,
    progress: Locked<Progress>,
    pub cancel_message: Slot,
    /// The `CancelledError` that ended a task, for the first who asks for its result.
    pub cancelled_error: Slot,
    source_traceback: Slot,
    /// The future that awaits this one, or a set if there have been several.
    waiters: Slot,
    /// Set while `await` is yielding this future to its task.
    pub is_blocking: Flag,
    /// Set while it has an exception that nobody has asked for.
    pub is_unretrieved: Flag,
}

generic_class!(Future);

impl Future {
    /// The future, if it is of one of this module's own classes, whose methods need not be looked up.
    #[inline]
    pub fn unless_subclassed(value: &Value) -> Option<&Ref<Future>> {
        value.downcast().filter(|_| value.is_exactly::<Future>() || value.is_exactly::<Task>())
    }

    fn has_news(this: &Ref<Future>) -> bool {
        this.is_unretrieved.peek()
    }

    #[inline]
    pub fn event_loop(&self) -> PyResult<Value> {
        self.event_loop.get().ok_or_else(|| runtime_error("Future object is not initialized."))
    }

    #[inline]
    pub fn status(&self, t: &mut Thread) -> Status {
        self.progress.lock(t).status
    }

    #[inline]
    pub fn is_done(&self, t: &mut Thread) -> bool {
        self.status(t) != Status::Pending
    }

    /// Makes this a pending future of a loop, and gives that loop.
    pub fn start(&self, event_loop: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        library(t)?;
        if !self.event_loop.is_empty() {
            *self.progress.lock(t) = Progress::default();
            let slots = [&self.cancel_message, &self.cancelled_error, &self.source_traceback, &self.waiters];
            slots.into_iter().chain([&self.is_blocking.0, &self.is_unretrieved.0]).for_each(|slot| drop(slot.take(t)));
        }
        let event_loop = event_loop.map_or_else(|| event_loop_or_default(t), |given| Ok(given.clone()))?;
        self.event_loop.set(&event_loop, t);
        if event_loop.call_method(name!("get_debug"), &[], t)?.is_true(t)? && !t.world().is_finalizing() {
            let stack = t.import_from("asyncio.format_helpers", "extract_stack")?.call0(t)?;
            self.source_traceback.set(stack, t);
        }
        Ok(event_loop)
    }

    /// Ends the future and schedules its callbacks. Returns false if it has ended already.
    fn end(
        this: &Ref<Future>,
        status: Status,
        outcome: Option<Value>,
        traceback: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<bool> {
        let event_loop = this.event_loop()?;
        let callbacks = this.progress.update((outcome, traceback), t, |progress, (outcome, traceback)| {
            let ended = Progress { status, outcome, traceback, ..Progress::default() };
            (progress.status == Status::Pending).then(|| std::mem::replace(progress, ended).callbacks)
        });
        let Some(callbacks) = callbacks else { return Ok(false) };
        if status == Status::Failed {
            this.is_unretrieved.set(true, t);
        }
        for (callback, context) in callbacks {
            call_soon(&event_loop, &[callback, this.into(), context], t)?;
        }
        Ok(true)
    }

    #[cold]
    fn already_ended(this: &Ref<Future>, t: &mut Thread) -> PyResult<()> {
        let message = format!("{}: {}", this._state(t).unwrap_or_default(), this.as_value().repr(t)?);
        Err(invalid_state(&message, t))
    }

    pub fn fail(this: &Ref<Future>, mut exception: Ref<BaseException>, t: &mut Thread) -> PyResult<()> {
        if exception.as_value().is_a::<exceptions::StopIteration>() {
            let substitute =
                runtime_error("StopIteration interacts badly with generators and cannot be raised into a Future");
            exception = substitute.caused_by(Raised::resume(exception), t).into_exception();
        }
        let traceback = exception.traceback.get();
        let has_ended = Future::end(this, Status::Failed, Some(exception.into()), traceback, t)?;
        if has_ended { Ok(()) } else { Future::already_ended(this, t) }
    }

    /// The result, or else the exception that `result()` would raise.
    pub fn outcome(&self, t: &mut Thread) -> PyResult<Result<Value, Ref<BaseException>>> {
        let progress = self.progress.lock(t);
        let (status, outcome, traceback) = (progress.status, progress.outcome.clone(), progress.traceback.clone());
        drop(progress);
        let outcome = outcome.unwrap_or(Value::NONE);
        match status {
            Status::Pending => Err(invalid_state("Result is not set.", t)),
            Status::Cancelled => self._make_cancelled_error(t).map(Err),
            Status::Succeeded => Ok(Ok(outcome)),
            Status::Failed => {
                let exception = outcome.convert::<Ref<BaseException>>(t)?;
                self.is_unretrieved.set(false, t);
                exception.traceback.replace(traceback, t);
                Ok(Err(exception))
            }
        }
    }

    /// Tells the loop's exception handler of something that was dropped unfinished.
    pub fn report(&self, message: &str, details: &[(&'static str, &Value)], t: &mut Thread) -> PyResult<()> {
        let Some(event_loop) = self.event_loop.get() else { return Ok(()) };
        let context = Dict::new();
        context.set_str("message", message, t)?;
        let source = self.source_traceback.get();
        for (key, value) in details.iter().copied().chain(source.iter().map(|source| ("source_traceback", source))) {
            context.set_str(key, value, t)?;
        }
        event_loop.call_method(name!("call_exception_handler"), &[context.into()], t).map(drop)
    }
}

#[methods]
impl Future {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Future::default())
    }

    fn __init__(
        &self,
        #[keyword_only]
        #[rename("loop")]
        event_loop: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.start(event_loop.0, t).map(drop)
    }

    /// The result. Raises the exception if it failed, `CancelledError` if it was cancelled, and `InvalidStateError` if
    /// it is pending.
    pub fn result(&self, t: &mut Thread) -> PyResult<Value> {
        self.outcome(t)?.map_err(Raised::from_exception)
    }

    /// The exception, or `None` if it succeeded. Raises as `result` does if it is cancelled or pending.
    fn exception(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        match self.status(t) {
            Status::Pending => Err(invalid_state("Exception is not set.", t)),
            Status::Cancelled => Err(Raised::from_exception(self._make_cancelled_error(t)?)),
            Status::Succeeded => Ok(None),
            Status::Failed => {
                self.is_unretrieved.set(false, t);
                Ok(self._exception(t))
            }
        }
    }

    /// End the future with a result.
    pub fn set_result(this: &Ref<Self>, result: Value, t: &mut Thread) -> PyResult<()> {
        if Future::end(this, Status::Succeeded, Some(result), None, t)? {
            Ok(())
        } else {
            Future::already_ended(this, t)
        }
    }

    /// End the future with an exception.
    fn set_exception(this: &Ref<Self>, exception: &Value, t: &mut Thread) -> PyResult<()> {
        if this.is_done(t) {
            return Future::already_ended(this, t);
        }
        let exception = Raised::instance_for(exception, t)?.ok_or_else(|| type_error("invalid exception object"))?;
        Future::fail(this, exception, t)
    }

    /// Cancel the future, and return whether it was pending.
    pub fn cancel(this: &Ref<Self>, #[named] msg: Nullable<Value>, t: &mut Thread) -> PyResult<bool> {
        this.is_unretrieved.set(false, t);
        if this.is_done(t) {
            return Ok(false);
        }
        this.cancel_message.replace(msg.0, t);
        Future::end(this, Status::Cancelled, None, None, t)
    }

    /// Whether it was cancelled.
    fn cancelled(&self, t: &mut Thread) -> bool {
        self.status(t) == Status::Cancelled
    }

    /// Whether it has a result or an exception, or was cancelled.
    fn done(&self, t: &mut Thread) -> bool {
        self.is_done(t)
    }

    /// Have the loop call `fn(future)` once the future is done.
    pub fn add_done_callback(
        this: &Ref<Self>,
        #[rename("fn")] callback: Value,
        #[keyword_only] context: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let event_loop = this.event_loop()?;
        let context = context.0.unwrap_or_else(|| Context::current(t).copy().into());
        let overdue = this.progress.update((callback, context), t, |progress, entry| {
            if progress.status != Status::Pending {
                return Ok(Some(entry));
            }
            progress.callbacks.try_reserve(1).map_err(drop)?;
            progress.callbacks.push(entry);
            progress.charge.set(size_of::<(Value, Value)>() * progress.callbacks.capacity());
            Ok(None)
        });
        match overdue.map_err(|()| memory_error())? {
            Some((callback, context)) => call_soon(&event_loop, &[callback, this.into(), context], t),
            None => Ok(()),
        }
    }

    /// Remove every callback that equals `fn`, and return how many there were.
    fn remove_done_callback(&self, #[rename("fn")] unwanted: &Value, t: &mut Thread) -> PyResult<usize> {
        self.event_loop()?;
        // Comparing may run code that changes the callbacks, so they are then removed by identity.
        let callbacks = memory::copy(&self.progress.lock(t).callbacks)?;
        let mut equal = Vec::new();
        for (callback, _) in &callbacks {
            if callback.is(unwanted) || callback.equals(unwanted, t)? {
                memory::push(&mut equal, callback.id())?;
            }
        }
        equal.sort_unstable();
        Ok(self.progress.update((), t, |progress, ()| {
            let before = progress.callbacks.len();
            progress.callbacks.retain(|(callback, _)| equal.binary_search(&callback.id()).is_err());
            before - progress.callbacks.len()
        }))
    }

    /// The event loop that it belongs to.
    fn get_loop(&self) -> PyResult<Value> {
        self.event_loop()
    }

    /// The `CancelledError` to raise. One that a task saved is given only once.
    pub fn _make_cancelled_error(&self, t: &mut Thread) -> PyResult<Ref<BaseException>> {
        match self.cancelled_error.take(t) {
            Some(saved) => saved.convert(t),
            None => {
                let message = self.cancel_message.get().and_then(Value::unless_none);
                Raised::instantiate(&library(t)?.cancelled_error, message.as_slice(), t)
            }
        }
    }

    fn __await__(this: &Ref<Self>) -> PyResult<Value> {
        this.event_loop().map(|_| Value::new(FutureIterator::new(this)))
    }

    fn __iter__(this: &Ref<Self>) -> PyResult<Value> {
        Future::__await__(this)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        this.event_loop()?;
        library(t)?.base_futures.call_method(name!("_future_repr"), &[this.into()], t)
    }

    pub fn __del__(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let Some(exception) = this._exception(t).filter(|_| this.is_unretrieved.get()) else { return Ok(()) };
        this.is_unretrieved.set(false, t);
        let message = format!("{} exception was never retrieved", this.as_value().class().name());
        this.report(&message, &[("exception", &exception), ("future", this.as_value())], t)
    }
}

#[methods(attributes)]
impl Future {
    #[getter]
    fn __dict__(this: &Value, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
        this.instance_dict(t)
    }

    #[getter]
    fn _state(&self, t: &mut Thread) -> Option<&'static str> {
        (!self.event_loop.is_empty()).then(|| match self.status(t) {
            Status::Pending => "PENDING",
            Status::Cancelled => "CANCELLED",
            Status::Succeeded | Status::Failed => "FINISHED",
        })
    }

    #[getter]
    fn _loop(&self) -> Value {
        self.event_loop.get_or_none()
    }

    #[getter]
    fn _result(&self, t: &mut Thread) -> Option<Value> {
        let progress = self.progress.lock(t);
        progress.outcome.clone().filter(|_| progress.status == Status::Succeeded)
    }

    #[getter]
    fn _exception(&self, t: &mut Thread) -> Option<Value> {
        let progress = self.progress.lock(t);
        progress.outcome.clone().filter(|_| progress.status == Status::Failed)
    }

    #[getter]
    fn _callbacks(&self, t: &mut Thread) -> PyResult<Option<Vec<Value>>> {
        let callbacks = memory::copy(&self.progress.lock(t).callbacks)?;
        (!callbacks.is_empty())
            .then(|| memory::collect(callbacks.len(), callbacks.into_iter().map(Value::from)))
            .transpose()
    }

    #[getter]
    fn _source_traceback(&self) -> Value {
        self.source_traceback.get_or_none()
    }

    #[getter]
    fn _cancel_message(&self) -> Value {
        self.cancel_message.get_or_none()
    }

    #[setter]
    #[rename("_cancel_message")]
    fn set_cancel_message(&self, message: Option<Value>, t: &mut Thread) -> PyResult<()> {
        assigned(message).map(|message| self.cancel_message.set(message, t))
    }

    #[getter]
    fn _asyncio_future_blocking(&self) -> bool {
        self.is_blocking.get()
    }

    #[setter]
    #[rename("_asyncio_future_blocking")]
    fn set_blocking(&self, is_blocking: Option<bool>, t: &mut Thread) -> PyResult<()> {
        assigned(is_blocking).map(|is_blocking| self.is_blocking.set(is_blocking, t))
    }

    #[getter]
    fn _log_traceback(&self) -> bool {
        self.is_unretrieved.get()
    }

    #[setter]
    #[rename("_log_traceback")]
    fn set_logging(&self, logs: Option<bool>, t: &mut Thread) -> PyResult<()> {
        if assigned(logs)? {
            return Err(value_error("_log_traceback can only be set to False"));
        }
        self.is_unretrieved.set(false, t);
        Ok(())
    }

    #[getter]
    fn _asyncio_awaited_by(&self, t: &mut Thread) -> PyResult<Option<Ref<FrozenSet>>> {
        let Some(waiters) = self.waiters.get() else { return Ok(None) };
        let waiters = waiters.exact::<Set>().map_or_else(|| Ok(vec![waiters.clone()]), |several| several.to_vec(t))?;
        FrozenSet::from_values(waiters, t).map(Some)
    }
}

pub struct Waiters;

#[functions("_asyncio")]
impl Waiters {
    /// Record that `waiter` awaits `fut`, for the call graph.
    pub fn future_add_to_awaited_by(fut: &Value, waiter: &Value, t: &mut Thread) -> PyResult<()> {
        let Some(future) = fut.downcast::<Future>().filter(|_| waiter.is_a::<Future>()) else { return Ok(()) };
        let known = future.waiters.get_or_insert(waiter, t);
        if known.is(waiter) {
            return Ok(());
        }
        let several = known.into_exact::<Set>().or_else(|only| {
            let several = Set::new();
            several.add(only, t).map(|()| future.waiters.set(&several, t)).map(|()| several)
        })?;
        several.add(waiter.clone(), t)
    }

    /// Record that `waiter` no longer awaits `fut`.
    pub fn future_discard_from_awaited_by(fut: &Value, waiter: &Value, t: &mut Thread) -> PyResult<()> {
        let Some(future) = fut.downcast::<Future>().filter(|_| waiter.is_a::<Future>()) else { return Ok(()) };
        match future.waiters.get().map(Value::into_exact::<Set>) {
            Some(Ok(several)) => _ = several.discard(waiter, t)?,
            Some(Err(only)) if only.is(waiter) => _ = future.waiters.take(t),
            _ => {}
        }
        Ok(())
    }
}
