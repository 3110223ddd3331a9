//! Finding tokens. This file has the parts that the prolog and content share.
//!
//! A scanner that meets the end of its text gives `Halt::Partial`, and the token is scanned again once there is more.

mod content;
mod prolog;
mod watch;

use std::ops::Range;

pub(crate) use content::{AttributeSpan, ContentToken};
pub(crate) use prolog::{NameKind, PrologToken};
pub(crate) use watch::Watch;

use crate::Code;
use crate::characters::{self, LEGAL, NAME, NAME_START, SPACE, is};
use crate::error::{Halt, Step};
use crate::reporter::Pause;

pub(crate) enum Reference<'a> {
    /// `None` if the number is not that of a legal character.
    Character(Option<char>),
    Entity(&'a str),
}

pub(crate) fn predefined_entity(name: &str) -> Option<char> {
    match name {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => None,
    }
}

/// What may occur both inside and outside the root element.
#[derive(Clone, Copy)]
pub(crate) enum Misc<'a> {
    Comment(&'a str),
    Instruction { target: &'a str, data: &'a str },
    XmlDeclaration,
}

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub text: &'a str,
    /// Where the current token starts.
    pub start: usize,
    pub at: usize,
    /// A colon then separates a prefix, and is not a character of names.
    pub has_namespaces: bool,
    /// No more text will follow.
    pub is_complete: bool,
    /// This is the text of an internal entity, whose line ends are already normalised.
    pub is_replacement: bool,
    pub link: &'a dyn Pause,
    /// The offset at which the handler is next polled.
    pub next_pause: usize,
}

impl<'a> Scanner<'a> {
    /// How many bytes are scanned between polls.
    pub const STRETCH: usize = 1 << 17;

    /// The source of the current token.
    #[inline]
    pub fn token(&self) -> &'a str {
        &self.text[self.start..self.at]
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// A scanner of part of this text, with the same offsets.
    pub fn within(&self, part: Range<usize>) -> Scanner<'a> {
        let (text, at) = (&self.text[..part.end], part.start);
        Scanner { text, start: at, at, is_complete: true, next_pause: at + Scanner::STRETCH, ..*self }
    }

    #[inline]
    pub fn peek(&self) -> Step<u8> {
        self.text.as_bytes().get(self.at).copied().ok_or(Halt::Partial)
    }

    /// The next byte, or `None` at the end of a complete text.
    fn peek_or_end(&self) -> Step<Option<u8>> {
        if self.is_complete { Ok(self.peek().ok()) } else { self.peek().map(Some) }
    }

    pub fn invalid<T>(&self) -> Step<T> {
        Err(Halt::At(Code::InvalidToken, self.at))
    }

    #[inline]
    pub fn eat(&mut self, wanted: u8) -> Step<bool> {
        let is_there = self.peek()? == wanted;
        self.at += usize::from(is_there);
        Ok(is_there)
    }

    #[inline]
    fn expect(&mut self, wanted: u8) -> Step {
        if self.eat(wanted)? { Ok(()) } else { self.invalid() }
    }

    /// Returns whether there was anything to skip.
    #[inline]
    pub fn skip_while(&mut self, holds: impl Fn(u8) -> bool) -> bool {
        let start = self.at;
        loop {
            let stretch = self.text.as_bytes().get(self.at..self.next_pause.min(self.text.len())).unwrap_or_default();
            self.at += stretch.iter().position(|byte| !holds(*byte)).unwrap_or(stretch.len());
            if self.at < self.next_pause {
                return self.at > start;
            }
            self.pause();
        }
    }

    /// If the handler wants to stop, this skips all the text, and the reporter fails from then on.
    #[cold]
    fn pause(&mut self) {
        if !self.link.pause() {
            self.at = self.text.len();
        }
        self.next_pause = self.at + Scanner::STRETCH;
    }

    #[inline]
    pub fn skip(&mut self, classes: u8) -> bool {
        self.skip_while(|byte| is(byte, classes))
    }

    /// Passes the next `end`. Every character before it must be legal.
    fn skip_past(&mut self, end: u8) -> Step {
        self.skip_while(|byte| byte != end && is(byte, LEGAL));
        self.expect(end)
    }

    fn eat_wide(&mut self, holds: fn(char) -> bool) -> bool {
        let found = self.text[self.at..].chars().next().filter(|character| holds(*character));
        self.at += found.map_or(0, char::len_utf8);
        found.is_some()
    }

    #[inline]
    fn eat_name_start(&mut self) -> Step<bool> {
        let byte = self.peek()?;
        if is(byte, NAME_START) || (byte == b':' && !self.has_namespaces) {
            self.at += 1;
            return Ok(true);
        }
        Ok(!byte.is_ascii() && self.eat_wide(characters::is_letter))
    }

    #[inline]
    fn skip_name_characters(&mut self, with_colons: bool) {
        loop {
            self.skip(NAME);
            match self.rest().first() {
                Some(b':') if with_colons => self.at += 1,
                Some(0x80..) if self.eat_wide(characters::continues_name) => {}
                _ => return,
            }
        }
    }

    /// A name without a prefix. The caller looks at what follows, and so notices if the name may go on.
    #[inline]
    pub fn name(&mut self) -> Step<&'a str> {
        let start = self.at;
        if !self.eat_name_start()? {
            return self.invalid();
        }
        self.skip_name_characters(!self.has_namespaces);
        Ok(&self.text[start..self.at])
    }

    /// A name and its semicolon, after `&` or `%`.
    pub fn entity_name(&mut self) -> Step<&'a str> {
        let name = self.name()?;
        self.expect(b';').map(|()| name)
    }

    /// What follows `&`.
    pub fn reference(&mut self) -> Step<Reference<'a>> {
        if !self.eat(b'#')? {
            return self.entity_name().map(Reference::Entity);
        }
        let radix = if self.eat(b'x')? { 16 } else { 10 };
        let start = self.at;
        self.peek()?;
        if !self.skip_while(|byte| char::from(byte).is_digit(radix)) {
            return self.invalid();
        }
        let code = u32::from_str_radix(&self.text[start..self.at], radix).ok();
        self.expect(b';')?;
        Ok(Reference::Character(code.and_then(char::from_u32).filter(|character| characters::is_legal(*character))))
    }

    /// What follows `<!-`.
    fn comment(&mut self) -> Step<Misc<'a>> {
        self.expect(b'-')?;
        let start = self.at;
        loop {
            self.skip_past(b'-')?;
            if self.eat(b'-')? {
                return self.expect(b'>').map(|()| Misc::Comment(&self.text[start..self.at - 3]));
            }
        }
    }

    /// What follows `<?`.
    pub fn instruction(&mut self) -> Step<Misc<'a>> {
        let target = self.name()?;
        let next = self.peek()?;
        if !(next == b'?' || is(next, SPACE)) || (target != "xml" && target.eq_ignore_ascii_case("xml")) {
            return self.invalid();
        }
        self.skip(SPACE);
        let start = self.at;
        if next == b'?' {
            self.at += 1;
            self.expect(b'>')?;
        } else {
            self.skip_past(b'?')?;
            while !self.eat(b'>')? {
                self.skip_past(b'?')?;
            }
        }
        let data = &self.text[start..self.at - 2];
        Ok(if target == "xml" { Misc::XmlDeclaration } else { Misc::Instruction { target, data } })
    }
}
