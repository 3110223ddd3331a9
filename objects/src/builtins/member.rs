//! The descriptors that `__slots__` makes.

use crate::prelude::*;

/// An attribute that lives in a slot of the instance.
#[derive(Trace)]
#[class(name = "member_descriptor")]
pub struct MemberDescriptor {
    pub owner: Ref<Type>,
    pub name: Ref<Str>,
    pub index: usize,
}

impl MemberDescriptor {
    /// Where instances of `class` keep this member, if they do.
    pub fn index_in(&self, class: &Type) -> Option<usize> {
        (class.is_subclass_of(&self.owner) && self.index < class.member_count()).then_some(self.index)
    }
}
