//! Loading a method to call it. `fixed` is the name, and `c` the site's place among the code's remembered methods.
//!
//! That place is written once. `data` is the version of a class in which the name means the very function there,
//! so the two agree whichever threads wrote them.

use std::sync::OnceLock;

use pyweft_objects::class::{Attribute, Binding, Load};

use super::attributes::{deliver, known, learn_namespace, load_otherwise, peek};
use super::prelude::*;

#[inline(always)]
fn place<'a>(at: Site) -> &'a OnceLock<u64> {
    // SAFETY: the linker has made a place for each of these instructions.
    unsafe { at.frame().linked().methods.get_unchecked(usize::from(at.op().c)) }
}

/// Says no if the site has met another function before.
fn remember(at: Site, attribute: &Attribute) -> bool {
    let function = attribute.value.to_word();
    (*place(at).get_or_init(|| function) == function).then(|| at.op().set_data(attribute.version)).is_some()
}

/// The function, uncounted, if the site remembers the object's class.
#[inline(always)]
fn remembered(at: Site, object: Input) -> Option<Peeked> {
    (object.class()?.version() == at.op().data())
        .then(|| place(at).get().copied().map(|word| Raw::from_word(word).into()))?
}

#[inline(always)]
fn has_own_dict(object: Input) -> bool {
    object.value().is_some_and(Value::has_moved_attributes)
}

#[inline(never)]
pub fn learn(at: Site, run: Run<'_>) -> Halt {
    let Some(fallback) = specialize(at, run.t) else { return load_from_inline(at, run) };
    fallback(at, run)
}

#[inline(never)]
fn specialize(at: Site, t: &Thread) -> Option<Form> {
    let (op, object) = (at.op(), at.b(ANY));
    let (attribute, fallback) = (known(at, object, t)?, by_source!(B = op.b_source(), load::<B>));
    op.specialize(fallback, || match attribute.load {
        Load::Method if !has_own_dict(object) && remember(at, &attribute) => {
            by_source!(B = op.b_source(), load_remembered::<B>)
        }
        _ => learn_namespace(at, object, attribute.load).unwrap_or(fallback),
    });
    Some(fallback)
}

fn load_remembered<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(B);
    match remembered(at, object).filter(|_| !has_own_dict(object)) {
        Some(function) => deliver_method(at, run, function, object),
        None => learn(at, run),
    }
}

fn load<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(B);
    let Some(attribute) = known(at, object, run.t) else { return load_from_inline(at, run) };
    if attribute.load == Load::Method && !has_own_dict(object) {
        return deliver_method(at, run, attribute.value, object);
    }
    load_callable(at, run)
}

#[inline(never)]
fn load_callable(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    match known(at, object, run.t).map_or(Peeked::EMPTY, |attribute| peek(object, &attribute)) {
        Peeked::EMPTY => load_otherwise(at, run),
        value => deliver(at, run, value, object),
    }
}

/// A special method is looked for only in the class.
pub fn load_special(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    match known(at, object, run.t) {
        Some(attribute) if attribute.binding == Binding::Method => deliver_method(at, run, attribute.value, object),
        _ => run.miss(at),
    }
}

/// A method of a number or another inline value, whose class never changes.
#[inline(never)]
fn load_from_inline(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    let found = object.value().and_then(|_| run.t.cached_attribute(object.raw.immediate_class(), at.fixed()));
    match found.filter(|found| found.load == Load::Method && !object.raw.is_object()).map(|found| found.value) {
        Some(function) => deliver_method(at, run, function, object),
        None => run.miss(at),
    }
}

/// Gives an uncounted function, and the object as its receiver, to a load of a method.
#[inline(always)]
pub fn deliver_method(at: Site, run: Run<'_>, function: impl Into<Peeked>, object: Input) -> Halt {
    // SAFETY: it has been read from the class or from a counted slot.
    let Some(function) = (unsafe { function.into().try_own(run.t) }) else { return run.miss(at) };
    let Some(receiver) = object.try_own(run.t) else {
        // SAFETY: this undoes the increment above, so it takes no call.
        unsafe { function.try_release(run.t) };
        return run.miss(at);
    };
    let old = at.swap(usize::from(at.op().a) + 1, receiver.into_raw());
    if old.is_object() {
        std::hint::cold_path();
        return run.produce(at, function, [old]);
    }
    run.produce(at, function, [])
}
