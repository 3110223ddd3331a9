//! Issuing warnings: whom to blame, the filters, and the record of what has been shown.
//!
//! Once the library's `warnings` module is imported, its `filters`, `onceregistry` and `defaultaction` rule.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_runtime::Mask;

use super::classes::{self, ImportError, ResourceWarning};
use super::display::{system_attribute, write_to};
use crate::builtins::ContextVar;
use crate::prelude::*;
use crate::thread::CallSite;

/// An interpreter's warning settings.
#[derive(Trace)]
pub struct Settings {
    pub filters: Slot,
    pub once_registry: Slot,
    pub default_action: Slot,
    pub context: Ref<ContextVar>,
    /// Changes with the filters, which makes every registry stale.
    pub version: AtomicI64,
    lock: Slot,
}

impl Default for Settings {
    fn default() -> Self {
        let filter =
            |action: &str, class: &Ref<Type>, module: Option<&str>| Value::from((action, (), class, module, 0));
        let filters = List::new([
            filter("default", classes::DeprecationWarning::class(), Some("__main__")),
            filter("ignore", classes::DeprecationWarning::class(), None),
            filter("ignore", classes::PendingDeprecationWarning::class(), None),
            filter("ignore", classes::ImportWarning::class(), None),
            filter("ignore", ResourceWarning::class(), None),
        ]);
        Settings {
            filters: Slot::new(filters.unwrap_or_else(|_| List::empty())),
            once_registry: Slot::new(Dict::new()),
            default_action: Slot::new("default"),
            context: ContextVar::new(name!("_warnings_context")),
            version: 0.into(),
            lock: Slot::empty(),
        }
    }
}

/// Calls `acquire` or `release` on the re-entrant lock around the filters and registries.
pub fn use_lock(method: Name, t: &mut Thread) -> PyResult<()> {
    let settings = t.state::<Settings>();
    let lock = match settings.lock.get() {
        Some(lock) => lock,
        None => settings.lock.get_or_insert(t.import_from("_thread", "RLock")?.call0(t)?, t),
    };
    lock.call_method(method, &[], t).map(drop)
}

/// An attribute of the `warnings` module, if that has been imported.
fn library_attribute(name: Name, t: &mut Thread) -> PyResult<Option<Value>> {
    let modules = system_attribute(name!("modules"), t).and_then(|modules| modules.into_ref::<Dict>().ok());
    modules.and_then(|modules| modules.get_name(name!("warnings"))).map_or(Ok(None), |module| module.find_attr(name, t))
}

/// A setting, brought up to date with the library's.
fn setting<T: Payload>(slot: &Slot, name: Name, wrong: fn(&Value) -> Raised, t: &mut Thread) -> PyResult<Ref<T>> {
    let value = library_attribute(name, t)?.unwrap_or_else(|| slot.get_or_none());
    let value = value.into_ref::<T>().map_err(|given| wrong(&given))?;
    slot.set(&value, t);
    Ok(value)
}

fn active_filters(t: &mut Thread) -> PyResult<Ref<List>> {
    let settings = t.state::<Settings>();
    if let Some(context) = ContextVar::current_value(&settings.context, t)?.and_then(Value::unless_none) {
        let filters = context.get_attr(name!("_filters"), t)?.into_ref();
        return filters.map_err(|_| value_error("_filters of warnings._warnings_context must be a list"));
    }
    setting(&settings.filters, name!("filters"), |_| value_error("_warnings.filters must be a list"), t)
}

fn matches(pattern: &Value, text: &Value, t: &mut Thread) -> PyResult<bool> {
    match pattern.exact::<Str>() {
        _ if pattern.is_none() => Ok(true),
        Some(_) => pattern.equals(text, t),
        None => pattern.call_method(name!("match"), std::slice::from_ref(text), t)?.is_true(t),
    }
}

/// Whether `registry` has `key` from the present filters. Empties a stale registry.
fn is_recorded(registry: &Dict, key: &Value, t: &mut Thread) -> PyResult<bool> {
    let version = t.state::<Settings>().version.load(Relaxed);
    if registry.get_name(name!("version")).and_then(|recorded| recorded.as_small_int()) != Some(version) {
        registry.clear(t)?;
        registry.insert(name!("version"), version, t)?;
    }
    registry.get(key, t)?.map_or(Ok(false), |shown| shown.is_true(t))
}

