//! Values and the memory behind them.
//!
//! An object is *local* until it is *published*, and *shared* from then on. A local object is touched only by the
//! thread that owns it, or by a thread that has stopped its owner at a safepoint. A shared object refers only to shared
//! objects, except that a generator's frame may hold the only reference to a long local string. An *immortal* object is shared, immutable and never reference
//! counted. It belongs to no interpreter, or to the [`Image`] that an interpreter was copied from.
//!
//! Dropping a value never runs Python code: finalisers and weak-reference callbacks are queued on the thread.

#![allow(unsafe_code)]

#[forbid(unsafe_code)]
mod account;
pub mod collector;
pub(crate) mod count;
#[cfg(debug_assertions)]
#[forbid(unsafe_code)]
mod failures;
mod handle;
#[forbid(unsafe_code)]
pub(crate) mod identity;
pub(crate) mod image;
#[forbid(unsafe_code)]
mod immediate;
pub(crate) mod inline;
pub(crate) mod interned;
#[forbid(unsafe_code)]
pub mod memory;
pub(crate) mod object;
pub(crate) mod pages;
mod peeked;
mod reference;
pub(crate) mod release;
#[forbid(unsafe_code)]
pub(crate) mod retired;
mod selection;
#[forbid(unsafe_code)]
pub(crate) mod shortage;
pub(crate) mod summary;
#[forbid(unsafe_code)]
mod supply;
pub(crate) mod trace;
mod value;
pub(crate) mod weak;

pub use handle::Handle;
pub use image::{Copied, Copier, Image, Refusal, Uncopyable};
pub use immediate::{Immediate, SmallInt};
pub use inline::{Bytes, Str, Tuple};
pub use pages::Buffer;
pub use peeked::Peeked;
pub use reference::{Class, Payload, Ref};
pub(crate) use reference::{Immortal, SelfReference};
pub use trace::{Trace, Tracer};
pub use value::{Borrowed, Raw, Value};
pub use weak::WeakRef;
