//! `super`.

use super::binding_of;
use crate::class::flags;
use crate::exceptions::missing_attribute;
use crate::native::{Builtin, Kind};
use crate::prelude::*;
use crate::protocol::Method;

/// Finds attributes in the classes that come after a given one in an object's method resolution order.
#[derive(Trace, Default)]
#[class(name = "super", subclassable, methods)]
pub struct Super {
    class: Slot,
    receiver: Slot,
    /// The class whose order is searched.
    receiver_class: Slot,
}

fn first_argument(class: &Value) -> PyResult<&Ref<Type>> {
    class.downcast().ok_or_else(|| type_error(format!("super() argument 1 must be a type, not {}", class.type_name())))
}

fn class_to_search(class: &Type, receiver: &Value, t: &mut Thread) -> PyResult<Ref<Type>> {
    // A metaclass's `mro` may leave even the class itself out.
    let has_in_order = |found: &Type| found.find_in_mro(|it| std::ptr::eq(it, class).then_some(())).is_some();
    let as_class = receiver.downcast::<Type>();
    if let Some(found) = as_class.cloned().into_iter().chain([receiver.class()]).find(|found| has_in_order(found)) {
        return Ok(found);
    }
    let claimed = receiver.find_attr(name!("__class__"), t)?.and_then(|claimed| claimed.into_ref::<Type>().ok());
    claimed.filter(|claimed| has_in_order(claimed)).ok_or_else(|| {
        let (kind, name) =
            as_class.map_or_else(|| ("instance of", receiver.type_name()), |class| ("type", class.full_name()));
        let class = class.full_name();
        type_error(format!("super(type, obj): obj ({kind} {name}) is not an instance or subtype of type ({class})."))
    })
}

/// The attribute, unbound, of the first class that comes after `class` in the order of `searched`.
fn find_after(class: &Value, searched: &Type, name: &Ref<Str>, t: &mut Thread) -> Option<Value> {
    if let Some(next) = searched.continuation_after(class) {
        return next.lookup(name, t);
    }
    let order = searched.mro()?;
    let rest = &order.items()[order.items().iter().position(|ancestor| ancestor.is(class))? + 1..];
    rest.iter().find_map(|ancestor| ancestor.downcast::<Type>()?.own_attribute(name))
}

fn bind(found: &Value, receiver: &Value, searched: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
    found.bind((!receiver.is(searched)).then_some(receiver), searched.as_value(), t)
}

impl Super {
    /// `super(class, receiver).name`, without making the `super` object. An unbound result wants `receiver`.
    pub fn lookup(class: &Value, receiver: &Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Method> {
        if !receiver.is_none() && name.as_bytes() != b"__class__" {
            let next =
                receiver.class_data().continuation_after(class).filter(|_| receiver.downcast::<Type>().is_none());
            let (found, searched) = match next {
                Some(next) => (next.lookup(name, t), receiver.class()),
                None => {
                    let searched = class_to_search(first_argument(class)?, receiver, t)?;
                    (find_after(class, &searched, name, t), searched)
                }
            };
            if let Some(found) = found {
                let is_method = found.class_data().has_flag(flags::BINDS_SELF)
                    || found.downcast::<Builtin>().is_some_and(|it| matches!(it.kind(), Kind::Method | Kind::Slot));
                if is_method && !receiver.is(&searched) {
                    return Ok(Method::Unbound(found));
                }
                return bind(&found, receiver, &searched, t).map(Method::Bound);
            }
        }
        Super::class().as_value().call2(class, receiver, t)?.get_attr(name, t).map(Method::Bound)
    }

    fn fill(&self, class: &Value, receiver: &Value, t: &mut Thread) -> PyResult<()> {
        let class = first_argument(class)?;
        let receiver = receiver.clone().unless_none();
        let searched = receiver.as_ref().map(|receiver| class_to_search(class, receiver, t)).transpose()?;
        self.class.set(class, t);
        self.receiver.replace(receiver, t);
        self.receiver_class.replace(searched.map(Value::from), t);
        Ok(())
    }
}

#[methods]
impl Super {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Super::default())
    }

    fn __init__(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<()> {
        match args {
            [] => (t.world().engine.super_arguments)(t).and_then(|(class, receiver)| self.fill(&class, &receiver, t)),
            [class] => self.fill(class, Value::none(), t),
            [class, receiver] => self.fill(class, receiver, t),
            _ => Err(type_error(format!("super() expected at most 2 arguments, got {}", args.len()))),
        }
    }

    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        let name = name.as_attribute_name()?;
        if name.as_bytes() != b"__class__"
            && let Some(searched) = this.receiver_class.get_as::<Type>()
            && let Some(found) = find_after(&this.class.get_or_none(), &searched, name, t)
        {
            return bind(&found, &this.receiver.get_or_none(), &searched, t);
        }
        let this = this.as_value();
        let message = || format!("'{}' object has no attribute '{name}'", this.type_name());
        this.find_plain_attr(name, t)?.ok_or_else(|| missing_attribute(this, name, message()))
    }

    fn __get__(this: &Ref<Self>, instance: &Value, owner: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        match binding_of(instance, owner)?.0.filter(|_| this.receiver.is_empty()) {
            Some(instance) => this.as_value().class().as_value().call2(&this.class.get_or_none(), instance, t),
            None => Ok(this.into()),
        }
    }

    fn __repr__(&self) -> String {
        let class = self.class.get_as::<Type>().map_or("NULL".to_owned(), |class| class.full_name());
        match self.receiver_class.get_as::<Type>() {
            Some(searched) => format!("<super: <class '{class}'>, <{} object>>", searched.full_name()),
            None => format!("<super: <class '{class}'>, NULL>"),
        }
    }

    /// The class after which the search starts.
    #[field]
    fn __thisclass__(&self) -> Option<Value> {
        self.class.get()
    }

    /// The object that attributes are bound to, or `None`.
    #[field]
    fn __self__(&self) -> Option<Value> {
        self.receiver.get()
    }

    /// The class whose order is searched, or `None`.
    #[field]
    fn __self_class__(&self) -> Option<Value> {
        self.receiver_class.get()
    }
}
