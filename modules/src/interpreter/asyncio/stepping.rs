//! Running a task's coroutine, one step at a time.
//!
//! A pending task is always in one of three states: a step is running, a step is scheduled, or the future that it
//! awaits has its wake-up among its callbacks.

use pyweft_objects::builtins::Context;
use pyweft_objects::prelude::*;
use pyweft_vm::Generator;

use super::future::{Future, Waiters};
use super::registry::Registry;
use super::task::Task;
use super::{call_soon, call_with_keyword, invalid_state, library, loop_of};
use crate::interpreter::supervision::HostCall;

/// The places of the callbacks in the table `callbacks`.
const STEP: usize = 0;
const WAKEUP: usize = 1;

/// What a task gives to its loop and to futures. The class does not list these.
#[methods(callbacks)]
impl Task {
    fn task_step(this: &Ref<Self>, exception: Nullable<Value>, t: &mut Thread) -> PyResult<()> {
        if let Some(call) = this.call.get()
            && !call.call_method(name!("is_current"), &[], t)?.is_true(t)?
        {
            let arguments = [call, Task::callback(this, STEP)?, exception.0.into()];
            return library(t)?.calls.call_method(name!("run_callback"), &arguments, t).map(drop);
        }
        Task::step(this, exception.0, t)
    }

    fn task_wakeup(this: &Ref<Self>, future: &Value, t: &mut Thread) -> PyResult<()> {
        Waiters::future_discard_from_awaited_by(future, this.as_value(), t)?;
        let exception = match Future::unless_subclassed(future) {
            Some(native) => native.outcome(t).map_or_else(|raised| Some(raised.into_exception()), Result::err),
            None => future.call_method(name!("result"), &[], t).err().map(Raised::into_exception),
        };
        Task::task_step(this, Nullable(exception.map(Value::from)), t)
    }
}

fn is_cancellation(exception: &Value, t: &mut Thread) -> PyResult<bool> {
    Ok(library(t)?.cancelled_error.downcast::<Type>().is_some_and(|class| exception.class().is_subclass_of(class)))
}

impl Task {
    #[inline]
    fn callback(this: &Ref<Task>, which: usize) -> PyResult<Value> {
        Task::callbacks()[which].payload().bound_to(this.into())
    }

    /// Has the loop run the next step, which throws `exception` into the coroutine if there is one.
    pub fn schedule_step(this: &Ref<Task>, exception: Option<Raised>, t: &mut Thread) -> PyResult<()> {
        let (event_loop, step, context) =
            (this.future.event_loop()?, Task::callback(this, STEP)?, this.context.get_or_none());
        match exception {
            Some(raised) => call_soon(&event_loop, &[step, raised.into_exception().into(), context], t),
            None => call_soon(&event_loop, &[step, context], t),
        }
    }

    /// Runs the first step at once, in the middle of the task that is making this one.
    pub fn start_eagerly(this: &Ref<Task>, event_loop: &Value, context: &Ref<Context>, t: &mut Thread) -> PyResult<()> {
        let registry = t.state::<Registry>();
        let outer = registry.swap_current(event_loop, Some(this.into()), t)?;
        let stepped = Context::enter(context, t, |t| Task::resume(this, None, t));
        registry.swap_current(event_loop, outer, t)?;
        if this.future.is_done(t) {
            this.coroutine.take(t);
        }
        stepped
    }

    fn step(this: &Ref<Task>, mut exception: Option<Value>, t: &mut Thread) -> PyResult<()> {
        if this.future.is_done(t) {
            let (task, exception) = (this.as_value().repr(t)?, Value::from(exception).repr(t)?);
            return Err(invalid_state(&format!("__step(): already done: {task} {exception}"), t));
        }
        if this.must_cancel.get() {
            if !exception.as_ref().map_or(Ok(false), |exception| is_cancellation(exception, t))? {
                exception = Some(this.future._make_cancelled_error(t)?.into());
            }
            this.must_cancel.set(false, t);
        }
        this.awaited.take(t);
        let (registry, event_loop) = (t.state::<Registry>(), this.future.event_loop()?);
        registry.enter(&event_loop, this.as_value(), t)?;
        let stepped = Task::resume(this, exception, t);
        let left = registry.leave(&event_loop, this.as_value(), t);
        stepped.and(left)
    }

