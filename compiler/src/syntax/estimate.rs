//! What parsing will need, judged from the tokens.

use super::{Token, TokenKind};

/// The two trees, the scopes, and the slack in their vectors.
const BYTES_PER_STATEMENT: usize = 512;
const BYTES_PER_WORD: usize = 320;
const BYTES_PER_SCOPE: usize = 1024;
const BYTES_PER_SEPARATOR: usize = 48;
/// The parser may make a statement and an error of each token.
const BYTES_PER_INVALID_TOKEN: usize = 1536;
/// A literal is held by each tree, as a constant, and in the table that finds equal constants.
const COPIES_OF_TEXT: usize = 4;

pub(super) struct Estimate {
    /// The most in one statement, of tokens that can nest.
    pub operators: usize,
    /// No less than the tree's.
    pub depth: usize,
    pub bytes: usize,
    pub bytes_if_invalid: usize,
}

impl Estimate {
    pub fn of(text: &str, tokens: &[Token]) -> Estimate {
        let (mut operators, mut most_operators, mut bytes) = (0, 0, COPIES_OF_TEXT * text.len());
        // Each `elif` nests in the clause before it. For each open block, how many its present statement has had.
        let (mut chain, mut outer_chains, mut nesting, mut deepest) = (0, Vec::new(), 0, 0);
        for (index, token) in tokens.iter().enumerate() {
            let starts_line = || {
                let before =
                    tokens[..index].iter().rfind(|it| !matches!(it.kind, TokenKind::Comment | TokenKind::Break));
                before.is_none_or(|it| matches!(it.kind, TokenKind::Newline | TokenKind::Indent | TokenKind::Dedent))
            };
            bytes += match (token.kind, &text[token.start..token.end]) {
                (TokenKind::Newline, _) | (TokenKind::Operator, ";") => {
                    operators = 0;
                    BYTES_PER_STATEMENT
                }
                (TokenKind::Indent, _) => {
                    outer_chains.push(std::mem::take(&mut chain));
                    nesting += 2;
                    BYTES_PER_STATEMENT
                }
                (TokenKind::Dedent, _) => {
                    nesting -= 2 + std::mem::replace(&mut chain, outer_chains.pop().unwrap_or(0));
                    BYTES_PER_SEPARATOR
                }
                (TokenKind::Operator, "," | ":" | ")" | "]" | "}") | (TokenKind::Comment | TokenKind::Break, _) => {
                    BYTES_PER_SEPARATOR
                }
                (TokenKind::Name | TokenKind::Operator, word) => {
                    operators += 1;
                    match word {
                        "elif" => (chain, nesting) = (chain + 1, nesting + 1),
                        "if" if starts_line() => nesting -= std::mem::take(&mut chain),
                        _ => {}
                    }
                    let opens_scope = matches!(word, "def" | "class" | "lambda" | "for" | "type");
                    if opens_scope { BYTES_PER_SCOPE } else { BYTES_PER_WORD }
                }
                _ => BYTES_PER_WORD,
            };
            most_operators = most_operators.max(operators);
            deepest = deepest.max(nesting + operators);
        }
        Estimate {
            operators: most_operators,
            depth: (2 * deepest + 8).min(text.len()),
            bytes,
            bytes_if_invalid: bytes.max(tokens.len() * BYTES_PER_INVALID_TOKEN),
        }
    }
}
