//! C functions that run a closure.

use std::ffi::c_void;
use std::sync::Arc;

use libffi::low::{self, CodePtr};
use libffi::raw;
use pyweft_system::Errno;

use crate::{CType, Signature, Trust};

/// Takes the bytes of each argument, zeros to replace with the result, and the caller's `errno`, which it may change.
type Run = dyn Fn(&[&[u8]], &mut [u8], &mut Errno) + Send + Sync;

struct Handler {
    signature: Arc<Signature>,
    run: Box<Run>,
}

/// A function that C code can call, from any thread, until this is dropped.
pub struct Callback {
    closure: *mut raw::ffi_closure,
    code: CodePtr,
    handler: Arc<Handler>,
}

// SAFETY: the closure is written only in `new`, any thread may free it, and the handler is `Send + Sync`.
unsafe impl Send for Callback {}
// SAFETY: as for `Send`.
unsafe impl Sync for Callback {}

/// libffi wants an integer result as a whole register.
fn widen(bytes: &[u8], is_signed: bool) -> u64 {
    let (mut word, unused) = ([0; 8], 64 - 8 * bytes.len());
    let start = if cfg!(target_endian = "big") { 8 - bytes.len() } else { 0 };
    word[start..][..bytes.len()].copy_from_slice(bytes);
    let bits = u64::from_ne_bytes(word);
    if is_signed { ((bits << unused) as i64 >> unused) as u64 } else { bits }
}

/// # Safety
/// libffi must be the caller, for a `Callback` that is alive as the call starts.
unsafe extern "C" fn enter(_: *mut raw::ffi_cif, result: *mut c_void, arguments: *mut *mut c_void, data: *mut c_void) {
    let mut errno = Errno::last();
    // SAFETY: `data` is the callback's handler, which the new count keeps even if the handler drops the callback.
    // libffi passes a pointer to each argument of the signature, and room for its result or for a register.
    unsafe {
        Arc::increment_strong_count(data.cast::<Handler>());
        let handler = Arc::from_raw(data.cast::<Handler>());
        let places = handler.signature.arguments.iter().enumerate();
        let arguments: Vec<&[u8]> = places
            .map(|(index, place)| std::slice::from_raw_parts(arguments.add(index).read().cast::<u8>(), place.len()))
            .collect();
        let mut bytes = vec![0; handler.signature.result_size];
        (handler.run)(&arguments, &mut bytes, &mut errno);
        match handler.signature.result {
            CType::Void => {}
            CType::Integer { is_signed, .. } => result.cast::<u64>().write_unaligned(widen(&bytes, is_signed)),
            _ => result.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
        }
    }
    errno.restore();
}

impl Callback {
    /// `None` if the system gives no executable memory.
    pub fn new(
        _: Trust,
        signature: Arc<Signature>,
        run: impl Fn(&[&[u8]], &mut [u8], &mut Errno) + Send + Sync + 'static,
    ) -> Option<Callback> {
        let (closure, code) = low::try_closure_alloc()?;
        let callback = Callback { closure, code, handler: Arc::new(Handler { signature, run: Box::new(run) }) };
        let (cif, data) = (callback.handler.signature.cif.as_raw_ptr(), Arc::as_ptr(&callback.handler).cast_mut());
        // SAFETY: the closure is newly allocated, and the callback keeps the handler and its interface alive. The
        // program answers for no call coming after the callback is dropped.
        let status = unsafe { raw::ffi_prep_closure_loc(closure, cif, Some(enter), data.cast(), code.as_mut_ptr()) };
        (status == raw::ffi_status_FFI_OK).then_some(callback)
    }

    pub fn address(&self) -> usize {
        self.code.as_ptr().expose_provenance()
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the closure, and nothing else frees it.
        unsafe { low::closure_free(self.closure) }
    }
}
