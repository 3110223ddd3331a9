//! `list.sort`: finds the order of the keys, and moves the items only once that has succeeded.

use std::cmp::Ordering;

use super::merge_sort::merge_sort;
use crate::prelude::*;
use crate::text::order_polling;

/// Numbers and strings are sorted this many at a time without a poll.
const BLOCK: usize = 1 << 13;

const FEW: usize = 10;

/// A block of strings up to this long is quick to sort, as are a few longer ones that come to this much in all.
const LONGEST_QUICK_TEXT: usize = 512;
const MOST_IN_LONGER_TEXTS: usize = 4 << 20;

/// A thread to poll, unless the list is short and still locked.
type Poller<'a> = Option<&'a mut Thread>;

pub(super) fn sort(list: &List, key: Option<&Value>, is_reversed: bool, t: &mut Thread) -> PyResult<()> {
    let mut guard = list.lock(t)?;
    if let Some(few) = guard.as_local_mut().filter(|items| key.is_none() && are_few_and_plain(items)) {
        insertion_sort(few, &mut [], is_reversed);
        return Ok(());
    }
    let mut items = guard.take_all()?;
    if key.is_none() && items.len() <= BLOCK {
        // Without a callback or a poll, other threads never find the list empty once they have its lock.
        let sorted = either_way(&mut items, is_reversed, |items| sort_plain(items, None));
        if !matches!(sorted, Ok(false)) {
            guard.splice(0..0, items)?;
            return sorted.map(drop);
        }
    }
    // With no buffer left, even adding an item and taking it out again leaves a trace.
    guard.clear();
    drop(guard);
    let sorted = sort_by_key(&mut items, key, is_reversed, t);
    // The keys' finalisers must not find the sorted items in the list.
    if t.has_cleanup() {
        t.run_cleanup();
    }
    // If a callback has blocked, what is in the list now may be other threads' items, which must not be lost.
    let has_let_others_in = list.latch().is_some_and(|latch| latch.is_shared() && !t.has_reserved(latch));
    let keeps_additions = has_let_others_in && t.observer().is_none();
    let mut guard = list.lock_out_of_turn(t);
    let is_modified = guard.capacity() > 0;
    if !keeps_additions {
        guard.clear();
    }
    // Unlike extending, this cannot be interrupted, which would lose the items.
    guard.splice(0..0, items)?;
    drop(guard);
    sorted?;
    if is_modified { Err(value_error("list modified during sort")) } else { Ok(()) }
}

impl List {
    /// `sorted`. A long list is copied a block at a time, so that an interrupt waits for no whole pass over it.
    pub fn sorted(iterable: &Value, key: Option<&Value>, is_reversed: bool, t: &mut Thread) -> PyResult<Ref<List>> {
        let Some(long) = iterable.exact::<List>().filter(|list| list.len() > 16 * BLOCK) else {
            let list = List::from_iterable(iterable, t)?;
            return sort(&list, key, is_reversed, t).map(|()| list);
        };
        let mut items = memory::with_capacity(long.len())?;
        t.atomically([long.latch()], |t| {
            for start in (0..long.len()).step_by(BLOCK) {
                t.poll()?;
                memory::reserve(&mut items, BLOCK.min(long.len().saturating_sub(start)))?;
                items.extend(long.lock(t)?.iter().skip(start).take(BLOCK).cloned());
            }
            Ok(())
        })?;
        sort_by_key(&mut items, key, is_reversed, t)?;
        let (list, mut items) = (List::empty(), items.into_iter());
        list.lock(t)?.reserve(items.len())?;
        while items.len() > 0 {
            t.poll()?;
            list.lock(t)?.extend(items.by_ref().take(BLOCK))?;
        }
        Ok(list)
    }
}

/// Reversing before and after keeps equal items in their first order.
fn either_way<R>(items: &mut Vec<Value>, is_reversed: bool, sort: impl FnOnce(&mut Vec<Value>) -> R) -> R {
    if is_reversed {
        items.reverse();
    }
    let result = sort(items);
    if is_reversed {
        items.reverse();
    }
    result
}

fn sort_by_key(items: &mut Vec<Value>, key: Option<&Value>, is_reversed: bool, t: &mut Thread) -> PyResult<()> {
    let Some(key) = key else {
        return either_way(items, is_reversed, |items| match sort_plain(items, Some(t))? {
            true => Ok(()),
            false => general_order(items, t).and_then(|order| rearrange(items, &order, Some(t))),
        });
    };
    let mut keys = memory::with_capacity(items.len())?;
    for item in items.iter() {
        t.poll()?;
        keys.push(key.call1(item, t)?);
    }
    if are_few_and_plain(&keys) {
        insertion_sort(&mut keys, items, is_reversed);
        return Ok(());
    }
    let order = either_way(&mut keys, is_reversed, |keys| match plain_order(keys, Some(t))? {
        Some(order) => Ok(order),
        None => general_order(keys, t),
    })?;
    either_way(items, is_reversed, |items| rearrange(items, &order, Some(t)))
}

/// Whether the keys are few, and can be compared with each other without a callback.
fn are_few_and_plain(keys: &[Value]) -> bool {
    keys.len() <= FEW && keys.iter().all(|key| key.plain_order(key).and(key.plain_order(&keys[0])).is_some())
}

/// Sorts a few plain keys without allocating. Unless `items` is empty, its items move with their keys.
fn insertion_sort(keys: &mut [Value], items: &mut [Value], is_reversed: bool) {
    let misplaced = Some(if is_reversed { Ordering::Less } else { Ordering::Greater });
    for next in 1..keys.len() {
        for place in (1..=next).rev() {
            if keys[place - 1].plain_order(&keys[place]) != misplaced {
                break;
            }
            keys.swap(place - 1, place);
            if let Some(pair) = items.get_mut(place - 1..=place) {
                pair.reverse();
            }
        }
    }
}

