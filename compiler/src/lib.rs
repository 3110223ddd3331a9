//! Turns Python source into register bytecode. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of objects or threads.

#![forbid(unsafe_code)]

pub mod ast;
mod budget;
pub mod bytecode;
mod codegen;
mod error;
mod flow;
mod scope;
pub mod syntax;

use std::sync::Arc;

use ast::Reflect;
pub use budget::{Budget, Supervisor};
use bytecode::Code;
pub use error::{ErrorKind, SyntaxError, Warning};
pub use scope::{SymbolTable, symbol_tables};

/// How deeply a tree's nodes may nest.
pub const MAX_DEPTH: usize = 4000;

/// How deeply code objects, or tuples among their constants, may nest. They are dropped recursively on any stack.
pub const MAX_NESTED_CODE: usize = 250;
/// A hash of this crate's source. Code that was stored under another version is compiled again, or refused.
pub const FORMAT_VERSION: [u8; 8] = match u64::from_str_radix(env!("FORMAT_VERSION"), 10) {
    Ok(hash) => hash.to_le_bytes(),
    Err(_) => panic!("the build script gives a number"),
};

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
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub code: Arc<Code>,
    pub warnings: Vec<Warning>,
}

fn with_warnings<T>(
    budget: &Budget<'_>,
    work: impl FnOnce(&mut Vec<Warning>) -> Result<T, Box<SyntaxError>>,
) -> Result<(T, Vec<Warning>), Box<SyntaxError>> {
    let mut warnings = Vec::new();
    budget.conclude(match work(&mut warnings) {
        Ok(value) => Ok((value, warnings)),
        Err(error) => Err(Box::new(SyntaxError { warnings, ..*error })),
    })
}

/// Parses `source`, and gives the tree to `work` on a stack that is deep enough to walk and drop it.
pub fn parse<T>(
    source: &str,
    options: &Options,
    budget: &Budget<'_>,
    work: impl FnOnce(ast::Mod, &mut Vec<Warning>) -> Result<T, Box<SyntaxError>>,
) -> Result<(T, Vec<Warning>), Box<SyntaxError>> {
    with_warnings(budget, |warnings| {
        syntax::with_tree(&syntax::normalize_newlines(source, budget)?, options, budget, warnings, work)
    })
}

/// Parses `source` into the uniform form of trees.
pub fn parse_to_tree(
    source: &str,
    options: &Options,
    budget: &Budget<'_>,
) -> Result<(ast::Tree, Vec<Warning>), Box<SyntaxError>> {
    /// A uniform node has a whole `Tree` for each of its fields.
    const GROWTH: usize = 4;
    parse(source, options, budget, |tree, _| budget.take(GROWTH * budget.used()).map(|()| tree.into_tree()))
}

pub fn compile(source: &str, options: &Options, budget: &Budget<'_>) -> Result<Compiled, Box<SyntaxError>> {
    parse(source, options, budget, |tree, warnings| codegen::generate(&tree, options, budget, warnings))
        .map(|(code, warnings)| Compiled { code, warnings })
}

/// Compiles a tree that [`ast::validate`] accepts, inside [`Budget::with_stack`].
pub fn compile_tree(tree: &ast::Mod, options: &Options, budget: &Budget<'_>) -> Result<Compiled, Box<SyntaxError>> {
    with_warnings(budget, |warnings| codegen::generate(tree, options, budget, warnings))
        .map(|(code, warnings)| Compiled { code, warnings })
}
