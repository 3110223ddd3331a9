//! Calls of native functions and classes.

use pyweft_objects::BoundMethod;
use pyweft_objects::native::{Builtin, Owner};

use super::calls::specialise;
use super::prelude::*;
use crate::Function;
use crate::machine::Shortcut;

/// The commonest built-ins have forms of their own. They are immortal, so the inline cache can hold their address.
#[inline(never)]
pub fn choose_builtin(op: &Call, context: Context<'_>) -> Form<Call> {
    let (called, arguments) = (context.read(&op.arguments.callee()), context.arguments(&op.arguments));
    let Some(builtin) = called.immortal::<Builtin>() else { return form(op, call_builtin) };
    let has_receiver = arguments.count() > op.arguments.count();
    let (shortcut, chosen) = match (builtin.definition.signature.owner, builtin.name(), op.arguments.count()) {
        (Owner::Module("builtins"), "len", 1) if !op.arguments.is_method() => (Shortcut::Len, form(op, call_len)),
        (Owner::Module("builtins"), "isinstance", 2) if !op.arguments.is_method() => {
            (Shortcut::IsInstance, form(op, call_isinstance))
        }
        (Owner::Class(class), "append", 1) if class == List::CLASS && has_receiver => {
            (Shortcut::ListAppend, form(op, call_append))
        }
        (Owner::Class(class), "get", count @ (1 | 2)) if class == Dict::CLASS && has_receiver => {
            (Shortcut::DictGet, if count == 1 { form(op, call_get::<1>) } else { form(op, call_get::<2>) })
        }
        _ => {
            let count = arguments.count().min(ANY.into()) as u8;
            return choose!(COUNT = count, [1, 2, 3; ANY], form(op, call_builtin_with::<COUNT>));
        }
    };
    op.cache.set(shortcut, called);
    chosen
}

#[inline(always)]
fn is_cached<const COUNT: u8, const METHOD: u8>(op: &Call<COUNT, METHOD>, run: &Run<'_>, shortcut: Shortcut) -> bool {
    op.cache.has(shortcut, run.read(&op.arguments.callee()))
}

/// Ends a call of an immortal callee with its result, and drops its first two arguments.
#[inline(always)]
fn produce<const COUNT: u8, const METHOD: u8>(
    at: At<'_, Call<COUNT, METHOD>>,
    mut run: Run<'_>,
    result: impl Into<Owned>,
) -> Halt {
    let (result, arguments) = (result.into(), at.arguments.after_callee());
    std::mem::forget(run.spend(&at.arguments.callee()));
    let first = run.spend(&arguments.at(0));
    let second = if arguments.count() > 1 { run.spend(&arguments.at(1)) } else { Owned::EMPTY };
    at.produce_dropping(run, result, [first, second])
}

/// What `op` would give, if `called` is the `len` that it has cached and the answer takes no call.
#[inline(always)]
pub fn plain_length<const COUNT: u8, const METHOD: u8>(
    op: &Call<COUNT, METHOD>,
    called: Peek<'_>,
    argument: Borrow<'_>,
) -> Option<Immediate> {
    Immediate::int(argument.value().filter(|_| op.cache.has(Shortcut::Len, called))?.peek_len()? as i64)
}

fn call_len(at: At<'_, Call<1, NO>>, run: Run<'_>) -> Halt {
    let (called, argument) = (run.read(&at.arguments.callee()), run.read(&at.arguments.after_callee().at(0)));
    match plain_length(&at, called.into(), argument) {
        Some(len) => produce(at, run, len),
        None => call_builtin(at.any(), run),
    }
}

fn call_isinstance(at: At<'_, Call<2, NO>>, run: Run<'_>) -> Halt {
    let answer = match (run.argument(&at.arguments, 0), run.argument(&at.arguments, 1)) {
        (Some(object), Some(class)) if is_cached(&at, &run, Shortcut::IsInstance) => {
            if object.has_class(class) {
                Some(true)
            } else {
                object.is_plainly_instance(class)
            }
        }
        _ => None,
    };
    match answer {
        Some(answer) => produce(at, run, answer),
        None => call_builtin(at.any(), run),
    }
}

fn call_append(at: At<'_, Call<1, YES>>, mut run: Run<'_>) -> Halt {
    let (list, item) = (at.arguments.after_callee().at(0), at.arguments.after_callee().at(1));
    if !is_cached(&at, &run, Shortcut::ListAppend) || run.try_append(&list, &item).is_none() {
        return call_builtin(at.any(), run);
    }
    std::mem::forget(run.spend(&at.arguments.callee()));
    let list = run.spend(&list);
    at.produce_dropping(run, Immediate::NONE, [list, Owned::EMPTY])
}

