//! Building containers, and unpacking sequences.

use pyweft_objects::builtins::Set;

use super::prelude::*;
use crate::frame::Register;
use crate::general::malformed;

const MOST_SHARED_ITEMS: usize = 6;

pub fn add_to_set(at: At<'_, Add>, mut run: Run<'_>) -> Halt {
    let result = add(&at, run.reborrow(), |set: &Set, key, t| set.try_add(key, t).or_else(|key| set.add(key, t)));
    at.conclude_or_miss(run, result)
}

pub fn choose_append(op: &Add) -> Form<Add> {
    choose!(B = op.value.source(), [KEEP, TAKE; ANY], form(op, append::<B>))
}

fn append<const B: u8>(at: At<'_, Add<B>>, mut run: Run<'_>) -> Halt {
    match run.try_append(&at.container, &at.value) {
        Some(()) => at.next(run),
        None => append_by_growing(at.any(), run),
    }
}

#[inline(never)]
fn append_by_growing(at: At<'_, Add>, mut run: Run<'_>) -> Halt {
    let result = add(&at, run.reborrow(), |list: &List, item, t| list.push(item, t));
    at.conclude_or_miss(run, result)
}

/// `None`, having done nothing, unless the container is a `T` and there is a value.
#[inline(never)]
fn add<T: pyweft_objects::Payload>(
    op: &Add,
    mut context: Context<'_>,
    add: impl FnOnce(&T, Value, &mut Thread) -> PyResult<()>,
) -> Option<PyResult<()>> {
    context.read(&op.container).exact::<T>()?;
    let value = context.take(&op.value)?;
    context.lend(op, &op.container, |container, t| add(container.exact::<T>().ok_or_else(malformed)?, value, t))
}

#[inline(always)]
fn take_all(registers: &[Register]) -> impl ExactSizeIterator<Item = Value> {
    registers.iter().map(|register| register.take().unwrap_or(Value::NONE))
}

pub fn choose_tuple(op: &Build) -> Form<Build> {
    match op.items.span().count() {
        1 => form(op, build_short::<1, false>),
        2 => form(op, build_short::<2, false>),
        3 => form(op, build_short::<3, false>),
        4 => form(op, build_short::<4, false>),
        _ => form(op, build::<false>),
    }
}

pub fn choose_list(op: &Build) -> Form<Build> {
    match op.items.span().count() {
        0 => form(op, build_short::<0, true>),
        1 => form(op, build_short::<1, true>),
        2 => form(op, build_short::<2, true>),
        _ => form(op, build::<true>),
    }
}

fn build_short<const COUNT: usize, const IS_LIST: bool>(at: At<'_, Build>, mut run: Run<'_>) -> Halt {
    let items = at.items.span();
    if items.count() != COUNT {
        return at.miss(run);
    }
    let built = match IS_LIST {
        true => List::try_of::<COUNT>(
            #[inline(always)]
            |index| run.spend(&items.at(index)).into_value().into(),
        )
        .map(Value::from),
        false => Tuple::try_of::<COUNT>(
            #[inline(always)]
            |index| run.spend(&items.at(index)).into_value().into(),
        )
        .map(Value::from),
    };
    match built {
        Some(built) => at.produce_only(run, built),
        None => at.out_of_memory(run),
    }
}

fn build<const IS_LIST: bool>(at: At<'_, Build>, mut run: Run<'_>) -> Halt {
    let result = sequence::<IS_LIST>(&at, run.reborrow());
    at.finish(run, result)
}

#[inline(never)]
fn sequence<const IS_LIST: bool>(op: &Build, mut context: Context<'_>) -> PyResult<Value> {
    context.with_registers(op, op.items.span(), |items, _| {
        let mut items = take_all(items);
        match IS_LIST {
            true => List::from_fn(items.len(), |_| items.next().into()).map(Value::from),
            false => Tuple::new(items).map(Value::from),
        }
    })
}

/// The items are keys and values in turn.
pub fn build_dict(at: At<'_, Build>, mut run: Run<'_>) -> Halt {
    let result = dict(&at, run.reborrow());
    at.finish(run, result)
}

#[inline(never)]
fn dict(op: &Build, mut context: Context<'_>) -> PyResult<Value> {
    context.with_registers(op, op.items.span(), |items, t| {
        let mut items = take_all(items);
        let dict = Dict::with_capacity(items.len() / 2)?;
        while let Some((key, value)) = items.next().zip(items.next()) {
            dict.insert(key, value, t)?;
        }
        Ok(dict.into())
    })
}

pub fn unpack_pair(at: At<'_, Unpack>, mut run: Run<'_>) -> Halt {
    let (items, source) = (at.items.span(), run.read(&at.value).exact::<Tuple>());
    let (Some([first, second]), 2) = (source.map(Tuple::items), items.count()) else { return unpack(at, run) };
    let (first, second) = (Owned::from(first.clone()), Owned::from(second.clone()));
    let source = run.spend(&at.value);
    let spent = [run.replace_in(items, 0, first), run.replace_in(items, 1, second), source];
    at.next_dropping(run, spent)
}

/// The source is held meanwhile, since its own register may be among those that are written.
#[inline(never)]
pub fn unpack(at: At<'_, Unpack>, mut run: Run<'_>) -> Halt {
    let outputs = at.items.span();
    if run.read(&at.value).exact::<Tuple>().is_some_and(|tuple| tuple.items().len() == outputs.count())
        && let Some(Ok(tuple)) = run.take(&at.value).map(Value::into_exact::<Tuple>)
    {
        run.save(&*at);
        tuple.items().iter().enumerate().for_each(|(index, item)| drop(run.replace_in(outputs, index, item.clone())));
        drop(tuple);
        return at.resume(run);
    }
    if spread(&at, run.reborrow()) { at.resume(run) } else { at.miss(run) }
}

/// Says no, having done nothing, unless the value is a list or a tuple of the right length.
#[inline(never)]
fn spread(op: &Unpack, mut context: Context<'_>) -> bool {
    let Some(source) = context.take(&op.value) else { return false };
    let is_done = context.with_registers(op, op.items.span(), |outputs, t| match source.exact::<List>() {
        Some(list) if source.is_shared() => spread_shared(list, outputs, t),
        Some(list) => list.local_items(t).is_some_and(|items| write_items(items, outputs)),
        None => source.downcast::<Tuple>().is_some_and(|tuple| {
            let is_plain = tuple.items().len() == outputs.len()
                && (source.is_exactly::<Tuple>() || source.class().inherits(name!("__iter__"), Tuple::class(), t));
            is_plain && write_items(tuple.items(), outputs)
        }),
    });
    if !is_done {
        context.give_back(&op.value, source);
    }
    is_done
}

/// Copies the items out first, since nothing may be dropped under a lock.
#[inline(never)]
fn spread_shared(list: &List, outputs: &[Register], t: &mut Thread) -> bool {
    let (mut copies, count) = ([const { Value::NONE }; MOST_SHARED_ITEMS], outputs.len());
    let Some(items) = list.try_lock(t).filter(|items| items.len() == count && count <= MOST_SHARED_ITEMS) else {
        return false;
    };
    copies.iter_mut().zip(&*items).for_each(|(copy, item)| copy.clone_from(item));
    drop(items);
    write_items(&copies[..count], outputs)
}

#[inline(always)]
fn write_items(items: &[Value], outputs: &[Register]) -> bool {
    let fits = items.len() == outputs.len();
    if fits {
        outputs.iter().zip(items).for_each(|(output, item)| output.set(item));
    }
    fits
}
