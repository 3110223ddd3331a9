//! Subscripts.

use pyweft_objects::Borrowed;
use pyweft_objects::native::Builtin;

use super::calls;
use super::prelude::*;

#[inline(never)]
pub fn learn_to_get(at: Site, run: Run<'_>) -> Halt {
    let (op, object) = (at.op(), at.b(ANY));
    let is_index = at.c(ANY).raw.is_int();
    macro_rules! indexed {
        ($form:ident) => {
            by_source!(B = op.b_source(), choose!(C = op.c_source(), [INTEGER; KEEP], $form::<B, C>))
        };
    }
    let form = match object {
        _ if is_index && object.exact::<List>().is_some() => indexed!(get_from_list),
        _ if is_index && object.exact::<Tuple>().is_some() => indexed!(get_from_tuple),
        _ if is_index && object.exact::<Str>().is_some() => indexed!(get_from_text),
        _ if is_index && object.exact::<Bytes>().is_some() => indexed!(get_from_bytes),
        _ if object.exact::<Dict>().is_some() => {
            choose!(B = op.b_source(), [KEEP, TAKE; ANY], by_source!(C = op.c_source(), get_from_dict::<B, C>))
        }
        _ if object.exact::<List>().is_some() => get_by_protocol,
        _ => get_by_method,
    };
    op.specialize(learn_to_get, || form);
    form(at, run)
}

#[inline(never)]
fn get_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let result = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, |[object, key], t| object.get_item(&key, t));
    run.finish_or_miss(at, result)
}

/// Runs a `__getitem__` that is written in Python without using the native stack.
#[inline(never)]
fn get_by_method(at: Site, run: Run<'_>) -> Halt {
    let (name, object) = (name!("__getitem__"), at.b(ANY));
    let is_sequence = object.exact::<List>().is_some() || object.exact::<Tuple>().is_some();
    if object.exact::<Dict>().is_some() || (is_sequence && at.c(ANY).raw.is_int()) {
        return learn_to_get(at, run);
    }
    let method = known_method(object, name, run.t);
    if calls::takes_inputs(method, 2) && !at.c(ANY).raw.is_empty() {
        return calls::call_with_inputs::<2>(at, run, method);
    }
    let Some(native) = native_method(method) else { return get_by_protocol(at, run) };
    let get =
        move |[object, key]: [Value; 2], t: &mut Thread| call_slot(native, [object.borrowed(), key.borrowed()], t);
    let result = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, get);
    run.finish_or_miss(at, result)
}

/// The class's special method, uncounted, if the thread remembers it. Otherwise empty.
#[inline(always)]
fn known_method(object: Input, name: Name, t: &Thread) -> Raw {
    let known = object.class().and_then(|class| t.cached_attribute(class, name.as_value().raw()));
    known.map_or(Raw::EMPTY, |method| method.value)
}

#[inline(always)]
fn native_method(method: Raw) -> Option<&'static Builtin> {
    // SAFETY: it is uncounted or empty, and is kept only if it is immortal.
    unsafe {
        method.own_payload::<Builtin>().filter(|native| native.is_unbound_method() && method.borrow().is_immortal())
    }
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

fn get_from_list<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, index) = (at.b(B), at.c(C).raw);
    let Some(list) = object.exact::<List>().filter(|_| index.is_int()) else { return learn_to_get(at, run) };
    run.produce_copy(at, list.peek(position(index, || list.peek_len())), Some(object))
}

fn get_from_tuple<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, index) = (at.b(B), at.c(C).raw);
    let Some(tuple) = object.exact::<Tuple>().filter(|_| index.is_int()) else { return learn_to_get(at, run) };
    let Some(item) = tuple.items().get(position(index, || tuple.items().len())) else { return run.miss(at) };
    run.produce_copy(at, item.raw(), Some(object))
}

fn get_from_text<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, index) = (at.b(B), at.c(C).raw);
    let Some(text) = object.exact::<Str>().filter(|_| index.is_int()) else { return learn_to_get(at, run) };
    match text.as_bytes().get(position(index, || text.as_bytes().len())).filter(|_| text.is_ascii()) {
        Some(byte) => run.produce(at, Str::from_ascii_char(*byte).into_value().into_raw(), [object.spend()]),
        None => run.miss(at),
    }
}

fn get_from_bytes<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, index) = (at.b(B), at.c(C).raw);
    let Some(bytes) = object.exact::<Bytes>().filter(|_| index.is_int()) else { return learn_to_get(at, run) };
    let byte = bytes.as_bytes().get(position(index, || bytes.as_bytes().len()));
    match byte.and_then(|byte| Raw::from_int((*byte).into())) {
        Some(byte) => run.produce(at, byte, [object.spend()]),
        None => run.miss(at),
    }
}

fn get_from_dict<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, key) = (at.b(B), at.c(C));
    let Some(dict) = object.exact::<Dict>() else { return learn_to_get(at, run) };
    // SAFETY: it has been read from a counted slot.
    match key.value().and_then(|key| unsafe { dict.peek_identical(key)?.try_own(run.t) }) {
        Some(value) => run.produce(at, value, [object.spend(), key.spend()]),
        _ => get_by_comparing(at, run, dict),
    }
}

