//! Exceptions: the classes, raising and handling.

mod base;
mod classes;
mod handled;
pub(crate) mod raised;
mod traceback;

pub use base::BaseException;
pub use classes::*;
pub use traceback::Traceback;
