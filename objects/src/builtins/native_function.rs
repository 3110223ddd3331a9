//! Native functions, methods and descriptors as programs see them.

use super::binding_of;
use super::descriptor::{misapplied, reduce_to_attribute};
use crate::native::{
    Builtin, ClassMethodDescriptor, GetSetDescriptor, Kind, MemberDescriptor, MethodDescriptor, MethodWrapper, Owner,
    WrapperDescriptor,
};
use crate::prelude::*;

impl Builtin {
    /// `__objclass__`.
    fn defining_class(&self) -> &Ref<Type> {
        let adopter = self.receiver.as_ref().filter(|_| self.kind() == Kind::Getter).and_then(Value::downcast);
        adopter.or(self.member().map(|member| &member.owner)).or(self.owner()).unwrap_or(Object::class())
    }

    fn shown_name(&self) -> &Ref<Str> {
        self.member().map_or_else(|| Str::intern(self.name()), |member| &member.name)
    }

    fn check_applies_to(&self, instance: &Value) -> PyResult<()> {
        let class = self.defining_class();
        let applies = matches!(self.kind(), Kind::ClassAttribute) || instance.class().is_subclass_of(class);
        if applies { Ok(()) } else { Err(misapplied(self.shown_name(), class, instance)) }
    }

    /// The object or class that a function is found on, unless it is a module's.
    fn holder(&self) -> Option<&Value> {
        self.receiver.as_ref().or(self.owner().map(Ref::as_value))
    }
}

fn qualified_name(this: &Ref<Builtin>, t: &mut Thread) -> PyResult<String> {
    let class = match this.holder() {
        None => return Ok(this.name().to_owned()),
        Some(_) if !this.as_value().is_exactly::<Builtin>() => this.defining_class().clone(),
        Some(holder) => holder.downcast::<Type>().cloned().unwrap_or_else(|| holder.class()),
    };
    let class_name = class.as_value().get_attr(name!("__qualname__"), t)?.into_ref::<Str>();
    let class_name = class_name.map_err(|_| type_error("<method>.__class__.__qualname__ is not a unicode object"))?;
    Ok(format!("{class_name}.{}", this.shown_name()))
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    let (Some(first), Some(second), true) =
        (this.downcast::<Builtin>(), other.downcast::<Builtin>(), this.class().is(&other.class()))
    else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let is_equal = std::ptr::eq(first.definition.signature, second.definition.signature)
        && first.receiver.as_ref().map(Value::id) == second.receiver.as_ref().map(Value::id);
    Ok((is_equal == (comparison == Comparison::Equal)).into())
}

macro_rules! described {
    ($($class:ident),*) => {$(
        #[methods(description)]
        impl $class {
            #[getter]
            fn __name__(this: &Ref<Builtin>) -> &Ref<Str> {
                this.shown_name()
            }

            #[getter]
            fn __qualname__(this: &Ref<Builtin>, t: &mut Thread) -> PyResult<String> {
                qualified_name(this, t)
            }

            #[getter]
            fn __doc__(this: &Ref<Builtin>) -> Option<&'static str> {
                Some(this.definition.doc).filter(|doc| !doc.is_empty())
            }
        }
    )*};
}

described!(
    Builtin,
    MethodWrapper,
    MethodDescriptor,
    WrapperDescriptor,
    ClassMethodDescriptor,
    GetSetDescriptor,
    MemberDescriptor
);

macro_rules! callable {
    ($($class:ident),*) => {$(
        #[methods(callable)]
        impl $class {
            fn __call__(this: &Ref<Builtin>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
                t.check_stack(" while calling a Python object")?;
                this.call(args, t)
            }

            fn __reduce__(this: &Ref<Builtin>, t: &mut Thread) -> PyResult<Value> {
                if this.kind() == Kind::ClassMethod {
                    return Err(type_error("cannot pickle 'classmethod_descriptor' object"));
                }
                let name = Str::intern(this.name()).as_value();
                this.holder().map_or_else(|| Ok(name.clone()), |holder| reduce_to_attribute(holder, name, t))
            }

            #[getter]
            fn __text_signature__(this: &Ref<Builtin>) -> Option<String> {
                let signature = this.definition.signature;
                let is_static = this.kind() == Kind::Function && this.receiver.is_none() && this.owner().is_some();
                Some(match this.kind() {
                    Kind::Constructor => "($type, *args, **kwargs)".to_owned(),
                    _ if crate::native::starts_with_call(this.definition.doc, this.name()) => return None,
                    _ if this.name() == "__init__" => "($self, /, *args, **kwargs)".to_owned(),
                    _ if is_static => signature.text_without_receiver(),
                    _ => signature.text.to_owned(),
                })
            }
        }
    )*};
}

