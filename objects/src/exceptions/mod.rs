//! Exceptions: the classes, raising and handling.

mod base;
mod classes;
pub mod display;
pub mod groups;
mod handled;
mod members;
mod os;
mod plain;
pub(crate) mod raised;
mod syntax;
mod traceback;
mod unicode;
pub mod warnings;

pub use base::BaseException;
pub use classes::*;
pub(crate) use handled::Handled;
pub use traceback::Traceback;
