//! Slices. The third input is `d`.

use pyweft_objects::builtins::{Slice, SliceBounds};

use super::prelude::*;

/// `a = slice(b, c, d)`
#[inline(never)]
pub fn build(at: Site, run: Run<'_>) -> Halt {
    let inputs = |at: Site| [at.b(ANY), at.c(ANY), at.d()];
    let result = at.operate(inputs, run.t, |[start, stop, step], _| Ok(Slice::new(start, stop, step).into()));
    run.finish_or_miss(at, result)
}

/// `a = b[c:d]`
pub fn get(at: Site, run: Run<'_>) -> Halt {
    let inputs = |at: Site| [at.b(ANY), at.c(ANY), at.d()];
    let result = at.operate(inputs, run.t, |[object, start, stop], t| object.get_slice(start, stop, t));
    run.finish_or_miss(at, result)
}

/// As `build`, when the next instruction only subscripts with the slice. For a list it does that too, and makes none.
pub fn build_and_get(at: Site, run: Run<'_>) -> Halt {
    match slice_list(at, run.t) {
        Some(result) => run.finish(at.next(), result),
        None => build(at, run),
    }
}

#[inline(never)]
fn slice_list(at: Site, t: &mut Thread) -> Option<PyResult<Value>> {
    let (source, bounds) = (at.next().b(ANY), plain_bounds(at)?);
    let list = source.exact::<List>()?;
    at.next().save();
    let sliced = t.in_steps(|t| list.slice(bounds, t));
    // SAFETY: the register owned it.
    unsafe { source.spend().release() };
    Some(sliced.map(Value::from))
}

/// As `build_and_get`, for an assignment.
pub fn build_and_set(at: Site, run: Run<'_>) -> Halt {
    match assign_in_list(at, run.t) {
        Some(result) => run.conclude(at.next(), result),
        None => build(at, run),
    }
}

#[inline(never)]
fn assign_in_list(at: Site, t: &mut Thread) -> Option<PyResult<()>> {
    let (target, source, bounds) = (at.next().a(), at.next().c(ANY), plain_bounds(at)?);
    let (list, items) = (target.exact::<List>()?, source.value().filter(|_| source.exact::<List>().is_some())?);
    at.next().save();
    // Taking items from a list runs no Python code.
    let result = t.in_steps(|t| list.assign_slice(bounds, items, t));
    // SAFETY: the registers owned them.
    unsafe {
        source.spend().release();
        target.spend().release();
    }
    Some(result)
}

/// The bounds, if they are inline, and so need no dropping.
#[inline(always)]
fn plain_bounds(at: Site) -> Option<SliceBounds> {
    let bound = |input: Input, default: isize| match input.raw {
        Raw::NONE => Some(default),
        number => number.is_int().then(|| number.int() as isize),
    };
    let step = bound(at.d(), 1).filter(|step| *step != 0)?;
    let whole = SliceBounds::whole(step);
    Some(SliceBounds { start: bound(at.b(ANY), whole.start)?, stop: bound(at.c(ANY), whole.stop)?, step })
}
