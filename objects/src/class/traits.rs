//! Works out which of the protocols' special cases hold for a class.

use super::flags::traits;
use crate::native::Builtin;
use crate::prelude::*;

pub(super) fn traits_of(class: &Type) -> u32 {
    let find = |name: Name| (name, class.find_in_mro(|class| class.own_attribute(name)));
    let has = |name: Name| find(name).1.is_some();
    let is_of = |(name, found): &(Name, Option<Value>), owner: &Type| {
        found.as_ref().and_then(Value::downcast::<Builtin>).is_some_and(|found| found.is_member(owner, name))
    };
    let (object, exception, tuple) = (Object::class(), BaseException::class(), Tuple::class());
    let is_objects = |name: Name| is_of(&find(name), object);
    let holds = |payload: &Ref<Type>| class.payload_class().is(payload);
    let [get, new, init, equals, hash] =
        [name!("__getattribute__"), name!("__new__"), name!("__init__"), name!("__eq__"), name!("__hash__")].map(find);
    let (is_module_get, is_class_get) =
        (holds(Module::class()) && is_of(&get, Module::class()), holds(Type::class()) && is_of(&get, Type::class()));
    let has_identity_equality = is_of(&equals, object) && is_objects(name!("__ne__"));
    let comparable = [Int::class(), Float::class(), Str::class(), tuple, List::class(), Dict::class()];
    let is_comparable = || comparable.iter().any(|base| class.is_subclass_of(base));
    [
        (traits::PLAIN_GET, is_of(&get, object)),
        (traits::MODULE_GET, is_module_get),
        (traits::CLASS_GET, is_class_get),
        (traits::PLAIN_SET, is_objects(name!("__setattr__")) && is_objects(name!("__delattr__"))),
        (traits::IDENTITY_EQUALITY, has_identity_equality),
        (traits::SOLITARY, has_identity_equality && !is_comparable()),
        (traits::PLAIN_EXCEPTION, holds(exception) && is_of(&new, exception) && is_of(&init, exception)),
        (traits::TUPLE_KEY, holds(tuple) && is_of(&equals, tuple) && is_of(&hash, tuple)),
        (traits::PLAIN_NEW, holds(object) && is_of(&new, object)),
        (traits::CLASS_CALL, holds(Type::class()) && is_of(&find(name!("__call__")), Type::class())),
        (traits::PLAIN_INIT, is_of(&init, object)),
        (traits::TRUE_CLASS, (is_of(&get, object) || is_module_get || is_class_get) && is_objects(name!("__class__"))),
        (traits::IDENTITY_HASH, is_of(&hash, object)),
        (traits::ALWAYS_TRUE, !has(name!("__bool__")) && !has(name!("__len__"))),
        (traits::HAS_GETATTR, has(name!("__getattr__"))),
        (traits::HAS_GET, has(name!("__get__"))),
        (traits::HAS_SET, has(name!("__set__")) || has(name!("__delete__"))),
    ]
    .iter()
    .fold(0, |all, &(bit, holds)| if holds { all | bit } else { all })
}