    fn resume(this: &Ref<Task>, exception: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let coroutine = this.coroutine.get().ok_or_else(|| runtime_error("uninitialized Task object"))?;
        let yielded = match exception {
            Some(exception) => coroutine.call_method(name!("throw"), &[exception], t),
            None => coroutine.call_method(name!("send"), &[Value::NONE], t),
        };
        match yielded {
            Ok(yielded) => Task::suspend(this, yielded, t),
            Err(raised) => {
                let ended = Task::end(this, raised, t);
                // A failed task is often in a cycle with its exception, and must not keep the call's data and writers.
                if HostCall::of(t).is_some() {
                    this.call.take(t);
                }
                ended.and(t.state::<Registry>().remove(this, t))
            }
        }
    }

    /// Ends the task with what its coroutine has raised, which is `StopIteration` if it has returned.
    fn end(this: &Ref<Task>, raised: Raised, t: &mut Thread) -> PyResult<()> {
        let future = Task::as_future(this, t)?;
        let raised = match raised.into_stop_value() {
            Ok(_) if this.must_cancel.get() => {
                this.must_cancel.set(false, t);
                return Future::cancel(future, Nullable(future.cancel_message.get()), t).map(drop);
            }
            Ok(result) => return Future::set_result(future, result, t),
            Err(raised) => raised,
        };
        if is_cancellation(raised.as_value(), t)? {
            future.cancelled_error.set(raised.as_value(), t);
            return Future::cancel(future, Nullable(None), t).map(drop);
        } else if raised.is::<exceptions::KeyboardInterrupt>() || raised.is::<exceptions::SystemExit>() {
            return Future::fail(future, raised.exception().clone(), t).and(Err(raised));
        } else if !raised.exception().is_interrupt() {
            return Future::fail(future, raised.into_exception(), t);
        }
        // An interrupt leaves the loop, but only once: a task that passes it on while the loop closes counts as
        // cancelled.
        let comes_again = raised.is::<exceptions::Cancelled>() && t.attachment.state().is_cancelled();
        let cause = future.event_loop()?.find_attr(name!("_closing_for"), t)?;
        if cause.is_some_and(|cause| comes_again || cause.is(raised.as_value())) {
            return Future::cancel(future, Nullable(None), t).map(drop);
        }
        let failed = Future::fail(future, raised.exception().clone(), t);
        future.is_unretrieved.set(false, t);
        failed.and(Err(raised))
    }

    /// Arranges the next step, after the coroutine has yielded.
    fn suspend(this: &Ref<Task>, yielded: Value, t: &mut Thread) -> PyResult<()> {
        if yielded.is_none() {
            return Task::schedule_step(this, None, t);
        } else if let Some(complaint) = Task::complaint_about(this, &yielded, t)? {
            return Task::schedule_step(this, Some(runtime_error(complaint)), t);
        }
        Waiters::future_add_to_awaited_by(&yielded, this.as_value(), t)?;
        let (wakeup, context) = (Task::callback(this, WAKEUP)?, this.context.get_or_none());
        if let Some(native) = Future::unless_subclassed(&yielded) {
            native.is_blocking.set(false, t);
            Future::add_done_callback(native, wakeup, Nullable(Some(context)), t)?;
        } else {
            yielded.set_attr(name!("_asyncio_future_blocking"), false, t)?;
            call_with_keyword(&yielded, name!("add_done_callback"), &[wakeup, context], name!("context"), t)?;
        }
        this.awaited.set(yielded, t);
        if this.must_cancel.get() && this.cancel_awaited(this.future.cancel_message.get_or_none(), t)? {
            this.must_cancel.set(false, t);
        }
        Ok(())
    }

    /// Why the task cannot wait for what its coroutine has yielded, if it cannot.
    fn complaint_about(this: &Ref<Task>, yielded: &Value, t: &mut Thread) -> PyResult<Option<String>> {
        let blocking = match Future::unless_subclassed(yielded) {
            Some(native) => Some(native.is_blocking.get().into()),
            None => yielded.find_attr(name!("_asyncio_future_blocking"), t)?.and_then(Value::unless_none),
        };
        let task = this.as_value();
        Ok(Some(match blocking {
            Some(_) if !loop_of(yielded, t)?.is(&this.future.event_loop()?) => {
                format!("Task {} got Future {} attached to a different loop", task.repr(t)?, yielded.repr(t)?)
            }
            Some(blocking) if !blocking.is_true(t)? => {
                format!("yield was used instead of yield from in task {} with {}", task.repr(t)?, yielded.repr(t)?)
            }
            Some(_) if yielded.is(task) => format!("Task cannot await on itself: {}", task.repr(t)?),
            Some(_) => return Ok(None),
            None if yielded.is_exactly::<Generator>() => format!(
                "yield was used instead of yield from for generator in task {} with {}",
                task.repr(t)?,
                yielded.repr(t)?
            ),
            None => format!("Task got bad yield: {}", yielded.repr(t)?),
        }))
    }
}
