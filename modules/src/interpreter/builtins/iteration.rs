//! The built-in names that make iterators or consume them.

use pyweft_objects::builtins::{CallableIterator, Enumerate, Filter, Map, Reversed, Zip};
use pyweft_objects::exceptions::StopIteration;
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Enumerate>(t)?;
    module.add_class::<Filter>(t)?;
    module.add_class::<Map>(t)?;
    module.add_class::<Reversed>(t)?;
    module.add_class::<Zip>(t)?;
    module.add_functions(Iteration::functions(), t)
}

/// Whether some item's truth is `wanted`.
fn has_item_that_is(wanted: bool, iterable: &Value, t: &mut Thread) -> PyResult<bool> {
    let mut items = iterable.iterate(t)?;
    while let Some(item) = items.next(t)? {
        if item.is_true(t)? == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first item that no other `beats`.
#[inline]
fn extreme(
    beats: Comparison,
    args: &[Value],
    key: Option<&Value>,
    default: Option<Value>,
    t: &mut Thread,
) -> PyResult<Value> {
    let function = if beats == Comparison::Less { "min" } else { "max" };
    let mut best: Option<(Value, Value)> = None;
    let mut consider = |item: Value, t: &mut Thread| {
        let rank = key.map_or_else(|| Ok(item.clone()), |key| key.call1(&item, t))?;
        if best.as_ref().map_or(Ok(true), |(best_rank, _)| rank.satisfies(beats, best_rank, t))? {
            best = Some((rank, item));
        }
        Ok(())
    };
    match args {
        [] => return Err(type_error(format!("{function} expected at least 1 argument, got 0"))),
        [iterable] => {
            let mut items = iterable.iterate(t)?;
            while let Some(item) = items.next(t)? {
                consider(item, t)?;
            }
        }
        _ if default.is_some() => {
            return Err(type_error(format!(
                "Cannot specify a default for {function}() with multiple positional arguments"
            )));
        }
        [first, second] if key.is_none() => {
            return Ok(if second.satisfies(beats, first, t)? { second } else { first }.clone());
        }
        _ => args.iter().try_for_each(|item| consider(item.clone(), t))?,
    }
    best.map(|(_, item)| item)
        .or(default)
        .ok_or_else(|| value_error(format!("{function}() iterable argument is empty")))
}

struct Iteration;

#[functions("builtins")]
impl Iteration {
    /// iter(iterable) gives an iterator over it.
    /// iter(callable, sentinel) gives one that calls `callable` until it returns `sentinel`.
    fn iter(object: &Value, sentinel: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        match sentinel {
            None => object.get_iter(t),
            Some(sentinel) if object.is_callable(t) => Ok(CallableIterator::new(object.clone(), sentinel).into()),
            Some(_) => Err(type_error("iter(v, w): v must be callable")),
        }
    }

    /// next(iterator, default) gives the next item. At the end it gives `default`, or raises StopIteration without one.
    fn next(iterator: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        match default {
            // The checker's saved schedules count this as a call of the method.
            None if t.is_stepping()
                && let Some(item) = iterator.call_special(name!("__next__"), &[], t)? =>
            {
                Ok(item)
            }
            None => iterator.next_item_or_stop(t)?.ok_or_else(Raised::bare::<StopIteration>),
            Some(default) => Ok(iterator.next_item(t)?.unwrap_or(default)),
        }
    }

    /// Whether every item is true.
    fn all(iterable: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(!has_item_that_is(false, iterable, t)?)
    }

    /// Whether some item is true.
    fn any(iterable: &Value, t: &mut Thread) -> PyResult<bool> {
        has_item_that_is(true, iterable, t)
    }

    /// min(iterable, *, default, key=None) gives the smallest item, or `default` if there is none.
    /// min(first, second, *others, key=None) gives the smallest argument.
    fn min(#[rest] args: &[Value], key: Nullable<&Value>, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        extreme(Comparison::Less, args, key.0, default, t)
    }

    /// max(iterable, *, default, key=None) gives the largest item, or `default` if there is none.
    /// max(first, second, *others, key=None) gives the largest argument.
    fn max(#[rest] args: &[Value], key: Nullable<&Value>, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        extreme(Comparison::Greater, args, key.0, default, t)
    }

    /// A new list of the items in ascending order, or in that of their `key`s.
    #[short_errors]
    fn sorted(
        iterable: &Value,
        #[keyword_only] key: Nullable<&Value>,
        #[default(false)] reverse: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<List>> {
        List::sorted(iterable, key.0, reverse, t)
    }
}
