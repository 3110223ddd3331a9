//! `yield from`, `await` and `async for`.

use pyweft_compiler::bytecode::{AwaitSite, Reg, flags};
use pyweft_objects::prelude::*;

use crate::frame::Frame;
use crate::generator::{Coroutine, Generator, Outcome, Resumption, State, Step, as_native_delegate};
use crate::machine::Flow;

/// Whether `await` takes it as it is.
fn is_coroutine(value: &Value) -> bool {
    value.is_exactly::<Coroutine>()
        || value.exact::<Generator>().is_some_and(|generator| generator.code.has_flag(flags::ITERABLE_COROUTINE))
}

/// The iterator that awaiting `value` delegates to, or `None` if it cannot be awaited.
pub fn awaitable(value: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    if is_coroutine(value) {
        return Ok(Some(value.clone()));
    }
    match value.call_special(name!("__await__"), &[], t)? {
        Some(iterator) if is_coroutine(&iterator) => Err(type_error("__await__() returned a coroutine")),
        Some(iterator) if !iterator.is_iterator(t) => {
            Err(type_error(format!("__await__() returned non-iterator of type '{}'", iterator.type_name())))
        }
        iterator => Ok(iterator),
    }
}

#[cold]
fn not_awaitable(value: &Value, site: AwaitSite) -> Raised {
    let from = |method| {
        format!(
            "'async with' received an object from {method} that does not implement __await__: {}",
            value.type_name()
        )
    };
    type_error(match site {
        AwaitSite::Expression => format!("'{}' object can't be awaited", value.type_name()),
        AwaitSite::AsyncEnter => from("__aenter__"),
        AwaitSite::AsyncExit => from("__aexit__"),
    })
}

#[inline(never)]
pub(super) fn awaited(value: Value, site: AwaitSite, t: &mut Thread) -> PyResult<Value> {
    if let Some(coroutine) = value.downcast::<Generator>().filter(|_| value.is_exactly::<Coroutine>()) {
        let is_awaited = coroutine.state() == State::Suspended;
        return if is_awaited { Err(runtime_error("coroutine is being awaited already")) } else { Ok(value) };
    }
    awaitable(&value, t)?.ok_or_else(|| not_awaitable(&value, site))
}

#[inline(never)]
pub(super) fn iterator_for(iterable: Value, frame: &Frame, t: &mut Thread) -> PyResult<Value> {
    match iterable.is_exactly::<Coroutine>() {
        true if frame.code().has_flag(flags::COROUTINE | flags::ITERABLE_COROUTINE) => Ok(iterable),
        true => Err(type_error("cannot 'yield from' a coroutine object in a non-coroutine generator")),
        false if iterable.exact::<Generator>().is_some() => Ok(iterable),
        false => iterable.get_iter(t),
    }
}

#[inline(never)]
pub(super) fn async_iterator(iterable: &Value, t: &mut Thread) -> PyResult<Value> {
    let Some(iterator) = iterable.call_special(name!("__aiter__"), &[], t)? else {
        return Err(type_error(format!(
            "'async for' requires an object with __aiter__ method, got {}",
            iterable.type_name()
        )));
    };
    if !iterator.has_special(name!("__anext__"), t) {
        let class = iterator.type_name();
        return Err(type_error(format!(
            "'async for' received an object from __aiter__ that does not implement __anext__: {class}"
        )));
    }
    Ok(iterator)
}

#[inline(never)]
pub(super) fn async_next(iterator: &Value, t: &mut Thread) -> PyResult<Value> {
    let Some(next) = iterator.call_special(name!("__anext__"), &[], t)? else {
        return Err(type_error(format!(
            "'async for' requires an iterator with __anext__ method, got {}",
            iterator.type_name()
        )));
    };
    awaitable(&next, t).and_then(|found| found.ok_or_else(|| not_awaitable(&next, AwaitSite::Expression))).map_err(
        |cause| {
            type_error(format!("'async for' received an invalid object from __anext__: {}", next.type_name()))
                .caused_by(cause, t)
        },
    )
}

/// Sends on to the iterator what was sent to the frame.
#[inline(never)]
pub(super) fn step(frame: &Frame, to: Reg, register: Reg, t: &mut Thread) -> PyResult<Flow> {
    let (iterator, sent) = (frame.keep(register)?, frame.take_sent());
    let outcome = match as_native_delegate(&iterator) {
        Some(generator) => Generator::resume(generator, Resumption::Send(sent), t)?,
        None if let Some(step) = iterator.exact::<Step>() => step.advance(sent, t)?,
        None if sent.is_none() && iterator.is_iterator(t) => {
            outcome_of(iterator.call_special(name!("__next__"), &[], t).map(Value::from))?
        }
        None => outcome_of(iterator.call_method(name!("send"), &[sent], t))?,
    };
    match outcome {
        Outcome::Yielded(value) | Outcome::Delegated(value) => Ok(Flow::Relay(value)),
        Outcome::Returned(value) => {
            frame.register(register).clear();
            frame.register(to).set(value);
            Ok(Flow::Next)
        }
    }
}

fn outcome_of(sent: PyResult<Value>) -> PyResult<Outcome> {
    sent.map(Outcome::Yielded).or_else(|raised| raised.into_stop_value().map(Outcome::Returned))
}
