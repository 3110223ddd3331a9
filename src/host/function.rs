//! Host closures as Python functions.

use std::sync::Arc;

use pyweft_objects::BoundMethod;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{while_detached, with_lent_thread};
use serde::de::DeserializeOwned;

use crate::call::await_host;
use crate::convert::{self, Data, read_arguments};
use crate::error::call_host;
use crate::signature::sealed::Outcome as _;
use crate::signature::{Function, Method, Outcome};
use crate::{Error, Exception, Instance};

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

/// The first parameter is the function's name, for error messages.
type Entry = dyn Fn(&str, Args<'_>, &mut Thread) -> PyResult<Result<Data, Exception>> + Send + Sync;

/// A host closure with its types erased.
#[derive(Clone)]
pub(super) struct Body(Arc<Entry>);

impl Body {
    /// Wraps a closure that runs detached, so that other threads need not wait for it.
    pub fn detached<P: DeserializeOwned + Send>(
        body: impl Fn(P) -> Result<Data, Exception> + Send + Sync + 'static,
    ) -> Body {
        Body(Arc::new(move |name, args, t| {
            let parameters = read_arguments(name, args, t)?;
            Ok(run_detached(t, || body(parameters)))
        }))
    }

    pub fn short<P: DeserializeOwned>(body: impl Fn(P) -> Result<Data, Exception> + Send + Sync + 'static) -> Body {
        Body(Arc::new(move |name, args, t| {
            let parameters = read_arguments(name, args, t)?;
            Ok(t.lend(|| body(parameters)))
        }))
    }

    pub fn method<T, F, P, M>(method: F) -> Body
    where
        T: Send + Sync + 'static,
        F: Method<T, P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        Body(Arc::new(move |name, args, t| {
            let (receiver, args) =
                args.split_first().ok_or_else(|| type_error(format!("{name}() needs an instance")))?;
            let receiver: Instance<T> = convert::read(receiver, t).map_err(|failure| failure.into_raised(t))?;
            let parameters = read_arguments(name, args, t)?;
            Ok(run_detached(t, || method.call(&receiver, parameters).write()))
        }))
    }

    pub fn asynchronous<F, P, M>(function: F) -> Body
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        let function = Arc::new(function);
        Body(Arc::new(move |name, args, t| {
            let (function, parameters) = (Arc::clone(&function), read_arguments(name, args, t)?);
            // Call the closure inside the future, since even creating a timer may need the executor.
            await_host(async move { function.call(parameters).await.write() }, t)
        }))
    }

    /// `name` is dotted, as in `shop.tax` or `Cart.add`.
    pub fn to_function(&self, name: String, role: Role) -> Value {
        Value::new(HostFunction { name, role, body: self.clone() })
    }
}

#[derive(Clone, Copy, PartialEq, Trace)]
pub(super) enum Role {
    Plain,
    /// The function binds to the instance on which it is looked up.
    Method,
    /// The function is `__new__`, so its first argument is the class.
    Constructor,
}

/// A function of the host's.
#[derive(Trace)]
#[class(name = "host_function", module = "pyweft", call = HostFunction::call_object, methods)]
struct HostFunction {
    name: String,
    role: Role,
    #[trace(skip)]
    body: Body,
}

impl HostFunction {
    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let this = this.convert::<&HostFunction>(t)?;
        t.check_stack(" while calling the host")?;
        let (class, args) = match args.split_first().filter(|_| this.role == Role::Constructor) {
            Some((class, rest)) => (Some(class.convert::<&Ref<Type>>(t)?), rest),
            None => (None, args),
        };
        t.lasting_local::<Running>().0 += 1;
        let outcome = call_host(|| Ok((this.body.0)(&this.name, args, t)));
        t.lasting_local::<Running>().0 -= 1;
        match (outcome.unwrap_or_else(|panic| Ok(Err(panic)))?, class) {
            (Ok(Data::Instance(value, _)), Some(class)) => super::instance::instantiate(class, value, t),
            (Ok(data), _) => data.to_value(t).map_err(|failure| failure.into_raised(t)),
            (Err(exception), _) => Err(exception.raise(t)),
        }
    }
}

#[methods]
impl HostFunction {
    fn __call__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        HostFunction::call_object(this, args, t)
    }

    fn __get__(this: &Ref<Self>, instance: &Value, _owner: Nullable<&Value>) -> Value {
        if this.role == Role::Method && !instance.is_none() {
            Value::new(BoundMethod { function: this.into(), receiver: instance.clone() })
        } else {
            this.into()
        }
    }

    fn __repr__(&self) -> String {
        format!("<host function {}>", self.name)
    }

    #[getter]
    fn __name__(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or(&self.name)
    }

    #[getter]
    fn __qualname__(&self) -> &str {
        &self.name
    }
}
