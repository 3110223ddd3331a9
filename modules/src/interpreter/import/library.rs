//! The embedded library, as the import system sees it.

use std::sync::{Arc, LazyLock, OnceLock};

use pyweft_compiler::bytecode::Code;
use pyweft_objects::prelude::*;

use crate::support::paths::{LIBRARY, LIBRARY_FOLDER, os_text};

/// Modules that nothing on `sys.path` can hide, because other Pythons have them loaded before a program starts.
const FROZEN: &[&str] = &[
    "__hello__",
    "__phello__",
    "__phello__.spam",
    "_collections_abc",
    "_pyweft_prompt",
    "_pyweft_start",
    "_sitebuiltins",
    "abc",
    "codecs",
    "encodings",
    "genericpath",
    "importlib.machinery",
    "importlib.util",
    "io",
    "linecache",
    "ntpath",
    "os",
    "posixpath",
    "runpy",
    "site",
    "stat",
    "zipimport",
];

/// What every interpreter loads, which is therefore decoded only once.
const START_UP: [&str; 3] = ["importlib._bootstrap", "importlib._bootstrap_external", "_pyweft_start"];
static DECODED: LazyLock<[OnceLock<Arc<Code>>; 3]> = LazyLock::new(Default::default);

pub fn find_frozen(name: &str) -> Option<&'static pyweft_library::Module> {
    match name {
        "_frozen_importlib" => pyweft_library::find(START_UP[0]),
        "_frozen_importlib_external" => pyweft_library::find(START_UP[1]),
        _ => FROZEN.contains(&name).then(|| pyweft_library::find(name))?,
    }
}

pub fn code_of(module: &'static pyweft_library::Module, t: &mut Thread) -> PyResult<Value> {
    let (code, file_name) = match START_UP.iter().position(|name| *name == module.name) {
        Some(index) => {
            (DECODED[index].get_or_init(|| module.code()).clone(), format!("<frozen {}>", module.name).into())
        }
        None => (module.code(), os_text(LIBRARY.join(module.path), t)?),
    };
    Ok(pyweft_vm::Code::new(code, file_name.str(t)?).into())
}

/// The module whose code has this file name.
pub fn module_at(file_name: &Str) -> Option<&'static str> {
    let file_name = String::from_utf8_lossy(file_name.as_bytes());
    let name = match file_name.strip_prefix("<frozen ") {
        Some(rest) => rest.strip_suffix('>')?,
        None => file_name.rsplit_once(LIBRARY_FOLDER)?.1.strip_prefix('/')?.strip_suffix(".py")?,
    };
    Some(pyweft_library::find(&name.trim_end_matches("/__init__").replace('/', "."))?.name)
}

pub fn frozen_code(name: &str, t: &mut Thread) -> PyResult<Value> {
    code_of(find_frozen(name).ok_or_else(|| not_frozen(name))?, t)
}

pub fn not_frozen(name: &str) -> Raised {
    let message = format!("No such frozen object named '{name}'");
    exceptions::import_error::<exceptions::ImportError>(message, name.into(), Value::NONE, Value::NONE)
}
