//! Getting, setting and deleting attributes, and the descriptor protocol.

use crate::builtins::{ClassMethod, Property, StaticMethod};
use crate::class::flags::{self, traits};
use crate::class::{Attribute, Binding};
use crate::exceptions::{AttributeError, missing_attribute};
use crate::native::Builtin;
use crate::prelude::*;
use crate::thread::{Access, CLASSES};
use crate::{Borrowed, BoundMethod, Fields};

/// An attribute that is about to be called.
pub enum Method {
    /// It wants the object as its first argument.
    Unbound(Value),
    Bound(Value),
}

impl Method {
    #[inline]
    pub fn call(&self, receiver: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        match self {
            Method::Unbound(function) => args.after(receiver, |args| function.call_with(args, t)),
            Method::Bound(callable) => callable.call_with(args, t),
        }
    }

    fn into_value(self, receiver: &Value, t: &mut Thread) -> PyResult<Value> {
        match self {
            Method::Unbound(function) => function.bind(Some(receiver), receiver.class().as_value(), t),
            Method::Bound(value) => Ok(value),
        }
    }
}

impl Value {
    /// `__get__`, if this is a descriptor.
    pub fn bind(&self, instance: Option<&Value>, class: &Value, t: &mut Thread) -> PyResult<Value> {
        if self.class_data().has_flag(flags::BINDS_SELF) {
            let bound =
                |receiver: &Value| Value::new(BoundMethod { function: self.clone(), receiver: receiver.clone() });
            return Ok(instance.map_or_else(|| self.clone(), bound));
        }
        if let Some(builtin) = self.downcast::<Builtin>() {
            return Builtin::get(builtin, instance, class, t);
        }
        if let Some(function) = self.exact::<StaticMethod>().and_then(|method| method.function.get()) {
            return Ok(function);
        }
        if let Some(function) = self.exact::<ClassMethod>().and_then(|method| method.function.get()) {
            return Ok(Value::new(BoundMethod { function, receiver: class.clone() }));
        }
        match self.class_data().lookup(name!("__get__"), t) {
            Some(get) => {
                let args = [self, instance.unwrap_or(Value::none()), class].map(Value::borrowed);
                get.call(Borrowed::as_values(&args), t)
            }
            None => Ok(self.clone()),
        }
    }

    /// `__set__`, or `__delete__` without a value.
    fn assign_through(&self, instance: &Value, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        if let Some(builtin) = self.downcast::<Builtin>() {
            return Builtin::set(builtin, instance, value.as_ref(), t);
        }
        if let Some(value) = &value
            && let Some(setter) = self.exact::<Property>().and_then(|property| property.setter.get())
        {
            return setter.call2(instance, value, t).map(drop);
        }
        let name = if value.is_some() { name!("__set__") } else { name!("__delete__") };
        let args: smallvec::SmallVec<[Value; 2]> = [instance.clone()].into_iter().chain(value).collect();
        self.call_special(name, &args, t)?.map(drop).ok_or_else(|| attribute_error(name.to_string()))
    }

    pub fn get_attr(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        match self.known_attr(name, t).flatten() {
            Some(value) => Ok(value),
            None => self.get_method(name, t)?.into_value(self, t),
        }
    }

