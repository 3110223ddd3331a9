//! Calls of native functions and classes. The registers are as for any [call](super::calls).

use pyweft_objects::BoundMethod;
use pyweft_objects::native::{Builtin, Owner};

use super::calls::{MANY, arguments, learn};
use super::containers::peek_item;
use super::prelude::*;
use crate::Function;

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
        (.., count, _) => choose!(COUNT = count.min(MANY.into()) as u8, [1, 2, 3; MANY], call_builtin_with::<COUNT>),
    }
}

/// Added to the address in `data`, so that a form never takes another's built-in for its own.
const LENGTH: u64 = 0;
const IS_INSTANCE: u64 = 1 << 61;
const APPEND: u64 = 2 << 61;
const GET: u64 = 3 << 61;
const CONSTRUCTOR: u64 = 4 << 61;

fn remember(at: Site, tag: u64, form: Form) -> Form {
    at.op().set_data(at.b(KEEP).raw.to_word() ^ tag);
    form
}

#[inline(always)]
fn is_remembered(at: Site, tag: u64) -> bool {
    has_seen(at, at.b(KEEP).raw, tag)
}

#[inline(always)]
fn has_seen(at: Site, called: impl Into<Peeked>, tag: u64) -> bool {
    let called = called.into();
    called.is_object() && called.bits() as u64 ^ tag == at.op().data()
}

/// What the call `at` would give, if `called` is the `len` that it has seen and the answer takes no call.
#[inline(always)]
pub fn plain_length(at: Site, called: impl Into<Peeked>, argument: Input) -> Option<Raw> {
    Raw::from_int(argument.value().filter(|_| has_seen(at, called, LENGTH))?.peek_len()? as i64)
}

fn call_len(at: Site, run: Run<'_>) -> Halt {
    let register = at.op().b + 1;
    let Some(len) = plain_length(at, at.b(KEEP).raw, at.register(register)) else { return call_builtin(at, run) };
    at.b(TAKE).spend();
    run.produce(at, len, [at.swap(register, Raw::EMPTY)])
}

fn call_isinstance(at: Site, run: Run<'_>) -> Halt {
    let (object, class) = (at.op().b + 1, at.op().b + 2);
    let operands = at.temporary(object).zip(at.temporary(class)).filter(|_| is_remembered(at, IS_INSTANCE));
    let answer =
        operands.and_then(
            |(object, class)| {
                if object.has_class(class) { Some(true) } else { object.is_plainly_instance(class) }
            },
        );
    let Some(answer) = answer else { return call_builtin(at, run) };
    at.b(TAKE).spend();
    run.produce(at, Raw::from_bool(answer), [at.swap(object, Raw::EMPTY), at.swap(class, Raw::EMPTY)])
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
    let found = at.register(dict).exact::<Dict>().and_then(|dict| peek_item(dict, at.register(key).raw));
    let default = if has_default { at.register(key + 1).raw } else { Raw::NONE };
    let found =
        found.filter(|_| is_remembered(at, GET)).map(|found| if found.is_empty() { default.into() } else { found });
    // Dropping a default that nothing else refers to could run a finaliser.
    let is_last = has_default && at.register(key + 1).value().is_some_and(Value::is_unique);
    // SAFETY: it has been read from a counted slot.
    let Some(value) = found.filter(|_| !is_last).and_then(|value| unsafe { value.try_own(run.t) }) else {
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
    let input = at.register(object);
    let class = input.class().or_else(|| input.value().map(|_| input.raw.immediate_class()));
    let class = class.map_or(Raw::EMPTY, |class| class.as_object().as_value().raw());
    // SAFETY: the object keeps its class alive.
    if !unsafe { class.try_retain(run.t) } {
        return run.miss(at);
    }
    at.b(TAKE).spend();
    run.produce(at, class, [at.swap(object, Raw::EMPTY)])
}

#[inline(never)]
pub fn call_builtin(at: Site, run: Run<'_>) -> Halt {
    call_builtin_with::<MANY>(at, run)
}

/// `COUNT` includes the receiver.
#[inline(always)]
fn call_builtin_with<const COUNT: u8>(at: Site, run: Run<'_>) -> Halt {
    let (first, count) = arguments(at);
    match at.b(KEEP).holding::<Builtin>().filter(|builtin| builtin.is_callable()) {
        Some(_) if COUNT != MANY && count != usize::from(COUNT) => call_builtin(at, run),
        Some(builtin) => {
            let result = call_natively::<COUNT>(at, (first, count), run.t, move |args, t| builtin.call(args, t));
            run.finish(at, result)
        }
        None if at.b(KEEP).holding::<Builtin>().is_some() => run.miss(at),
        None => learn(at, run),
    }
}

/// For an object whose class has `__call__`.
pub fn call_instance(at: Site, run: Run<'_>) -> Halt {
    let called = at.b(KEEP);
    match called.exact::<Function>().is_some()
        || called.exact::<BoundMethod>().is_some()
        || called.holding::<Type>().is_some()
    {
        true => learn(at, run),
        false => call_by_protocol(at, run),
    }
}

/// Calls anything, but runs Python code on the native stack.
#[inline(never)]
pub fn call_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let Some(called) = at.temporary(at.op().b) else { return run.miss(at) };
    let result = call_natively::<MANY>(at, arguments(at), run.t, move |args, t| called.call_with(args, t));
    run.finish(at, result)
}

/// The class stands just before its arguments, which is how its `__new__` wants them.
pub fn learn_constructor(at: Site, t: &Thread) -> Option<Form> {
    let class = at.b(KEEP).exact::<Type>()?;
    (!at.op().has(Op::METHOD) && class.is_constructed_natively(t)).then(|| remember(at, CONSTRUCTOR, construct))
}

fn construct(at: Site, run: Run<'_>) -> Halt {
    let Some(class) = at.b(KEEP).exact::<Type>().filter(|_| is_remembered(at, CONSTRUCTOR)) else {
        return learn(at, run);
    };
    let with_class = (at.op().b.into(), usize::from(at.op().c) + 1);
    let result = call_natively::<MANY>(at, with_class, run.t, move |args, t| {
        t.check_stack(" while calling a Python object").and_then(|()| class.construct_natively(args, t))
    });
    run.finish(at, result)
}

/// Lends `count` arguments from `first` on, and then drops them and the callable.
#[inline(never)]
fn call_natively<const COUNT: u8>(
    at: Site,
    (first, count): (usize, usize),
    t: &mut Thread,
    call: impl FnOnce(Args<'_>, &mut Thread) -> PyResult<Value>,
) -> PyResult<Value> {
    let count = if COUNT == MANY { count } else { COUNT.into() };
    at.save();
    if (0..count).any(|index| at.register(first + index).raw.is_empty()) {
        return Err(crate::general::malformed());
    }
    // SAFETY: they are temporaries, each of which owns a value, and only the frame's own instructions change those.
    unsafe {
        let result = call(Args::positional_only(std::slice::from_raw_parts(at.place(first).cast(), count)), t)?;
        at.b(TAKE).spend().release();
        (0..count).for_each(|index| at.swap(first + index, Raw::EMPTY).release());
        Ok(result)
    }
}
