//! Importing. Modules that are loaded are found here, and the rest is left to `importlib`.

pub mod imp;
mod library;
mod setup;
mod timing;

use pyweft_objects::exceptions::Traceback;
use pyweft_objects::prelude::*;
use pyweft_vm::Code;

pub use self::library::module_at;
pub use self::setup::{call_helper, call_helper_later};
use crate::interpreter::sys;
use crate::support;

#[derive(Trace)]
pub struct Imports {
    /// The dictionary that `sys.modules` starts as.
    pub modules: Ref<Dict>,
}

impl Default for Imports {
    fn default() -> Self {
        Imports { modules: Dict::new() }
    }
}

/// Whether the standard library has a module of this name.
pub fn is_standard(name: &str) -> bool {
    imp::is_native(name) || pyweft_library::find(name).is_some()
}

/// A native module, with nothing in it yet.
pub fn register_empty(name: &'static str, t: &mut Thread) -> PyResult<Ref<Module>> {
    let module = Module::new(name, t)?;
    t.state::<Imports>().modules.set_str(name, &module, t)?;
    Ok(module)
}

fn call_importlib(function: Name, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    let importlib = setup::importlib(t)?;
    importlib.call_method(function, args, t).map_err(|raised| match hide_importlib_frames(&raised, t) {
        Ok(()) => raised,
        Err(interrupt) => interrupt.after(raised, t),
    })
}

/// Takes out of a traceback the runs of `importlib`'s frames that say nothing about the error.
fn hide_importlib_frames(raised: &Raised, t: &mut Thread) -> PyResult<()> {
    if crate::support::settings(t).verbose > 0 {
        return Ok(());
    }
    let (mut kept, mut run_start) = (Vec::new(), 0);
    for entry in Traceback::entries(raised.exception().traceback.get_as()) {
        let code: Ref<Code> = entry.frame.get_attr(name!("f_code"), t)?.convert(t)?;
        kept.push(entry);
        t.poll()?;
        if !code.filename.as_bytes().starts_with(b"<frozen importlib._bootstrap") {
            run_start = kept.len();
        } else if raised.is::<exceptions::ImportError>() || code.name().as_bytes() == b"_call_with_frames_removed" {
            kept.truncate(run_start);
        }
    }
    let first = kept.into_iter().rfold(None, |inner, entry| {
        entry.next.replace(inner, t);
        Some(entry.into())
    });
    raised.exception().traceback.replace(first, t);
    Ok(())
}

/// An attribute that a module has without its `__getattr__` being asked.
fn own_attribute(module: &Value, name: Name, t: &mut Thread) -> PyResult<Option<Value>> {
    match module.exact::<Module>() {
        Some(module) => Ok(module.dict.get_name(name)),
        None => module.find_attr(name, t),
    }
}

/// The module with this absolute name.
fn load(name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    let modules = &t.state::<Imports>().modules;
    if let Some(module) = modules.get_name(name).and_then(Value::unless_none) {
        let spec = own_attribute(&module, name!("__spec__"), t)?.unwrap_or(Value::NONE);
        if !spec.find_attr(name!("_initializing"), t)?.map_or(Ok(false), |flag| flag.is_true(t))? {
            return timing::report_cached(name, t).map(|()| module);
        }
        // Another thread may be running its body, which may yet fail.
        call_importlib(name!("_lock_unlock_module"), &[name.into()], t)?;
        if let Some(module) = modules.get_name(name) {
            return Ok(module);
        }
    }
    if support::is_audited(t) {
        let [path, finders, hooks] =
            [name!("path"), name!("meta_path"), name!("path_hooks")].map(|name| sys::get(name, t).into());
        support::audit("import", &[name.into(), Value::NONE, path, finders, hooks], t)?;
    }
    let args = [name.into(), Importing::functions()[0].to_value()];
    timing::timed(name, t, |t| call_importlib(name!("_find_and_load"), &args, t))
}

