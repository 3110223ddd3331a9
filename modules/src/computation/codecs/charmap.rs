//! Encodings that a table defines.

use pyweft_objects::exceptions::LookupError;
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::{CharEncoder, Decoder};
use pyweft_objects::text::extend;

const UNDEFINED: u32 = 0xfffe;
const REASON: &str = "character maps to <undefined>";

fn look_up(mapping: &Value, code: u32, t: &mut Thread) -> PyResult<Option<Value>> {
    Ok(mapping.get_item(&code.into(), t).catch::<LookupError>()?.and_then(Value::unless_none))
}

pub struct Charmap<'a>(pub &'a Value);

impl CharEncoder for Charmap<'_> {
    fn name(&self) -> &str {
        "charmap"
    }

    fn reason(&self) -> &str {
        REASON
    }

    fn replacement_limit(&self) -> u32 {
        u32::MAX
    }

    fn put(&self, code: u32, out: &mut Vec<u8>, t: &mut Thread) -> PyResult<bool> {
        let Some(found) = look_up(self.0, code, t)? else { return Ok(false) };
        match (found.as_i64(), found.downcast::<Bytes>()) {
            (Some(byte @ 0..256), _) => memory::push(out, byte as u8)?,
            (_, Some(bytes)) => extend(out, bytes.as_bytes())?,
            _ if found.is_int() => return Err(type_error("character mapping must be in range(256)")),
            _ => {
                let class = found.type_name();
                return Err(type_error(format!("character mapping must return integer, bytes or None, not {class}")));
            }
        }
        Ok(true)
    }
}

pub fn decode(bytes: &[u8], errors: &str, mapping: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
    let table: Option<Vec<u32>> = mapping.exact::<Str>().map(|table| table.as_text().chars().take(256).collect());
    let mut decoder = Decoder::new("charmap", bytes, errors);
    while let Some(&byte) = decoder.rest().first() {
        t.poll()?;
        let found = match &table {
            Some(table) => table.get(usize::from(byte)).map(|code| Value::from(*code)),
            None => look_up(mapping, byte.into(), t)?,
        };
        let found = found.unwrap_or(UNDEFINED.into());
        let single = found.downcast::<Str>().filter(|text| text.char_count() == 1).and_then(|text| text.char_at(0));
        match (found.as_i64().or(single.map(i64::from)), found.downcast::<Str>()) {
            (Some(code), _) if code == UNDEFINED.into() => decoder.fail(1, REASON, t)?,
            (Some(code @ 0..0x110000), _) => decoder.emit(code as u32, 1),
            (_, Some(text)) => {
                decoder.output.push(text);
                decoder.position += 1;
            }
            _ if found.is_int() => return Err(type_error("character mapping must be in range(0x110000)")),
            _ => return Err(type_error("character mapping must return integer, None or str")),
        }
    }
    Ok(decoder.finish()?.0)
}

/// The mapping for encoding, from the table for decoding.
pub fn invert(table: Text<'_>, t: &mut Thread) -> PyResult<Ref<Dict>> {
    if table.is_empty() {
        return Err(type_error("bad argument type for built-in operation"));
    }
    let mapping = Dict::new();
    for (byte, code) in table.chars().take(256).enumerate().filter(|(_, code)| *code != UNDEFINED) {
        mapping.insert(code, byte, t)?;
    }
    Ok(mapping)
}
