//! `str.format` and `str.format_map`.

use super::format_syntax::{Accessor, Field, as_number, next_accessor, next_name, next_piece};
use crate::prelude::*;

const MOST_SCANNED_KEYWORDS: usize = 24;

/// Where the values of the fields come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Call(Args<'a>),
    Mapping(&'a Value),
}

#[derive(Clone, Copy)]
enum Numbering {
    Undecided,
    Manual,
    Automatic(usize),
}

struct Formatter<'a> {
    source: Source<'a>,
    numbering: Numbering,
    /// The keyword arguments, once a search among many of them has been needed.
    keywords: Option<Ref<Dict>>,
}

pub fn format(template: Text<'_>, source: Source<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
    Formatter { source, numbering: Numbering::Undecided, keywords: None }.expand(template, 2, t)
}

impl Formatter<'_> {
    fn expand(&mut self, mut template: Text<'_>, depth: usize, t: &mut Thread) -> PyResult<Ref<Str>> {
        if depth == 0 {
            return Err(value_error("Max string recursion exceeded"));
        }
        let mut out = TextBuf::with_capacity(template.as_bytes().len() + 32)?;
        while !template.is_empty() {
            t.poll()?;
            let (literal, field) = next_piece(&mut template)?;
            out.push(literal);
            if let Some(field) = field {
                let shown = self.show(&field, depth, t)?;
                if out.is_empty() && template.is_empty() && shown.as_value().is_exactly::<Str>() {
                    return Ok(shown);
                }
                out.push(&shown);
            }
        }
        out.finish()
    }

    fn show(&mut self, field: &Field<'_>, depth: usize, t: &mut Thread) -> PyResult<Ref<Str>> {
        let mut rest = field.name;
        let mut value = self.argument(next_name(&mut rest), t)?;
        while let Some(accessor) = next_accessor(&mut rest)? {
            value = match accessor {
                Accessor::Attribute(name) => value.get_attr(&name, t)?,
                Accessor::Item(key) => value.get_item(&key, t)?,
            };
        }
        if let Some(code) = field.conversion {
            value = match u8::try_from(code) {
                Ok(b'r') => value.repr(t)?.into(),
                Ok(b's') => value.str(t)?.into(),
                Ok(b'a') => value.ascii(t)?.into(),
                Ok(letter @ 33..127) => {
                    return Err(value_error(format!("Unknown conversion specifier {}", letter as char)));
                }
                _ => return Err(value_error(format!("Unknown conversion specifier \\x{code:x}"))),
            };
        }
        let is_nested = field.spec.as_bytes().contains(&b'{');
        value.format(&if is_nested { self.expand(field.spec, depth - 1, t)? } else { Str::new(field.spec)? }, t)
    }

    /// The position of the argument that a field names, unless it names a keyword.
    fn position(&mut self, name: Text<'_>) -> PyResult<Option<usize>> {
        let position;
        (position, self.numbering) = match (as_number(name)?, self.numbering) {
            (None, _) if !name.is_empty() => return Ok(None),
            (None, Numbering::Undecided) => (0, Numbering::Automatic(1)),
            (None, Numbering::Automatic(next)) => (next, Numbering::Automatic(next + 1)),
            (None, Numbering::Manual) => {
                return Err(value_error("cannot switch from manual field specification to automatic field numbering"));
            }
            (Some(_), Numbering::Automatic(_)) => {
                return Err(value_error("cannot switch from automatic field numbering to manual field specification"));
            }
            (Some(position), _) => (position, Numbering::Manual),
        };
        Ok(Some(position))
    }

    fn argument(&mut self, name: Text<'_>, t: &mut Thread) -> PyResult<Value> {
        match (self.position(name)?, self.source) {
            (Some(position), Source::Call(args)) => args.positional().get(position).cloned().ok_or_else(|| {
                index_error(format!("Replacement index {position} out of range for positional args tuple"))
            }),
            (Some(_), Source::Mapping(_)) => Err(value_error("Format string contains positional fields")),
            (None, Source::Call(args)) if args.names().len() > MOST_SCANNED_KEYWORDS => {
                let keywords = self.keywords.take().map_or_else(|| args.keywords().to_dict(t), Ok)?;
                let name = Str::new(name)?;
                self.keywords.insert(keywords).get_name(&name).ok_or_else(|| key_error(name.as_value()))
            }
            (None, Source::Call(args)) => match args.keywords().iter().find(|(keyword, _)| keyword.as_text() == name) {
                Some((_, value)) => Ok(value.clone()),
                None => Err(key_error(Str::new(name)?.as_value())),
            },
            (None, Source::Mapping(mapping)) => mapping.get_item(Str::new(name)?.as_value(), t),
        }
    }
}
