//! Modules.

use crate::native::Builtin;
use crate::prelude::*;
use crate::support::Static;

/// A namespace that `import` fills.
// It has a `__dict__` slot too, which must hold the same dictionary: make one with `Module::create`.
#[derive(Trace)]
#[class(name = "module", subclassable, dict, weakrefs, methods = [methods, protocol_methods])]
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
        match this.explain_missing(name, t) {
            Ok(message) => exceptions::missing_attribute(this.as_value(), name, message),
            Err(raised) => raised,
        }
    }

    fn explain_missing(&self, name: &Ref<Str>, t: &mut Thread) -> PyResult<String> {
        let Some(module) = self.dict.get_name(name!("__name__")).and_then(|name| name.into_ref::<Str>().ok()) else {
            return Ok(format!("module has no attribute '{name}'"));
        };
        let lacks = format!("module '{module}' has no attribute '{name}'");
        let Some(spec) = self.dict.get_name(name!("__spec__")).and_then(Value::unless_none) else { return Ok(lacks) };
        let origin = Module::file_of_spec(&spec, t)?;
        let is_initializing = Module::is_initializing(&spec, t)?;
        if let Some(advice) = Module::shadowing_advice(&module, origin.as_ref(), is_initializing, t)? {
            return Ok(format!("{lacks} ({advice})"));
        }
        let cause = "(most likely due to a circular import)";
        if is_initializing {
            let place = origin.map(|origin| format!(" from '{origin}'")).unwrap_or_default();
            return Ok(format!("partially initialized module '{module}'{place} has no attribute '{name}' {cause}"));
        }
        match spec.find_attr(name!("_uninitialized_submodules"), t)? {
            Some(pending) if pending.contains(name.as_value(), t)? => {
                Ok(format!("cannot access submodule '{name}' of module '{module}' {cause}"))
            }
            _ => Ok(lacks),
        }
    }

    /// Whether the module that `spec` describes is still being imported.
    pub fn is_initializing(spec: &Value, t: &mut Thread) -> PyResult<bool> {
        spec.find_attr(name!("_initializing"), t)?.map_or(Ok(false), |mark| mark.is_true(t))
    }

    /// The file that the module that `spec` describes was loaded from.
    pub fn file_of_spec(spec: &Value, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        if !spec.find_attr(name!("has_location"), t)?.map_or(Ok(false), |mark| mark.is_true(t))? {
            return Ok(None);
        }
        Ok(spec.find_attr(name!("origin"), t)?.and_then(|origin| origin.into_ref().ok()))
    }

    /// What to tell someone whose own file, beside their script, may be hiding the module that they meant.
    pub fn shadowing_advice(
        module: &Ref<Str>,
        origin: Option<&Ref<Str>>,
        is_initializing: bool,
        t: &mut Thread,
    ) -> PyResult<Option<String>> {
        let Some(origin) = origin.map(|origin| origin.to_string()) else { return Ok(None) };
        let package = origin.strip_suffix("/__init__.py").unwrap_or(&origin);
        let folder = package.rsplit_once('/').map(|(folder, _)| folder);
        let script_folder = t.state::<ScriptFolder>().0.get_as::<Str>().map(|folder| folder.to_string());
        if folder.is_none() || folder != script_folder.as_deref() {
            return Ok(None);
        }
        let standard = t.import("sys")?.find_attr(name!("stdlib_module_names"), t)?;
        if standard
            .filter(|names| super::AnySet::of(names).is_some())
            .map_or(Ok(false), |it| it.contains(module.as_value(), t))?
        {
            return Ok(Some(format!(
                "consider renaming '{origin}' since it has the same name as the standard library module named \
                 '{module}' and prevents importing that standard library module"
            )));
        }
        Ok(is_initializing.then(|| {
            format!("consider renaming '{origin}' if it has the same name as a library you intended to import")
        }))
    }
}

/// The absolute path that the command line put first in `sys.path`, if it did.
#[derive(Trace, Default)]
pub struct ScriptFolder(pub Slot);

/// `__dict__` as a subclass may have replaced it.
fn namespace_of(module: &Value, t: &mut Thread) -> PyResult<Ref<Dict>> {
    module.get_attr(name!("__dict__"), t)?.into_ref().map_err(|_| type_error("<module>.__dict__ is not a dictionary"))
}

#[methods]
impl Module {
    fn __new__(class: &Ref<Type>, _args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Module>> {
        Module::create(class, t)
    }

    fn __init__(&self, #[named] name: Ref<Str>, doc: Nullable<Value>, t: &mut Thread) -> PyResult<()> {
        self.add("__name__", name, t)?;
        self.add("__doc__", doc.0, t)?;
        ["__package__", "__loader__", "__spec__"].into_iter().try_for_each(|unset| self.add(unset, (), t))
    }

    fn __repr__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        t.import_from("_frozen_importlib", "_module_repr")?.call1(this, t)
    }

    /// The names in the module, or what its own `__dir__` function gives.
    fn __dir__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        let namespace = namespace_of(this, t)?;
        match namespace.get_name(name!("__dir__")) {
            Some(own) => own.call0(t),
            None => Ok(List::new(namespace.as_value().to_vec(t)?)?.into()),
        }
    }

    #[field]
    fn __dict__(&self) -> &Ref<Dict> {
        &self.dict
    }

    #[getter]
    fn __annotate__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        namespace_of(this, t)?.get_or_insert(name!("__annotate__").into(), Value::NONE, t)
    }

    #[setter]
    #[rename("__annotate__")]
    fn set_annotate(this: &Value, annotate: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let (annotate, namespace) = (super::check_annotate(annotate, t)?, namespace_of(this, t)?);
        if !annotate.is_none() {
            namespace.remove(name!("__annotations__").as_value(), t)?;
        }
        namespace.set_str("__annotate__", annotate, t)
    }

    #[getter]
    fn __annotations__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        let namespace = namespace_of(this, t)?;
        if let Some(known) = namespace.get_name(name!("__annotations__")) {
            return Ok(known);
        }
        let is_incomplete =
            namespace.get_name(name!("__spec__")).map_or(Ok(false), |spec| Module::is_initializing(&spec, t))?;
        let annotations = super::annotations_from(namespace.get_name(name!("__annotate__")), t)?;
        if !is_incomplete {
            namespace.set_str("__annotations__", &annotations, t)?;
        }
        Ok(annotations)
    }

    #[setter]
    #[rename("__annotations__")]
    fn set_annotations(this: &Value, annotations: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let (namespace, name) = (namespace_of(this, t)?, name!("__annotations__"));
        match annotations {
            Some(annotations) => namespace.insert(name, annotations, t)?,
            None => Some(namespace.remove(name.as_value(), t)?.ok_or_else(|| attribute_error("__annotations__"))?),
        };
        namespace.remove(name!("__annotate__").as_value(), t).map(drop)
    }
}
