//! The conventions of a kind of CSV file.

use pyweft_objects::prelude::*;

use super::Functions;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Minimal,
    All,
    NonNumeric,
    None,
    Strings,
    NotNull,
}

impl Quoting {
    pub const ALL: [(&str, Quoting); 6] = [
        ("QUOTE_MINIMAL", Quoting::Minimal),
        ("QUOTE_ALL", Quoting::All),
        ("QUOTE_NONNUMERIC", Quoting::NonNumeric),
        ("QUOTE_NONE", Quoting::None),
        ("QUOTE_STRINGS", Quoting::Strings),
        ("QUOTE_NOTNULL", Quoting::NotNull),
    ];

    /// Whether an empty field without quotes stands for `None`.
    pub fn has_nulls(self) -> bool {
        matches!(self, Quoting::Strings | Quoting::NotNull)
    }
}

pub const SPACE: u32 = ' ' as u32;

pub fn is_newline(code: u32) -> bool {
    code == '\n' as u32 || code == '\r' as u32
}

/// How fields and rows are separated, quoted and escaped.
#[derive(Clone, Trace)]
#[class(module = "_csv", subclassable, methods)]
pub struct Dialect {
    pub delimiter: u32,
    pub quote: Option<u32>,
    pub escape: Option<u32>,
    pub terminator: Ref<Str>,
    #[trace(skip, clone)]
    pub quoting: Quoting,
    pub doubles_quotes: bool,
    pub skips_space: bool,
    pub is_strict: bool,
}

const OPTIONS: [&str; 8] =
    ["delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting", "skipinitialspace", "strict"];

fn character(name: &str, value: &Value, wanted: &str) -> PyResult<u32> {
    let given = match value.downcast::<Str>() {
        Some(text) if text.char_count() == 1 => return Ok(text.char_at(0).unwrap_or_default()),
        Some(text) => format!("a string of length {}", text.char_count()),
        None => value.class().dotted_name(),
    };
    Err(type_error(format!("\"{name}\" must be a unicode character{wanted}, not {given}")))
}

fn optional_character(name: &str, value: Value) -> PyResult<Option<u32>> {
    value.unless_none().map(|value| character(name, &value, " or None")).transpose()
}

impl Dialect {
    /// From a dialect, its name or an object with its attributes, and options that override those.
    pub fn resolve(base: Option<Value>, options: Keywords<'_>, t: &mut Thread) -> PyResult<Ref<Dialect>> {
        let is_known = |name: &Str| {
            name.as_bytes() == b"dialect" || OPTIONS.iter().any(|option| option.as_bytes() == name.as_bytes())
        };
        if let Some((name, _)) = options.iter().find(|(name, _)| !is_known(name)) {
            return Err(type_error(format!("this function got an unexpected keyword argument '{name}'")));
        }
        let base = match (base, options.get("dialect")) {
            (Some(_), Some(_)) => {
                return Err(type_error("argument for function given by name ('dialect') and position (1)"));
            }
            (base, named) => base.or(named.cloned()),
        };
        let base = base
            .map(|base| if base.is_a::<Str>() { Functions::get_dialect(&base, t) } else { Ok(base) })
            .transpose()?;
        let mut values = OPTIONS.map(|option| options.get(option).cloned());
        if let Some(base) = base {
            if let Some(dialect) = base.downcast::<Dialect>().filter(|_| values.iter().all(Option::is_none)) {
                return Ok(dialect.clone());
            }
            for (value, option) in values.iter_mut().zip(OPTIONS).filter(|(value, _)| value.is_none()) {
                *value = base.get_attr(Str::intern(option), t).catch::<exceptions::Exception>()?;
            }
        }
        let dialect = Dialect::from_options(values, t)?;
        dialect.check().map(|()| Ref::new(dialect))
    }

