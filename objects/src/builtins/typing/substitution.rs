//! Finding the type parameters in a hint's arguments, and replacing them.

use super::{TypeVarTuple, as_arguments};
use crate::prelude::*;

fn nested_items(hint: &Value, t: &mut Thread) -> PyResult<Option<Vec<Value>>> {
    (hint.is_a::<Tuple>() || hint.is_a::<List>()).then(|| hint.to_vec(t)).transpose()
}

fn own_parameters(hint: &Value, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
    Ok(hint.find_attr(name!("__parameters__"), t)?.and_then(|parameters| parameters.into_ref().ok()))
}

fn gather(args: &[Value], found: &mut Vec<Value>, t: &mut Thread) -> PyResult<()> {
    t.check_stack(" in __parameter__ calculation")?;
    let add = |found: &mut Vec<Value>, parameter: &Value| {
        if found.iter().any(|known| known.is(parameter)) { Ok(()) } else { memory::push(found, parameter.clone()) }
    };
    for hint in args.iter().filter(|hint| !hint.is_a::<Type>()) {
        t.poll()?;
        if hint.find_attr(name!("__typing_subst__"), t)?.is_some() {
            add(found, hint)?;
        } else if let Some(parameters) = own_parameters(hint, t)? {
            parameters.items().iter().try_for_each(|parameter| add(found, parameter))?;
        } else if let Some(items) = nested_items(hint, t)? {
            gather(&items, found, t)?;
        }
    }
    Ok(())
}

/// The distinct type parameters in `args`, which are kept in `cache`.
pub fn parameters_of(args: &Tuple, cache: &Slot, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    if let Some(known) = cache.get_as() {
        return Ok(known);
    }
    let mut found = Vec::new();
    gather(args.items(), &mut found, t)?;
    cache.get_or_insert(Tuple::new(found)?, t).convert(t)
}

/// The subscript's items, with each `*tuple[A, B]` spread out.
fn spread(subscript: &Value, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    let mut spread = Vec::new();
    for item in as_arguments(subscript).items() {
        let inner =
            if item.is_a::<Type>() { None } else { item.find_attr(name!("__typing_unpacked_tuple_args__"), t)? };
        match inner.as_ref().and_then(|inner| inner.downcast::<Tuple>()).map(|inner| inner.items()) {
            Some(inner) if inner.last().is_none_or(|last| !last.is(&Value::ELLIPSIS)) => {
                spread.extend_from_slice(inner)
            }
            _ => spread.push(item.clone()),
        }
    }
    Tuple::new(spread)
}

/// Each parameter and what replaces it.
struct Replacements<'a> {
    parameters: &'a [Value],
    values: &'a [Value],
}

impl Replacements<'_> {
    fn of(&self, parameter: &Value) -> Option<&Value> {
        self.values.get(self.parameters.iter().position(|known| known.is(parameter))?)
    }

    /// A hint that has parameters of its own, subscripted with their replacements.
    fn inside(&self, hint: &Value, t: &mut Thread) -> PyResult<Value> {
        let Some(parameters) = own_parameters(hint, t)?.filter(|parameters| !parameters.items().is_empty()) else {
            return Ok(hint.clone());
        };
        let mut args = Vec::new();
        for parameter in parameters.items() {
            let value = self.of(parameter).unwrap_or(parameter);
            match value.downcast::<Tuple>().filter(|_| parameter.is_a::<TypeVarTuple>()) {
                Some(several) => args.extend_from_slice(several.items()),
                None => args.push(value.clone()),
            }
        }
        hint.get_item(Tuple::new(args)?.as_value(), t)
    }

    fn apply(&self, args: &[Value], t: &mut Thread) -> PyResult<Vec<Value>> {
        t.check_stack(" while substituting type parameters")?;
        let mut replaced = Vec::new();
        for hint in args {
            t.poll()?;
            if hint.is_a::<Type>() {
                replaced.push(hint.clone());
                continue;
            }
            if let Some(items) = nested_items(hint, t)? {
                let items = self.apply(&items, t)?;
                replaced.push(if hint.is_a::<Tuple>() { Tuple::new(items)?.into() } else { List::new(items)?.into() });
                continue;
            }
            let mark = hint.find_attr(name!("__typing_is_unpacked_typevartuple__"), t)?;
            let is_unpacked = mark.map_or(Ok(false), |mark| mark.is_true(t))?;
            let result = match (hint.find_attr(name!("__typing_subst__"), t)?, self.of(hint)) {
                (Some(substitute), Some(value)) => substitute.call1(value, t)?,
                _ => self.inside(hint, t)?,
            };
            match result.downcast::<Tuple>() {
                _ if !is_unpacked => replaced.push(result),
                Some(several) => replaced.extend_from_slice(several.items()),
                None => {
                    let (class, given) = (hint.class().dotted_name(), result.class().dotted_name());
                    return Err(type_error(format!(
                        "expected __typing_subst__ of {class} objects to return a tuple, not {given}"
                    )));
                }
            }
        }
        Ok(replaced)
    }
}

/// The arguments of `hint[subscript]`.
pub fn substitute(
    hint: &Value,
    args: &Tuple,
    parameters: &Tuple,
    subscript: &Value,
    t: &mut Thread,
) -> PyResult<Ref<Tuple>> {
    let parameters = parameters.items();
    if parameters.is_empty() {
        return Err(type_error(format!("{} is not a generic class", hint.repr(t)?)));
    }
    let mut values = spread(subscript, t)?;
    for parameter in parameters {
        if let Some(prepare) = parameter.find_attr(name!("__typing_prepare_subst__"), t)?.and_then(Value::unless_none) {
            values = as_arguments(&prepare.call2(hint, values.as_value(), t)?);
        }
    }
    let (actual, expected) = (values.items().len(), parameters.len());
    if actual != expected {
        let (amount, hint) = (if actual > expected { "many" } else { "few" }, hint.repr(t)?);
        return Err(type_error(format!("Too {amount} arguments for {hint}; actual {actual}, expected {expected}")));
    }
    Tuple::new(Replacements { parameters, values: values.items() }.apply(args.items(), t)?)
}
