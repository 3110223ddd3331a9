//! From a syntax tree to a flow graph of instructions.
//!
//! Temporaries are allocated as a stack, so a handler divides the live ones from the dead by one number.
//! Instructions that stand for no source have no span here, and `flow` gives them the line that Python would.

mod annotations;
mod assignments;
mod blocks;
mod calls;
mod comprehensions;
mod conditions;
mod definitions;
mod exceptions;
mod expressions;
mod fold;
mod lints;
mod literals;
mod names;
mod patterns;
mod statements;
mod unit;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashSet;
use unit::Unit;

use crate::ast::{Mod, Stmt, StmtKind};
use crate::bytecode::{Code, Instr, Span, flags};
use crate::error::{Result, SyntaxError, Warning};
use crate::scope::{self, MODULE, Scopes};
use crate::{Budget, FUTURE_FLAGS, Options};

/// What all the units of one source have in common.
struct Shared<'a> {
    scopes: &'a Scopes<'a>,
    optimize: u8,
    futures: u32,
    /// The statements at the top, where `from __future__` may stand.
    preamble: &'a [Stmt],
    interactive: bool,
    warnings: RefCell<&'a mut Vec<Warning>>,
    /// Counts of instructions.
    emitted: Cell<usize>,
    emitted_in_finally: Cell<usize>,
    /// Where each warning is, and what it says.
    warned: RefCell<HashSet<([u32; 4], String)>>,
    budget: &'a Budget<'a>,
}

pub(crate) fn generate(
    tree: &Mod,
    options: &Options,
    budget: &Budget<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<Arc<Code>> {
    let (body, (preamble, futures)) = (tree.statements(), read_futures(tree)?);
    let scopes = &scope::analyze(tree, options.flags | futures, budget)?;
    let futures = futures | options.flags & FUTURE_FLAGS;
    let interactive = matches!(tree, Mod::Interactive { .. });
    let warnings = RefCell::new(warnings);
    let shared = Shared {
        scopes,
        optimize: options.optimize,
        futures,
        preamble,
        interactive,
        warnings,
        emitted: 0.into(),
        emitted_in_finally: 0.into(),
        warned: RefCell::default(),
        budget,
    };
    let mut unit = Unit::new(&shared, MODULE, "<module>", "<module>".into(), 1);
    if let Mod::Expression { body } = tree {
        let value = unit.operand(body)?;
        unit.emit(Instr::Return { value }, Span::NONE);
    } else {
        unit.namespace_body(body, body.first().map_or(Span::NONE, |first| first.span))?;
    }
    unit.finish()
}

/// The leading docstring and future imports, and the flags that they set.
pub(crate) fn read_futures(tree: &Mod) -> Result<(&[Stmt], u32)> {
    let body = tree.statements();
    let mut length = usize::from(body.first().is_some_and(|first| first.bare_string().is_some()));
    let mut futures = 0;
    while let Some(StmtKind::ImportFrom { module: Some(module), names, level: None | Some(0) }) =
        body.get(length).map(|statement| &statement.kind)
        && module == "__future__"
    {
        for alias in names {
            futures |= match alias.name.as_str() {
                "annotations" => flags::FUTURE_ANNOTATIONS,
                "barry_as_FLUFL" => flags::FUTURE_BARRY_AS_BDFL,
                "nested_scopes" | "generators" | "division" | "absolute_import" | "with_statement" => 0,
                "print_function" | "unicode_literals" | "generator_stop" => 0,
                "braces" => return Err(SyntaxError::at(alias.span, "not a chance")),
                name => return Err(SyntaxError::at(alias.span, format!("future feature {name} is not defined"))),
            };
        }
        length += 1;
    }
    Ok((&body[..length], futures))
}
