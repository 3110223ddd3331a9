//! Calls of Python functions, methods and classes, and returns from them.

use pyweft_objects::BoundMethod;
use pyweft_objects::native::Builtin;

use super::binding::call_by_binding;
use super::natives;
use super::prelude::*;
use crate::Function;
use crate::machine::Callee;

pub fn choose_exact(op: &Call) -> Form<Call> {
    choose!(
        COUNT = op.arguments.count().min(ANY.into()) as u8,
        [0, 1, 2, 3, 4; ANY],
        if op.arguments.is_method() { form(op, call_exactly::<COUNT, YES>) } else { form(op, call_exactly::<COUNT, NO>) }
    )
}

fn call_exactly<const COUNT: u8, const METHOD: u8>(at: At<'_, Call<COUNT, METHOD>>, run: Run<'_>) -> Halt {
    at.enter_exactly(run, |at, run| specialise(at.any(), run))
}

#[inline(never)]
pub fn specialise(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    let (op, called) = (&*at, run.read(&at.arguments.callee()));
    let chosen = match (Callee::of(called).map(Callee::linked), called.class()) {
        (Some(code), _) if code.is_resumable => form(op, call_generator),
        (Some(code), _) if code.direct_arity as usize == run.arguments(&op.arguments).count() => {
            at.specialise(form(op, specialise), || choose_exact(op));
            return call_with_defaults(at, run);
        }
        (Some(code), _) if code.plain_arity.is_none() => form(op, call_by_binding),
        (Some(_), _) => form(op, call_with_defaults),
        (_, Some(class)) if class.payload_class().is(Builtin::class()) => match at.can_specialise() {
            true => natives::choose_builtin(op, run.reborrow()),
            false => form(op, natives::call_builtin),
        },
        _ if called.exact::<BoundMethod>().is_some() => form(op, call_bound_method),
        _ if natives::is_type(called) && op.arguments.count() == 1 && !op.arguments.is_method() => {
            form(op, natives::call_type)
        }
        (_, Some(class)) if class.payload_class().is(Type::class()) => {
            let native = if at.can_specialise() { natives::choose_constructor(op, run.reborrow()) } else { None };
            native.unwrap_or(form(op, call_class))
        }
        (_, Some(_)) if called.exact::<Function>().is_none() => form(op, natives::call_instance),
        _ => return at.miss(run),
    };
    at.specialise(form(op, specialise), || chosen);
    at.run_as(chosen, run)
}

#[inline(never)]
fn call_with_defaults(at: At<'_, Call>, run: Run<'_>) -> Halt {
    at.enter_with_defaults(run, specialise)
}

fn call_bound_method(at: At<'_, Call>, run: Run<'_>) -> Halt {
    at.enter_bound_method(run, |at, run| match run.read(&at.arguments.callee()).exact::<BoundMethod>() {
        Some(_) => call_by_binding(at, run),
        None => specialise(at, run),
    })
}

fn call_generator(at: At<'_, Call>, run: Run<'_>) -> Halt {
    at.make_generator(run, specialise)
}

fn call_class(at: At<'_, Call>, run: Run<'_>) -> Halt {
    at.enter_initializer(run, |at, run| match run.read(&at.arguments.callee()).holding::<Type>() {
        Some(_) => call_by_binding(at, run),
        None => specialise(at, run),
    })
}

/// For a class that has no `__init__` to enter.
#[inline(never)]
pub fn call_other_class(at: At<'_, Call>, mut run: Run<'_>) -> Halt {
    let Some(class) = run.read(&at.arguments.callee()).holding::<Type>() else { return specialise(at, run) };
    if !class.is_heap_class() || class.is_known_to_construct_its_own_way() {
        return natives::call_by_protocol(at, run);
    }
    if !class.has_plain_init() || run.arguments(&at.arguments).count() > 0 || run.initializer(class).is_empty() {
        return at.miss(run);
    }
    let Some(instance) = class.try_blank_instance() else { return at.out_of_memory(run) };
    let class = run.spend(&at.arguments.callee());
    at.produce_dropping(run, instance, [class, Owned::EMPTY])
}

pub fn choose_return(op: &Return) -> Form<Return> {
    by_source!(B = op.value, form(op, return_value::<B>))
}

fn return_value<const B: u8>(at: At<'_, Return<B>>, run: Run<'_>) -> Halt {
    at.return_value(run)
}
