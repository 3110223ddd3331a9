//! Notes how attributes are found.

use pyweft_objects::Fields;
use pyweft_objects::builtins::{ClassMethod, Property, StaticMethod, Super, TupleField};
use pyweft_objects::class::{self, Attribute, Load, Store, flags};
use pyweft_objects::prelude::*;
use pyweft_profile::{Access, Binding, Case, ClassGuard, Site};

use super::calls::python_call;
use super::record::{entry_in, known, shape_of_peeked};
use crate::machine::compiled::{address_of_class, has_plain_attribute, has_plain_method};

/// The guard for instances of this version of the class.
///
/// Compiled code counts on a class being in its own method resolution order, so that only a collection can free it.
pub(super) fn guard(class: &Ref<Type>, version: u64) -> Option<ClassGuard> {
    let address = address_of_class(class);
    if !class.is_heap_class() {
        return Some(ClassGuard { address, version: 0 });
    }
    let is_in_cycle = class.mro()?.items().first()?.is(class);
    (is_in_cycle && version != 0 && class.version() == version).then_some(ClassGuard { address, version })
}

/// The guard for the class's present version, if `holds` for that.
pub(super) fn guard_if(class: &Ref<Type>, holds: impl FnOnce(&Type) -> bool) -> Option<ClassGuard> {
    let version = class.version();
    holds(class).then(|| guard(class, version))?
}

fn field(object: &Value, class: &Type, attribute: &Attribute) -> Option<Access> {
    let slot_count = Fields::of(object)?.slot_count().min(class.used_slot_count()).try_into().ok()?;
    Some(Access::Field { index: attribute.field, is_member: attribute.store == Store::Member, slot_count })
}

/// How a class's attribute is bound, if a guard can keep that true.
fn binding_of(attribute: &Attribute, value: &Value, is_called: bool) -> Option<Binding> {
    match attribute.binding {
        class::Binding::Plain => Some(Binding::Plain),
        class::Binding::Method => Some(Binding::Method),
        class::Binding::Unknown if value.class().is_heap_class() => {
            guard_if(&value.class(), Type::is_known_to_make_no_descriptors).map(Binding::Instance)
        }
        _ if value.is_exactly::<StaticMethod>() => Some(Binding::Static),
        _ if value.is_exactly::<ClassMethod>() && is_called => Some(Binding::Class),
        _ => None,
    }
}

fn load_case(object: &Value, name: &Ref<Str>, is_called: bool, t: &mut Thread) -> Option<Case> {
    let class = Some(object.class()).filter(|_| object.raw().is_object())?;
    let (attribute, value) = class.describe_version(name, t);
    let access = match attribute.load {
        _ if name.is(name!("__class__")) && class.is_known_to_be_reported_truly() && !is_called => Access::Class,
        Load::Field if Fields::of(object)?.peek(attribute.field.into()).is_empty() => return None,
        Load::Field => field(object, &class, &attribute)?,
        Load::Module => Access::OfModule(entry_in(&object.exact::<Module>()?.dict, name, t)?),
        Load::Class => {
            let own = object.downcast::<Type>()?;
            let (attribute, value) = own.describe_version(name, t);
            let binding = binding_of(&attribute, value.as_ref()?, is_called)?;
            guard(own, attribute.version).filter(|_| attribute.version != 0)?;
            let binding = if binding == Binding::Method { Binding::Plain } else { binding };
            Access::OfClass { version: attribute.version, value: known(&value?), binding }
        }
        Load::Descriptor if is_called => return None,
        Load::Descriptor => through_descriptor(object, &value?)?,
        _ if !attribute.has_plain_get() || object.has_moved_attributes() || attribute.has_field() => return None,
        _ => {
            let binding =
                binding_of(&attribute, value.as_ref()?, is_called).filter(|it| is_called || *it != Binding::Method)?;
            Access::Inherited { value: known(&value?), binding, may_have_dict: class.has_flag(flags::DICT) }
        }
    };
    Some(Case::Attribute(guard(&class, attribute.version)?, access))
}

