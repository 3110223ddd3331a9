//! Quoted-printable.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::Ascii;
use super::hex::from_hex_pair;

const LONGEST_LINE: usize = 76;

fn escaped(byte: u8) -> [u8; 3] {
    let [high, low] = [byte >> 4, byte & 15].map(|digit| b"0123456789ABCDEF"[usize::from(digit)]);
    [b'=', high, low]
}

pub struct Quoted;

#[functions("binascii")]
impl Quoted {
    /// Decodes quoted-printable. In a header, an underscore stands for a space.
    fn a2b_qp(#[named] data: Ascii<'_>, #[default(false)] header: bool, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (mut decoded, mut rest) = (memory::with_capacity(data.0.len())?, &data.0[..]);
        while let [first, after @ ..] = rest {
            t.poll()?;
            let (byte, skipped) = match (first, after) {
                (b'=', []) => (None, 0),
                (b'=', [b'\n' | b'\r', ..]) => (None, memchr::memchr(b'\n', after).map_or(after.len(), |end| end + 1)),
                (b'=', [b'=', ..]) => (Some(b'='), 1),
                (b'=', _) => after.get(..2).and_then(from_hex_pair).map_or((Some(b'='), 0), |byte| (Some(byte), 2)),
                (b'_', _) if header => (Some(b' '), 0),
                _ => (Some(*first), 0),
            };
            decoded.extend(byte);
            rest = &after[skipped..];
        }
        Ok(decoded)
    }

    /// Encodes as quoted-printable. With `istext`, line ends stay line ends.
    fn b2a_qp(
        #[named] data: BytesLike,
        #[default(false)] quotetabs: bool,
        #[default(true)] istext: bool,
        #[default(false)] header: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let data = data.to_vec(t)?;
        let uses_returns = memchr::memchr(b'\n', &data).is_some_and(|end| data[..end].ends_with(b"\r"));
        let line_end: &[u8] = if uses_returns { b"\r\n" } else { b"\n" };
        let (mut encoded, mut width, mut rest) = (Vec::new(), 0, &data[..]);
        while let [byte, after @ ..] = rest {
            t.poll()?;
            memory::reserve(&mut encoded, 8)?;
            let next = after.first();
            rest = after;
            let needs_escape = match byte {
                b'=' => true,
                b'_' => header,
                b'.' => width == 0 && matches!(next, None | Some(b'\n' | b'\r' | 0)),
                b'\r' | b'\n' => !istext,
                b' ' | b'\t' => quotetabs || next.is_none(),
                _ => !byte.is_ascii_graphic(),
            };
            if istext && (*byte == b'\n' || (*byte == b'\r' && next == Some(&b'\n'))) {
                let trailing_space = encoded.pop_if(|last| matches!(*last, b' ' | b'\t'));
                encoded.extend(trailing_space.into_iter().flat_map(escaped));
                encoded.extend(line_end);
                (width, rest) = (0, &after[usize::from(*byte == b'\r')..]);
                continue;
            }
            let size = if needs_escape { 3 } else { 1 };
            if width + size >= LONGEST_LINE && (needs_escape || next.is_some_and(|next| *next != b'\n')) {
                encoded.push(b'=');
                encoded.extend(line_end);
                width = 0;
            }
            width += size;
            match byte {
                _ if needs_escape => encoded.extend(escaped(*byte)),
                b' ' if header => encoded.push(b'_'),
                _ => encoded.push(*byte),
            }
        }
        Ok(encoded)
    }
}