/// `dict.get(key)`, or with a `COUNT` of two `dict.get(key, default)`.
fn call_get<const COUNT: u8>(at: At<'_, Call<COUNT, YES>>, mut run: Run<'_>) -> Halt {
    let arguments = at.arguments.after_callee();
    let dict = run.read(&arguments.at(0)).exact::<Dict>();
    let found = dict.and_then(|dict| run.peek_plainly(dict, run.read(&arguments.at(1))));
    let default = if COUNT == 2 { run.read(&arguments.at(2)) } else { run.borrow(Value::none()) };
    // Dropping a default that nothing else refers to could run a finaliser.
    let found =
        found.filter(|_| is_cached(&at, &run, Shortcut::DictGet) && !default.value().is_some_and(Value::is_unique));
    let Some(value) = found.and_then(|found| run.try_own(if found.is_empty() { default.into() } else { found })) else {
        return call_builtin(at.any(), run);
    };
    if COUNT == 2 {
        drop(run.spend(&arguments.at(2)));
    }
    produce(at, run, value)
}

#[inline(always)]
pub fn is_type(called: Borrow<'_>) -> bool {
    called.raw() == Type::class().as_value().raw()
}

/// `type(object)`
pub fn call_type(at: At<'_, Call<1, NO>>, run: Run<'_>) -> Halt {
    if !is_type(run.read(&at.arguments.callee())) {
        return specialise(at.any(), run);
    }
    let object = run.read(&at.arguments.after_callee().at(0));
    let class = object.class().or_else(|| object.value().map(|_| object.raw().immediate_class()));
    match class.and_then(|class| run.try_own(run.borrow(class.as_object().as_value()))) {
        Some(class) => produce(at, run, class),
        None => at.miss(run),
    }
}

#[inline(never)]
pub fn call_builtin(at: At<'_, Call>, run: Run<'_>) -> Halt {
    call_builtin_with::<ANY>(at, run)
}

/// `COUNT` includes the receiver.
#[inline(always)]
fn call_builtin_with<const COUNT: u8>(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    let result = run.call_natively::<_, COUNT, false>(
        &at,
        |called| called.holding::<Builtin>().filter(|builtin| builtin.is_callable()),
        |builtin, args, t| builtin.call(args, t),
    );
    match result {
        Some(result) => at.finish(run, result),
        None if run.read(&at.arguments.callee()).holding::<Builtin>().is_none() => specialise(at, run),
        None if COUNT != ANY => call_builtin(at, run),
        None => at.miss(run),
    }
}

/// For an object whose class has `__call__`.
pub fn call_instance(at: At<'_, Call>, run: Run<'_>) -> Halt {
    let called = run.read(&at.arguments.callee());
    let has_own_form = called.exact::<Function>().is_some()
        || called.exact::<BoundMethod>().is_some()
        || called.holding::<Type>().is_some();
    if has_own_form { specialise(at, run) } else { call_by_protocol(at, run) }
}

/// Calls anything, but runs Python code on the native stack.
#[inline(never)]
pub fn call_by_protocol(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    let result =
        run.call_natively::<_, ANY, false>(&at, |called| called.value(), |called, args, t| called.call_with(args, t));
    at.finish_or_miss(run, result)
}

/// The class stands just before its arguments, which is how its `__new__` wants them.
#[inline(never)]
pub fn choose_constructor(op: &Call, mut context: Context<'_>) -> Option<Form<Call>> {
    let class = context.read(&op.arguments.callee()).to_owned().filter(|_| !op.arguments.is_method())?;
    context.call_back(op, |_, t| class.exact::<Type>().filter(|class| class.is_constructed_natively(t)))?;
    op.cache.set(Shortcut::Constructor, context.borrow(&class));
    Some(form(op, construct))
}

fn construct(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    if is_cached(&at, &run, Shortcut::Constructor)
        && let Some(result) = run.call_natively::<_, ANY, true>(
            &at,
            |called| called.holding::<Type>(),
            |class, args, t| {
                t.check_stack(" while calling a Python object").and_then(|()| class.construct_natively(args, t))
            },
        )
    {
        return at.finish(run, result);
    }
    specialise(at, run)
}