/// Sorts items that are all small ints, all floats or all strings, and says whether they were.
fn sort_plain(items: &mut Vec<Value>, mut poller: Poller<'_>) -> PyResult<bool> {
    if let Some(mut numbers) = all_as(items, &mut poller, |item, _| item.as_small_int())? {
        sort_total(&mut numbers, poller)?;
        items.iter_mut().zip(numbers).for_each(|(item, number)| *item = number.into());
        return Ok(true);
    }
    let Some(order) = plain_order(items, poller.as_deref_mut())? else { return Ok(false) };
    rearrange(items, &order, poller).map(|()| true)
}

fn all_as<'a, T>(
    keys: &'a [Value],
    poller: &mut Poller<'_>,
    convert: impl Fn(&'a Value, usize) -> Option<T>,
) -> PyResult<Option<Vec<T>>> {
    if keys.first().is_some_and(|first| convert(first, 0).is_none()) {
        return Ok(None);
    }
    let mut converted = memory::with_capacity(keys.len())?;
    for block in keys.chunks(BLOCK) {
        poll(poller)?;
        let start = converted.len();
        converted.extend(block.iter().zip(start..).map_while(|(key, position)| convert(key, position)));
        if converted.len() < start + block.len() {
            return Ok(None);
        }
    }
    Ok(Some(converted))
}

/// An integer that is ordered as this float is.
fn float_rank(key: &Value) -> Option<i64> {
    let number = key.as_float().filter(|number| key.is_exactly::<Float>() && !number.is_nan())?;
    let magnitude = number.abs().to_bits() as i64;
    Some(if number < 0.0 { -magnitude } else { magnitude })
}

/// The first bytes as a number, which settles most comparisons, and then all of them.
fn text_rank(key: &Value) -> Option<(u64, &[u8])> {
    let bytes = key.exact::<Str>()?.as_bytes();
    let prefix = bytes.iter().take(8).enumerate().map(|(index, byte)| u64::from(*byte) << (56 - 8 * index)).sum();
    Some((prefix, bytes))
}

fn plain_order(keys: &[Value], mut poller: Poller<'_>) -> PyResult<Option<Vec<usize>>> {
    fn order<K: Ord + Copy>(mut ranked: Vec<(K, usize)>, poller: Poller<'_>) -> PyResult<Option<Vec<usize>>> {
        sort_total(&mut ranked, poller)?;
        Ok(Some(ranked.into_iter().map(|(_, position)| position).collect()))
    }
    if let Some(ranked) = all_as(keys, &mut poller, |key, position| Some((key.as_small_int()?, position)))? {
        order(ranked, poller)
    } else if let Some(ranked) = all_as(keys, &mut poller, |key, position| Some((float_rank(key)?, position)))? {
        order(ranked, poller)
    } else if let Some(ranked) = all_as(keys, &mut poller, |key, position| Some((text_rank(key)?, position)))? {
        let longer = ranked.iter().map(|((_, text), _)| text.len()).filter(|len| *len > LONGEST_QUICK_TEXT);
        match poller {
            _ if longer.sum::<usize>() <= MOST_IN_LONGER_TEXTS => order(ranked, poller),
            Some(t) => order_of_long_texts(ranked, t).map(Some),
            None => Ok(None),
        }
    } else {
        Ok(None)
    }
}

fn order_of_long_texts(mut ranked: Vec<((u64, &[u8]), usize)>, t: &mut Thread) -> PyResult<Vec<usize>> {
    merge_sort(&mut ranked, &mut |((left_prefix, left), _), ((right_prefix, right), _)| {
        t.poll()?;
        Ok(if left_prefix == right_prefix {
            order_polling(left, right, t)?.is_lt()
        } else {
            left_prefix < right_prefix
        })
    })?;
    Ok(ranked.into_iter().map(|(_, position)| position).collect())
}

fn poll(poller: &mut Poller<'_>) -> PyResult<()> {
    poller.as_mut().map_or(Ok(()), |t| t.poll())
}

/// For things in a total order, of which equal ones cannot be told apart.
fn sort_total<T: Ord + Copy>(items: &mut [T], mut poller: Poller<'_>) -> PyResult<()> {
    if items.len() <= BLOCK {
        items.sort_unstable();
        return Ok(());
    }
    for block in items.chunks_mut(BLOCK) {
        poll(&mut poller)?;
        block.sort_unstable();
    }
    merge_sort(items, &mut |left, right| poll(&mut poller).map(|()| left < right))
}

fn general_order(keys: &[Value], t: &mut Thread) -> PyResult<Vec<usize>> {
    let mut order = memory::collect(keys.len(), 0..keys.len())?;
    merge_sort(&mut order, &mut |left, right| {
        t.poll()?;
        keys[left].satisfies(Comparison::Less, &keys[right], t)
    })?;
    Ok(order)
}

/// Copies rather than moves, so that an interrupt leaves `items` as they were.
fn rearrange(items: &mut Vec<Value>, order: &[usize], mut poller: Poller<'_>) -> PyResult<()> {
    let mut sorted = memory::with_capacity(order.len())?;
    for block in order.chunks(BLOCK) {
        poll(&mut poller)?;
        sorted.extend(block.iter().map(|position| items[*position].clone()));
    }
    *items = sorted;
    Ok(())
}
