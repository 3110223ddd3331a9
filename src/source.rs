//! Running source that the host holds as text.

use std::path::Path;

use pyweft_compiler::Mode;
use pyweft_modules::interpreter::import::Imports;
use pyweft_modules::{interpreter::compiling, interpreter::lifecycle};
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask;
use pyweft_vm::Builtins;

/// The names that `load` has put in `sys.modules`, as the keys of a dict.
#[derive(Trace)]
struct Loaded(Ref<Dict>);

impl Default for Loaded {
    fn default() -> Self {
        Loaded(Dict::new())
    }
}

/// Creates the globals of a script.
pub(crate) fn new_globals(t: &mut Thread) -> PyResult<Ref<Dict>> {
    let globals = Dict::new();
    globals.set_str("__name__", "__main__", t)?;
    globals.set_str("__builtins__", t.state::<Builtins>().0.get_or_none(), t).map(|()| globals)
}

/// Adds source that has no file to `linecache`, so that tracebacks and dumps can show its lines.
pub(crate) fn remember_lines(name: &Ref<Str>, source: &str, t: &mut Thread) -> PyResult<()> {
    let line_of = |(index, line): (usize, &str)| {
        memory::pace(index)?;
        Str::concatenate(&[line.as_bytes(), b"\n"]).map(Value::from)
    };
    let lines =
        t.in_steps(|_| List::new(memory::try_collect(without_bom(source).lines().enumerate().map(line_of))?))?;
    let entry = Tuple::of([source.len().into(), Value::NONE, lines.into(), name.to_value()]);
    // Mask the import, so that an early interrupt is raised in the user's code instead.
    t.masked(Mask::Release, |t| t.import_from("linecache", "cache")?.set_item(name.as_value(), entry.into(), t))
}

/// Strips the byte order mark that an editor may have saved.
fn without_bom(source: &str) -> &str {
    source.strip_prefix('\u{feff}').unwrap_or(source)
}

pub(crate) fn run_source(name: &str, source: &str, globals: &Ref<Dict>, t: &mut Thread) -> PyResult<()> {
    let name = Str::new(name)?;
    remember_lines(&name, source, t)?;
    let code = compiling::compile_text(without_bom(source), &name, &compiling::options(Mode::Exec, t), t)?;
    lifecycle::execute(code.as_value(), globals, t)
}

/// Runs source as a module, and returns its globals. The module goes in `sys.modules`, for `dataclasses` and `pickle`.
pub(crate) fn load_module(file_name: &str, source: &str, t: &mut Thread) -> PyResult<Ref<Dict>> {
    let stem = Path::new(file_name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file_name);
    let (module, name) = (Module::new(stem, t)?, Value::from(Str::new(stem)?));
    module.add("__file__", Str::new(file_name)?, t)?;
    let (imports, loaded) = (t.state::<Imports>(), t.state::<Loaded>());
    let previous = imports.modules.get(&name, t)?;
    let is_taken = match previous {
        Some(_) => !loaded.0.contains(&name, t)?,
        None => pyweft_modules::interpreter::import::is_standard(stem),
    };
    if is_taken {
        return run_source(file_name, source, &module.dict, t).map(|()| module.dict.clone());
    }
    loaded.0.insert(&name, (), t)?;
    imports.modules.insert(&name, &module, t)?;
    let result = run_source(file_name, source, &module.dict, t);
    if result.is_err() {
        match previous {
            Some(previous) => imports.modules.insert(name, previous, t)?,
            None => imports.modules.remove(&name, t)?,
        };
    }
    result.map(|()| module.dict.clone())
}
