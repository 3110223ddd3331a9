//! Checks tokens against Python's grammar, and gives the error that Python would report, with its wording and place.
//!
//! The parser accepts more than Python does, and words its errors its own way. So this walks the tokens first,
//! building nothing, and stops at the first mistake.

mod atoms;
mod clauses;
mod definitions;
mod expressions;
mod patterns;
mod statements;

use super::source::Source;
use super::tokens::{BAD_CONTINUATION, EARLY_END, Fault, Rank, Token, TokenKind};
use crate::bytecode::flags;
use crate::error::{ErrorKind, Result, SyntaxError, Warning};
use crate::{ALLOW_INCOMPLETE_INPUT, DONT_IMPLY_DEDENT, MAX_DEPTH, Mode, Options};

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    matches!(word,
        "False" | "None" | "True" | "and" | "as" | "assert" | "async" | "await" | "break" | "class" | "continue" | "def"
        | "del" | "elif" | "else" | "except" | "finally" | "for" | "from" | "global" | "if" | "import" | "in" | "is"
        | "lambda" | "nonlocal" | "not" | "or" | "pass" | "raise" | "return" | "try" | "while" | "with" | "yield"
    )
}

enum Stop {
    /// The present token does not fit, and there is no more to say.
    Unexpected,
    Explained(Box<SyntaxError>),
}

type Walk<T = ()> = Result<T, Stop>;

/// As much of an expression as messages need.
#[derive(Clone, Debug)]
struct Node {
    /// What messages call it.
    what: &'static str,
    first: usize,
    last: usize,
    parenthesized: bool,
    /// The items of a list or tuple, what is starred, or what stands before `in`.
    parts: Vec<Node>,
}

struct Walker<'a> {
    source: &'a Source<'a>,
    /// Without comments, and always ending in `End`.
    tokens: Vec<Token>,
    at: usize,
    /// The furthest token at which an abandoned reading failed.
    furthest: usize,
    depth: usize,
    /// Looking ahead to explain a mistake, so that later ones need no explanation.
    probing: bool,
    /// A probe ran out of tokens.
    probed_to_end: bool,
    barry: bool,
    warnings: Vec<Warning>,
}

/// Fails with the first mistake. Otherwise says whether `<>` means `!=`.
pub(super) fn check(source: &Source<'_>, tokens: &[Token], fault: Option<Fault>, options: &Options) -> Result<bool> {
    // A copy of each token, and the nodes of the longest statement, in lists that double as they grow.
    let longest = tokens.split(|token| token.kind == TokenKind::Newline).map(<[Token]>::len).max().unwrap_or(0);
    let bytes = 3 * size_of_val(tokens) + 3 * longest * size_of::<Node>() / 2;
    source.budget.take(bytes)?;
    let outcome = walk(source, tokens, fault, options);
    source.budget.release(bytes);
    source.budget.conclude(outcome)
}

