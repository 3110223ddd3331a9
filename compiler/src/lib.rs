//! Turns Python source into register bytecode. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of objects or threads.

#![forbid(unsafe_code)]

pub mod ast;
pub mod bytecode;
mod codegen;
mod error;
mod flow;
mod room;
mod scope;
pub mod syntax;

use std::sync::Arc;

use bytecode::Code;
pub use error::{ErrorKind, SyntaxError, Warning};
pub use room::Room;
pub use scope::{SymbolTable, symbol_tables};

/// How deeply a tree's nodes may nest.
pub const MAX_DEPTH: usize = 4000;

/// How deeply code objects, or tuples among their constants, may nest. They are dropped recursively on any stack.
pub const MAX_NESTED_CODE: usize = 250;
/// Raise it whenever the output changes, so that cached code is compiled again.
pub const FORMAT_VERSION: u8 = 3;

/// The flags that `from __future__` imports set, now or in the past.
pub const FUTURE_FLAGS: u32 = 0x1fe_0000;
/// A flag: an open block at the end of the source is not closed for it.
pub const DONT_IMPLY_DEDENT: u32 = 0x200;
/// A flag: trees carry `# type:` comments.
pub const TYPE_COMMENTS: u32 = 0x1000;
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
    /// The longest decimal literal, or 0 for no limit.
    pub max_int_digits: usize,
    pub room: Room,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub code: Arc<Code>,
    pub warnings: Vec<Warning>,
}

/// Parses `source`, and gives the tree to `work` on a stack that is deep enough to walk and drop it.
pub fn parse<T>(
    source: &str,
    options: &Options,
    work: impl FnOnce(ast::Mod, &mut Vec<Warning>) -> Result<T, Box<SyntaxError>>,
) -> Result<(T, Vec<Warning>), Box<SyntaxError>> {
    // Normalising copies the text twice.
    options.room.check(2 * source.len())?;
    let (source, mut warnings) = (&*syntax::normalize_newlines(source), Vec::new());
    let result = syntax::with_tree(source, options, &mut warnings, work);
    match result {
        Ok(value) => Ok((value, warnings)),
        Err(error) => Err(Box::new(SyntaxError { warnings, ..*error })),
    }
}

pub fn compile(source: &str, options: &Options) -> Result<Compiled, Box<SyntaxError>> {
    let (code, warnings) = parse(source, options, |tree, warnings| codegen::generate(&tree, options, warnings))?;
    Ok(Compiled { code, warnings })
}

/// Compiles a tree that [`ast::validate`] accepts, inside [`Room::with_stack`].
pub fn compile_tree(tree: &ast::Mod, options: &Options) -> Result<Compiled, Box<SyntaxError>> {
    let mut warnings = Vec::new();
    match codegen::generate(tree, options, &mut warnings) {
        Ok(code) => Ok(Compiled { code, warnings }),
        Err(error) => Err(Box::new(SyntaxError { warnings, ..*error })),
    }
}
