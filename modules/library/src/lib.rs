//! Python's standard library, compiled at build time and embedded. Internal to pyweft: nothing here is stable.
//!
//! `overrides/README.md` says how to replace or adjust a module.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use pyweft_compiler::bytecode::{Code, Constant, SharedCode};

static SOURCES: &str = include_str!(concat!(env!("OUT_DIR"), "/sources.txt"));
static CODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/code.bin"));
/// Sorted by name.
static MODULES: &[Module] = &include!(concat!(env!("OUT_DIR"), "/modules.rs"));
static DATA_FILES: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/data_files.rs"));

#[derive(Debug)]
pub struct Module {
    /// Such as `json.decoder`.
    pub name: &'static str,
    /// Such as `json/decoder.py` or `json/__init__.py`.
    pub path: &'static str,
    pub is_package: bool,
    source: Range<usize>,
    code: Range<usize>,
}

impl Module {
    pub fn source(&self) -> &'static str {
        &SOURCES[self.source.clone()]
    }

    /// Decodes the code anew at each call. It was compiled without `-O`.
    pub fn code(&self) -> Arc<Code> {
        Arc::new(decode(&CODE[self.code.clone()]))
    }
}

/// The code comes without its inner code, which follows, each with its place among the constants.
fn decode(bytes: &'static [u8]) -> Code {
    let (mut code, inner): (Code, Vec<(usize, &[u8])>) =
        postcard::from_bytes(bytes).expect("the build script encodes with the same types");
    for (place, bytes) in inner {
        code.constants[place] = Constant::Code(SharedCode::encoded(bytes, decode));
    }
    code
}

pub fn find(dotted_name: &str) -> Option<&'static Module> {
    MODULES.binary_search_by_key(&dotted_name, |module| module.name).ok().map(|index| &MODULES[index])
}

/// Sorted by name.
pub fn modules() -> &'static [Module] {
    MODULES
}

/// The path and the contents of each module's source, and of each file that modules read, such as pip's wheel.
pub fn files() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    MODULES.iter().map(|module| (module.path, module.source().as_bytes())).chain(DATA_FILES.iter().copied())
}
