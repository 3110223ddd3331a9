//! What every group of modules may use: settings, paths, auditing and common parameters. It uses no other group.

mod auditing;
pub(crate) mod constants;
pub mod paths;
mod seconds;
mod settings;

pub(crate) use auditing::Auditing;
pub use auditing::{audit, is_audited};
pub(crate) use seconds::{LONGEST_WAIT, Seconds};
pub use settings::{Confinement, Settings, settings};
