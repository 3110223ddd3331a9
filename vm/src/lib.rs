//! Frames, the eval loop, hooks and import. Internal to pyweft: nothing here is stable.
//!
//! Every instruction has a general form in `general`, which defines what it means. `eval` has specialised forms of the
//! hot ones, which deoptimise to the general form when a guard fails. Both are safe Rust, and run on `machine`.

// Its `format!` survives running out of memory.
#[macro_use(format)]
extern crate pyweft_objects;

#[forbid(unsafe_code)]
mod call;
#[forbid(unsafe_code)]
pub mod code;
#[forbid(unsafe_code)]
mod eval;
#[forbid(unsafe_code)]
pub mod frame;
#[forbid(unsafe_code)]
pub mod function;
#[forbid(unsafe_code)]
mod general;
#[forbid(unsafe_code)]
pub mod generator;
#[forbid(unsafe_code)]
pub mod jit;
mod machine;
#[forbid(unsafe_code)]
pub mod observe;

pub use call::{Builtins, run_code};
pub use code::{Code, prepare_to_share_code};
pub use frame::{Frame, FrameObject};
pub use function::Function;
pub use general::delegation::awaitable;
pub use generator::Generator;
