//! Splits source into the tokens of Python's `tokenize`, and finds the faults that need no grammar.
//!
//! The parser has a lexer of its own, which neither limits nesting nor words its errors as Python does.

use super::source::Source;
use crate::bytecode::is_printable;
use crate::error::{ErrorKind, SyntaxError, Warning};

const MAX_INDENTS: usize = 100;
const MAX_BRACKETS: usize = 200;
pub(super) const EARLY_END: &str = "unexpected EOF while parsing";
pub(super) const BAD_CONTINUATION: &str = "unexpected character after line continuation character";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    End,
    Name,
    Number,
    String,
    Newline,
    Indent,
    Dedent,
    Operator,
    /// The parts of an f-string or t-string. The flag is set for a t-string.
    StringStart(bool),
    StringMiddle(bool),
    StringEnd(bool),
    Comment,
    /// A line break that ends no statement.
    Break,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
}

/// How a fault ranks against a grammatical error before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Overrides,
    Yields,
    /// The source ends inside the bracket at this offset.
    Unclosed(usize),
}

#[derive(Debug)]
pub struct Fault {
    /// Its offsets count bytes.
    pub error: Box<SyntaxError>,
    pub rank: Rank,
    /// More source could mend it.
    pub at_end: bool,
}

/// The tokens up to the first fault.
#[derive(Debug, Default)]
pub struct Tokens {
    pub tokens: Vec<Token>,
    pub fault: Option<Fault>,
    pub warnings: Vec<Warning>,
}

pub(super) type Scan<T = ()> = Result<T, Fault>;

/// An f-string or t-string that has not ended.
pub(super) struct OpenString {
    pub start: usize,
    pub quote: &'static str,
    pub raw: bool,
    pub template: bool,
    /// How many brackets were open at its start.
    pub brackets: usize,
    /// How many replacement fields are open, one inside the format spec of the other.
    pub fields: usize,
    pub in_text: bool,
}

pub(super) struct Scanner<'a> {
    pub source: &'a Source<'a>,
    pub at: usize,
    /// Lets through what only the compiler minds, as the `tokenize` module does.
    pub lenient: bool,
    pub found: Tokens,
    pub brackets: Vec<usize>,
    pub strings: Vec<OpenString>,
    /// Each with tabs 8 wide and 1 wide, which must agree.
    indents: Vec<(usize, usize)>,
}

