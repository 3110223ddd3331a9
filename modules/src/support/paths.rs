//! Where the installation is, and where the embedded library pretends to be.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pyweft_objects::prelude::*;
use pyweft_objects::text::fs_decode;
use pyweft_system::text::bytes_of;

/// The running program, with links resolved.
pub static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap_or_default());

/// The installed program. It differs from the running one if `venv --copies` made that.
pub static BASE_PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| original_of(&PROGRAM).unwrap_or_else(|| PROGRAM.clone()));

fn original_of(program: &Path) -> Option<PathBuf> {
    let settings = std::fs::read_to_string(program.ancestors().nth(2)?.join("pyvenv.cfg")).ok()?;
    let value = |key: &str| settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = "));
    value("executable").filter(|_| value("implementation") == Some("pyweft")).map(PathBuf::from)
}

pub static BASE_PREFIX: LazyLock<&Path> =
    LazyLock::new(|| BASE_PROGRAM.ancestors().nth(2).unwrap_or(Path::new("/usr/local")));

pub const LIBRARY_FOLDER: &str = "lib/pyweft3.14t";

/// The embedded modules have file names under this folder, which need not exist.
pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| BASE_PREFIX.join(LIBRARY_FOLDER));

pub fn os_text(text: impl AsRef<OsStr>, t: &mut Thread) -> PyResult<Value> {
    fs_decode(bytes_of(text.as_ref()), t).map(Value::from)
}

pub fn os_texts<T: AsRef<OsStr>>(texts: impl IntoIterator<Item = T>, t: &mut Thread) -> PyResult<Ref<List>> {
    List::new(texts.into_iter().map(|text| os_text(text, t)).collect::<PyResult<Vec<_>>>()?)
}
