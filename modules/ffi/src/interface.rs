//! libffi's call interfaces and closures.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr;
use std::sync::Arc;

use libffi::low::{self, CodePtr};
use libffi::middle::{Cif, Type};
use libffi::raw;
use pyweft_system::Errno;

use crate::Trust;

/// Arguments and results take whole words of this size, since libffi moves whole registers.
pub(crate) const WORD: usize = size_of::<u128>();

pub(crate) fn bytes_of(words: &mut [u128]) -> &mut [u8] {
    // SAFETY: the words are initialised, and any bytes are a valid `u128`.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// A function's types, prepared for calls. Invariant: the sizes are those that libffi has worked out.
pub(crate) struct Interface {
    cif: Cif,
    result_size: usize,
    argument_sizes: Vec<usize>,
}

// SAFETY: libffi only reads a prepared interface and its types, which this owns.
unsafe impl Send for Interface {}
// SAFETY: as for `Send`.
unsafe impl Sync for Interface {}

impl Interface {
    /// `None` if libffi refuses a type.
    pub fn new(result: Type, arguments: Vec<Type>) -> Option<Interface> {
        let (count, cif) = (arguments.len(), Cif::try_new(arguments, result).ok()?);
        // SAFETY: a prepared interface points at its result's type and at one for each argument, and all have sizes.
        let (result, argument_sizes) = unsafe {
            let raw = &*cif.as_raw_ptr();
            (*raw.rtype, (0..count).map(|index| (**raw.arg_types.add(index)).size).collect())
        };
        let result_size = if result.type_ == raw::FFI_TYPE_VOID { 0 } else { result.size };
        Some(Interface { cif, result_size, argument_sizes })
    }

    pub fn result_size(&self) -> usize {
        self.result_size
    }

    pub fn argument_sizes(&self) -> &[usize] {
        &self.argument_sizes
    }

    /// Calls `function` with the arguments that lie at `starts` in `frame`, and puts the result at the frame's start.
    /// `around` gets the call to make.
    pub fn call<R>(
        &self,
        (_, function): (Trust, NonZeroUsize),
        frame: &mut [u128],
        starts: &[usize],
        around: impl FnOnce(&mut dyn FnMut()) -> R,
    ) -> R {
        let fits = |start: usize, size: usize| start.saturating_add(size.div_ceil(WORD)) <= frame.len();
        assert!(starts.len() == self.argument_sizes.len() && fits(0, self.result_size.max(1)));
        assert!(starts.iter().zip(&self.argument_sizes).all(|(start, size)| fits(*start, *size)));
        let frame = frame.as_mut_ptr();
        let mut arguments: Vec<*mut c_void> = starts.iter().map(|start| frame.wrapping_add(*start).cast()).collect();
        let function = CodePtr(ptr::with_exposed_provenance_mut(function.get()));
        // SAFETY: the assertions show that the frame has an aligned place for the result and for each argument, and the
        // program answers for the function having this signature.
        around(&mut || unsafe {
            low::call_return_into(self.cif.as_raw_ptr(), function, arguments.as_mut_ptr(), frame.cast())
        })
    }
}

/// Takes the bytes of each argument and the caller's `errno`, which it may change, and gives the bytes of the result.
type Run = dyn Fn(&[&[u8]], &mut Errno) -> Vec<u8> + Send + Sync;

struct Handler {
    interface: Arc<Interface>,
    run: Box<Run>,
}

/// A C function that runs a Rust closure.
pub(crate) struct Closure {
    closure: *mut raw::ffi_closure,
    code: CodePtr,
    handler: Arc<Handler>,
}

// SAFETY: the closure is written only in `new`, any thread may free it, and the handler is `Send + Sync`.
unsafe impl Send for Closure {}
// SAFETY: as for `Send`.
unsafe impl Sync for Closure {}

/// # Safety
/// libffi must be the caller, for a `Closure` that is alive as the call starts.
unsafe extern "C" fn enter(_: *mut raw::ffi_cif, result: *mut c_void, arguments: *mut *mut c_void, data: *mut c_void) {
    let mut errno = Errno::last();
    // SAFETY: `data` is the closure's handler, which the new count keeps even if the handler drops the closure.
    // libffi passes a pointer to each argument of the interface, and room for its result or for a register.
    unsafe {
        Arc::increment_strong_count(data.cast::<Handler>());
        let handler = Arc::from_raw(data.cast::<Handler>());
        let sizes = handler.interface.argument_sizes.iter().enumerate();
        let arguments: Vec<&[u8]> = sizes
            .map(|(index, size)| std::slice::from_raw_parts(arguments.add(index).read().cast::<u8>(), *size))
            .collect();
        let bytes = (handler.run)(&arguments, &mut errno);
        assert!(bytes.len() <= handler.interface.result_size.max(size_of::<u64>()));
        if handler.interface.result_size > 0 {
            result.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
    }
    errno.restore();
}

impl Closure {
    /// `None` if the system gives no executable memory.
    pub fn new(_: Trust, interface: Arc<Interface>, run: Box<Run>) -> Option<Closure> {
        let (closure, code) = low::try_closure_alloc()?;
        let made = Closure { closure, code, handler: Arc::new(Handler { interface, run }) };
        let (cif, data) = (made.handler.interface.cif.as_raw_ptr(), Arc::as_ptr(&made.handler).cast_mut());
        // SAFETY: the closure is newly allocated, and keeps the handler and its interface alive. The program answers
        // for no call coming after the closure is dropped.
        let status = unsafe { raw::ffi_prep_closure_loc(closure, cif, Some(enter), data.cast(), code.as_mut_ptr()) };
        (status == raw::ffi_status_FFI_OK).then_some(made)
    }

    pub fn address(&self) -> usize {
        self.code.as_ptr().expose_provenance()
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the closure, and nothing else frees it.
        unsafe { low::closure_free(self.closure) }
    }
}
