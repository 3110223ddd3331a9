//! The `atexit` module.

use pyweft_objects::prelude::*;

use crate::interpreter::threads::{describe, report_at_end};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)
}

#[derive(Trace)]
#[class(name = "callback", module = "atexit")]
struct Callback {
    function: Value,
    args: Ref<Tuple>,
    keywords: Ref<Dict>,
}

/// Oldest first.
#[derive(Default, Trace)]
struct Callbacks(Locked<Vec<Ref<Callback>>>);

fn snapshot(t: &mut Thread) -> Vec<Ref<Callback>> {
    t.state::<Callbacks>().0.lock(t).clone()
}

/// Calls the registered functions, newest first, and forgets them.
pub fn run(t: &mut Thread) {
    for callback in snapshot(t).iter().rev() {
        if let Err(raised) = callback.function.call_unpacked(callback.args.items(), Some(&callback.keywords), t) {
            let message = format!("Exception ignored in atexit callback {}", describe(&callback.function, t));
            report_at_end(raised, message, t);
        }
    }
    Functions::_clear(t);
}

struct Functions;

#[functions("atexit")]
impl Functions {
    /// Have `function(*args, **kwargs)` called when the interpreter exits. Gives the function, so it can decorate.
    fn register(args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let (function, args) =
            args.split_first().ok_or_else(|| type_error("register() takes at least 1 argument (0 given)"))?;
        if !function.is_callable(t) {
            return Err(type_error("the first argument must be callable"));
        }
        let (args, keywords) = (Tuple::from_slice(args.positional())?, args.keywords().to_dict(t)?);
        let callback = Ref::new(Callback { function: function.clone(), args, keywords });
        t.state::<Callbacks>().0.update(callback, t, Vec::push);
        Ok(function.clone())
    }

    /// Forget every registration of a function that equals this one.
    fn unregister(function: &Value, t: &mut Thread) -> PyResult<()> {
        for callback in snapshot(t) {
            if callback.function.equals(function, t)? {
                t.state::<Callbacks>().0.lock(t).retain(|other| !other.is(&callback));
            }
        }
        Ok(())
    }

    /// Call the registered functions now, and forget them.
    fn _run_exitfuncs(t: &mut Thread) {
        run(t);
    }

    /// Forget the registered functions.
    fn _clear(t: &mut Thread) {
        let callbacks = t.state::<Callbacks>();
        let _forgotten = std::mem::take(&mut *callbacks.0.lock(t));
    }

    /// How many functions are registered.
    fn _ncallbacks(t: &mut Thread) -> usize {
        t.state::<Callbacks>().0.lock(t).len()
    }
}
