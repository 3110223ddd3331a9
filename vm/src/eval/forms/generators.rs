//! Resuming, suspending and finishing generators and coroutines inside the loop.

use super::loops;
use super::prelude::*;
use crate::Generator;
use crate::frame::Exit;
use crate::generator::{Coroutine, State};

/// The generator or coroutine that an input is.
#[inline(always)]
fn resumable(input: &Input) -> Option<&Ref<Generator>> {
    let value = input.value()?;
    value.exact::<Generator>().or_else(|| value.downcast().filter(|_| value.is_exactly::<Coroutine>()))
}

/// A step of a loop over a generator.
pub fn step(at: Site, run: Run<'_>) -> Halt {
    let iterator = at.b(KEEP);
    let Some(generator) = iterator.value().and_then(Value::exact) else { return loops::learn_to_step(at, run) };
    at.save();
    match Generator::enter(generator, Value::NONE, Exit::Loop, run.t) {
        Ok(frame) => run.go(Site::of(frame)),
        Err(_) => run.miss(at),
    }
}

/// `a = b`, if that can be delegated to as it is. With `AWAITS` that is a new coroutine, and otherwise a generator.
pub fn get_delegate<const AWAITS: bool>(at: Site, run: Run<'_>) -> Halt {
    let input = at.b(ANY);
    let is_ready = |generator: &Ref<Generator>| {
        generator.as_value().is_exactly::<Coroutine>() == AWAITS && (!AWAITS || generator.state() == State::Created)
    };
    match resumable(&input).is_some_and(is_ready).then(|| input.try_own(run.t)).flatten() {
        Some(delegate) => run.produce(at, delegate.into_raw(), []),
        None => run.miss(at),
    }
}

/// Resumes `b` with what this frame was sent.
pub fn delegate(at: Site, run: Run<'_>) -> Halt {
    let delegate = at.b(KEEP);
    let Some(generator) = resumable(&delegate) else { return run.miss(at) };
    // SAFETY: verified code delegates only in a generator, and the frame is running.
    let sent = &unsafe { Generator::of(at.frame()) }.suspended.sent;
    if !sent.is_empty() && generator.state() != State::Suspended {
        return run.miss(at);
    }
    at.save();
    let Ok(frame) = Generator::enter(generator, sent.get().unwrap_or(Value::NONE), Exit::Delegate, run.t) else {
        return run.miss(at);
    };
    sent.clear();
    run.go(Site::of(frame))
}

pub fn choose_yield(op: &Op) -> Form {
    choose!(B = op.b_source(), [KEEP, TAKE; ANY], yield_value::<B>)
}

/// Suspends the frame, and each one that delegates to it.
fn yield_value<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let Some(value) = at.b(B).own().map(Value::into_raw) else { return run.miss(at) };
    at.save();
    let (mut frame, mut halt) = (at.frame(), Halt::Yielded);
    loop {
        let exit = frame.exit.get();
        // SAFETY: verified code yields and delegates only in a generator, and the frame is not used again.
        unsafe { Generator::suspend(frame, State::Suspended, run.t) };
        if exit == Exit::Native {
            return run.halt(halt, value);
        }
        let resumer = Site::running(run.t);
        if exit == Exit::Loop {
            return run.produce(resumer, value, []);
        }
        (frame, halt) = (resumer.frame(), Halt::Delegated);
    }
}

/// Ends the running generator with an owned result.
#[inline(never)]
pub fn finish(at: Site, run: Run<'_>, value: Raw) -> Halt {
    let exit = at.frame().exit.get();
    // SAFETY: it is a generator's frame, and is not used again.
    unsafe { Generator::finish(at.frame(), run.t) };
    if exit == Exit::Native {
        return run.halt(Halt::Returned, value);
    }
    let resumer = Site::running(run.t);
    // SAFETY: the caller owned the result, and the registers what they held.
    unsafe {
        if exit == Exit::Loop {
            value.release();
            return loops::end(resumer, run);
        }
        resumer.swap(resumer.op().b, Raw::EMPTY).release();
        resumer.swap(resumer.op().a, value).release();
    }
    run.resume(resumer.next())
}
