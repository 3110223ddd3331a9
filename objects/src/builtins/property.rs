//! `property`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::exceptions::AttributeError;
use crate::prelude::*;

/// An attribute that functions compute, assign and delete.
#[derive(Trace, Default)]
#[class(name = "property", subclassable, methods)]
pub struct Property {
    pub getter: Slot,
    pub setter: Slot,
    deleter: Slot,
    doc: Slot,
    name: Slot,
    has_getters_doc: AtomicBool,
}

/// Whether `function` is marked as an abstract method.
pub fn is_abstract(function: Option<Value>, t: &mut Thread) -> PyResult<bool> {
    let Some(function) = function else { return Ok(false) };
    function.find_attr(name!("__isabstractmethod__"), t)?.map_or(Ok(false), |mark| mark.is_true(t))
}

impl Property {
    fn known_name(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        match (self.name.get(), self.getter.get()) {
            (None, Some(getter)) => getter.find_attr(name!("__name__"), t),
            (name, _) => Ok(name),
        }
    }

    fn function(&self, slot: &Slot, role: &str, instance: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(function) = slot.get() {
            return Ok(function);
        }
        let class = instance.class().qualified_name().as_value().repr(t)?;
        Err(attribute_error(match self.known_name(t)? {
            Some(name) => format!("property {} of {class} object has no {role}", name.repr(t)?),
            None => format!("property of {class} object has no {role}"),
        }))
    }

    /// A copy in which the function at `place` is `function`.
    fn with_function(this: &Ref<Self>, place: usize, function: Value, t: &mut Thread) -> PyResult<Value> {
        let mut args = [&this.getter, &this.setter, &this.deleter, &this.doc].map(Slot::get_or_none);
        if !function.is_none() {
            args[place] = function;
        }
        if this.has_getters_doc.load(Relaxed) && !args[0].is_none() {
            args[3] = Value::NONE;
        }
        let copy = this.as_value().class().as_value().call(&args, t)?;
        if let Some(copy) = copy.downcast::<Property>() {
            copy.name.replace(this.name.get(), t);
        }
        Ok(copy)
    }
}

#[methods]
impl Property {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Property::default())
    }

    fn __init__(
        this: &Ref<Self>,
        #[named] fget: Nullable<Value>,
        fset: Nullable<Value>,
        fdel: Nullable<Value>,
        doc: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        this.getter.replace(fget.0.clone(), t);
        this.setter.replace(fset.0, t);
        this.deleter.replace(fdel.0, t);
        this.name.take(t);
        this.doc.take(t);
        let getters_doc = match fget.0.filter(|_| doc.0.is_none()) {
            Some(getter) => getter.find_attr(name!("__doc__"), t)?.and_then(Value::unless_none),
            None => None,
        };
        let has_getters_doc = getters_doc.is_some();
        this.has_getters_doc.store(has_getters_doc, Relaxed);
        let doc = doc.0.or(getters_doc);
        if this.as_value().is_exactly::<Property>() {
            this.doc.replace(doc, t);
            return Ok(());
        }
        // A subclass's own `__doc__` hides the descriptor, so the text goes to the instance, if that has room.
        match this.as_value().set_attr(name!("__doc__"), doc, t) {
            Err(raised) if !has_getters_doc && raised.is::<AttributeError>() => Ok(()),
            outcome => outcome,
        }
    }

    fn __get__(this: &Ref<Self>, instance: &Value, owner: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        match super::binding_of(instance, owner)?.0 {
            Some(instance) => this.function(&this.getter, "getter", instance, t)?.call1(instance, t),
            None => Ok(this.into()),
        }
    }

    fn __set__(&self, instance: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        self.function(&self.setter, "setter", instance, t)?.call2(instance, value, t).map(drop)
    }

    fn __delete__(&self, instance: &Value, t: &mut Thread) -> PyResult<()> {
        self.function(&self.deleter, "deleter", instance, t)?.call1(instance, t).map(drop)
    }

    /// Learns the name that the property has in its class.
    fn __set_name__(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<()> {
        let [_, name] = args else {
            let given = args.len();
            return Err(type_error(format!("__set_name__() takes 2 positional arguments but {given} were given")));
        };
        self.name.set(name, t);
        Ok(())
    }

    /// A copy of the property that reads with this function.
    #[rename("getter")]
    fn with_getter(this: &Ref<Self>, object: Value, t: &mut Thread) -> PyResult<Value> {
        Property::with_function(this, 0, object, t)
    }

    /// A copy of the property that assigns with this function.
    #[rename("setter")]
    fn with_setter(this: &Ref<Self>, object: Value, t: &mut Thread) -> PyResult<Value> {
        Property::with_function(this, 1, object, t)
    }

    /// A copy of the property that deletes with this function.
    #[rename("deleter")]
    fn with_deleter(this: &Ref<Self>, object: Value, t: &mut Thread) -> PyResult<Value> {
        Property::with_function(this, 2, object, t)
    }

    #[field]
    fn fget(&self) -> Option<Value> {
        self.getter.get()
    }

    #[field]
    fn fset(&self) -> Option<Value> {
        self.setter.get()
    }

    #[field]
    fn fdel(&self) -> Option<Value> {
        self.deleter.get()
    }

    #[field]
    fn __doc__(&self) -> Option<Value> {
        self.doc.get()
    }

    #[setter]
    #[rename("__doc__")]
    fn set_doc(&self, doc: Option<Value>, t: &mut Thread) {
        self.doc.replace(doc, t);
    }

    #[getter]
    fn __name__(&self, t: &mut Thread) -> PyResult<Value> {
        self.known_name(t)?.ok_or_else(|| attribute_error("'property' object has no attribute '__name__'"))
    }

    #[setter]
    #[rename("__name__")]
    fn set_name(&self, name: Option<Value>, t: &mut Thread) {
        self.name.replace(name, t);
    }

    #[getter]
    fn __isabstractmethod__(&self, t: &mut Thread) -> PyResult<bool> {
        Ok(is_abstract(self.getter.get(), t)?
            || is_abstract(self.setter.get(), t)?
            || is_abstract(self.deleter.get(), t)?)
    }
}
