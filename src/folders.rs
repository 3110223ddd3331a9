//! Folders that the host grants to Python code.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use pyweft_modules::os::descriptors::Descriptors;
use pyweft_modules::support::paths::os_text;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::folders::Folders as Opened;

use crate::{Builder, Error};

/// A folder to [grant](Builder::folder) to Python code, with all that is in it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Folder {
    path: PathBuf,
    alias: Option<PathBuf>,
    is_writable: bool,
}

impl Folder {
    /// A folder that Python code can read, but not change in any way.
    pub fn read_only(path: impl Into<PathBuf>) -> Folder {
        Folder { path: path.into(), alias: None, is_writable: false }
    }

    /// A folder in which Python code can also make, change and remove files.
    pub fn writable(path: impl Into<PathBuf>) -> Folder {
        Folder { is_writable: true, ..Folder::read_only(path) }
    }

    /// Shows the folder to Python code at `path`, in place of the host's path. `"."` makes it the working directory.
    pub fn at(mut self, path: impl Into<PathBuf>) -> Folder {
        self.alias = Some(path.into());
        self
    }

    /// An `OSError` that names the folder, such as `FileNotFoundError`.
    fn failure(&self, error: &io::Error, t: &mut Thread) -> Raised {
        let Some(number) = error.raw_os_error() else {
            return value_error(format!("cannot grant the folder {}: {error}", self.path.display()));
        };
        let text = error.to_string();
        let reason = format!("cannot grant the folder: {}", text.split(" (os error").next().unwrap_or_default());
        match os_text(&self.path, t) {
            Ok(path) => {
                Raised::by_calling(exceptions::OSError::class().as_value(), &[number.into(), reason.into(), path], t)
            }
            Err(raised) => raised,
        }
    }
}

impl Builder {
    /// Lets Python code use the files in a folder. Neither `..` nor a link leads out of it, and any path outside the
    /// granted folders raises `PermissionError`.
    ///
    /// ```
    /// use pyweft::{Folder, Interpreter};
    ///
    /// let reports = tempfile::tempdir()?;
    /// let py = Interpreter::builder().folder(Folder::writable(reports.path()).at("/reports")).build()?;
    /// py.load("report.py", "import pathlib; pathlib.Path('/reports/total.txt').write_text('420')")?;
    /// assert_eq!(std::fs::read_to_string(reports.path().join("total.txt"))?, "420");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The first [`build`](Self::build) opens the folders, and all the builder's interpreters share them. It fails
    /// with an `OSError` if one cannot be opened. It fails with a `ValueError` if two are at one path, or if
    /// [`Capability::Files`](crate::Capability::Files) is allowed too, since that would lift the folders' limits.
    pub fn folder(mut self, folder: Folder) -> Builder {
        self.folders.granted.push(folder);
        // Clones of the builder must not get the new folder.
        self.folders.opened = Arc::default();
        self
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Folders {
    granted: Vec<Folder>,
    opened: Arc<OnceLock<Arc<Opened>>>,
}

impl Folders {
    /// Call this once the interpreter has its table of descriptors, and its capabilities have been denied.
    pub fn install(&self, t: &mut Thread) -> Result<(), Error> {
        if !self.granted.is_empty() {
            Descriptors::grant(self.open(t).map_err(|raised| Error::python(raised, t))?, t);
        }
        Ok(())
    }

    fn open(&self, t: &mut Thread) -> PyResult<&Arc<Opened>> {
        if t.gate(Capability::Files).is_ok() {
            return Err(value_error("cannot grant folders as well as Capability::Files, which allows every file"));
        }
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let mut opened = Opened::default();
        for folder in &self.granted {
            let granted = t.detached(|| opened.grant(&folder.path, folder.alias.as_deref(), folder.is_writable));
            granted.map_err(|error| folder.failure(&error, t))?;
        }
        Ok(self.opened.get_or_init(|| Arc::new(opened)))
    }
}
