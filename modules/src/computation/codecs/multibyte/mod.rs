//! `_multibytecodec`, and `_codecs_jp` and its siblings: the encodings of Chinese, Japanese and Korean.

mod hz;
mod incremental;
mod iso2022;
mod scheme;
mod stateless;
mod streams;
mod table;
mod transcode;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::LookupError;
use pyweft_objects::prelude::*;
use scheme::Scheme;
use table::Table;

use super::{Decoded, Encoded, Errors, STRICT};

/// Fills `_codecs_jp` or one of its siblings.
pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Multibyte::functions(), t)
}

/// Fills `_multibytecodec`.
pub fn init_classes(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<incremental::IncrementalEncoder>(t)?;
    module.add_class::<incremental::IncrementalDecoder>(t)?;
    module.add_class::<streams::StreamReader>(t)?;
    module.add_class::<streams::StreamWriter>(t)
}

/// An encoder's input, which may be any object.
fn text_of(input: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
    input.downcast::<Str>().map_or_else(|| input.str(t), |text| Ok(text.clone()))
}

#[derive(Trace)]
#[class(name = "MultibyteCodec", module = "_multibytecodec", methods)]
struct Codec(#[trace(skip, clone)] &'static Scheme);

#[methods]
impl Codec {
    /// The bytes, and how many characters they took.
    fn encode(&self, #[named] input: &Value, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        let (text, mut shift, mut output) = (text_of(input, t)?, self.0.initial_encoder_shift(), Vec::new());
        self.0.encode(&text, &mut shift, errors.0, true, &mut output, t)?;
        self.0.finish_encoding(&mut shift, &mut output)?;
        Ok((Bytes::new(&output)?, text.char_count()))
    }

    /// The text, and how many bytes it took.
    fn decode(&self, #[named] input: BytesLike, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Decoded {
        self.0.decode(&input.snapshot(t)?, &mut self.0.initial_decoder_shift(), errors.0, true, t)
    }
}

struct Multibyte;

#[functions("_multibytecodec")]
impl Multibyte {
    /// The codec with this name.
    fn getcodec(name: &str, t: &mut Thread) -> PyResult<Ref<Codec>> {
        let scheme = Scheme::named(name).ok_or_else(|| Raised::new::<LookupError>("no such codec is supported."))?;
        for table in scheme.tables().into_iter().filter(|table| !table.is_read()) {
            t.poll()?;
            memory::check(Table::FOOTPRINT)?;
            table.mappings();
        }
        Ok(Ref::new(Codec(scheme)))
    }
}
