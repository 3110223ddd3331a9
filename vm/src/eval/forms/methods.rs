//! Loading a method to call it. An operation that meets one class caches that class's version and its function.

use pyweft_objects::builtins::Super;
use pyweft_objects::class::{Binding, Load};

use super::attributes::{choose_namespace, deliver, known, load_otherwise};
use super::prelude::*;

#[inline(never)]
pub fn specialise_load(at: At<'_, LoadAttr>, mut run: Run<'_>) -> Halt {
    let op = &*at;
    if known(&run, run.read(&op.object), op.name.raw()).is_none() {
        return load_from_inline(at, run);
    }
    let fallback = by_source!(B = op.object, form(op, load::<B>));
    at.specialise(fallback, || choose_load(op, run.reborrow()).unwrap_or(fallback));
    at.run_as(fallback, run)
}

#[inline(never)]
fn choose_load(op: &LoadAttr, context: Context<'_>) -> Option<Form<LoadAttr>> {
    let object = context.read(&op.object);
    let attribute = known(&context, object, op.name.raw())?;
    if attribute.load == Load::Method && !object.has_dict() && context.cache_method(op, attribute) {
        return Some(by_source!(B = op.object, form(op, load_cached::<B>)));
    }
    if attribute.load == Load::Method && object.has_dict() {
        return Some(form(op, load_past_dict));
    }
    choose_namespace(op, object, attribute.load)
}

/// For one class, through the inline cache.
fn load_cached<const B: u8>(at: At<'_, LoadAttr<B, YES>>, run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    let Some(function) = run.cached_method(&at, object).filter(|it| !it.is_empty() && !object.has_dict()) else {
        return specialise_load(at.any(), run);
    };
    let function = run.try_own(function);
    deliver_method(at, run, function)
}

/// For any class, through the thread's cache.
fn load<const B: u8>(at: At<'_, LoadAttr<B, YES>>, run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    let Some(attribute) = known(&run, object, at.name.raw()) else { return load_from_inline(at.any(), run) };
    if attribute.load != Load::Method || object.has_dict() {
        return load_callable(at.any(), run);
    }
    let function = run.try_own(attribute.value());
    deliver_method(at, run, function)
}

/// For an instance whose attributes are in a real dictionary, which must not have the name.
fn load_past_dict(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    let Some(attribute) = known(&run, object, at.name.raw()).filter(|attribute| attribute.load == Load::Method) else {
        return specialise_load(at, run);
    };
    if object.has_dict() && !object.dict().is_some_and(|dict| dict.surely_lacks(at.name.text())) {
        return load_otherwise(at, run);
    }
    let function = run.try_own(attribute.value());
    deliver_method(at, run, function)
}

/// A method of the class that comes next in the order of the receiver's class, which is not a class itself.
pub fn load_super(at: At<'_, LoadSuper>, mut run: Run<'_>) -> Halt {
    let inputs = at.inputs.span();
    let [maker, class, receiver] = [0, 1, 2].map(|index| inputs.at(index));
    let is_plain =
        run.read(&maker).raw() == Super::class().as_value().raw() && run.read(&receiver).holding::<Type>().is_none();
    let next = run.read(&receiver).class().filter(|_| is_plain).and_then(|own| run.class_after(own, run.read(&class)));
    let attribute = next.and_then(|next| run.known(next, at.name.raw())).filter(|it| it.binding == Binding::Method);
    let Some(function) = attribute.and_then(|attribute| run.try_own(attribute.value())) else { return at.miss(run) };
    std::mem::forget(run.spend(&maker));
    let receiver = run.spend(&receiver);
    let class = run.replace_receiver(&at.to, receiver);
    at.produce_dropping(run, function, [class, Owned::EMPTY])
}

/// An attribute that is called, but is no method.
#[inline(never)]
fn load_callable(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let value = run.peek_attribute(run.read(&at.object), &at.name).map_or(Peek::EMPTY, |(_, value)| value);
    if value.is_empty() {
        return load_otherwise(at, run);
    }
    let value = run.try_own(value);
    deliver(at, run, value)
}

/// A special method is looked for only in the class.
pub fn load_special(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let attribute = known(&run, run.read(&at.object), at.name.raw()).filter(|it| it.binding == Binding::Method);
    let function = attribute.and_then(|attribute| run.try_own(attribute.value()));
    deliver_method(at, run, function)
}

/// A method of a number or another inline value, whose class never changes.
#[inline(never)]
fn load_from_inline(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let object = Some(run.read(&at.object).raw()).filter(|object| !object.is_empty() && !object.is_object());
    let attribute = object.and_then(|object| run.known(object.immediate_class(), at.name.raw()));
    let function = attribute.filter(|it| it.load == Load::Method).and_then(|attribute| run.try_own(attribute.value()));
    deliver_method(at, run, function)
}

/// Ends the load of a method with its function, and with the object as the receiver. It misses if there is no function.
#[inline(always)]
pub fn deliver_method<const B: u8, const M: u8>(
    at: At<'_, LoadAttr<B, M>>,
    mut run: Run<'_>,
    function: Option<Owned>,
) -> Halt {
    let Some(function) = function else { return at.miss(run) };
    let Some(receiver) = run.try_take(&at.object) else {
        run.disown(function);
        return at.miss(run);
    };
    let old = run.replace_receiver(&at.to, receiver);
    if old.is_object() {
        std::hint::cold_path();
        return at.produce_dropping(run, function, [old, Owned::EMPTY]);
    }
    drop(old);
    at.produce_only(run, function)
}
