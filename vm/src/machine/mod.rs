//! The machine that forms run on. All of this crate's `unsafe` code is in this folder, and so is every field that it
//! trusts. What is exported below is safe.
//!
//! | File | Job |
//! |---|---|
//! | `operations` | The table of linked operations, with the name and type of each operand |
//! | `operands`, `caches` | Those types. Linking checks each operand once, so that forms need no range checks. |
//! | `link` | Turns code into operations |
//! | `values` | [`Owned`] references, and the uncounted [`Borrow`] and [`Peek`] |
//! | `context` | What a form may do to registers, containers and the thread |
//! | `dispatch` | [`At`] and [`Run`], and the ways in which a form can end |
//! | `calls`, `generator` | The endings that switch to another frame |
//! | `binding` | Matches a call's arguments to a function's parameters |
//! | `frame`, `stack`, `frame_object` | Frames, where they lie, and what Python sees of them |
//! | `compiled` | The ways into and out of machine code, and the helpers that it calls |
//! | `driver` | The outer loop: unwinding, hooks and the return to native code |
//! | `profiled` | The loop for a thread whose hooks want only calls, returns and exceptions |
//!
//! The borrow checker enforces the rules for reference counts. An uncounted value borrows the form's [`Context`].
//! Whatever could free it (emptying a register, storing in a container, polling or calling back) needs that context
//! mutably, and whatever ends the form consumes it.
//!
//! Types do not enforce two rules for code in this crate that has a `&Frame` and the thread. It must not change a
//! temporary that a running instruction has lent out. And after [`push`], it must run the frame or end with
//! `Flow::Entered`, which an assertion checks for general forms, and in debug builds for specialised ones.

#![allow(unsafe_code)]

mod binding;
mod caches;
mod calls;
pub(crate) mod compiled;
mod context;
mod dispatch;
mod driver;
mod endings;
mod frame;
mod frame_object;
mod generator;
mod link;
mod operands;
pub(crate) mod operations;
mod profiled;
mod stack;
mod values;

pub(crate) use caches::{FieldSlot, Shortcut};
pub(crate) use calls::{Callee, call_directly, make_generator_directly, try_push};
pub(crate) use context::Context;
pub(crate) use dispatch::{At, Form, Halt, Run, form, linked_from};
pub(crate) use driver::{Flow, add_traceback};
pub(crate) use frame::{Exit, HeapFrame, ReturnTo};
pub use frame::{Frame, Register};
pub use frame_object::FrameObject;
pub(crate) use generator::Suspended;
pub(crate) use link::{LinkCell, Linked, Linker};
pub(crate) use operands::{NameSource, Place, assume};
pub(crate) use stack::{Pushed, push};
pub(crate) use values::{Borrow, Known, Owned, Peek};