callable!(Builtin, MethodWrapper, MethodDescriptor, WrapperDescriptor, ClassMethodDescriptor);

macro_rules! descriptors {
    ($($class:ident $kind:literal),*) => {$(
        #[methods(descriptor)]
        impl $class {
            fn __get__(this: &Ref<Builtin>, instance: &Value, owner: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                let (instance, class) = binding_of(instance, owner)?;
                instance.filter(|_| this.kind() != Kind::ClassMethod).map_or(Ok(()), |it| this.check_applies_to(it))?;
                Builtin::get(this, instance, &class, t)
            }

            fn __repr__(this: &Ref<Builtin>) -> String {
                format!("<{} '{}' of '{}' objects>", $kind, this.shown_name(), this.defining_class().full_name())
            }

            #[getter]
            fn __objclass__(this: &Ref<Builtin>) -> &Ref<Type> {
                this.defining_class()
            }
        }
    )*};
}

descriptors!(MethodDescriptor "method", WrapperDescriptor "slot wrapper", ClassMethodDescriptor "method", GetSetDescriptor "attribute", MemberDescriptor "member");

macro_rules! bound {
    ($($class:ident),*) => {$(
        crate::comparisons!($class, compare, equality);

        #[methods(bound)]
        impl $class {
            fn __hash__(this: &Ref<Builtin>) -> i64 {
                let function = std::ptr::from_ref(this.definition.signature).addr() as i64 >> 3;
                function ^ this.receiver.as_ref().map_or(0, Value::identity_hash)
            }

            #[getter]
            fn __self__(this: &Ref<Builtin>, t: &mut Thread) -> PyResult<Option<Value>> {
                match this.definition.signature.owner {
                    Owner::Module(module) if this.receiver.is_none() => match module.rsplit_once('.') {
                        // `sys.monitoring` is an attribute of `sys`, and cannot be imported.
                        Some((parent, name)) => t.import_from(parent, name).map(Some),
                        None => t.import(module).map(Some),
                    },
                    _ if this.kind() == Kind::Constructor => Ok(this.holder().cloned()),
                    _ => Ok(this.receiver.clone()),
                }
            }
        }
    )*};
}

bound!(Builtin, MethodWrapper);

#[methods]
impl Builtin {
    fn __repr__(&self) -> String {
        match self.holder() {
            Some(holder) => {
                format!("<built-in method {} of {} object at {:#x}>", self.name(), holder.type_name(), holder.id())
            }
            None => format!("<built-in function {}>", self.name()),
        }
    }

    #[getter]
    fn __module__(&self) -> Option<Name> {
        match self.definition.signature.owner {
            Owner::Module(module) => Some(Str::intern(module)),
            Owner::Class(_) => None,
        }
    }
}

#[methods]
impl MethodWrapper {
    fn __repr__(this: &Ref<Builtin>) -> String {
        let receiver = this.holder().unwrap_or(Value::none());
        format!("<method-wrapper '{}' of {} object at {:#x}>", this.name(), receiver.type_name(), receiver.id())
    }

    #[getter]
    fn __objclass__(this: &Ref<Builtin>) -> &Ref<Type> {
        this.defining_class()
    }
}

macro_rules! data_descriptors {
    ($($class:ident),*) => {$(
        #[methods(data)]
        impl $class {
            fn __set__(this: &Ref<Builtin>, instance: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
                this.check_applies_to(instance)?;
                Builtin::set(this, instance, Some(value), t)
            }

            fn __delete__(this: &Ref<Builtin>, instance: &Value, t: &mut Thread) -> PyResult<()> {
                this.check_applies_to(instance)?;
                Builtin::set(this, instance, None, t)
            }

            fn __reduce__(this: &Ref<Builtin>, t: &mut Thread) -> PyResult<Value> {
                reduce_to_attribute(this.defining_class().as_value(), this.shown_name().as_value(), t)
            }
        }
    )*};
}

data_descriptors!(GetSetDescriptor, MemberDescriptor);
