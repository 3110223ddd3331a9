//! Calls of native functions and classes. The registers are as for any [call](super::calls).

use pyweft_objects::native::{Builtin, Owner};

use super::calls::{arguments, learn};
use super::prelude::*;

/// The commonest built-ins have forms of their own. They are immortal, and `data` is the one that was seen.
pub fn learn_builtin(at: Site) -> Form {
    let called = at.b(KEEP);
    let Some(builtin) = called.value().filter(|called| called.is_immortal()).and_then(Value::downcast::<Builtin>)
    else {
        return call_builtin;
    };
    match (builtin.definition.signature.owner, builtin.name(), arguments(at).1, at.op().has(Op::METHOD)) {
        (Owner::Module("builtins"), "len", 1, false) => remember(at, LENGTH, call_len),
        (Owner::Module("builtins"), "isinstance", 2, false) => remember(at, IS_INSTANCE, call_isinstance),
        (Owner::Class(class), "append", 2, true) if class == List::CLASS && at.op().c == 1 => {
            remember(at, APPEND, call_append)
        }
        (Owner::Class(class), "get", 2 | 3, true)
            if class == Dict::CLASS && arguments(at).0 == usize::from(at.op().b) + 1 =>
        {
            remember(at, GET, call_get)
        }
        _ => call_builtin,
    }
}

/// Added to the address in `data`, so that a form never takes another's built-in for its own.
const LENGTH: u64 = 0;
const IS_INSTANCE: u64 = 1 << 62;
const APPEND: u64 = 2 << 62;
const GET: u64 = 3 << 62;

fn remember(at: Site, tag: u64, form: Form) -> Form {
    at.op().set_data(at.b(KEEP).raw.to_word() ^ tag);
    form
}

#[inline(always)]
fn is_remembered(at: Site, tag: u64) -> bool {
    let called = at.b(KEEP).raw;
    called.is_object() && called.to_word() ^ tag == at.op().data()
}

fn call_len(at: Site, run: Run<'_>) -> Halt {
    let register = at.op().b + 1;
    let len = at.register(register).value().and_then(Value::peek_len).and_then(|len| Raw::from_int(len as i64));
    let Some(len) = len.filter(|_| is_remembered(at, LENGTH)) else { return call_builtin(at, run) };
    at.b(TAKE).spend();
    run.produce(at, len, [at.swap(register, Raw::EMPTY)])
}

fn call_isinstance(at: Site, run: Run<'_>) -> Halt {
    let (object, class) = (at.op().b + 1, at.op().b + 2);
    let is_exact = at.register(object).value().is_some_and(|it| it.class().as_value().raw() == at.register(class).raw);
    if !is_exact || !is_remembered(at, IS_INSTANCE) {
        return call_builtin(at, run);
    }
    at.b(TAKE).spend();
    run.produce(at, Raw::TRUE, [at.swap(object, Raw::EMPTY), at.swap(class, Raw::EMPTY)])
}

fn call_append(at: Site, run: Run<'_>) -> Halt {
    let (list, item) = (at.op().b + 1, at.op().b + 2);
    // SAFETY: the register owned it.
    let take = |_: &Thread| unsafe { at.swap(item, Raw::EMPTY).into_owned() };
    if !is_remembered(at, APPEND) || at.register(list).exact::<List>().and_then(|it| it.try_push(run.t, take)).is_none()
    {
        return call_builtin(at, run);
    }
    at.b(TAKE).spend();
    run.produce(at, Raw::NONE, [at.swap(list, Raw::EMPTY)])
}

fn call_get(at: Site, run: Run<'_>) -> Halt {
    let (dict, key, has_default) = (at.op().b + 1, at.op().b + 2, at.op().c == 2);
    let found = at.register(dict).exact::<Dict>().and_then(|dict| dict.peek_plainly(at.register(key).value()?));
    let default = if has_default { at.register(key + 1).raw } else { Raw::NONE };
    let found = found.filter(|_| is_remembered(at, GET)).map(|found| if found.is_empty() { default } else { found });
    // Dropping a default that nothing else refers to could run a finaliser.
    let is_last = has_default && at.register(key + 1).value().is_some_and(Value::is_unique);
    // SAFETY: it has been read from a counted slot.
    let Some(value) = found.filter(|value| !is_last && unsafe { value.try_retain(run.t) }) else {
        return call_builtin(at, run);
    };
    at.b(TAKE).spend();
    if has_default {
        // SAFETY: the register owned it.
        unsafe { at.swap(key + 1, Raw::EMPTY).release() };
    }
    run.produce(at, value, [at.swap(dict, Raw::EMPTY), at.swap(key, Raw::EMPTY)])
}

/// `type(object)`
pub fn call_type(at: Site, run: Run<'_>) -> Halt {
    let object = at.op().b + 1;
    if at.b(KEEP).raw != Type::class().as_value().raw() {
        return learn(at, run);
    }
    let class = at.register(object).value().map_or(Raw::EMPTY, |object| object.class().as_value().raw());
    // SAFETY: the object keeps its class alive.
    if !unsafe { class.try_retain(run.t) } {
        return run.miss(at);
    }
    at.b(TAKE).spend();
    run.produce(at, class, [at.swap(object, Raw::EMPTY)])
}

#[inline(never)]
pub fn call_builtin(at: Site, run: Run<'_>) -> Halt {
    match at.b(KEEP).holding::<Builtin>().map(Builtin::is_callable) {
        Some(true) => {
            // SAFETY: that has just been checked.
            let result =
                call_natively(at, run.t, |called, args, t| unsafe { called.raw().payload::<Builtin>() }.call(args, t));
            run.finish(at, result)
        }
        Some(false) => run.miss(at),
        None => learn(at, run),
    }
}

/// Lends the callable, which is not empty, and the arguments, and drops them.
#[inline(never)]
pub fn call_natively(
    at: Site,
    t: &mut Thread,
    call: impl FnOnce(&Value, Args<'_>, &mut Thread) -> PyResult<Value>,
) -> PyResult<Value> {
    let (first, count) = arguments(at);
    at.save();
    if (first..first + count).any(|index| at.register(index).raw.is_empty()) {
        return Err(crate::general::malformed());
    }
    // SAFETY: they are temporaries, each of which owns a value, and only the frame's own instructions change those.
    unsafe {
        let values = std::slice::from_raw_parts(at.place(first).cast(), count);
        let result = call(&*at.place(at.op().b).cast(), Args::positional_only(values), t)?;
        at.b(TAKE).spend().release();
        for index in first..first + count {
            at.swap(index, Raw::EMPTY).release();
        }
        Ok(result)
    }
}
