//! Reading attributes.
//!
//! An operation that meets one class keeps that class's version and the attribute's slot in its inline cache.
//! One that meets many asks the thread's cache.

use pyweft_objects::builtins::{ClassMethod, Property, StaticMethod, TupleField};
use pyweft_objects::class::{Binding, Load};
use pyweft_objects::native::{Builtin, Kind, NativeFn};

use super::methods::{self, deliver_method};
use super::prelude::*;
use crate::general;
use crate::machine::{FieldSlot, Known};

/// What the thread's cache says about `name` in the class of `object`, unless that is inline.
#[inline(always)]
pub fn known<'a>(context: &'a Context<'_>, object: Borrow<'_>, name: Raw) -> Option<Known<'a>> {
    context.known(object.class()?, name)
}

#[inline(never)]
pub fn specialise_load(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let (op, object) = (&*at, run.read(&at.object));
    let Some((attribute, value)) = run.peek_attribute(object, &op.name) else { return at.miss(run) };
    let fallback = by_source!(B = op.object, form(op, load::<B>));
    at.specialise(fallback, || match FieldSlot::of(attribute) {
        Some(slot) if attribute.load == Load::Field && !value.is_empty() => {
            op.cache.set_slot(slot);
            by_source!(B = op.object, form(op, load_field::<B>))
        }
        _ if attribute.yields_to_instance() && object.dict().is_some_and(|dict| cache_place(op, dict)) => {
            form(op, load_from_dict)
        }
        _ if op.name.raw() == name!("__class__").as_value().raw() => form(op, load_class),
        _ if attribute.load == Load::Descriptor => form(op, load_through_descriptor),
        _ => choose_namespace(op, object, attribute.load).unwrap_or(fallback),
    });
    at.run_as(fallback, run)
}

/// Deoptimises either kind of load, so that it is specialised anew.
#[inline(always)]
fn respecialise(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    if at.to.is_method() { methods::specialise_load(at, run) } else { specialise_load(at, run) }
}

