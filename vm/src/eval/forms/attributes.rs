//! Reading attributes. `fixed` is the name.
//!
//! A site that meets one class keeps that class's version and the attribute's slot in `data`. Others ask the thread's cache.

use pyweft_objects::Fields;
use pyweft_objects::builtins::{ClassMethod, Property, StaticMethod, TupleField};
use pyweft_objects::class::{Attribute, Binding, Load, Store};
use pyweft_objects::native::{Builtin, Kind};

use super::calls;
use super::containers::peek_item;
use super::methods::{self, deliver_method};
use super::prelude::*;

const VERSION_SHIFT: u32 = 9;
pub const IS_MEMBER: u64 = 1 << 8;
/// Marks `data` as a place in a dictionary, and keeps it from matching a version.
const IN_DICT: u64 = 1 << (Type::VERSION_BITS + VERSION_SHIFT);

/// What the thread knows of the instruction's name in the class of `object`, which is not inline.
#[inline(always)]
pub fn known(at: Site, object: Input, t: &Thread) -> Option<Attribute> {
    t.cached_attribute(object.class()?, at.fixed()).copied()
}

/// The object's slots and `data`, if that describes the object's class.
#[inline(always)]
pub fn remembered<'a>(at: Site, object: Input) -> Option<(Fields<'a>, u64)> {
    let data = at.op().data();
    // SAFETY: `remember` puts a version there only for a class that has given the name a field.
    (object.class()?.version() == data >> VERSION_SHIFT).then(|| (unsafe { Fields::of_plain(object.raw) }, data))
}

#[inline(always)]
pub fn remember(op: &Op, attribute: &Attribute) {
    let member = if attribute.store == Store::Member { IS_MEMBER } else { 0 };
    op.set_data(attribute.version << VERSION_SHIFT | member | u64::from(attribute.field));
}

/// The attribute, uncounted, if it is in a slot or is the class's plain value. Otherwise empty.
#[inline(always)]
pub fn peek(object: Input, attribute: &Attribute) -> Peeked {
    match attribute.load {
        // SAFETY: the class has given the name a field.
        Load::Field => unsafe { Fields::of_plain(object.raw) }.peek(attribute.field.into()),
        Load::Plain if !object.value().is_some_and(Value::has_moved_attributes) => attribute.value.into(),
        _ => Peeked::EMPTY,
    }
}

#[inline(never)]
pub fn learn_to_load(at: Site, run: Run<'_>) -> Halt {
    let (op, object) = (at.op(), at.b(ANY));
    let Some(attribute) = known(at, object, run.t) else { return run.miss(at) };
    let fallback = by_source!(B = op.b_source(), load::<B>);
    op.specialize(fallback, || match attribute.load {
        Load::Field if !peek(object, &attribute).is_empty() => {
            remember(op, &attribute);
            by_source!(B = op.b_source(), load_field::<B>)
        }
        _ if attribute.yields_to_instance() && remember_own_place(at, object) => load_from_dict,
        _ => learn_namespace(at, object, attribute.load).unwrap_or(fallback),
    });
    fallback(at, run)
}

fn load_field<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(B);
    if let Some((fields, data)) = remembered(at, object)
        && let value = fields.peek(usize::from(data as u8))
        && !value.is_empty()
    {
        return run.produce_copy(at, value, Some(object));
    }
    learn_to_load(at, run)
}

fn load<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(B);
    match known(at, object, run.t).map_or(Peeked::EMPTY, |attribute| peek(object, &attribute)) {
        Peeked::EMPTY => load_otherwise(at, run),
        value => run.produce_copy(at, value, Some(object)),
    }
}

/// The instance's real dictionary, if it has one. Use it before anything is dropped.
#[inline(always)]
pub fn own_dict<'a>(object: Input) -> Option<&'a Dict> {
    // SAFETY: the input keeps the object alive, and that its dictionary.
    unsafe { object.value()?.peek_dict().exact_payload() }
}

#[inline(always)]
pub fn remembered_place(at: Site) -> usize {
    (at.op().data() ^ IN_DICT) as usize
}

