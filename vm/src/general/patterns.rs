//! The steps of `match` that are not plain instructions.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::Set;
use pyweft_objects::class::flags;
use pyweft_objects::prelude::*;

pub(super) fn has_kind(subject: &Value, kind: u32) -> Value {
    (subject.class().pattern_kind.load(Relaxed) & kind != 0).into()
}

/// The values under `keys`, or `None` if one is missing.
pub(super) fn values_of(subject: &Value, keys: &[Value], t: &mut Thread) -> PyResult<Value> {
    let (seen, absent, mut values) = (Set::new(), Value::new(Object), Vec::new());
    for key in keys {
        if seen.as_value().contains(key, t)? {
            return Err(value_error(format!("mapping pattern checks duplicate key ({})", key.repr(t)?)));
        }
        seen.add(key.clone(), t)?;
        match subject.call_method(name!("get"), &[key.clone(), absent.clone()], t)? {
            value if value.is(&absent) => return Ok(Value::NONE),
            value => values.push(value),
        }
    }
    Ok(Tuple::new(values)?.into())
}

pub(super) fn rest_of(subject: &Value, keys: &[Value], t: &mut Thread) -> PyResult<Value> {
    let rest = Dict::new();
    rest.merge(subject, t)?;
    keys.iter().try_for_each(|key| rest.as_value().delete_item(key, t))?;
    Ok(rest.into())
}

/// The attributes that a class pattern's sub-patterns match against, or `None` if the subject does not fit.
pub(super) fn attributes_of(
    subject: &Value,
    class: &Value,
    positional: usize,
    keywords: &[Value],
    t: &mut Thread,
) -> PyResult<Value> {
    let class = class.downcast::<Type>().ok_or_else(|| type_error("called match pattern must be a class"))?;
    if !subject.is_instance(class.as_value(), t)? {
        return Ok(Value::NONE);
    }
    let declared = if positional == 0 { None } else { class.as_value().find_attr(name!("__match_args__"), t)? };
    let matches_itself = positional > 0 && declared.is_none() && class.has_flag(flags::MATCH_SELF);
    let declared = match &declared {
        None => &[],
        Some(declared) => match declared.exact::<Tuple>() {
            Some(names) => names.items(),
            None => {
                return Err(type_error(format!(
                    "{}.__match_args__ must be a tuple (got {})",
                    class.full_name(),
                    declared.type_name()
                )));
            }
        },
    };
    let allowed = declared.len() + usize::from(matches_itself);
    if positional > allowed {
        let plural = if allowed == 1 { "" } else { "s" };
        return Err(type_error(format!(
            "{}() accepts {allowed} positional sub-pattern{plural} ({positional} given)",
            class.full_name()
        )));
    }
    let (mut values, mut seen) = (Vec::from_iter(matches_itself.then(|| subject.clone())), Vec::new());
    for name in declared.iter().take(positional).chain(keywords) {
        let text = name
            .exact::<Str>()
            .ok_or_else(|| type_error(format!("__match_args__ elements must be strings (got {})", name.type_name())))?;
        if seen.contains(&text.as_bytes()) {
            return Err(type_error(format!(
                "{}() got multiple sub-patterns for attribute {}",
                class.full_name(),
                name.repr(t)?
            )));
        }
        seen.push(text.as_bytes());
        let Some(value) = subject.find_attr(text, t)? else { return Ok(Value::NONE) };
        values.push(value);
    }
    Ok(Tuple::new(values)?.into())
}
