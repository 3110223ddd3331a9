//! Frames, the eval loop, hooks and import. Internal to pyweft: nothing here is stable.
//!
//! Every instruction has a general form in `general`, which is safe Rust and defines what it means. `eval` runs
//! specialised forms of the hot ones, and falls back on the general form when a guard fails or a hook is watching.

// Its `format!` survives running out of memory.
#[macro_use(format)]
extern crate pyweft_objects;

#[forbid(unsafe_code)]
mod call;
#[forbid(unsafe_code)]
pub mod code;
mod eval;
pub mod frame;
#[forbid(unsafe_code)]
pub mod function;
#[forbid(unsafe_code)]
mod general;
pub mod generator;
#[forbid(unsafe_code)]
pub mod observe;

pub use call::{Builtins, run_code};
pub use code::Code;
pub use frame::{Frame, FrameObject};
pub use function::Function;
pub use general::delegation::awaitable;
pub use generator::Generator;
