//! Compiles hot functions to machine code. Internal to pyweft: nothing here is stable.
//!
//! `translate` turns a profile into Cranelift's IR, `backend` makes machine code of that, and `worker` does both on a
//! thread of its own. `docs/jit.md` explains the design.

#![forbid(unsafe_code)]

mod analysis;
mod backend;
mod emitter;
mod translate;
mod worker;

pub use worker::{compile_now, compile_soon};

/// Whether the generated code has been tested on this processor.
pub const IS_SUPPORTED: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
