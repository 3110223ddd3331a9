//! Host closures with their types erased.

use std::any::type_name;
use std::pin::Pin;
use std::sync::Arc;

use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use super::{Callable, run_detached};
use crate::call::in_call;
use crate::convert::{self, Data, read_arguments};
use crate::signature::sealed::{Constructed as _, Outcome as _};
use crate::signature::{Constructed, Function, Method, Outcome};
use crate::{Exception, Instance};

pub(super) type Unstarted = Pin<Box<dyn Future<Output = Result<Data, Exception>> + Send>>;

/// Reads the arguments, which fails with a Python exception, and calls the closure.
type Enter<R> = Arc<dyn Fn(&Callable, Args<'_>, &mut Thread) -> PyResult<R> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Entry {
    Plain(Enter<Result<Data, Exception>>),
    Future(Enter<Unstarted>, Waiting),
}

/// How Python waits for an async function's result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiting {
    /// The call blocks its thread.
    Blocked,
    /// The call returns a coroutine.
    Awaited,
}

#[derive(Clone)]
pub(super) struct Body {
    pub entry: Entry,
    /// The names of the Rust types that the arguments are read as.
    pub parameter_types: &'static [fn() -> &'static str],
    pub result_type: &'static str,
    /// Whether `parameter_types` starts with a method's receiver.
    pub lists_receiver: bool,
}

impl Body {
    fn new<R>(entry: Entry, parameter_types: &'static [fn() -> &'static str]) -> Body {
        Body { entry, parameter_types, result_type: type_name::<R>(), lists_receiver: false }
    }

    /// Wraps a closure that runs detached, so that other threads need not wait for it.
    pub fn detached<F, P, M>(function: F) -> Body
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        let entry = Entry::Plain(Arc::new(move |callable, args, t| {
            let parameters = read_arguments(callable, args, t)?;
            Ok(run_detached(t, || function.call(parameters).write()))
        }));
        Body::new::<F::Output>(entry, F::PARAMETER_TYPES)
    }

    pub fn short<F, P, M>(function: F) -> Body
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned,
    {
        let entry = Entry::Plain(Arc::new(move |callable, args, t| {
            let parameters = read_arguments(callable, args, t)?;
            Ok(t.lend(|| function.call(parameters).write()))
        }));
        Body::new::<F::Output>(entry, F::PARAMETER_TYPES)
    }

    pub fn constructor<T, F, P, M>(function: F) -> Body
    where
        T: Send + Sync + 'static,
        F: Function<P, Output: Constructed<T, M>>,
        P: DeserializeOwned + Send,
    {
        let entry = Entry::Plain(Arc::new(move |callable, args, t| {
            let parameters = read_arguments(callable, args, t)?;
            let wrap = |value: T| Data::Instance(Arc::new(value), type_name::<T>());
            Ok(run_detached(t, || function.call(parameters).into_result().map(wrap)))
        }));
        Body::new::<Instance<T>>(entry, F::PARAMETER_TYPES)
    }

    pub fn method<T, F, P, M>(method: F) -> Body
    where
        T: Send + Sync + 'static,
        F: Method<T, P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        let entry = Entry::Plain(Arc::new(move |callable, args, t| {
            let (receiver, args) = args.split_first().ok_or_else(|| callable.no_receiver())?;
            let receiver: Instance<T> = convert::read(receiver, t).map_err(|failure| failure.into_raised(t))?;
            let parameters = read_arguments(callable, args, t)?;
            Ok(run_detached(t, || method.call(&receiver, parameters).write()))
        }));
        Body::new::<F::Output>(entry, F::PARAMETER_TYPES)
    }

    pub fn asynchronous<F, P, M>(function: F, waiting: Waiting) -> Body
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        let function = Arc::new(function);
        let enter: Enter<Unstarted> = Arc::new(move |callable, args, t| {
            let (function, parameters) = (Arc::clone(&function), read_arguments(callable, args, t)?);
            // Call the closure inside the future, since even creating a timer may need the executor.
            Ok(Box::pin(in_call(async move { function.call(parameters).await.write() }, t)))
        });
        Body::new::<<F::Output as Future>::Output>(Entry::Future(enter, waiting), F::PARAMETER_TYPES)
    }

    /// Marks the closure's first parameter as the receiver.
    pub fn with_receiver(self) -> Body {
        Body { lists_receiver: true, ..self }
    }

    /// The types of the parameters, apart from the receiver.
    pub fn declared_types(&self) -> &'static [fn() -> &'static str] {
        self.parameter_types.get(usize::from(self.lists_receiver)..).unwrap_or_default()
    }

    pub fn is_coroutine(&self) -> bool {
        matches!(self.entry, Entry::Future(_, Waiting::Awaited))
    }
}
