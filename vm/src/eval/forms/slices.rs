//! Slices.

use pyweft_objects::builtins::{Slice, SliceBounds};

use super::prelude::*;
use crate::general::malformed;
use crate::machine::Place;

pub fn choose_build(op: &BuildSlice) -> Form<BuildSlice> {
    match (op.get.is_there(), op.set.is_there()) {
        (true, _) => form(op, build_and_get),
        (_, true) => form(op, build_and_set),
        _ => form(op, build),
    }
}

#[inline(never)]
fn build(at: At<'_, BuildSlice>, mut run: Run<'_>) -> Halt {
    let result = run.operate(&*at, |[start, stop, step], _| Ok(Slice::new(start, stop, step).into()));
    at.finish_or_miss(run, result)
}

pub fn get(at: At<'_, GetSlice>, mut run: Run<'_>) -> Halt {
    match get_from_list(&at, run.reborrow()) {
        Some(result) => at.finish(run, result),
        None => get_by_protocol(at, run),
    }
}

#[inline(never)]
fn get_from_list(op: &GetSlice, context: Context<'_>) -> Option<PyResult<Value>> {
    let bounds = SliceBounds::of_inline([context.read(&op.start).raw(), context.read(&op.stop).raw(), Raw::NONE])?;
    slice_list(op, context, &op.object, bounds)
}

#[inline(never)]
fn get_by_protocol(at: At<'_, GetSlice>, mut run: Run<'_>) -> Halt {
    let result = run.operate(&*at, |[object, start, stop], t| object.get_slice(start, stop, t));
    at.finish_or_miss(run, result)
}

/// For a list, this does the subscript that follows too, and makes no slice object.
fn build_and_get(at: At<'_, BuildSlice<YES, ANY>>, mut run: Run<'_>) -> Halt {
    match get_extended_from_list(&at, run.reborrow()) {
        Some(result) => at.move_to(|op| &op.get).finish(run, result),
        None => build(at.any(), run),
    }
}

#[inline(never)]
fn get_extended_from_list(op: &BuildSlice<YES, ANY>, context: Context<'_>) -> Option<PyResult<Value>> {
    let (get, bounds) = (linked_from(op, &op.get), built_bounds(op, &context)?);
    slice_list(get, context, &get.object, bounds)
}

#[inline(always)]
fn slice_list(
    op: &impl Operation,
    mut context: Context<'_>,
    list: &impl Place,
    bounds: SliceBounds,
) -> Option<PyResult<Value>> {
    context.read(list).exact::<List>()?;
    let list = context.take(list)?;
    Some(context.call_back(op, |_, t| {
        let list = list.exact::<List>().ok_or_else(malformed)?;
        t.in_steps(|t| list.slice(bounds, t)).map(Value::from)
    }))
}

/// As `build_and_get`, for an assignment of one list to a slice of another.
fn build_and_set(at: At<'_, BuildSlice<ANY, YES>>, mut run: Run<'_>) -> Halt {
    match assign_in_list(&at, run.reborrow()) {
        Some(result) => at.move_to(|op| &op.set).conclude(run, result),
        None => build(at.any(), run),
    }
}

#[inline(never)]
fn assign_in_list(op: &BuildSlice<ANY, YES>, mut context: Context<'_>) -> Option<PyResult<()>> {
    let (set, bounds) = (linked_from(op, &op.set), built_bounds(op, &context)?);
    context.read(&set.object).exact::<List>().and(context.read(&set.value).exact::<List>())?;
    let (target, items) = (context.take(&set.object)?, context.take(&set.value).unwrap_or(Value::NONE));
    Some(context.call_back(set, |_, t| {
        let list = target.exact::<List>().ok_or_else(malformed)?;
        t.in_steps(|t| list.assign_slice(bounds, &items, t))
    }))
}

#[inline(always)]
fn built_bounds<const G: u8, const S: u8>(op: &BuildSlice<G, S>, context: &Context<'_>) -> Option<SliceBounds> {
    SliceBounds::of_inline([context.read(&op.start).raw(), context.read(&op.stop).raw(), context.read(&op.step).raw()])
}
