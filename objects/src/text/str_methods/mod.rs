//! The methods of `str` that `bytes` does not share.

mod format;
pub mod format_syntax;
mod translate;

use crate::builtins::BytesLike;
use crate::prelude::*;
use crate::text::shared_methods::case::{self, Case};
use crate::text::shared_methods::{Operand, Subject, edit};
use crate::text::{self, Align, FormatSpec, unicode};

/// The name of an encoding or of an error handler.
#[derive(Clone, Copy)]
pub struct CodecName<'a>(pub &'a str);

impl CodecName<'_> {
    pub const UTF_8: Self = CodecName("utf-8");
    pub const STRICT: Self = CodecName("strict");
}

impl<'a> FromArg<'a> for CodecName<'a> {
    fn from_arg(value: &'a Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        let name = <&str>::from_arg(value, site, t)?;
        if name.contains('\0') { Err(value_error("embedded null character")) } else { Ok(CodecName(name)) }
    }
}

fn decode_object(object: &Value, encoding: &str, errors: &str, t: &mut Thread) -> PyResult<Ref<Str>> {
    if object.is_a::<Str>() {
        return Err(type_error("decoding str is not supported"));
    }
    let buffer = BytesLike::find(object, t)?.ok_or_else(|| {
        type_error(format!("decoding to str: need a bytes-like object, {} found", object.type_name()))
    })?;
    text::decode(&buffer.snapshot(t)?, encoding, errors, t)
}

#[methods]
impl Str {
    #[short_errors]
    fn __new__(
        class: &Ref<Type>,
        #[named] object: Option<&Value>,
        encoding: Option<CodecName<'_>>,
        errors: Option<CodecName<'_>>,
        t: &mut Thread,
    ) -> PyResult<Ref<Str>> {
        let text = match (object, encoding, errors) {
            (None, ..) => Str::empty(),
            (Some(object), None, None) => object.str(t)?,
            (Some(object), ..) => {
                decode_object(object, encoding.unwrap_or(CodecName::UTF_8).0, errors.unwrap_or(CodecName::STRICT).0, t)?
            }
        };
        if class.is(Str::class()) { Ok(text) } else { Str::with_class(class, text.as_text()) }
    }

    fn __repr__(&self) -> PyResult<TextBuf> {
        let mut shown = TextBuf::new();
        text::write_repr(self.as_text(), &mut shown).map(|()| shown)
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        Subject::of(this, t)?.unchanged()
    }

    fn __hash__(&self) -> i64 {
        self.hash()
    }

    fn __len__(&self) -> usize {
        self.char_count()
    }

    #[sequence]
    fn __add__(this: &Ref<Str>, value: &Value) -> PyResult<Ref<Str>> {
        match value.downcast::<Str>() {
            Some(other) if other.is_empty() && this.as_value().is_exactly::<Str>() => Ok(this.clone()),
            Some(other) if this.is_empty() && value.is_exactly::<Str>() => Ok(other.clone()),
            Some(other) => Str::concatenate(&[this.as_bytes(), other.as_bytes()]),
            None => Err(type_error(format!("can only concatenate str (not \"{}\") to str", value.type_name()))),
        }
    }

    /// The text, cut and padded as `format_spec` says.
    fn __format__(this: &Ref<Str>, format_spec: Text<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
        if format_spec.is_empty() {
            return this.as_value().str(t);
        }
        let spec = FormatSpec::parse(format_spec, this.as_value(), Some('s'), Align::Left)?;
        let refused = match spec.sign {
            _ if spec.kind != Some('s') => return Err(spec.unknown_kind(this.as_value())),
            Some(' ') => "Space",
            Some(_) => "Sign",
            None if spec.no_negative_zero => "Negative zero coercion (z)",
            None if spec.alternate => "Alternate form (#)",
            None if spec.align == Align::AfterSign => "'=' alignment",
            None => {
                let end = this.byte_offset(spec.precision.unwrap_or(usize::MAX));
                let is_whole = end == this.as_bytes().len() && spec.width <= this.char_count();
                if is_whole && this.as_value().is_exactly::<Str>() {
                    return Ok(this.clone());
                }
                return spec.pad(Text::from_encoded(&this.as_bytes()[..end]), t);
            }
        };
        Err(value_error(format!("{refused} not allowed in string format specifier")))
    }

    fn __getnewargs__(&self) -> (Text<'_>,) {
        (self.as_text(),)
    }

    /// The bytes that it takes in memory.
    fn __sizeof__(this: &Ref<Str>) -> usize {
        this.as_value().class().instance_size().0 + this.as_bytes().len()
    }

    /// The text as bytes. `errors` names the handler for characters that the encoding lacks.
    fn encode(
        this: &Ref<Str>,
        #[named]
        #[default(CodecName::UTF_8)]
        encoding: CodecName<'_>,
        #[default(CodecName::STRICT)] errors: CodecName<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        text::encode(this, encoding.0, errors.0, t)
    }

    /// A copy with `new` in place of each `old`, or of the first `count` of them.
    fn replace(
        this: &Value,
        old: Operand<'_>,
        new: Operand<'_>,
        #[named]
        #[default(-1)]
        count: isize,
        t: &mut Thread,
    ) -> PyResult<Value> {
        edit::replace(this, old, new, count, t)
    }

    /// A copy for comparing without regard to case.
    fn casefold(this: &Value, t: &mut Thread) -> PyResult<Value> {
        case::convert(this, Case::Folded, t)
    }

    /// Whether it is all decimal digits, and not empty.
    fn isdecimal(this: &Value, t: &mut Thread) -> PyResult<bool> {
        case::consists_of(this, unicode::is_decimal, t)
    }

    /// Whether it is all characters that stand for numbers, and not empty.
    fn isnumeric(this: &Value, t: &mut Thread) -> PyResult<bool> {
        case::consists_of(this, unicode::is_numeric, t)
    }

    /// Whether it is all printable, or empty.
    fn isprintable(this: &Ref<Str>, t: &mut Thread) -> PyResult<bool> {
        Ok(this.is_empty() || case::consists_of(this.as_value(), unicode::is_printable, t)?)
    }

    /// Whether it has the form of a name. Keywords do.
    fn isidentifier(&self) -> PyResult<bool> {
        unicode::is_identifier(self.as_text())
    }

    /// A copy with the arguments in place of the fields in braces.
    fn format(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Str>> {
        format::format(self.as_text(), format::Source::Call(args), t)
    }

    /// A copy with items of `mapping` in place of the fields in braces.
    fn format_map(&self, mapping: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        format::format(self.as_text(), format::Source::Mapping(mapping), t)
    }

    /// A copy in which each character is looked up in `table` by its code. `None` deletes it.
    fn translate(&self, table: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        translate::translate(self.as_text(), table, t)
    }

    /// A table for `translate`: from a dict, or from two strings of one length and a third of characters to delete.
    #[static_method]
    fn maketrans(x: &Value, y: Option<&Str>, z: Option<&Str>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        match y {
            Some(to) => translate::table_from_strings(x, to, z, t),
            None => translate::table_from_dict(x, t),
        }
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let Some((this, other)) = this.downcast::<Str>().zip(other.downcast::<Str>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    crate::builtins::compare_bytes(this.as_bytes(), other.as_bytes(), comparison, t)
}

crate::comparisons!(Str, compare);
