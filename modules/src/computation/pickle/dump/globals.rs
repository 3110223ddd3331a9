//! Saving a class or a function as the name that it can be imported by.

use pyweft_objects::prelude::*;
use pyweft_objects::text;

use super::super::names::{self, Registry};
use super::{Writer, op, pickling_error};

#[cold]
fn cannot_pickle(object: &Value, reason: &str, t: &mut Thread) -> Raised {
    object.repr(t).map_or_else(|raised| raised, |shown| pickling_error(format!("Can't pickle {shown}: {reason}")))
}

fn qualified_name(object: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
    // CPython makes a new string for a native class's name, so its pickles never refer back to one.
    if let Some(class) = object.exact::<Type>().and_then(|class| class.as_native_class()) {
        return Str::new(class.name);
    }
    let name = match object.find_attr(name!("__qualname__"), t)? {
        Some(name) => name,
        None => object.get_attr(name!("__name__"), t)?,
    };
    name.into_ref().map_err(|name| type_error(format!("must be str, not {}", name.type_name())))
}

/// The name of a loaded module that has `object`, for one that does not know its own.
fn search_modules(object: &Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    let modules = t.import_from("sys", "modules")?;
    for key in modules.to_vec(t)? {
        t.poll()?;
        if key.downcast::<Str>().is_some_and(|key| matches!(key.as_bytes(), b"__main__" | b"__mp_main__")) {
            continue;
        }
        if let Some(module) = modules.get_item(&key, t).catch::<exceptions::KeyError>()?.and_then(Value::unless_none)
            && names::resolve(&module, name, t).catch::<exceptions::AttributeError>()?.is_some_and(|it| it.is(object))
        {
            return Ok(key);
        }
    }
    Ok(name!("__main__").into())
}

/// The name of the module in which `name` leads to `object`.
fn module_of(object: &Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
    if names::parts(name).any(|part| part == b"<locals>") {
        return Err(pickling_error(format!("Can't pickle local object {}", object.repr(t)?)));
    }
    let module = match object.find_attr(name!("__module__"), t)?.and_then(Value::unless_none) {
        Some(module) => module,
        None => search_modules(object, name, t)?,
    };
    let module = module.into_ref::<Str>().map_err(|_| type_error("module name must be a string"))?;
    let root = match names::import(module.as_value(), t) {
        Err(failure) if failure.is::<exceptions::ImportError>() || failure.is::<exceptions::ValueError>() => {
            let reason = format!("{}", failure.as_value().str(t)?);
            return Err(cannot_pickle(object, &reason, t).after(failure, t));
        }
        outcome => outcome?,
    };
    match names::resolve(&root, name, t) {
        Ok(found) if found.is(object) => Ok(module),
        Ok(_) => Err(cannot_pickle(object, &format!("it's not the same object as {module}.{name}"), t)),
        Err(missing) if missing.is::<exceptions::AttributeError>() => {
            Err(cannot_pickle(object, &format!("it's not found as {module}.{name}"), t).after(missing, t))
        }
        Err(raised) => Err(raised),
    }
}

impl Writer<'_> {
    pub(super) fn save_global(&mut self, object: &Value, name: Option<&Ref<Str>>, t: &mut Thread) -> PyResult<()> {
        let name = name.cloned().map_or_else(|| qualified_name(object, t), Ok)?;
        let module = module_of(object, &name, t)?;
        let codes = Registry::ExtensionCodes.table(t);
        if self.options.protocol >= 2
            && !codes.is_empty()
            && let Some(code) = codes.get(&(&module, &name).into(), t)?
        {
            return self.write_extension(code.convert(t)?);
        }
        if self.options.protocol >= 4 {
            self.save(module.as_value(), t)?;
            self.save(name.as_value(), t)?;
            self.out.opcode(op::STACK_GLOBAL)?;
        } else if names::is_dotted(&name) {
            self.save_nested_name(&module, &name, t)?;
        } else {
            self.write_global(module, name, t)?;
        }
        self.memoize(object, t)
    }

    fn write_extension(&mut self, code: i64) -> PyResult<()> {
        match code {
            1..=0xff => self.out.instruction(op::EXT1, [code as u8]),
            0x100..=0xffff => self.out.instruction(op::EXT2, (code as u16).to_le_bytes()),
            0x1_0000..=0x7fff_ffff => self.out.instruction(op::EXT4, (code as i32).to_le_bytes()),
            _ => Err(runtime_error(format!("extension code {code} is out of range"))),
        }
    }

    /// Before protocol 4 a name cannot have dots, so each one becomes a call of `getattr`.
    fn save_nested_name(&mut self, module: &Ref<Str>, name: &Str, t: &mut Thread) -> PyResult<()> {
        let parts = memory::try_collect(names::parts(name).map(|part| Str::new(Text::from_encoded(part))))?;
        let (getattr, has_marks) = (t.import_from("builtins", "getattr")?, self.options.protocol < 2);
        for _ in &parts[1..] {
            self.save(&getattr, t)?;
            if has_marks {
                self.out.opcode(op::MARK)?;
            }
        }
        self.write_global(module.clone(), parts[0].clone(), t)?;
        for attribute in &parts[1..] {
            self.save(attribute.as_value(), t)?;
            self.out.raw(&[if has_marks { op::TUPLE } else { op::TUPLE2 }, op::REDUCE])?;
        }
        Ok(())
    }

    fn write_global(&mut self, mut module: Ref<Str>, mut name: Ref<Str>, t: &mut Thread) -> PyResult<()> {
        if self.options.fix_imports {
            (module, name) =
                names::translate([Registry::NamesToPython2, Registry::ModulesToPython2], &module, &name, t)?;
        }
        let protocol = self.options.protocol;
        self.out.opcode(op::GLOBAL)?;
        for (kind, identifier) in [("module", module), ("global", name)] {
            match text::encode(&identifier, if protocol == 3 { "utf-8" } else { "ascii" }, "strict", t) {
                Err(failure) if failure.is::<exceptions::UnicodeEncodeError>() => {
                    let shown = identifier.as_value().repr(t)?;
                    let message = format!("can't pickle {kind} identifier {shown} using pickle protocol {protocol}");
                    return Err(pickling_error(message).after(failure, t));
                }
                encoded => self.out.raw(encoded?.as_bytes())?,
            }
            self.out.raw(b"\n")?;
        }
        Ok(())
    }
}