/// One warning, and the place that it blames.
pub struct Warning {
    /// Text, or an instance of a warning class, which then overrides `category`.
    pub message: Value,
    pub category: Value,
    pub file_name: Ref<Str>,
    pub line: i32,
    /// Left out, it comes from the file's name.
    pub module: Option<Value>,
    pub registry: Option<Value>,
    /// The object that a `ResourceWarning` is about.
    pub source: Option<Value>,
}

impl Warning {
    /// A warning about a line of a file that is not running.
    pub fn at(category: &Ref<Type>, message: Value, file_name: Ref<Str>, line: i32) -> Warning {
        Warning { message, category: category.into(), file_name, line, module: None, registry: None, source: None }
    }

    /// Blames the running code, or the caller `level - 1` steps out, not counting the import machinery or `skipped` files.
    pub fn blaming(
        category: Value,
        message: Value,
        level: isize,
        skipped: &[&Ref<Str>],
        t: &mut Thread,
    ) -> PyResult<Warning> {
        let is_internal = |site: &CallSite| {
            ["importlib", "_bootstrap"]
                .iter()
                .all(|part| memchr::memmem::find(site.file_name.as_bytes(), part.as_bytes()).is_some())
        };
        let is_skipped =
            |site: &CallSite| skipped.iter().any(|prefix| site.file_name.as_bytes().starts_with(prefix.as_bytes()));
        let call_site = t.world().engine.call_site;
        let mut sites = (0..).map_while(|depth| call_site(depth, t));
        let site = match (sites.next(), usize::try_from(level.saturating_sub(2))) {
            (Some(first), Ok(steps)) if is_internal(&first) => sites.nth(steps),
            (_, Ok(steps)) => sites.filter(|site| !is_internal(site) && !is_skipped(site)).nth(steps),
            (first, Err(_)) => first,
        };
        let CallSite { file_name, line, globals } = match site {
            Some(site) => site,
            None => {
                let globals = t.import("sys")?.convert::<&Module>(t)?.dict.clone();
                CallSite { file_name: name!("<sys>").clone(), line: 0, globals }
            }
        };
        let registry = globals.get_or_insert(name!("__warningregistry__").into(), Dict::new().into(), t)?;
        let module = globals.get_name(name!("__name__")).filter(|name| name.is_none() || name.is_a::<Str>());
        let module = Some(module.unwrap_or_else(|| "<string>".into()));
        Ok(Warning { message, category, file_name, line, module, registry: Some(registry), source: None })
    }

    /// Shows it, raises it or drops it, as the filters say.
    pub fn issue(mut self, t: &mut Thread) -> PyResult<()> {
        // The module is being torn down.
        if self.module.as_ref().is_some_and(Value::is_none) {
            return Ok(());
        }
        let registry = self.registry.take().and_then(Value::unless_none).map(Value::into_ref::<Dict>).transpose();
        let registry = registry.map_err(|_| type_error("'registry' must be a dict or None"))?;
        let text = if self.message.is_instance(classes::Warning::class().as_value(), t)? {
            self.category = self.message.class().into();
            self.message.str(t)?.into()
        } else {
            let instance = self.category.call1(&self.message, t)?;
            std::mem::replace(&mut self.message, instance)
        };
        use_lock(name!("acquire"), t)?;
        let is_shown = self.is_to_be_shown(&text, registry, t);
        t.masked(Mask::Release, |t| use_lock(name!("release"), t))?;
        if is_shown? { self.show(&text, t) } else { Ok(()) }
    }

    fn module_name(&self) -> PyResult<Value> {
        let path = self.file_name.as_bytes();
        match &self.module {
            Some(module) => Ok(module.clone()),
            None if path.is_empty() => Ok("<unknown>".into()),
            None => Ok(self.file_name.part(0..path.strip_suffix(b".py").unwrap_or(path).len())?.into()),
        }
    }

