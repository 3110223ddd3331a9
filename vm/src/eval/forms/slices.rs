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
    match get_from_list(at, run.t) {
        Some(result) => run.finish(at, result),
        None => get_by_protocol(at, run),
    }
}

#[inline(never)]
fn get_from_list(at: Site, t: &mut Thread) -> Option<PyResult<Value>> {
    slice_list(at, at.b(ANY), plain_bounds(at.c(ANY).raw, at.d().raw, Raw::NONE)?, t)
}

#[inline(never)]
fn get_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let inputs = |at: Site| [at.b(ANY), at.c(ANY), at.d()];
    let result = at.operate(inputs, run.t, |[object, start, stop], t| object.get_slice(start, stop, t));
    run.finish_or_miss(at, result)
}

/// As `build`, when the next instruction only subscripts with the slice. For a list it does that too, and makes none.
pub fn build_and_get(at: Site, run: Run<'_>) -> Halt {
    match get_extended_from_list(at, run.t) {
        Some(result) => run.finish(at.next(), result),
        None => build(at, run),
    }
}

#[inline(never)]
fn get_extended_from_list(at: Site, t: &mut Thread) -> Option<PyResult<Value>> {
    slice_list(at.next(), at.next().b(ANY), built_bounds(at)?, t)
}

#[inline(always)]
fn slice_list(at: Site, source: Input, bounds: SliceBounds, t: &mut Thread) -> Option<PyResult<Value>> {
    let list = source.exact::<List>()?;
    // Waiting for a shared list's critical section can call back, and so rebind the variable that holds it.
    let _kept = source.value().filter(|list| list.is_shared()).cloned();
    at.save();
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
    let (target, source, bounds) = (at.next().a(), at.next().c(ANY), built_bounds(at)?);
    let (list, items) = (target.exact::<List>()?, source.value().filter(|_| source.exact::<List>().is_some())?);
    at.next().save();
    // Only a wait for a critical section can call back.
    let is_shared = [target, source].iter().any(|input| input.value().is_some_and(Value::is_shared));
    let _kept = is_shared.then(|| [target, source].map(|input| input.value().cloned()));
    let result = t.in_steps(|t| list.assign_slice(bounds, items, t));
    // SAFETY: the registers owned them.
    unsafe {
        source.spend().release();
        target.spend().release();
    }
    Some(result)
}

#[inline(always)]
fn built_bounds(at: Site) -> Option<SliceBounds> {
    plain_bounds(at.b(ANY).raw, at.c(ANY).raw, at.d().raw)
}

/// The bounds, if they are inline, and so need no dropping.
#[inline(always)]
fn plain_bounds(start: Raw, stop: Raw, step: Raw) -> Option<SliceBounds> {
    let bound = |given: Raw, default: isize| match given {
        Raw::NONE => Some(default),
        number => number.is_int().then(|| number.int() as isize),
    };
    let step = bound(step, 1).filter(|step| *step != 0)?;
    let whole = SliceBounds::whole(step);
    Some(SliceBounds { start: bound(start, whole.start)?, stop: bound(stop, whole.stop)?, step })
}
