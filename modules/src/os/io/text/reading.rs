//! Reading text. It gathers until a request can be met whole, so an interrupted read loses nothing.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::TextIOWrapper;
use super::codec::Decoder;
use crate::os::io::{append, call_stream, unsupported};

/// The decoder as it was before the last chunk, from which any position in that chunk can be found again.
#[derive(Clone)]
pub struct Snapshot {
    pub flags: u64,
    pub input: Vec<u8>,
}

/// Text that has been decoded. Offsets are in its bytes.
#[derive(Trace, Default)]
pub struct Decoded {
    #[trace(skip, clone)]
    pub text: Vec<u8>,
    pub consumed: usize,
    /// Where the last chunk starts.
    pub chunk_start: usize,
    #[trace(skip, clone)]
    pub snapshot: Option<Snapshot>,
    pub has_read: bool,
}

impl Decoded {
    pub fn unread(&self) -> &[u8] {
        self.text.get(self.consumed..).unwrap_or_default()
    }

    fn consume(&mut self, bytes: usize) -> PyResult<Ref<Str>> {
        let bytes = bytes.min(self.unread().len());
        let text = Str::new(Text::from_encoded(&self.unread()[..bytes]))?;
        self.consumed += bytes;
        Ok(text)
    }

    pub fn add_chunk(&mut self, chunk: &Str, snapshot: Option<Snapshot>) -> PyResult<()> {
        self.text.drain(..self.consumed.min(self.text.len()));
        (self.consumed, self.chunk_start, self.snapshot, self.has_read) = (0, self.text.len(), snapshot, true);
        append(&mut self.text, chunk.as_bytes())
    }
}

/// How many bytes the first `count` characters take, or else how many characters there are.
pub fn span_of(count: usize, text: &[u8]) -> Result<usize, usize> {
    let mut seen = 0;
    for (offset, _) in text.iter().enumerate().filter(|(_, byte)| **byte & 0xc0 != 0x80) {
        if seen == count {
            return Ok(offset);
        }
        seen += 1;
    }
    if seen == count { Ok(text.len()) } else { Err(seen) }
}

fn would_block() -> Raised {
    Raised::new::<exceptions::BlockingIOError>("Read returned None.")
}

impl TextIOWrapper {
    fn decoder(&self) -> PyResult<Decoder> {
        self.codec()?.decoder.clone().ok_or_else(|| unsupported("not readable"))
    }

    /// Decodes one more chunk, and says whether the stream goes on. The lock is held.
    fn read_chunk(&self, wanted: usize, t: &mut Thread) -> PyResult<bool> {
        let (decoder, buffer) = (self.decoder()?, self.attached()?);
        let before = self.is_telling.load(Relaxed).then(|| decoder.state(t)).transpose()?;
        let method = if self.has_read1.load(Relaxed) { name!("read1") } else { name!("read") };
        let size = self.chunk_size.load(Relaxed).max(wanted.min(1 << 20));
        let chunk = call_stream(&buffer, method, &[size.into()], t)?.unless_none().ok_or_else(would_block)?;
        let input = BytesLike::find(&chunk, t)?.ok_or_else(|| {
            let given = chunk.type_name();
            type_error(format!("underlying {method}() should have returned a bytes-like object, not '{given}'"))
        })?;
        let input = input.snapshot(t)?;
        let text = decoder.decode(&input, input.is_empty(), t)?;
        let snapshot = before.map(|(held, flags)| Snapshot { flags, input: [held.as_bytes(), &input].concat() });
        self.decoded.lock(t).add_chunk(&text, snapshot)?;
        Ok(!input.is_empty() || !text.is_empty())
    }

    /// Takes up to the end of a line, if `is_line`, and at most `limit` characters.
    #[inline]
    pub(super) fn read_text(
        this: &Ref<Self>,
        is_line: bool,
        limit: Option<usize>,
        t: &mut Thread,
    ) -> PyResult<Ref<Str>> {
        this.open_buffer(t)?;
        let codec = this.codec()?;
        if codec.decoder.is_none() {
            return Err(unsupported("not readable"));
        }
        // Given how many bytes and characters are known not to be enough, finds the end, or else counts on.
        let measure = |text: &[u8], (bytes, characters): (usize, usize)| {
            let bytes = bytes.min(text.len());
            let overlap = bytes.saturating_sub(1);
            let end = if is_line { codec.newline.line_end(&text[overlap..]).map(|end| overlap + end) } else { None };
            let fresh = &text[bytes..end.unwrap_or(text.len()).max(bytes)];
            match limit.map_or(Err(0), |limit| span_of(limit - characters, fresh)) {
                Ok(span) => Ok(bytes + span),
                Err(more) => end.ok_or((text.len(), characters + more)),
            }
        };
        let mut decoded = this.decoded.lock(t);
        if this.lock.is_free()
            && let Ok(end) = measure(decoded.unread(), (0, 0))
        {
            return decoded.consume(end);
        }
        drop(decoded);
        let _holding = this.lock.hold(this.as_value(), t)?;
        let mut seen = (0, 0);
        loop {
            let is_repeat = seen.0 > 0;
            let mut decoded = this.decoded.lock(t);
            seen = match measure(decoded.unread(), seen) {
                Ok(end) => return decoded.consume(end),
                Err(seen) => seen,
            };
            drop(decoded);
            if is_repeat {
                t.poll()?;
            }
            if !this.read_chunk(limit.filter(|_| !is_line).map_or(0, |limit| limit - seen.1), t)? {
                let mut decoded = this.decoded.lock(t);
                let rest = decoded.consume(usize::MAX);
                *decoded = Decoded::default();
                return rest;
            }
        }
    }

    pub(super) fn read_rest(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let (buffer, decoder) = (this.open_buffer(t)?, this.decoder()?);
        let _holding = this.lock.hold(this.as_value(), t)?;
        let input = buffer.call_method(name!("read"), &[], t)?.unless_none().ok_or_else(would_block)?;
        let rest = super::newlines::decoded_text(decoder.0.call_method(name!("decode"), &[input, true.into()], t)?)?;
        let before = std::mem::take(&mut *this.decoded.lock(t));
        if before.unread().is_empty() { Ok(rest) } else { Str::concatenate(&[before.unread(), rest.as_bytes()]) }
    }
}
