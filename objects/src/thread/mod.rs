//! The attached thread, which is the token for everything that can run Python code, poll or block.

#[forbid(unsafe_code)]
mod alarm;
#[forbid(unsafe_code)]
mod cleanup;
pub(crate) mod context;
#[forbid(unsafe_code)]
mod gate;
mod hosting;
#[forbid(unsafe_code)]
mod locals;
#[forbid(unsafe_code)]
mod observer;
#[forbid(unsafe_code)]
mod ownership;
#[forbid(unsafe_code)]
mod poll;
#[forbid(unsafe_code)]
mod scopes;
#[forbid(unsafe_code)]
pub(crate) mod steps;
#[cfg(debug_assertions)]
#[forbid(unsafe_code)]
mod sweep;
#[forbid(unsafe_code)]
mod system_call;
#[forbid(unsafe_code)]
mod wait;
#[forbid(unsafe_code)]
mod world;

pub(crate) use cleanup::Cleanup;
pub use context::{BoundThread, FrameStack, State, Thread, ThreadLink, while_detached};
pub(crate) use context::{current, try_current};
pub use gate::Capability;
pub use hosting::{IdleThread, with_lent_thread};
pub use observer::{Access, Awaited, CLASSES, NativeCall, Newcomer, Notice, OUTSIDE, Observer, Role, unobserved};
pub(crate) use observer::{observe, observe_if_attached};
pub(crate) use ownership::OwnedKind;
pub use ownership::{Owner, Stray};
pub use poll::{Interrupt, PendingCall};
pub(crate) use scopes::InterruptScope;
pub use scopes::Masking;
pub use system_call::A_DESCRIPTOR;
pub use wait::deadline_after;
pub use world::{CallSite, Engine, Interpreter, Python, Unraisable, World};
