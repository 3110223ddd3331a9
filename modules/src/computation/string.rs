//! `_string`: the parser of `str.format`, for `string.Formatter`.

use pyweft_objects::prelude::*;
use pyweft_objects::text::format_syntax::{Accessor, as_key, next_accessor, next_name, next_piece};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)
}

/// Takes one item at a time off some text.
#[derive(Trace)]
#[class(name = "formatteriterator", methods = [methods, iterator])]
struct Parser {
    text: Ref<Str>,
    /// How many bytes are left.
    left: Locked<usize>,
    #[trace(skip, clone)]
    next: fn(&mut Text<'_>) -> PyResult<Value>,
}

pyweft_objects::iterator_class!(Parser);

#[methods]
impl Parser {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let (bytes, mut left) = (self.text.as_bytes(), self.left.lock(t));
        let mut rest = Text::from_encoded(&bytes[bytes.len() - *left..]);
        let item = (!rest.is_empty()).then(|| (self.next)(&mut rest)).transpose()?;
        *left = rest.as_bytes().len();
        Ok(item)
    }
}

fn piece(rest: &mut Text<'_>) -> PyResult<Value> {
    let (literal, field) = next_piece(rest)?;
    let Some(field) = field else { return Ok((Str::new(literal)?, (), (), ()).into()) };
    Ok((Str::new(literal)?, Str::new(field.name)?, Str::new(field.spec)?, field.conversion.map(Str::from_char)).into())
}

fn accessor(rest: &mut Text<'_>) -> PyResult<Value> {
    Ok(next_accessor(rest)?.map_or(Value::NONE, |accessor| match accessor {
        Accessor::Attribute(name) => (true, name).into(),
        Accessor::Item(key) => (false, key).into(),
    }))
}

fn expect_text(value: &Value) -> PyResult<&Ref<Str>> {
    value.downcast().ok_or_else(|| type_error(format!("expected str, got {}", value.type_name())))
}

struct Functions;

#[functions("_string")]
impl Functions {
    /// Iterates over a template, giving literal text, then the name, spec and conversion of the field after it.
    fn formatter_parser(template: &Value) -> PyResult<Value> {
        let text = expect_text(template)?;
        Ok(Value::new(Parser { text: text.clone(), left: Locked::new(text.as_bytes().len()), next: piece }))
    }

    /// The first part of a field's name, and an iterator over the attributes and items that follow it.
    fn formatter_field_name_split(name: &Value) -> PyResult<(Value, Value)> {
        let text = expect_text(name)?;
        let mut rest = text.as_text();
        let first = as_key(next_name(&mut rest))?;
        Ok((first, Value::new(Parser { text: text.clone(), left: Locked::new(rest.as_bytes().len()), next: accessor })))
    }
}
