//! `tell` and `seek`. A position in text is a position in bytes, and what the decoder must do from there.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;
use pyweft_system::descriptor::{SEEK_CUR, SEEK_END, SEEK_SET};

use super::TextIOWrapper;
use super::codec::Decoder;
use super::reading::{Decoded, Snapshot, span_of};
use crate::os::io::unsupported;

#[derive(Default)]
struct Cookie {
    /// A place in the bytes where the decoder holds no input.
    start: u64,
    flags: u64,
    bytes_to_feed: u64,
    characters_to_skip: u64,
    needs_end: bool,
}

impl Cookie {
    fn pack(&self) -> Value {
        let fields = [self.needs_end.into(), self.characters_to_skip, self.bytes_to_feed, self.flags, self.start];
        fields.into_iter().fold(IBig::ZERO, |packed, field: u64| (packed << 64) + field).into()
    }

    fn unpack(packed: &IBig) -> Cookie {
        let field = |index: usize| u64::try_from((packed >> (64 * index)) & IBig::from(u64::MAX)).unwrap_or(0);
        Cookie {
            start: field(0),
            flags: field(1),
            bytes_to_feed: field(2),
            characters_to_skip: field(3),
            needs_end: field(4) != 0,
        }
    }

    fn rewind(&self, decoder: &Decoder, t: &mut Thread) -> PyResult<()> {
        if self.start == 0 && self.flags == 0 { decoder.reset(t) } else { decoder.set_state(b"", self.flags, t) }
    }

    /// Moves the start as far into `input` as it can go while giving at most `skip` characters.
    fn advance(
        &mut self,
        decoder: &Decoder,
        input: &[u8],
        guess: usize,
        mut skip: usize,
        t: &mut Thread,
    ) -> PyResult<()> {
        let (mut jump, mut step) = (guess.min(input.len()), 1);
        loop {
            self.rewind(decoder, t)?;
            if jump == 0 {
                break;
            }
            let count = decoder.decode(&input[..jump], false, t)?.char_count();
            let (held, flags) = decoder.state(t)?;
            if count > skip {
                (jump, step) = (jump.saturating_sub(step), step * 2);
            } else if held.as_bytes().is_empty() {
                (self.start, self.flags, skip) = (self.start.wrapping_add(jump as u64), flags, skip - count);
                break;
            } else {
                (jump, step) = (jump.saturating_sub(held.as_bytes().len()), 1);
            }
        }
        let (mut bytes, mut count) = (input[jump..].chunks(1), 0);
        while count < skip {
            let Some(byte) = bytes.next() else {
                self.needs_end = true;
                if count + decoder.decode(b"", true, t)?.char_count() < skip {
                    return Err(lost_position());
                }
                break;
            };
            count += decoder.decode(byte, false, t)?.char_count();
            self.bytes_to_feed += 1;
            let (held, flags) = decoder.state(t)?;
            if held.as_bytes().is_empty() && count <= skip {
                self.start = self.start.wrapping_add(self.bytes_to_feed);
                (self.flags, self.bytes_to_feed, skip, count) = (flags, 0, skip - count, 0);
            }
        }
        self.characters_to_skip = skip as u64;
        Ok(())
    }
}

fn lost_position() -> Raised {
    Raised::new::<OSError>("can't reconstruct logical file position")
}

impl TextIOWrapper {
    fn seekable_buffer(&self, t: &mut Thread) -> PyResult<Value> {
        let buffer = self.open_buffer(t)?;
        if self.is_seekable.load(Relaxed) { Ok(buffer) } else { Err(unsupported("underlying stream is not seekable")) }
    }

    pub(super) fn position(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let buffer = this.seekable_buffer(t)?;
        if !this.is_telling.load(Relaxed) {
            return Err(Raised::new::<OSError>("telling position disabled by 'next()' call"));
        }
        this.as_value().call_method(name!("flush"), &[], t)?;
        let _holding = this.lock.hold(this.as_value(), t)?;
        let position = buffer.call_method(name!("tell"), &[], t)?;
        let decoded = this.decoded.lock(t);
        let (Some(decoder), Some(snapshot)) = (this.codec()?.decoder.clone(), decoded.snapshot.clone()) else {
            return Ok(position);
        };
        let taken = decoded.text.get(decoded.chunk_start..decoded.consumed).ok_or_else(lost_position)?;
        let skip = Text::from_encoded(taken).char_count();
        let guess = taken.len() * snapshot.input.len() / (decoded.text.len() - decoded.chunk_start).max(1);
        drop(decoded);
        let start = position.convert::<u64>(t)?.saturating_sub(snapshot.input.len() as u64);
        let mut cookie = Cookie { start, flags: snapshot.flags, ..Cookie::default() };
        if skip > 0 {
            let (held, flags) = decoder.state(t)?;
            let found = cookie.advance(&decoder, &snapshot.input, guess, skip, t);
            crate::os::io::finally(found, decoder.set_state(held.as_bytes(), flags, t), t)?;
        }
        Ok(cookie.pack())
    }

    pub(super) fn move_to(this: &Ref<Self>, mut target: Value, whence: i32, t: &mut Thread) -> PyResult<Value> {
        let buffer = this.seekable_buffer(t)?;
        match whence {
            SEEK_SET => {}
            SEEK_CUR | SEEK_END if !target.equals(&0.into(), t)? => {
                let origin = if whence == SEEK_CUR { "cur" } else { "end" };
                return Err(unsupported(&format!("can't do nonzero {origin}-relative seeks")));
            }
            SEEK_CUR => target = this.as_value().call_method(name!("tell"), &[], t)?,
            SEEK_END => {}
            _ => return Err(value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        }
        if target.satisfies(Comparison::Less, &0.into(), t)? {
            return Err(value_error(format!("negative seek position {}", target.repr(t)?)));
        }
        let cookie = Cookie::unpack(&Int::class().as_value().call1(&target, t)?.to_big(t)?);
        this.as_value().call_method(name!("flush"), &[], t)?;
        let (codec, _holding) = (this.codec()?, this.lock.hold(this.as_value(), t)?);
        let position = buffer.call_method(name!("seek"), &[cookie.start.into(), (whence & SEEK_END).into()], t)?;
        *this.decoded.lock(t) = Decoded::default();
        codec.decoder.as_ref().map_or(Ok(()), |decoder| cookie.rewind(decoder, t))?;
        if whence == SEEK_END {
            codec.reset_encoder(position.as_i64() == Some(0), t)?;
            return Ok(position);
        }
        let snapshot = Some(Snapshot { flags: cookie.flags, input: Vec::new() });
        let mut decoded = Decoded { snapshot, ..Decoded::default() };
        if let Some(decoder) = codec.decoder.as_ref().filter(|_| cookie.characters_to_skip > 0) {
            let input = buffer.call_method(name!("read"), &[cookie.bytes_to_feed.into()], t)?;
            let input = input.convert::<pyweft_objects::builtins::BytesLike>(t)?.to_vec(t)?;
            let text = decoder.decode(&input, cookie.needs_end, t)?;
            decoded.add_chunk(&text, Some(Snapshot { flags: cookie.flags, input }))?;
            decoded.consumed = span_of(cookie.characters_to_skip as usize, text.as_bytes())
                .map_err(|_| Raised::new::<OSError>("can't restore logical file position"))?;
        }
        *this.decoded.lock(t) = decoded;
        codec.reset_encoder(cookie.start == 0 && cookie.flags == 0, t)?;
        Ok(target)
    }
}