/// For one class, whose slot is in the inline cache.
fn load_field<const B: u8>(at: At<'_, LoadAttr<B>>, run: Run<'_>) -> Halt {
    let value = run.read(&at.object).field(at.cache.slot());
    if value.is_empty() {
        return specialise_load(at.any(), run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

/// For any class, through the thread's cache.
fn load<const B: u8>(at: At<'_, LoadAttr<B>>, run: Run<'_>) -> Halt {
    let value = run.peek_attribute(run.read(&at.object), &at.name).map_or(Peek::EMPTY, |(_, value)| value);
    if value.is_empty() {
        return load_otherwise(at.any(), run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

/// `object.__class__`
fn load_class(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let class = run.read(&at.object).class().filter(|class| class.is_known_to_be_reported_truly());
    match class.and_then(|class| run.try_own(run.borrow(class.as_object().as_value()))) {
        Some(class) => at.produce(run, class),
        None => load_otherwise(at, run),
    }
}

/// For a property, or another data descriptor.
fn load_through_descriptor(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    match known(&run, object, at.name.raw()).filter(|attribute| attribute.load == Load::Descriptor) {
        Some(attribute) => Getter::of(&run, attribute.value(), object).run(at, run),
        None => specialise_load(at, run),
    }
}

/// As the general form, for a plain attribute.
#[inline(never)]
fn load_by_protocol(at: At<'_, LoadAttr>, mut run: Run<'_>) -> Halt {
    let Some(object) = (!at.to.is_method()).then(|| run.take(&at.object)).flatten() else { return at.miss(run) };
    at.execute(run, move |op, frame, t| {
        general::load_attribute(frame, op.to.register(), object, op.name.value().as_attribute_name()?, t)
    })
}

#[inline(always)]
fn cache_place(op: &LoadAttr, dict: &Dict) -> bool {
    dict.place_of(op.name.text()).map(|place| op.cache.set_place(place)).is_some()
}

/// For instances whose attributes are in a real dictionary, where those of one class tend to have the same places.
fn load_from_dict(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    let dict = object.dict().filter(|_| known(&run, object, at.name.raw()).is_some_and(|it| it.yields_to_instance()));
    let value = dict.map_or(Peek::EMPTY, |dict| run.peek_entry(dict, at.cache.place(), &at.name));
    if value.is_empty() {
        return specialise_load(at, run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

/// The form for either kind of load, if `object` is a class or a module.
#[inline(always)]
pub fn choose_namespace(op: &LoadAttr, object: Borrow<'_>, load: Load) -> Option<Form<LoadAttr>> {
    if load == Load::Class {
        return Some(form(op, if object.exact::<Type>().is_some() { load_from_plain_class } else { load_from_class }));
    }
    let module = object.exact::<Module>().filter(|_| load == Load::Module)?;
    cache_place(op, &module.dict).then(|| choose!(B = op.object.source(), [TAKE; ANY], form(op, load_from_module::<B>)))
}

/// The class of modules never changes, and does not have this name, so only the module's dictionary matters.
fn load_from_module<const B: u8>(at: At<'_, LoadAttr<B>>, run: Run<'_>) -> Halt {
    let module = run.read(&at.object).exact::<Module>();
    let value = module.map_or(Peek::EMPTY, |module| run.peek_entry(&module.dict, at.cache.place(), &at.name));
    if value.is_empty() {
        return respecialise(at.any(), run);
    }
    let value = run.try_own(value);
    deliver(at, run, value)
}

/// Ends either kind of load with an attribute that needs no receiver. It misses if there is none.
#[inline(always)]
pub fn deliver<const B: u8>(at: At<'_, LoadAttr<B>>, mut run: Run<'_>, value: Option<Owned>) -> Halt {
    let Some(value) = value else { return at.miss(run) };
    let (object, receiver) = (run.spend(&at.object), run.replace_receiver(&at.to, Owned::EMPTY));
    if receiver.is_object() {
        std::hint::cold_path();
        return at.produce_dropping(run, value, [object, receiver]);
    }
    drop(receiver);
    at.produce_dropping(run, value, [object, Owned::EMPTY])
}

/// Either kind of load, from a property, a dictionary, a class or a module.
#[inline(never)]
pub fn load_otherwise(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let (object, is_method) = (run.read(&at.object), at.to.is_method());
    let Some(attribute) = known(&run, object, at.name.raw()) else { return at.miss(run) };
    let is_decorated = attribute.binding == Binding::Descriptor && attribute.yields_to_instance();
    match attribute.load {
        Load::Descriptor if !is_method => {
            let getter = Getter::of(&run, attribute.value(), object);
            getter.run(at, run)
        }
        Load::Class => load_from_class(at, run),
        Load::Method if !is_method && !object.has_dict() => match attribute.value().to_owned() {
            Some(function) => load_bound(at, run, function),
            None => at.miss(run),
        },
        Load::Slow if is_decorated && !object.has_dict() => load_decorated(at, run),
        load => {
            let dict = match load {
                Load::Module => object.exact::<Module>().map(|module| &*module.dict),
                _ => object.dict().filter(|_| attribute.yields_to_instance()),
            };
            let Some(own) = dict.and_then(|dict| run.peek_plainly(dict, run.name(&at.name))) else {
                return load_by_protocol(at, run);
            };
            if own.is_empty() && load == Load::Method && is_method {
                let function = run.try_own(attribute.value());
                return deliver_method(at, run, function);
            }
            let value = run.try_own(if own.is_empty() && load == Load::Plain { attribute.value().into() } else { own });
            deliver(at, run, value)
        }
    }
}

#[inline(never)]
fn load_bound(at: At<'_, LoadAttr>, mut run: Run<'_>, function: Value) -> Halt {
    let result = run.operate(&*at, move |[object], t| function.bind(Some(&object), object.class().as_value(), t));
    at.finish_or_miss(run, result)
}

/// `type` never changes, and has no data descriptor of this name, so only the class's own attribute matters.
fn load_from_plain_class(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    match run.read(&at.object).exact::<Type>().and_then(|class| run.known(class, at.name.raw())) {
        Some(attribute) if matches!(attribute.binding, Binding::Plain | Binding::Method) => {
            let value = run.try_own(attribute.value());
            deliver(at, run, value)
        }
        _ => load_from_class(at, run),
    }
}

#[inline(never)]
fn load_from_class(at: At<'_, LoadAttr>, run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    if known(&run, object, at.name.raw()).is_none_or(|attribute| attribute.load != Load::Class) {
        return respecialise(at, run);
    }
    let Some(found) = object.holding::<Type>().and_then(|class| run.known(class, at.name.raw())) else {
        return at.miss(run);
    };
    let value = match found.value() {
        value if found.needs_no_binding() => value.into(),
        value if let Some(method) = value.exact::<StaticMethod>() => run.peek_slot(&method.function),
        value if let Some(method) = value.exact::<ClassMethod>().filter(|_| at.to.is_method()) => {
            let function = run.try_own(run.peek_slot(&method.function));
            return deliver_method(at, run, function);
        }
        _ => return load_by_protocol(at, run),
    };
    let value = run.try_own(value);
    deliver(at, run, value)
}

/// A static method or a class method, read through an instance.
#[inline(never)]
fn load_decorated(at: At<'_, LoadAttr>, mut run: Run<'_>) -> Halt {
    let object = run.read(&at.object);
    let descriptor = known(&run, object, at.name.raw()).map_or(Borrow::EMPTY, Known::value);
    if let Some(method) = descriptor.exact::<ClassMethod>().filter(|_| at.to.is_method()) {
        let Some(function) = method.function.get() else { return at.miss(run) };
        let class = object.class().map(|class| class.as_object().to_value());
        let object = run.spend(&at.object);
        let receiver = run.replace_receiver(&at.to, class);
        return at.produce_dropping(run, function, [receiver, object]);
    }
    let value = descriptor.exact::<StaticMethod>().and_then(|method| run.try_own(run.peek_slot(&method.function)));
    deliver(at, run, value)
}

/// How a data descriptor gives its attribute. It borrows nothing, so the form can end with it.
enum Getter {
    Property(Owned),
    Native(NativeFn),
    Item(Owned),
    Other,
}

impl Getter {
    #[inline(always)]
    fn of(context: &Context<'_>, descriptor: Borrow<'_>, object: Borrow<'_>) -> Getter {
        if let Some(property) = descriptor.exact::<Property>() {
            return context.try_own(context.peek_slot(&property.getter)).map_or(Getter::Other, Getter::Property);
        }
        if let Some(native) = descriptor.holding::<Builtin>().filter(|native| native.kind() == Kind::Getter) {
            return Getter::Native(native.definition.call);
        }
        let item = descriptor.exact::<TupleField>().and_then(|field| field.of(object.value()?.downcast::<Tuple>()?));
        item.and_then(|item| context.try_own(context.borrow(item))).map_or(Getter::Other, Getter::Item)
    }

    #[inline(always)]
    fn run(self, at: At<'_, LoadAttr>, mut run: Run<'_>) -> Halt {
        match self {
            Getter::Property(getter) => at.enter_with_inputs::<1>(run, getter),
            Getter::Native(getter) => {
                let result = run.operate(&*at, move |object: [Value; 1], t| {
                    t.check_stack(" while getting an attribute")?;
                    getter(&object, &[], t)
                });
                at.finish_or_miss(run, result)
            }
            Getter::Item(item) => at.produce(run, item),
            Getter::Other => load_by_protocol(at, run),
        }
    }
}
