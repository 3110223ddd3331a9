//! Building containers and strings, and unpacking into variables and calls.

use pyweft_compiler::bytecode::{Conversion, Reg};
use pyweft_objects::builtins::Set;
use pyweft_objects::exceptions::{AttributeError, TypeError};
use pyweft_objects::prelude::*;
use smallvec::SmallVec;

use super::malformed;
use crate::call;
use crate::frame::Frame;
use crate::machine::Flow;

#[inline(never)]
pub(super) fn set(items: impl Iterator<Item = Value>, t: &mut Thread) -> PyResult<Value> {
    let set = Set::new();
    for item in items {
        set.add(item, t)?;
    }
    Ok(set.into())
}

#[inline(never)]
pub(super) fn dict(items: &[Value], t: &mut Thread) -> PyResult<Value> {
    let dict = Dict::with_capacity(items.len() / 2)?;
    for [key, value] in items.as_chunks().0 {
        dict.insert(key, value, t)?;
    }
    Ok(dict.into())
}

#[inline(never)]
pub(crate) fn string(parts: &[Value], t: &mut Thread) -> PyResult<Value> {
    Ok(t.in_steps(|_| Str::of_parts(parts))?.ok_or_else(malformed)?.into())
}

#[inline(never)]
pub(super) fn format(value: Value, conversion: Conversion, spec: &Value, t: &mut Thread) -> PyResult<Value> {
    let value = match conversion {
        Conversion::None => value,
        Conversion::Str => value.str(t)?.into(),
        Conversion::Repr => value.repr(t)?.into(),
        Conversion::Ascii => value.ascii(t)?.into(),
    };
    Ok(value.format(spec.downcast().unwrap_or(&Str::empty()), t)?.into())
}

#[inline(never)]
pub(super) fn extend_list(list: &List, iterable: &Value, t: &mut Thread) -> PyResult<()> {
    if iterable.exact::<Tuple>().is_none() && !iterable.is_iterable(t) {
        return Err(type_error(format!("Value after * must be an iterable, not {}", iterable.type_name())));
    }
    t.in_steps(|t| list.extend_from(iterable, t))
}

#[inline(never)]
pub(super) fn update_dict(dict: &Dict, mapping: &Value, t: &mut Thread) -> PyResult<()> {
    t.in_steps(|t| dict.merge(mapping, t))
        .catch::<AttributeError>()?
        .ok_or_else(|| type_error(format!("'{}' object is not a mapping", mapping.type_name())))
}

/// As in "module.function()".
#[cold]
fn describe_callee(callee: &Value, t: &mut Thread) -> PyResult<String> {
    let Some(name) = callee.find_attr(name!("__qualname__"), t)? else { return Ok(callee.str(t)?.to_string()) };
    let module = callee
        .find_attr(name!("__module__"), t)?
        .and_then(Value::unless_none)
        .map(|module| module.str(t))
        .transpose()?;
    let prefix = module.filter(|module| module.as_bytes() != b"builtins").map(|module| format!("{module}."));
    Ok(format!("{}{}()", prefix.unwrap_or_default(), name.str(t)?))
}

#[inline(never)]
pub(super) fn merge_keywords(keywords: &Dict, mapping: &Value, callee: &Value, t: &mut Thread) -> PyResult<()> {
    let add = |name: Value, value: Value, t: &mut Thread| match keywords.insert(&name, value, t)? {
        None if keywords.len() > 1000 => t.poll(),
        None => Ok(()),
        Some(_) => Err(type_error(format!(
            "{} got multiple values for keyword argument '{}'",
            describe_callee(callee, t)?,
            name.str(t)?
        ))),
    };
    if let Some(dict) = Dict::as_plain(mapping, t) {
        if keywords.try_fill_from(dict, t)? {
            return Ok(());
        }
        return Dict::steady(dict, t)?.items().try_for_each(|(name, value)| add(name, value, t));
    }
    let Some(keys) = mapping.find_attr(name!("keys"), t)? else {
        return Err(type_error(format!(
            "{} argument after ** must be a mapping, not {}",
            describe_callee(callee, t)?,
            mapping.type_name()
        )));
    };
    keys.call0(t)?.to_vec(t)?.into_iter().try_for_each(|name| add(name.clone(), mapping.get_item(&name, t)?, t))
}

#[inline(never)]
pub(super) fn copy_keywords(mapping: &Value, callee: &Value, t: &mut Thread) -> PyResult<Ref<Dict>> {
    let copy = Dict::new();
    merge_keywords(&copy, mapping, callee, t).map(|()| copy)
}

