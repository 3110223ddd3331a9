//! Generators, coroutines and async generators: three classes with one payload, which owns a frame.

mod asynchronous;
mod control;
mod methods;
mod state;

use pyweft_compiler::bytecode::flags;
use pyweft_objects::prelude::*;

pub use asynchronous::AsyncGeneratorHooks;
pub(crate) use asynchronous::Step;
pub(crate) use control::as_native_delegate;
pub use methods::OriginDepth;
pub use state::{Outcome, Resumption, State};

use crate::machine::{HeapFrame, Suspended};
use crate::{Code, Function};

/// A function's call that can be suspended and resumed.
#[derive(Trace)]
#[class(name = "generator", weakrefs, finalize_if = Generator::needs_finalizing, methods = [methods, attributes, driving])]
pub struct Generator {
    pub(crate) suspended: Suspended,
    pub code: Ref<Code>,
    /// Empty stands for the code's, here and in the next.
    pub name: Slot,
    pub qualified_name: Slot,
    /// A coroutine's origin, or an async generator's finaliser hook.
    origin_or_finalizer: Slot,
    progress: asynchronous::Progress,
}

/// An `async def` function's call.
#[class(name = "coroutine", holds = Generator, weakrefs, methods = [methods, attributes, driving])]
pub struct Coroutine;

/// The call of an `async def` function that yields.
#[class(name = "async_generator", holds = Generator, weakrefs, methods = [methods, attributes])]
pub struct AsyncGenerator;

/// The generator or coroutine that `value` is. An async generator is neither.
#[inline(always)]
pub(crate) fn as_resumable(value: &Value) -> Option<&Ref<Generator>> {
    value.exact::<Generator>().or_else(|| value.downcast().filter(|_| value.is_exactly::<Coroutine>()))
}

/// Whether a suspended coroutine, or one that it awaits, is cleaning up after `pyweft.Cancelled`.
pub fn is_unwinding_from_cancellation(coroutine: &Value, t: &mut Thread) -> bool {
    let mut next = Some(coroutine.clone());
    // The bound is for chains that other threads keep changing.
    for _ in 0..t.interpreter().recursion_limit() {
        let Some(awaitable) = next else { break };
        let Some(generator) = awaitable.downcast().or_else(|| Some(&awaitable.downcast::<Step>()?.generator)) else {
            break;
        };
        if Generator::handled_exception(generator, t).is_some_and(|it| it.is_exactly::<exceptions::Cancelled>()) {
            return true;
        }
        next = Generator::delegate(generator, t);
    }
    false
}

impl Generator {
    #[inline(always)]
    pub(crate) fn create(frame: HeapFrame, t: &mut Thread) -> PyResult<Value> {
        let (code, function): (_, &Function) = (frame.code().clone(), frame.function());
        let kind = code.bytecode().flags & (flags::ASYNC_GENERATOR | flags::COROUTINE);
        let (name, qualified_name) = (function.name.get().into(), function.qualified_name.get().into());
        let origin_or_finalizer = Slot::from(if kind == flags::COROUTINE { Coroutine::origin(t)? } else { None });
        let (suspended, progress) = (Suspended::new(frame), Default::default());
        let payload = Generator { suspended, code, name, qualified_name, origin_or_finalizer, progress };
        let generator = match kind {
            0 => Ref::new(payload),
            flags::COROUTINE => Ref::new_as::<Coroutine>(payload),
            _ => Ref::new_as::<AsyncGenerator>(payload),
        };
        Suspended::introduce(&generator);
        Ok(generator.into())
    }

    /// What messages call it.
    pub fn kind_name(&self) -> &'static str {
        if self.code.has_flag(flags::ASYNC_GENERATOR) {
            "async generator"
        } else if self.code.has_flag(flags::COROUTINE) {
            "coroutine"
        } else {
            "generator"
        }
    }

    /// What leaves the generator when `raised` ends its frame: the exceptions that end iteration may not.
    pub(crate) fn escaping(&self, raised: Raised, t: &Thread) -> Raised {
        let name = if raised.is::<exceptions::StopIteration>() {
            "StopIteration"
        } else if self.code.has_flag(flags::ASYNC_GENERATOR) && raised.is::<exceptions::StopAsyncIteration>() {
            "StopAsyncIteration"
        } else {
            return raised;
        };
        runtime_error(format!("{} raised {name}", self.kind_name())).caused_by(raised, t)
    }
}
