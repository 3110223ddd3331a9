//! The loops that decode and encode a whole input, with their recovery from errors.

use std::ops::Range;

use pyweft_objects::exceptions::{IndexError, UnicodeDecodeError, UnicodeEncodeError, unicode_error};
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::Registry;

use super::scheme::{LONGEST_WRITE, Next, Read, Scheme, Shift, Written};

pub const ILLEGAL: &str = "illegal multibyte sequence";
const INCOMPLETE: &str = "incomplete multibyte sequence";

/// Calls the error handler for one input. It makes one exception for all its errors, since that holds the whole input.
struct Recovery<'a> {
    errors: &'a str,
    exception: Option<Raised>,
}

impl Recovery<'_> {
    /// The handler's replacement, and the position at which it says to go on.
    fn handle(
        &mut self,
        make: impl FnOnce() -> PyResult<Raised>,
        (range, reason): (Range<usize>, &str),
        input_len: usize,
        t: &mut Thread,
    ) -> PyResult<(Value, usize)> {
        let raised = self.exception.take().map_or_else(make, Ok)?;
        if self.errors == "strict" {
            return Err(raised);
        }
        let raised = self.exception.insert(raised);
        let exception = raised.as_value();
        exception.set_attr(name!("start"), range.start, t)?;
        exception.set_attr(name!("end"), range.end, t)?;
        exception.set_attr(name!("reason"), reason, t)?;
        let is_encoding = raised.is::<UnicodeEncodeError>();
        let is_usable = |replacement: &Value| replacement.is_a::<Str>() || (is_encoding && replacement.is_a::<Bytes>());
        let result = Registry::lookup_error(self.errors, t)?.call1(exception, t)?;
        let (replacement, position) = match result.downcast::<Tuple>().map(|result| result.items()) {
            Some([replacement, position]) if is_usable(replacement) && position.is_int() => (replacement, position),
            _ => {
                let doing = if is_encoding { "encoding" } else { "decoding" };
                return Err(type_error(format!("{doing} error handler must return (str, int) tuple")));
            }
        };
        let position = position.to_isize::<IndexError>(t)?;
        let position = if position < 0 { position + input_len as isize } else { position };
        match usize::try_from(position) {
            Ok(position) if position <= input_len => Ok((replacement.clone(), position)),
            _ => Err(index_error(format!("position {position} from error handler out of bounds"))),
        }
    }
}

impl Scheme {
    /// The text, and how many bytes it took. Unless `is_final`, a sequence that is cut short is left for later.
    pub fn decode(
        &self,
        input: &[u8],
        shift: &mut Shift,
        errors: &str,
        is_final: bool,
        t: &mut Thread,
    ) -> PyResult<(Ref<Str>, usize)> {
        let (mut output, mut position) = (TextBuf::with_capacity(input.len())?, 0);
        let mut recovery = Recovery { errors, exception: None };
        while position < input.len() {
            t.poll()?;
            let (len, reason) = match self.read(&input[position..], shift) {
                Read::Character(character, len) => {
                    output.push_char(character);
                    (len, None)
                }
                Read::Pair(first, second, len) => {
                    output.push_char(first);
                    output.push_char(second);
                    (len, None)
                }
                Read::Control(len) => (len, None),
                Read::Illegal(len) => (len, Some(ILLEGAL)),
                Read::Incomplete if is_final => (input.len() - position, Some(INCOMPLETE)),
                Read::Incomplete => break,
            };
            let range = position..position + len;
            position = range.end;
            match reason {
                None => {}
                Some(_) if errors == "ignore" => {}
                Some(_) if errors == "replace" => output.push_char(char::REPLACEMENT_CHARACTER),
                Some(reason) => {
                    let fault = (range.clone(), reason);
                    let make = || {
                        Ok(unicode_error::<UnicodeDecodeError>(self.name(), Bytes::new(input)?.into(), range, reason))
                    };
                    let (replacement, resumed) = recovery.handle(make, fault, input.len(), t)?;
                    output.push(replacement.convert::<Text>(t)?);
                    position = resumed;
                }
            }
        }
        Ok((output.finish()?, position))
    }

    /// Appends to `output`. Unless `is_final`, a last character that may start a pair is not written, but returned.
    pub fn encode(
        &self,
        text: &Ref<Str>,
        shift: &mut Shift,
        errors: &str,
        is_final: bool,
        output: &mut Vec<u8>,
        t: &mut Thread,
    ) -> PyResult<Option<u32>> {
        memory::reserve(output, text.as_bytes().len() + LONGEST_WRITE)?;
        let (mut characters, mut index) = (text.as_text().chars(), 0);
        let (mut recovery, mut following) = (Recovery { errors, exception: None }, characters.next());
        while let Some(character) = following {
            t.poll()?;
            memory::reserve(output, LONGEST_WRITE)?;
            (following, index) = (characters.next(), index + 1);
            let next = following.map_or(if is_final { Next::End } else { Next::Unknown }, Next::Character);
            match self.write(character, next, shift, output) {
                Written::Character => {}
                Written::Pair => (following, index) = (characters.next(), index + 1),
                Written::Incomplete => return Ok(Some(character)),
                Written::Unmapped if errors == "ignore" => {}
                Written::Unmapped if errors == "replace" => _ = self.write('?'.into(), Next::End, shift, output),
                Written::Unmapped => {
                    let range = index - 1..index;
                    let make =
                        || Ok(unicode_error::<UnicodeEncodeError>(self.name(), text.into(), range.clone(), ILLEGAL));
                    let (replacement, resumed) =
                        recovery.handle(make, (range.clone(), ILLEGAL), text.char_count(), t)?;
                    match replacement.downcast::<Bytes>() {
                        Some(bytes) => memory::append(output, bytes.as_bytes())?,
                        None => _ = self.encode(replacement.convert(t)?, shift, "strict", true, output, t)?,
                    }
                    if resumed != index {
                        characters = Text::from_encoded(&text.as_bytes()[text.byte_offset(resumed)..]).chars();
                        (following, index) = (characters.next(), resumed);
                    }
                }
            }
        }
        Ok(None)
    }

    /// Appends what takes the output back to ASCII.
    pub fn finish_encoding(&self, shift: &mut Shift, output: &mut Vec<u8>) -> PyResult<()> {
        memory::reserve(output, LONGEST_WRITE).map(|()| self.shift_to_ascii(shift, output))
    }
}