fn walk(source: &Source<'_>, tokens: &[Token], fault: Option<Fault>, options: &Options) -> Result<bool> {
    let mut tokens: Vec<_> =
        tokens.iter().filter(|it| !matches!(it.kind, TokenKind::Comment | TokenKind::Break)).copied().collect();
    let length = source.text.len();
    tokens.extend(fault.iter().map(|_| Token { kind: TokenKind::End, start: length, end: length }));
    let barry = options.flags & flags::FUTURE_BARRY_AS_BDFL != 0;
    let mut walker = Walker {
        source,
        tokens,
        at: 0,
        furthest: 0,
        depth: 0,
        probing: false,
        probed_to_end: false,
        barry,
        warnings: Vec::new(),
    };
    let stop = match walker.input(options.mode, options.flags & DONT_IMPLY_DEDENT != 0) {
        Ok(()) if fault.is_none() => return Ok(walker.barry),
        outcome => outcome.err().unwrap_or(Stop::Unexpected),
    };
    walker.at = walker.at.max(walker.furthest);
    let token = walker.token(0);
    // Only a module has a line break added to its end.
    let out_of_source = token.start == length && (options.mode != Mode::Exec || token.kind != TokenKind::Newline);
    let (out_of_tokens, is_indent) =
        (token.kind == TokenKind::End, matches!(token.kind, TokenKind::Indent | TokenKind::Dedent));
    let incomplete = fault.as_ref().map_or(out_of_source, |fault| fault.at_end && out_of_tokens);
    let overrides = |fault: &Fault| match fault.rank {
        _ if out_of_tokens || walker.probed_to_end => true,
        _ if is_indent && matches!(stop, Stop::Unexpected) => false,
        Rank::Overrides => true,
        Rank::Yields => false,
        Rank::Unclosed(bracket) if walker.token(1).kind == TokenKind::End && bracket != token.start => true,
        Rank::Unclosed(bracket) => source.line_of(token.start) > source.line_of(bracket),
    };
    let mut error = match (fault.filter(overrides), stop) {
        (_, Stop::Explained(error)) if error.kind == ErrorKind::TooComplex => error,
        (Some(fault), _) => fault.error,
        (None, Stop::Explained(error)) => error,
        (None, Stop::Unexpected) if is_indent => {
            let message = if token.kind == TokenKind::Indent { "unexpected indent" } else { "unexpected unindent" };
            walker.error(walker.at, walker.at, message).of_kind(ErrorKind::Indentation)
        }
        (None, Stop::Unexpected) => walker.error(walker.at, walker.at, "invalid syntax"),
    };
    // Only a module has a line break added after a final backslash.
    if options.mode != Mode::Exec && error.message == EARLY_END && source.text.ends_with('\\') {
        (error.message, error.offset) = (BAD_CONTINUATION.into(), error.offset - 1);
    }
    if incomplete && options.flags & ALLOW_INCOMPLETE_INPUT != 0 {
        (error.kind, error.message) = (ErrorKind::Incomplete, "incomplete input".into());
    }
    error.warnings = walker.warnings;
    Err(error)
}

impl<'a> Walker<'a> {
    fn input(&mut self, mode: Mode, keep_blocks_open: bool) -> Walk {
        match mode {
            Mode::Exec => {
                while self.kind() != TokenKind::End {
                    self.statement()?;
                }
            }
            Mode::Eval => {
                self.list_of(Self::expression)?;
                self.eat_kind(TokenKind::Newline);
            }
            Mode::Single => {
                let is_compound = self.statement()?;
                // The end of the source ends a line, and perhaps blocks, but not both a line and a compound statement.
                let is_open = keep_blocks_open || self.tokens[self.at - 1].kind != TokenKind::Dedent;
                if is_compound && is_open && self.kind() == TokenKind::End && !self.source.text.ends_with('\n') {
                    return Err(Stop::Unexpected);
                }
                if !is_compound && self.kind() != TokenKind::End {
                    return self.refuse(
                        self.at - 1,
                        self.at - 1,
                        "multiple statements found while compiling a single statement",
                    );
                }
            }
        }
        self.expect_kind(TokenKind::End)
    }

    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    fn kind(&self) -> TokenKind {
        self.token(0).kind
    }

