//! `_json`: the scanner and the encoder that the `json` package uses.

mod encoder;
mod scanner;
mod strings;

use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)?;
    module.add("make_scanner", scanner::Scanner::class(), t)?;
    module.add("make_encoder", encoder::Encoder::class(), t)
}

fn expect_text(value: &Value) -> PyResult<&Ref<Str>> {
    value.downcast().ok_or_else(|| type_error(format!("first argument must be a string, not {}", value.type_name())))
}

/// A `JSONDecodeError` at a byte offset.
#[cold]
fn decode_error(message: &str, document: &Ref<Str>, offset: usize, t: &mut Thread) -> Raised {
    let args = [message.into(), document.into(), document.char_index(offset).into()];
    t.import_from("json.decoder", "JSONDecodeError")
        .map_or_else(|raised| raised, |class| Raised::by_calling(&class, &args, t))
}

fn quoted(string: &Value, only_ascii: bool, t: &mut Thread) -> PyResult<TextBuf> {
    let mut out = TextBuf::new();
    strings::write_quoted(expect_text(string)?.as_text(), only_ascii, &mut out, t).map(|()| out)
}

struct Functions;

#[functions("_json")]
impl Functions {
    /// Reads the JSON string whose contents start at `end`. Returns it, and the index after its closing quote.
    fn scanstring(
        string: &Value,
        end: isize,
        #[default(true)] strict: bool,
        t: &mut Thread,
    ) -> PyResult<(Ref<Str>, usize)> {
        let document = expect_text(string)?;
        let start = usize::try_from(end).ok().filter(|start| *start <= document.char_count());
        let mut offset = document.byte_offset(start.ok_or_else(|| value_error("end is out of bounds"))?);
        Ok((strings::read(document, &mut offset, strict, t)?, document.char_index(offset)))
    }

    /// The string in JSON.
    fn encode_basestring(string: &Value, t: &mut Thread) -> PyResult<TextBuf> {
        quoted(string, false, t)
    }

    /// The string in JSON that is all ASCII.
    fn encode_basestring_ascii(string: &Value, t: &mut Thread) -> PyResult<TextBuf> {
        quoted(string, true, t)
    }
}
