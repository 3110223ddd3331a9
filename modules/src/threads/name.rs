//! The system's names for a thread and for its thread library.

#![allow(unsafe_code)]

use pyweft_objects::prelude::*;
use pyweft_objects::text;

/// In bytes. The system takes no more.
pub(super) const LONGEST_NAME: usize = 15;

/// Such as "NPTL 2.36", if the C library tells.
pub(crate) fn library_version() -> Option<String> {
    const LIBPTHREAD_VERSION: libc::c_int = 3;
    let mut buffer = [0_u8; 64];
    // SAFETY: the system writes no more than the length that it is given.
    unsafe { libc::confstr(LIBPTHREAD_VERSION, buffer.as_mut_ptr().cast(), buffer.len()) };
    let version = std::ffi::CStr::from_bytes_until_nul(&buffer).ok()?.to_str().ok()?;
    (!version.is_empty()).then(|| version.to_owned())
}

pub(super) struct Naming;

#[functions("_thread")]
impl Naming {
    /// Name the calling thread.
    fn set_name(#[named] name: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        *t.attachment.state().data().name.lock() = name.to_string();
        let mut buffer = [0; LONGEST_NAME + 1];
        let encoded = text::encode(name, "utf-8", "replace", t)?;
        buffer[..LONGEST_NAME].iter_mut().zip(encoded.as_bytes()).for_each(|(place, &byte)| *place = byte);
        // SAFETY: the buffer ends with a zero.
        unsafe { libc::prctl(libc::PR_SET_NAME, buffer.as_ptr()) };
        Ok(())
    }

    /// The system's name for the calling thread.
    fn _get_name(t: &mut Thread) -> PyResult<Ref<Str>> {
        let mut buffer = [0_u8; LONGEST_NAME + 1];
        // SAFETY: the system writes at most the 16 bytes that the buffer has.
        unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
        text::fs_decode(buffer.split(|&byte| byte == 0).next().unwrap_or_default(), t)
    }
}
