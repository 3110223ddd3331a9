//! `types.SimpleNamespace`.

use crate::prelude::*;

/// An object whose attributes are whatever it is given.
#[class(module = "types", subclassable, dict, unhashable, methods = [methods, comparisons])]
pub struct SimpleNamespace;

impl SimpleNamespace {
    /// A namespace with these attributes.
    pub fn create(attributes: impl IntoIterator<Item = (&'static str, Value)>, t: &mut Thread) -> PyResult<Value> {
        let namespace = Ref::with_class(SimpleNamespace::class(), Object)?.into_value();
        let dict = namespace.dict_attribute(t)?;
        attributes.into_iter().try_for_each(|(name, value)| dict.set_str(name, value, t))?;
        Ok(namespace)
    }
}

fn assign_all(this: &Value, source: Option<&Dict>, keywords: Keywords<'_>, t: &mut Thread) -> PyResult<()> {
    let dict = this.dict_attribute(t)?;
    let keywords = keywords.iter().map(|(name, value)| (name.into(), value.clone()));
    source
        .into_iter()
        .flat_map(Dict::items)
        .chain(keywords)
        .try_for_each(|(name, value)| dict.insert(name, value, t).map(drop))
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if !other.is_a::<SimpleNamespace>() {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    this.dict_attribute(t)?.as_value().compare(comparison, other.dict_attribute(t)?.as_value(), t)
}

crate::comparisons!(SimpleNamespace, compare, equality);

#[methods]
impl SimpleNamespace {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Object>> {
        Ref::with_class(class, Object)
    }

    fn __init__(this: &Value, #[rest] args: &[Value], keywords: Keywords<'_>, t: &mut Thread) -> PyResult<()> {
        let source: Option<Ref<Dict>> = match args {
            [] => None,
            [source] => Some(Dict::class().as_value().call1(source, t)?.convert(t)?),
            _ => {
                return Err(type_error(format!(
                    "{} expected at most 1 argument, got {}",
                    this.class().name(),
                    args.len()
                )));
            }
        };
        if source.iter().flat_map(|source| source.items()).any(|(name, _)| !name.is_a::<Str>()) {
            return Err(type_error("keywords must be strings"));
        }
        assign_all(this, source.as_deref(), keywords, t)
    }

    fn __repr__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        text.push(&if this.is_exactly::<SimpleNamespace>() { "namespace".to_owned() } else { this.type_name() });
        text.push("(");
        let shown = this.unless_recursive(t, |t| {
            let mut separator = "";
            for (name, value) in this.dict_attribute(t)?.duplicate(t)?.items() {
                let Some(name) = name.downcast::<Str>().filter(|name| !name.is_empty()) else { continue };
                text.push(std::mem::replace(&mut separator, ", "));
                text.push(name);
                text.push("=");
                text.push(&value.repr(t)?);
            }
            Ok(())
        })?;
        text.push(if shown.is_some() { ")" } else { "...)" });
        Ok(text)
    }

    fn __reduce__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        Ok((this.class(), Tuple::empty(), this.dict_attribute(t)?).into())
    }

    /// A copy in which the given attributes have new values.
    fn __replace__(this: &Value, changes: Keywords<'_>, t: &mut Thread) -> PyResult<Value> {
        let copy = this.class().as_value().call0(t)?;
        if !copy.is_a::<SimpleNamespace>() {
            let (class, made) = (this.class().dotted_name(), copy.class().dotted_name());
            return Err(type_error(format!(
                "expect types.SimpleNamespace type, but {class}() returned '{made}' object"
            )));
        }
        assign_all(&copy, Some(&*this.dict_attribute(t)?), changes, t)?;
        Ok(copy)
    }

    #[field]
    fn __dict__(this: &Value, t: &mut Thread) -> PyResult<Ref<Dict>> {
        this.dict_attribute(t)
    }
}
