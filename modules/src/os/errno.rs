//! `errno`: the system's error numbers.

use pyweft_objects::prelude::*;
use pyweft_system::constants::ERRORS;

use crate::support::constants::add_constants;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let names = Dict::new();
    for (name, number) in ERRORS.iter() {
        names.insert(number, name, t)?;
    }
    add_constants(module, ERRORS, t)?;
    module.add("errorcode", names, t)
}