    /// `None` in place of an `AttributeError`.
    pub fn find_attr(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Value>> {
        if let Some(known) = self.known_attr(name, t) {
            return Ok(known);
        }
        let found = self.search_attr(name, t).catch::<AttributeError>()?.flatten();
        found.map(|method| method.into_value(self, t)).transpose()
    }

    /// `hasattr`.
    #[inline]
    pub fn has_attr(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<bool> {
        Ok(self.has_known_method(name, t) || self.find_attr(name, t)?.is_some())
    }

    /// As `get_attr`, but makes no bound method.
    pub fn get_method(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<Method> {
        match self.search_attr(name, t) {
            Ok(Some(found)) => Ok(found),
            Ok(None) => Err(self.no_attribute(name, t)),
            Err(raised) => {
                // An error that user code made learns what was being looked for, for the sake of suggestions.
                let error = raised.as_value();
                if raised.is::<AttributeError>() && error.member(0).is_none() && error.member(1).is_none() {
                    error.set_member(0, Some(name.into()), t);
                    error.set_member(1, Some(self.clone()), t);
                }
                Err(raised)
            }
        }
    }

    #[cold]
    fn no_attribute(&self, name: &Ref<Str>, t: &mut Thread) -> Raised {
        match (self.downcast::<Type>(), self.downcast::<Module>()) {
            (Some(class), _) => {
                missing_attribute(self, name, format!("type object '{}' has no attribute '{name}'", class.full_name()))
            }
            (_, Some(module)) => Module::missing_attribute(module, name, t),
            _ => self.no_instance_attribute(name),
        }
    }

    fn no_instance_attribute(&self, name: &Ref<Str>) -> Raised {
        missing_attribute(self, name, format!("'{}' object has no attribute '{name}'", self.type_name()))
    }

    fn search_attr(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Method>> {
        let (attribute, in_class) = self.class_data().describe(name, t);
        let found = if attribute.traits & traits::PLAIN_GET != 0 {
            self.search_instance(name, attribute, in_class, t)
        } else if attribute.traits & traits::CLASS_GET != 0 {
            Type::search_class(self.convert(t)?, name, t).map(|found| found.map(Method::Bound))
        } else if attribute.traits & traits::MODULE_GET != 0 {
            Module::search_module(self.convert(t)?, name, t)
        } else {
            self.call_special(name!("__getattribute__"), &[name.into()], t).map(|found| found.map(Method::Bound))
        };
        if attribute.traits & traits::HAS_GETATTR == 0 {
            return found;
        }
        match found.catch::<AttributeError>()?.flatten() {
            None => Ok(self.call_special(name!("__getattr__"), &[name.into()], t)?.map(Method::Bound)),
            found => Ok(found),
        }
    }

    #[inline]
    fn search_instance(
        &self,
        name: &Ref<Str>,
        attribute: Attribute,
        in_class: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<Option<Method>> {
        let is_overriding = attribute.binding == Binding::DataDescriptor
            && in_class.as_ref().is_some_and(|found| {
                found.downcast::<Builtin>().is_some() || found.class_data().traits(t) & traits::HAS_GET != 0
            });
        if !is_overriding && let Some(fields) = Fields::of(self) {
            t.observe_object(self, || Access::ReadKey(name.hash()));
            if let Some(value) = attribute.inline_field().and_then(|index| fields.get(index)) {
                return Ok(Some(Method::Bound(value)));
            }
            if let Some(value) = fields.dict().map(|dict| dict.get(name.as_value(), t)).transpose()?.flatten() {
                return Ok(Some(Method::Bound(value)));
            }
        }
        if t.is_stepping() && self.class_data().is_heap_class() {
            t.observe_at(CLASSES, || Access::ReadKey(name.hash()));
        }
        let Some(found) = in_class else { return Ok(None) };
        Ok(Some(match attribute.binding {
            Binding::Method => Method::Unbound(found),
            Binding::Plain => Method::Bound(found),
            _ => Method::Bound(found.bind(Some(self), self.class().as_value(), t)?),
        }))
    }

    /// What `object.__getattribute__` finds.
    pub fn find_plain_attr(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Value>> {
        let (attribute, in_class) = self.class_data().describe(name, t);
        self.search_instance(name, attribute, in_class, t)?.map(|method| method.into_value(self, t)).transpose()
    }

    #[inline]
    pub fn set_attr(&self, name: &Ref<Str>, value: impl Into<Value>, t: &mut Thread) -> PyResult<()> {
        self.assign_attr(name, Some(value.into()), t)
    }

    #[inline]
    pub fn delete_attr(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        self.assign_attr(name, None, t)
    }

    fn assign_attr(&self, name: &Ref<Str>, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        match value {
            _ if self.class_data().traits(t) & traits::PLAIN_SET != 0 => self.assign_plain_attr(name, value, t),
            Some(value) => self.call_special(name!("__setattr__"), &[name.into(), value], t).map(drop),
            None => self.call_special(name!("__delattr__"), &[name.into()], t).map(drop),
        }
    }

    /// `object.__setattr__`, or `object.__delattr__` without a value.
    pub fn assign_plain_attr(&self, name: &Ref<Str>, mut value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let class = self.class_data();
        let (attribute, in_class) = class.describe(name, t);
        if let (Binding::DataDescriptor, Some(descriptor)) = (attribute.binding, &in_class) {
            return descriptor.assign_through(self, value, t);
        }
        t.observe_object(self, || Access::WriteKey(name.hash()));
        if let Some(fields) = Fields::of(self).filter(|fields| class.has_inline_attributes() && !fields.has_dict()) {
            let add = || {
                class.add_inline_attribute(Str::find_interned(name).filter(|_| name.as_value().is_exactly::<Str>())?, t)
            };
            match (value.take(), attribute.inline_field()) {
                (None, index) if index.and_then(|index| fields.take_inline(index, t)).is_some() => return Ok(()),
                (None, _) => {}
                (Some(new), index) => match index.or_else(add) {
                    None => value = Some(new),
                    Some(index) => match fields.set_inline(index, new, t) {
                        Ok(_) => return Ok(()),
                        Err(refused) => value = Some(refused),
                    },
                },
            }
        }
        match (self.instance_dict(t)?, value) {
            (Some(dict), Some(value)) => dict.insert(name, value, t).map(drop),
            (Some(dict), None) => {
                dict.remove(name.as_value(), t)?.map(drop).ok_or_else(|| self.no_instance_attribute(name))
            }
            (None, _) => {
                let class_name = self.type_name();
                Err(missing_attribute(
                    self,
                    name,
                    match in_class {
                        Some(_) => format!("'{class_name}' object attribute '{name}' is read-only"),
                        None if attribute.traits & traits::PLAIN_SET == 0 => {
                            format!("'{class_name}' object has no attribute '{name}'")
                        }
                        None => format!(
                            "'{class_name}' object has no attribute '{name}' and no __dict__ for setting new attributes"
                        ),
                    },
                ))
            }
        }
    }

    /// This value as an attribute's name.
    pub fn as_attribute_name(&self) -> PyResult<&Ref<Str>> {
        self.downcast().ok_or_else(|| type_error(format!("attribute name must be string, not '{}'", self.type_name())))
    }

    fn refuse_if_class(&self, method: &str) -> PyResult<()> {
        match self.downcast::<Type>() {
            Some(_) => Err(type_error(format!("can't apply this {method} to {} object", self.type_name()))),
            None => Ok(()),
        }
    }
}

#[methods(protocol_methods)]
impl Object {
    fn __getattribute__(this: &Value, name: &Value, t: &mut Thread) -> PyResult<Value> {
        let name = name.as_attribute_name()?;
        this.find_plain_attr(name, t)?.ok_or_else(|| this.no_instance_attribute(name))
    }

    fn __setattr__(this: &Value, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        this.refuse_if_class("__setattr__")?;
        this.assign_plain_attr(name.as_attribute_name()?, Some(value), t)
    }

    fn __delattr__(this: &Value, name: &Value, t: &mut Thread) -> PyResult<()> {
        this.refuse_if_class("__delattr__")?;
        this.assign_plain_attr(name.as_attribute_name()?, None, t)
    }
}

impl Type {
    fn search_class(this: &Ref<Type>, name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Value>> {
        t.observe_at(CLASSES, || Access::ReadKey(name.hash()));
        let metaclass = this.as_value().class();
        let (attribute, in_metaclass) = metaclass.describe(name, t);
        let is_overriding = attribute.binding == Binding::DataDescriptor
            && in_metaclass.as_ref().is_some_and(|found| found.class_data().traits(t) & traits::HAS_GET != 0);
        if !is_overriding && let Some(found) = this.lookup(name, t) {
            return found.bind(None, this.as_value(), t).map(Some);
        }
        in_metaclass.map(|found| found.bind(Some(this.as_value()), metaclass.as_value(), t)).transpose()
    }

    fn assign(this: &Ref<Type>, name: &Value, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let name = name.as_attribute_name()?;
        if this.is_immutable() {
            let name = name.as_value().repr(t)?;
            return Err(type_error(format!("cannot set {name} attribute of immutable type '{}'", this.full_name())));
        }
        let name = &Str::find_interned(name).map_or_else(|| Str::new(name), Ok)?;
        if let (Attribute { binding: Binding::DataDescriptor, .. }, Some(descriptor)) =
            this.as_value().class().describe(name, t)
        {
            return descriptor.assign_through(this.as_value(), value, t);
        }
        t.observe_at(CLASSES, || Access::WriteKey(name.hash()));
        let is_deletion = value.is_none();
        match this.set_own_attribute(name, value, t)? {
            None if is_deletion => Err(this.as_value().no_attribute(name, t)),
            _ => Ok(()),
        }
    }
}

#[methods(protocol_methods)]
impl Type {
    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        let name = name.as_attribute_name()?;
        Type::search_class(this, name, t)?.ok_or_else(|| this.as_value().no_attribute(name, t))
    }

    fn __setattr__(this: &Ref<Self>, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        Type::assign(this, name, Some(value), t)
    }

    fn __delattr__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<()> {
        Type::assign(this, name, None, t)
    }

    fn __call__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        super::call::construct(this, args, t)
    }
}

impl Module {
    fn search_module(this: &Ref<Module>, name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Method>> {
        let (attribute, in_class) = this.as_value().class_data().describe(name, t);
        let found = this.as_value().search_instance(name, attribute, in_class, t);
        match this.dict.get_name(name!("__getattr__")) {
            None => found,
            Some(fallback) => match found.catch::<AttributeError>()?.flatten() {
                None => Ok(Some(Method::Bound(fallback.call1(name.as_value(), t)?))),
                found => Ok(found),
            },
        }
    }
}

#[methods(protocol_methods)]
impl Module {
    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        let name = name.as_attribute_name()?;
        Module::search_module(this, name, t)?
            .ok_or_else(|| Module::missing_attribute(this, name, t))?
            .into_value(this.as_value(), t)
    }
}
