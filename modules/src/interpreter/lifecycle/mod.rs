//! The start and the end of an interpreter.

mod site;
mod templates;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::WeakRef;
use pyweft_objects::builtins::{BytesWarnings, DigitLimit};
use pyweft_objects::collector::{self, Collection};
use pyweft_objects::exceptions::{display, warnings};
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::Registry;
use pyweft_objects::thread::{CallSite, Engine, Interpreter, World};
use pyweft_vm::{Builtins, Frame};

pub use self::templates::{freeze, start_copy};
use crate::interpreter::import::imp::CoreModules;
use crate::interpreter::import::{self, Imports};
use crate::os::descriptors::Descriptors;
use crate::support::Settings;
use crate::{interpreter::sys, os::io};

static ENGINE: Engine = Engine {
    import: import::import_module,
    warn: warnings::warn,
    report_unraisable: display::report_unraisable,
    globals: Frame::globals,
    call_site,
    frame_masking: |t, frames| Frame::masking(t, frames, import::module_at),
    super_arguments: Frame::super_arguments,
    refresh_hooks: pyweft_vm::observe::refresh,
};

fn call_site(depth: usize, t: &mut Thread) -> Option<CallSite> {
    let frame = Frame::top(t)?.stack().nth(depth)?;
    let (file_name, globals) = (frame.code().filename.clone(), frame.function().globals.clone());
    Some(CallSite { file_name, line: frame.line().map_or(-1, |line| line as i32), globals })
}

/// Runs code as the body of a module.
pub fn execute(code: &Value, globals: &Ref<Dict>, t: &mut Thread) -> PyResult<()> {
    globals.get_or_insert(name!("__builtins__").into(), t.state::<Builtins>().0.get_or_none(), t)?;
    pyweft_vm::run_code(code.convert(t)?, globals, globals.as_value(), None, t).map(drop)
}

/// An interpreter with no threads. Its first thread calls [`start`].
pub fn create_interpreter() -> Interpreter {
    World::create(&ENGINE)
}

const STREAMS: [(&str, &str); 3] = [("stdin", "__stdin__"), ("stdout", "__stdout__"), ("stderr", "__stderr__")];

fn apply(settings: Settings, t: &Thread) -> Arc<Settings> {
    let settings = settings.choose(t);
    settings.confinement.as_ref().inspect(|confinement| Descriptors::confine(confinement, t));
    settings
}

/// Makes `sys`, `builtins`, the standard streams and an empty `__main__`, which it gives.
pub fn start(settings: Settings, t: &mut Thread) -> PyResult<Ref<Module>> {
    let settings = apply(settings, t);
    settings.max_int_digits.inspect(|limit| DigitLimit::set(*limit, t));
    t.state::<Registry>().checks_names.store(settings.dev_mode, Relaxed);
    t.state::<BytesWarnings>().0.store(settings.bytes_warning > 0, Relaxed);
    let (system, builtins) = (import::register_empty("sys", t)?, import::register_empty("builtins", t)?);
    t.state::<CoreModules>().sys.set(&system, t);
    t.state::<CoreModules>().builtins.set(&builtins, t);
    t.state::<Builtins>().0.set(&builtins.dict, t);
    crate::interpreter::builtins::init(&builtins, t)?;
    builtins.add("__debug__", settings.optimize == 0, t)?;
    sys::init(&system, t)?;
    for (descriptor, (name, original)) in (0..).zip(STREAMS) {
        let stream = io::open_standard_stream(descriptor, name, t)?;
        system.add(name, &stream, t)?;
        system.add(original, stream, t)?;
    }
    let main = import::register_empty("__main__", t)?;
    main.add("__builtins__", &builtins, t)?;
    if !settings.warning_options.is_empty() {
        t.import("warnings")?;
    }
    if settings.uses_site {
        site::set_up(&settings, &builtins, t)?;
    }
    Ok(main)
}

fn flush(name: Name, t: &mut Thread) -> PyResult<()> {
    match sys::get(name, t).and_then(Value::unless_none) {
        Some(stream) if !io::is_closed(&stream, t).unwrap_or(false) => {
            stream.call_method(name!("flush"), &[], t).map(drop)
        }
        _ => Ok(()),
    }
}

/// Puts what has been printed before an error report. A failure is reported at the end.
pub fn flush_quietly(t: &mut Thread) {
    _ = flush(name!("stdout"), t);
}

/// Flushes `sys.stdout` and `sys.stderr`, and says whether all that they held got out.
pub fn flush_streams(t: &mut Thread) -> bool {
    let output = flush(name!("stdout"), t);
    let output =
        output.map_err(|raised| t.report_unraisable(raised, "Exception ignored while flushing sys.stdout", None));
    flush(name!("stderr"), t).is_ok() && output.is_ok()
}

/// Waits for threads, runs the exit functions and the finalisers, and says whether the streams were flushed.
pub fn finish(t: &mut Thread) -> bool {
    // In a copy, asking `threading` to wait for no threads would copy much of that module.
    if !t.world().is_copy() || t.world().is_threaded() {
        crate::interpreter::threads::wait_for_threads(t);
    }
    crate::interpreter::atexit::run(t);
    let is_flushed = flush_streams(t);
    crate::interpreter::threads::abandon_threads(t);
    if templates::can_end_at_once(t) {
        return is_flushed;
    }
    if let Err(raised) = release_modules(t) {
        t.report_unraisable(raised, "Exception ignored while clearing modules", None);
    }
    // A stream that has failed once has been reported.
    is_flushed && flush_streams(t)
}

/// Lets the modules die, so that finalisers see their globals intact, and then empties those that live on.
fn release_modules(t: &mut Thread) -> PyResult<()> {
    for name in ["last_exc", "last_type", "last_value", "last_traceback", "path_importer_cache", "meta_path"] {
        sys::set(Str::intern(name), (), t)?;
    }
    for (name, original) in STREAMS {
        sys::set(Str::intern(name), sys::get(Str::intern(original), t), t)?;
    }
    let (modules, mut released) = (&t.state::<Imports>().modules, Vec::new());
    for (name, module) in modules.items().collect::<Vec<_>>() {
        if !name.downcast::<Str>().is_some_and(|name| import::imp::is_native(&name.to_string())) {
            if module.is_a::<Module>() {
                released.push(WeakRef::create(WeakRef::class(), &module, None, t)?);
            }
            modules.remove(&name, t)?;
        }
    }
    t.run_cleanup();
    collector::collect(Collection::FullIfPrompt, t);
    for module in released.iter().rev() {
        let Some(Ok(module)) = module.get(t).map(Value::into_ref::<Module>) else { continue };
        for (name, _) in module.dict.items().filter(|(name, _)| !name.is(name!("__builtins__"))).collect::<Vec<_>>() {
            module.dict.insert(name, (), t)?;
            t.run_cleanup();
        }
    }
    collector::collect(Collection::FullIfPrompt, t);
    Ok(())
}
