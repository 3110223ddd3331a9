//! `_codecs`: the registry, and the functions that the `encodings` package builds on.

mod charmap;
mod escape;
pub mod multibyte;
mod utf7;
mod wide;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_objects::text::CodecName;
use pyweft_objects::text::codecs::{self, CharEncoder, Limited, Registry, Utf8, encode_with};
use wide::Wide;
pub use wide::{join_surrogates, utf16_units};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Codecs::functions(), t)
}

/// The name of an error handler, where `None` means "strict".
#[derive(Clone, Copy)]
struct Errors<'a>(&'a str);

const STRICT: Errors<'static> = Errors("strict");

impl<'a> FromArg<'a> for Errors<'a> {
    fn from_arg(value: &'a Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        match value.downcast::<Str>() {
            Some(_) => Ok(Errors(CodecName::from_arg(value, site, t)?.0)),
            None if value.is_none() => Ok(STRICT),
            None => Err(site.must_be("str or None", value)),
        }
    }
}

/// A buffer, or text as UTF-8.
struct Data(BytesLike);

impl FromArg<'_> for Data {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        match value.downcast::<Str>() {
            Some(text) => Ok(Data(Bytes::new(text.to_str()?.as_bytes())?.into())),
            None => value.convert(t).map(Data),
        }
    }
}

/// The output, and how much of the input it took.
type Encoded = PyResult<(Ref<Bytes>, usize)>;
type Decoded = PyResult<(Ref<Str>, usize)>;

fn encode_by(codec: &dyn CharEncoder, text: &Ref<Str>, errors: Errors<'_>, t: &mut Thread) -> Encoded {
    let bytes =
        if text.is_ascii() { Bytes::new(text.as_bytes()) } else { Bytes::new(&encode_with(codec, text, errors.0, t)?) };
    Ok((bytes?, text.char_count()))
}

fn decode_wide(codec: Wide, data: &BytesLike, errors: Errors<'_>, is_final: bool, t: &mut Thread) -> Decoded {
    codec.decode(&data.snapshot(t)?, errors.0, is_final, t).map(|(text, taken, _)| (text, taken))
}

struct Codecs;

#[functions("_codecs")]
impl Codecs {
    /// Adds a function that takes the name of an encoding, and returns its CodecInfo or None.
    fn register(search_function: &Value, t: &mut Thread) -> PyResult<()> {
        Registry::register(search_function, t)
    }

    /// Removes a search function, and forgets every codec found so far.
    fn unregister(search_function: &Value, t: &mut Thread) -> PyResult<()> {
        Registry::unregister(search_function, t)
    }

    /// The CodecInfo of an encoding.
    fn lookup(encoding: CodecName<'_>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        Registry::lookup(encoding.0, t)
    }

    /// Encodes `obj` with any codec, whatever types it takes and gives.
    fn encode(
        #[named] obj: &Value,
        #[default(CodecName::UTF_8)] encoding: CodecName<'_>,
        errors: Option<CodecName<'_>>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let codec = Registry::lookup(encoding.0, t)?;
        Registry::encode(&codec, obj, encoding.0, errors.map(|errors| errors.0), t)
    }

    /// Decodes `obj` with any codec, whatever types it takes and gives.
    fn decode(
        #[named] obj: &Value,
        #[default(CodecName::UTF_8)] encoding: CodecName<'_>,
        errors: Option<CodecName<'_>>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let codec = Registry::lookup(encoding.0, t)?;
        Registry::decode(&codec, obj, encoding.0, errors.map(|errors| errors.0), t)
    }

    /// Names a handler, which takes a Unicode error and returns a replacement and a position.
    fn register_error(errors: CodecName<'_>, handler: &Value, t: &mut Thread) -> PyResult<()> {
        Registry::register_error(errors.0, handler, t)
    }

    /// Removes an error handler, and says whether there was one.
    fn _unregister_error(errors: CodecName<'_>, t: &mut Thread) -> PyResult<bool> {
        Registry::unregister_error(errors.0, t)
    }

    /// The error handler with this name.
    fn lookup_error(name: CodecName<'_>, t: &mut Thread) -> PyResult<Value> {
        Registry::lookup_error(name.0, t)
    }

