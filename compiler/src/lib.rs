//! Turns Python source into register bytecode. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of objects or threads.

#![forbid(unsafe_code)]

pub mod bytecode;
mod error;

use std::sync::Arc;

use bytecode::{Code, Span};
pub use error::{ErrorKind, SyntaxError, Warning};

/// A flag: an open block at the end of the source is not closed for it.
pub const DONT_IMPLY_DEDENT: u32 = 0x200;
/// A flag: `await`, `async for` and `async with` may stand outside functions.
pub const ALLOW_TOP_LEVEL_AWAIT: u32 = 0x2000;
/// A flag: source that ends too soon gives [`ErrorKind::Incomplete`].
pub const ALLOW_INCOMPLETE_INPUT: u32 = 0x4000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Exec,
    Eval,
    Single,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub mode: Mode,
    /// 1 drops assertions, and 2 docstrings too.
    pub optimize: u8,
    /// Those of the built-in `compile`.
    pub flags: u32,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub code: Arc<Code>,
    pub warnings: Vec<Warning>,
}

pub fn compile(source: &str, _options: &Options) -> Result<Compiled, Box<SyntaxError>> {
    let mut error = Warning::at(Span::default(), "code generation is not implemented").error;
    error.count_characters(source);
    Err(Box::new(error).of_kind(ErrorKind::Syntax))
}
