//! Sets `importlib` up, at the first import. It is most of the cost of starting, and some programs never need it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use pyweft_objects::prelude::*;
use pyweft_runtime::{Lock, Mask};

use super::{Imports, imp, import_module, library, register_empty};
use crate::interpreter::sys;

const HELPER: &str = "_pyweft_start";

#[derive(Trace, Default)]
struct Setup {
    /// `importlib._bootstrap`. Until it is ready, only the lock's holder uses it.
    importlib: Slot,
    is_ready: AtomicBool,
    #[trace(skip, reset)]
    lock: Arc<Lock>,
    /// Functions of the helper module, and their arguments.
    deferred: Locked<Vec<(Name, Vec<Value>)>>,
}

/// `importlib._bootstrap`.
pub fn importlib(t: &mut Thread) -> PyResult<Value> {
    let setup = t.state::<Setup>();
    if !setup.is_ready.load(Acquire) && setup.lock.holder() != Some(t.attachment.state().id()) {
        t.masked(Mask::Release, |t| {
            t.acquire(&setup.lock, None)?;
            let installed = if setup.is_ready.load(Acquire) { Ok(()) } else { install(&setup, t) };
            setup.is_ready.store(installed.is_ok(), Release);
            setup.lock.release();
            installed
        })?;
    }
    setup.importlib.get().ok_or_else(|| Raised::new::<exceptions::ImportError>("importing is not set up"))
}

/// It starts afresh each time, since an earlier attempt may have run out of stack or memory.
fn install(setup: &Setup, t: &mut Thread) -> PyResult<()> {
    for name in ["_frozen_importlib_external", HELPER] {
        t.state::<Imports>().modules.remove(&name.into(), t)?;
    }
    sys::set(name!("meta_path"), List::empty(), t)?;
    sys::set(name!("path_hooks"), List::empty(), t)?;
    let (importlib, native) = (register_empty("_frozen_importlib", t)?, register_empty("_imp", t)?);
    imp::init(&native, t)?;
    importlib.add("__origname__", "importlib._bootstrap", t)?;
    crate::interpreter::lifecycle::execute(&library::frozen_code("_frozen_importlib", t)?, &importlib.dict, t)?;
    setup.importlib.set(&importlib, t);
    let system = import_module("sys", t)?;
    importlib.as_value().call_method(name!("_install"), &[system, native.into()], t)?;
    importlib.as_value().call_method(name!("_install_external_importers"), &[], t)?;
    import_module(HELPER, t)?;
    let deferred = std::mem::take(&mut *setup.deferred.lock(t));
    deferred.iter().try_for_each(|(function, args)| call_helper(function, args, t).map(drop))
}

/// Calls a function of the part of start-up that is written in Python.
pub fn call_helper(function: Name, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    importlib(t)?;
    import_module(HELPER, t)?.call_method(function, args, t)
}

/// As [`call_helper`], but not before something is imported. For the first thread, while it is alone.
pub fn call_helper_later(function: Name, args: Vec<Value>, t: &mut Thread) -> PyResult<()> {
    let setup = t.state::<Setup>();
    if setup.is_ready.load(Acquire) {
        return call_helper(function, &args, t).map(drop);
    }
    setup.deferred.lock(t).push((function, args));
    Ok(())
}
