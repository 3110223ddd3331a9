//! Subscripts.

use pyweft_objects::Borrowed;
use pyweft_objects::native::Builtin;

use super::attributes::known;
use super::prelude::*;
use crate::general::malformed;
use crate::machine::{Callee, Known, Place};

#[inline(never)]
pub fn specialise_get(at: At<'_, GetItem>, run: Run<'_>) -> Halt {
    let (op, object, is_index) = (&*at, run.read(&at.object), run.read(&at.key).raw().is_int());
    macro_rules! indexed {
        ($form:ident) => {
            by_source!(B = op.object, choose!(C = op.key.source(), [INTEGER; KEEP], form(op, $form::<B, C>)))
        };
    }
    let chosen = match object {
        _ if is_index && object.exact::<List>().is_some() => indexed!(get_from_list),
        _ if is_index && object.exact::<Tuple>().is_some() => indexed!(get_from_tuple),
        _ if is_index && object.exact::<Str>().is_some() => indexed!(get_from_text),
        _ if is_index && object.exact::<Bytes>().is_some() => indexed!(get_from_bytes),
        _ if object.exact::<Dict>().is_some() => {
            choose!(B = op.object.source(), [KEEP, TAKE; ANY], by_source!(C = op.key, form(op, get_from_dict::<B, C>)))
        }
        _ if object.exact::<List>().is_some() => form(op, get_by_protocol),
        _ => form(op, get_by_method),
    };
    at.specialise(form(op, specialise_get), || chosen);
    at.run_as(chosen, run)
}

#[inline(never)]
fn get_by_protocol(at: At<'_, GetItem>, mut run: Run<'_>) -> Halt {
    let result = run.operate(&*at, |[object, key], t| object.get_item(&key, t));
    at.finish_or_miss(run, result)
}

/// Runs a `__getitem__` that is written in Python without using the native stack.
#[inline(never)]
fn get_by_method(at: At<'_, GetItem>, mut run: Run<'_>) -> Halt {
    let (name, object, key) = (name!("__getitem__"), run.read(&at.object), run.read(&at.key));
    let is_sequence = object.exact::<List>().is_some() || object.exact::<Tuple>().is_some();
    if object.exact::<Dict>().is_some() || (is_sequence && key.raw().is_int()) {
        return specialise_get(at, run);
    }
    let method = known_method(&run, object, name);
    if Callee::of(method).is_some_and(|callee| callee.linked().direct_arity == 2) && !key.is_empty() {
        let function = method.to_owned().into();
        return at.enter_with_inputs::<2>(run, function);
    }
    let Some(native) = native_method(method) else { return get_by_protocol(at, run) };
    let result = run.operate(&*at, move |[object, key], t| call_slot(native, [object.borrowed(), key.borrowed()], t));
    at.finish_or_miss(run, result)
}

/// The class's special method, if the thread has cached it. Otherwise empty.
#[inline(always)]
fn known_method<'a>(context: &'a Context<'_>, object: Borrow<'_>, name: Name) -> Borrow<'a> {
    known(context, object, name.as_value().raw()).map_or(Borrow::EMPTY, Known::value)
}

