//! The attached thread, which is the token for everything that can run Python code, poll or block.

mod cleanup;
mod context;
mod gate;
mod hosting;
mod observer;
mod poll;
mod scopes;
pub(crate) mod steps;
mod wait;
mod world;

pub(crate) use cleanup::Cleanup;
pub use context::{BoundThread, FrameStack, State, Thread, ThreadLink, while_detached};
pub(crate) use context::{current, try_current};
pub use gate::Capability;
pub use hosting::{IdleThread, with_lent_thread};
pub use observer::{Access, Awaited, Newcomer, Notice, OUTSIDE, Observer, unobserved};
pub(crate) use observer::{CLASSES, observe};
pub use poll::{Interrupt, PendingCall};
pub(crate) use scopes::Scope;
pub use wait::deadline_after;
pub use world::{CallSite, Engine, Interpreter, Python, Unraisable, World};
