//! Building containers, and unpacking sequences.

use pyweft_objects::builtins::Set;

use super::prelude::*;

const MOST_SHARED_ITEMS: usize = 6;

/// `a.add(b)`, in a comprehension.
pub fn add_to_set(at: Site, run: Run<'_>) -> Halt {
    let Some(set) = at.register(at.op().a).exact::<Set>() else { return run.miss(at) };
    let result = at.operate(|at| [at.b(ANY)], run.t, move |[key], t| set.add(key, t));
    run.conclude_or_miss(at, result)
}

/// `a.append(b)`
pub fn choose_append(op: &Op) -> Form {
    choose!(B = op.b_source(), [KEEP, TAKE; ANY], append::<B>)
}

fn append<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    match at.register(at.op().a).exact::<List>().and_then(|list| list.try_push(run.t, |t| at.b(B).try_own(t))) {
        Some(()) => run.go(at.next()),
        None => append_by_growing(at, run),
    }
}

#[inline(never)]
fn append_by_growing(at: Site, run: Run<'_>) -> Halt {
    let Some(list) = at.register(at.op().a).exact::<List>() else { return run.miss(at) };
    let result = at.operate(|at| [at.b(ANY)], run.t, move |[item], t| list.push(item, t));
    run.conclude_or_miss(at, result)
}

/// Takes the `c` temporaries from `b` on.
#[inline(always)]
fn take_run(at: Site) -> impl ExactSizeIterator<Item = Value> {
    let first = usize::from(at.op().b);
    // SAFETY: each register owned its value.
    (first..first + usize::from(at.op().c))
        .map(move |index| unsafe { at.swap(index, Raw::EMPTY).into_owned() }.unwrap_or(Value::NONE))
}

pub fn build_pair(at: Site, run: Run<'_>) -> Halt {
    match pair(at) {
        Ok(pair) => run.produce(at, pair.into_raw(), []),
        Err(raised) => run.raise(raised),
    }
}

#[inline(never)]
fn pair(at: Site) -> PyResult<Value> {
    // SAFETY: each register owned its value.
    let take = |index: u16| unsafe { at.swap(index, Raw::EMPTY).into_owned() }.unwrap_or(Value::NONE);
    Tuple::new((0..2).map(|index| take(at.op().b + index))).map(Value::from).inspect_err(|_| at.save())
}

pub fn build<const IS_LIST: bool>(at: Site, run: Run<'_>) -> Halt {
    let result = sequence::<IS_LIST>(at);
    run.finish(at, result)
}

#[inline(never)]
fn sequence<const IS_LIST: bool>(at: Site) -> PyResult<Value> {
    at.save();
    let mut items = take_run(at);
    match IS_LIST {
        true => List::from_fn(items.len(), |_| items.next().into()).map(Value::from),
        false => Tuple::new(items).map(Value::from),
    }
}

/// `c` is twice the number of items.
pub fn build_dict(at: Site, run: Run<'_>) -> Halt {
    let result = dict(at, run.t);
    run.finish(at, result)
}

#[inline(never)]
fn dict(at: Site, t: &mut Thread) -> PyResult<Value> {
    at.save();
    let mut items = take_run(at);
    let dict = Dict::with_capacity(items.len() / 2)?;
    while let Some((key, value)) = items.next().zip(items.next()) {
        dict.insert(key, value, t)?;
    }
    Ok(dict.into())
}

pub fn unpack_pair(at: Site, run: Run<'_>) -> Halt {
    let (source, to) = (at.b(ANY), at.op().a);
    let Some([first, second]) = source.exact::<Tuple>().map(Tuple::items) else { return unpack(at, run) };
    let (first, second, spent) = (first.clone().into_raw(), second.clone().into_raw(), source.spend());
    run.leave(at, at.next(), [at.swap(to, first), at.swap(to + 1, second), spent])
}

/// Writes the `c` items of `b` to the registers from `a` on.
#[inline(never)]
pub fn unpack(at: Site, run: Run<'_>) -> Halt {
    if spread(at, run.t) { run.resume(at.next()) } else { run.miss(at) }
}

#[inline(never)]
fn spread(at: Site, t: &mut Thread) -> bool {
    let (source, count) = (at.b(ANY), usize::from(at.op().c));
    at.save();
    if let Some(list) = source.exact::<List>() {
        let is_shared = source.value().is_some_and(Value::is_shared);
        return if is_shared { spread_shared(at, list, t) } else { spread_local(at, list, t) };
    }
    let is_plain = |tuple: &&Ref<Tuple>| {
        tuple.items().len() == count
            && (tuple.as_value().is_exactly::<Tuple>()
                || tuple.as_value().class().inherits(name!("__iter__"), Tuple::class(), t))
    };
    source.value().and_then(Value::downcast).filter(is_plain).and_then(|tuple| write_items(at, tuple.items())).is_some()
}

#[inline(always)]
fn spread_local(at: Site, list: &List, t: &mut Thread) -> bool {
    // The borrow of the items must end before the list can go.
    let held = list.local_items(t).and_then(|items| write_items(at, items));
    held.is_some()
}

/// Copies the items out first, since nothing may be dropped under a lock.
#[inline(never)]
fn spread_shared(at: Site, list: &List, t: &mut Thread) -> bool {
    let (mut copies, count) = ([const { Value::NONE }; MOST_SHARED_ITEMS], usize::from(at.op().c));
    let Some(items) = list.try_lock(t).filter(|items| items.len() == count && count <= MOST_SHARED_ITEMS) else {
        return false;
    };
    copies.iter_mut().zip(&*items).for_each(|(copy, item)| copy.clone_from(item));
    drop(items);
    write_items(at, &copies[..count]).is_some()
}

/// Gives back the source if it had to be held: it was taken, or its register was among those written.
#[inline(always)]
fn write_items(at: Site, items: &[Value]) -> Option<Option<Value>> {
    let (op, source) = (at.op(), at.b(ANY));
    if items.len() != usize::from(op.c) {
        return None;
    }
    let held = if op.b_source() == TAKE || op.b.wrapping_sub(op.a) < op.c { source.own() } else { None };
    for (index, item) in (usize::from(op.a)..).zip(items) {
        // SAFETY: the register owned it.
        unsafe { at.swap(index, item.clone().into_raw()).release() };
    }
    Some(held)
}