#[inline(never)]
fn get_by_comparing(at: Site, run: Run<'_>, dict: &Dict) -> Halt {
    let (object, key) = (at.b(ANY), at.c(ANY));
    // SAFETY: it has been read from a counted slot.
    match peek_item(dict, key.raw).and_then(|value| unsafe { value.try_own(run.t) }) {
        Some(value) => run.produce(at, value, [object.spend(), key.spend()]),
        _ => get_by_protocol(at, run),
    }
}

/// [`Dict::peek_plainly`], for a key that is uncounted or empty.
#[inline(never)]
pub fn peek_item(dict: &Dict, key: Raw) -> Option<Peeked> {
    // SAFETY: it is an input, and this neither drops nor calls back.
    (!key.is_empty()).then(|| dict.peek_plainly(&*unsafe { key.borrow() }))?
}

/// `a[b] = c`
pub fn choose_set_item(op: &Op) -> Form {
    choose!(B = op.b_source(), [KEEP, TAKE; CONSTANT], by_source!(C = op.c_source(), set_item::<B, C>))
}

fn set_item<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, index) = (at.a(), at.b(B).raw);
    let Some(list) = object.exact::<List>().filter(|_| index.is_int()) else {
        return if object.exact::<Dict>().is_some() { set_in_dict(at, run) } else { set_by_method(at, run) };
    };
    match list.try_replace(position(index, || list.peek_len()), run.t, |t| at.c(C).try_own(t)) {
        Some(old) => run.leave(at, at.next(), [old.into_raw(), object.spend()]),
        None => set_under_lock(at, run, list, index),
    }
}

#[inline(never)]
fn set_under_lock(at: Site, run: Run<'_>, list: &List, index: Raw) -> Halt {
    match replace_item(at, list, index, run.t) {
        Raw::EMPTY => run.miss(at),
        old => run.leave(at, at.next(), [old, at.a().spend()]),
    }
}

/// Gives the old item. Empty, having done nothing, if there is none or another thread is in a critical section.
#[inline(never)]
fn replace_item(at: Site, list: &List, index: Raw, t: &mut Thread) -> Raw {
    let Some(mut items) = list.try_lock(t) else { return Raw::EMPTY };
    let position = position(index, || items.len());
    let value = (position < items.len()).then(|| at.c(ANY).own()).flatten();
    Raw::from_owned(value.and_then(|value| items.replace(position, value).ok()))
}

#[inline(never)]
fn set_in_dict(at: Site, run: Run<'_>) -> Halt {
    match put_plainly(at) {
        Some(result) => run.conclude(at, result),
        None => set_by_protocol(at, run),
    }
}

/// `a[b] = c`. `None`, having done nothing, unless that is a local dict and there is no callback.
#[inline(never)]
fn put_plainly(at: Site) -> Option<PyResult<()>> {
    let (object, key) = (at.a(), at.b(ANY));
    at.save();
    let result = object.exact::<Dict>()?.insert_plainly(key.value()?, || at.c(ANY).own())?;
    // SAFETY: the registers owned them.
    unsafe {
        key.spend().release();
        object.spend().release();
    }
    Some(result)
}

#[inline(never)]
fn set_by_method(at: Site, run: Run<'_>) -> Halt {
    let Some(native) = native_method(known_method(at.a(), name!("__setitem__"), run.t)) else {
        return set_by_protocol(at, run);
    };
    let assign = move |[object, key, value]: [Value; 3], t: &mut Thread| {
        call_slot(native, [object.borrowed(), key.borrowed(), value.borrowed()], t).map(drop)
    };
    let result = at.operate(|at| [at.a(), at.b(ANY), at.c(ANY)], run.t, assign);
    run.conclude_or_miss(at, result)
}

#[inline(never)]
fn set_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let assign = |[object, key, value]: [Value; 3], t: &mut Thread| match object.exact::<Dict>() {
        Some(dict) => dict.insert(key, value, t).map(drop),
        None => object.set_item(&key, value, t),
    };
    let result = at.operate(|at| [at.a(), at.b(ANY), at.c(ANY)], run.t, assign);
    run.conclude_or_miss(at, result)
}

/// `del b[c]`
pub fn delete_item(at: Site, run: Run<'_>) -> Halt {
    let result = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, |[object, key], t| object.delete_item(&key, t));
    run.conclude_or_miss(at, result)
}

/// `a[b] = c`, in a comprehension.
pub fn insert(at: Site, run: Run<'_>) -> Halt {
    let Some(dict) = at.register(at.op().a).exact::<Dict>() else { return run.miss(at) };
    if let Some(result) = put_plainly(at) {
        return run.conclude(at, result);
    }
    let result =
        at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, move |[key, value], t| dict.insert(key, value, t).map(drop));
    run.conclude_or_miss(at, result)
}
