//! `pyexpat` and `_elementtree`, and what both need to drive the parser of `pyweft_xml`.

pub mod etree;
pub mod expat;

use std::sync::Arc;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_objects::text;
use pyweft_xml::{Account, Document, Encoding, Parser, Stopped};

/// The release of Expat whose interface and errors the parser has.
const VERSION: (u8, u8, u8) = (2, 7, 2);

#[derive(Default)]
struct Charged(memory::Charge);

impl Account for Charged {
    fn allows(&self, more: usize) -> bool {
        memory::can_have(more)
    }

    fn set(&mut self, bytes: usize) {
        self.0.set(bytes);
    }
}

fn new_document() -> Arc<Document> {
    Document::new(|| Box::<Charged>::default())
}

/// Part of a document.
#[derive(Clone, Copy)]
struct Piece<'a> {
    bytes: &'a [u8],
    /// It was a `str`, so the encoding that it declares no longer applies.
    is_text: bool,
}

impl Piece<'_> {
    const EMPTY: Piece<'static> = Piece { bytes: &[], is_text: false };

    /// Lends a `str` or a buffer to `read`.
    fn of<R>(data: &Value, t: &mut Thread, read: impl FnOnce(Piece<'_>, &mut Thread) -> PyResult<R>) -> PyResult<R> {
        if let Some(text) = data.downcast::<Str>() {
            let bytes = if text.is_ascii() { text.as_bytes() } else { text.to_str()?.as_bytes() };
            return read(Piece { bytes, is_text: true }, t);
        }
        let buffer: BytesLike = data.convert(t)?;
        let bytes = buffer.snapshot(t)?;
        read(Piece { bytes: &bytes, is_text: false }, t)
    }

    fn settle_encoding(self, parser: &mut Parser) {
        if self.is_text && !parser.has_started() {
            parser.options.encoding = Some("UTF-8".into());
        }
    }
}

/// Carries a handler's exception past the parser.
#[derive(Default)]
struct Caught(Option<Raised>);

impl Caught {
    #[inline]
    fn keep<T>(&mut self, result: PyResult<T>) -> Result<T, Stopped> {
        result.map_err(|raised| {
            self.0 = Some(raised);
            Stopped
        })
    }

    fn into_raised(self) -> Raised {
        self.0.unwrap_or_else(|| system_error("the XML parser stopped without a reason"))
    }
}

/// One of Python's codecs, if the parser can use it.
fn find_encoding(name: &str, t: &mut Thread) -> PyResult<Option<Encoding>> {
    let codec = t.import_from("_codecs", "lookup")?.call1(Str::new(name)?.as_value(), t)?;
    let usual_name = codec.find_attr(name!("name"), t)?.and_then(|name| name.into_ref::<Str>().ok());
    if usual_name.is_some_and(|name| matches!(name.as_bytes(), b"utf-8" | b"utf-8-sig")) {
        return Ok(Some(Encoding::Utf8));
    }
    let decoded = text::decode(&std::array::from_fn::<u8, 256, _>(|byte| byte as u8), name, "replace", t)?;
    if decoded.char_count() != 256 {
        return Err(value_error("multi-byte encodings are not supported"));
    }
    let character =
        |byte| decoded.char_at(byte).and_then(char::from_u32).filter(|it| *it != char::REPLACEMENT_CHARACTER);
    Ok(Encoding::single_byte(std::array::from_fn(character)))
}

fn optional_text(text: Option<&str>) -> PyResult<Value> {
    Ok(text.map(Str::new).transpose()?.into())
}

/// An argument that is a `str` without NULs, or `None`.
struct OptionalName(Option<Box<str>>);

impl FromArg<'_> for OptionalName {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        if value.is_none() {
            return Ok(OptionalName(None));
        }
        if !value.is_a::<Str>() {
            return Err(site.must_be("str or None", value));
        }
        let text: &str = value.convert(t)?;
        if text.contains('\0') {
            Err(value_error("embedded null character"))
        } else {
            Ok(OptionalName(Some(text.into())))
        }
    }
}
