//! The functions of `sys`, but for those of frames, hooks and exceptions.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::{DigitLimit, FrozenSet};
use pyweft_objects::exceptions::{AttributeError, ImportError, RuntimeWarning, UnicodeEncodeError};
use pyweft_objects::prelude::*;
use pyweft_objects::text::{decode, encode};

use crate::support::settings;

/// In microseconds. Threads run in parallel, so it is only remembered.
#[derive(Trace)]
struct SwitchInterval(AtomicU64);

impl Default for SwitchInterval {
    fn default() -> Self {
        SwitchInterval(5000.into())
    }
}

fn size_of(object: &Value, t: &mut Thread) -> PyResult<isize> {
    let size = object.call_special(name!("__sizeof__"), &[], t)?;
    let size = size.ok_or_else(|| type_error(format!("Type {} doesn't define __sizeof__", object.type_name())))?;
    if !size.is_int() {
        return Err(type_error("an integer is required"));
    }
    Some(size.convert(t)?).filter(|size| *size >= 0).ok_or_else(|| value_error("__sizeof__() should return >= 0"))
}

pub struct Functions;

#[functions("sys")]
impl Functions {
    /// Raise SystemExit.
    fn exit(#[default(Value::none())] status: &Value, t: &mut Thread) -> PyResult<()> {
        let args = match status.downcast::<Tuple>() {
            Some(args) => args.items(),
            None if status.is_none() => &[],
            None => std::slice::from_ref(status),
        };
        Err(Raised::by_calling(exceptions::SystemExit::class().as_value(), args, t))
    }

    /// Show a result at the prompt, and keep it as `_`.
    fn displayhook(object: &Value, t: &mut Thread) -> PyResult<()> {
        if object.is_none() {
            return Ok(());
        }
        let builtins = t.import("builtins")?;
        builtins.set_attr(name!("_"), (), t)?;
        let output = super::get(name!("stdout"), t).and_then(Value::unless_none);
        let (output, text) = (output.ok_or_else(|| runtime_error("lost sys.stdout"))?, object.repr(t)?);
        if super::write(&output, text.as_value(), t).catch::<UnicodeEncodeError>()?.is_none() {
            let encoding = output.get_attr(name!("encoding"), t)?.str(t)?;
            let escaped = encode(&text, encoding.to_str()?, "backslashreplace", t)?;
            super::write(&output, decode(escaped.as_bytes(), encoding.to_str()?, "strict", t)?.as_value(), t)?;
        }
        super::write(&output, &"\n".into(), t)?;
        builtins.set_attr(name!("_"), object, t)
    }

    /// What `breakpoint` calls: the function that PYTHONBREAKPOINT names, or else `pdb.set_trace`.
    fn breakpointhook(args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let mut chosen = Value::NONE;
        if settings(t).uses_environment {
            chosen = t.import_from("os", "getenv")?.call1(&"PYTHONBREAKPOINT".into(), t)?;
        }
        let chosen = if chosen.is_true(t)? { chosen.str(t)?.to_string() } else { "pdb.set_trace".to_owned() };
        if chosen == "0" {
            return Ok(Value::NONE);
        }
        let (module, function) = chosen.rsplit_once('.').unwrap_or(("builtins", &chosen));
        let hook = match module.is_empty() {
            true => None,
            false => {
                let hook = t.import(module).and_then(|module| module.get_attr(&Str::new(function)?, t));
                hook.catch::<ImportError>().catch::<AttributeError>()?.flatten()
            }
        };
        match hook {
            Some(hook) => hook.call_with(args, t),
            None => t
                .warn::<RuntimeWarning>(format!("Ignoring unimportable $PYTHONBREAKPOINT: \"{chosen}\""))
                .map(Value::from),
        }
    }

    /// The one string with this text.
    fn intern(string: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        if !string.as_value().is_exactly::<Str>() {
            return Err(type_error(format!("can't intern subclass of string: {}", string.as_value().type_name())));
        }
        Str::intern_object(string, t).map(Value::from)
    }

    fn _is_interned(string: &Ref<Str>) -> bool {
        Str::find_interned(string).is_some_and(|own| own.is(string))
    }

    fn getrecursionlimit(t: &mut Thread) -> usize {
        t.attachment.recursion_limit()
    }

