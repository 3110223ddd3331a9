//! What the interpreter and the JIT tell each other. Internal to pyweft: nothing here is stable.
//!
//! The interpreter records a [`Profile`] of hot code and describes its own memory in a [`Target`]. The JIT answers with a
//! [`Unit`]. All of these are plain data, so the JIT's thread never touches a Python object. An address in a profile may
//! dangle: compiled code uses one only after a guard has shown that it is still valid.

#![forbid(unsafe_code)]

mod case;
mod profile;
mod shape;
mod target;
mod unit;

pub use case::{Access, Binding, Callee, Case, ClassGuard, Entry, Intrinsic, Parameter, PythonCall};
pub use profile::{LinkedCode, Profile, Site};
pub use shape::{Kinds, Known, Shape, words};
pub use target::{Classes, Helpers, Layout, Target};
pub use unit::{
    Cause, Ending, Exit, INLINED_FRAME_BYTES, Job, MOST_INSTRUCTIONS, MOST_REGISTERS, Options, ReturnTo, Source, Step,
    StepPlan, Unit,
};
