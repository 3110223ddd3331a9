//! The import statements.

use pyweft_objects::exceptions::{ImportError, KeyError, import_error};
use pyweft_objects::prelude::*;

use super::names;
use crate::frame::Frame;

#[inline(never)]
pub(super) fn module(frame: &Frame, name: &Ref<Str>, from_list: &Value, level: u16, t: &mut Thread) -> PyResult<Value> {
    let function = frame.function();
    let import = names::find(&function.builtins, name!("__import__"), t)?
        .ok_or_else(|| Raised::new::<ImportError>("__import__ not found"))?;
    import.call(
        &[name.into(), function.globals.to_value(), frame.namespace.get().into(), from_list.clone(), level.into()],
        t,
    )
}

#[inline(never)]
pub(super) fn attribute(module: &Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    if let Some(found) = module.find_attr(name, t)? {
        return Ok(found);
    }
    let module_name = module.find_attr(name!("__name__"), t)?.filter(Value::is_a::<Str>);
    if let Some(package) = module_name.as_ref().and_then(Value::downcast::<Str>) {
        // During a circular import, a submodule is loaded before its package has the attribute.
        let full_name = Str::concatenate(&[package.as_bytes(), b".", name.as_bytes()])?;
        if let Some(found) = t.import_from("sys", "modules")?.get_item(full_name.as_value(), t).catch::<KeyError>()? {
            return Ok(found);
        }
    }
    let spec = module.find_attr(name!("__spec__"), t)?.unwrap_or(Value::NONE);
    let path = module
        .downcast::<Module>()
        .and_then(|module| module.dict.get_name(name!("__file__")))
        .filter(Value::is_a::<Str>);
    let shown = module_name.clone().unwrap_or_else(|| "<unknown module name>".into()).repr(t)?;
    let location = path.as_ref().and_then(Value::downcast::<Str>).map(|path| format!(" ({path})"));
    let (is_initializing, origin) = (Module::is_initializing(&spec, t)?, Module::file_of_spec(&spec, t)?);
    let advice = match module_name.as_ref().and_then(Value::downcast::<Str>) {
        Some(module) => Module::shadowing_advice(module, origin.as_ref(), is_initializing, t)?,
        None => None,
    };
    let message = if let Some(advice) = advice {
        format!("cannot import name '{name}' from {shown} ({advice})")
    } else if is_initializing {
        let location = location.unwrap_or_default();
        format!(
            "cannot import name '{name}' from partially initialized module {shown} (most likely due to a circular import){location}"
        )
    } else {
        format!("cannot import name '{name}' from {shown}{}", location.as_deref().unwrap_or(" (unknown location)"))
    };
    Err(import_error::<ImportError>(message, module_name.into(), path.into(), name.into()))
}

pub(super) fn star(module: &Value, namespace: &Value, t: &mut Thread) -> PyResult<()> {
    let (names, is_listed) = match module.find_attr(name!("__all__"), t)? {
        Some(names) => (names, true),
        None => {
            let refusal = || Raised::new::<ImportError>("from-import-* object has no __dict__ and no __all__");
            (module.find_attr(name!("__dict__"), t)?.ok_or_else(refusal)?, false)
        }
    };
    for name in names.to_vec(t)? {
        let Some(text) = name.downcast::<Str>() else {
            let (what, place) = if is_listed { ("Item", "__all__") } else { ("Key", "__dict__") };
            let module = module.get_attr(name!("__name__"), t)?.str(t)?;
            return Err(type_error(format!("{what} in {module}.{place} must be str, not {}", name.type_name())));
        };
        if is_listed || !text.as_bytes().starts_with(b"_") {
            namespace.set_item(&name, module.get_attr(text, t)?, t)?;
        }
    }
    Ok(())
}
