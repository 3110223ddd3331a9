//! Finds where a faulty statement starts, so that it can be tried again on its own with a keyword mended.

use super::{Source, TokenKind, normalize_newlines, tokenize};
use crate::Budget;

/// The first line of the statement that holds `line`, or of the one before if this could be its next clause.
pub fn statement_start(text: &str, line: u32, budget: &Budget<'_>) -> u32 {
    let Ok(text) = normalize_newlines(text, budget) else { return 0 };
    let Ok(source) = Source::new(&text, budget) else { return 0 };
    // The start of the last statement in this block if it can take more clauses, and the same for the outer blocks.
    let (mut open, mut outer) = (None, Vec::new());
    let (mut start, mut is_first) = (0, true);
    for token in tokenize(&source, false).tokens.iter().take_while(|token| source.line_of(token.start) <= line) {
        match token.kind {
            TokenKind::Indent => outer.push(open.take()),
            TokenKind::Dedent => open = outer.pop().flatten(),
            TokenKind::Newline => is_first = true,
            TokenKind::Comment | TokenKind::Break | TokenKind::End => {}
            _ if std::mem::take(&mut is_first) => {
                let own = source.line_of(token.start);
                start = open.unwrap_or(own);
                open = match &text[token.start..token.end] {
                    "if" | "for" | "while" | "try" => Some(own),
                    "elif" | "else" | "except" => open,
                    _ => None,
                };
            }
            _ => {}
        }
    }
    start
}
