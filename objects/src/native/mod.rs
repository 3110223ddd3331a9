//! Functions written in Rust, and how Python's arguments reach them.

mod args;
mod builtin;
mod convert;
mod signature;

pub use args::{Args, Keywords};
pub(crate) use builtin::NextFn;
pub use builtin::{
    Builtin, ClassMethodDescriptor, Definition, GetSetDescriptor, Kind, MemberDescriptor, MethodDescriptor,
    MethodWrapper, NativeFn, WrapperDescriptor,
};
pub use convert::{FromArg, IntoResult, Nullable, Site, item_or_stop};
pub(crate) use signature::starts_with_call;
pub use signature::{Owner, Signature};
