//! `_asyncio`: futures, tasks, and the record of which loop and task are running.
//!
//! Only `all_tasks` polls. Otherwise an interrupt is raised in a task's coroutine, or in the library's Python code,
//! which is masked.

mod awaiting;
mod future;
mod registry;
mod stepping;
mod task;

use pyweft_objects::Name;
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    t.state::<CachedLibrary>().0.take(t);
    module.add_class::<future::Future>(t)?;
    module.add_class::<task::Task>(t)?;
    module.add_functions(registry::Functions::functions(), t)?;
    module.add_functions(future::Waiters::functions(), t)
}

/// What this module uses of `asyncio`.
#[derive(Trace)]
#[class(name = "library", module = "_asyncio")]
struct Library {
    cancelled_error: Value,
    invalid_state_error: Value,
    base_futures: Value,
    base_tasks: Value,
    calls: Value,
}

#[derive(Default, Trace)]
struct CachedLibrary(Slot);

/// It is looked up on first use, since `asyncio` imports this module before it is complete. It is then kept, since
/// finalisers need it after imports have stopped working.
fn library(t: &mut Thread) -> PyResult<Ref<Library>> {
    let cached = t.state::<CachedLibrary>();
    if let Some(library) = cached.0.get_as() {
        return Ok(library);
    }
    let library = Ref::new(Library {
        cancelled_error: t.import_from("asyncio.exceptions", "CancelledError")?,
        invalid_state_error: t.import_from("asyncio.exceptions", "InvalidStateError")?,
        base_futures: t.import("asyncio.base_futures")?,
        base_tasks: t.import("asyncio.base_tasks")?,
        calls: t.import("_pyweft_calls")?,
    });
    cached.0.set(&library, t);
    Ok(library)
}

#[cold]
fn invalid_state(message: &str, t: &mut Thread) -> Raised {
    library(t)
        .map_or_else(|raised| raised, |library| Raised::by_calling(&library.invalid_state_error, &[message.into()], t))
}

/// Calls a method whose last argument has a keyword.
#[inline]
fn call_with_keyword(object: &Value, method: Name, values: &[Value], keyword: Name, t: &mut Thread) -> PyResult<Value> {
    object.get_method(method, t)?.call(object, Args::new(values, std::slice::from_ref(keyword.as_value())), t)
}

/// `loop.call_soon(callback, *arguments, context=context)`, given all of those in one slice.
#[inline]
fn call_soon(event_loop: &Value, values: &[Value], t: &mut Thread) -> PyResult<()> {
    call_with_keyword(event_loop, name!("call_soon"), values, name!("context"), t).map(drop)
}

/// The loop of any future-like object.
fn loop_of(future: &Value, t: &mut Thread) -> PyResult<Value> {
    if let Some(native) = future::Future::unless_subclassed(future) {
        return native.event_loop();
    }
    match future.find_attr(name!("get_loop"), t)? {
        Some(get_loop) => get_loop.call0(t),
        None => future.get_attr(name!("_loop"), t),
    }
}

/// A boolean in a cell, where the checker sees it.
#[derive(Default, Trace)]
struct Flag(Slot);

impl Flag {
    #[inline]
    fn get(&self) -> bool {
        !self.0.is_empty()
    }

    /// Like `get`, for the test of whether an object needs its finaliser, which is no step of the program.
    #[inline]
    fn peek(&self) -> bool {
        !self.0.peek().is_empty()
    }

    #[inline]
    fn set(&self, is_on: bool, t: &Thread) {
        self.0.replace(is_on.then_some(Value::TRUE), t);
    }
}

/// The value that a setter was given, or the error for deleting its attribute.
fn assigned<T>(value: Option<T>) -> PyResult<T> {
    value.ok_or_else(|| attribute_error("cannot delete attribute"))
}