#[inline(always)]
fn remember_place(at: Site, dict: &Dict) -> bool {
    // SAFETY: it is an interned name.
    dict.place_of(unsafe { at.fixed().payload() }).map(|place| at.op().set_data(IN_DICT | place as u64)).is_some()
}

#[inline(always)]
pub fn remember_own_place(at: Site, object: Input) -> bool {
    own_dict(object).is_some_and(|dict| remember_place(at, dict))
}

/// For instances whose attributes are in a real dictionary, where those of one class tend to have the same places.
fn load_from_dict(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    let dict = own_dict(object).filter(|_| known(at, object, run.t).is_some_and(|it| it.yields_to_instance()));
    match dict.map_or(Peeked::EMPTY, |dict| dict.peek_at(remembered_place(at), at.fixed())) {
        Peeked::EMPTY => learn_to_load(at, run),
        value => run.produce_copy(at, value, Some(object)),
    }
}

#[inline(always)]
pub fn learn_namespace(at: Site, object: Input, load: Load) -> Option<Form> {
    if load == Load::Class {
        return Some(if object.exact::<Type>().is_some() { load_from_plain_class } else { load_from_class });
    }
    let module = object.exact::<Module>().filter(|_| load == Load::Module)?;
    remember_place(at, &module.dict).then(|| choose!(B = at.op().b_source(), [TAKE; ANY], load_from_module::<B>))
}

/// For a name that the class of modules, which never changes, does not have.
fn load_from_module<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let (op, object) = (at.op(), at.b(B));
    let place = remembered_place(at);
    match object.exact::<Module>().map_or(Peeked::EMPTY, |module| module.dict.peek_at(place, at.fixed())) {
        Peeked::EMPTY if op.has(Op::METHOD) => methods::learn(at, run),
        Peeked::EMPTY => learn_to_load(at, run),
        value => deliver(at, run, value, object),
    }
}

/// Gives an uncounted attribute that needs no receiver to either kind of load.
#[inline(always)]
pub fn deliver(at: Site, run: Run<'_>, value: impl Into<Peeked>, object: Input) -> Halt {
    // SAFETY: it has been read from a counted slot.
    let Some(value) = (unsafe { value.into().try_own(run.t) }) else { return run.miss(at) };
    let spent = object.spend();
    let receiver = if at.op().has(Op::METHOD) { at.swap(at.op().a + 1, Raw::EMPTY) } else { Raw::EMPTY };
    if receiver.is_object() {
        std::hint::cold_path();
        return run.produce(at, value, [spent, receiver]);
    }
    run.produce(at, value, [spent])
}

/// Either kind of load, from a property, a dictionary, a class or a module.
#[inline(never)]
pub fn load_otherwise(at: Site, run: Run<'_>) -> Halt {
    let (object, is_method) = (at.b(ANY), at.op().has(Op::METHOD));
    let Some(attribute) = known(at, object, run.t) else { return run.miss(at) };
    if attribute.load == Load::Descriptor && !is_method {
        return load_property(at, run, attribute.value);
    }
    if attribute.load == Load::Class {
        return load_from_class(at, run);
    }
    let is_from_class = !object.value().is_some_and(Value::has_moved_attributes);
    if is_from_class && attribute.load == Load::Method && !is_method {
        return load_bound(at, run, attribute.value);
    }
    if is_from_class
        && attribute.load == Load::Slow
        && attribute.binding == Binding::Descriptor
        && attribute.yields_to_instance()
    {
        return load_decorated(at, run, attribute.value);
    }
    let own = match attribute.load {
        Load::Module => object.exact::<Module>().and_then(|module| peek_item(&module.dict, at.fixed())),
        _ if attribute.yields_to_instance() => own_dict(object).and_then(|dict| peek_item(dict, at.fixed())),
        _ => None,
    };
    match (own, attribute.load) {
        (Some(Peeked::EMPTY), Load::Method) if is_method => deliver_method(at, run, attribute.value, object),
        (Some(Peeked::EMPTY), Load::Plain) => deliver(at, run, attribute.value, object),
        (Some(Peeked::EMPTY) | None, _) => run.miss(at),
        (Some(value), _) => deliver(at, run, value, object),
    }
}

