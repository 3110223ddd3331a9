//! `chr` and `ord`.

use pyweft_objects::builtins::{ByteArray, BytesLike};
use pyweft_objects::prelude::*;

pub struct Characters;

#[functions("builtins")]
impl Characters {
    /// The character with the code point `i`.
    fn chr(i: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        match i.to_clamped_isize(t)? {
            code @ 0..0x110000 => Ok(Str::from_char(code as u32)),
            _ => Err(value_error("chr() arg not in range(0x110000)")),
        }
    }

    /// The code point of one character, or the value of one byte.
    fn ord(character: &Value, t: &mut Thread) -> PyResult<u32> {
        let (len, first) = if let Some(text) = character.downcast::<Str>() {
            (text.char_count(), text.as_text().chars().next())
        } else if character.is_a::<Bytes>() || character.is_a::<ByteArray>() {
            character.convert::<BytesLike>(t)?.with(t, |bytes| (bytes.len(), bytes.first().copied().map(u32::from)))?
        } else {
            return Err(type_error(format!("ord() expected string of length 1, but {} found", character.type_name())));
        };
        first
            .filter(|_| len == 1)
            .ok_or_else(|| type_error(format!("ord() expected a character, but string of length {len} found")))
    }
}
