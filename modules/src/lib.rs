//! The native modules. Internal to pyweft: nothing here is stable.

mod builtins;
mod contextvars;
mod warnings;

use pyweft_objects::prelude::*;

/// Fills a new module.
pub type Init = fn(&Ref<Module>, &mut Thread) -> PyResult<()>;

/// Each native module's name, in alphabetical order.
#[rustfmt::skip]
pub const NATIVE_MODULES: &[(&str, Init)] = &[
    ("builtins", builtins::init),
    ("_contextvars", contextvars::init),
    ("_warnings", warnings::init),
];
