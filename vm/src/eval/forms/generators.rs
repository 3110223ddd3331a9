//! Resuming and suspending generators and coroutines inside the loop.

use super::prelude::*;
use crate::Generator;
use crate::generator::{Coroutine, State, as_resumable};

/// `to = value`, if that can be delegated to as it is. With `AWAITS` that is a new coroutine, and otherwise a generator.
pub fn get_delegate<const AWAITS: bool>(at: At<'_, Unary>, mut run: Run<'_>) -> Halt {
    let is_ready = |generator: &Ref<Generator>| {
        generator.as_value().is_exactly::<Coroutine>() == AWAITS && (!AWAITS || generator.state() == State::Created)
    };
    if run.read(&at.value).value().and_then(as_resumable).is_some_and(is_ready)
        && let Some(delegate) = run.try_take(&at.value)
    {
        return at.produce_only(run, delegate);
    }
    at.miss(run)
}

pub fn delegate(at: At<'_, Delegate>, run: Run<'_>) -> Halt {
    at.enter_delegate(run)
}

pub fn choose_yield(op: &Yield) -> Form<Yield> {
    choose!(B = op.value.source(), [KEEP, TAKE; ANY], form(op, yield_value::<B>))
}

fn yield_value<const B: u8>(at: At<'_, Yield<B>>, run: Run<'_>) -> Halt {
    at.yield_value(run)
}
