//! A text stream's encoder and decoder. UTF-8, ASCII and Latin-1 need no import.

use pyweft_objects::prelude::*;
use pyweft_objects::text;
use pyweft_objects::text::codecs::{Registry, decode_utf8};

use super::newlines::{IncrementalNewlineDecoder, Newline, decoded_text, decoder_state};
use crate::os::io::append;

const UTF_8: &str = "utf-8";

fn plain_name(encoding: &str) -> Option<&'static str> {
    match encoding.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Some(UTF_8),
        "ascii" | "usascii" => Some("ascii"),
        "latin1" | "iso88591" => Some("latin-1"),
        _ => None,
    }
}

#[derive(Trace)]
pub enum Encoder {
    Plain(&'static str),
    Incremental(Value),
}

/// An incremental decoder.
#[derive(Trace, Clone)]
pub struct Decoder(pub Value);

/// How a text stream turns text into bytes and back. It is replaced whole when any of that changes.
#[derive(Trace)]
#[class(name = "_TextCodec", module = "_io")]
pub struct Codec {
    pub encoding: Ref<Str>,
    pub errors: Ref<Str>,
    pub newline: Newline,
    pub encoder: Option<Encoder>,
    pub decoder: Option<Decoder>,
}

impl Codec {
    pub fn find(encoding: &str, errors: &str, newline: Newline, buffer: &Value, t: &mut Thread) -> PyResult<Codec> {
        let (plain, errors) = (plain_name(encoding), Str::new(errors)?);
        let info = if plain.is_some() {
            Value::NONE
        } else {
            Registry::lookup_text_codec(encoding, "codecs.open()", t)?.into()
        };
        let (mut encoder, mut decoder) = (None, None);
        if buffer.call_method(name!("readable"), &[], t)?.is_true(t)? {
            let bare = match plain {
                Some(encoding) => Value::new(PlainDecoder { encoding, errors: errors.clone(), held: Slot::empty() }),
                None => info.call_method(name!("incrementaldecoder"), &[errors.to_value()], t)?,
            };
            decoder = Some(Decoder(match newline.is_universal() {
                true => IncrementalNewlineDecoder::around(bare, newline == Newline::Translated),
                false => bare,
            }));
        }
        if buffer.call_method(name!("writable"), &[], t)?.is_true(t)? {
            encoder = Some(match plain {
                Some(encoding) => Encoder::Plain(encoding),
                None => Encoder::Incremental(info.call_method(name!("incrementalencoder"), &[errors.to_value()], t)?),
            });
        }
        Ok(Codec { encoding: Str::new(encoding)?, errors, newline, encoder, decoder })
    }

    /// Tells the encoder whether it is at the start of the stream, where it may write a byte order mark.
    pub fn reset_encoder(&self, is_at_start: bool, t: &mut Thread) -> PyResult<()> {
        match &self.encoder {
            Some(Encoder::Incremental(encoder)) if is_at_start => encoder.call_method(name!("reset"), &[], t).map(drop),
            Some(Encoder::Incremental(encoder)) => encoder.call_method(name!("setstate"), &[0.into()], t).map(drop),
            _ => Ok(()),
        }
    }
}

impl Encoder {
    /// The bytes of `text`, or `None` if they are the ones that it is stored as.
    #[inline]
    pub fn encode(&self, text: &Ref<Str>, errors: &Str, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        match self {
            Encoder::Plain(encoding)
                if text.is_ascii() || (*encoding == UTF_8 && text.as_text().to_str().is_some()) =>
            {
                Ok(None)
            }
            Encoder::Plain(encoding) => text::encode(text, encoding, errors.to_str()?, t).map(Some),
            Encoder::Incremental(encoder) => {
                encoder.call_method(name!("encode"), &[text.into()], t)?.into_ref().map(Some).map_err(|other| {
                    type_error(format!("encoder should return a bytes object, not '{}'", other.type_name()))
                })
            }
        }
    }
}

impl Decoder {
    pub fn decode(&self, input: &[u8], is_final: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
        decoded_text(self.0.call_method(name!("decode"), &[Bytes::new(input)?.into(), is_final.into()], t)?)
    }

    pub fn state(&self, t: &mut Thread) -> PyResult<(Ref<Bytes>, u64)> {
        decoder_state(&self.0.call_method(name!("getstate"), &[], t)?, t)
    }

    pub fn set_state(&self, input: &[u8], flags: u64, t: &mut Thread) -> PyResult<()> {
        self.0.call_method(name!("setstate"), &[(Bytes::new(input)?, flags).into()], t).map(drop)
    }

    pub fn reset(&self, t: &mut Thread) -> PyResult<()> {
        self.0.call_method(name!("reset"), &[], t).map(drop)
    }
}

/// Decodes an encoding whose only state is the start of an unfinished character.
#[derive(Trace)]
#[class(name = "_PlainDecoder", module = "_io", methods)]
struct PlainDecoder {
    encoding: &'static str,
    errors: Ref<Str>,
    held: Slot,
}

#[methods]
impl PlainDecoder {
    fn decode(&self, input: &Bytes, is_final: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
        let mut bytes = std::borrow::Cow::Borrowed(input.as_bytes());
        if let Some(held) = self.held.get_as::<Bytes>().filter(|held| !held.as_bytes().is_empty()) {
            let mut joined = held.as_bytes().to_vec();
            append(&mut joined, &bytes)?;
            bytes = joined.into();
        }
        let (decoded, end) = match self.encoding {
            UTF_8 => decode_utf8(&bytes, self.errors.to_str()?, is_final, t)?,
            other => (text::decode(&bytes, other, self.errors.to_str()?, t)?, bytes.len()),
        };
        self.held.set(Bytes::new(&bytes[end..])?, t);
        Ok(decoded)
    }

    fn getstate(&self) -> PyResult<(Ref<Bytes>, u64)> {
        Ok((self.held.get_as().map_or_else(|| Bytes::new(b""), Ok)?, 0))
    }

    fn setstate(&self, state: &Value, t: &mut Thread) -> PyResult<()> {
        self.held.set(decoder_state(state, t)?.0, t);
        Ok(())
    }

    fn reset(&self, t: &mut Thread) {
        self.held.take(t);
    }
}
