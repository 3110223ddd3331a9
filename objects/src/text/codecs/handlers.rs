//! The standard error handlers, and how a codec calls a handler.

use std::ops::Range;

use super::Registry;
use crate::exceptions::{UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError};
use crate::prelude::*;
use crate::text::unicode::is_surrogate;
use crate::text::{Chars, extend, write_escape};

/// The handler and the exception of one run of a codec, each made when first needed.
pub(super) struct Recovery<'a> {
    encoding: &'a str,
    pub errors: &'a str,
    handler: Option<Value>,
    exception: Option<Value>,
}

impl<'a> Recovery<'a> {
    pub fn new(encoding: &'a str, errors: &'a str) -> Self {
        Recovery { encoding, errors, handler: None, exception: None }
    }

    pub fn exception<E: Class>(
        &mut self,
        input: impl FnOnce() -> PyResult<Value>,
        range: Range<usize>,
        reason: &str,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let Some(exception) = &self.exception else {
            let made = exceptions::unicode_error::<E>(self.encoding, input()?, range, reason);
            return Ok(self.exception.insert(made.into_exception().into()).clone());
        };
        exception.set_member(Fault::START, Some(range.start.into()), t);
        exception.set_member(Fault::END, Some(range.end.into()), t);
        exception.set_member(Fault::REASON, Some(reason.into()), t);
        Ok(exception.clone())
    }

    /// The handler's replacement, and where it says to go on.
    pub fn handle(
        &mut self,
        exception: &Value,
        is_usable: fn(&Value) -> bool,
        complaint: &str,
        t: &mut Thread,
    ) -> PyResult<(Value, isize)> {
        let handler = match &self.handler {
            _ if self.errors == "strict" => return Err(raise(exception)),
            Some(handler) => handler,
            None => self.handler.insert(Registry::lookup_error(self.errors, t)?),
        };
        match handler.call1(exception, t)?.downcast::<Tuple>().map(|result| result.items()) {
            Some([replacement, position]) if is_usable(replacement) => Ok((replacement.clone(), position.convert(t)?)),
            _ => Err(type_error(complaint)),
        }
    }

    pub fn resume_at(position: isize, len: usize) -> PyResult<usize> {
        let position = if position < 0 { position + len as isize } else { position };
        usize::try_from(position)
            .ok()
            .filter(|position| *position <= len)
            .ok_or_else(|| index_error(format!("position {position} from error handler out of bounds")))
    }
}

pub(super) fn raise(exception: &Value) -> Raised {
    match exception.downcast::<BaseException>() {
        Some(exception) => Raised::from_exception(exception.clone()),
        None => type_error("codec must pass exception instance"),
    }
}

enum Culprit {
    Encoding(Ref<Str>),
    Translating(Ref<Str>),
    Decoding(Ref<Bytes>),
}

/// What a Unicode error says went wrong.
pub(super) struct Fault {
    culprit: Culprit,
    range: Range<usize>,
}

impl Fault {
    const ENCODING: usize = 0;
    pub const OBJECT: usize = 1;
    const START: usize = 2;
    const END: usize = 3;
    const REASON: usize = 4;

    pub fn object_of<T: Payload>(exception: &Value) -> PyResult<Ref<T>> {
        let object =
            exception.member(Fault::OBJECT).ok_or_else(|| type_error("UnicodeError 'object' attribute is not set"))?;
        let wanted = if T::class().is(Str::class()) { "string" } else { "bytes" };
        object.into_ref().map_err(|_| type_error(format!("UnicodeError 'object' attribute must be a {wanted}")))
    }

    fn of(exception: &Value) -> PyResult<Fault> {
        let culprit = if exception.is_a::<UnicodeEncodeError>() {
            Culprit::Encoding(Fault::object_of(exception)?)
        } else if exception.is_a::<UnicodeDecodeError>() {
            Culprit::Decoding(Fault::object_of(exception)?)
        } else if exception.is_a::<UnicodeTranslateError>() {
            Culprit::Translating(Fault::object_of(exception)?)
        } else {
            return Err(unsupported(exception));
        };
        let len = match &culprit {
            Culprit::Encoding(text) | Culprit::Translating(text) => text.char_count(),
            Culprit::Decoding(bytes) => bytes.as_bytes().len(),
        };
        let bound = |member| exception.member(member).and_then(|bound| bound.as_i64()).unwrap_or(0).max(0) as usize;
        let range = bound(Fault::START).min(len.saturating_sub(1))..bound(Fault::END).max(1).min(len);
        Ok(Fault { culprit, range })
    }

    fn chars<'a>(&self, text: &'a Str) -> std::iter::Take<Chars<'a>> {
        Text::from_encoded(&text.as_bytes()[text.byte_offset(self.range.start)..]).chars().take(self.range.len())
    }

    fn bytes<'a>(&self, bytes: &'a Bytes) -> &'a [u8] {
        bytes.as_bytes().get(self.range.clone()).unwrap_or_default()
    }
}

fn unsupported(exception: &Value) -> Raised {
    type_error(format!("don't know how to handle {} in error callback", exception.type_name()))
}

/// Replaces each character that could not be encoded.
fn replace_each(exception: &Value, write: fn(u32, &mut TextBuf), t: &mut Thread) -> PyResult<(TextBuf, usize)> {
    let (fault, mut out) = (Fault::of(exception)?, TextBuf::new());
    let Culprit::Encoding(text) = &fault.culprit else { return Err(unsupported(exception)) };
    fault.chars(text).try_for_each(|code| t.poll().map(|()| write(code, &mut out)))?;
    Ok((out, fault.range.end))
}

