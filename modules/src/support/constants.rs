//! Copying the system's constants into modules.

use pyweft_objects::prelude::*;
use pyweft_system::constants::Table;

pub fn add_constants(module: &Module, constants: Table, t: &mut Thread) -> PyResult<()> {
    constants.iter().try_for_each(|(name, value)| module.add(name, value, t))
}
