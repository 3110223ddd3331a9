//! The syntax of the templates that `str.format` takes.

use crate::prelude::*;
use crate::text::unicode::decimal_value;

/// `{name!conversion:spec}`
pub struct Field<'a> {
    pub name: Text<'a>,
    pub conversion: Option<u32>,
    pub spec: Text<'a>,
}

/// Takes some literal text, and the field after it if there is one, off the front of `rest`.
pub fn next_piece<'a>(rest: &mut Text<'a>) -> PyResult<(Text<'a>, Option<Field<'a>>)> {
    let bytes = rest.as_bytes();
    let Some(brace) = bytes.iter().position(|byte| matches!(byte, b'{' | b'}')) else {
        return Ok((std::mem::take(rest), None));
    };
    match &bytes[brace..] {
        [first, second, after @ ..] if first == second => {
            *rest = Text::from_encoded(after);
            Ok((Text::from_encoded(&bytes[..=brace]), None))
        }
        [b'{', inside @ ..] if !inside.is_empty() => {
            let (field, after) = field(inside)?;
            *rest = Text::from_encoded(after);
            Ok((Text::from_encoded(&bytes[..brace]), Some(field)))
        }
        _ => Err(value_error(format!("Single '{}' encountered in format string", char::from(bytes[brace])))),
    }
}

fn field(bytes: &[u8]) -> PyResult<(Field<'_>, &[u8])> {
    let mut is_in_brackets = false;
    let ends_name = |byte: &u8| {
        is_in_brackets = *byte == b'[' || is_in_brackets && *byte != b']';
        !is_in_brackets && matches!(byte, b'{' | b'}' | b':' | b'!')
    };
    let name_len = bytes.iter().position(ends_name).ok_or_else(|| value_error("expected '}' before end of string"))?;
    let (name, mut rest) = bytes.split_at(name_len);
    let mut field = Field { name: Text::from_encoded(name), conversion: None, spec: Text::default() };
    if let [b'!', after @ ..] = rest {
        let mut chars = Text::from_encoded(after).chars();
        let letter = chars.next().ok_or_else(|| value_error("end of string while looking for conversion specifier"))?;
        (field.conversion, rest) = (Some(letter).filter(|letter| *letter != 0), chars.as_text().as_bytes());
    }
    let spec = match rest {
        [b'}', after @ ..] => return Ok((field, after)),
        [b':', spec @ ..] => spec,
        [] => rest,
        _ if bytes[name_len] == b'{' => return Err(value_error("unexpected '{' in field name")),
        _ => return Err(value_error("expected ':' after conversion specifier")),
    };
    let mut depth = 1;
    let closes = |byte: &u8| {
        depth += isize::from(*byte == b'{') - isize::from(*byte == b'}');
        depth == 0
    };
    let len = spec.iter().position(closes).ok_or_else(|| value_error("unmatched '{' in format spec"))?;
    field.spec = Text::from_encoded(&spec[..len]);
    Ok((field, &spec[len + 1..]))
}

/// Takes a name off the front of `rest`, up to a dot or a bracket.
pub fn next_name<'a>(rest: &mut Text<'a>) -> Text<'a> {
    let bytes = rest.as_bytes();
    let (name, after) =
        bytes.split_at(bytes.iter().position(|byte| matches!(byte, b'.' | b'[')).unwrap_or(bytes.len()));
    *rest = Text::from_encoded(after);
    Text::from_encoded(name)
}

/// The number that a name is, if it is all digits.
pub fn as_number(name: Text<'_>) -> PyResult<Option<usize>> {
    let mut number = 0_isize;
    for code in name.chars() {
        let Some(digit) = decimal_value(code) else { return Ok(None) };
        let grown = number.checked_mul(10).and_then(|tens| tens.checked_add(digit.into()));
        number = grown.ok_or_else(|| value_error("Too many decimal digits in format string"))?;
    }
    Ok((!name.is_empty()).then_some(number as usize))
}

/// A name as an `int` if it is a number, and else as a `str`.
pub fn as_key(name: Text<'_>) -> PyResult<Value> {
    as_number(name)?.map_or_else(|| Str::new(name).map(Value::from), |number| Ok(number.into()))
}

pub enum Accessor {
    Attribute(Ref<Str>),
    Item(Value),
}

/// Takes `.name` or `[key]` off the front of `rest`.
pub fn next_accessor(rest: &mut Text<'_>) -> PyResult<Option<Accessor>> {
    let filled =
        |name: &[u8]| if name.is_empty() { Err(value_error("Empty attribute in format string")) } else { Ok(()) };
    match rest.as_bytes() {
        [] => Ok(None),
        [b'.', after @ ..] => {
            *rest = Text::from_encoded(after);
            let name = next_name(rest);
            filled(name.as_bytes())?;
            Ok(Some(Accessor::Attribute(Str::new(name)?)))
        }
        [b'[', after @ ..] => {
            let len = memchr::memchr(b']', after).ok_or_else(|| value_error("Missing ']' in format string"))?;
            *rest = Text::from_encoded(&after[len + 1..]);
            filled(&after[..len])?;
            Ok(Some(Accessor::Item(as_key(Text::from_encoded(&after[..len]))?)))
        }
        _ => Err(value_error("Only '.' or '[' may follow ']' in format field specifier")),
    }
}
