//! The built-in types.

mod cell;
mod float;
mod int;
mod member;
mod method;
mod module;
mod object;
mod singletons;

pub use cell::Cell;
pub use float::Float;
pub use int::{Bool, Int};
pub use member::MemberDescriptor;
pub use method::BoundMethod;
pub use module::Module;
pub use object::Object;
pub use singletons::{EllipsisType, NoneType, NotImplementedType};