    /// Set how many Python frames a thread may have.
    fn setrecursionlimit(limit: i32, t: &mut Thread) -> PyResult<()> {
        let limit = usize::try_from(limit).ok().filter(|limit| *limit > 0);
        let limit = limit.ok_or_else(|| value_error("recursion limit must be greater or equal than 1"))?;
        let depth = t.attachment.depth();
        if depth >= limit {
            return Err(Raised::new::<exceptions::RecursionError>(format!(
                "cannot set the recursion limit to {limit} at the recursion depth {depth}: the limit is too low"
            )));
        }
        // A call from the host must not change the limit of other calls.
        match crate::interpreter::supervision::HostCall::of(t) {
            Some(_) => t.attachment.set_own_recursion_limit(Some(limit)),
            None => t.interpreter().set_recursion_limit(limit),
        }
        Ok(())
    }

    fn getswitchinterval(t: &mut Thread) -> f64 {
        t.state::<SwitchInterval>().0.load(Relaxed) as f64 * 1e-6
    }

    /// Has no effect but on `getswitchinterval`, since threads do not take turns.
    fn setswitchinterval(interval: f64, t: &mut Thread) -> PyResult<()> {
        if interval <= 0.0 {
            return Err(value_error("switch interval must be strictly positive"));
        }
        t.state::<SwitchInterval>().0.store((interval * 1e6) as u64, Relaxed);
        Ok(())
    }

    fn get_int_max_str_digits(t: &mut Thread) -> usize {
        DigitLimit::get(t)
    }

    /// Set the most digits that an int may have as decimal text, or 0 for no limit.
    fn set_int_max_str_digits(#[named] maxdigits: i32, t: &mut Thread) -> PyResult<()> {
        match usize::try_from(maxdigits) {
            Ok(limit) if limit == 0 || limit >= DigitLimit::THRESHOLD => DigitLimit::set(limit, t),
            _ => return Err(value_error(format!("maxdigits must be >= {} or 0", DigitLimit::THRESHOLD))),
        }
        Ok(())
    }

    /// The size of an object in bytes, without what it refers to.
    fn getsizeof(#[named] object: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        match (size_of(object, t), default) {
            (Err(raised), Some(default)) if raised.is::<exceptions::TypeError>() => Ok(default),
            (size, _) => size.map(Value::from),
        }
    }

    /// How many references there are to an object. It is exact only for one that no other thread can reach.
    fn getrefcount(object: &Value) -> usize {
        object.reference_count()
    }

    /// Takes `__dict__` and `__weakref__` out of a class, which `dataclasses` is about to replace.
    fn _clear_type_descriptors(#[rename("type")] class: &Type, t: &mut Thread) -> PyResult<()> {
        if !class.is_heap_class() {
            return Err(type_error("argument is immutable"));
        }
        class.set_own_attribute(name!("__dict__"), None, t)?;
        class.set_own_attribute(name!("__weakref__"), None, t).map(drop)
    }

    fn _is_immortal(object: &Value) -> bool {
        object.is_immortal()
    }

    fn getdefaultencoding() -> &'static str {
        "utf-8"
    }

    fn getfilesystemencoding() -> &'static str {
        "utf-8"
    }

    fn getfilesystemencodeerrors() -> &'static str {
        "surrogateescape"
    }

    /// Whether the interpreter is shutting down.
    fn is_finalizing(t: &mut Thread) -> bool {
        t.world().is_finalizing()
    }

    fn _is_gil_enabled() -> bool {
        false
    }

    fn is_remote_debug_enabled() -> bool {
        false
    }

    /// The count of processors that `-X cpu_count` has set, or -1.
    fn _get_cpu_count_config(t: &mut Thread) -> i32 {
        settings(t).cpu_count.unwrap_or(-1)
    }

    /// Makes the attributes that are too costly to have at every start.
    fn __getattr__(name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        if name.as_bytes() != b"stdlib_module_names" {
            return Err(attribute_error(format!("module 'sys' has no attribute '{name}'")));
        }
        let embedded = pyweft_library::modules().iter().map(|module| module.name).filter(|name| !name.contains('.'));
        let names = embedded.chain(crate::NATIVE_MODULES.iter().map(|(name, _)| *name));
        let names = FrozenSet::from_values(names.map(Value::from).collect(), t)?;
        super::set(name!("stdlib_module_names"), &names, t).map(|()| names.into())
    }
}
