//! The values of template strings.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::prelude::*;

/// The literal parts of a template string, and the interpolations between them.
#[derive(Trace)]
#[class(module = "string.templatelib", methods = [methods, generic])]
pub struct Template {
    /// One more than there are interpolations.
    strings: Ref<Tuple>,
    interpolations: Ref<Tuple>,
}

impl Template {
    pub fn create(strings: Ref<Tuple>, interpolations: Ref<Tuple>) -> Value {
        Value::new(Template { strings, interpolations })
    }

    /// Joins neighbouring strings, and puts empty ones between neighbouring interpolations.
    fn from_parts<'a>(parts: impl Iterator<Item = &'a Value>) -> PyResult<Value> {
        let (mut strings, mut interpolations, mut literal) = (Vec::new(), Vec::new(), TextBuf::new());
        for part in parts {
            if let Some(text) = part.downcast::<Str>() {
                literal.push(text);
            } else if part.is_a::<Interpolation>() {
                strings.push(std::mem::take(&mut literal).finish()?.into());
                interpolations.push(part.clone());
            } else {
                return Err(type_error(format!(
                    "Template.__new__ *args need to be of type 'str' or 'Interpolation', got {}",
                    part.class().dotted_name()
                )));
            }
        }
        strings.push(literal.finish()?.into());
        Ok(Template::create(Tuple::new(strings)?, Tuple::new(interpolations)?))
    }

    /// Strings and interpolations take turns.
    fn part(&self, index: usize) -> Option<&Value> {
        [&self.strings, &self.interpolations][index % 2].items().get(index / 2)
    }

    fn parts(&self) -> impl Iterator<Item = &Value> {
        (0..).map_while(|index| self.part(index))
    }
}

#[methods]
impl Template {
    fn __new__(_class: &Ref<Type>, args: Args<'_>) -> PyResult<Value> {
        if args.has_keywords() {
            return Err(type_error("Template.__new__ only accepts *args arguments"));
        }
        Template::from_parts(args.positional().iter())
    }

    #[getter]
    fn strings(&self) -> Ref<Tuple> {
        self.strings.clone()
    }

    #[getter]
    fn interpolations(&self) -> Ref<Tuple> {
        self.interpolations.clone()
    }

    /// The value of each interpolation.
    #[getter]
    fn values(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let values = self.interpolations.items().iter().map(|part| part.get_attr(name!("value"), t));
        Tuple::new(memory::try_collect(values)?)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        let (strings, interpolations) = (self.strings.as_value().repr(t)?, self.interpolations.as_value().repr(t)?);
        Ok(format!("Template(strings={strings}, interpolations={interpolations})"))
    }

    fn __iter__(this: &Ref<Self>) -> Value {
        Value::new(TemplateIterator { template: this.clone(), index: 0.into() })
    }

    #[sequence]
    fn __add__(&self, value: &Value) -> PyResult<Value> {
        let Some(other) = value.downcast::<Template>() else {
            return Err(type_error(format!(
                "can only concatenate string.templatelib.Template (not \"{}\") to string.templatelib.Template",
                value.class().dotted_name()
            )));
        };
        Template::from_parts(self.parts().chain(other.parts()))
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        Ok((t.import_from("string.templatelib", "_template_unpickle")?, (&self.strings, &self.interpolations)).into())
    }
}

#[derive(Trace)]
#[class(name = "TemplateIter", module = "string.templatelib", methods)]
struct TemplateIterator {
    template: Ref<Template>,
    index: AtomicUsize,
}

#[methods]
impl TemplateIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self) -> PyResult<Option<Value>> {
        let mut parts = std::iter::from_fn(|| self.template.part(self.index.fetch_add(1, Relaxed)));
        Ok(parts.find(|part| !part.downcast::<Str>().is_some_and(|text| text.is_empty())).cloned())
    }
}

crate::generic_class!(Template, Interpolation);

/// One replacement field of a template string.
#[derive(Trace)]
#[class(module = "string.templatelib", methods = [methods, generic])]
pub struct Interpolation {
    value: Value,
    expression: Value,
    conversion: Value,
    format_spec: Value,
}

impl Interpolation {
    /// `conversion` is `None`, "a", "r" or "s". The last three are strings.
    pub fn create(value: Value, expression: Value, conversion: Value, format_spec: Value) -> Value {
        Value::new(Interpolation { value, expression, conversion, format_spec })
    }

    fn fields(&self) -> Value {
        (&self.value, &self.expression, &self.conversion, &self.format_spec).into()
    }
}

#[methods]
impl Interpolation {
    fn __new__(
        _class: &Ref<Type>,
        #[named] value: Value,
        #[default(Str::empty())] expression: Ref<Str>,
        conversion: Nullable<Ref<Str>>,
        #[default(Str::empty())] format_spec: Ref<Str>,
    ) -> PyResult<Value> {
        if conversion.0.as_ref().is_some_and(|conversion| !matches!(conversion.as_bytes(), b"a" | b"r" | b"s")) {
            return Err(value_error("Interpolation() argument 'conversion' must be one of 's', 'a' or 'r'"));
        }
        Ok(Interpolation::create(value, expression.into(), conversion.0.into(), format_spec.into()))
    }

    #[getter]
    fn value(&self) -> &Value {
        &self.value
    }

    #[getter]
    fn expression(&self) -> &Value {
        &self.expression
    }

    #[getter]
    fn conversion(&self) -> &Value {
        &self.conversion
    }

    #[getter]
    fn format_spec(&self) -> &Value {
        &self.format_spec
    }

    #[class_attribute]
    fn __match_args__() -> Value {
        ("value", "expression", "conversion", "format_spec").into()
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        Ok(format!("Interpolation{}", self.fields().repr(t)?))
    }

    fn __reduce__(&self) -> Value {
        (Interpolation::class(), self.fields()).into()
    }
}