    /// The action, and the filter that chose it.
    fn action(&self, text: &Value, t: &mut Thread) -> PyResult<(Ref<Str>, Value)> {
        let module = self.module_name()?;
        for (index, filter) in active_filters(t)?.to_vec(t)?.into_iter().enumerate() {
            let Some([action, message, category, module_pattern, line]) =
                filter.downcast::<Tuple>().map(|it| it.items())
            else {
                return Err(value_error(format!("_warnings.filters item {index} isn't a 5-tuple")));
            };
            let not_text = || type_error(format!("action must be a string, not '{}'", action.type_name()));
            let action = action.downcast::<Str>().ok_or_else(not_text)?.clone();
            let applies = matches(message, text, t)?
                & matches(module_pattern, &module, t)?
                & self.category.is_subclass(category, t)?;
            if [0, i64::from(self.line)].contains(&line.convert(t)?) && applies {
                return Ok((action, filter));
            }
        }
        let wrong = |given: &Value| {
            type_error(format!("_warnings.defaultaction must be a string, not '{}'", given.type_name()))
        };
        Ok((setting(&t.state::<Settings>().default_action, name!("defaultaction"), wrong, t)?, Value::NONE))
    }

    fn is_to_be_shown(&self, text: &Value, registry: Option<Ref<Dict>>, t: &mut Thread) -> PyResult<bool> {
        let key = Value::from((text, &self.category, self.line));
        if registry.as_ref().map_or(Ok(false), |registry| is_recorded(registry, &key, t))? {
            return Ok(false);
        }
        let (action, filter) = self.action(text, t)?;
        match action.as_bytes() {
            b"ignore" => return Ok(false),
            b"always" | b"all" => return Ok(true),
            b"error" => {
                let exception = self.message.clone().into_ref();
                return Err(exception
                    .map_or_else(|_| type_error("exceptions must derive from BaseException"), Raised::from_exception));
            }
            _ => {}
        }
        registry.iter().try_for_each(|registry| registry.insert(key.clone(), true, t).map(drop))?;
        let registry = match (action.as_bytes(), registry) {
            (b"default", _) | (b"module", None) => return Ok(true),
            (b"once" | b"module", Some(registry)) => registry,
            (b"once", None) => {
                let wrong = |given: &Value| {
                    type_error(format!("_warnings.onceregistry must be a dict, not '{}'", given.type_name()))
                };
                setting(&t.state::<Settings>().once_registry, name!("onceregistry"), wrong, t)?
            }
            _ => {
                let (action, filter) = (action.as_value().repr(t)?, filter.repr(t)?);
                return Err(runtime_error(format!("Unrecognized action ({action}) in warnings.filters:\n {filter}")));
            }
        };
        let key = Value::from((text, &self.category));
        Ok(!is_recorded(&registry, &key, t)? && registry.insert(key, true, t).map(|_| true)?)
    }

    fn show(self, text: &Value, t: &mut Thread) -> PyResult<()> {
        t.import("warnings").catch::<ImportError>()?;
        let Some(show) = library_attribute(name!("_showwarnmsg"), t)? else {
            let category = self.category.get_attr(name!("__name__"), t)?.str(t)?;
            let report = format!("{}:{}: {category}: {}\n", self.file_name, self.line, text.str(t)?);
            // A warning that cannot be written must not become an error.
            let _ = write_to(system_attribute(name!("stderr"), t).as_ref(), &report, t);
            return Ok(());
        };
        if !show.is_callable(t) {
            return Err(type_error("warnings._showwarnmsg() must be set to a callable"));
        }
        let class = library_attribute(name!("WarningMessage"), t)?;
        let class = class.ok_or_else(|| runtime_error("unable to get warnings.WarningMessage"))?;
        let parts = [
            self.message,
            self.category,
            self.file_name.into(),
            self.line.into(),
            Value::NONE,
            Value::NONE,
            self.source.into(),
        ];
        show.call1(&class.call(&parts, t)?, t).map(drop)
    }
}

/// Warns, blaming the code `level - 1` calls out from the running code.
pub fn warn(category: &Ref<Type>, message: &str, level: usize, t: &mut Thread) -> PyResult<()> {
    Warning::blaming(category.into(), message.into(), level as isize, &[], t)?.issue(t)
}

/// A `ResourceWarning` that `source` was never closed.
pub fn warn_about_resource(source: &Value, message: &str, t: &mut Thread) -> PyResult<()> {
    let warning = Warning::blaming(ResourceWarning::class().into(), message.into(), 1, &[], t)?;
    Warning { source: Some(source.clone()), ..warning }.issue(t)
}
