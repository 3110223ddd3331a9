//! The built-in types.

pub mod buffer;
mod bytearray;
mod cell;
mod complex;
mod float;
mod int;
mod member;
mod memoryview;
mod method;
mod module;
mod object;
mod range;
mod singletons;
mod template;

pub use buffer::{BytesLike, WritableBuffer};
pub use bytearray::{ByteArray, ByteStore};
pub use cell::Cell;
pub use complex::Complex;
pub use float::*;
pub use int::*;
pub use member::MemberDescriptor;
pub use memoryview::MemoryView;
pub use method::BoundMethod;
pub use module::Module;
pub use object::Object;
pub use range::{Range, RangeIterator};
pub use singletons::{EllipsisType, NoneType, NotImplementedType};
pub use template::{Interpolation, Template};
