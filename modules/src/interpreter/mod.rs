//! The modules that are the interpreter's own: start-up and shutdown, import, `sys`, threads and the built-in functions.
//!
//! They may use every other group.

pub(crate) mod abc;
pub(crate) mod asyncio;
pub mod atexit;
pub(crate) mod builtins;
pub mod compiling;
pub(crate) mod contextvars;
pub mod debugging;
pub(crate) mod gc;
pub mod import;
pub mod lifecycle;
pub(crate) mod marshal;
pub(crate) mod pyweft;
pub(crate) mod queue;
pub mod supervision;
pub mod sys;
pub mod threads;
pub(crate) mod type_modules;
pub(crate) mod warnings;
pub(crate) mod weakref;
