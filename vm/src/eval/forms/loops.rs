//! Loops. A step of one has its iterator in `b`, and jumps to its exit.

use pyweft_objects::builtins::{DictItemIterator, Enumerate, ListIterator, RangeIterator, TupleIterator, Zip};

use super::generators;
use super::prelude::*;
use crate::Generator;

pub fn poll(at: Site, run: Run<'_>) -> Halt {
    if run.t.attachment.has_requests() { run.miss(at) } else { run.go(at.next()) }
}

pub fn repeat(at: Site, run: Run<'_>) -> Halt {
    if run.t.attachment.has_requests() { run.miss(at) } else { run.go(at.target()) }
}

/// As `repeat`, when the head is a step. It takes the commonest steps itself.
pub fn repeat_and_step(at: Site, run: Run<'_>) -> Halt {
    if run.t.attachment.has_requests() {
        return run.miss(at);
    }
    let head = at.target();
    match head.b(KEEP) {
        iterator if iterator.exact::<RangeIterator>().is_some() => step_range(head, run),
        iterator if iterator.exact::<ListIterator>().is_some() => step_list(head, run),
        _ => run.go(head),
    }
}

pub fn get_iterator(at: Site, run: Run<'_>) -> Halt {
    let Some(iterable) = at.b(ANY).own() else { return run.miss(at) };
    at.save();
    let result = iterator_over(iterable, run.t);
    run.finish(at, result)
}

#[inline(never)]
fn iterator_over(iterable: Value, t: &mut Thread) -> PyResult<Value> {
    let over_list = iterable.into_exact().map(|list| ListIterator::new(list).into());
    let over_sequence = over_list.or_else(|other| other.into_exact().map(|tuple| TupleIterator::new(tuple).into()));
    over_sequence.or_else(|other| if other.exact::<Generator>().is_some() { Ok(other) } else { other.get_iter(t) })
}

/// `c` is set if the next instruction only unpacks the item in two.
#[inline(never)]
pub fn learn_to_step(at: Site, run: Run<'_>) -> Halt {
    let iterator = at.b(KEEP);
    let form: Form = match iterator {
        _ if iterator.exact::<RangeIterator>().is_some() => step_range,
        _ if iterator.exact::<ListIterator>().is_some() => step_list,
        _ if iterator.exact::<TupleIterator>().is_some() => step_tuple,
        _ if iterator.exact::<Generator>().is_some() => generators::step,
        _ if at.op().c != 0 && gives_pairs(iterator) => step_pair,
        _ => step_any,
    };
    at.op().specialize(learn_to_step, || form);
    form(at, run)
}

#[inline(always)]
fn step_range(at: Site, run: Run<'_>) -> Halt {
    let Some(numbers) = at.b(KEEP).exact::<RangeIterator>() else { return learn_to_step(at, run) };
    match numbers.advance_inline() {
        Some(number) => run.produce(at, number, []),
        None if numbers.is_exhausted() => end_plainly(at, run),
        None => step_any(at, run),
    }
}

#[inline(always)]
fn step_list(at: Site, run: Run<'_>) -> Halt {
    let Some(items) = at.b(KEEP).exact::<ListIterator>() else { return learn_to_step(at, run) };
    // SAFETY: it has been read from a counted slot.
    match items.advance_if(|item| unsafe { item.try_own(run.t) }) {
        Some(item) => run.leave(at, at.next(), [at.swap(at.op().a, item)]),
        None if items.try_end() => end_plainly(at, run),
        None => step_any(at, run),
    }
}

fn step_tuple(at: Site, run: Run<'_>) -> Halt {
    let Some(items) = at.b(KEEP).exact::<TupleIterator>() else { return learn_to_step(at, run) };
    // SAFETY: the tuple keeps it alive.
    match items.advance_if(|item| unsafe { item.try_retain(run.t) }) {
        Some(item) => run.produce(at, item, []),
        None if items.try_end() => end_plainly(at, run),
        None => step_any(at, run),
    }
}

#[inline(never)]
fn step_any(at: Site, run: Run<'_>) -> Halt {
    if at.b(KEEP).exact::<Generator>().is_some() {
        return learn_to_step(at, run);
    }
    let Some(iterator) = at.temporary(at.op().b) else { return run.miss(at) };
    at.save();
    match next_item_or_stop(iterator, run.t).or_else(Raised::end_if_stopped) {
        Ok(Some(item)) => {
            // SAFETY: the register owned it.
            unsafe { at.swap(at.op().a, item.into_raw()).release() };
            run.resume(at.next())
        }
        Ok(None) => end(at, run),
        Err(raised) => run.raise(raised),
    }
}

#[inline(never)]
fn next_item_or_stop(iterator: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    iterator.next_item_or_stop(t)
}

#[inline(always)]
pub fn end(at: Site, run: Run<'_>) -> Halt {
    // SAFETY: the register owned it.
    unsafe { at.swap(at.op().b, Raw::EMPTY).release() };
    run.resume(at.target())
}

#[inline(never)]
fn end_plainly(at: Site, run: Run<'_>) -> Halt {
    at.save();
    end(at, run)
}

#[inline(always)]
fn gives_pairs(iterator: Input) -> bool {
    iterator.exact::<Enumerate>().is_some()
        || (iterator.exact::<DictItemIterator>().is_some() && !iterator.value().is_some_and(Value::is_shared))
        || iterator.exact::<Zip>().is_some_and(|zip| zip.gives_pairs())
}

/// Does the next instruction too, and so makes no tuple.
fn step_pair(at: Site, run: Run<'_>) -> Halt {
    if !gives_pairs(at.b(KEEP)) {
        return learn_to_step(at, run);
    }
    match next_pair(at, run.t) {
        Ok(true) => run.resume(at.next().next()),
        Ok(false) => end(at, run),
        Err(raised) => run.raise(raised),
    }
}

#[inline(never)]
fn next_pair(at: Site, t: &mut Thread) -> PyResult<bool> {
    at.save();
    let iterator = at.temporary(at.op().b).unwrap_or(Value::none());
    let pair = match (iterator.exact::<Enumerate>(), iterator.exact::<Zip>()) {
        (Some(counted), _) => counted.advance(t)?,
        (_, Some(zip)) => zip.next_pair(t)?,
        _ => iterator.exact::<DictItemIterator>().map_or(Ok(None), |items| items.0.advance())?,
    };
    let Some((first, second)) = pair else { return Ok(false) };
    let to = usize::from(at.next().op().a);
    // SAFETY: the registers owned what they held.
    unsafe {
        at.swap(to, first.into_raw()).release();
        at.swap(to + 1, second.into_raw()).release();
    }
    Ok(true)
}
