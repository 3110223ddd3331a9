//! Sending to, throwing into, closing and finalising generators of all three kinds.

use pyweft_objects::exceptions::{DeprecationWarning, GeneratorExit, RuntimeWarning, Traceback};
use pyweft_objects::prelude::*;

use super::{AsyncGenerator, Coroutine, Generator, Outcome, Resumption, State};

impl Outcome {
    /// What `send` and `throw` give.
    #[inline]
    pub(super) fn or_stop(self) -> PyResult<Value> {
        match self {
            Outcome::Yielded(value) | Outcome::Delegated(value) => Ok(value),
            Outcome::Returned(value) => Err(stop_iteration(value)),
        }
    }

    /// What a native `__next__` gives.
    #[inline]
    pub(crate) fn into_item(self) -> PyResult<Option<Value>> {
        match self {
            Outcome::Returned(value) if value.is_none() => Ok(None),
            outcome => outcome.or_stop().map(Some),
        }
    }
}

/// Checks how many arguments `method`, which is `throw` or `athrow`, was given.
pub(super) fn check_thrown(method: &str, args: &[Value], t: &mut Thread) -> PyResult<()> {
    match args.len() {
        0 => Err(type_error(format!("{method} expected at least 1 argument, got 0"))),
        1 => Ok(()),
        2 | 3 => t.warn::<DeprecationWarning>(format!(
            "the (type, exc, tb) signature of {method}() is deprecated, use the single-arg signature instead."
        )),
        count => Err(type_error(format!("{method} expected at most 3 arguments, got {count}"))),
    }
}

/// The exception that `throw(*args)` stands for. One that making it raises is thrown in its place.
fn exception_from(args: &[Value], t: &mut Thread) -> PyResult<Raised> {
    let [thrown, value, traceback] = [0, 1, 2].map(|index| args.get(index).unwrap_or(Value::none()));
    if !traceback.is_none() && !traceback.is_a::<Traceback>() {
        return Err(type_error("throw() third argument must be a traceback object"));
    }
    let class = thrown.downcast::<Type>().filter(|class| class.is_subclass_of(BaseException::class()));
    let exception = match (class, thrown.downcast::<BaseException>()) {
        (Some(class), _) if value.class().is_subclass_of(class) => value.convert(t)?,
        (Some(_), _) => {
            let single = if value.is_none() { &[] } else { std::slice::from_ref(value) };
            match Raised::instantiate(thrown, value.downcast::<Tuple>().map_or(single, |args| args.items()), t) {
                Ok(exception) => exception,
                Err(failure) => return Ok(failure),
            }
        }
        (None, Some(exception)) if value.is_none() => exception.clone(),
        (None, Some(_)) => return Err(type_error("instance exception may not have a separate value")),
        (None, None) => {
            let given = thrown.type_name();
            return Err(type_error(format!(
                "exceptions must be classes or instances deriving from BaseException, not {given}"
            )));
        }
    };
    if !traceback.is_none() {
        exception.traceback.set(traceback, t);
    }
    Ok(Raised::resume(exception))
}

/// The generator or coroutine that `delegate` is.
pub(crate) fn as_native_delegate(delegate: &Value) -> Option<&Ref<Generator>> {
    delegate.downcast::<Generator>().filter(|_| !delegate.is_exactly::<AsyncGenerator>())
}

fn close_delegate(delegate: &Value, t: &mut Thread) -> PyResult<()> {
    if let Some(generator) = as_native_delegate(delegate) {
        return Generator::shut(generator, t).map(drop);
    }
    match delegate.find_attr(name!("close"), t) {
        Ok(close) => close.map_or(Ok(()), |close| close.call0(t).map(drop)),
        Err(raised) => {
            report(raised, "closing generator", delegate, t);
            Ok(())
        }
    }
}

pub(super) fn report(raised: Raised, doing: &str, object: &Value, t: &mut Thread) {
    let description = object.repr(t).map(|text| text.to_string()).unwrap_or_default();
    t.report_unraisable(raised, format!("Exception ignored while {doing} {description}"), None);
}

impl Generator {
    /// What it is suspended in a `yield from` or an `await` for.
    pub(super) fn delegate(this: &Ref<Self>, t: &mut Thread) -> Option<Value> {
        (this.state() == State::Suspended).then(|| Generator::with_frame(this, t, |frame| frame?.delegate()))?
    }

