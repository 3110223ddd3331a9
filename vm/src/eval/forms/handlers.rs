//! Raising, and the ways into and out of handlers.

use super::prelude::*;

pub fn raise(at: Site, run: Run<'_>) -> Halt {
    let Some(exception) = take_exception(at.b(ANY)) else { return run.miss(at) };
    at.save();
    run.raise(Raised::from_exception(exception))
}

/// `a` is set if the frame is to end where the exception arose.
pub fn reraise(at: Site, run: Run<'_>) -> Halt {
    let Some(exception) = take_exception(at.b(ANY)) else { return run.miss(at) };
    at.save();
    run.halt(if at.op().a == 0 { Halt::Reraise } else { Halt::ReraiseAtOrigin }, exception.into_value().into_raw())
}

#[inline(always)]
fn take_exception(input: Input) -> Option<Ref<BaseException>> {
    input.value()?.downcast::<BaseException>()?;
    input.own()?.into_ref().ok()
}

/// Makes `b` the handled exception, and keeps the one before in `a`.
pub fn enter(at: Site, run: Run<'_>) -> Halt {
    let Some(exception) = take_exception(at.b(KEEP)) else { return run.miss(at) };
    let outer = Value::from(run.t.replace_handled(Some(exception)));
    run.produce(at, outer.into_raw(), [])
}

pub fn leave(at: Site, run: Run<'_>) -> Halt {
    let Some(saved) = at.b(TAKE).own() else { return run.miss(at) };
    let inner = run.t.replace_handled(saved.into_ref().ok());
    run.leave(at, at.next(), [Raw::from_owned(inner.map(Value::from))])
}

/// Jumps unless the exception in `a` is an instance of the one class in `b`.
pub fn jump_unless_caught(at: Site, run: Run<'_>) -> Halt {
    let (named, raised) = (at.b(ANY), at.register(at.op().a).class());
    let class = named.exact::<Type>().filter(|class| class.payload_class().is(BaseException::class()));
    let Some((raised, class)) = raised.zip(class) else { return run.miss(at) };
    run.branch(at, !raised.is_subclass_of(class), [named.spend()])
}
