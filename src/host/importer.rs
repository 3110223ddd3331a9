//! Imports source that the host reads, so that Python code needs no access to files for it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyweft_compiler::Mode;
use pyweft_modules::support::paths::{os_text, os_texts};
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

    /// The sources that are real folders. Their data files are read like any others, so the host must allow that.
    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().map(|source| &*source.root).filter(|root| !root.as_os_str().is_empty())
    }

    /// The standard loader for `path`, if that is in one of the folders.
    fn file_loader(&self, name: &str, path: &Path, t: &mut Thread) -> PyResult<Option<Value>> {
        if !self.folders().any(|folder| path.starts_with(folder)) {
            return Ok(None);
        }
        let arguments = [name.into(), os_text(path, t)?];
        t.import_from("_frozen_importlib_external", "SourceFileLoader")?.call(&arguments, t).map(Some)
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

    /// For `importlib.resources`.
    fn get_resource_reader(&self, name: &str, t: &mut Thread) -> PyResult<Option<Value>> {
        let found = run_detached(t, || Ok(self.find(name)?)).map_err(|exception| exception.raise(t))?;
        let Some((path, _)) = found.and_then(|found| found.file) else { return Ok(None) };
        let loader = self.file_loader(name, &path, t)?;
        loader.map(|loader| loader.call_method(name!("get_resource_reader"), &[name.into()], t)).transpose()
    }

    /// For `pkgutil.get_data`.
    fn get_data(&self, path: &str, t: &mut Thread) -> PyResult<Option<Value>> {
        let loader = self.file_loader("", path.as_ref(), t)?;
        loader.map(|loader| loader.call_method(name!("get_data"), &[path.into()], t)).transpose()
    }

    /// For `importlib.metadata`. A search that names its own path leaves the host's folders out.
    fn find_distributions(&self, context: &Value, t: &mut Thread) -> PyResult<Value> {
        if !context.get_attr(name!("path"), t)?.is(&t.import_from("sys", "path")?) {
            return Ok(List::empty().into());
        }
        let settings = Dict::new();
        settings.insert("name", context.get_attr(name!("name"), t)?, t)?;
        settings.insert("path", os_texts(self.folders(), t)?, t)?;
        let finder = t.import_from("importlib.metadata", "MetadataPathFinder")?;
        let context = finder.get_attr(name!("Context"), t)?.call_unpacked(&[], Some(&settings), t)?;
        finder.call_method(name!("find_distributions"), &[context], t)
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
