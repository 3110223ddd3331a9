//! The descriptors that `__slots__` makes.

use crate::prelude::*;

/// An attribute that lives in a slot of the instance.
#[derive(Trace)]
#[class(name = "member_descriptor", methods)]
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

impl MemberDescriptor {
    fn place_in(&self, instance: &Value) -> PyResult<usize> {
        self.index_in(instance.class()).ok_or_else(|| super::descriptor::misapplied(&self.name, &self.owner, instance))
    }
}

#[methods]
impl MemberDescriptor {
    fn __get__(this: &Ref<Self>, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
        let Some(instance) = super::binding_of(instance, owner)?.0 else { return Ok(this.into()) };
        instance.member(this.place_in(instance)?).ok_or_else(|| {
            let message = format!("'{}' object has no attribute '{}'", instance.class().dotted_name(), this.name);
            exceptions::missing_attribute(instance, &this.name, message)
        })
    }

    fn __set__(&self, instance: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        instance.set_member(self.place_in(instance)?, Some(value), t);
        Ok(())
    }

    fn __delete__(&self, instance: &Value, t: &mut Thread) -> PyResult<()> {
        instance
            .set_member(self.place_in(instance)?, None, t)
            .map(drop)
            .ok_or_else(|| attribute_error(self.name.to_string()))
    }

    fn __repr__(&self) -> String {
        format!("<member '{}' of '{}' objects>", self.name, self.owner.full_name())
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        super::descriptor::reduce_to_attribute(self.owner.as_value(), self.name.as_value(), t)
    }

    #[getter]
    fn __name__(&self) -> &Ref<Str> {
        &self.name
    }

    #[getter]
    fn __qualname__(&self) -> String {
        format!("{}.{}", self.owner.qualified_name(), self.name)
    }

    #[getter]
    fn __objclass__(&self) -> &Ref<Type> {
        &self.owner
    }

    #[getter]
    fn __doc__(&self) {}
}
