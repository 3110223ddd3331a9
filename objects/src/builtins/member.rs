//! What the descriptors that `__slots__` makes refer to.

use super::descriptor::misapplied;
use crate::native::{Builtin, Kind};
use crate::prelude::*;

/// An attribute that lives in a slot of the instance. Its descriptor is a [`Builtin`] that holds this.
#[derive(Trace)]
#[class(name = "member")]
pub struct Member {
    pub owner: Ref<Type>,
    pub name: Ref<Str>,
    pub index: usize,
}

impl Builtin {
    #[inline]
    pub fn member(&self) -> Option<&Member> {
        self.receiver.as_ref().filter(|_| self.kind() == Kind::Member)?.exact::<Member>().map(|member| &**member)
    }
}

impl Member {
    /// What `descriptor` refers to, if `__slots__` made it.
    #[inline]
    pub fn behind(descriptor: &Value) -> Option<&Member> {
        descriptor.downcast::<Builtin>()?.member()
    }

    /// Where instances of `class` keep this member, if they do.
    pub fn index_in(&self, class: &Type) -> Option<usize> {
        (class.is_subclass_of(&self.owner) && self.index < class.member_count()).then_some(self.index)
    }

    fn place_in(&self, instance: &Value) -> PyResult<usize> {
        self.index_in(instance.class_data()).ok_or_else(|| misapplied(&self.name, &self.owner, instance))
    }

    pub(crate) fn read(&self, instance: &Value) -> PyResult<Value> {
        instance.member(self.place_in(instance)?).ok_or_else(|| {
            let message = format!("'{}' object has no attribute '{}'", instance.class().dotted_name(), self.name);
            exceptions::missing_attribute(instance, &self.name, message)
        })
    }

    /// Without a value, deletes.
    pub(crate) fn write(&self, instance: &Value, value: Option<&Value>, t: &Thread) -> PyResult<()> {
        match instance.set_member(self.place_in(instance)?, value.cloned(), t) {
            None if value.is_none() => Err(attribute_error(self.name.to_string())),
            _ => Ok(()),
        }
    }
}
