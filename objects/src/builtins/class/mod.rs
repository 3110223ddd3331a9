//! `type` as programs see it.

mod attributes;
mod creation;
mod inheritance;

pub use creation::most_derived_metaclass;
pub(super) use inheritance::check_interchangeable;

use super::Union;
use crate::prelude::*;

/// Adds the names that `class` and all its bases define. Anything with `__dict__` and `__bases__` will do.
pub(super) fn gather_names(class: &Value, names: &Dict, t: &mut Thread) -> PyResult<()> {
    t.check_stack(" while listing attributes")?;
    if let Some(namespace) = class.find_attr(name!("__dict__"), t)? {
        names.merge(&namespace, t)?;
    }
    let Some(bases) = class.find_attr(name!("__bases__"), t)? else { return Ok(()) };
    (0..bases.len(t)?).try_for_each(|index| {
        t.poll()?;
        gather_names(&bases.get_item(&index.into(), t)?, names, t)
    })
}

impl Type {
    /// `module.qualname`, without the module if that is `builtins`, as `repr` shows it.
    pub fn shown_name(&self) -> TextBuf {
        let mut text = TextBuf::new();
        let module = self.own_attribute(name!("__module__")).and_then(|module| module.into_ref::<Str>().ok());
        match module.filter(|module| self.is_heap_class() && module.as_bytes() != b"builtins") {
            Some(module) => {
                text.push(&module);
                text.push(".");
                text.push(&self.qualified_name());
            }
            None => text.push(&self.full_name()),
        }
        text
    }
}

#[methods]
impl Type {
    fn __new__(metaclass: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        creation::new_class(metaclass, args, t)
    }

    fn __init__(&self, args: Args<'_>) -> PyResult<()> {
        match args.positional().len() {
            1 if args.has_keywords() => Err(type_error("type.__init__() takes no keyword arguments")),
            1 | 3 => Ok(()),
            _ => Err(type_error("type.__init__() takes 1 or 3 arguments")),
        }
    }

    fn __repr__(&self) -> PyResult<Ref<Str>> {
        Str::concatenate(&[b"<class '", self.shown_name().as_text().as_bytes(), b"'>"])
    }

    fn __or__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of_operands(this, value, t)
    }

    fn __ror__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of_operands(value, this, t)
    }

    /// The order in which the class and its ancestors are searched for an attribute.
    #[rename("mro")]
    fn compute_mro(this: &Ref<Self>, t: &mut Thread) -> PyResult<Vec<Value>> {
        inheritance::linearize(this, t)
    }

    /// The classes that name this one as a base.
    fn __subclasses__(&self, t: &mut Thread) -> Vec<Value> {
        self.subclasses(t).into_iter().map(Value::from).collect()
    }

    /// The namespace in which a class body runs.
    #[class_method]
    fn __prepare__(_metaclass: &Ref<Type>, _args: Args<'_>) -> Ref<Dict> {
        Dict::new()
    }

    /// Whether the object is an instance of this class.
    fn __instancecheck__(this: &Value, instance: &Value, t: &mut Thread) -> PyResult<bool> {
        instance.is_instance_without_hook(this, t)
    }

    /// Whether the other class derives from this one.
    fn __subclasscheck__(this: &Value, subclass: &Value, t: &mut Thread) -> PyResult<bool> {
        subclass.is_subclass_without_hook(this, t)
    }

    /// The names of the attributes of the class and its bases.
    fn __dir__(this: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
        let names = Dict::new();
        gather_names(this, &names, t)?;
        names.as_value().to_vec(t)
    }
}
