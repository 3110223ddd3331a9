//! `object`.

use std::sync::atomic::Ordering::Relaxed;

use super::class::{check_interchangeable, gather_names};
use crate::class::flags;
use crate::prelude::*;

/// The base of every class.
#[derive(Trace)]
#[class(name = "object", subclassable, methods = [methods, protocol_methods, comparisons, pickling])]
pub struct Object;

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    Ok(match comparison {
        Comparison::Equal if this.is(other) => Value::TRUE,
        Comparison::NotEqual => match this.call_special(name!("__eq__"), std::slice::from_ref(other), t)? {
            Some(answer) if !answer.is_not_implemented() => (!answer.is_true(t)?).into(),
            _ => Value::NOT_IMPLEMENTED,
        },
        _ => Value::NOT_IMPLEMENTED,
    })
}

crate::comparisons!(Object, compare);

#[cold]
fn refuse_abstract(class: &Ref<Type>, t: &mut Thread) -> PyResult<Ref<Object>> {
    let names = List::new(class.as_value().get_attr(name!("__abstractmethods__"), t)?.to_vec(t)?)?.into_value();
    names.call_method(name!("sort"), &[], t)?;
    let plural = if names.len(t)? > 1 { "s" } else { "" };
    let (class, names) = (class.full_name(), Value::from("', '").call_method(name!("join"), &[names], t)?.str(t)?);
    Err(type_error(format!(
        "Can't instantiate abstract class {class} without an implementation for abstract method{plural} '{names}'"
    )))
}

#[methods]
impl Object {
    /// Makes an instance.
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Object>> {
        let is_plain = class.layout.payload_class == Object::CLASS && class.has_flag(flags::SUBCLASSABLE);
        if !is_plain && !class.is_instantiable(t) {
            return Err(type_error(format!("cannot create '{}' instances", class.full_name())));
        }
        if !args.is_empty() && !class.inherits(name!("__new__"), Object::class(), t) {
            return Err(type_error("object.__new__() takes exactly one argument (the type to instantiate)"));
        }
        if !args.is_empty() && class.inherits(name!("__init__"), Object::class(), t) {
            return Err(type_error(format!("{}() takes no arguments", class.full_name())));
        }
        if class.is_abstract.load(Relaxed) {
            return refuse_abstract(class, t);
        }
        if !is_plain && class.layout.payload_class == Object::CLASS {
            let name = class.full_name();
            return Err(type_error(format!("object.__new__({name}) is not safe, use {name}.__new__()")));
        }
        Ref::with_class(class, Object)
    }

    /// Prepares a new instance. See the class's own help for its parameters.
    fn __init__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        let culprit = match this.class() {
            _ if args.is_empty() => return Ok(()),
            class if !class.inherits(name!("__init__"), Object::class(), t) => Object::class().clone(),
            class if class.inherits(name!("__new__"), Object::class(), t) => class,
            _ => return Ok(()),
        };
        let class = culprit.full_name();
        Err(type_error(format!("{class}.__init__() takes exactly one argument (the instance to initialize)")))
    }

    fn __repr__(this: &Value) -> TextBuf {
        let mut text = TextBuf::new();
        text.push("<");
        text.push(&this.class().shown_name());
        write!(text, " object at {:#x}>", this.id());
        text
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        this.call_special(name!("__repr__"), &[], t)
    }

    fn __hash__(this: &Value) -> i64 {
        this.identity_hash()
    }

    /// The object's `str`. Any specification but the empty one is refused.
    fn __format__(this: &Value, format_spec: &Str, t: &mut Thread) -> PyResult<Ref<Str>> {
        if !format_spec.is_empty() {
            return Err(type_error(format!("unsupported format string passed to {}.__format__", this.type_name())));
        }
        this.str(t)
    }

    /// The bytes that the object itself takes.
    fn __sizeof__(this: &Value) -> usize {
        let (fixed, per_item) = this.class_data().instance_size();
        let items = this.downcast::<Tuple>().map(|tuple| tuple.items().len());
        fixed + per_item * items.or(this.downcast::<Bytes>().map(|bytes| bytes.as_bytes().len())).unwrap_or(0)
    }

    /// The names of the attributes of the object and its class.
    fn __dir__(this: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
        let own = this.find_attr(name!("__dict__"), t)?.and_then(|dict| dict.into_ref::<Dict>().ok());
        let names = own.map_or_else(|| Ok(Dict::new()), |own| own.duplicate(t))?;
        if let Some(class) = this.find_attr(name!("__class__"), t)? {
            gather_names(&class, &names, t)?;
        }
        names.as_value().to_vec(t)
    }

    /// Called on each new subclass. This one does nothing.
    #[class_method]
    fn __init_subclass__(class: &Ref<Type>, args: Args<'_>) -> PyResult<()> {
        let refused = match args.values().len() {
            0 => return Ok(()),
            _ if args.has_keywords() => "keyword arguments".to_owned(),
            given => format!("arguments ({given} given)"),
        };
        Err(type_error(format!("{}.__init_subclass__() takes no {refused}", class.qualified_name())))
    }

    /// Lets an abstract class decide `issubclass`. `NotImplemented` leaves it to the usual rules.
    #[class_method]
    fn __subclasshook__(_class: &Ref<Type>, _object: &Value) -> Value {
        Value::NOT_IMPLEMENTED
    }

    /// The object's class.
    #[getter]
    fn __class__(this: &Value) -> Ref<Type> {
        this.class()
    }

    #[setter]
    #[rename("__class__")]
    fn set_class(this: &Value, class: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let class = class.ok_or_else(|| type_error("can't delete __class__ attribute"))?;
        let refusal = || type_error(format!("__class__ must be set to a class, not '{}' object", class.type_name()));
        let (old, new) = (this.class(), class.downcast::<Type>().ok_or_else(refusal)?);
        let are_modules = old.is_subclass_of(Module::class()) && new.is_subclass_of(Module::class());
        if are_modules || (old.is_heap_class() && new.is_heap_class()) {
            check_interchangeable(&old, new, "__class__")?;
            if this.set_class(new, t)? {
                return Ok(());
            }
        }
        Err(type_error("__class__ assignment only supported for mutable types or ModuleType subclasses"))
    }
}
