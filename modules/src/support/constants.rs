//! Copying the system's constants into modules, and the functions that it has.

use pyweft_objects::prelude::*;
use pyweft_objects::support::{Builtin, Static};
use pyweft_system::constants::{LACKING_FUNCTIONS, Table};

pub fn add_constants(module: &Module, constants: Table, t: &mut Thread) -> PyResult<()> {
    constants.iter().try_for_each(|(name, value)| module.add(name, value, t))
}

/// Leaves out the functions that the system lacks, since programs ask for them with `hasattr`.
pub fn add_available(module: &Module, functions: &'static [Static<Builtin>], t: &mut Thread) -> PyResult<()> {
    let mut available = functions.iter().filter(|function| !LACKING_FUNCTIONS.contains(&function.payload().name()));
    available.try_for_each(|function| module.add_functions(std::slice::from_ref(function), t))
}
