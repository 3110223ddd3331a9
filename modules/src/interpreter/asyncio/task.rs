//! `Task`, as programs see it. `stepping.rs` runs its coroutine.

use pyweft_objects::builtins::Context;
use pyweft_objects::prelude::*;
use pyweft_vm::generator::{Coroutine, is_unwinding_from_cancellation};

use super::future::Future;
use super::registry::Registry;
use super::{Flag, assigned, call_with_keyword, library};
use crate::interpreter::supervision::HostCall;

/// A future that runs a coroutine, and ends with its result.
#[derive(Default, Trace)]
#[class(module = "_asyncio", extends = Future, subclassable, dict, weakrefs, finalize_if = Task::has_news, methods)]
pub struct Task {
    pub future: Future,
    pub coroutine: Slot,
    pub context: Slot,
    /// A string, or the number in a default name that nobody has asked for yet.
    name: Slot,
    /// The future that the coroutine is waiting for.
    pub awaited: Slot,
    /// The host's call that the task works for, whichever thread runs its loop.
    pub call: Slot,
    cancel_requests: Locked<usize>,
    /// Set when the next step must throw `CancelledError`.
    pub must_cancel: Flag,
    /// Set if the latest `cancel` came while the thread was cancelled.
    is_cancelled_with_thread: Flag,
    pub is_registered: Flag,
    reports_if_dropped: Flag,
}

impl Task {
    fn has_news(this: &Ref<Task>) -> bool {
        this.is_registered.peek() || this.future.is_unretrieved.peek()
    }

    pub fn as_future<'a>(this: &'a Ref<Task>, t: &mut Thread) -> PyResult<&'a Ref<Future>> {
        this.as_value().convert(t)
    }

    /// Whether the thread's cancellation has reached the coroutine already, directly or through `cancel`. Another
    /// `CancelledError`, as from a task group, would cut its cleanup short.
    fn is_cleaning_up(&self, t: &mut Thread) -> bool {
        t.attachment.state().is_cancelled()
            && ((self.is_cancelled_with_thread.get() && self.cancelling(t) > 0)
                || self.coroutine.get().is_some_and(|coroutine| is_unwinding_from_cancellation(&coroutine, t)))
    }

    /// Passes a cancellation on to the future that the coroutine is waiting for, and returns whether that took it.
    pub fn cancel_awaited(&self, message: Value, t: &mut Thread) -> PyResult<bool> {
        let Some(awaited) = self.awaited.get() else { return Ok(false) };
        t.check_stack(" while cancelling a task")?;
        call_with_keyword(&awaited, name!("cancel"), &[message], name!("msg"), t)?.is_true(t)
    }
}