/// The bytes in a surrogate and whether they are big-endian, if the exception's encoding is a Unicode one.
fn surrogate_layout(exception: &Value, t: &mut Thread) -> PyResult<(usize, bool)> {
    let encoding = exception.member(Fault::ENCODING).unwrap_or(Value::NONE);
    let is_big = cfg!(target_endian = "big");
    Ok(match encoding.convert::<&str>(t)?.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "cp65001" => (3, true),
        "utf16" => (2, is_big),
        "utf16le" => (2, false),
        "utf16be" => (2, true),
        "utf32" => (4, is_big),
        "utf32le" => (4, false),
        "utf32be" => (4, true),
        _ => return Err(raise(exception)),
    })
}

pub(super) struct Handlers;

#[functions("builtins")]
impl Handlers {
    /// Raises the error.
    fn strict_errors(exception: &Value) -> PyResult<()> {
        Err(raise(exception))
    }

    /// Skips what is wrong.
    fn ignore_errors(exception: &Value) -> PyResult<(&'static str, usize)> {
        Ok(("", Fault::of(exception)?.range.end))
    }

    /// Puts a question mark or U+FFFD in place of what is wrong.
    fn replace_errors(exception: &Value) -> PyResult<(TextBuf, usize)> {
        let Fault { culprit, range } = Fault::of(exception)?;
        let (mark, count) = match culprit {
            Culprit::Encoding(_) => ('?', range.len()),
            Culprit::Translating(_) => (char::REPLACEMENT_CHARACTER, range.len()),
            Culprit::Decoding(_) => (char::REPLACEMENT_CHARACTER, 1),
        };
        Ok((std::iter::repeat_n(u32::from(mark), count).collect(), range.end))
    }

    /// Writes characters that cannot be encoded as XML character references.
    fn xmlcharrefreplace_errors(exception: &Value, t: &mut Thread) -> PyResult<(TextBuf, usize)> {
        replace_each(exception, |code, out| write!(out, "&#{code};"), t)
    }

    /// Writes what is wrong as backslash escapes.
    fn backslashreplace_errors(exception: &Value, t: &mut Thread) -> PyResult<(TextBuf, usize)> {
        let (fault, mut out) = (Fault::of(exception)?, TextBuf::new());
        let mut escape = |code| t.poll().map(|()| write_escape(code, &mut out));
        match &fault.culprit {
            Culprit::Encoding(text) | Culprit::Translating(text) => fault.chars(text).try_for_each(escape)?,
            Culprit::Decoding(bytes) => fault.bytes(bytes).iter().try_for_each(|byte| escape((*byte).into()))?,
        }
        Ok((out, fault.range.end))
    }

    /// Writes characters that cannot be encoded by their Unicode names.
    fn namereplace_errors(exception: &Value, t: &mut Thread) -> PyResult<(TextBuf, usize)> {
        let write = |code, out: &mut TextBuf| match crate::text::unicode::name(code) {
            Some(name) => write!(out, "\\N{{{name}}}"),
            None => write_escape(code, out),
        };
        replace_each(exception, write, t)
    }

    /// Lets the Unicode encodings carry surrogates.
    fn surrogatepass(exception: &Value, t: &mut Thread) -> PyResult<Value> {
        let fault = Fault::of(exception)?;
        match &fault.culprit {
            Culprit::Translating(_) => Err(unsupported(exception)),
            Culprit::Encoding(text) => {
                let ((size, is_big), mut out) = (surrogate_layout(exception, t)?, Vec::new());
                for code in fault.chars(text) {
                    match size {
                        _ if !is_surrogate(code) => return Err(raise(exception)),
                        3 => extend(&mut out, Str::from_char(code).as_bytes())?,
                        _ if is_big => extend(&mut out, &code.to_be_bytes()[4 - size..])?,
                        _ => extend(&mut out, &code.to_le_bytes()[..size])?,
                    }
                }
                Ok((Bytes::new(&out)?, fault.range.end).into())
            }
            Culprit::Decoding(bytes) => {
                let (size, is_big) = surrogate_layout(exception, t)?;
                let shift_in = |code: u32, byte: &u8| code << 8 | u32::from(*byte);
                let code = match bytes.as_bytes().get(fault.range.start..fault.range.start + size) {
                    Some(unit @ [0xed, 0xa0..=0xbf, 0x80..=0xbf]) => Text::from_encoded(unit).chars().next(),
                    None | Some([_, _, _]) => None,
                    Some(unit) if is_big => Some(unit.iter().fold(0, shift_in)),
                    Some(unit) => Some(unit.iter().rev().fold(0, shift_in)),
                };
                let code = code.filter(|code| is_surrogate(*code)).ok_or_else(|| raise(exception))?;
                Ok((Str::from_char(code), fault.range.start + size).into())
            }
        }
    }

    /// Carries bytes that cannot be decoded as surrogates, and turns those back into bytes.
    fn surrogateescape(exception: &Value) -> PyResult<Value> {
        let fault = Fault::of(exception)?;
        match &fault.culprit {
            Culprit::Translating(_) => Err(unsupported(exception)),
            Culprit::Encoding(text) => {
                let bytes = fault.chars(text).map(|code| (0xdc80..0xdd00).contains(&code).then_some(code as u8));
                let bytes = bytes.collect::<Option<Vec<u8>>>().ok_or_else(|| raise(exception))?;
                Ok((Bytes::new(&bytes)?, fault.range.end).into())
            }
            Culprit::Decoding(bytes) => {
                let escapable = fault.bytes(bytes).iter().take(4).take_while(|byte| !byte.is_ascii());
                let text = escapable.map(|byte| 0xdc00 + u32::from(*byte)).collect::<TextBuf>().finish()?;
                let end = fault.range.start + text.char_count();
                if text.is_empty() { Err(raise(exception)) } else { Ok((text, end).into()) }
            }
        }
    }
}
