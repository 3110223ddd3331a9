//! Modules.

use crate::native::Builtin;
use crate::prelude::*;
use crate::support::Static;

/// A namespace that `import` fills.
// It has a `__dict__` slot too, which must hold the same dictionary: make one with `Module::create`.
#[derive(Trace)]
#[class(name = "module", subclassable, dict, weakrefs, methods = [protocol_methods])]
pub struct Module {
    pub dict: Ref<Dict>,
}

impl Module {
    /// An instance of `class` with an empty namespace.
    pub fn create(class: &Type, t: &Thread) -> PyResult<Ref<Module>> {
        let module = Ref::with_class(class, Module { dict: Dict::new() })?;
        module.as_value().set_instance_dict(module.dict.clone(), t)?;
        Ok(module)
    }

    pub fn new(name: &str, t: &mut Thread) -> PyResult<Ref<Module>> {
        let module = Module::create(Module::class(), t)?;
        module.add("__name__", Str::new(name)?, t)?;
        for unset in ["__doc__", "__package__", "__loader__", "__spec__"] {
            module.add(unset, (), t)?;
        }
        Ok(module)
    }

    pub fn add(&self, name: &'static str, value: impl Into<Value>, t: &mut Thread) -> PyResult<()> {
        self.dict.set_str(name, value, t)
    }

    /// Adds the table that `#[functions]` made.
    pub fn add_functions(&self, functions: &'static [Static<Builtin>], t: &mut Thread) -> PyResult<()> {
        functions.iter().try_for_each(|function| self.add(function.payload().name(), function.to_value(), t))
    }

    pub fn add_class<T: Class>(&self, t: &mut Thread) -> PyResult<()> {
        T::class().declare();
        self.dict.insert(T::class().name(), T::class(), t).map(drop)
    }

    /// The error for an attribute that neither the module nor its `__getattr__` has.
    pub(crate) fn missing_attribute(this: &Ref<Module>, name: &Ref<Str>, t: &mut Thread) -> Raised {
        let message = match this.dict.get_name(name!("__name__")).filter(Value::is_a::<Str>).map(|module| module.str(t))
        {
            Some(Ok(module)) => format!("module '{module}' has no attribute '{name}'"),
            _ => format!("module has no attribute '{name}'"),
        };
        exceptions::missing_attribute(this.as_value(), name, message)
    }
}
