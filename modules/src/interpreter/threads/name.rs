//! The system's name for a thread.

use std::ffi::CStr;

use pyweft_objects::prelude::*;
use pyweft_objects::text;
use pyweft_system::threads::{self, LONGEST_NAME};

use crate::interpreter::supervision::HostCall;

pub(super) struct Naming;

#[functions("_thread")]
impl Naming {
    /// Name the calling thread.
    fn set_name(#[named] name: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        *t.attachment.state().data().name.lock() = name.to_string();
        // The host only lends its thread to a call, so the system's name stays, and this one ends with the call.
        if HostCall::of(t).is_some_and(|call| call.id == t.attachment.state().id()) {
            t.at_exit(|t| t.attachment.state().data().name.lock().clear());
            return Ok(());
        }
        let mut buffer = [0; LONGEST_NAME + 1];
        let encoded = text::encode(name, "utf-8", "replace", t)?;
        buffer[..LONGEST_NAME].iter_mut().zip(encoded.as_bytes()).for_each(|(place, &byte)| *place = byte);
        let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
        threads::set_name(name).map_err(|error| exceptions::os_error(error, &[], t))
    }

    /// The system's name for the calling thread.
    fn _get_name(t: &mut Thread) -> PyResult<Ref<Str>> {
        let name = threads::name().map_err(|error| exceptions::os_error(error, &[], t))?;
        text::fs_decode(name.as_bytes(), t)
    }
}
