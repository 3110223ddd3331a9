//! The `pyweft` module: interrupts, cancellation, shields and timeouts. `pyweft.pyi` has its types.

use std::time::Duration;

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::thread::{Notice, Python, deadline_after};
use pyweft_runtime::ThreadState;

use crate::interpreter::threads::dump::{FrameReport, ThreadReport, format_threads, report_threads};
use crate::support::Seconds;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add("__doc__", "Stop threads safely, limit how long code runs, and see what each thread is doing.", t)?;
    module.add_functions(Functions::functions(), t)?;
    module.add_class::<exceptions::Cancelled>(t)?;
    module.add_class::<FrameInfo>(t)?;
    module.add_class::<ThreadInfo>(t)?;
    module.add_class::<Shield>(t)?;
    module.add_class::<Timeout>(t)
}

/// A `threading.Thread` or an identifier. `None` is a number that no thread can have.
struct Target(Option<u64>);

impl FromArg<'_> for Target {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        let ident = if value.is_int() { Some(value.clone()) } else { value.find_attr(name!("ident"), t)? };
        match ident {
            Some(ident) if ident.is_none() => Err(runtime_error("the thread has not been started")),
            Some(ident) if ident.is_int() => Ok(Target(ident.as_i64().and_then(|id| id.try_into().ok()))),
            _ => Err(site.must_be("a thread or its identifier", value)),
        }
    }
}

impl Target {
    /// A thread that signals itself hears of it at once.
    fn send(self, t: &mut Thread, send: impl FnOnce(&ThreadState<Python>) -> bool) -> PyResult<bool> {
        let Some(id) = self.0.filter(|&id| t.interpreter().thread(id).is_some()) else { return Ok(false) };
        t.notify(Notice::Interrupting(id));
        let is_sent = t.interpreter().send_to(id, |thread| send(thread)).unwrap_or(false);
        if id == t.attachment.state().id() {
            t.poll()?;
        }
        Ok(is_sent)
    }
}

struct Functions;

#[functions("pyweft")]
impl Functions {
    /// Raise an exception, given as a class or an instance, in a thread. False if that thread has ended.
    fn interrupt(#[named] thread: Target, exception: &Value, t: &mut Thread) -> PyResult<bool> {
        let exception = Raised::instance_for(exception, t)?;
        let exception = exception.ok_or_else(|| type_error("exceptions must derive from BaseException"))?;
        let interrupt = BaseException::into_interrupt(exception, t);
        thread.send(t, |thread| thread.inject(interrupt).is_ok())
    }

    /// Raise `Cancelled` in a thread again and again until it ends, letting cleanup run. False if it has ended.
    fn cancel(#[named] thread: Target, t: &mut Thread) -> PyResult<bool> {
        thread.send(t, ThreadState::cancel)
    }

    /// A `ThreadInfo` for every thread, newest first, all taken at one moment.
    fn threads(t: &mut Thread) -> PyResult<Vec<Value>> {
        report_threads(t).into_iter().map(thread_info).collect()
    }

    /// What `threads` tells, as text that ends by naming any deadlock.
    fn format_threads(t: &mut Thread) -> PyResult<Ref<Str>> {
        Str::new(&format_threads(&report_threads(t)))
    }
}

struct_sequence! {
    /// A thread at one moment.
    struct ThreadInfo("pyweft", "ThreadInfo", sealed) { ident, native_id, name, stack, waiting_for, blocked_by, deadlocked }
}

struct_sequence! {
    /// One call on a thread's stack.
    struct FrameInfo("pyweft", "FrameInfo", sealed) { filename, lineno, name, line }
}

fn thread_info(thread: ThreadReport) -> PyResult<Value> {
    let frame_info = |FrameReport { file, line, function, source }| {
        FrameInfo::create([file.into(), line.into(), function.into(), source.into()]).map(Value::from)
    };
    let stack = Tuple::new(thread.stack.into_iter().map(frame_info).collect::<PyResult<Vec<_>>>()?)?;
    let fields = [
        thread.id.into(),
        thread.native_id.into(),
        thread.name.into(),
        stack.into(),
        thread.waiting_for.into(),
        thread.blocked_by.into(),
        thread.is_deadlocked.into(),
    ];
    ThreadInfo::create(fields).map(Value::from)
}

/// `with shield():` holds interrupts and outer timeouts back until the block ends.
#[derive(Trace)]
#[class(name = "shield", module = "pyweft", methods)]
struct Shield {}

#[methods]
impl Shield {
    fn __new__(_class: &Ref<Type>) -> Ref<Self> {
        Ref::new(Shield {})
    }

    fn __enter__(this: &Value, t: &mut Thread) -> PyResult<()> {
        t.open_shield(this)
    }

    fn __exit__(this: &Value, _class: &Value, _exception: &Value, _traceback: &Value, t: &mut Thread) -> PyResult<()> {
        t.close_scope(this).map(drop)
    }
}

/// `with timeout(seconds):` stops the block when its time is up, and then raises `TimeoutError`.
#[derive(Trace)]
#[class(name = "timeout", module = "pyweft", methods)]
struct Timeout {
    #[trace(skip, clone)]
    length: Duration,
}

#[methods]
impl Timeout {
    fn __new__(_class: &Ref<Type>, #[named] seconds: Seconds) -> PyResult<Ref<Self>> {
        let length = seconds.duration().ok_or_else(|| value_error("timeout value must be a non-negative number"))?;
        Ok(Ref::new(Timeout { length }))
    }

    fn __enter__(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let deadline = deadline_after(this.length).ok_or_else(|| overflow_error("timeout value is too large"))?;
        t.open_timeout(this.as_value(), deadline)
    }

    fn __exit__(
        this: &Ref<Self>,
        _class: &Value,
        exception: &Value,
        _traceback: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        if !t.close_scope(this.as_value())?.is_some_and(|own| own.is(exception)) {
            return Ok(());
        }
        let error = Raised::by_calling(
            exceptions::TimeoutError::class().as_value(),
            &[format!("timed out after {} seconds", this.length.as_secs_f64()).into()],
            t,
        );
        error.exception().set_cause(Some(exception.clone()), t);
        Err(error)
    }
}