    fn from_options(values: [Option<Value>; 8], t: &mut Thread) -> PyResult<Dialect> {
        let [delimiter, doubles_quotes, escape, terminator, quote, quoting, skips_space, is_strict] = values;
        let delimiter = delimiter.map_or(Ok(','.into()), |value| character("delimiter", &value, ""))?;
        let escape = optional_character("escapechar", escape.into())?;
        let wrong = |value: Value| {
            type_error(format!("\"lineterminator\" must be a string, not {}", value.class().dotted_name()))
        };
        let terminator = terminator.unwrap_or_else(|| "\r\n".into()).into_ref().map_err(wrong)?;
        let quote = quote.map_or(Ok(Some('"'.into())), |value| optional_character("quotechar", value))?;
        let quoting = match quoting {
            None if quote.is_none() => Quoting::None,
            None => Quoting::Minimal,
            Some(number) if !number.is_exactly::<Int>() => return Err(type_error("\"quoting\" must be an integer")),
            Some(number) => {
                Quoting::ALL
                    .get(number.convert::<i32>(t)? as usize)
                    .ok_or_else(|| type_error("bad \"quoting\" value"))?
                    .1
            }
        };
        let mut flag = |value: Option<Value>, default| value.map_or(Ok(default), |value| value.is_true(t));
        let (doubles_quotes, skips_space, is_strict) =
            (flag(doubles_quotes, true)?, flag(skips_space, false)?, flag(is_strict, false)?);
        Ok(Dialect { delimiter, quote, escape, terminator, quoting, doubles_quotes, skips_space, is_strict })
    }

    fn check(&self) -> PyResult<()> {
        if self.quote.is_none() && self.quoting != Quoting::None {
            return Err(type_error("quotechar must be set if quoting enabled"));
        }
        let special = [("delimiter", Some(self.delimiter)), ("escapechar", self.escape), ("quotechar", self.quote)];
        for (index, (name, code)) in special.into_iter().enumerate() {
            let Some(code) = code else { continue };
            let clash = special[index + 1..].iter().find(|other| other.1 == Some(code)).map(|other| other.0);
            if is_newline(code) || code == SPACE && self.skips_space && index > 0 {
                return Err(value_error(format!("bad {name} value")));
            } else if let Some(other) = self.is_in_terminator(code).then_some("lineterminator").or(clash) {
                return Err(value_error(format!("bad {name} or {other} value")));
            }
        }
        Ok(())
    }

    pub fn is_in_terminator(&self, code: u32) -> bool {
        self.terminator.as_text().chars().any(|part| part == code)
    }
}

#[methods]
impl Dialect {
    fn __new__(
        class: &Ref<Type>,
        dialect: Option<Value>,
        options: Keywords<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let dialect = Dialect::resolve(dialect, options, t)?;
        if class.is(Dialect::class()) { Ok(dialect) } else { Ref::with_class(class, (*dialect).clone()) }
    }

    fn __reduce_ex__(this: &Value, _protocol: &Value) -> PyResult<()> {
        Dialect::__reduce__(this)
    }

    fn __reduce__(this: &Value) -> PyResult<()> {
        Err(type_error(format!("cannot pickle '{}' instances", this.class().name())))
    }

    #[getter]
    fn delimiter(&self) -> Ref<Str> {
        Str::from_char(self.delimiter)
    }

    #[getter]
    fn quotechar(&self) -> Option<Ref<Str>> {
        self.quote.map(Str::from_char)
    }

    #[getter]
    fn escapechar(&self) -> Option<Ref<Str>> {
        self.escape.map(Str::from_char)
    }

    #[getter]
    fn lineterminator(&self) -> &Ref<Str> {
        &self.terminator
    }

    #[getter]
    fn quoting(&self) -> u8 {
        self.quoting as u8
    }

    #[getter]
    fn doublequote(&self) -> bool {
        self.doubles_quotes
    }

    #[getter]
    fn skipinitialspace(&self) -> bool {
        self.skips_space
    }

    #[getter]
    fn strict(&self) -> bool {
        self.is_strict
    }
}
