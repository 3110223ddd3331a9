//! Raising, and the ways into and out of handlers.

use super::prelude::*;
use crate::machine::Place;

pub fn raise(at: At<'_, Raise>, mut run: Run<'_>) -> Halt {
    let Some(exception) = take_exception(&mut run, &at.exception) else { return at.miss(run) };
    run.save(&*at);
    at.raise(run, Raised::from_exception(exception))
}

pub fn reraise(at: At<'_, Reraise>, mut run: Run<'_>) -> Halt {
    let Some(exception) = take_exception(&mut run, &at.exception) else { return at.miss(run) };
    let at_origin = at.at_origin;
    at.reraise(run, exception, at_origin)
}

#[inline(always)]
fn take_exception(run: &mut Run<'_>, place: &impl Place) -> Option<Ref<BaseException>> {
    run.read(place).value()?.downcast::<BaseException>()?;
    run.take(place)?.into_ref().ok()
}

pub fn enter(at: At<'_, EnterHandler>, mut run: Run<'_>) -> Halt {
    let Some(exception) = take_exception(&mut run, &at.exception) else { return at.miss(run) };
    let outer = Value::from(run.replace_handled(Some(exception)));
    at.produce(run, outer)
}

pub fn leave(at: At<'_, LeaveHandler>, mut run: Run<'_>) -> Halt {
    let Some(saved) = run.take(&at.saved) else { return at.miss(run) };
    let inner = run.replace_handled(saved.into_ref().ok());
    at.next_dropping(run, [inner.map(Value::from).into()])
}

/// For an `except` clause that names one class, or a few.
pub fn jump_unless_caught(at: At<'_, JumpUnlessCaught>, run: Run<'_>) -> Halt {
    const MOST_CLASSES: usize = 16;
    let (named, Some(raised)) = (run.read(&at.class), run.read(&at.exception).class()) else { return at.miss(run) };
    let catches = |class: Borrow<'_>| {
        let class = class.exact::<Type>().filter(|class| class.payload_class().is(BaseException::class()))?;
        Some(raised.is_subclass_of(class))
    };
    let is_caught = match named.exact::<Tuple>().map(Tuple::items).filter(|few| few.len() <= MOST_CLASSES) {
        Some(few) => few.iter().try_fold(false, |is_caught, class| Some(catches(run.borrow(class))? | is_caught)),
        None => catches(named),
    };
    match is_caught {
        Some(is_caught) => at.branch(run, !is_caught),
        None => at.miss(run),
    }
}
