//! What the host gives to Python: modules, functions, classes and importable source.

mod class;
mod function;
mod importer;
mod instance;
mod module;

pub use class::Class;
pub use function::poll;
pub(crate) use function::{drop_detached, is_running_on, run_detached};
pub(crate) use importer::{ImportSource, install_importer};
pub use instance::Instance;
pub(crate) use instance::{unwrap_instance, wrap_instance};
pub use module::Module;