#[inline(never)]
pub(super) fn call_unpacked(frame: &Frame, to: Reg, base: Reg, has_keywords: bool, t: &mut Thread) -> PyResult<Flow> {
    let (callee, positional) = (frame.take(base)?, frame.take(base.plus(1))?);
    let is_plain = positional.exact::<Tuple>().is_some() || positional.exact::<List>().is_some();
    let keywords = match has_keywords.then(|| frame.take(base.plus(2))).transpose()?.map(Value::into_exact::<Dict>) {
        None => None,
        Some(Ok(dict)) if dict.is_empty() => None,
        // Nothing can change such a dict before it has been read.
        Some(Ok(dict)) if is_plain && !dict.is_shared() && !positional.is_shared() => Some(dict),
        Some(mapping) => Some(copy_keywords(&mapping.map_or_else(|other| other, Value::from), &callee, t)?),
    };
    if !is_plain && !positional.is_iterable(t) {
        return Err(type_error(format!(
            "{} argument after * must be an iterable, not {}",
            describe_callee(&callee, t)?,
            positional.type_name()
        )));
    }
    let call = |args: Args<'_>, t: &mut Thread| call::from_instruction(frame, &callee, args, (to, base), t);
    let positional = positional.into_exact().or_else(|other| other.to_tuple(t))?;
    let Some(keywords) = keywords else {
        return Ok(call(Args::positional_only(positional.items()), t)?.finish(frame, to));
    };
    let (mut values, mut names) = (SmallVec::<[Value; 12]>::new(), SmallVec::<[Value; 8]>::new());
    memory::check(size_of::<Value>() * (positional.items().len() + 2 * keywords.len()))?;
    values.reserve(positional.items().len() + keywords.len());
    names.reserve(keywords.len());
    positional.items().iter().for_each(|value| values.push(value.clone()));
    let mut cursor = 0;
    while let Some((name, value)) = keywords.next_item(&mut cursor) {
        name.downcast::<Str>().ok_or_else(|| type_error("keywords must be strings"))?;
        names.push(name);
        values.push(value);
    }
    Ok(call(Args::new(&values, &names), t)?.finish(frame, to))
}

/// Writes `before` items, and with a star, a list of the rest and `after` more.
#[inline(never)]
pub(super) fn unpack(
    frame: &Frame,
    first: Reg,
    before: u16,
    after: Option<u16>,
    source: &Value,
    t: &mut Thread,
) -> PyResult<()> {
    let (before, mut items) = (usize::from(before), SmallVec::<[Value; 8]>::new());
    if source.plain_len().is_none() && !source.is_iterable(t) {
        source.get_iter(t).catch::<TypeError>()?;
        return Err(type_error(format!("cannot unpack non-iterable {} object", source.type_name())));
    }
    // Unpacking a fixed number of items is no delivery point, so this loop does not poll.
    let iterator = source.exact::<List>().is_none().then(|| source.get_iter(t)).transpose()?;
    let next = |index: usize, t: &mut Thread| match &iterator {
        Some(iterator) => iterator.next_item(t),
        None => Ok(source.exact::<List>().and_then(|list| list.get(index))),
    };
    while items.len() < before + usize::from(after.is_none()) {
        let Some(item) = next(items.len(), t)? else { break };
        items.push(item);
    }
    let too_few = |expected: String, got: usize| {
        value_error(format!("not enough values to unpack (expected {expected}, got {got})"))
    };
    match after.map(usize::from) {
        None if items.len() < before => return Err(too_few(before.to_string(), items.len())),
        None if items.len() > before => {
            let got = source.plain_len().filter(|_| !source.is_a::<Str>() && !source.is_a::<Bytes>());
            let got = got.map(|len| format!(", got {len}"));
            return Err(value_error(format!(
                "too many values to unpack (expected {before}{})",
                got.unwrap_or_default()
            )));
        }
        None => {}
        Some(after) => {
            let mut rest = Vec::new();
            while items.len() == before
                && let Some(item) = next(before + rest.len(), t)?
            {
                t.poll()?;
                memory::push(&mut rest, item)?;
            }
            if items.len() < before || rest.len() < after {
                return Err(too_few(format!("at least {}", before + after), items.len() + rest.len()));
            }
            let last = rest.split_off(rest.len() - after);
            items.push(List::new(rest)?.into());
            items.extend(last);
        }
    }
    frame.registers()[first.index()..].iter().zip(items).for_each(|(register, item)| register.set(item));
    Ok(())
}