fn through_descriptor(object: &Value, descriptor: &Value) -> Option<Access> {
    if let Some(property) = descriptor.exact::<Property>() {
        let getter = python_call(&property.getter.get()?, 1, &[])?;
        return Some(Access::Property { descriptor: known(descriptor), getter });
    }
    let tuple = object.downcast::<Tuple>()?;
    let item = descriptor.exact::<TupleField>()?.of(tuple)?;
    Some(Access::Item(u16::try_from(tuple.items().element_offset(item)?).ok()?.into()))
}

/// `is_called` is for the load of a method.
pub(super) fn note_load(object: &Value, name: &Ref<Str>, is_called: bool, site: &mut Site, t: &mut Thread) {
    if site.is_megamorphic || !load_case(object, name, is_called, t).is_some_and(|case| site.note_case(case)) {
        site.note_plain(if is_called {
            has_plain_method(object, name, t)
        } else {
            has_plain_attribute(object, name, t)
        });
    }
}

pub(super) fn note_store(object: &Value, name: &Ref<Str>, site: &mut Site, t: &mut Thread) {
    let class = object.class();
    let attribute = class.describe_version(name, t).0;
    let (index, is_member) = (attribute.field.into(), attribute.store == Store::Member);
    let Some(fields) = Fields::of(object).filter(|it| attribute.store != Store::Slow && it.can_set(index, is_member))
    else {
        let has_local_dict =
            object.has_moved_attributes() && object.existing_dict().is_some_and(|dict| !dict.is_shared());
        return site.note_plain(attribute.is_set_in_instance() && has_local_dict);
    };
    site.note_result(shape_of_peeked(fields.peek(index)));
    site.note_shared(object.is_shared());
    let case = guard(&class, attribute.version).zip(field(object, &class, &attribute));
    if !case.is_some_and(|(class, access)| site.note_case(Case::Attribute(class, access))) {
        site.note_plain(true);
    }
}

/// A method that is looked for only in the class, and its guard.
fn method_in_class(object: &Value, name: &Ref<Str>, t: &mut Thread) -> Option<(ClassGuard, Value)> {
    let class = Some(object.class()).filter(|_| object.raw().is_object())?;
    let (attribute, function) = class.describe_version(name, t);
    guard(&class, attribute.version).zip(function).filter(|_| attribute.binding == class::Binding::Method)
}

pub(super) fn special_method(object: &Value, name: &Ref<Str>, t: &mut Thread) -> Option<Case> {
    let (class, function) = method_in_class(object, name, t)?;
    Some(Case::Attribute(
        class,
        Access::Inherited { value: known(&function), binding: Binding::Method, may_have_dict: false },
    ))
}

/// The call of a special method that is written in Python, with `count` arguments in all.
pub(super) fn special_call(object: &Value, name: &Ref<Str>, count: usize, t: &mut Thread) -> Option<Case> {
    let (class, function) = method_in_class(object, name, t)?;
    Some(Case::Attribute(
        class,
        Access::Special { function: known(&function), call: python_call(&function, count, &[])? },
    ))
}

/// The call of the left operand's method for a binary operator, if that is written in Python and goes first.
pub(super) fn operator_call(
    operator: Operator,
    [left, right]: [&Value; 2],
    is_in_place: bool,
    t: &mut Thread,
) -> Option<Case> {
    let (class, other_class) = (left.class(), right.class());
    let (version, other_version) = (class.is_heap_class().then(|| class.version())?, other_class.version());
    let (_, function) = method_in_class(left, left.leading_method(operator, right, is_in_place, t)?, t)?;
    let right = if right.raw().is_object() { Some(guard(&other_class, other_version)?) } else { None };
    let call = python_call(&function, 2, &[])?;
    Some(Case::Attribute(guard(&class, version)?, Access::Operator { function: known(&function), call, right }))
}

pub(super) fn method_of_super([maker, after, receiver]: [Value; 3], name: &Ref<Str>, t: &mut Thread) -> Option<Case> {
    let class = Some(receiver.class()).filter(|class| class.is_heap_class())?;
    let version = class.version();
    (maker.is(Super::class()) && !receiver.is_a::<Type>()).then_some(())?;
    let (attribute, function) = class.continuation_after(&after)?.describe_version(name, t);
    let function = known(&function.filter(|_| attribute.binding == class::Binding::Method)?);
    Some(Case::Attribute(guard(&class, version)?, Access::Super { after: after.raw().to_word(), function }))
}
