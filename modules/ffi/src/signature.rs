//! The types that a C function takes and gives, and calling one.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr;

use libffi::low::{self, CodePtr};
use libffi::middle::{Cif, Type};

use crate::Trust;

/// A C type, as far as the calling convention cares.
#[derive(Clone)]
pub enum CType {
    Void,
    Integer { size: usize, is_signed: bool },
    Pointer,
    Float,
    Double,
    LongDouble,
    FloatComplex,
    DoubleComplex,
    LongDoubleComplex,
    Structure(Vec<CType>),
}

impl CType {
    fn for_libffi(&self) -> Type {
        match self {
            CType::Void => Type::void(),
            CType::Integer { size: 1, is_signed: true } => Type::i8(),
            CType::Integer { size: 1, .. } => Type::u8(),
            CType::Integer { size: 2, is_signed: true } => Type::i16(),
            CType::Integer { size: 2, .. } => Type::u16(),
            CType::Integer { size: 4, is_signed: true } => Type::i32(),
            CType::Integer { size: 4, .. } => Type::u32(),
            CType::Integer { is_signed: true, .. } => Type::i64(),
            CType::Integer { .. } => Type::u64(),
            CType::Pointer => Type::pointer(),
            CType::Float => Type::f32(),
            CType::Double => Type::f64(),
            CType::LongDouble => Type::longdouble(),
            CType::FloatComplex => Type::c32(),
            CType::DoubleComplex => Type::c64(),
            CType::LongDoubleComplex => Type::complex_longdouble(),
            CType::Structure(fields) => Type::structure(fields.iter().map(CType::for_libffi)),
        }
    }
}

/// A function's types, prepared for calls.
pub struct Signature {
    pub(crate) cif: Cif,
    pub(crate) result: CType,
    pub(crate) result_size: usize,
    /// Where each argument lies in a frame. The result lies before them all.
    pub(crate) arguments: Vec<Range<usize>>,
    frame_size: usize,
}

// SAFETY: libffi only reads a prepared interface and its types, which this owns.
unsafe impl Send for Signature {}
// SAFETY: as for `Send`.
unsafe impl Sync for Signature {}

/// Each place in a frame is a multiple of this, since libffi moves whole registers.
const PLACE: usize = size_of::<u128>();

impl Signature {
    /// `None` if libffi refuses a type, as it does an empty structure.
    pub fn new(result: CType, arguments: &[CType]) -> Option<Signature> {
        let cif = Cif::try_new(arguments.iter().map(CType::for_libffi), result.for_libffi()).ok()?;
        // SAFETY: a prepared interface points at its result's type and at one for each argument, and all have sizes.
        let (result_size, sizes) = unsafe {
            let raw = &*cif.as_raw_ptr();
            let sizes: Vec<_> = (0..arguments.len()).map(|index| (**raw.arg_types.add(index)).size).collect();
            (if matches!(result, CType::Void) { 0 } else { (*raw.rtype).size }, sizes)
        };
        let mut frame_size = result_size.max(1).next_multiple_of(PLACE);
        let place = |size: usize| {
            let start = frame_size;
            frame_size += size.next_multiple_of(PLACE);
            start..start + size
        };
        let arguments = sizes.into_iter().map(place).collect();
        Some(Signature { cif, result, result_size, arguments, frame_size })
    }

    pub fn frame_size(&self) -> usize {
        self.frame_size
    }

    /// A frame of zeros.
    pub fn frame(&self) -> Frame<'_> {
        Frame { signature: self, places: vec![0; self.frame_size / PLACE] }
    }
}

/// The arguments and the result of one call.
pub struct Frame<'a> {
    signature: &'a Signature,
    places: Vec<u128>,
}

impl Frame<'_> {
    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the places are initialised, any bytes are a valid `u128`, and `self` is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.places.as_mut_ptr().cast(), self.places.len() * PLACE) }
    }

    pub fn argument(&mut self, index: usize) -> &mut [u8] {
        let place = self.signature.arguments[index].clone();
        &mut self.bytes()[place]
    }

    pub fn result(&mut self) -> &[u8] {
        let size = self.signature.result_size;
        &self.bytes()[..size]
    }

    /// Calls `function`. `around` gets the call to make, and can thus touch `errno` with nothing in between.
    pub fn call<R>(&mut self, _: Trust, function: NonZeroUsize, around: impl FnOnce(&mut dyn FnMut()) -> R) -> R {
        let (signature, start) = (self.signature, self.places.as_mut_ptr().cast::<c_void>());
        let mut arguments: Vec<_> =
            signature.arguments.iter().map(|place| start.wrapping_byte_add(place.start)).collect();
        let function = CodePtr(ptr::with_exposed_provenance_mut(function.get()));
        // SAFETY: the frame has an aligned place for the result and for each argument, and the program answers for the
        // function having this signature.
        around(&mut || unsafe {
            low::call_return_into(signature.cif.as_raw_ptr(), function, arguments.as_mut_ptr(), start)
        })
    }
}
