//! Turning text into bytes and back. UTF-8, ASCII and Latin-1 are here, and need no import.

mod decoder;
mod encoder;
mod handlers;
mod registry;

pub use decoder::Decoder;
pub use encoder::{CharEncoder, Limited, Utf8, encode_with};
pub use registry::Registry;

use crate::prelude::*;

#[derive(Clone, Copy)]
enum Native {
    Utf8,
    Ascii,
    Latin1,
}

fn native(encoding: &str) -> Option<Native> {
    if encoding == "utf-8" {
        return Some(Native::Utf8);
    }
    match encoding.to_ascii_lowercase().replace(['_', ' '], "-").as_str() {
        "utf-8" | "utf8" => Some(Native::Utf8),
        "ascii" | "us-ascii" => Some(Native::Ascii),
        "latin-1" | "latin1" | "iso-8859-1" | "iso8859-1" => Some(Native::Latin1),
        _ => None,
    }
}

/// `text.encode(encoding, errors)`.
pub fn encode(text: &Ref<Str>, encoding: &str, errors: &str, t: &mut Thread) -> PyResult<Ref<Bytes>> {
    Registry::check_names(encoding, errors, t)?;
    match native(encoding) {
        Some(_) if text.is_ascii() => Bytes::new(text.as_bytes()),
        Some(Native::Utf8) if text.as_text().to_str().is_some() => Bytes::new(text.as_bytes()),
        Some(Native::Utf8) => Bytes::new(&encode_with(&Utf8, text, errors, t)?),
        Some(Native::Ascii) => Bytes::new(&encode_with(&Limited::ASCII, text, errors, t)?),
        Some(Native::Latin1) => Bytes::new(&encode_with(&Limited::LATIN_1, text, errors, t)?),
        None => {
            let codec = Registry::lookup_text_codec(encoding, "codecs.encode()", t)?;
            let encoded = Registry::encode(&codec, text.as_value(), encoding, Some(errors), t)?;
            encoded.into_ref().map_err(|encoded| wrong_result(encoding, "encode", &encoded, "bytes"))
        }
    }
}

/// `bytes.decode(encoding, errors)`.
pub fn decode(bytes: &[u8], encoding: &str, errors: &str, t: &mut Thread) -> PyResult<Ref<Str>> {
    Registry::check_names(encoding, errors, t)?;
    match native(encoding) {
        _ if bytes.is_empty() => Ok(Str::empty()),
        Some(_) if bytes.is_ascii() => Str::from_ascii(bytes),
        Some(Native::Utf8) => Ok(decode_utf8(bytes, errors, true, t)?.0),
        Some(Native::Ascii) => decode_ascii(bytes, errors, t),
        Some(Native::Latin1) => decode_latin1(bytes, t),
        None => {
            let codec = Registry::lookup_text_codec(encoding, "codecs.decode()", t)?;
            let view = crate::builtins::MemoryView::of(Bytes::new(bytes)?.as_value(), t)?;
            let decoded = Registry::decode(&codec, view.as_value(), encoding, Some(errors), t)?;
            decoded.into_ref().map_err(|decoded| wrong_result(encoding, "decode", &decoded, "str"))
        }
    }
}

fn wrong_result(encoding: &str, verb: &str, result: &Value, wanted: &str) -> Raised {
    type_error(format!(
        "'{encoding}' {verb}r returned '{}' instead of '{wanted}'; use codecs.{verb}() to {verb} to arbitrary types",
        result.type_name()
    ))
}

/// A file name or an environment variable as the system wants it.
pub fn fs_encode(text: &Ref<Str>, t: &mut Thread) -> PyResult<Vec<u8>> {
    if text.is_ascii() { memory::copy(text.as_bytes()) } else { encode_with(&Utf8, text, "surrogateescape", t) }
}

pub fn fs_decode(bytes: &[u8], t: &mut Thread) -> PyResult<Ref<Str>> {
    Ok(decode_utf8(bytes, "surrogateescape", true, t)?.0)
}

/// The text, and how many bytes it took. Unless `is_final`, a character that is cut short is left for later.
pub fn decode_utf8(bytes: &[u8], errors: &str, is_final: bool, t: &mut Thread) -> PyResult<(Ref<Str>, usize)> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Ok((Str::new(text)?, bytes.len()));
    }
    let mut decoder = Decoder::new("utf-8", bytes, errors);
    while let Err(error) = str::from_utf8(decoder.rest()) {
        decoder.copy(error.valid_up_to());
        let (len, reason) = match (error.error_len(), decoder.rest()) {
            // The start of a surrogate waits too, since `surrogatepass` would accept it.
            (None, _) | (_, [0xed, 0xa0..=0xbf]) if !is_final => return decoder.finish(),
            (None, rest) => (rest.len(), "unexpected end of data"),
            (Some(len), [0xc2..=0xf4, ..]) => (len, "invalid continuation byte"),
            (Some(len), _) => (len, "invalid start byte"),
        };
        decoder.fail(len, reason, t)?;
    }
    decoder.copy(decoder.rest().len());
    decoder.finish()
}

pub fn decode_ascii(bytes: &[u8], errors: &str, t: &mut Thread) -> PyResult<Ref<Str>> {
    let mut decoder = Decoder::new("ascii", bytes, errors);
    while let Some(valid) = decoder.rest().iter().position(|byte| !byte.is_ascii()) {
        decoder.copy(valid);
        decoder.fail(1, "ordinal not in range(128)", t)?;
    }
    decoder.copy(decoder.rest().len());
    Ok(decoder.finish()?.0)
}

pub fn decode_latin1(bytes: &[u8], t: &mut Thread) -> PyResult<Ref<Str>> {
    let mut text = TextBuf::with_capacity(bytes.len())?;
    for stretch in bytes.chunks(super::STRETCH) {
        t.poll()?;
        stretch.iter().for_each(|byte| text.push_char(*byte));
    }
    text.finish()
}
