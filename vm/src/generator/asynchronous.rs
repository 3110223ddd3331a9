//! Async generators, and the awaitables that run them from one `yield` to the next.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::exceptions::{GeneratorExit, RuntimeWarning, StopAsyncIteration};
use pyweft_objects::prelude::*;

use super::control::{check_thrown, report};
use super::{AsyncGenerator, Generator, Outcome, Resumption, State};

/// What an event loop has asked to be told of this thread's async generators.
#[derive(Default, Clone)]
pub struct AsyncGeneratorHooks {
    pub first_iteration: Option<Value>,
    pub finalizer: Option<Value>,
}

/// An async generator's own state.
#[derive(Trace, Default)]
pub(super) struct Progress {
    has_hooks: AtomicBool,
    is_closed: AtomicBool,
    /// Whether a step has started and not ended, though it may be waiting.
    is_stepping: AtomicBool,
}

impl AsyncGenerator {
    /// The hook that closes it in its event loop, if it has one and is still open.
    pub(super) fn finalizer(this: &Ref<Generator>) -> Option<Value> {
        this.origin_or_finalizer
            .get()
            .filter(|_| this.as_value().is_exactly::<AsyncGenerator>() && !this.progress.is_closed.load(Relaxed))
    }

    fn step(this: &Ref<Generator>, action: Action, t: &mut Thread) -> PyResult<Ref<Step>> {
        if !this.progress.has_hooks.load(Relaxed) {
            this.progress.has_hooks.store(true, Relaxed);
            let hooks = t.local::<AsyncGeneratorHooks>().clone();
            this.origin_or_finalizer.replace(hooks.finalizer, t);
            hooks.first_iteration.map(|hook| hook.call1(this.as_value(), t)).transpose()?;
        }
        let class = if matches!(action, Action::Send(_)) { Step::class() } else { ThrowStep::class() };
        Ref::with_class(
            class,
            Step { generator: this.clone(), action, has_started: false.into(), has_ended: false.into() },
        )
    }
}

#[methods]
impl AsyncGenerator {
    fn __aiter__(this: &Value) -> &Value {
        this
    }

    fn __anext__(this: &Ref<Generator>, t: &mut Thread) -> PyResult<Ref<Step>> {
        AsyncGenerator::step(this, Action::Send(Value::NONE), t)
    }

    /// Make an awaitable that resumes with `value` as the result of the pending `yield`.
    fn asend(this: &Ref<Generator>, value: Value, t: &mut Thread) -> PyResult<Ref<Step>> {
        AsyncGenerator::step(this, Action::Send(value), t)
    }

    /// Make an awaitable that raises an exception at the pending `yield`.
    fn athrow(this: &Ref<Generator>, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Ref<Step>> {
        check_thrown("athrow", args, t)?;
        AsyncGenerator::step(this, Action::Throw(Tuple::from_slice(args)?), t)
    }

    /// Make an awaitable that raises `GeneratorExit` at the pending `yield`.
    fn aclose(this: &Ref<Generator>, t: &mut Thread) -> PyResult<Ref<Step>> {
        AsyncGenerator::step(this, Action::Close, t)
    }

    #[getter]
    fn ag_running(this: &Ref<Generator>) -> bool {
        this.progress.is_stepping.load(Relaxed)
    }
}

#[derive(Trace)]
enum Action {
    Send(Value),
    Throw(Ref<Tuple>),
    Close,
}

/// Runs an async generator to its next `yield`, when awaited.
#[derive(Trace)]
#[class(name = "async_generator_asend", finalize_if = Step::is_unstarted, methods)]
pub struct Step {
    pub(super) generator: Ref<Generator>,
    action: Action,
    has_started: AtomicBool,
    has_ended: AtomicBool,
}

/// Raises an exception in an async generator, when awaited.
#[class(name = "async_generator_athrow", holds = Step, methods)]
struct ThrowStep;

impl Step {
    fn is_unstarted(this: &Ref<Step>) -> bool {
        !this.has_started.load(Relaxed) && !this.has_ended.load(Relaxed)
    }

    fn method(&self) -> &'static str {
        match self.action {
            Action::Send(_) => "asend",
            Action::Throw(_) => "athrow",
            Action::Close => "aclose",
        }
    }

    fn check_not_ended(&self) -> PyResult<()> {
        match self.action {
            _ if !self.has_ended.load(Relaxed) => Ok(()),
            Action::Send(_) => Err(runtime_error("cannot reuse already awaited __anext__()/asend()")),
            _ => Err(runtime_error("cannot reuse already awaited aclose()/athrow()")),
        }
    }

    /// Whether this has yet to start, which it cannot while another step is under way.
    fn is_to_start(&self) -> PyResult<bool> {
        let is_new = !self.has_started.load(Relaxed);
        if is_new && self.generator.progress.is_stepping.load(Relaxed) {
            self.has_ended.store(true, Relaxed);
            let method = if matches!(self.action, Action::Send(_)) { "anext" } else { self.method() };
            return Err(runtime_error(format!("{method}(): asynchronous generator is already running")));
        }
        Ok(is_new)
    }