#[methods]
impl Task {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Task::default())
    }

    fn __init__(
        this: &Ref<Self>,
        #[named] coro: &Value,
        #[keyword_only]
        #[rename("loop")]
        event_loop: Nullable<&Value>,
        name: Nullable<&Value>,
        context: Nullable<Value>,
        #[default(false)] eager_start: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        let event_loop = this.future.start(event_loop.0, t)?;
        if !coro.is_exactly::<Coroutine>()
            && !t.import_from("asyncio.coroutines", "iscoroutine")?.call1(coro, t)?.is_true(t)?
        {
            return Err(type_error(format!("a coroutine was expected, got {}", coro.repr(t)?)));
        }
        match name.0 {
            Some(name) => this.set_name(name, t)?,
            None => this.name.set(t.state::<Registry>().next_number(t), t),
        }
        let call = HostCall::of(t).is_some().then(|| library(t)?.calls.call_method(name!("current_call"), &[], t));
        this.call.replace(call.transpose()?, t);
        let context = context.0.unwrap_or_else(|| Context::current(t).copy().into());
        this.context.set(&context, t);
        this.coroutine.set(coro, t);
        this.awaited.take(t);
        this.must_cancel.set(false, t);
        *this.cancel_requests.lock(t) = 0;
        this.reports_if_dropped.set(true, t);
        t.state::<Registry>().add(this, t)?;
        if eager_start && event_loop.call_method(name!("is_running"), &[], t)?.is_true(t)? {
            Task::start_eagerly(this, &event_loop, context.convert(t)?, t)
        } else {
            Task::schedule_step(this, None, t)
        }
    }

    /// Ask for `CancelledError` to be thrown into the coroutine, which may catch it. Returns false if the task is done.
    fn cancel(&self, #[named] msg: Nullable<Value>, t: &mut Thread) -> PyResult<bool> {
        self.future.is_unretrieved.set(false, t);
        if self.future.is_done(t) || self.is_cleaning_up(t) {
            return Ok(false);
        }
        *self.cancel_requests.lock(t) += 1;
        let is_thread_cancelled = t.attachment.state().is_cancelled();
        // The checker counts each write as a step, so a needless one would renumber saved schedules.
        if is_thread_cancelled || self.is_cancelled_with_thread.peek() {
            self.is_cancelled_with_thread.set(is_thread_cancelled, t);
        }
        if !self.cancel_awaited(msg.0.clone().into(), t)? {
            self.must_cancel.set(true, t);
            self.future.cancel_message.replace(msg.0, t);
        }
        Ok(true)
    }

    /// How many calls of `cancel` have not been taken back by `uncancel`.
    fn cancelling(&self, t: &mut Thread) -> usize {
        *self.cancel_requests.lock(t)
    }

    /// Take back one request to cancel, and return how many are left.
    fn uncancel(&self, t: &mut Thread) -> usize {
        let before = self.cancel_requests.update((), t, |count, ()| std::mem::replace(count, count.saturating_sub(1)));
        if before == 1 {
            self.must_cancel.set(false, t);
        }
        before.saturating_sub(1)
    }

    /// The frames at which the coroutine is suspended, or those of the exception that ended it.
    fn get_stack(this: &Value, #[keyword_only] limit: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
        library(t)?.base_tasks.call_method(name!("_task_get_stack"), &[this.clone(), limit.0.into()], t)
    }

    /// Print the frames that `get_stack` gives.
    fn print_stack(
        this: &Value,
        #[keyword_only] limit: Nullable<Value>,
        file: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        library(t)?.base_tasks.call_method(
            name!("_task_print_stack"),
            &[this.clone(), limit.0.into(), file.0.into()],
            t,
        )
    }

    /// A task gets its result only from its coroutine, so this raises `RuntimeError`.
    fn set_result(&self, #[rename("result")] _result: &Value) -> PyResult<()> {
        Err(runtime_error("Task does not support set_result operation"))
    }

    /// A task gets its exception only from its coroutine, so this raises `RuntimeError`.
    fn set_exception(&self, #[rename("exception")] _exception: &Value) -> PyResult<()> {
        Err(runtime_error("Task does not support set_exception operation"))
    }

    /// The coroutine, or `None` if it ended as soon as it was started eagerly.
    fn get_coro(&self) -> Value {
        self.coroutine.get_or_none()
    }

    /// The context that the coroutine runs in.
    fn get_context(&self) -> Value {
        self.context.get_or_none()
    }

    /// The task's name.
    fn get_name(&self) -> Value {
        let name = self.name.get_or_none();
        name.as_small_int().map_or(name, |number| format!("Task-{number}").into())
    }

    /// Name the task `str(value)`.
    fn set_name(&self, value: &Value, t: &mut Thread) -> PyResult<()> {
        value.str(t).map(|name| self.name.set(name, t))
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        this.future.event_loop()?;
        library(t)?.base_tasks.call_method(name!("_task_repr"), &[this.into()], t)
    }

    fn __del__(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        t.state::<Registry>().remove(this, t)?;
        if !this.future.is_done(t) && this.reports_if_dropped.get() {
            this.future.report("Task was destroyed but it is pending!", &[("task", this.as_value())], t)?;
        }
        Future::__del__(Task::as_future(this, t)?, t)
    }

    #[getter]
    fn _coro(&self) -> Value {
        self.coroutine.get_or_none()
    }

    #[getter]
    fn _fut_waiter(&self) -> Value {
        self.awaited.get_or_none()
    }

    #[getter]
    fn _must_cancel(&self) -> bool {
        self.must_cancel.get()
    }

    #[getter]
    fn _log_destroy_pending(&self) -> bool {
        self.reports_if_dropped.get()
    }

    #[setter]
    #[rename("_log_destroy_pending")]
    fn set_reporting(&self, reports: Option<bool>, t: &mut Thread) -> PyResult<()> {
        assigned(reports).map(|reports| self.reports_if_dropped.set(reports, t))
    }
}
