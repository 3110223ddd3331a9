//! Exceptions: the classes, raising and handling.

mod base;
mod classes;
pub mod groups;
mod handled;
mod members;
mod os;
pub(crate) mod raised;
mod syntax;
mod traceback;
mod unicode;

pub use base::BaseException;
pub use classes::*;
pub use traceback::Traceback;