    /// Runs the generator. Its `yield` is this awaitable's return.
    fn drive(&self, run: impl FnOnce() -> PyResult<Outcome>) -> PyResult<Outcome> {
        let (progress, is_closing) = (&self.generator.progress, matches!(self.action, Action::Close));
        self.has_started.store(true, Relaxed);
        progress.is_stepping.store(true, Relaxed);
        let result = match run() {
            Ok(Outcome::Delegated(value)) => return Ok(Outcome::Delegated(value)),
            Ok(Outcome::Yielded(_)) if is_closing => Err(runtime_error("async generator ignored GeneratorExit")),
            Ok(Outcome::Yielded(value)) => Ok(Outcome::Returned(value)),
            Ok(Outcome::Returned(_)) => Err(Raised::bare::<StopAsyncIteration>()),
            Err(raised) => Err(raised),
        };
        self.has_ended.store(true, Relaxed);
        progress.is_stepping.store(false, Relaxed);
        match result {
            Err(raised) if raised.is::<StopAsyncIteration>() || raised.is::<GeneratorExit>() => {
                progress.is_closed.store(true, Relaxed);
                if is_closing { Ok(Outcome::Returned(Value::NONE)) } else { Err(raised) }
            }
            result => result,
        }
    }

    /// `send`, without an exception to end it.
    pub(crate) fn advance(&self, sent: Value, t: &mut Thread) -> PyResult<Outcome> {
        self.check_not_ended()?;
        let generator = &self.generator;
        if let Action::Send(first) = &self.action {
            let sent = if self.is_to_start()? && sent.is_none() { first.clone() } else { sent };
            return self.drive(|| Generator::resume(generator, Resumption::Send(sent), t));
        }
        if generator.state() == State::Finished {
            self.has_ended.store(true, Relaxed);
            return Ok(Outcome::Returned(Value::NONE));
        }
        match &self.action {
            _ if !self.is_to_start()? => self.drive(|| Generator::resume(generator, Resumption::Send(sent), t)),
            _ if generator.progress.is_closed.load(Relaxed) => {
                self.has_ended.store(true, Relaxed);
                Err(Raised::bare::<StopAsyncIteration>())
            }
            _ if !sent.is_none() => Err(runtime_error("can't send non-None value to a just-started coroutine")),
            Action::Throw(args) => self.drive(|| Generator::throw_in(generator, args.items(), false, t)),
            _ => {
                generator.progress.is_closed.store(true, Relaxed);
                self.drive(|| Generator::throw_in(generator, &[GeneratorExit::class().into()], false, t))
            }
        }
    }

    fn throw_in(&self, args: &[Value], t: &mut Thread) -> PyResult<Outcome> {
        self.check_not_ended()?;
        self.is_to_start()?;
        self.drive(|| check_thrown("throw", args, t).and_then(|()| Generator::throw_in(&self.generator, args, true, t)))
    }
}

macro_rules! steps {
    ($($class:ident),*) => {$(
        #[methods]
        impl $class {
            fn __await__(this: &Value) -> &Value {
                this
            }

            fn __iter__(this: &Value) -> &Value {
                this
            }

            fn __next__(this: &Ref<Step>, t: &mut Thread) -> PyResult<Option<Value>> {
                this.advance(Value::NONE, t)?.into_item()
            }

            /// Resume what the generator is awaiting.
            fn send(this: &Ref<Step>, value: Value, t: &mut Thread) -> PyResult<Value> {
                this.advance(value, t)?.or_stop()
            }

            /// Raise an exception where the generator is suspended.
            fn throw(this: &Ref<Step>, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
                this.throw_in(args, t)?.or_stop()
            }

            /// Raise `GeneratorExit` where the generator is suspended, unless this step has ended.
            fn close(this: &Ref<Step>, t: &mut Thread) -> PyResult<()> {
                if this.has_ended.load(Relaxed) {
                    return Ok(());
                }
                match this.throw_in(&[GeneratorExit::class().into()], t).catch::<GeneratorExit>().catch::<StopAsyncIteration>()? {
                    Some(Some(Outcome::Delegated(_))) => Err(runtime_error("coroutine ignored GeneratorExit")),
                    _ => Ok(()),
                }
            }

            fn __del__(this: &Ref<Step>, t: &mut Thread) {
                let message = format!("coroutine method '{}' of '{}' was never awaited", this.method(), this.generator.qualified_name());
                if Step::is_unstarted(this) && let Err(raised) = t.warn::<RuntimeWarning>(message) {
                    report(raised, "finalizing async generator", this.generator.as_value(), t);
                }
            }
        }
    )*};
}

steps!(Step, ThrowStep);
