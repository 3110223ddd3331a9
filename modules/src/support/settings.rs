//! What an interpreter is told when it starts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use pyweft_objects::prelude::*;

/// What a host lets an interpreter have of the process's descriptors.
#[derive(Clone, Debug)]
pub struct Confinement {
    /// How many it may have open at once.
    pub limit: usize,
    /// Its standard input, which is empty if this is `None`.
    pub input: Option<i32>,
    /// What else it may use but not close, beside standard output and error.
    pub lent: Vec<i32>,
}

/// The defaults suit an embedded interpreter, which the environment does not influence.
#[derive(Clone, Debug)]
pub struct Settings {
    pub argv: Vec<OsString>,
    pub original_argv: Vec<OsString>,
    /// A program that runs Python, if there is one.
    pub executable: Option<PathBuf>,
    /// The folder that holds `pyvenv.cfg`.
    pub virtual_environment: Option<PathBuf>,
    /// Searched before the standard library.
    pub module_paths: Vec<PathBuf>,
    pub warning_options: Vec<String>,
    pub x_options: Vec<String>,
    pub stream_encoding: String,
    pub stream_errors: String,
    pub cache_prefix: Option<PathBuf>,
    /// Given only if the user chose it.
    pub max_int_digits: Option<usize>,
    pub cpu_count: Option<i32>,
    /// How many threads that Python code started may run at once.
    pub thread_limit: usize,
    /// `None` if the process's descriptors are all the interpreter's own.
    pub confinement: Option<Confinement>,
    pub optimize: u8,
    pub verbose: u8,
    pub bytes_warning: u8,
    /// `-d`, which only shows in `sys.flags`.
    pub debugs: bool,
    pub inspects: bool,
    pub is_interactive: bool,
    pub is_quiet: bool,
    pub is_isolated: bool,
    pub is_unbuffered: bool,
    pub uses_environment: bool,
    pub uses_site: bool,
    pub uses_user_site: bool,
    pub has_safe_path: bool,
    pub writes_bytecode: bool,
    pub randomizes_hashes: bool,
    pub dev_mode: bool,
    pub utf8_mode: bool,
    pub warns_of_default_encoding: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            argv: vec![OsString::new()],
            original_argv: Vec::new(),
            executable: None,
            virtual_environment: None,
            module_paths: Vec::new(),
            warning_options: Vec::new(),
            x_options: Vec::new(),
            stream_encoding: "utf-8".to_owned(),
            stream_errors: "strict".to_owned(),
            cache_prefix: None,
            max_int_digits: None,
            cpu_count: None,
            thread_limit: usize::MAX,
            confinement: None,
            optimize: 0,
            verbose: 0,
            bytes_warning: 0,
            debugs: false,
            inspects: false,
            is_interactive: false,
            is_quiet: false,
            is_isolated: false,
            is_unbuffered: false,
            uses_environment: false,
            uses_site: false,
            uses_user_site: false,
            has_safe_path: false,
            writes_bytecode: false,
            randomizes_hashes: true,
            dev_mode: false,
            utf8_mode: true,
            warns_of_default_encoding: false,
        }
    }
}

impl Settings {
    /// Makes these the settings of the interpreter of `t`, unless it has some already, and gives those in force.
    pub(crate) fn choose(self, t: &Thread) -> Arc<Settings> {
        t.state::<Chosen>().0.get_or_init(|| Arc::new(self)).clone()
    }

    /// The value of `-X name=value`, which is empty for `-X name`.
    pub fn x_option(&self, name: &str) -> Option<&str> {
        self.x_options.iter().find_map(|option| match option.strip_prefix(name)? {
            "" => Some(""),
            rest => rest.strip_prefix('='),
        })
    }
}

#[derive(Trace, Default)]
struct Chosen(#[trace(skip, reset)] OnceLock<Arc<Settings>>);

pub fn settings(t: &Thread) -> Arc<Settings> {
    t.state::<Chosen>().0.get().cloned().unwrap_or_default()
}
