//! The built-in functions that look into namespaces, and the one behind the `class` statement.

use pyweft_objects::Cell;
use pyweft_objects::builtins::most_derived_metaclass;
use pyweft_objects::prelude::*;
use pyweft_vm::Function;
use pyweft_vm::frame::current_locals;

pub struct Namespaces;

/// The bases with each `__mro_entries__` applied, or `None` if there is none to apply.
fn resolve_bases(bases: &Ref<Tuple>, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
    let (mut resolved, mut is_changed) = (Vec::new(), false);
    for base in bases.items() {
        let entries =
            if base.downcast::<Type>().is_some() { None } else { base.find_attr(name!("__mro_entries__"), t)? };
        let Some(entries) = entries else {
            resolved.push(base.clone());
            continue;
        };
        let entries = entries.call1(bases.as_value(), t)?.into_ref::<Tuple>();
        resolved.extend_from_slice(entries.map_err(|_| type_error("__mro_entries__ must return a tuple"))?.items());
        is_changed = true;
    }
    is_changed.then(|| Tuple::new(resolved)).transpose()
}

fn prepare(metaclass: &Value, name: &Value, bases: &Ref<Tuple>, keywords: &Dict, t: &mut Thread) -> PyResult<Value> {
    if metaclass.is(Type::class()) {
        return Ok(Dict::new().into());
    }
    let Some(prepare) = metaclass.find_attr(name!("__prepare__"), t)? else { return Ok(Dict::new().into()) };
    let namespace = prepare.call_unpacked(&[name.clone(), bases.into()], Some(keywords), t)?;
    if !namespace.has_special(name!("__getitem__"), t) {
        let metaclass = metaclass.downcast::<Type>().map_or("<metaclass>".to_owned(), |class| class.full_name());
        return Err(type_error(format!(
            "{metaclass}.__prepare__() must return a mapping, not {}",
            namespace.type_name()
        )));
    }
    Ok(namespace)
}

fn check_class_cell(cell: &Cell, name: &Value, class: &Value, t: &mut Thread) -> PyResult<()> {
    match cell.contents.get() {
        Some(held) if held.is(class) => Ok(()),
        Some(held) => {
            let (held, name, class) = (held.repr(t)?, name.repr(t)?, class.repr(t)?);
            Err(type_error(format!("__class__ set to {held} defining {name} as {class}")))
        }
        None => {
            let (name, class) = (name.repr(t)?, class.repr(t)?);
            Err(runtime_error(format!(
                "__class__ not set defining {name} as {class}. Was __classcell__ propagated to type.__new__?"
            )))
        }
    }
}

#[functions("builtins")]
impl Namespaces {
    /// What a `class` statement calls, with its body as a function, its name, its bases and its keywords.
    fn __build_class__(args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let [body, name, written @ ..] = args.positional() else {
            return Err(type_error("__build_class__: not enough arguments"));
        };
        let body = body.downcast::<Function>().ok_or_else(|| type_error("__build_class__: func must be a function"))?;
        name.downcast::<Str>().ok_or_else(|| type_error("__build_class__: name is not a string"))?;
        let written = Tuple::from_slice(written)?;
        let bases = resolve_bases(&written, t)?.unwrap_or_else(|| written.clone());
        let keywords = args.keywords().to_dict(t)?;
        let implied = || bases.items().first().map_or_else(|| Type::class().clone(), Value::class).into();
        let metaclass = keywords.remove(name!("metaclass").as_value(), t)?.unwrap_or_else(implied);
        let metaclass = match metaclass.downcast::<Type>() {
            Some(class) => most_derived_metaclass(class, bases.items())?.into(),
            None => metaclass,
        };
        let namespace = prepare(&metaclass, name, &bases, &keywords, t)?;
        let cell = Function::run_in(body, &namespace, t)?;
        if !bases.is(&written) {
            namespace.set_item(name!("__orig_bases__").as_value(), written.into(), t)?;
        }
        let class = metaclass.call_unpacked(&[name.clone(), bases.into(), namespace], Some(&keywords), t)?;
        if let Some(cell) = cell.downcast::<Cell>().filter(|_| class.downcast::<Type>().is_some()) {
            check_class_cell(cell, name, &class, t)?;
        }
        Ok(class)
    }

    /// The dictionary that holds the running code's global variables.
    fn globals(t: &mut Thread) -> PyResult<Ref<Dict>> {
        t.globals(0).ok_or_else(|| system_error("globals() was called from no Python code"))
    }

    /// The running code's local variables. In a function this is a copy.
    fn locals(t: &mut Thread) -> PyResult<Value> {
        current_locals(t)
    }

    /// vars(object) gives its `__dict__`, and vars() the local variables.
    fn vars(object: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        let Some(object) = object else { return current_locals(t) };
        object
            .find_attr(name!("__dict__"), t)?
            .ok_or_else(|| type_error("vars() argument must have __dict__ attribute"))
    }

    /// dir(object) gives the sorted names of its attributes, and dir() those of the local variables.
    fn dir(object: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        let names = match object {
            Some(object) => object.call_special(name!("__dir__"), &[], t)?,
            None => Some(current_locals(t)?.call_method(name!("keys"), &[], t)?),
        };
        let names = names.ok_or_else(|| type_error("object does not provide __dir__"))?;
        let names = List::new(names.to_vec(t)?)?.into_value();
        names.call_method(name!("sort"), &[], t).map(|_| names)
    }
}
