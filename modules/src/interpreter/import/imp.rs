//! `_imp`: what `importlib` needs from the runtime.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_runtime::Lock;
use pyweft_vm::Code;

use super::library;
use crate::NATIVE_MODULES;

#[derive(Trace, Default)]
struct ImportLock {
    #[trace(skip, reset)]
    lock: Arc<Lock>,
    #[trace(reset)]
    depth: AtomicUsize,
}

/// `sys` and `builtins`, which are made only once.
#[derive(Trace, Default)]
pub struct CoreModules {
    pub sys: Slot,
    pub builtins: Slot,
}

fn core_module(name: &str, t: &Thread) -> Option<Value> {
    match name {
        "sys" => t.state::<CoreModules>().sys.get(),
        "builtins" => t.state::<CoreModules>().builtins.get(),
        _ => None,
    }
}

fn native_module(name: &str) -> Option<crate::Init> {
    NATIVE_MODULES.iter().find(|(known, _)| *known == name).map(|(_, init)| *init)
}

pub fn is_native(name: &str) -> bool {
    native_module(name).is_some()
}

fn embedded(name: Text<'_>) -> Option<&'static pyweft_library::Module> {
    pyweft_library::find(name.to_str()?)
}

/// Whether frozen modules are imported through `sys.path` like any others.
#[derive(Trace, Default)]
struct Thawed(AtomicBool);

fn frozen(name: Text<'_>, t: &Thread) -> Option<&'static pyweft_library::Module> {
    let name = name.to_str().filter(|name| name.starts_with("_frozen") || !t.state::<Thawed>().0.load(Relaxed))?;
    library::find_frozen(name)
}

struct Imp;

#[functions("_imp")]
impl Imp {
    /// Take the lock under which finders run. Its holder may take it again.
    fn acquire_lock(t: &mut Thread) -> PyResult<()> {
        let state = t.state::<ImportLock>();
        if state.lock.holder() != Some(t.attachment.state().id()) {
            t.acquire(&state.lock, None)?;
        }
        state.depth.fetch_add(1, Relaxed);
        Ok(())
    }

    fn release_lock(t: &mut Thread) -> PyResult<()> {
        let state = t.state::<ImportLock>();
        if state.lock.holder() != Some(t.attachment.state().id()) {
            return Err(runtime_error("not holding the import lock"));
        }
        if state.depth.fetch_sub(1, Relaxed) == 1 {
            state.lock.release();
        }
        Ok(())
    }

    fn lock_held(t: &mut Thread) -> bool {
        t.state::<ImportLock>().lock.is_locked()
    }

    /// 1 for a native module, -1 for one that cannot be made again, and otherwise 0.
    fn is_builtin(name: Text<'_>, t: &mut Thread) -> i32 {
        let name = name.to_str().unwrap_or_default();
        if core_module(name, t).is_some() { -1 } else { native_module(name).is_some().into() }
    }

    /// A native module, filled in, so that no other thread can see it empty.
    fn create_builtin(spec: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        let name = spec.get_attr(name!("name"), t)?;
        let name = name
            .downcast::<Str>()
            .ok_or_else(|| type_error(format!("name must be string, not {}", name.type_name())))?;
        if let Some(module) = core_module(name.to_str()?, t) {
            return Ok(Some(module));
        }
        let Some(init) = native_module(name.to_str()?) else { return Ok(None) };
        let module = Module::new(name.to_str()?, t)?;
        init(&module, t).map(|()| Some(module.into()))
    }

    /// `create_builtin` has left nothing to do.
    fn exec_builtin(_module: &Value) -> i32 {
        0
    }

    /// The endings of C extensions, which are found only to be refused.
    fn extension_suffixes() -> Vec<Value> {
        vec![".pyweft-314t.so".into(), ".abi3.so".into(), ".so".into()]
    }

    fn create_dynamic(spec: &Value, _file: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let (name, path) = (spec.get_attr(name!("name"), t)?, spec.get_attr(name!("origin"), t)?);
        let message = format!("{} is a C extension, and pyweft does not support those", path.str(t)?);
        Err(exceptions::import_error::<exceptions::ImportError>(message, name, path, Value::NONE))
    }

    /// A negative number turns frozen modules off, and any other turns them on again.
    fn _override_frozen_modules_for_tests(setting: i32, t: &mut Thread) {
        t.state::<Thawed>().0.store(setting < 0, Relaxed);
    }

    fn is_frozen(name: Text<'_>, t: &mut Thread) -> bool {
        frozen(name, t).is_some()
    }

    fn is_frozen_package(name: &str) -> PyResult<bool> {
        library::find_frozen(name).map(|module| module.is_package).ok_or_else(|| library::not_frozen(name))
    }

    /// For a frozen module: no data, whether it is a package, and its name in the library.
    fn find_frozen(name: Text<'_>, t: &mut Thread) -> Option<((), bool, &'static str)> {
        frozen(name, t).map(|module| ((), module.is_package, module.name))
    }

    fn get_frozen_object(name: &str, _data: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        library::frozen_code(name, t)
    }

    /// The names of the embedded library's modules.
    fn library_names() -> Vec<Value> {
        pyweft_library::modules().iter().map(|module| module.name.into()).collect()
    }

    /// The file of an embedded module, relative to the library's folder, or `None`.
    fn library_path(name: Text<'_>) -> Option<&'static str> {
        embedded(name).map(|module| module.path)
    }

    /// The source of an embedded module, or `None`.
    fn library_source(name: Text<'_>) -> Option<&'static str> {
        embedded(name).map(pyweft_library::Module::source)
    }

    /// The code of an embedded module, or `None`.
    fn library_code(name: Text<'_>, t: &mut Thread) -> PyResult<Option<Value>> {
        embedded(name).map(|module| library::code_of(module, t)).transpose()
    }

    /// What a cached file records of its source, when it is not checked by date.
    fn source_hash(#[named] key: i64, source: BytesLike, t: &mut Thread) -> PyResult<Vec<u8>> {
        let mut hasher = DefaultHasher::new();
        hasher.write_i64(key);
        source.with(t, |bytes| hasher.write(bytes))?;
        Ok(hasher.finish().to_le_bytes().to_vec())
    }

    /// Cached code, under the name that its source has now.
    fn with_file_name(code: &Code, path: Ref<Str>) -> Ref<Code> {
        Code::new(code.bytecode().clone(), path)
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Imp::functions(), t)?;
    module.add("pyc_magic_number_token", crate::interpreter::marshal::MAGIC_NUMBER, t)?;
    module.add("check_hash_based_pycs", "default", t)
}
