//! From text to a syntax tree.
//!
//! Our tokenizer goes first, and bounds nesting. Ruff's parser then builds a tree, which is lowered to ours.
//! If the parser objects, `diagnose` works out what Python would say.

mod diagnose;
mod escapes;
mod literal_tokens;
mod lower;
mod lower_expressions;
mod lower_strings;
mod source;
mod statement_start;
mod tokens;
mod type_comments;

use std::borrow::Cow;

use lower::Lowering;
use ruff_python_ast as ruff;
use ruff_python_parser::{ParseErrorType, ParseOptions, Parsed};
pub use source::{Source, normalize_newlines};
pub use statement_start::statement_start;
pub use tokens::{Fault, Rank, Token, TokenKind, Tokens, tokenize};

use crate::ast::Mod;
use crate::bytecode::flags;
use crate::error::{Result, SyntaxError, Warning};
use crate::{Mode, Options};

/// The parser's tree may be as deep as a statement has operators, and is dropped recursively.
const MAX_OPERATORS: usize = 1 << 20;
const STACK_PER_OPERATOR: usize = 512;

fn run_parser(text: &str, mode: Mode) -> Parsed<ruff::Mod> {
    let mode = if mode == Mode::Eval { ruff_python_parser::Mode::Expression } else { ruff_python_parser::Mode::Module };
    ruff_python_parser::parse_unchecked(text, ParseOptions::from(mode).with_target_version(ruff::PythonVersion::PY314))
}

fn parse_or_explain(source: &Source<'_>, scanned: &mut Tokens, options: &Options) -> Result<Parsed<ruff::Mod>> {
    let mut text = Cow::Borrowed(source.text);
    let may_be_barry = options.flags & flags::FUTURE_BARRY_AS_BDFL != 0 || text.contains("barry_as_FLUFL");
    // The parser knows nothing of these.
    let needs_check = scanned.fault.is_some() || options.mode == Mode::Single || may_be_barry;
    if needs_check && diagnose::check(source, &scanned.tokens, scanned.fault.take(), options)? {
        for token in scanned.tokens.iter().filter(|token| token.kind == TokenKind::Operator) {
            if &text[token.start..token.end] == "<>" {
                text.to_mut().replace_range(token.start..token.end, "!=");
            }
        }
    }
    // The parser refuses `raise;`. It gets a keyword of the same length, which lowering turns back.
    for [first, second] in scanned.tokens.array_windows() {
        if (&source.text[first.start..first.end], &source.text[second.start..second.end]) == ("raise", ";")
            && first.kind == TokenKind::Name
        {
            text.to_mut().replace_range(first.start..first.end, "break");
        }
    }
    let parsed = run_parser(&text, options.mode);
    if parsed.has_no_syntax_errors() {
        return Ok(parsed);
    }
    diagnose::check(source, &scanned.tokens, None, options)?;
    // Python finds these only while it generates code, and so do we.
    let is_for_later = |error: &ParseErrorType| match error {
        ParseErrorType::OtherError(message) => message == "Invalid mapping pattern key",
        _ => *error == ParseErrorType::InvalidStarredExpressionUsage,
    };
    let errors = parsed.errors().iter().filter(|it| !is_for_later(&it.error));
    let first = errors.map(|it| it.location).chain(parsed.unsupported_syntax_errors().iter().map(|it| it.range)).next();
    first.map_or(Ok(parsed), |range| {
        Err(source.error(range.start().to_usize(), range.end().to_usize(), "invalid syntax"))
    })
}

/// `text` has normalised newlines.
pub(crate) fn parse(text: &str, options: &Options, warnings: &mut Vec<Warning>) -> Result<Mod> {
    if i32::try_from(text.len()).is_err() {
        return Err(SyntaxError::too_complex());
    }
    let source = &Source::new(text);
    let mut scanned = tokenize(source, false);
    warnings.append(&mut scanned.warnings);
    let may_nest = |token: &&Token| {
        matches!(token.kind, TokenKind::Name | TokenKind::Operator)
            && !matches!(&text[token.start..token.end], "," | ":" | ")" | "]" | "}")
    };
    let statements = scanned.tokens.split(|token| token.kind == TokenKind::Newline);
    let operators = statements.map(|tokens| tokens.iter().filter(may_nest).count()).max().unwrap_or(0);
    if operators > MAX_OPERATORS {
        return Err(SyntaxError::too_complex());
    }
    crate::with_stack(text.len(), operators * STACK_PER_OPERATOR, || {
        let parsed = parse_or_explain(source, &mut scanned, options)?;
        let mut lowering = Lowering {
            source,
            tokens: &scanned.tokens,
            options,
            warnings,
            depth: 0,
            claimed_comments: Default::default(),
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
        lowering.refuse_stray_type_comments().map(|()| tree)
    })
}
