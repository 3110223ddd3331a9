//! The native modules. Internal to pyweft: nothing here is stable.

pub mod atexit;
mod builtins;
pub mod compiling;
mod contextvars;
pub mod debugging;
mod marshal;
mod pyweft;
mod queue;
pub mod signal;
pub mod threads;
mod warnings;

use pyweft_objects::prelude::*;

/// Fills a new module.
pub type Init = fn(&Ref<Module>, &mut Thread) -> PyResult<()>;

/// Each native module's name, in alphabetical order.
#[rustfmt::skip]
pub const NATIVE_MODULES: &[(&str, Init)] = &[
    ("atexit", atexit::init),
    ("builtins", builtins::init),
    ("_contextvars", contextvars::init),
    ("pyweft", pyweft::init),
    ("_queue", queue::init),
    ("_signal", signal::init),
    ("_thread", threads::init),
    ("_contextvars", contextvars::init),
    ("_opcode", compiling::opcode::init),
    ("_syntax", compiling::syntax::init),
    ("_warnings", warnings::init),
    ("builtins", builtins::init),
    ("marshal", marshal::init),
];
