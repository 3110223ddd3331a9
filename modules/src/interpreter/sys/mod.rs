//! `sys`.

mod functions;
mod info;

pub use info::VERSION;
use pyweft_objects::prelude::*;

use crate::interpreter::import::Imports;
use crate::interpreter::import::imp::CoreModules;
use crate::support::paths::{self, os_text, os_texts};
use crate::support::{Settings, settings};

/// An attribute of `sys`, whatever has become of `sys.modules`.
pub fn get(name: Name, t: &Thread) -> Option<Value> {
    t.state::<CoreModules>().sys.get_as::<Module>()?.dict.get_name(name)
}

pub fn required(name: Name, t: &Thread) -> PyResult<Value> {
    get(name, t).ok_or_else(|| runtime_error(format!("lost sys.{name}")))
}

pub fn set(name: Name, value: impl Into<Value>, t: &mut Thread) -> PyResult<()> {
    let module = t.state::<CoreModules>().sys.get_as::<Module>();
    module.map_or(Ok(()), |module| module.dict.insert(name, value, t).map(drop))
}

/// `file.write(str(object))`.
pub fn write(file: &Value, object: &Value, t: &mut Thread) -> PyResult<()> {
    let method = file.get_method(name!("write"), t)?;
    method.call(file, Args::positional_only(&[object.str(t)?.into()]), t).map(drop)
}

fn add_paths(module: &Module, settings: &Settings, t: &mut Thread) -> PyResult<()> {
    let executable = settings.executable.clone().unwrap_or_default();
    let environment = settings.virtual_environment.as_deref();
    let prefix = environment.unwrap_or(&paths::BASE_PREFIX);
    for (name, path) in [
        ("executable", &*executable),
        ("_base_executable", if environment.is_some() { &paths::BASE_PROGRAM } else { &executable }),
        ("prefix", prefix),
        ("exec_prefix", prefix),
        ("base_prefix", &paths::BASE_PREFIX),
        ("base_exec_prefix", &paths::BASE_PREFIX),
        ("_stdlib_dir", &paths::LIBRARY),
    ] {
        module.add(name, os_text(path, t)?, t)?;
    }
    module.add("path", os_texts(settings.module_paths.iter().chain([&*paths::LIBRARY]), t)?, t)?;
    module.add("pycache_prefix", settings.cache_prefix.as_ref().map(|path| os_text(path, t)).transpose()?, t)?;
    module.add("_home", (), t)?;
    module.add("modules", &t.state::<Imports>().modules, t)?;
    module.add("meta_path", List::empty(), t)?;
    module.add("path_hooks", List::empty(), t)?;
    module.add("path_importer_cache", Dict::new(), t)
}

fn add_options(module: &Module, settings: &Settings, t: &mut Thread) -> PyResult<()> {
    let x_options = Dict::new();
    for option in &settings.x_options {
        match option.split_once('=') {
            Some((name, value)) => x_options.insert(name, value, t)?,
            None => x_options.insert(option.as_str(), true, t)?,
        };
    }
    module.add("_xoptions", x_options, t)?;
    module.add("argv", os_texts(&settings.argv, t)?, t)?;
    module.add("orig_argv", os_texts(&settings.original_argv, t)?, t)?;
    module.add("warnoptions", os_texts(&settings.warning_options, t)?, t)?;
    module.add("dont_write_bytecode", !settings.writes_bytecode, t)
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let settings = settings(t);
    module.add("__doc__", "The interpreter's own state and settings.", t)?;
    module.add_functions(functions::Functions::functions(), t)?;
    module.add_functions(crate::support::Auditing::functions(), t)?;
    crate::interpreter::debugging::install(module, t)?;
    for (hook, original) in [(name!("displayhook"), "__displayhook__"), (name!("breakpointhook"), "__breakpointhook__")]
    {
        module.add(original, module.dict.get_name(hook), t)?;
    }
    add_paths(module, &settings, t)?;
    add_options(module, &settings, t)?;
    info::add(module, &settings, t)
}
