//! `_cdata`: the memory, libraries and calls beneath `_ctypes`, which is written in Python.
//!
//! Nothing here relies on that Python code, or on what a class says of itself. Every access is to a [`region::Region`],
//! and is checked against its bounds. A region lies either in a [`block::Block`], which keeps a buffer alive, or at a raw
//! address. Raw addresses, libraries and calls need a [`Trust`], which only [`trust`] gives.

mod block;
mod callback;
mod data;
mod function;
mod library;
mod number;
mod region;

use std::num::NonZeroUsize;

use pyweft_ffi::Trust;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::library::{RTLD_GLOBAL, RTLD_LOCAL, TIME_SIZE};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add("CData", data::CData::class(), t)?;
    module.add_class::<block::Block>(t)?;
    module.add("Callback", callback::Callback::class(), t)?;
    module.add_class::<function::Signature>(t)?;
    module.add_class::<number::Number>(t)?;
    module.add_functions(data::Data::functions(), t)?;
    module.add_functions(function::Errors::functions(), t)?;
    module.add_functions(library::Libraries::functions(), t)?;
    module.add("LONG_DOUBLE_DIGITS", pyweft_ffi::LONG_DOUBLE_DIGITS, t)?;
    module.add("POINTER_SIZE", size_of::<usize>(), t)?;
    module.add("RTLD_GLOBAL", RTLD_GLOBAL, t)?;
    module.add("RTLD_LOCAL", RTLD_LOCAL, t)?;
    module.add("SIZEOF_TIME_T", TIME_SIZE, t)
}

fn trust(t: &Thread) -> PyResult<Trust> {
    t.gate(Capability::RawMemory).map(|()| Trust::after_gate())
}

fn non_null(address: usize) -> PyResult<NonZeroUsize> {
    NonZeroUsize::new(address).ok_or_else(|| value_error("NULL pointer access"))
}
