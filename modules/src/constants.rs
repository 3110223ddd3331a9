//! Copying the C library's constants into modules.

/// A table of the named constants of `libc`, for [`add_constants`].
macro_rules! libc_constants {
    ($($name:ident)*) => {
        &[$((stringify!($name), libc::$name as i64)),*]
    };
}
pub(crate) use libc_constants;
use pyweft_objects::prelude::*;

pub fn add_constants(module: &Module, constants: &[(&'static str, i64)], t: &mut Thread) -> PyResult<()> {
    constants.iter().try_for_each(|(name, value)| module.add(name, *value, t))
}
