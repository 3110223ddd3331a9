//! Calls of native functions and classes.

use pyweft_objects::BoundMethod;
use pyweft_objects::builtins::{Bool, Int};
use pyweft_objects::native::{Builtin, Owner};

use super::calls::specialise;
use super::prelude::*;
use crate::Function;
use crate::machine::Shortcut;

/// The commonest built-ins have forms of their own. They are immortal, so the inline cache can hold their address.
#[inline(never)]
pub fn choose_builtin(op: &Call, context: Context<'_>) -> Form<Call> {
    let (called, arguments) = (context.read(&op.arguments.callee()), context.arguments(&op.arguments));
    let Some(builtin) = called.immortal::<Builtin>() else {
        let is_bound = called.holding::<Builtin>().is_some_and(|builtin| builtin.receiver.is_some());
        let count = (arguments.count() + 1).min(ANY.into()) as u8;
        let bound = choose!(COUNT = count, [1, 2, 3; ANY], form(op, call_bound_builtin::<COUNT>));
        return if is_bound { bound } else { form(op, call_builtin) };
    };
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
        (.., count @ ..=3) if context.cache_function(op) => {
            return choose!(COUNT = count as u8, [0, 1, 2; 3], match (op.arguments.is_method(), has_receiver) {
                (true, true) => form(op, call_function::<COUNT, YES, false>),
                (true, false) => form(op, call_function::<COUNT, YES, true>),
                (false, _) => form(op, call_function::<COUNT, NO, false>),
            });
        }
        _ => return form(op, call_builtin),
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
        None => call_builtin_with::<1>(at.any(), run),
    }
}

fn call_isinstance(at: At<'_, Call<2, NO>>, run: Run<'_>) -> Halt {
    let arguments = at.arguments.after_callee();
    let answer = match (run.read(&arguments.at(0)).class(), run.read(&arguments.at(1)).exact::<Type>()) {
        (Some(own), Some(class)) if is_cached(&at, &run, Shortcut::IsInstance) => own.instance_check_at_once(class),
        _ => None,
    };
    match answer {
        Some(answer) => produce(at, run, answer),
        None => search_for_class(at, run),
    }
}

#[inline(never)]
fn search_for_class(at: At<'_, Call<2, NO>>, run: Run<'_>) -> Halt {
    let answer = match (run.argument(&at.arguments, 0), run.argument(&at.arguments, 1)) {
        (Some(object), Some(class)) if is_cached(&at, &run, Shortcut::IsInstance) => object.is_plainly_instance(class),
        _ => None,
    };
    match answer {
        Some(answer) => produce(at, run, answer),
        None => call_builtin_with::<2>(at.any(), run),
    }
}

fn call_append(at: At<'_, Call<1, YES>>, mut run: Run<'_>) -> Halt {
    let (list, item) = (at.arguments.after_callee().at(0), at.arguments.after_callee().at(1));
    if !is_cached(&at, &run, Shortcut::ListAppend) || run.try_append(&list, &item).is_none() {
        return call_builtin_with::<2>(at.any(), run);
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

/// For the native function that the operation has cached.
fn call_function<const COUNT: u8, const METHOD: u8, const LACKS_RECEIVER: bool>(
    at: At<'_, Call<COUNT, METHOD>>,
    mut run: Run<'_>,
) -> Halt {
    match run.call_cached_function::<COUNT, METHOD, LACKS_RECEIVER>(&at) {
        Some(result) => at.finish(run, result),
        None => call_builtin(at.any(), run),
    }
}

#[inline(always)]
pub fn call_builtin(at: At<'_, Call>, run: Run<'_>) -> Halt {
    call_builtin_with::<ANY>(at, run)
}

/// `COUNT` includes the receiver.
#[inline(never)]
fn call_builtin_with<const COUNT: u8>(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    let result = run.call_natively::<_, COUNT, false>(
        &at,
        |called| called.holding::<Builtin>().filter(|builtin| builtin.is_callable() && builtin.receiver.is_none()),
        #[inline(always)]
        |builtin, values, names, t| builtin.call_unbound(values, names, t),
    );
    match result {
        Some(result) => at.finish(run, result),
        None if COUNT != ANY => call_builtin(at, run),
        None => call_bound_builtin::<ANY>(at, run),
    }
}

/// `COUNT` includes the receiver.
#[inline(never)]
fn call_bound_builtin<const COUNT: u8>(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    match run.call_bound_natively::<COUNT>(&at) {
        Some(result) => at.finish(run, result),
        None if COUNT != ANY => call_builtin(at, run),
        None if run.read(&at.arguments.callee()).holding::<Builtin>().is_some() => call_by_protocol(at, run),
        None => specialise(at, run),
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
    #[inline(never)]
    fn call(called: &Value, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        called.call_with(Args::new(values, names), t)
    }
    let result = run.call_natively::<_, ANY, false>(&at, |called| called.value(), call);
    at.finish_or_miss(run, result)
}

/// The class stands just before its arguments, which is how its `__new__` wants them.
#[inline(never)]
pub fn choose_constructor(op: &Call, mut context: Context<'_>) -> Option<Form<Call>> {
    let class = context.read(&op.arguments.callee()).to_owned().filter(|_| !op.arguments.is_method())?;
    context.call_back(op, |_, t| class.exact::<Type>().filter(|class| class.is_constructed_natively(t)))?;
    op.cache.set(Shortcut::Constructor, context.borrow(&class));
    Some(match op.arguments.count() {
        0 => form(op, construct::<1>),
        1 if [Str::class(), Int::class(), Bool::class()].iter().any(|plain| class.is(*plain)) => form(op, convert),
        1 => form(op, construct::<2>),
        2 => form(op, construct::<3>),
        _ => form(op, construct::<ANY>),
    })
}

/// `str`, `int` or `bool` of a value that takes no work to convert.
fn convert(at: At<'_, Call<1, NO>>, mut run: Run<'_>) -> Halt {
    let (class, place) = (run.read(&at.arguments.callee()).raw(), at.arguments.after_callee().at(0));
    let argument = run.read(&place);
    if (class == Str::class().as_value().raw() && argument.exact::<Str>().is_some())
        || (class == Int::class().as_value().raw() && argument.raw().is_int())
    {
        let same = run.spend(&place);
        return produce(at, run, same);
    }
    match argument.value() {
        Some(value)
            if class == Bool::class().as_value().raw()
                && let Some(truth) = value.plain_truth() =>
        {
            produce(at, run, truth)
        }
        _ => construct::<2>(at.any(), run),
    }
}

/// `COUNT` includes the class.
#[inline(never)]
fn construct<const COUNT: u8>(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    if is_cached(&at, &run, Shortcut::Constructor)
        && let Some(result) = run.call_natively::<_, COUNT, true>(
            &at,
            |called| called.holding::<Type>(),
            |class, values, _, t| class.construct_natively(values, &[], t),
        )
    {
        return at.finish(run, result);
    }
    specialise(at, run)
}
