//! Sending events to the handler, and knowing where in the input they are.

use std::cell::{Cell, RefCell, RefMut};
use std::sync::Arc;

use memchr::{memchr2_iter, memrchr2};

use crate::error::Step;
use crate::{Encoding, Event, Handler, Kind, Reply, Stopped};

#[derive(Clone, Copy)]
pub struct Position {
    /// From 1.
    pub line: u64,
    /// In characters, from 0.
    pub column: u64,
    /// In bytes of the input, from 0.
    pub byte: u64,
}

impl Position {
    pub const START: Position = Position { line: 1, column: 0, byte: 0 };

    /// `text` must not end between a carriage return and its line feed.
    fn advance(&mut self, text: &str, encoding: &Encoding) {
        let bytes = text.as_bytes();
        let last_line = memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1);
        if last_line > 0 {
            let ends_line = |at: &usize| !bytes[*at..].starts_with(b"\r\n");
            self.line += memchr2_iter(b'\n', b'\r', &bytes[..last_line]).filter(ends_line).count() as u64;
            self.column = 0;
        }
        self.column += text[last_line..].chars().count() as u64;
        self.byte += encoding.size_of(text) as u64;
    }
}

/// Where the current event is in the input. Within an internal entity, that is the reference to the entity.
pub struct Place<'a> {
    input: &'a Arc<String>,
    pub(crate) offset: usize,
    /// Lines are counted only on demand. `position` is that of the offset `counted`.
    counted: usize,
    position: Position,
    pub(crate) encoding: Encoding,
}

impl Place<'_> {
    pub fn position(&mut self) -> Position {
        if let Some(passed) = self.input.get(self.counted..self.offset) {
            self.position.advance(passed, &self.encoding);
            self.counted = self.offset;
        }
        self.position
    }

    /// Drop this by the next call of [`Handler::release_input`].
    pub fn context(&self) -> InputContext {
        InputContext { input: Arc::clone(self.input), offset: self.offset, encoding: self.encoding.clone() }
    }
}

/// The input from an event on, as far as it has been fed.
#[derive(Clone)]
pub struct InputContext {
    input: Arc<String>,
    offset: usize,
    encoding: Encoding,
}

impl InputContext {
    /// The most memory that `to_bytes` needs.
    pub fn most_bytes(&self) -> usize {
        4 * (self.input.len() - self.offset)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encoding.encode(&self.input[self.offset..])
    }
}

/// The handler, shared between the reporter and the scanners, which poll it within long tokens.
pub(crate) struct Link<'a> {
    handler: RefCell<&'a mut dyn Handler>,
    /// A scanner's poll failed, so the token that it gave is not to be trusted.
    is_stopped: Cell<bool>,
}

impl<'a> Link<'a> {
    pub fn new(handler: &'a mut dyn Handler) -> Self {
        Link { handler: RefCell::new(handler), is_stopped: Cell::new(false) }
    }
}

/// A [`Link`] without its lifetime.
pub(crate) trait Pause {
    /// Returns whether to go on.
    fn pause(&self) -> bool;
}

impl Pause for Link<'_> {
    fn pause(&self) -> bool {
        self.is_stopped.set(self.is_stopped.get() || self.handler.borrow_mut().poll().is_err());
        !self.is_stopped.get()
    }
}

pub(crate) struct Reporter<'a, 'h> {
    pub link: &'a Link<'h>,
    pub place: Place<'a>,
}

impl<'a, 'h> Reporter<'a, 'h> {
    /// `position` is that of the start of `input`.
    pub fn new(link: &'a Link<'h>, input: &'a Arc<String>, position: Position, encoding: Encoding) -> Self {
        Reporter { link, place: Place { input, offset: 0, counted: 0, position, encoding } }
    }

    #[inline]
    pub fn handler(&self) -> Step<RefMut<'a, &'h mut dyn Handler>> {
        if self.link.is_stopped.get() { Err(Stopped.into()) } else { Ok(self.link.handler.borrow_mut()) }
    }

    #[inline]
    pub fn ask(&mut self, event: Event<'_>) -> Step<Reply> {
        Ok(self.handler()?.handle(&event, &mut self.place)?)
    }

    /// Returns whether the handler took the event.
    #[inline]
    pub fn offer(&mut self, event: Event<'_>) -> Step<bool> {
        Ok(self.ask(event)? != Reply::Ignored)
    }

    /// Reports an event, or else the source of its token.
    #[inline]
    pub fn report(&mut self, event: Event<'_>, source: &str) -> Step {
        if self.offer(event)? { Ok(()) } else { self.other(source) }
    }

    pub fn other(&mut self, source: &str) -> Step {
        self.ask(Event::Other(source)).map(drop)
    }

    pub fn takes(&self, kind: Kind) -> bool {
        self.link.handler.borrow().takes(kind)
    }

    #[inline]
    pub fn poll(&mut self) -> Step {
        Ok(self.handler()?.poll()?)
    }
}
