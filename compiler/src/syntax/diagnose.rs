//! Runs the parser, and words its first objection.

use ruff_python_ast as ruff;
use ruff_python_parser::Parsed;

use super::{Source, Tokens, run_parser};
use crate::Options;
use crate::error::Result;

pub(super) fn parse_or_explain(
    source: &Source<'_>,
    scanned: &mut Tokens,
    options: &Options,
) -> Result<Parsed<ruff::Mod>> {
    if let Some(fault) = scanned.fault.take() {
        return Err(fault.error);
    }
    let parsed = run_parser(source.text, options.mode);
    let errors = parsed.errors().iter().map(|error| error.location);
    match errors.chain(parsed.unsupported_syntax_errors().iter().map(|error| error.range)).next() {
        Some(range) => Err(source.error(range.start().to_usize(), range.end().to_usize(), "invalid syntax")),
        None => Ok(parsed),
    }
}
