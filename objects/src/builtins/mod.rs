//! The built-in types.

pub mod buffer;
mod bytearray;
mod cell;
mod float;
mod int;
mod member;
mod memoryview;
mod method;
mod module;
mod object;
mod singletons;
mod template;

pub use buffer::{BytesLike, WritableBuffer};
pub use bytearray::{ByteArray, ByteStore};
pub use cell::Cell;
pub use float::Float;
pub use int::{Bool, Int};
pub use member::MemberDescriptor;
pub use memoryview::MemoryView;
pub use method::BoundMethod;
pub use module::Module;
pub use object::Object;
pub use singletons::{EllipsisType, NoneType, NotImplementedType};
pub use template::{Interpolation, Template};
