//! Assigning attributes. The operation's fields are as for [reading them](super::attributes).

use pyweft_objects::Fields;
use pyweft_objects::class::Store;

use super::attributes::{IS_MEMBER, known, own_dict, remember, remember_own_place, remembered, remembered_place};
use super::prelude::*;

#[inline(never)]
pub fn learn_to_store(at: Site, run: Run<'_>) -> Halt {
    let (op, object) = (at.op(), at.b(ANY));
    if let Some(attribute) = known(at, object, run.t) {
        op.specialize(store, || -> Form {
            if attribute.is_set_in_instance() && remember_own_place(at, object) {
                return store_in_dict;
            } else if attribute.store == Store::Slow {
                return store;
            }
            remember(op, &attribute);
            choose!(B = op.b_source(), [KEEP; ANY], by_source!(C = op.c_source(), store_field::<B, C>))
        });
    }
    store(at, run)
}

fn store_field<const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(B);
    match remembered(at, object) {
        Some((fields, data)) => set(at, run, (object, fields), (data as u8, data & IS_MEMBER != 0), at.c(C)),
        None => learn_to_store(at, run),
    }
}

/// For instances whose attributes are in a real dictionary.
fn store_in_dict(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    let dict = own_dict(object).filter(|_| known(at, object, run.t).is_some_and(|it| it.is_set_in_instance()));
    match dict.and_then(|dict| dict.try_replace_at(remembered_place(at), at.fixed(), || at.c(ANY).try_own(run.t))) {
        Some(old) => run.leave(at, at.next(), [old.into_raw(), object.spend()]),
        None => learn_to_store(at, run),
    }
}

#[inline(never)]
fn store(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    let Some(attribute) = known(at, object, run.t).filter(|attribute| attribute.store != Store::Slow) else {
        return store_by_protocol(at, run);
    };
    // SAFETY: the class has given the name a field.
    let fields = unsafe { Fields::of_plain(object.raw) };
    set(at, run, (object, fields), (attribute.field, attribute.store == Store::Member), at.c(ANY))
}

#[inline(always)]
fn set(
    at: Site,
    run: Run<'_>,
    (object, fields): (Input, Fields<'_>),
    (field, is_member): (u8, bool),
    value: Input,
) -> Halt {
    if fields.can_set_locally(field.into(), is_member)
        && let Some(value) = value.try_own(run.t)
    {
        // SAFETY: it has said yes.
        let old = unsafe { fields.set_locally(field.into(), is_member, value) };
        return run.leave(at, at.next(), [old, object.spend()]);
    }
    store_under_lock(at, run, field, is_member)
}

#[inline(never)]
fn store_under_lock(at: Site, run: Run<'_>, field: u8, is_member: bool) -> Halt {
    match replace_field(at, field, is_member, run.t) {
        Some(old) => run.leave(at, at.next(), [old, at.b(ANY).spend()]),
        None => store_by_protocol(at, run),
    }
}

/// Gives what the slot owned. `None`, having done nothing, if the object cannot take the attribute there.
#[inline(never)]
fn replace_field(at: Site, field: u8, is_member: bool, t: &Thread) -> Option<Raw> {
    // SAFETY: the class has given the name a field.
    let fields = unsafe { Fields::of_plain(at.b(ANY).raw) };
    let old = fields.set(field.into(), is_member, at.c(ANY).own()?, t);
    old.map(Raw::from_owned).map_err(|value| at.c(ANY).give_back(value)).ok()
}

#[inline(never)]
fn store_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let name = at.fixed();
    let assign = move |[object, value]: [Value; 2], t: &mut Thread| {
        // SAFETY: it is an interned name.
        object.set_attr(unsafe { name.borrow() }.as_attribute_name()?, value, t)
    };
    let result = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, assign);
    run.conclude_or_miss(at, result)
}
