//! Trace hooks, profile hooks and `sys.monitoring`.
//!
//! A thread that anything watches has `is_observed` set, and then runs each instruction through [`step`], which fires
//! events around its general form. The eval loop tests that flag only where it would leave its fast path anyway.
//! If no lines or branches are wanted, the thread is *profiled*, and instructions that have no events stay specialised.
//! The flag is clear while a hook runs, so hooks are not observed themselves.
//!
//! Invariant: on an observed thread, a frame in the middle of an instruction has that one as its `previous`.

mod events;
mod hooks;
mod jump;
mod step;
mod tools;

pub use events::Event;
pub use hooks::{HookKind, call_tracing, hook, post_hook, refresh, set_hook};
pub(crate) use jump::jump;
pub(crate) use step::{
    delegate_returned, execute, fire, handling, is_profiled, is_silent, leave, raised, resumed, step, unwinding,
};
pub(crate) use tools::CodeWatchers;
pub use tools::{Shortcut, TOOL_COUNT, Tools};
