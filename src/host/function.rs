//! Host closures as Python functions.

use std::sync::Arc;

use pyweft_objects::BoundMethod;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{while_detached, with_lent_thread};

use super::annotation::{Annotator, abbreviate};
use super::binding::{Binder, Bound, is_bound};
use super::body::{Entry, Waiting};
use super::callable::{Callable, Role};
use super::coroutine::new_coroutine;
use super::declaration::{Fallback, Parameter};
use super::instance::{class_names, holds, instantiate};
use crate::call::await_host;
use crate::convert::Data;
use crate::error::call_host;
use crate::{Error, Exception};

/// Fails if the Python call that runs this host function has been interrupted, cancelled or timed out.
///
/// Nothing can stop host code from outside, so call this now and then in long work, and return its error.
/// Outside a host function it does nothing.
///
/// ```
/// let work = pyweft::Module::new("work").function("count_to", |limit: u64| {
///     (0..limit).try_for_each(|_| pyweft::poll())
/// });
/// let py = pyweft::Interpreter::builder().module(work).build()?;
/// let call = py.import("work")?.call_method::<()>("count_to", (u64::MAX,));
/// assert!(matches!(call.timeout(std::time::Duration::from_millis(10)).run(), Err(pyweft::Error::TimedOut { .. })));
/// # Ok::<(), pyweft::Error>(())
/// ```
pub fn poll() -> Result<(), Error> {
    with_lent_thread(|lent| lent.map_or(Ok(()), |t| t.poll().map_err(|raised| Error::python(raised, t))))
}

/// How many host functions are running on a thread.
#[derive(Default)]
struct Running(usize);

pub(crate) fn is_running_on(t: &Thread) -> bool {
    t.existing_local::<Running>().is_some_and(|running| running.0 > 0)
}

/// Runs host code, which may block, panic, poll and call back into Python.
pub(crate) fn run_detached<R>(
    t: &mut Thread,
    body: impl FnOnce() -> Result<R, Exception> + Send,
) -> Result<R, Exception> {
    t.lend(|| while_detached(|| call_host(body)))
}

/// Drops a host value while detached, since its `Drop` is host code too.
pub(crate) fn drop_detached(thing: impl Send, t: &mut Thread) -> Result<(), Exception> {
    run_detached(t, || {
        drop(thing);
        Ok(())
    })
}

/// Runs `body` as a host function. A panic becomes an exception.
#[inline]
pub(super) fn as_host_function<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> PyResult<R>) -> PyResult<R> {
    t.lasting_local::<Running>().0 += 1;
    let outcome = call_host(|| Ok(body(t)));
    t.lasting_local::<Running>().0 -= 1;
    outcome.unwrap_or_else(|panic| Err(panic.raise(t)))
}

/// Converts or raises a host function's result. A method that returns its own instance gives `receiver` itself.
#[inline]
pub(super) fn result_to_value(
    result: Result<Data, Exception>,
    receiver: Option<&Value>,
    t: &mut Thread,
) -> PyResult<Value> {
    match (&result.map_err(|exception| exception.raise(t))?, receiver) {
        (Data::Instance(value, _), Some(receiver)) if holds(receiver, value) => Ok(receiver.clone()),
        (data, _) => data.to_value(t).map_err(|failure| failure.into_raised(t)),
    }
}

/// A function of the host's.
#[derive(Trace)]
#[class(name = "host_function", module = "pyweft", weakrefs, call = HostFunction::call_object, methods)]
pub(super) struct HostFunction {
    #[trace(skip, clone)]
    callable: Arc<Callable>,
}

/// What running a closure gave.
enum Ran {
    Result(Result<Data, Exception>),
    Value(Value),
}

impl HostFunction {
    pub fn create(callable: Callable) -> Value {
        Value::new(HostFunction { callable: Arc::new(callable) })
    }

    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let callable = &*this.convert::<&HostFunction>(t)?.callable;
        t.check_stack(" while calling the host")?;
        let (class, receiver, rest) = match (callable.role, args.split_first()) {
            (Role::Plain, _) => (None, None, args),
            (Role::Method, Some((receiver, rest))) => (None, Some(receiver), rest),
            (Role::Constructor, Some((class, rest))) => (Some(class.convert::<&Ref<Type>>(t)?), None, rest),
            (_, None) => return Err(callable.no_receiver()),
        };
        let mut bound;
        let args = match &callable.declaration.parameters {
            Some(parameters) if !is_bound(parameters, rest) => {
                bound = Bound::from_iter(receiver.cloned());
                Binder { function: callable.name(), parameters, receivers: bound.len() }.bind(rest, &mut bound, t)?;
                Args::positional_only(&bound)
            }
            _ if class.is_some() => rest,
            _ => args,
        };
        match (as_host_function(t, |t| run(callable, receiver, args, t))?, class) {
            (Ran::Result(Ok(Data::Instance(value, _))), Some(class)) => instantiate(class, value, t),
            (Ran::Result(result), _) => result_to_value(result, receiver, t),
            (Ran::Value(value), _) => Ok(value),
        }
    }
}

