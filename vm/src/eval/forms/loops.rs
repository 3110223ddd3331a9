//! Polls, and the steps of `for` loops.

use pyweft_objects::builtins::{DictItemIterator, Enumerate, ListIterator, RangeIterator, TupleIterator, Zip};

use super::prelude::*;
use crate::Generator;

pub fn poll(at: At<'_, Enter>, run: Run<'_>) -> Halt {
    if run.must_poll() { at.miss(run) } else { at.next(run) }
}

pub fn repeat(at: At<'_, Jump>, run: Run<'_>) -> Halt {
    if run.must_poll() { at.miss(run) } else { at.jump(run) }
}

/// As `repeat`, at the end of a `for` loop. It takes the commonest steps itself.
pub fn repeat_and_step(at: At<'_, Repeat>, run: Run<'_>) -> Halt {
    if run.must_poll() {
        return at.miss(run);
    }
    let head = at.move_to(|op| &op.head);
    match run.read(&head.iterator) {
        iterator if iterator.exact::<RangeIterator>().is_some() => step_range(head, run),
        iterator if iterator.exact::<ListIterator>().is_some() => step_list(head, run),
        _ => head.dispatch(run),
    }
}

pub fn get_iterator(at: At<'_, Unary>, mut run: Run<'_>) -> Halt {
    let Some(iterable) = run.take(&at.value) else { return at.miss(run) };
    let result = run.call_back(&*at, |_, t| iterator_over(iterable, t));
    at.finish(run, result)
}

#[inline(never)]
fn iterator_over(iterable: Value, t: &mut Thread) -> PyResult<Value> {
    let over_list = iterable.into_exact().map(|list| ListIterator::new(list).into());
    let over_sequence = over_list.or_else(|other| other.into_exact().map(|tuple| TupleIterator::new(tuple).into()));
    over_sequence.or_else(|other| if other.exact::<Generator>().is_some() { Ok(other) } else { other.get_iter(t) })
}

#[inline(never)]
pub fn specialise_step(at: At<'_, ForIter>, run: Run<'_>) -> Halt {
    let (op, iterator) = (&*at, run.read(&at.iterator));
    let chosen = match iterator {
        _ if iterator.exact::<RangeIterator>().is_some() => form(op, step_range),
        _ if iterator.exact::<ListIterator>().is_some() => form(op, step_list),
        _ if iterator.exact::<TupleIterator>().is_some() => form(op, step_tuple),
        _ if iterator.exact::<Generator>().is_some() => form(op, step_generator),
        _ if op.unpack.is_there() && gives_pairs(iterator) => form(op, step_pair),
        _ => form(op, step_any),
    };
    at.specialise(form(op, specialise_step), || chosen);
    at.run_as(chosen, run)
}

#[inline(always)]
fn step_range(at: At<'_, ForIter>, run: Run<'_>) -> Halt {
    let Some(numbers) = run.read(&at.iterator).exact::<RangeIterator>() else { return specialise_step(at, run) };
    match numbers.advance_inline() {
        Some(number) => at.produce(run, number),
        None if numbers.is_exhausted() => end(at, run),
        None => step_any(at, run),
    }
}

#[inline(always)]
fn step_list(at: At<'_, ForIter>, mut run: Run<'_>) -> Halt {
    let Some(items) = run.read(&at.iterator).exact::<ListIterator>() else { return specialise_step(at, run) };
    match run.try_next_in_list(items) {
        Some(item) => {
            let old = run.replace(&at.to, item);
            at.next_dropping(run, [old])
        }
        None if items.try_end() => end(at, run),
        None => step_any(at, run),
    }
}

fn step_tuple(at: At<'_, ForIter>, run: Run<'_>) -> Halt {
    let Some(items) = run.read(&at.iterator).exact::<TupleIterator>() else { return specialise_step(at, run) };
    match run.try_next_in_tuple(items) {
        Some(item) => at.produce(run, item),
        None if items.try_end() => end(at, run),
        None => step_any(at, run),
    }
}

fn step_generator(at: At<'_, ForIter>, run: Run<'_>) -> Halt {
    at.enter_generator(run, specialise_step)
}

#[inline(never)]
fn step_any(at: At<'_, ForIter>, mut run: Run<'_>) -> Halt {
    if run.read(&at.iterator).exact::<Generator>().is_some() {
        return specialise_step(at, run);
    }
    let Some(item) = run.lend(&*at, &at.iterator, next_item_or_stop) else { return at.miss(run) };
    match item.or_else(Raised::end_if_stopped) {
        Ok(Some(item)) => {
            drop(run.replace(&at.to, item));
            at.resume(run)
        }
        Ok(None) => end(at, run),
        Err(raised) => at.raise(run, raised),
    }
}

#[inline(never)]
fn next_item_or_stop(iterator: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    iterator.next_item_or_stop(t)
}

/// Drops the iterator, and leaves the loop.
#[inline(never)]
fn end(at: At<'_, ForIter>, mut run: Run<'_>) -> Halt {
    run.save(&*at);
    run.clear(&at.iterator);
    at.resume_and_branch(run, true)
}

#[inline(always)]
fn gives_pairs(iterator: Borrow<'_>) -> bool {
    iterator.exact::<Enumerate>().is_some()
        || (iterator.exact::<DictItemIterator>().is_some() && !iterator.value().is_some_and(Value::is_shared))
        || iterator.exact::<Zip>().is_some_and(|zip| zip.gives_pairs())
}

/// Does the `Unpack` that follows too, and so makes no tuple.
fn step_pair(at: At<'_, ForIter<YES>>, mut run: Run<'_>) -> Halt {
    if !gives_pairs(run.read(&at.iterator)) {
        return specialise_step(at.any(), run);
    }
    match next_pair(&at, run.reborrow()) {
        Ok(true) => at.move_to(|op| &op.unpack).resume(run),
        Ok(false) => end(at.any(), run),
        Err(raised) => at.raise(run, raised),
    }
}

/// Says whether there was one.
#[inline(never)]
fn next_pair(op: &ForIter<YES>, mut context: Context<'_>) -> PyResult<bool> {
    let pair =
        context.lend(op, &op.iterator, |iterator, t| match (iterator.exact::<Enumerate>(), iterator.exact::<Zip>()) {
            (Some(counted), _) => counted.advance(t),
            (_, Some(zip)) => zip.next_pair(t),
            _ => iterator.exact::<DictItemIterator>().map_or(Ok(None), |items| items.0.advance()),
        });
    let Some((first, second)) = pair.unwrap_or(Ok(None))? else { return Ok(false) };
    let items = linked_from(op, &op.unpack).items.span();
    assert!(items.count() == 2);
    drop(context.replace_in(items, 0, first));
    drop(context.replace_in(items, 1, second));
    Ok(true)
}
