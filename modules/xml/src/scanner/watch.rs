//! Noticing when a long, unfinished token ends, without scanning it again for every piece that is fed.

use memchr::{memchr, memmem};

use crate::characters::{NAME, is};

/// A search for the end of one token, which goes on from where it left off.
#[derive(Default)]
pub(crate) struct Watch {
    searched: usize,
    /// The quote that is open at `searched`, in a tag.
    quote: Option<u8>,
}

impl Watch {
    /// Whether `token`, which has several bytes, may now reach its end.
    pub fn sees_end(&mut self, token: &[u8]) -> bool {
        let searched = std::mem::replace(&mut self.searched, token.len());
        // An end of several bytes may lie across the old end of the text.
        let after = |opening: usize| &token[searched.saturating_sub(2).max(opening)..];
        match *token {
            [b'<', b'!', b'-', _, ..] => memmem::find(after(4), b"-->").is_some(),
            [b'<', b'?', ..] => memmem::find(after(2), b"?>").is_some(),
            [quote @ (b'"' | b'\''), ..] => memchr(quote, after(1)).is_some(),
            [b'<', second, ..] if second != b'!' => token[searched..].iter().any(|byte| self.ends_tag(*byte)),
            [_, _, ..] => after(2).iter().any(|byte| byte.is_ascii() && *byte != b':' && !is(*byte, NAME)),
            _ => true,
        }
    }

    fn ends_tag(&mut self, byte: u8) -> bool {
        match self.quote {
            Some(quote) if byte == quote => self.quote = None,
            None if byte == b'"' || byte == b'\'' => self.quote = Some(byte),
            None => return byte == b'>',
            Some(_) => {}
        }
        false
    }
}
