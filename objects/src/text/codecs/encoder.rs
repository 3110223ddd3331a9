//! The loop that every stateless encoder shares, with its recovery from errors.

use super::handlers::Recovery;
use crate::exceptions::UnicodeEncodeError;
use crate::prelude::*;
use crate::text::extend;

/// An encoding that takes one character at a time.
pub trait CharEncoder {
    fn name(&self) -> &str;

    /// Why it refuses a character.
    fn reason(&self) -> &str {
        "surrogates not allowed"
    }

    /// The bytes in a code unit. Where it is one, a run of bad characters makes one error.
    fn unit(&self) -> usize {
        1
    }

    /// An error handler's text must be below this.
    fn replacement_limit(&self) -> u32 {
        0x80
    }

    /// Appends the bytes for `code`, or says that there are none.
    fn put(&self, code: u32, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<bool>;
}

pub struct Utf8;

impl CharEncoder for Utf8 {
    fn name(&self) -> &str {
        "utf-8"
    }

    fn put(&self, code: u32, out: &mut Vec<u8>, _: &mut Thread) -> PyResult<bool> {
        let Some(character) = char::from_u32(code) else { return Ok(false) };
        extend(out, character.encode_utf8(&mut [0; 4]).as_bytes()).map(|()| true)
    }
}

/// Each code point below a limit is its own byte.
pub struct Limited {
    name: &'static str,
    reason: &'static str,
    limit: u32,
}

impl Limited {
    pub const ASCII: Limited = Limited { name: "ascii", reason: "ordinal not in range(128)", limit: 128 };
    pub const LATIN_1: Limited = Limited { name: "latin-1", reason: "ordinal not in range(256)", limit: 256 };
}

impl CharEncoder for Limited {
    fn name(&self) -> &str {
        self.name
    }

    fn reason(&self) -> &str {
        self.reason
    }

    fn replacement_limit(&self) -> u32 {
        self.limit
    }

    fn put(&self, code: u32, out: &mut Vec<u8>, _: &mut Thread) -> PyResult<bool> {
        if code < self.limit { memory::push(out, code as u8).map(|()| true) } else { Ok(false) }
    }
}

pub fn encode_with(codec: &dyn CharEncoder, text: &Ref<Str>, errors: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
    let mut out = memory::with_capacity(text.char_count() * codec.unit())?;
    let mut recovery = Recovery::new(codec.name(), errors);
    let (mut chars, mut index) = (text.as_text().chars(), 0);
    while let Some(code) = chars.next() {
        t.poll()?;
        index += 1;
        if codec.put(code, &mut out, t)? || errors == "ignore" {
            continue;
        }
        if errors == "surrogateescape"
            && codec.unit() == 1
            && codec.replacement_limit() <= 0x100
            && (0xdc80..0xdd00).contains(&code)
        {
            memory::push(&mut out, code as u8)?;
            continue;
        }
        let mut range = index - 1..index;
        while let Some(code) = chars.next().filter(|_| codec.unit() == 1)
            && !codec.put(code, &mut Vec::new(), t)?
        {
            t.poll()?;
            range.end += 1;
        }
        let exception = |recovery: &mut Recovery<'_>, t: &mut Thread| {
            recovery.exception::<UnicodeEncodeError>(|| Ok(text.into()), range.clone(), codec.reason(), t)
        };
        let is_usable = |replacement: &Value| replacement.is_a::<Str>() || replacement.is_a::<Bytes>();
        let complaint = "encoding error handler must return (str/bytes, int) tuple";
        let fault = exception(&mut recovery, t)?;
        let (replacement, position) = recovery.handle(&fault, is_usable, complaint, t)?;
        index = Recovery::resume_at(position, text.char_count())?;
        if !put_replacement(codec, &replacement, &mut out, t)? {
            return Err(super::handlers::raise(&exception(&mut recovery, t)?));
        }
        chars = Text::from_encoded(&text.as_bytes()[text.byte_offset(index)..]).chars();
    }
    Ok(out)
}

fn put_replacement(codec: &dyn CharEncoder, replacement: &Value, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<bool> {
    if let Some(bytes) = replacement.downcast::<Bytes>() {
        return extend(out, bytes.as_bytes()).map(|()| bytes.as_bytes().len() % codec.unit() == 0);
    }
    for code in replacement.convert::<Text>(t)?.chars() {
        if code >= codec.replacement_limit() || !codec.put(code, out, t)? {
            return Ok(false);
        }
    }
    Ok(true)
}
