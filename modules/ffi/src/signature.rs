//! The types that a C function takes and gives, and calling one.

use std::num::NonZeroUsize;
use std::sync::Arc;

use libffi::middle::Type;

use crate::Trust;
use crate::interface::{Interface, WORD, bytes_of};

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

/// A function's types, and the layout of a frame for calling it.
pub struct Signature {
    pub(crate) interface: Arc<Interface>,
    pub(crate) result: CType,
    /// The word of a frame at which each argument starts. The result lies before them all.
    starts: Vec<usize>,
    word_count: usize,
}

impl Signature {
    /// `None` if libffi refuses a type, as it does an empty structure.
    pub fn new(result: CType, arguments: &[CType]) -> Option<Signature> {
        let interface = Interface::new(result.for_libffi(), arguments.iter().map(CType::for_libffi).collect())?;
        let mut word_count = interface.result_size().max(1).div_ceil(WORD);
        let place = |size: &usize| {
            let start = word_count;
            word_count += size.div_ceil(WORD);
            start
        };
        let starts = interface.argument_sizes().iter().map(place).collect();
        Some(Signature { interface: Arc::new(interface), result, starts, word_count })
    }

    pub fn frame_size(&self) -> usize {
        self.word_count * WORD
    }

    /// A frame of zeros.
    pub fn frame(&self) -> Frame<'_> {
        Frame { signature: self, words: vec![0; self.word_count] }
    }
}

/// The arguments and the result of one call.
pub struct Frame<'a> {
    signature: &'a Signature,
    words: Vec<u128>,
}

impl Frame<'_> {
    pub fn argument(&mut self, index: usize) -> &mut [u8] {
        let size = self.signature.interface.argument_sizes()[index];
        &mut bytes_of(&mut self.words[self.signature.starts[index]..])[..size]
    }

    pub fn result(&mut self) -> &[u8] {
        &bytes_of(&mut self.words)[..self.signature.interface.result_size()]
    }

    /// Calls `function`. `around` gets the call to make, and can thus touch `errno` with nothing in between.
    pub fn call<R>(&mut self, trust: Trust, function: NonZeroUsize, around: impl FnOnce(&mut dyn FnMut()) -> R) -> R {
        self.signature.interface.call((trust, function), &mut self.words, &self.signature.starts, around)
    }
}
