//! The `site` module is slow to import, so that is done only when it would find something.

use std::path::{Path, PathBuf};

use pyweft_objects::prelude::*;

use super::Settings;
use crate::interpreter::import::call_helper;
use crate::support::paths::{BASE_PREFIX, LIBRARY};

/// A builtin that `site` provides, until it is first used.
#[derive(Trace)]
#[class(name = "site_builtin", methods)]
struct SiteBuiltin {
    name: &'static str,
}

impl SiteBuiltin {
    fn real(&self, t: &mut Thread) -> PyResult<Value> {
        call_helper(name!("site_builtin"), &[self.name.into()], t)
    }
}

#[methods]
impl SiteBuiltin {
    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        self.real(t)?.call_with(args, t)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.real(t)?.repr(t)
    }
}

/// Whether pip has installed the program into a Python's prefix, such as a conda environment.
fn is_installed_from_wheel() -> bool {
    let has_stub = |python: std::fs::DirEntry| python.path().join("site-packages/pyweft.pyi").is_file();
    let is_python = |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with("python3");
    BASE_PREFIX.join("lib").read_dir().is_ok_and(|entries| entries.flatten().filter(is_python).any(has_stub))
}

fn has_work(settings: &Settings) -> bool {
    let user_base = std::env::var_os("PYTHONUSERBASE").map(PathBuf::from);
    let user_base = user_base.or_else(|| Some(std::env::home_dir()?.join(".local")));
    let user_folder = user_base.zip(LIBRARY.file_name()).map(|(base, name)| base.join("lib").join(name));
    let is_customized = |folder: &Path| {
        ["sitecustomize", "sitecustomize.py", "usercustomize.py"].iter().any(|name| folder.join(name).exists())
    };
    settings.virtual_environment.is_some()
        || LIBRARY.join("site-packages").is_dir()
        || is_installed_from_wheel()
        || user_folder.is_some_and(|folder| settings.uses_user_site && folder.is_dir())
        || settings.module_paths.iter().any(|folder| is_customized(folder))
}

pub fn set_up(settings: &Settings, builtins: &Module, t: &mut Thread) -> PyResult<()> {
    if has_work(settings) {
        return t.import("site").map(drop);
    }
    let names = ["copyright", "credits", "exit", "help", "license", "quit"];
    names.into_iter().try_for_each(|name| builtins.add(name, Value::new(SiteBuiltin { name }), t))
}
