//! The part of `sys` that looks into running code: frames, exceptions and hooks.

pub(crate) mod faults;
pub(crate) mod lsprof;
mod monitoring;
pub(crate) mod suggestions;

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::exceptions::display::Hooks;
use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_vm::code::HiddenColumns;
use pyweft_vm::generator::{AsyncGeneratorHooks, OriginDepth};
use pyweft_vm::observe::{self, HookKind};
use pyweft_vm::{Frame, FrameObject};

use crate::support::audit;

pub fn install(system: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    system.add_functions(Hooks::functions(), t)?;
    system.add("__excepthook__", system.dict.get_name(name!("excepthook")), t)?;
    system.add("__unraisablehook__", system.dict.get_name(name!("unraisablehook")), t)?;
    system.add_functions(Debugging::functions(), t)?;
    let hides_columns = crate::support::settings(t).x_option("no_debug_ranges").is_some();
    t.state::<HiddenColumns>().0.store(hides_columns, Relaxed);
    system.add("monitoring", monitoring::create(t)?, t)
}

struct_sequence! {
    /// What an event loop has asked to be told of async generators.
    struct HookPair("builtins", "asyncgen_hooks") { firstiter, finalizer }
}

fn frame_at(depth: i32, t: &Thread) -> Option<&Frame> {
    Frame::top(t)?.stack().nth(usize::try_from(depth).unwrap_or(0))
}

/// Maps each thread's identifier to what `take` finds in it while it is held.
fn by_thread(t: &mut Thread, take: fn(&Thread) -> Option<Value>) -> PyResult<Ref<Dict>> {
    let found = t.with_others_stopped(None, |t, stopped| {
        let threads = stopped.threads();
        let found: Vec<_> =
            threads.iter().filter_map(|thread| Some((thread.id(), take(t.held(thread, stopped)?)?))).collect();
        if threads.len() > 1 {
            t.publish(&found);
        }
        found
    });
    let dict = Dict::new();
    found.into_iter().flatten().try_for_each(|(id, value)| dict.insert(id, value, t).map(drop))?;
    Ok(dict)
}

/// The new value of a hook, where leaving it out keeps the old one.
fn async_hook(given: Option<Value>, role: &str, old: Option<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
    match given.map(Value::unless_none) {
        Some(Some(hook)) if !hook.is_callable(t) => {
            Err(type_error(format!("callable {role} expected, got {}", hook.type_name())))
        }
        given => Ok(given.unwrap_or(old)),
    }
}

struct Debugging;

#[functions("sys")]
impl Debugging {
    /// Give the running frame, or that of the caller `depth` levels up.
    fn _getframe(#[default(0)] depth: i32, t: &mut Thread) -> PyResult<Ref<FrameObject>> {
        let frame =
            frame_at(depth, t).map(Frame::object).ok_or_else(|| value_error("call stack is not deep enough"))?;
        audit("sys._getframe", std::slice::from_ref(frame.as_value()), t).map(|()| frame)
    }

    /// Give the module name of the running code, or of the caller `depth` levels up, or `None`.
    fn _getframemodulename(
        #[named]
        #[default(0)]
        depth: i32,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        audit("sys._getframemodulename", &[depth.into()], t)?;
        Ok(frame_at(depth, t).and_then(|frame| frame.function().module.get()))
    }

    /// Map each thread's identifier to its innermost frame.
    fn _current_frames(t: &mut Thread) -> PyResult<Ref<Dict>> {
        audit("sys._current_frames", &[], t)?;
        by_thread(t, |thread| Some(Frame::top(thread)?.object().into()))
    }

    /// Map each thread's identifier to the exception that it is handling, or to `None`.
    fn _current_exceptions(t: &mut Thread) -> PyResult<Ref<Dict>> {
        audit("sys._current_exceptions", &[], t)?;
        by_thread(t, |thread| Some(thread.handled_exception().into()))
    }

    /// Have `function` called as this thread enters each frame. What it returns is told of that frame's lines.
    fn settrace(function: Value, t: &mut Thread) -> PyResult<()> {
        audit("sys.settrace", &[], t)?;
        observe::set_hook(HookKind::Trace, function.unless_none(), t);
        Ok(())
    }

    /// Have `function` called at each call and return on this thread.
    fn setprofile(function: Value, t: &mut Thread) -> PyResult<()> {
        audit("sys.setprofile", &[], t)?;
        observe::set_hook(HookKind::Profile, function.unless_none(), t);
        Ok(())
    }

    /// As `settrace`, for every running thread.
    fn _settraceallthreads(function: Value, t: &mut Thread) -> PyResult<()> {
        audit("sys.settrace", &[], t)?;
        observe::post_hook(HookKind::Trace, function.unless_none(), None, t);
        Ok(())
    }

    /// As `setprofile`, for every running thread.
    fn _setprofileallthreads(function: Value, t: &mut Thread) -> PyResult<()> {
        audit("sys.setprofile", &[], t)?;
        observe::post_hook(HookKind::Profile, function.unless_none(), None, t);
        Ok(())
    }

    /// Give this thread's trace function, or `None`.
    fn gettrace(t: &mut Thread) -> Option<Value> {
        observe::hook(HookKind::Trace, t)
    }

    /// Give this thread's profile function, or `None`.
    fn getprofile(t: &mut Thread) -> Option<Value> {
        observe::hook(HookKind::Profile, t)
    }

    /// Call `func(*args)` with tracing on, even from inside a trace function.
    fn call_tracing(func: &Value, args: &Tuple, t: &mut Thread) -> PyResult<Value> {
        observe::call_tracing(t, |t| func.call(args.items(), t))
    }

    /// Set what is called when an async generator on this thread is first used, and when one is dropped unfinished.
    fn set_asyncgen_hooks(#[named] firstiter: Option<Value>, finalizer: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let old = t.local::<AsyncGeneratorHooks>().clone();
        let finalizer = async_hook(finalizer, "finalizer", old.finalizer, t)?;
        let first_iteration = async_hook(firstiter, "firstiter", old.first_iteration, t)?;
        *t.local() = AsyncGeneratorHooks { first_iteration, finalizer };
        Ok(())
    }

    /// Give the two hooks that `set_asyncgen_hooks` sets.
    fn get_asyncgen_hooks(t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let hooks = t.local::<AsyncGeneratorHooks>().clone();
        HookPair::create([hooks.first_iteration.into(), hooks.finalizer.into()])
    }

    /// Have each coroutine that this thread makes record `depth` callers in `cr_origin`.
    fn set_coroutine_origin_tracking_depth(#[named] depth: i32, t: &mut Thread) -> PyResult<()> {
        OriginDepth::set(usize::try_from(depth).map_err(|_| value_error("depth must be >= 0"))?, t);
        Ok(())
    }

    /// Give the number of callers that this thread's coroutines record.
    fn get_coroutine_origin_tracking_depth(t: &mut Thread) -> usize {
        OriginDepth::get(t)
    }
}
