//! The tokens inside the root element.

use std::ops::Range;

use super::{Misc, Reference, Scanner};
use crate::Code;
use crate::characters::{LINE_FEED, PLAIN_IN_TEXT, PLAIN_IN_VALUE, SPACE, is};
use crate::error::{Halt, Step};

pub(crate) enum ContentToken<'a> {
    Text(&'a str),
    Reference(Reference<'a>),
    /// Only the name of a start tag. [`Scanner::attribute`] reads the rest.
    StartTag(&'a str),
    EndTag(&'a str),
    StartCdata,
    EndCdata,
    Misc(Misc<'a>),
}

#[derive(Clone)]
pub(crate) struct AttributeSpan {
    pub name: Range<usize>,
    pub value: Range<usize>,
    /// The value has no references, tabs or line ends.
    pub is_plain: bool,
}

impl<'a> Scanner<'a> {
    /// Unless `joins_lines`, each line end is a token of its own.
    #[inline]
    pub fn content(&mut self, joins_lines: bool) -> Step<ContentToken<'a>> {
        match self.peek()? {
            b'<' => self.markup(),
            b'&' => {
                self.at += 1;
                self.reference().map(ContentToken::Reference)
            }
            _ => self.text(joins_lines),
        }
    }

    #[inline]
    fn markup(&mut self) -> Step<ContentToken<'a>> {
        self.at += 1;
        if self.eat(b'/')? {
            let start = self.at;
            self.name()?;
            self.skip_name_characters(true);
            let name = &self.text[start..self.at];
            self.skip(SPACE);
            self.expect(b'>').map(|()| ContentToken::EndTag(name))
        } else if self.eat(b'?')? {
            self.instruction().map(ContentToken::Misc)
        } else if !self.eat(b'!')? {
            self.qualified_name().map(|name| ContentToken::StartTag(&self.text[name]))
        } else if self.eat(b'-')? {
            self.comment().map(ContentToken::Misc)
        } else {
            self.expect(b'[')?;
            if self.rest().len() < "CDATA[".len() {
                return Err(Halt::Partial);
            }
            "CDATA[".bytes().try_for_each(|byte| self.expect(byte)).map(|()| ContentToken::StartCdata)
        }
    }

    #[inline]
    fn qualified_name(&mut self) -> Step<Range<usize>> {
        let start = self.at;
        self.name()?;
        if self.eat(b':')? {
            self.name()?;
        }
        Ok(start..self.at)
    }

    /// The next attribute of a start tag, or `None` once the tag has ended.
    #[inline]
    pub fn attribute(&mut self) -> Step<Option<AttributeSpan>> {
        let is_apart = self.skip(SPACE);
        if matches!(self.peek()?, b'/' | b'>') {
            self.eat(b'/')?;
            return self.expect(b'>').map(|()| None);
        }
        if !is_apart {
            return self.invalid();
        }
        let name = self.qualified_name()?;
        self.skip(SPACE);
        self.expect(b'=')?;
        self.skip(SPACE);
        let quote @ (b'"' | b'\'') = self.peek()? else { return self.invalid() };
        self.at += 1;
        let (start, mut is_plain) = (self.at, true);
        loop {
            self.skip(PLAIN_IN_VALUE);
            let byte = self.peek()?;
            if !matches!(byte, b'"' | b'\'' | b'&') && !is(byte, SPACE) {
                return self.invalid();
            }
            self.at += 1;
            if byte == quote {
                return Ok(Some(AttributeSpan { name, value: start..self.at - 1, is_plain }));
            }
            is_plain &= matches!(byte, b'"' | b'\'');
            if byte == b'&' {
                self.reference()?;
            }
        }
    }

    /// Passes a line end that is a token of its own.
    fn eat_line_end(&mut self, joins_lines: bool) -> Step<bool> {
        if self.peek()? == b'\r' && !self.is_replacement {
            self.at += 1;
            self.at += usize::from(self.peek_or_end()? == Some(b'\n'));
            return Ok(true);
        }
        Ok(!joins_lines && self.eat(b'\n')?)
    }

    #[inline]
    fn text(&mut self, joins_lines: bool) -> Step<ContentToken<'a>> {
        if self.eat_line_end(joins_lines)? {
            return Ok(ContentToken::Text("\n"));
        }
        let plain = if joins_lines { PLAIN_IN_TEXT | LINE_FEED } else { PLAIN_IN_TEXT };
        loop {
            self.skip(plain);
            let is_first = self.at == self.start;
            match self.rest() {
                [b']', b']', b'>', ..] => return Err(Halt::At(Code::InvalidToken, self.at + 2)),
                [b']'] | [b']', b']'] if !is_first => break,
                [b']'] | [b']', b']'] if !self.is_complete => return Err(Halt::Partial),
                [b']', b']'] => self.at += 2,
                [b']', ..] => self.at += 1,
                [b'\r', ..] if self.is_replacement => self.at += 1,
                _ if is_first => return self.invalid(),
                _ => break,
            }
        }
        Ok(ContentToken::Text(self.token()))
    }

    /// A token inside a CDATA section.
    pub fn cdata(&mut self, joins_lines: bool) -> Step<ContentToken<'a>> {
        match self.rest() {
            [b']', b']', b'>', ..] => {
                self.at += 3;
                return Ok(ContentToken::EndCdata);
            }
            [b']'] | [b']', b']'] => return Err(Halt::Partial),
            [b'\r'] if !self.is_replacement => return Err(Halt::Partial),
            [b']', ..] => self.at += 1,
            _ if self.eat_line_end(joins_lines)? => return Ok(ContentToken::Text("\n")),
            _ => {}
        }
        let plain = if joins_lines { PLAIN_IN_TEXT | LINE_FEED } else { PLAIN_IN_TEXT };
        let keeps_returns = self.is_replacement;
        self.skip_while(|byte| is(byte, plain) || byte == b'<' || byte == b'&' || (byte == b'\r' && keeps_returns));
        if self.at == self.start { self.invalid() } else { Ok(ContentToken::Text(self.token())) }
    }
}