pub fn tokenize(source: &Source<'_>, lenient: bool) -> Tokens {
    let (brackets, strings, indents) = (Vec::new(), Vec::new(), vec![(0, 0)]);
    let mut scanner = Scanner { source, at: 0, lenient, found: Tokens::default(), brackets, strings, indents };
    scanner.found.fault = scanner.lines().err();
    scanner.found
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Scanner<'a> {
    /// 0 past the end.
    pub(super) fn peek(&self, ahead: usize) -> u8 {
        self.source.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.source.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    pub(super) fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
    }

    pub(super) fn push(&mut self, kind: TokenKind, start: usize) {
        self.found.tokens.push(Token { kind, start, end: self.at });
    }

    pub(super) fn fault(&self, start: usize, end: usize, message: impl Into<String>) -> Fault {
        let rank = if self.strings.is_empty() { Rank::Overrides } else { Rank::Yields };
        Fault { error: self.source.error(start, end, message), rank, at_end: false }
    }

    pub(super) fn fault_at(&self, offset: usize, message: impl Into<String>) -> Fault {
        self.fault(offset, offset, message)
    }

    fn layout_fault(&self, kind: ErrorKind, offset: usize, message: &str) -> Fault {
        let mut error = self.source.error(offset, offset, message).of_kind(kind);
        error.end_offset = 0;
        Fault { error, rank: Rank::Yields, at_end: false }
    }

    fn line_break_length(&self) -> usize {
        match self.rest() {
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            _ => 0,
        }
    }

    fn lines(&mut self) -> Scan {
        while !self.rest().is_empty() {
            self.line()?;
        }
        self.at = self.source.text.len();
        for _ in 1..self.indents.len() {
            self.push(TokenKind::Dedent, self.at);
        }
        self.push(TokenKind::End, self.at);
        Ok(())
    }

    /// Keeps room for all the tokens that one step can add: the most is a dedent from each level.
    #[inline]
    fn make_room(&mut self) -> Scan {
        let tokens = &mut self.found.tokens;
        let is_short = tokens.capacity() - tokens.len() <= 2 * MAX_INDENTS && tokens.len() >= 1000;
        let more = if is_short { tokens.capacity() / 2 } else { 0 };
        let taken = self.source.budget.take(more * size_of::<Token>());
        taken.map_err(|error| Fault { error, rank: Rank::Overrides, at_end: false })?;
        if is_short {
            tokens.reserve_exact(tokens.capacity() - tokens.len() + more);
        }
        Ok(())
    }

    /// Reads one logical line, or a blank one.
    fn line(&mut self) -> Scan {
        let blank = self.indentation()?;
        loop {
            self.make_room()?;
            if self.strings.last().is_some_and(|string| string.in_text) {
                self.string_text()?;
                continue;
            }
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c'));
            let start = self.at;
            if self.rest().is_empty() && !self.brackets.is_empty() {
                return Err(self.early_end());
            }
            if self.rest().is_empty() || self.line_break_length() > 0 {
                self.at += self.line_break_length();
                self.push(
                    if blank || !self.brackets.is_empty() { TokenKind::Break } else { TokenKind::Newline },
                    start,
                );
                if self.brackets.is_empty() {
                    return Ok(());
                }
                continue;
            }
            match self.peek(0) {
                b'#' => {
                    self.skip_while(|byte| byte != b'\n' && byte != b'\r');
                    self.push(TokenKind::Comment, start);
                }
                b'\\' => self.continuation()?,
                b'0'..=b'9' => self.number()?,
                b'.' if self.peek(1).is_ascii_digit() => self.number()?,
                b'"' | b'\'' => self.string(start)?,
                byte if is_name_byte(byte) => self.name()?,
                _ => self.operator()?,
            }
        }
    }

    fn early_end(&self) -> Fault {
        let (offset, message, rank) = match self.brackets.last() {
            Some(&open) => {
                (open, format!("'{}' was never closed", &self.source.text[open..=open]), Rank::Unclosed(open))
            }
            None => {
                let end = self.source.text.strip_suffix('\n').unwrap_or(self.source.text).len();
                (end, EARLY_END.into(), Rank::Yields)
            }
        };
        Fault { rank, at_end: true, ..self.layout_fault(ErrorKind::Syntax, offset, &message) }
    }

    fn continuation(&mut self) -> Scan {
        self.at += 1;
        if self.line_break_length() == 0 && !self.rest().is_empty() {
            return Err(self.layout_fault(ErrorKind::Syntax, self.at, BAD_CONTINUATION));
        }
        self.at += self.line_break_length();
        if self.rest().is_empty() { Err(self.early_end()) } else { Ok(()) }
    }

    /// Reads the white space that starts a line, and says whether the line is blank.
    fn indentation(&mut self) -> Scan<bool> {
        let (mut start, mut wide, mut narrow, mut continued) = (self.at, 0, 0, 0);
        loop {
            match self.peek(0) {
                b' ' => (wide, narrow) = (wide + 1, narrow + 1),
                b'\t' => (wide, narrow) = ((wide / 8 + 1) * 8, narrow + 1),
                b'\x0c' => (wide, narrow) = (0, 0),
                b'\\' => {
                    continued = if continued == 0 { wide } else { continued };
                    self.continuation()?;
                    start = self.at;
                    continue;
                }
                _ => break,
            }
            self.at += 1;
        }
        if self.rest().is_empty() || matches!(self.peek(0), b'#' | b'\n' | b'\r') {
            return Ok(true);
        }
        if continued != 0 {
            (wide, narrow) = (continued, continued);
        }
        let level = self.indents.partition_point(|indent| indent.0 < wide);
        let consistent = match self.indents.get(level) {
            None if level >= MAX_INDENTS => {
                return Err(self.layout_fault(ErrorKind::Indentation, start, "too many levels of indentation"));
            }
            None => narrow > self.indents[level - 1].1,
            Some(indent) if indent.0 == wide => indent.1 == narrow,
            Some(_) => {
                self.skip_while(|byte| byte != b'\n');
                let message = "unindent does not match any outer indentation level";
                return Err(self.layout_fault(ErrorKind::Indentation, self.at, message));
            }
        };
        if !consistent {
            return Err(self.layout_fault(ErrorKind::Tab, start, "inconsistent use of tabs and spaces in indentation"));
        }
        if level == self.indents.len() {
            self.indents.push((wide, narrow));
            self.push(TokenKind::Indent, start);
        }
        while self.indents.len() > level + 1 {
            self.indents.pop();
            self.push(TokenKind::Dedent, self.at);
        }
        Ok(false)
    }

    fn name(&mut self) -> Scan {
        let start = self.at;
        self.skip_while(is_name_byte);
        let name = &self.source.text[start..self.at];
        if matches!(self.peek(0), b'"' | b'\'') && self.is_string_prefix(start)? {
            return self.string(start);
        }
        if !name.is_ascii() && !self.lenient {
            let fits = |&(index, letter): &(usize, char)| match index {
                0 => letter == '_' || unicode_ident::is_xid_start(letter),
                _ => unicode_ident::is_xid_continue(letter),
            };
            if let Some((index, letter)) = name.char_indices().find(|item| !fits(item)) {
                return Err(self.bad_character(start + index, letter));
            }
        }
        self.push(TokenKind::Name, start);
        Ok(())
    }

    fn bad_character(&self, offset: usize, character: char) -> Fault {
        let point = u32::from(character);
        let message = match is_printable(character) {
            true => format!("invalid character '{character}' (U+{point:04X})"),
            false => format!("invalid non-printable character U+{point:04X}"),
        };
        self.fault_at(offset, message)
    }

    fn operator(&mut self) -> Scan {
        let (start, first) = (self.at, self.peek(0));
        if !first.is_ascii_graphic() {
            return Err(self.bad_character(start, first.into()));
        }
        let field_level = self.strings.last().is_some_and(|open| self.brackets.len() == open.brackets + open.fields);
        self.at += match self.rest() {
            [b':', ..] if field_level => 1,
            [b'*', b'*', b'=', ..] | [b'/', b'/', b'=', ..] | [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => 3,
            [b'.', b'.', b'.', ..] => 3,
            [b'*', b'*', ..] | [b'/', b'/', ..] | [b'<', b'<' | b'>', ..] | [b'>' | b'-', b'>', ..] => 2,
            [_, b'=', ..] if b"!%&*+-/:<=>@^|".contains(&first) => 2,
            _ => 1,
        };
        match first {
            b'(' | b'[' | b'{' => self.open_bracket(start)?,
            b')' | b']' | b'}' => self.close_bracket(start, field_level)?,
            _ => {}
        }
        if let Some(open) = self.strings.last_mut().filter(|_| field_level && matches!(first, b':' | b'}')) {
            open.in_text = true;
            open.fields -= usize::from(first == b'}');
        }
        self.push(TokenKind::Operator, start);
        Ok(())
    }

    pub(super) fn open_bracket(&mut self, start: usize) -> Scan {
        if self.brackets.len() >= MAX_BRACKETS {
            return Err(self.fault_at(start, "too many nested parentheses"));
        }
        self.brackets.push(start);
        Ok(())
    }

    fn close_bracket(&mut self, start: usize, field_level: bool) -> Scan {
        let character = |offset: usize| char::from(self.source.text.as_bytes()[offset]);
        let closing = character(start);
        let message = match (self.brackets.pop(), self.strings.last()) {
            (Some(open), _) if matches!((character(open), closing), ('(', ')') | ('[', ']') | ('{', '}')) => {
                return Ok(());
            }
            (_, Some(string)) if field_level => format!("{}-string: unmatched '{closing}'", string.letter()),
            _ if self.lenient => return Ok(()),
            (None, _) => format!("unmatched '{closing}'"),
            (Some(open), _) => {
                let line = self.source.line_of(open);
                let place = if line == self.source.line_of(start) { String::new() } else { format!(" on line {line}") };
                let opening = character(open);
                format!("closing parenthesis '{closing}' does not match opening parenthesis '{opening}'{place}")
            }
        };
        Err(self.fault_at(start, message))
    }
}
