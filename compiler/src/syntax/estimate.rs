//! What the parser will need, judged from the tokens, since it cannot count as it goes.

use super::{Token, TokenKind};

/// The parser's own tokens and tree, and the slack in their vectors.
const BYTES_PER_STATEMENT: usize = 256;
const BYTES_PER_WORD: usize = 176;
const BYTES_PER_SCOPE: usize = 512;
const BYTES_PER_SEPARATOR: usize = 32;
/// The parser may be given a mended copy of the text, and copies each literal as it reads it and into its tree.
const COPIES_OF_TEXT: usize = 3;

pub(super) struct Estimate {
    /// The most in one statement, of tokens that can nest.
    pub operators: usize,
    /// No less than the tree's.
    pub depth: usize,
    pub bytes: usize,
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
        Estimate { operators: most_operators, depth: (2 * deepest + 8).min(text.len()), bytes }
    }
}
