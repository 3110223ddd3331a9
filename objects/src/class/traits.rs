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
    [
        (traits::PLAIN_GET, is_of(&get, object)),
        (traits::MODULE_GET, holds(Module::class()) && is_of(&get, Module::class())),
        (traits::CLASS_GET, holds(Type::class()) && is_of(&get, Type::class())),
        (traits::PLAIN_SET, is_objects(name!("__setattr__")) && is_objects(name!("__delattr__"))),
        (traits::IDENTITY_EQUALITY, is_of(&equals, object) && is_objects(name!("__ne__"))),
        (traits::PLAIN_EXCEPTION, holds(exception) && is_of(&new, exception) && is_of(&init, exception)),
        (traits::TUPLE_KEY, holds(tuple) && is_of(&equals, tuple) && is_of(&hash, tuple)),
        (traits::PLAIN_NEW, holds(object) && is_of(&new, object)),
        (traits::CLASS_CALL, holds(Type::class()) && is_of(&find(name!("__call__")), Type::class())),
        (traits::PLAIN_INIT, is_of(&init, object)),
        (traits::TRUE_CLASS, is_of(&get, object) && is_objects(name!("__class__"))),
        (traits::IDENTITY_HASH, is_of(&hash, object)),
        (traits::ALWAYS_TRUE, !has(name!("__bool__")) && !has(name!("__len__"))),
        (traits::HAS_GETATTR, has(name!("__getattr__"))),
        (traits::HAS_GET, has(name!("__get__"))),
        (traits::HAS_SET, has(name!("__set__")) || has(name!("__delete__"))),
    ]
    .iter()
    .fold(0, |all, &(bit, holds)| if holds { all | bit } else { all })
}
