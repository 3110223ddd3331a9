//! From text to a syntax tree.
//!
//! Our tokenizer goes first, and bounds nesting. `grammar` then refuses what Python would refuse.
//! Only then does Ruff's parser build a tree, which is lowered to ours.

mod escapes;
mod estimate;
mod grammar;
mod literal_tokens;
mod lower;
mod lower_expressions;
mod lower_strings;
mod source;
mod statement_start;
mod tokens;
mod type_comments;

use std::borrow::Cow;

use estimate::Estimate;
use lower::Lowering;
use ruff_python_ast as ruff;
use ruff_python_parser::{ParseErrorType, ParseOptions, Parsed};
pub use source::Source;
pub(crate) use source::normalize_newlines;
pub use statement_start::statement_start;
pub use tokens::{Fault, Rank, Token, TokenKind, Tokens, tokenize};

use crate::ast::Mod;
use crate::error::{Result, SyntaxError, Warning};
use crate::{Budget, Mode, Options};

/// The parser's tree may be as deep as a statement has operators, and is dropped recursively.
const MAX_OPERATORS: usize = 1 << 20;
const STACK_PER_OPERATOR: usize = 512;

fn run_parser(text: &str, mode: Mode) -> Parsed<ruff::Mod> {
    let mode = if mode == Mode::Eval { ruff_python_parser::Mode::Expression } else { ruff_python_parser::Mode::Module };
    ruff_python_parser::parse_unchecked(text, ParseOptions::from(mode).with_target_version(ruff::PythonVersion::PY314))
}

fn check_and_parse(
    source: &Source<'_>,
    scanned: &mut Tokens,
    estimate: &Estimate,
    options: &Options,
) -> Result<Parsed<ruff::Mod>> {
    let mut text = Cow::Borrowed(source.text);
    if grammar::check(source, &scanned.tokens, scanned.fault.take(), options)? {
        for token in scanned.tokens.iter().filter(|token| token.kind == TokenKind::Operator) {
            if &text[token.start..token.end] == "<>" {
                text.to_mut().replace_range(token.start..token.end, "!=");
            }
        }
    }
    source.budget.take(estimate.bytes)?;
    // The parser refuses `raise;`. It gets a keyword of the same length, which lowering turns back.
    for [first, second] in scanned.tokens.array_windows() {
        if (&source.text[first.start..first.end], &source.text[second.start..second.end]) == ("raise", ";")
            && first.kind == TokenKind::Name
        {
            text.to_mut().replace_range(first.start..first.end, "break");
        }
    }
    let parsed = run_parser(&text, options.mode);
    // Python allows `_` as a pattern's keyword. It finds the other two only while it generates code, and so do we.
    let is_allowed = |error: &ParseErrorType| match error {
        ParseErrorType::OtherError(message) => {
            ["Invalid mapping pattern key", "Expected an identifier for the keyword pattern"].contains(&&**message)
        }
        _ => *error == ParseErrorType::InvalidStarredExpressionUsage,
    };
    let errors = parsed.errors().iter().filter(|it| !is_allowed(&it.error));
    let first = errors.map(|it| it.location).chain(parsed.unsupported_syntax_errors().iter().map(|it| it.range)).next();
    first.map_or(Ok(parsed), |range| {
        Err(source.error(range.start().to_usize(), range.end().to_usize(), "invalid syntax"))
    })
}

/// Gives the tree to `work`, on a stack that is deep enough for it. `text` has normalised newlines.
pub(crate) fn with_tree<T>(
    text: &str,
    options: &Options,
    budget: &Budget<'_>,
    warnings: &mut Vec<Warning>,
    work: impl FnOnce(Mod, &mut Vec<Warning>) -> Result<T>,
) -> Result<T> {
    if i32::try_from(text.len()).is_err() {
        return Err(SyntaxError::too_complex());
    }
    let source = &Source::new(text, budget)?;
    let mut scanned = tokenize(source, false);
    budget.check()?;
    warnings.append(&mut scanned.warnings);
    let estimate = Estimate::of(text, &scanned.tokens);
    if estimate.operators > MAX_OPERATORS {
        return Err(SyntaxError::too_complex());
    }
    budget.with_stack(estimate.depth, estimate.operators * STACK_PER_OPERATOR, || {
        let tree = parse(source, scanned, &estimate, options, warnings).or_else(|mut error| {
            warnings.append(&mut error.warnings);
            source.locate(&mut error).and(Err(error))
        })?;
        warnings.iter_mut().try_for_each(|warning| source.locate(&mut warning.error))?;
        work(tree, warnings)
    })?
}

fn parse(
    source: &Source<'_>,
    mut scanned: Tokens,
    estimate: &Estimate,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Mod> {
    let parsed = check_and_parse(source, &mut scanned, estimate, options)?;
    let mut lowering = Lowering {
        source,
        tokens: &scanned.tokens,
        options,
        warnings,
        depth: 0,
        claimed_comments: Default::default(),
        constant_as_name: Default::default(),
    };
    let tree = match parsed.syntax() {
        ruff::Mod::Expression(tree) => Mod::Expression { body: lowering.child(&tree.body)? },
        ruff::Mod::Module(tree) if options.mode == Mode::Single => {
            Mod::Interactive { body: lowering.body(&tree.body)? }
        }
        ruff::Mod::Module(tree) => {
            Mod::Module { body: lowering.body(&tree.body)?, type_ignores: lowering.type_ignores() }
        }
    };
    lowering.refuse_stray_type_comments()?;
    lowering.refuse_constant_as_name()?;
    source.budget.release(estimate.bytes + size_of_val(&*scanned.tokens));
    Ok(tree)
}
