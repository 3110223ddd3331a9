//! Polls, and the steps of `for` loops.

use pyweft_objects::SmallInt;
use pyweft_objects::builtins::{DictItemIterator, Enumerate, ListIterator, Range, RangeIterator, TupleIterator, Zip};

use super::prelude::*;
use crate::Generator;

/// With `COUNTS`, this and the next two count towards the JIT's threshold, and enter machine code once there is some.
pub fn poll<const COUNTS: bool>(at: At<'_, Enter>, run: Run<'_>) -> Halt {
    if run.must_poll() {
        return at.miss(run);
    }
    if COUNTS && run.is_hot() { at.start_hot(run, poll::<false>) } else { at.next(run) }
}

pub fn repeat<const COUNTS: bool>(at: At<'_, Jump>, run: Run<'_>) -> Halt {
    if run.must_poll() {
        return at.miss(run);
    }
    if COUNTS && run.is_hot() { at.repeat_hot(run, repeat::<false>) } else { at.jump(run) }
}

/// As `repeat`, at the end of a `for` loop. It takes the commonest steps itself.
pub fn repeat_and_step<const COUNTS: bool>(at: At<'_, Repeat>, run: Run<'_>) -> Halt {
    if run.must_poll() {
        return at.miss(run);
    }
    if COUNTS && run.is_hot() {
        return at.repeat_hot(run, repeat_and_step::<false>);
    }
    step_without_iterator(at.move_to(|op| &op.head), run, At::dispatch)
}

pub fn choose_begin(op: &BeginLoop) -> Form<BeginLoop> {
    by_source!(B = op.iterable, form(op, begin::<B>))
}

/// A list, a tuple or a range of inline integers stands in for its iterator.
fn begin<const B: u8>(at: At<'_, BeginLoop<B>>, mut run: Run<'_>) -> Halt {
    let first = match run.read(&at.iterable) {
        // The steps of a saved schedule include those of an iterator that has come to be shared.
        _ if run.is_checked() => None,
        source if source.exact::<List>().is_some() || source.exact::<Tuple>().is_some() => Immediate::int(0),
        source => source.exact::<Range>().and_then(Range::inline_start),
    };
    let Some((first, source)) = first.and_then(|first| Some((first, run.try_take(&at.iterable)?))) else {
        return begin_with_iterator(at.any(), run);
    };
    let old = run.replace(&at.cursor, first);
    at.produce_dropping(run, source, [old, Owned::EMPTY])
}

#[inline(never)]
fn begin_with_iterator(at: At<'_, BeginLoop>, mut run: Run<'_>) -> Halt {
    let Some(iterable) = run.take(&at.iterable) else { return at.miss(run) };
    drop(run.replace(&at.cursor, Owned::EMPTY));
    let result = run.call_back(&*at, |_, t| iterator_over(iterable, t));
    at.finish(run, result)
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
        _ if run.read(&op.cursor).raw().is_int() => form(op, step_sequence),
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

fn step_sequence(at: At<'_, ForIter>, run: Run<'_>) -> Halt {
    step_without_iterator(at, run, specialise_step)
}

/// Takes a step over a sequence that stands in for its iterator. The cursor is an index, or a range's next item.
#[inline(always)]
fn step_without_iterator<'a>(
    at: At<'a, ForIter>,
    mut run: Run<'_>,
    otherwise: impl FnOnce(At<'a, ForIter>, Run<'_>) -> Halt,
) -> Halt {
    let Some(place) = SmallInt::of(run.read(&at.cursor).raw()) else { return otherwise(at, run) };
    let source = run.read(&at.iterator);
    let item = if let Some(list) = source.exact::<List>() {
        run.peek_item(list, place.get() as usize)
    } else if let Some(range) = source.exact::<Range>() {
        return match range.inline_step_from(place) {
            Some(Some(next)) => {
                std::mem::forget(run.replace(&at.cursor, next));
                let old = run.replace(&at.to, Immediate::from(place));
                at.next_dropping(run, [old])
            }
            Some(None) => end(at, run),
            None => at.miss(run),
        };
    } else if let Some(tuple) = source.exact::<Tuple>() {
        tuple.items().get(place.get() as usize).map_or(Peek::EMPTY, |item| run.borrow(item).into())
    } else {
        return at.miss(run);
    };
    if item.is_empty() {
        return end(at, run);
    }
    let Some(item) = run.try_own(item) else { return step_by_counting(at, run) };
    std::mem::forget(run.replace(&at.cursor, place.wrapping_next()));
    let old = run.replace(&at.to, item);
    at.next_dropping(run, [old])
}

/// For an item of a list or a tuple that takes a call to count.
#[inline(never)]
fn step_by_counting(at: At<'_, ForIter>, mut run: Run<'_>) -> Halt {
    let (source, place) = (run.read(&at.iterator), SmallInt::of(run.read(&at.cursor).raw()));
    let item_at = |index: usize| match source.exact::<List>() {
        Some(list) => list.get(index),
        None => source.exact::<Tuple>()?.items().get(index).cloned(),
    };
    let Some((place, item)) = place.and_then(|place| Some((place, item_at(place.get() as usize)?))) else {
        return at.miss(run);
    };
    std::mem::forget(run.replace(&at.cursor, place.wrapping_next()));
    at.produce(run, item)
}

fn step_range(at: At<'_, ForIter>, run: Run<'_>) -> Halt {
    let Some(numbers) = run.read(&at.iterator).exact::<RangeIterator>() else { return specialise_step(at, run) };
    match numbers.advance_inline() {
        Some(number) => at.produce(run, number),
        None if numbers.is_exhausted() => end(at, run),
        None => step_any(at, run),
    }
}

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
    if run.read(&at.iterator).exact::<Generator>().is_some() || run.read(&at.cursor).raw().is_int() {
        return specialise_step(at, run);
    }
    let Some(item) = run.lend(&*at, &at.iterator, Value::next_item_in_loop) else { return at.miss(run) };
    match item.or_else(Raised::end_if_stopped) {
        Ok(Some(item)) => {
            drop(run.replace(&at.to, item));
            at.resume(run)
        }
        Ok(None) => end(at, run),
        Err(raised) => at.raise(run, raised),
    }
}

/// Drops the iterator, and leaves the loop.
#[inline(never)]
fn end(at: At<'_, ForIter>, mut run: Run<'_>) -> Halt {
    let iterator = run.empty(&at.iterator);
    at.jump_dropping(run, iterator)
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
