//! Assigning attributes. The inline cache is as for [reading them](super::attributes).

use pyweft_objects::class::Store;

use super::attributes::known;
use super::prelude::*;
use crate::machine::FieldSlot;

#[inline(never)]
pub fn specialise_store(at: At<'_, StoreAttr>, run: Run<'_>) -> Halt {
    let (op, object) = (&*at, run.read(&at.object));
    if let Some(attribute) = known(&run, object, op.name.raw()) {
        at.specialise(form(op, store), || {
            let dict = object.dict().filter(|_| attribute.is_set_in_instance());
            if let Some(place) = dict.and_then(|dict| dict.place_of(op.name.text())) {
                op.cache.set_place(place);
                return form(op, store_in_dict);
            }
            let Some(slot) = FieldSlot::of(attribute).filter(|_| attribute.store != Store::Slow) else {
                return form(op, store);
            };
            op.cache.set_slot(slot);
            choose!(B = op.object.source(), [KEEP; ANY], by_source!(C = op.value, form(op, store_field::<B, C>)))
        });
    }
    store(at, run)
}

/// For one class, whose slot is in the inline cache.
fn store_field<const B: u8, const C: u8>(at: At<'_, StoreAttr<B, C>>, run: Run<'_>) -> Halt {
    let slot = at.cache.slot();
    set(at, run, slot)
}

/// For instances whose attributes are in a real dictionary.
fn store_in_dict(at: At<'_, StoreAttr>, mut run: Run<'_>) -> Halt {
    if known(&run, run.read(&at.object), at.name.raw()).is_some_and(|attribute| attribute.is_set_in_instance())
        && let Some(old) = run.try_set_entry(&at.object, (at.cache.place(), &at.name), &at.value)
    {
        let object = run.spend(&at.object);
        return at.next_dropping(run, [old.into(), object]);
    }
    specialise_store(at, run)
}

/// For any class, through the thread's cache.
#[inline(never)]
fn store(at: At<'_, StoreAttr>, run: Run<'_>) -> Halt {
    let attribute = known(&run, run.read(&at.object), at.name.raw()).filter(|attribute| attribute.store != Store::Slow);
    match attribute.and_then(FieldSlot::of) {
        Some(slot) => set(at, run, slot),
        None => store_by_protocol(at, run),
    }
}

#[inline(always)]
fn set<const B: u8, const C: u8>(at: At<'_, StoreAttr<B, C>>, mut run: Run<'_>, slot: FieldSlot) -> Halt {
    let Some(old) = run.try_set_field(&at.object, slot, &at.value) else {
        return store_under_lock(at.any(), run, slot);
    };
    let object = run.spend(&at.object);
    at.next_dropping(run, [old, object])
}

#[inline(never)]
fn store_under_lock(at: At<'_, StoreAttr>, mut run: Run<'_>, slot: FieldSlot) -> Halt {
    if !run.read(&at.object).class().is_some_and(|class| slot.is_for(class)) {
        // The limit on specialisations ends this cycle, even if another thread keeps changing the class.
        return if at.can_specialise() { specialise_store(at, run) } else { store_by_protocol(at, run) };
    }
    let Some(old) = replace_field(&at, run.reborrow(), slot) else { return store_by_protocol(at, run) };
    let object = run.spend(&at.object);
    at.next_dropping(run, [old, object])
}

#[inline(never)]
fn replace_field(op: &StoreAttr, mut context: Context<'_>, slot: FieldSlot) -> Option<Owned> {
    context.set_field(&op.object, slot, &op.value)
}

#[inline(never)]
fn store_by_protocol(at: At<'_, StoreAttr>, mut run: Run<'_>) -> Halt {
    let op = &*at;
    let result =
        run.operate(op, move |[object, value], t| object.set_attr(op.name.value().as_attribute_name()?, value, t));
    at.conclude_or_miss(run, result)
}