#[inline]
fn run(callable: &Callable, receiver: Option<&Value>, args: Args<'_>, t: &mut Thread) -> PyResult<Ran> {
    match &callable.body.entry {
        Entry::Plain(enter) => match enter(callable, args, t) {
            // An operand of another type gets its own turn, so `cart == None` is false rather than an error.
            Err(raised)
                if raised.is::<exceptions::TypeError>() && args.values().len() == 2 && callable.is_operator() =>
            {
                Ok(Ran::Value(Value::NOT_IMPLEMENTED))
            }
            result => result.map(Ran::Result),
        },
        Entry::Future(enter, Waiting::Blocked) => await_host(enter(callable, args, t)?, t).map(Ran::Result),
        Entry::Future(enter, Waiting::Awaited) => {
            new_coroutine(enter(callable, args, t)?, callable, receiver, t).map(Ran::Value)
        }
    }
}

/// Makes an `inspect.Parameter`.
fn describe(parameter: Parameter, t: &mut Thread) -> PyResult<Value> {
    let keywords = Dict::new();
    match parameter.default {
        Fallback::Required => {}
        Fallback::Unstated => keywords.set_str("default", t.import_from("builtins", "Ellipsis")?, t)?,
        Fallback::Value(default) => keywords.set_str("default", result_to_value(Ok(default), None, t)?, t)?,
    }
    if let Some(annotation) = parameter.annotation {
        keywords.set_str("annotation", abbreviate(&annotation).as_str(), t)?;
    }
    let positional = [parameter.name.as_str().into(), (parameter.kind as i64).into()];
    t.import_from("inspect", "Parameter")?.call_unpacked(&positional, Some(&keywords), t)
}

#[methods]
impl HostFunction {
    fn __call__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        HostFunction::call_object(this, args, t)
    }

    fn __get__(this: &Ref<Self>, instance: &Value, _owner: Nullable<&Value>) -> Value {
        if this.callable.role == Role::Method && !instance.is_none() {
            Value::new(BoundMethod { function: this.into(), receiver: instance.clone() })
        } else {
            this.into()
        }
    }

    fn __repr__(&self) -> String {
        format!("<host function {}>", self.callable.dotted_name)
    }

    fn __reduce__(&self) -> String {
        self.__qualname__()
    }

    #[getter]
    fn __name__(&self) -> &str {
        if self.callable.role == Role::Constructor { "__new__" } else { &self.callable.declaration.name }
    }

    #[getter]
    fn __qualname__(&self) -> String {
        let suffix = if self.callable.role == Role::Constructor { ".__new__" } else { "" };
        format!("{}{suffix}", self.callable.qualified_name)
    }

    #[getter]
    fn __module__(&self) -> &str {
        &self.callable.module
    }

    #[getter]
    fn __doc__(&self) -> Option<&str> {
        self.callable.declaration.doc.as_deref().filter(|_| self.callable.role != Role::Constructor)
    }

    #[getter]
    fn __signature__(&self, t: &mut Thread) -> PyResult<Value> {
        let classes = class_names(t);
        let (annotator, keywords) = (Annotator(&classes), Dict::new());
        let parameters =
            memory::try_collect(self.callable.parameters(&annotator).into_iter().map(|it| describe(it, t)))?;
        if self.callable.role != Role::Constructor {
            keywords.set_str("return_annotation", abbreviate(&self.callable.returns(&annotator)).as_str(), t)?;
        }
        t.import_from("inspect", "Signature")?.call_unpacked(&[List::new(parameters)?.into()], Some(&keywords), t)
    }

    /// What `inspect.iscoroutinefunction` looks for.
    #[getter]
    fn _is_coroutine_marker(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.callable.body.is_coroutine().then(|| t.import_from("inspect", "_is_coroutine_mark")).transpose()
    }
}
