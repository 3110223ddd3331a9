//! Finding classes and functions by name, and the tables of `copyreg` and `_compat_pickle` that bear on it.

use pyweft_objects::prelude::*;

use crate::support::{audit, is_audited};

#[derive(Clone, Copy)]
pub enum Registry {
    /// A class to its reduction function.
    Reducers,
    /// A module and a name to an extension code.
    ExtensionCodes,
    /// An extension code to a module and a name.
    ExtensionNames,
    /// An extension code to its object.
    ExtensionCache,
    NamesFromPython2,
    ModulesFromPython2,
    NamesToPython2,
    ModulesToPython2,
}

/// Where each [`Registry`] comes from, in the same order.
const SOURCES: [(&str, &str); 8] = [
    ("copyreg", "dispatch_table"),
    ("copyreg", "_extension_registry"),
    ("copyreg", "_inverted_registry"),
    ("copyreg", "_extension_cache"),
    ("_compat_pickle", "NAME_MAPPING"),
    ("_compat_pickle", "IMPORT_MAPPING"),
    ("_compat_pickle", "REVERSE_NAME_MAPPING"),
    ("_compat_pickle", "REVERSE_IMPORT_MAPPING"),
];

#[derive(Trace, Default)]
pub struct Registries([Slot; SOURCES.len()]);

impl Registries {
    pub fn load(t: &mut Thread) -> PyResult<()> {
        for (index, (module, name)) in SOURCES.into_iter().enumerate() {
            let table = t.import_from(module, name)?.into_exact::<Dict>().map_err(|other| {
                runtime_error(format!("{module}.{name} should be a dict, not {}", other.type_name()))
            })?;
            t.state::<Registries>().0[index].set(table, t);
        }
        Ok(())
    }
}

impl Registry {
    pub fn table(self, t: &Thread) -> Ref<Dict> {
        t.state::<Registries>().0[self as usize].get_as().unwrap_or_else(Dict::new)
    }

    pub fn get(self, key: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        self.table(t).get(key, t)
    }
}

/// The two strings of a tuple such as `("builtins", "range")`.
pub fn as_name_pair(pair: &Value) -> Option<(Ref<Str>, Ref<Str>)> {
    let [module, name] = pair.downcast::<Tuple>()?.items() else { return None };
    Some((module.downcast::<Str>()?.clone(), name.downcast::<Str>()?.clone()))
}

/// Translates a module and a name between Python 2 and Python 3, with the two tables for one direction.
pub fn translate(
    [names, modules]: [Registry; 2],
    module: &Ref<Str>,
    name: &Ref<Str>,
    t: &mut Thread,
) -> PyResult<(Ref<Str>, Ref<Str>)> {
    if let Some(pair) = names.get(&(module, name).into(), t)? {
        return as_name_pair(&pair).ok_or_else(|| runtime_error("_compat_pickle's names should be pairs of str"));
    }
    let module = modules.get(module.as_value(), t)?.map_or_else(|| Ok(module.clone()), Value::into_ref);
    Ok((module.map_err(|_| runtime_error("_compat_pickle's modules should be strings"))?, name.clone()))
}

pub fn import(module: &Value, t: &mut Thread) -> PyResult<Value> {
    match module.downcast::<Str>().and_then(|name| name.as_text().to_str()) {
        Some(name) if !name.is_empty() => t.import(name),
        // `__import__` has the right errors for the other names, and accepts surrogates.
        _ => {
            t.import_from("builtins", "__import__")?.call1(module, t)?;
            t.import_from("sys", "modules")?.get_item(module, t)
        }
    }
}

/// The parts of a dotted name, as bytes.
pub fn parts(path: &Str) -> impl Iterator<Item = &[u8]> {
    path.as_bytes().split(|byte| *byte == b'.')
}

pub fn is_dotted(path: &Str) -> bool {
    path.as_bytes().contains(&b'.')
}

/// Follows a dotted name from `root`.
pub fn resolve(root: &Value, path: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    if !is_dotted(path) {
        return root.get_attr(path, t);
    }
    parts(path).try_fold(root.clone(), |parent, part| {
        t.poll()?;
        parent.get_attr(&Str::new(Text::from_encoded(part))?, t)
    })
}

/// What `Unpickler.find_class` does unless it is overridden.
pub fn find_class(module: &Value, name: &Value, protocol: u8, fix_imports: bool, t: &mut Thread) -> PyResult<Value> {
    if is_audited(t) {
        audit("pickle.find_class", &[module.clone(), name.clone()], t)?;
    }
    let Some(module_name) = module.downcast::<Str>() else { return Err(type_error("module name must be a string")) };
    let name = name.as_attribute_name()?;
    if protocol < 3 && fix_imports {
        let tables = [Registry::NamesFromPython2, Registry::ModulesFromPython2];
        let (module, name) = translate(tables, module_name, name, t)?;
        return import(module.as_value(), t)?.get_attr(&name, t);
    }
    let root = import(module, t)?;
    if protocol < 4 || !is_dotted(name) {
        return root.get_attr(name, t);
    }
    match resolve(&root, name, t) {
        Err(missing) if missing.is::<exceptions::AttributeError>() => {
            let (name, module) = (name.as_value().repr(t)?, module.repr(t)?);
            Err(attribute_error(format!("Can't resolve path {name} on module {module}")).after(missing, t))
        }
        outcome => outcome,
    }
}