#[inline(always)]
fn native_method(method: Borrow<'_>) -> Option<&'static Builtin> {
    method.immortal::<Builtin>().filter(|native| native.is_unbound_method())
}

#[inline(always)]
fn call_slot<const N: usize>(native: &Builtin, operands: [Borrowed<'_>; N], t: &mut Thread) -> PyResult<Value> {
    t.check_stack(" while calling a Python object")?;
    native.call(Args::positional_only(Borrowed::as_values(&operands)), t)
}

/// The position that an inline integer stands for, which may be out of range.
#[inline(always)]
fn position(index: Raw, len: impl FnOnce() -> usize) -> usize {
    let index = index.int();
    (if index < 0 { index + len() as i64 } else { index }) as usize
}

/// The object and the key, if they are a `T` and an inline integer.
#[inline(always)]
fn indexing<'a, T: pyweft_objects::Payload, const B: u8, const C: u8>(
    op: &GetItem<B, C>,
    context: &'a Context<'_>,
) -> Option<(&'a T, Raw)> {
    let (object, index) = (context.read(&op.object), context.read(&op.key).raw());
    object.exact().filter(|_| index.is_int()).map(|object| (object, index))
}

fn get_from_list<const B: u8, const C: u8>(at: At<'_, GetItem<B, C>>, run: Run<'_>) -> Halt {
    let Some((list, index)) = indexing::<List, B, C>(&at, &run) else { return specialise_get(at.any(), run) };
    let item = run.try_own(run.peek_item(list, position(index, || list.peek_len())));
    at.produce_or_miss(run, item)
}

fn get_from_tuple<const B: u8, const C: u8>(at: At<'_, GetItem<B, C>>, run: Run<'_>) -> Halt {
    let Some((tuple, index)) = indexing::<Tuple, B, C>(&at, &run) else { return specialise_get(at.any(), run) };
    let item =
        tuple.items().get(position(index, || tuple.items().len())).and_then(|item| run.try_own(run.borrow(item)));
    at.produce_or_miss(run, item)
}

fn get_from_text<const B: u8, const C: u8>(at: At<'_, GetItem<B, C>>, run: Run<'_>) -> Halt {
    let Some((text, index)) = indexing::<Str, B, C>(&at, &run) else { return specialise_get(at.any(), run) };
    let byte = text.as_bytes().get(position(index, || text.as_bytes().len())).filter(|_| text.is_ascii());
    match byte.map(|byte| Str::from_ascii_char(*byte).into_value()) {
        Some(character) => at.produce(run, character),
        None => get_from_wide_text(at.any(), run),
    }
}

#[inline(never)]
fn get_from_wide_text(at: At<'_, GetItem>, run: Run<'_>) -> Halt {
    let character = indexing::<Str, ANY, ANY>(&at, &run)
        .and_then(|(text, index)| text.char_at(position(index, || text.char_count())).map(Str::from_char));
    at.produce_or_miss(run, character.map(Value::from))
}

fn get_from_bytes<const B: u8, const C: u8>(at: At<'_, GetItem<B, C>>, run: Run<'_>) -> Halt {
    let Some((bytes, index)) = indexing::<Bytes, B, C>(&at, &run) else { return specialise_get(at.any(), run) };
    let byte = bytes.as_bytes().get(position(index, || bytes.as_bytes().len()));
    let number = byte.and_then(|byte| Immediate::int((*byte).into()));
    at.produce_or_miss(run, number)
}

fn get_from_dict<const B: u8, const C: u8>(at: At<'_, GetItem<B, C>>, run: Run<'_>) -> Halt {
    let Some(dict) = run.read(&at.object).exact::<Dict>() else { return specialise_get(at.any(), run) };
    match run.peek_identical(dict, run.read(&at.key)).and_then(|value| run.try_own(value)) {
        Some(value) => at.produce(run, value),
        None => get_by_comparing(at.any(), run),
    }
}

#[inline(never)]
fn get_by_comparing(at: At<'_, GetItem>, run: Run<'_>) -> Halt {
    let dict = run.read(&at.object).exact::<Dict>();
    match dict.and_then(|dict| run.try_own(run.peek_plainly(dict, run.read(&at.key))?)) {
        Some(value) => at.produce(run, value),
        None => get_by_protocol(at, run),
    }
}

pub fn choose_set(op: &SetItem) -> Form<SetItem> {
    by_source!(B = op.key, by_source!(C = op.value, form(op, set_item::<B, C>)))
}

fn set_item<const B: u8, const C: u8>(at: At<'_, SetItem<B, C>>, mut run: Run<'_>) -> Halt {
    let index = run.read(&at.key).raw();
    if index.is_int()
        && let Some(old) = run.try_set_item(&at.object, |list| position(index, || list.peek_len()), &at.value)
    {
        let list = run.spend(&at.object);
        return at.next_dropping(run, [old.into(), list]);
    }
    match run.read(&at.object) {
        object if object.exact::<Dict>().is_some() => set_in_dict(at.any(), run),
        object if object.exact::<List>().is_some() && index.is_int() => set_under_lock(at.any(), run),
        _ => set_by_method(at.any(), run),
    }
}

#[inline(never)]
fn set_under_lock(at: At<'_, SetItem>, mut run: Run<'_>) -> Halt {
    let Some(old) = replace_item(&at, run.reborrow()) else { return at.miss(run) };
    let list = run.spend(&at.object);
    at.next_dropping(run, [old.into(), list])
}

#[inline(never)]
fn replace_item(op: &SetItem, mut context: Context<'_>) -> Option<Value> {
    let index = context.read(&op.key).raw();
    context.set_item(&op.object, |len| position(index, || len), &op.value)
}

#[inline(never)]
fn set_in_dict(at: At<'_, SetItem>, mut run: Run<'_>) -> Halt {
    match insert_plainly(&*at, run.reborrow(), |op| (&op.object, &op.key, &op.value)) {
        Some(result) => at.conclude(run, result),
        None => set_by_protocol(at, run),
    }
}

/// `dict[key] = value`. `None`, having done nothing, unless that is a local dict and there is no callback.
#[inline(never)]
fn insert_plainly<I: Operation, D: Place, P: Place>(
    op: &I,
    mut context: Context<'_>,
    operands: impl FnOnce(&I) -> (&D, &P, &P),
) -> Option<PyResult<()>> {
    let (dict, key, value) = operands(op);
    context.save(op);
    let result = context.try_insert(dict, key, value)?;
    drop(context.spend(key));
    drop(context.spend(dict));
    Some(result)
}

#[inline(never)]
fn set_by_method(at: At<'_, SetItem>, mut run: Run<'_>) -> Halt {
    let Some(native) = native_method(known_method(&run, run.read(&at.object), name!("__setitem__"))) else {
        return set_by_protocol(at, run);
    };
    let result = run.operate(&*at, move |[object, key, value], t| {
        call_slot(native, [object.borrowed(), key.borrowed(), value.borrowed()], t).map(drop)
    });
    at.conclude_or_miss(run, result)
}

#[inline(never)]
fn set_by_protocol(at: At<'_, SetItem>, mut run: Run<'_>) -> Halt {
    let result = run.operate(&*at, |[object, key, value], t| match object.exact::<Dict>() {
        Some(dict) => dict.insert(key, value, t).map(drop),
        None => object.set_item(&key, value, t),
    });
    at.conclude_or_miss(run, result)
}

pub fn delete_item(at: At<'_, DeleteItem>, mut run: Run<'_>) -> Halt {
    let result = run.operate(&*at, |[object, key], t| object.delete_item(&key, t));
    at.conclude_or_miss(run, result)
}

pub fn insert(at: At<'_, DictInsert>, mut run: Run<'_>) -> Halt {
    let result = insert_plainly(&*at, run.reborrow(), |op| (&op.dict, &op.key, &op.value));
    let result = result.or_else(|| insert_by_protocol(&at, run.reborrow()));
    at.conclude_or_miss(run, result)
}

#[inline(never)]
fn insert_by_protocol(op: &DictInsert, mut context: Context<'_>) -> Option<PyResult<()>> {
    context.read(&op.dict).exact::<Dict>().filter(|_| !context.read(&op.value).is_empty())?;
    let (key, value) = (context.take(&op.key)?, context.take(&op.value).unwrap_or(Value::NONE));
    context.lend(op, &op.dict, |dict, t| dict.exact::<Dict>().ok_or_else(malformed)?.insert(key, value, t).map(drop))
}
