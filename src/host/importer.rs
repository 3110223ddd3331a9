//! Imports source that the host reads, so that Python code needs no access to files for it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyweft_compiler::Mode;
use pyweft_modules::support::paths::os_text;
use pyweft_modules::{interpreter::compiling, interpreter::lifecycle};
use pyweft_objects::prelude::*;

use super::run_detached;
use crate::source::remember_lines;

type Read = dyn Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync;

/// A tree of source files.
#[derive(Clone)]
pub(crate) struct ImportSource {
    /// The prefix of the file names in tracebacks.
    root: PathBuf,
    read: Arc<Read>,
}

struct Found {
    /// The path and the source. `None` for a package with no `__init__.py`.
    file: Option<(PathBuf, Vec<u8>)>,
    is_package: bool,
}

impl ImportSource {
    pub fn new(root: PathBuf, read: impl Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync + 'static) -> ImportSource {
        ImportSource { root, read: Arc::new(read) }
    }

    fn find_file(&self, stem: &str) -> io::Result<Option<Found>> {
        for (file, is_package) in [(format!("{stem}/__init__.py"), true), (format!("{stem}.py"), false)] {
            match (self.read)(file.as_ref()) {
                Ok(source) => return Ok(Some(Found { file: Some((self.root.join(file), source)), is_package })),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    fn has_folder(&self, stem: &str) -> bool {
        (self.read)(stem.as_ref()).is_err_and(|error| error.kind() == ErrorKind::IsADirectory)
    }
}

impl fmt::Debug for ImportSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ImportSource").field("root", &self.root).finish_non_exhaustive()
    }
}

pub(crate) fn install_importer(sources: &[ImportSource], t: &mut Thread) -> PyResult<()> {
    if !sources.is_empty() {
        // `sys.meta_path` is created by the first import that has to search, so make such an import.
        t.import("linecache")?;
        let importer = Value::new(Importer { sources: sources.to_vec() });
        t.import_from("sys", "meta_path")?.call_method(name!("append"), &[importer], t)?;
    }
    Ok(())
}

/// Finds and loads the modules whose source the host provides.
#[derive(Trace)]
#[class(name = "host_importer", module = "pyweft", methods)]
struct Importer {
    #[trace(skip, clone)]
    sources: Vec<ImportSource>,
}

impl Importer {
    fn find(&self, name: &str) -> io::Result<Option<Found>> {
        // Such a name could escape from the source tree.
        if name.contains(['/', '\0']) || name.split('.').any(str::is_empty) {
            return Ok(None);
        }
        let stem = name.replace('.', "/");
        let found = self.sources.iter().find_map(|source| source.find_file(&stem).transpose()).transpose()?;
        let is_folder = || self.sources.iter().any(|source| source.has_folder(&stem));
        Ok(found.or_else(|| is_folder().then_some(Found { file: None, is_package: true })))
    }
}

#[methods]
impl Importer {
    fn find_spec(
        this: &Ref<Self>,
        name: &str,
        _path: Option<&Value>,
        _target: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        let importer: &Importer = this;
        let found = run_detached(t, || Ok(importer.find(name)?)).map_err(|exception| exception.raise(t))?;
        let Some(Found { file, is_package }) = found else { return Ok(None) };
        let spec = t.import_from("_frozen_importlib", "ModuleSpec")?.call(&[name.into(), this.into()], t)?;
        if is_package {
            spec.set_attr(name!("submodule_search_locations"), List::empty(), t)?;
        }
        if let Some((path, source)) = file {
            spec.set_attr(name!("origin"), os_text(path, t)?, t)?;
            spec.set_attr(name!("has_location"), true, t)?;
            spec.set_attr(name!("loader_state"), Bytes::new(&source)?, t)?;
        }
        Ok(Some(spec))
    }

    /// Returns `None`, which asks for a default module object.
    fn create_module(&self, _spec: &Value) {}

    fn exec_module(&self, module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
        let spec = module.as_value().get_attr(name!("__spec__"), t)?;
        let Ok(source) = spec.get_attr(name!("loader_state"), t)?.into_ref::<Bytes>() else { return Ok(()) };
        let file_name = spec.get_attr(name!("origin"), t)?.str(t)?;
        remember_lines(&file_name, &String::from_utf8_lossy(source.as_bytes()), t)?;
        let code = compiling::compile_bytes(source.as_bytes(), &file_name, &compiling::options(Mode::Exec, t), t)?;
        lifecycle::execute(code.as_value(), &module.dict, t)
    }
}