pub(crate) fn is_loaded(name: &str, t: &Thread) -> PyResult<bool> {
    let name = Str::new(name)?;
    Ok(t.state::<Imports>().modules.get_name(&name).is_some())
}

/// Imports a module by its dotted name, and gives that module.
pub fn import_module(name: &str, t: &mut Thread) -> PyResult<Value> {
    load(&Str::new(name)?, t)
}

/// The package that relative imports start from.
fn package_of(globals: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Str>> {
    let globals = globals.ok_or_else(|| key_error(&"'__name__' not in globals".into()))?;
    let namespace = globals.downcast::<Dict>().ok_or_else(|| type_error("globals must be a dict"))?;
    let is_set = |name| namespace.get_name(name).is_some_and(|value| !value.is_none());
    if !is_set(name!("__package__")) && !is_set(name!("__spec__")) && !is_set(name!("__name__")) {
        return Err(key_error(&"'__name__' not in globals".into()));
    }
    let package = call_importlib(name!("_calc___package__"), std::slice::from_ref(globals), t)?;
    package.into_ref().map_err(|_| type_error("package must be a string"))
}

fn resolve(name: &Str, globals: Option<&Value>, level: usize, t: &mut Thread) -> PyResult<Ref<Str>> {
    let refuse = |why: &str| {
        let message = format!("attempted relative import {why}");
        exceptions::import_error::<exceptions::ImportError>(message, Value::NONE, Value::NONE, Value::NONE)
    };
    let package = package_of(globals, t)?;
    if package.is_empty() {
        return Err(refuse("with no known parent package"));
    }
    let base = package.as_bytes().rsplitn(level, |byte| *byte == b'.').nth(level - 1);
    let base = base.ok_or_else(|| refuse("beyond top-level package"))?;
    Str::concatenate(&[base, if name.is_empty() { b"" } else { b"." }, name.as_bytes()])
}

/// Whether the module has all the names already, so that no submodule need be imported.
fn has_all(module: &Value, names: &Value) -> bool {
    let (Some(module), Some(names)) = (module.exact::<Module>(), names.exact::<Tuple>()) else { return false };
    names.items().iter().all(|name| name.exact::<Str>().and_then(|name| module.dict.get_name(name)).is_some())
}

pub struct Importing;

#[functions("builtins")]
impl Importing {
    /// Import a module as the import statement does. Programs should use `importlib.import_module`.
    ///
    /// With an empty `fromlist` the result is the top-level package. `level` counts the dots of a relative import.
    fn __import__(
        #[named] name: &Value,
        #[shown("None")] globals: Option<&Value>,
        _locals: Nullable<&Value>,
        #[shown("()")] fromlist: Nullable<&Value>,
        #[default(0)] level: i32,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let name = name.downcast::<Str>().ok_or_else(|| type_error("module name must be a string"))?;
        // Even for a module that is loaded, since no program may see `sys` without its importers.
        setup::importlib(t)?;
        let absolute = match level {
            ..0 => return Err(value_error("level must be >= 0")),
            0 if name.is_empty() => return Err(value_error("Empty module name")),
            0 => name.clone(),
            _ => resolve(name, globals, level as usize, t)?,
        };
        let module = load(&absolute, t)?;
        if let Some(names) = fromlist.0
            && names.is_true(t)?
        {
            if has_all(&module, names) || module.find_attr(name!("__path__"), t)?.is_none() {
                return Ok(module);
            }
            let args = [module, names.clone(), Importing::functions()[0].to_value()];
            return call_importlib(name!("_handle_fromlist"), &args, t);
        }
        let Some(first_dot) = memchr::memchr(b'.', name.as_bytes()) else { return Ok(module) };
        let top = absolute.part(0..absolute.as_bytes().len() - (name.as_bytes().len() - first_dot))?;
        if level == 0 {
            return load(&top, t);
        }
        match t.state::<Imports>().modules.get_name(&top) {
            Some(module) => Ok(module),
            None => Err(key_error(&format!("{} not in sys.modules as expected", top.as_value().repr(t)?).into())),
        }
    }
}
