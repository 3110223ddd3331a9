//! Values, the heap, classes and the built-in types. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of the eval loop. `docs/builtins.md` shows how to write a type or a module with it.

extern crate self as pyweft_objects;

#[macro_use]
#[forbid(unsafe_code)]
mod message;

#[forbid(unsafe_code)]
pub mod builtins;
mod cells;
pub mod class;
#[forbid(unsafe_code)]
pub mod exceptions;
mod heap;
#[forbid(unsafe_code)]
mod jitter;
#[forbid(unsafe_code)]
pub mod native;
#[forbid(unsafe_code)]
pub mod offsets;
#[forbid(unsafe_code)]
pub mod protocol;
mod sync;
#[forbid(unsafe_code)]
pub mod text;
pub mod thread;

pub use builtins::{Bool, BoundMethod, Cell, EllipsisType, Float, Int, Module, NoneType, NotImplementedType, Object};
pub use cells::{Claim, Dict, Fields, Guard, Latch, List, ListGuard, Locked, Slot};
pub use class::{Type, flags as class_flags};
pub use exceptions::BaseException;
pub use exceptions::raised::*;
pub use heap::{
    Borrowed, Buffer, Bytes, Class, Copied, Copier, Handle, Image, Immediate, Payload, Peeked, Raw, Ref, Refusal,
    SmallInt, Str, Trace, Tracer, Tuple, Uncopyable, Value, WeakRef, collector, memory,
};
pub use native::{Args, Builtin, FromArg, Keywords, Kind, Nullable, Site};
pub use text::{Interned, Name, Text, TextBuf};
pub use thread::Thread;

/// What nearly every built-in needs.
pub mod prelude {
    pub use dashu_int::IBig;
    pub use pyweft_macros::{Trace, class, functions, methods};

    pub use crate::exceptions::raised::*;
    pub use crate::protocol::{Comparison, Operator};
    pub use crate::{
        Args, BaseException, Bool, Bytes, Class, Copied, Dict, Float, FromArg, Int, Keywords, List, Locked, Module,
        Name, Nullable, Object, Payload, Ref, Site, Slot, Str, Text, TextBuf, Thread, Trace, Tuple, Type, Uncopyable,
        Value, exceptions, memory, name,
    };
}

/// What the macros expand to.
#[doc(hidden)]
pub mod support {
    pub use crate::class::NativeClass;
    pub use crate::heap::object::{ClassPointer, Layout, Static};
    pub use crate::heap::trace::{MustNotImplementDrop, holds_no_values};
    pub use crate::message::format_message;
    pub use crate::native::{Builtin, Definition, IntoResult, Kind, Owner, Signature, item_or_stop};
    pub use crate::text::LazyName;
}
