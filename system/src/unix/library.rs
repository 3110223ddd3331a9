//! Shared libraries. A failure is the loader's own message.

use std::ffi::{CStr, c_int};
use std::ptr;

pub use libc::{RTLD_GLOBAL, RTLD_LOCAL};

use crate::text::copy_text;

pub type Loaded<T> = Result<T, Vec<u8>>;

pub const TIME_SIZE: usize = size_of::<libc::time_t>();

/// Takes this thread's latest message, which is empty if nothing has failed.
fn take_message() -> Vec<u8> {
    // SAFETY: `dlerror` gives null, or a string that lasts until this thread next uses the loader.
    unsafe { copy_text(libc::dlerror()) }
}

/// Loads a library and binds all its symbols, and gives its handle. `None` is the program itself.
///
/// # Safety
/// The library's initialisers run, and must be sound.
pub unsafe fn open(name: Option<&CStr>, mode: c_int) -> Loaded<usize> {
    // SAFETY: the name is null or a C string, and the caller answers for the library.
    let handle = unsafe { libc::dlopen(name.map_or(ptr::null(), CStr::as_ptr), mode | libc::RTLD_NOW) };
    if handle.is_null() { Err(take_message()) } else { Ok(handle.expose_provenance()) }
}

/// The address of a symbol. The message is empty if the symbol exists but is null.
///
/// # Safety
/// `handle` must be that of an open library, or one of the loader's special handles.
pub unsafe fn find_symbol(handle: usize, name: &CStr) -> Loaded<usize> {
    take_message();
    // SAFETY: the name is a C string, and the caller answers for the handle.
    let address = unsafe { libc::dlsym(ptr::with_exposed_provenance_mut(handle), name.as_ptr()) };
    if address.is_null() { Err(take_message()) } else { Ok(address.expose_provenance()) }
}

/// # Safety
/// `handle` must be that of an open library, whose code and data nothing will use again.
pub unsafe fn close(handle: usize) -> Loaded<()> {
    // SAFETY: the caller answers for the handle.
    if unsafe { libc::dlclose(ptr::with_exposed_provenance_mut(handle)) } == 0 { Ok(()) } else { Err(take_message()) }
}