    /// `throw(*args)`. An async generator that is closing passes `GeneratorExit` on, where the others close their delegate.
    pub(super) fn throw_in(
        this: &Ref<Self>,
        args: &[Value],
        closes_delegate: bool,
        t: &mut Thread,
    ) -> PyResult<Outcome> {
        t.check_stack("")?;
        let Some(delegate) = Generator::delegate(this, t) else {
            return Generator::resume(this, Resumption::Throw(exception_from(args, t)?), t);
        };
        let is_exit = args.first().is_some_and(|thrown| {
            thrown.downcast::<Type>().cloned().unwrap_or_else(|| thrown.class()).is_subclass_of(GeneratorExit::class())
        });
        let outcome = if is_exit && closes_delegate {
            Generator::while_running(this, t, |_, t| close_delegate(&delegate, t))?.map(|()| None)
        } else if let Some(inner) = as_native_delegate(&delegate) {
            Generator::while_running(this, t, |_, t| Generator::throw_in(inner, args, closes_delegate, t))?.map(Some)
        } else if let Some(throw) = delegate.find_attr(name!("throw"), t)? {
            Generator::while_running(this, t, |_, t| throw.call(args, t))?.map(|value| Some(Outcome::Yielded(value)))
        } else {
            Ok(None)
        };
        drop(delegate);
        let resumption = match outcome {
            Ok(Some(Outcome::Yielded(value) | Outcome::Delegated(value))) => return Ok(Outcome::Delegated(value)),
            Ok(Some(Outcome::Returned(value))) => Resumption::DelegateReturned(value),
            Ok(None) => Generator::into_delegation(exception_from(args, t)?),
            Err(raised) => Generator::into_delegation(raised),
        };
        Generator::resume(this, resumption, t)
    }

    /// A `StopIteration` that arrives at a `yield from` ends it.
    fn into_delegation(raised: Raised) -> Resumption {
        raised.into_stop_value().map_or_else(Resumption::Throw, Resumption::DelegateReturned)
    }

    /// `close()`.
    pub(super) fn shut(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        t.check_stack("")?;
        let is_idle = match this.state() {
            State::Created | State::Finished => true,
            State::Running => false,
            State::Suspended => {
                !t.frames.is_observed
                    && !Generator::with_frame(this, t, |frame| frame.is_some_and(|frame| frame.would_notice_closing()))
            }
        };
        if is_idle && Generator::discard(this, t) {
            return Ok(Value::NONE);
        }
        let closed = match Generator::delegate(this, t) {
            Some(delegate) => Generator::while_running(this, t, |_, t| close_delegate(&delegate, t))?,
            None => Ok(()),
        };
        let resumption =
            closed.map_or_else(Generator::into_delegation, |()| Resumption::Throw(Raised::bare::<GeneratorExit>()));
        match Generator::resume(this, resumption, t).catch::<GeneratorExit>()? {
            None => Ok(Value::NONE),
            Some(Outcome::Returned(value)) => Ok(value),
            Some(_) => Err(runtime_error(format!("{} ignored GeneratorExit", this.kind_name()))),
        }
    }

    /// Only for a generator that nothing refers to.
    pub(super) fn needs_finalizing(this: &Ref<Self>) -> bool {
        match this.state() {
            State::Finished | State::Running => false,
            State::Created if this.as_value().is_exactly::<Coroutine>() => true,
            _ => !this.origin_or_finalizer.is_empty() || Generator::needs_closing(this),
        }
    }

    /// `__del__`.
    pub(crate) fn finalize(this: &Ref<Self>, t: &mut Thread) {
        let (object, state) = (this.as_value(), this.state());
        let (result, doing) = match AsyncGenerator::finalizer(this) {
            _ if state == State::Finished => return,
            Some(finalizer) => (finalizer.call1(object, t).map(drop), "finalizing generator"),
            None if state == State::Created && object.is_exactly::<Coroutine>() => {
                let warned = warn_never_awaited(this, t);
                Generator::discard(this, t);
                (warned, "finalizing coroutine")
            }
            None => (Generator::shut(this, t).map(drop), "closing generator"),
        };
        if let Err(raised) = result {
            report(raised, doing, object, t);
        }
    }

    pub fn name(&self) -> Ref<Str> {
        self.name.get_as().unwrap_or_else(|| self.code.name().clone())
    }

    pub fn qualified_name(&self) -> Ref<Str> {
        self.qualified_name.get_as().unwrap_or_else(|| self.code.qualified_name().clone())
    }
}

/// The library words the warning, so as to say where the coroutine was made.
fn warn_never_awaited(coroutine: &Ref<Generator>, t: &mut Thread) -> PyResult<()> {
    let module = t.import("warnings").ok();
    let warn = module.and_then(|module| module.get_attr(name!("_warn_unawaited_coroutine"), t).ok());
    match warn.map(|warn| warn.call1(coroutine.as_value(), t)) {
        Some(Ok(_)) => return Ok(()),
        Some(Err(raised)) if raised.is::<RuntimeWarning>() => return Err(raised),
        Some(Err(raised)) => report(raised, "finalizing coroutine", coroutine.as_value(), t),
        None => {}
    }
    t.warn::<RuntimeWarning>(format!("coroutine '{}' was never awaited", coroutine.qualified_name()))
}