#[inline(never)]
fn load_bound(at: Site, run: Run<'_>, function: Raw) -> Halt {
    let bind = move |[object]: [Value; 1], t: &mut Thread| {
        // SAFETY: the class keeps it alive, and binding a method neither drops nor calls back.
        unsafe { function.borrow() }.bind(Some(&object), object.class().as_value(), t)
    };
    let result = at.operate(|at| [at.b(ANY)], run.t, bind);
    run.finish_or_miss(at, result)
}

/// For a name of which `type`, which never changes, has no data descriptor.
fn load_from_plain_class(at: Site, run: Run<'_>) -> Halt {
    let object = at.b(ANY);
    match object.exact::<Type>().and_then(|class| run.t.cached_attribute(class, at.fixed())) {
        Some(&Attribute { binding: Binding::Plain | Binding::Method, value, .. }) => deliver(at, run, value, object),
        _ => load_from_class(at, run),
    }
}

#[inline(never)]
fn load_from_class(at: Site, run: Run<'_>) -> Halt {
    let (object, is_method) = (at.b(ANY), at.op().has(Op::METHOD));
    if known(at, object, run.t).is_none_or(|attribute| attribute.load != Load::Class) {
        return if is_method { methods::learn(at, run) } else { learn_to_load(at, run) };
    }
    // SAFETY: only a metaclass says `Load::Class`.
    let Some(&found) = run.t.cached_attribute(unsafe { object.raw.payload() }, at.fixed()) else { return run.miss(at) };
    if found.needs_no_binding() {
        return deliver(at, run, found.value, object);
    }
    // SAFETY: the class has the entry's version.
    match unsafe { (found.value.exact_payload::<ClassMethod>(), found.value.exact_payload::<StaticMethod>()) } {
        (Some(method), _) if is_method => deliver_method(at, run, method.function.peek(), object),
        (_, Some(method)) => deliver(at, run, method.function.peek(), object),
        _ => run.miss(at),
    }
}

/// A static method or a class method, read through an instance.
#[inline(never)]
fn load_decorated(at: Site, run: Run<'_>, descriptor: Raw) -> Halt {
    let object = at.b(ANY);
    // SAFETY: the class keeps it alive.
    match unsafe { (descriptor.exact_payload::<ClassMethod>(), descriptor.exact_payload::<StaticMethod>()) } {
        (Some(method), _) if at.op().has(Op::METHOD) => {
            let class = object.class().map(|class| class.as_object().to_value());
            let Some((function, class)) = method.function.get().zip(class) else { return run.miss(at) };
            let spent = object.spend();
            run.produce(at, function.into_raw(), [at.swap(at.op().a + 1, class.into_raw()), spent])
        }
        (_, Some(method)) => deliver(at, run, method.function.peek(), object),
        _ => run.miss(at),
    }
}

#[inline(never)]
fn load_property(at: Site, run: Run<'_>, descriptor: Raw) -> Halt {
    // SAFETY: the class keeps it alive.
    match unsafe { (descriptor.exact_payload::<Property>(), descriptor.own_payload::<Builtin>()) } {
        // SAFETY: the getter has just been loaded from a counted slot.
        (Some(property), _) => calls::call_with_inputs::<1>(at, run, unsafe { property.getter.peek().if_usable() }),
        (_, Some(native)) if native.kind() == Kind::Getter => {
            let getter = native.definition.call;
            let result = at.operate(
                |at| [at.b(ANY)],
                run.t,
                move |object, t| {
                    t.check_stack(" while getting an attribute")?;
                    getter(Args::positional_only(&object), t)
                },
            );
            run.finish_or_miss(at, result)
        }
        _ => load_from_tuple(at, run, descriptor),
    }
}

#[inline(always)]
fn load_from_tuple(at: Site, run: Run<'_>, descriptor: Raw) -> Halt {
    let object = at.b(ANY);
    // SAFETY: the class keeps it alive.
    let field = unsafe { descriptor.exact_payload::<TupleField>() };
    match field.and_then(|field| field.of(object.value()?.downcast::<Tuple>()?)) {
        Some(item) => run.produce_copy(at, item.raw(), Some(object)),
        None => run.miss(at),
    }
}
