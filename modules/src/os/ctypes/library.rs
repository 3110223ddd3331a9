//! Loading shared libraries, and finding their symbols.

use std::ffi::CString;

use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;
use pyweft_objects::text::fs_decode;
use pyweft_system::library::Loaded;

use super::function::run_foreign;
use super::trust;

fn c_string(name: &Bytes) -> PyResult<CString> {
    CString::new(memory::copy(name.as_bytes())?).map_err(|_| value_error("embedded null byte"))
}

fn checked<T>(outcome: Loaded<T>, t: &mut Thread) -> PyResult<T> {
    match outcome {
        Ok(result) => Ok(result),
        Err(message) => Err(Raised::with_text::<OSError>(fs_decode(&message, t)?.as_text())),
    }
}

pub struct Libraries;

// The loader has a lock and runs the library's own code, so each of these is a foreign call.
#[functions("_cdata")]
impl Libraries {
    /// Loads a library, or the program itself for `None`, and gives its handle.
    fn open_library(name: Nullable<&Bytes>, mode: i32, t: &mut Thread) -> PyResult<usize> {
        let (trust, name) = (trust(t)?, name.0.map(c_string).transpose()?);
        checked(run_foreign(t, || trust.open_library(name.as_deref(), mode)), t)
    }

    /// The address of a symbol, or else the loader's message.
    fn find_symbol(handle: usize, name: &Bytes, t: &mut Thread) -> PyResult<Value> {
        let (trust, name) = (trust(t)?, c_string(name)?);
        match run_foreign(t, || trust.find_symbol(handle, &name)) {
            Ok(address) => Ok(address.into()),
            Err(message) => Ok(fs_decode(&message, t)?.into()),
        }
    }

    fn close_library(handle: usize, t: &mut Thread) -> PyResult<()> {
        let trust = trust(t)?;
        checked(run_foreign(t, || trust.close_library(handle)), t)
    }
}
