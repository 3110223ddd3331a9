//! The host's own errors, on their way through Python.

use std::any::Any;
use std::error::Error as StdError;
use std::ops::Deref;
use std::sync::Arc;

use pyweft_objects::prelude::*;

type Pointer = dyn Deref<Target = dyn StdError + Send + Sync> + Send + Sync;

/// An error that the host has raised. Python's exception object carries it, unseen.
#[derive(Clone)]
pub(super) struct HostError(Arc<Pointer>);

impl HostError {
    /// `error` is a `Box`, an `anyhow::Error` or the like.
    pub fn new(error: impl Deref<Target = dyn StdError + Send + Sync> + Send + Sync + 'static) -> HostError {
        HostError(Arc::new(error))
    }

    /// The error or the first of its sources that is an `E`.
    pub fn find<E: StdError + 'static>(&self) -> Option<&E> {
        let error: &(dyn StdError + 'static) = &**self.0;
        std::iter::successors(Some(error), |error| (*error).source()).find_map(|error| error.downcast_ref())
    }

    pub fn of(exception: &BaseException) -> Option<HostError> {
        let held: Arc<dyn Any + Send + Sync> = crate::host::unwrap_instance(&exception.host_error.get()?)?;
        held.downcast_ref().cloned()
    }

    /// Does nothing if the interpreter has no host left to get the error back, or no memory. The exception matters more.
    pub fn attach(&self, exception: &BaseException, t: &mut Thread) {
        if let Ok(holder) = crate::host::hold(Arc::new(self.clone()), t) {
            exception.host_error.set(holder, t);
        }
    }
}
