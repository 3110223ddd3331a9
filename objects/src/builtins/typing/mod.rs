//! The objects that type hints are made of. The `typing` module supplies the rarer behaviour.

mod alias;
mod generic_alias;
mod parameters;
mod substitution;
mod union;

pub use alias::TypeAliasType;
pub use generic_alias::GenericAlias;
pub use parameters::{
    Generic, NoDefaultType, ParamSpec, ParamSpecArgs, ParamSpecKwargs, TypeVar, TypeVarTuple, set_default,
};
pub use union::Union;

use crate::NoneType;
use crate::prelude::*;

/// The format in which an annotation is its value.
const VALUE_FORMAT: i64 = 1;
/// The format in which an annotation is source text.
const STRING_FORMAT: i64 = 4;

fn call_typing(function: &'static str, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    t.import_from("typing", function)?.call(args, t)
}

/// `hint` in its usual form, or a `TypeError` that starts with `message`.
fn checked_hint(hint: &Value, message: &str, t: &mut Thread) -> PyResult<Value> {
    if hint.is_none() {
        return Ok(NoneType::class().into());
    }
    call_typing("_type_check", &[hint.clone(), message.into()], t)
}

/// The items of a subscript.
fn as_arguments(subscript: &Value) -> Ref<Tuple> {
    subscript.downcast::<Tuple>().cloned().unwrap_or_else(|| Tuple::of([subscript.clone()]))
}

/// The `__name__` of the module whose code is running.
fn calling_module(t: &mut Thread) -> Value {
    t.globals(0).and_then(|globals| globals.get_name(name!("__name__"))).into()
}

/// Writes a hint as a program would.
fn write_hint(hint: &Value, text: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
    if hint.is(&Value::ELLIPSIS) || hint.is(NoneType::class()) {
        text.push(if hint.is(&Value::ELLIPSIS) { "..." } else { "None" });
        return Ok(());
    }
    let is_alias = hint.find_attr(name!("__origin__"), t)?.is_some() && hint.find_attr(name!("__args__"), t)?.is_some();
    if !is_alias
        && let Some(name) = hint.find_attr(name!("__qualname__"), t)?
        && let Some(module) = hint.find_attr(name!("__module__"), t)?.and_then(Value::unless_none)
    {
        let module = module.str(t)?;
        if module.as_bytes() != b"builtins" {
            text.push(&module);
            text.push(".");
        }
        text.push(&name.str(t)?);
    } else {
        text.push(&hint.repr(t)?);
    }
    Ok(())
}

fn write_each(
    hints: &[Value],
    separator: &str,
    text: &mut TextBuf,
    t: &mut Thread,
    write: fn(&Value, &mut TextBuf, &mut Thread) -> PyResult<()>,
) -> PyResult<()> {
    for (index, hint) in hints.iter().enumerate() {
        t.poll()?;
        text.push(if index == 0 { "" } else { separator });
        write(hint, text, t)?;
    }
    Ok(())
}

/// Part of a hint that is either given outright or computed when it is first needed.
#[derive(Trace, Default)]
struct Lazy {
    value: Slot,
    evaluate: Slot,
}

impl Lazy {
    fn given(value: Option<Value>) -> Lazy {
        Lazy { value: value.into(), evaluate: Slot::empty() }
    }

    fn computed_by(function: Option<Value>) -> Lazy {
        Lazy { value: Slot::empty(), evaluate: function.into() }
    }

    fn get(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        match (self.value.get(), self.evaluate.get()) {
            (None, Some(evaluate)) => Ok(Some(self.value.get_or_insert(evaluate.call1(&VALUE_FORMAT.into(), t)?, t))),
            (value, _) => Ok(value),
        }
    }

    /// A function from a format to the value.
    fn evaluator(&self) -> Option<Value> {
        self.evaluate.get().or_else(|| self.value.get().map(|value| Value::new(ConstantEvaluator { value })))
    }
}

#[derive(Trace)]
#[class(name = "_ConstEvaluator", module = "_typing", methods)]
struct ConstantEvaluator {
    value: Value,
}

#[methods]
impl ConstantEvaluator {
    fn __call__(&self, format: i64, t: &mut Thread) -> PyResult<Value> {
        if format != STRING_FORMAT {
            return Ok(self.value.clone());
        }
        let mut text = TextBuf::new();
        match self.value.downcast::<Tuple>() {
            Some(hints) => {
                text.push("(");
                write_each(hints.items(), ", ", &mut text, t, write_hint)?;
                text.push(")");
            }
            None => write_hint(&self.value, &mut text, t)?,
        }
        Ok(text.finish()?.into())
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        Ok(format!("<constevaluator {}>", self.value.repr(t)?))
    }
}