    fn utf_8_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        encode_by(&Utf8, text, errors, t)
    }

    fn ascii_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        encode_by(&Limited::ASCII, text, errors, t)
    }

    fn latin_1_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        encode_by(&Limited::LATIN_1, text, errors, t)
    }

    fn utf_8_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        codecs::decode_utf8(&data.snapshot(t)?, errors.0, is_final, t)
    }

    fn ascii_decode(data: BytesLike, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Decoded {
        Ok((codecs::decode_ascii(&data.snapshot(t)?, errors.0, t)?, data.len()))
    }

    fn latin_1_decode(data: BytesLike, #[default(STRICT)] _errors: Errors<'_>, t: &mut Thread) -> Decoded {
        Ok((codecs::decode_latin1(&data.snapshot(t)?, t)?, data.len()))
    }

    fn utf_7_encode(text: &Ref<Str>, #[default(STRICT)] _errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Ok((Bytes::new(&utf7::encode(text.as_text(), t)?)?, text.char_count()))
    }

    fn utf_7_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        utf7::decode(&data.snapshot(t)?, errors.0, is_final, t)
    }

    fn utf_16_encode(
        text: &Ref<Str>,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(0)] order: i32,
        t: &mut Thread,
    ) -> Encoded {
        Wide { unit: 2, order }.encode(text, errors.0, t)
    }

    fn utf_16_le_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Wide { unit: 2, order: -1 }.encode(text, errors.0, t)
    }

    fn utf_16_be_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Wide { unit: 2, order: 1 }.encode(text, errors.0, t)
    }

    fn utf_16_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        decode_wide(Wide { unit: 2, order: 0 }, &data, errors, is_final, t)
    }

    fn utf_16_le_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        decode_wide(Wide { unit: 2, order: -1 }, &data, errors, is_final, t)
    }

    fn utf_16_be_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        decode_wide(Wide { unit: 2, order: 1 }, &data, errors, is_final, t)
    }

    fn utf_16_ex_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(0)] order: i32,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> PyResult<(Ref<Str>, usize, i32)> {
        Wide { unit: 2, order }.decode(&data.snapshot(t)?, errors.0, is_final, t)
    }

    fn utf_32_encode(
        text: &Ref<Str>,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(0)] order: i32,
        t: &mut Thread,
    ) -> Encoded {
        Wide { unit: 4, order }.encode(text, errors.0, t)
    }

    fn utf_32_le_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Wide { unit: 4, order: -1 }.encode(text, errors.0, t)
    }

    fn utf_32_be_encode(text: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Wide { unit: 4, order: 1 }.encode(text, errors.0, t)
    }

    fn utf_32_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        decode_wide(Wide { unit: 4, order: 0 }, &data, errors, is_final, t)
    }

    fn utf_32_le_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        decode_wide(Wide { unit: 4, order: -1 }, &data, errors, is_final, t)
    }

    fn utf_32_be_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        decode_wide(Wide { unit: 4, order: 1 }, &data, errors, is_final, t)
    }

    fn utf_32_ex_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(0)] order: i32,
        #[default(false)] is_final: bool,
        t: &mut Thread,
    ) -> PyResult<(Ref<Str>, usize, i32)> {
        Wide { unit: 4, order }.decode(&data.snapshot(t)?, errors.0, is_final, t)
    }

    fn charmap_encode(
        text: &Ref<Str>,
        #[default(STRICT)] errors: Errors<'_>,
        mapping: Nullable<&Value>,
        t: &mut Thread,
    ) -> Encoded {
        let Some(mapping) = mapping.0 else { return encode_by(&Limited::LATIN_1, text, errors, t) };
        Ok((Bytes::new(&encode_with(&charmap::Charmap(mapping), text, errors.0, t)?)?, text.char_count()))
    }

    fn charmap_decode(
        data: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        mapping: Nullable<&Value>,
        t: &mut Thread,
    ) -> Decoded {
        let Some(mapping) = mapping.0 else { return Codecs::latin_1_decode(data, errors, t) };
        Ok((charmap::decode(&data.snapshot(t)?, errors.0, mapping, t)?, data.len()))
    }

    fn charmap_build(map: Text<'_>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        charmap::invert(map, t)
    }

    fn escape_encode(data: &Bytes, #[default(STRICT)] _errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Ok((escape::encode(data.as_bytes().iter().copied().map(u32::from), b'\'', t)?, data.as_bytes().len()))
    }

    fn escape_decode(data: Data, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Ok((Bytes::new(&escape::decode_bytes(&data.0.snapshot(t)?, errors.0, t)?)?, data.0.len()))
    }

    fn unicode_escape_encode(text: &Ref<Str>, #[default(STRICT)] _errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Ok((escape::encode(text.as_text().chars(), b'\\', t)?, text.char_count()))
    }

    fn raw_unicode_escape_encode(text: &Ref<Str>, #[default(STRICT)] _errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Ok((escape::encode_raw(text.as_text(), t)?, text.char_count()))
    }

    fn unicode_escape_decode(
        data: Data,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(true)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        escape::decode(&data.0.snapshot(t)?, errors.0, false, is_final, t)
    }

    fn raw_unicode_escape_decode(
        data: Data,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(true)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        escape::decode(&data.0.snapshot(t)?, errors.0, true, is_final, t)
    }

    fn readbuffer_encode(data: Data, #[default(STRICT)] _errors: Errors<'_>, t: &mut Thread) -> Encoded {
        Ok((data.0.with(t, Bytes::new)??, data.0.len()))
    }
}