    /// The text of a name or operator, and nothing for other tokens.
    fn word_at(&self, index: usize) -> &'a str {
        let token = self.tokens.get(index).filter(|token| matches!(token.kind, TokenKind::Name | TokenKind::Operator));
        token.map_or("", |token| &self.source.text[token.start..token.end])
    }

    fn word(&self) -> &'a str {
        self.word_at(self.at)
    }

    fn next_word(&self) -> &'a str {
        self.word_at(self.at + 1)
    }

    fn at_name(&self) -> bool {
        self.kind() == TokenKind::Name && !is_keyword(self.word())
    }

    fn advance_if(&mut self, fits: bool) -> bool {
        self.at += usize::from(fits && self.kind() != TokenKind::End);
        fits
    }

    fn eat(&mut self, word: &str) -> bool {
        self.advance_if(self.word() == word)
    }

    fn eat_kind(&mut self, kind: TokenKind) -> bool {
        self.advance_if(self.kind() == kind)
    }

    fn require(&mut self, fits: bool) -> Walk {
        if self.advance_if(fits) { Ok(()) } else { Err(Stop::Unexpected) }
    }

    fn expect(&mut self, word: &str) -> Walk {
        self.require(self.word() == word)
    }

    fn expect_kind(&mut self, kind: TokenKind) -> Walk {
        self.require(self.kind() == kind)
    }

    fn name(&mut self) -> Walk {
        self.require(self.at_name())
    }

    /// As `expect`, but says what is missing.
    fn insist(&mut self, word: &str) -> Walk {
        if self.eat(word) { Ok(()) } else { self.refuse_here(format!("expected '{word}'")) }
    }

    fn line(&self, index: usize) -> u32 {
        self.source.line_of(self.tokens[index].start)
    }

    fn error(&self, first: usize, last: usize, message: impl Into<String>) -> Box<SyntaxError> {
        let (first, last) = (self.tokens[first], self.tokens[last.min(self.tokens.len() - 1)]);
        let text_end = self.source.text.strip_suffix('\n').unwrap_or(self.source.text).len();
        let mut error = self.source.error(first.start.min(text_end), last.end.min(text_end), message);
        match last.kind {
            TokenKind::Newline => {
                let line_break = self.source.span(last.start, last.start);
                (error.end_line, error.end_offset) = (line_break.line, line_break.column + 2);
            }
            // These have no place of their own, so the error is at the last character read.
            TokenKind::Indent | TokenKind::Dedent | TokenKind::End if first.start == last.start => {
                (error.offset, error.end_offset) = (error.end_offset - u32::from(last.end <= text_end), 0);
            }
            _ => {}
        }
        error
    }

    /// Fails at the tokens from `first` to `last`.
    fn refuse<T>(&self, first: usize, last: usize, message: impl Into<String>) -> Walk<T> {
        Err(if self.probing { Stop::Unexpected } else { Stop::Explained(self.error(first, last, message)) })
    }

    fn refuse_here<T>(&self, message: impl Into<String>) -> Walk<T> {
        self.refuse(self.at, self.at, message)
    }

    /// Fails at the tokens from `first` to the last one read.
    fn refuse_since<T>(&self, first: usize, message: impl Into<String>) -> Walk<T> {
        self.refuse(first, self.at - 1, message)
    }

    fn refuse_node<T>(&self, node: &Node, message: impl Into<String>) -> Walk<T> {
        self.refuse(node.first, node.last, message)
    }

    /// Goes back if `read` meets an unexpected token, but remembers how far it came.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Walk<T>) -> Walk<Option<T>> {
        let start = self.at;
        match read(self) {
            Err(Stop::Unexpected) => {
                self.furthest = self.furthest.max(std::mem::replace(&mut self.at, start));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Sees whether `read` succeeds from the token at `start`, and where it ends. Nothing moves.
    fn probe<T>(&mut self, start: usize, read: impl FnOnce(&mut Self) -> Walk<T>) -> Option<(T, usize)> {
        if self.probing {
            return None;
        }
        let before = (std::mem::replace(&mut self.at, start), self.furthest);
        self.probing = true;
        let outcome = read(self).ok().map(|value| (value, self.at));
        self.probed_to_end |= self.at.max(self.furthest) + 1 == self.tokens.len();
        ((self.at, self.furthest), self.probing) = (before, false);
        outcome
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Walk<T>) -> Walk<T> {
        self.source.budget.step().map_err(Stop::Explained)?;
        if self.depth >= MAX_DEPTH {
            return Err(Stop::Explained(SyntaxError::too_complex()));
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    fn node(&self, what: &'static str, first: usize) -> Node {
        Node { what, first, last: self.at - 1, parenthesized: false, parts: Vec::new() }
    }

    /// Reads items with commas between them and perhaps after them, and then `closer`.
    fn items_until(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Walk) -> Walk {
        while self.word() != closer {
            item(self)?;
            if !self.eat(",") {
                break;
            }
        }
        self.expect(closer)
    }
}
