//! The native modules. Internal to pyweft: nothing here is stable.

pub mod atexit;
mod bisect;
mod builtins;
mod codecs;
mod collections;
pub mod compiling;
mod constants;
mod contextvars;
mod csv;
pub mod debugging;
mod errno;
mod functools;
mod heapq;
pub mod import;
mod io;
mod itertools;
mod json;
pub mod lifecycle;
mod locale;
mod marshal;
mod math;
mod operator;
mod packing;
pub mod posix;
mod pyweft;
mod queue;
mod random;
mod select;
pub mod signal;
mod socket;
mod sre;
mod string;
pub mod sys;
mod termios;
pub mod threads;
mod time;
mod type_modules;
mod unicodedata;
mod warnings;
mod weakref;

use pyweft_objects::prelude::*;

/// Fills a new module.
pub type Init = fn(&Ref<Module>, &mut Thread) -> PyResult<()>;

/// Each native module's name, in alphabetical order.
#[rustfmt::skip]
pub const NATIVE_MODULES: &[(&str, Init)] = &[
    ("_typing", type_modules::init_typing),
    ("_weakref", weakref::init),
    ("atexit", atexit::init),
    ("_bisect", bisect::init),
    ("builtins", builtins::init),
    ("_codecs", codecs::init),
    ("_collections", collections::init),
    ("_contextvars", contextvars::init),
    ("_functools", functools::init),
    ("_heapq", heapq::init),
    ("_csv", csv::init),
    ("_imp", import::imp::init),
    ("_io", io::init),
    ("_json", json::init),
    ("_locale", locale::init),
    ("marshal", marshal::init),
    ("_opcode", compiling::opcode::init),
    ("_operator", operator::init),
    ("_faulthandler", debugging::faults::init),
    ("pyweft", pyweft::init),
    ("_queue", queue::init),
    ("select", select::init),
    ("_signal", signal::init),
    ("_socket", socket::init),
    ("_string", string::init),
    ("_suggestions", debugging::suggestions::init),
    ("_thread", threads::init),
    ("_contextvars", contextvars::init),
    ("_faulthandler", debugging::faults::init),
    ("_csv", csv::init),
    ("_opcode", compiling::opcode::init),
    ("_syntax", compiling::syntax::init),
    ("sys", sys::init),
    ("termios", termios::init),
    ("_thread", threads::init),
    ("itertools", itertools::init),
    ("_sre", sre::init),
    ("errno", errno::init),
    ("math", math::init),
    ("posix", posix::init),
    ("_random", random::init),
    ("_struct", packing::init),
    ("time", time::init),
    ("unicodedata", unicodedata::init),
    ("_warnings", warnings::init),
];
