//! Subscripts, and building and unpacking sequences.

use pyweft_objects::builtins::Set;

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
    let known = object.class().and_then(|class| run.t.cached_attribute(class, name.as_value().raw()));
    match known.map(|method| method.value).filter(|method| calls::takes_inputs(*method, 2)) {
        Some(method) if !at.c(ANY).raw.is_empty() => calls::call_with_inputs::<2>(at, run, method),
        _ => {
            let result = at.operate(
                |at| [at.b(ANY), at.c(ANY)],
                run.t,
                move |operands, t| match Value::dispatch(name, &operands, t)? {
                    Some(item) => Ok(item),
                    None => operands[0].get_class_item(&operands[1], t),
                },
            );
            run.finish_or_miss(at, result)
        }
    }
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
    match key.value().and_then(|key| dict.peek_identical(key)) {
        // SAFETY: it has been read from a counted slot.
        Some(value) if unsafe { value.try_retain(run.t) } => run.produce(at, value, [object.spend(), key.spend()]),
        _ => get_by_comparing(at, run, dict),
    }
}

#[inline(never)]
fn get_by_comparing(at: Site, run: Run<'_>, dict: &Dict) -> Halt {
    let (object, key) = (at.b(ANY), at.c(ANY));
    match peek_item(dict, key.raw) {
        // SAFETY: it has been read from a counted slot.
        Some(value) if unsafe { value.try_retain(run.t) } => run.produce(at, value, [object.spend(), key.spend()]),
        _ => get_by_protocol(at, run),
    }
}

/// [`Dict::peek_plainly`], for a key that is uncounted or empty.
#[inline(never)]
pub fn peek_item(dict: &Dict, key: Raw) -> Option<Raw> {
    // SAFETY: it is an input, and this neither drops nor calls back.
    (!key.is_empty()).then(|| dict.peek_plainly(&*unsafe { key.borrow() }))?
}

/// `a[b] = c`
pub fn choose_set_item(op: &Op) -> Form {
    choose!(B = op.b_source(), [KEEP, TAKE; CONSTANT], by_source!(C = op.c_source(), set_item::<B, C>))
}

fn set_item<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (object, index) = (at.a(), at.b(B).raw);
    let Some(list) = object.exact::<List>().filter(|_| index.is_int()) else { return set_by_protocol(at, run) };
    let position = position(index, || list.peek_len());
    match list.try_replace(position, run.t, |t| at.c(C).try_own(t)) {
        Some(old) => run.leave(at, at.next(), [old.into_raw(), object.spend()]),
        None => set_under_lock(at, run, list, position),
    }
}

#[inline(never)]
fn set_under_lock(at: Site, run: Run<'_>, list: &List, position: usize) -> Halt {
    let Some(value) = at.c(ANY).try_own(run.t) else { return run.miss(at) };
    match replace_item(list, position, value, run.t) {
        Raw::EMPTY => {
            at.save();
            run.raise(index_error("list assignment index out of range"))
        }
        old => run.leave(at, at.next(), [old, at.a().spend()]),
    }
}

/// Gives the old item, or empty if there is none.
#[inline(never)]
fn replace_item(list: &List, position: usize, value: Value, t: &mut Thread) -> Raw {
    Raw::from_owned(list.lock(t).replace(position, value).ok())
}

#[inline(never)]
fn set_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let assign = |operands: [Value; 3], t: &mut Thread| {
        let is_common = operands[0].exact::<Dict>().is_some() || operands[0].exact::<List>().is_some();
        if !is_common && Value::dispatch(name!("__setitem__"), &operands, t)?.is_some() {
            return Ok(());
        }
        let [object, key, value] = operands;
        match object.exact::<Dict>() {
            Some(dict) => dict.insert(key, value, t).map(drop),
            None => object.set_item(&key, value, t),
        }
    };
    let result = at.operate(|at| [at.a(), at.b(ANY), at.c(ANY)], run.t, assign);
    run.conclude_or_miss(at, result)
}

/// `a[b] = c`, in a comprehension.
pub fn insert(at: Site, run: Run<'_>) -> Halt {
    let Some(dict) = at.register(at.op().a).exact::<Dict>() else { return run.miss(at) };
    let result =
        at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, move |[key, value], t| dict.insert(key, value, t).map(drop));
    run.conclude_or_miss(at, result)
}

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
    run.produce(at, pair(at).into_raw(), [])
}

#[inline(never)]
fn pair(at: Site) -> Value {
    // SAFETY: each register owned its value.
    let take = |index: u16| unsafe { at.swap(index, Raw::EMPTY).into_owned() }.unwrap_or(Value::NONE);
    Tuple::of([take(at.op().b), take(at.op().b + 1)]).into()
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
    let write = |items: &[Value]| {
        // A register that is written may hold the only other reference to the source.
        let source = source.own();
        for (index, item) in (usize::from(at.op().a)..).zip(items) {
            // SAFETY: the register owned it.
            unsafe { at.swap(index, item.clone().into_raw()).release() };
        }
        source
    };
    at.save();
    let tuple = source.value().and_then(Value::downcast::<Tuple>).filter(|tuple| tuple.items().len() == count);
    if let Some(tuple) = tuple.filter(|it| it.as_value().class().inherits(name!("__iter__"), Tuple::class(), t)) {
        write(tuple.items());
        return true;
    }
    let list = source.exact::<List>().filter(|_| source.value().is_some_and(|list| !list.is_shared()));
    list.and_then(|list| Some(list.lock(t)).filter(|items| items.len() == count).map(|items| write(&items))).is_some()
}
