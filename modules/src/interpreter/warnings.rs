//! `_warnings`.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::exceptions::warnings::{Settings, Warning, use_lock};
use pyweft_objects::prelude::*;

struct Warnings;

fn category_of(message: &Value, category: Option<Value>, t: &mut Thread) -> PyResult<Value> {
    let base = exceptions::Warning::class().as_value();
    let category = match category {
        _ if message.is_instance(base, t)? => message.class().into(),
        Some(category) => category,
        None => exceptions::UserWarning::class().into(),
    };
    if category.is_subclass(base, t).catch::<exceptions::TypeError>()? != Some(true) {
        return Err(type_error(format!("category must be a Warning subclass, not '{}'", category.type_name())));
    }
    Ok(category)
}

/// Asks the module's loader for its source, so that a loader that cannot give it says so now.
fn check_source(globals: &Value, t: &mut Thread) -> PyResult<()> {
    let wrong = || type_error(format!("module_globals must be a dict, not '{}'", globals.type_name()));
    let name = globals.downcast::<Dict>().ok_or_else(wrong)?.get_name(name!("__name__"));
    let loader = t.import_from("importlib._bootstrap_external", "_bless_my_loader")?.call1(globals, t)?;
    if let (Some(name), Some(get_source)) = (name, loader.find_attr(name!("get_source"), t)?) {
        get_source.call1(&name, t)?;
    }
    Ok(())
}

#[functions("_warnings")]
impl Warnings {
    /// Show a warning, raise it or drop it, as the filters say. `stacklevel` chooses which caller it blames.
    fn warn(
        #[named] message: Value,
        category: Nullable<Value>,
        #[default(1)] stacklevel: isize,
        source: Nullable<Value>,
        #[keyword_only] skip_file_prefixes: Option<&Tuple>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let category = category_of(&message, category.0, t)?;
        let skipped = skip_file_prefixes.map_or(&[][..], Tuple::items).iter().map(|prefix| {
            let wrong = || type_error(format!("Found non-str '{}' in skip_file_prefixes.", prefix.type_name()));
            prefix.downcast::<Str>().ok_or_else(wrong)
        });
        let skipped = skipped.collect::<PyResult<Vec<_>>>()?;
        let level = if skipped.is_empty() { stacklevel } else { stacklevel.max(2) };
        Warning { source: source.0, ..Warning::blaming(category, message, level, &skipped, t)? }.issue(t)
    }

    /// As `warn`, blaming the given file and line.
    fn warn_explicit(
        #[named] message: Value,
        category: Value,
        filename: Ref<Str>,
        lineno: i32,
        module: Option<Value>,
        registry: Nullable<Value>,
        module_globals: Nullable<&Value>,
        source: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        module_globals.0.map(|globals| check_source(globals, t)).transpose()?;
        let (registry, source) = (registry.0, source.0);
        Warning { message, category, file_name: filename, line: lineno, module, registry, source }.issue(t)
    }

    fn _acquire_lock(t: &mut Thread) -> PyResult<()> {
        use_lock(name!("acquire"), t)
    }

    fn _release_lock(t: &mut Thread) -> PyResult<()> {
        use_lock(name!("release"), t)
    }

    fn _filters_mutated_lock_held(t: &mut Thread) {
        t.state::<Settings>().version.fetch_add(1, Relaxed);
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let settings = t.state::<Settings>();
    module.add("filters", settings.filters.get(), t)?;
    module.add("_onceregistry", settings.once_registry.get(), t)?;
    module.add("_defaultaction", settings.default_action.get(), t)?;
    module.add("_warnings_context", &settings.context, t)?;
    module.add_functions(Warnings::functions(), t)
}
