//! The tokens outside the root element.

use super::{Misc, Scanner};
use crate::Quantifier;
use crate::characters::{LEGAL, NAME_START, SPACE, is};
use crate::error::{Halt, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NameKind {
    Plain,
    Prefixed,
    /// Characters of names that do not make a name.
    Token,
}

#[derive(Clone, Copy)]
pub(crate) enum PrologToken<'a> {
    Space,
    Misc(Misc<'a>),
    /// `<!` and this keyword.
    Declaration(&'a str),
    /// `#` and this keyword.
    Keyword(&'a str),
    Name(&'a str, NameKind),
    /// A name in a content model, with its `?`, `*` or `+`.
    Quantified(&'a str, Quantifier),
    /// The text between the quotes.
    Literal(&'a str),
    ParameterReference(&'a str),
    /// One of `%`, `(`, `,`, `|`, `[`, `]` and `>`.
    Mark(u8),
    CloseGroup(Quantifier),
    /// `<![`
    OpenSection,
    /// `]]>`
    CloseSection,
    /// The root's start tag comes next. This token is empty.
    Root,
}

impl<'a> Scanner<'a> {
    pub fn prolog(&mut self) -> Step<PrologToken<'a>> {
        let first = self.peek()?;
        if self.skip(SPACE) {
            // A carriage return stays with its line feed, so that the two count as one line end.
            if self.rest().is_empty() && !self.is_complete && self.token().ends_with('\r') {
                self.at -= 1;
            }
            return if self.at == self.start { Err(Halt::Partial) } else { Ok(PrologToken::Space) };
        }
        if !b"\"'<%#)](,|[>".contains(&first) {
            return self.prolog_name();
        }
        self.at += 1;
        match first {
            b'"' | b'\'' => {
                self.skip_past(first)?;
                self.followed_by(b">%[", PrologToken::Literal(&self.text[self.start + 1..self.at - 1]))
            }
            b'<' => self.prolog_markup(),
            b'%' if self.peek()? != b'%' && !is(self.peek()?, SPACE) => {
                self.entity_name().map(PrologToken::ParameterReference)
            }
            b'#' => self.name().and_then(|keyword| self.followed_by(b")>%|", PrologToken::Keyword(keyword))),
            b')' => match self.quantifier() {
                Quantifier::One => self.followed_by(b">,|)", PrologToken::CloseGroup(Quantifier::One)),
                quantifier => Ok(PrologToken::CloseGroup(quantifier)),
            },
            b']' if self.peek_or_end()? == Some(b']') => match self.rest() {
                [_] => Err(Halt::Partial),
                [_, b'>', ..] => {
                    self.at += 2;
                    Ok(PrologToken::CloseSection)
                }
                _ => Ok(PrologToken::Mark(first)),
            },
            _ => Ok(PrologToken::Mark(first)),
        }
    }

    /// Gives `token` if a space or one of `marks` comes next.
    fn followed_by(&self, marks: &[u8], token: PrologToken<'a>) -> Step<PrologToken<'a>> {
        match self.peek_or_end()? {
            Some(next) if !is(next, SPACE) && !marks.contains(&next) => self.invalid(),
            _ => Ok(token),
        }
    }

    fn quantifier(&mut self) -> Quantifier {
        let quantifier = match self.rest().first() {
            Some(b'?') => Quantifier::Optional,
            Some(b'*') => Quantifier::Any,
            Some(b'+') => Quantifier::Several,
            _ => return Quantifier::One,
        };
        self.at += 1;
        quantifier
    }

    /// What follows `<`.
    fn prolog_markup(&mut self) -> Step<PrologToken<'a>> {
        if self.eat(b'?')? {
            return self.instruction().map(PrologToken::Misc);
        }
        if !self.eat(b'!')? {
            if self.peek()?.is_ascii() && !self.eat_name_start()? {
                return self.invalid();
            }
            self.at = self.start;
            return Ok(PrologToken::Root);
        }
        if self.eat(b'-')? {
            return self.comment().map(PrologToken::Misc);
        }
        if self.eat(b'[')? {
            return Ok(PrologToken::OpenSection);
        }
        let has_colons = !self.has_namespaces;
        if !self.skip_while(|byte| is(byte, NAME_START) || (has_colons && byte == b':')) {
            return self.invalid();
        }
        match *self.rest() {
            [] | [b'%'] => Err(Halt::Partial),
            [b'%', next, ..] if next == b'%' || is(next, SPACE) => self.invalid(),
            _ => self.followed_by(b"%", PrologToken::Declaration(&self.token()[2..])),
        }
    }

    fn prolog_name(&mut self) -> Step<PrologToken<'a>> {
        let is_name = self.eat_name_start()?;
        self.skip_name_characters(true);
        let name = self.token();
        if name.is_empty() {
            return self.invalid();
        }
        let kind = match name.split_once(':').filter(|_| self.has_namespaces) {
            _ if !is_name => NameKind::Token,
            None => NameKind::Plain,
            Some((_, local)) if local.is_empty() || local.contains(':') => NameKind::Token,
            Some(_) => NameKind::Prefixed,
        };
        match if kind == NameKind::Token { Quantifier::One } else { self.quantifier() } {
            Quantifier::One => self.followed_by(b">),|[%", PrologToken::Name(name, kind)),
            quantifier => Ok(PrologToken::Quantified(name, quantifier)),
        }
    }

    /// Passes some of an ignored section. Returns by how much that changes the depth of nested sections.
    pub fn ignored(&mut self) -> Step<isize> {
        let (len, change) = match self.rest() {
            [b'<', b'!', b'[', ..] => (3, 1),
            [b']', b']', b'>', ..] => (3, -1),
            [] | [b'<' | b']' | b'\r'] | [b'<', b'!'] | [b']', b']'] => return Err(Halt::Partial),
            [b'\r', b'\n', ..] => (2, 0),
            [b'<' | b']' | b'\r', ..] => (1, 0),
            _ if self.skip_while(|byte| is(byte, LEGAL) && !matches!(byte, b'<' | b']' | b'\r')) => (0, 0),
            _ => return self.invalid(),
        };
        self.at += len;
        Ok(change)
    }
}
