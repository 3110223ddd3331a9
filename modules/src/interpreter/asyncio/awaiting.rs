//! The iterator that `await future` runs.

use pyweft_objects::exceptions::Traceback;
use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

use super::future::Future;

/// Yields its future to the task while that is pending, and then returns its result.
#[derive(Trace)]
#[class(name = "FutureIter", module = "_asyncio", methods = [methods, iterator])]
pub struct FutureIterator {
    /// Empty once it is closed.
    future: Slot,
}

iterator_class!(FutureIterator);

impl FutureIterator {
    pub fn new(future: &Ref<Future>) -> FutureIterator {
        FutureIterator { future: Slot::new(future) }
    }
}

#[methods]
impl FutureIterator {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(future) = self.future.get_as::<Future>() else { return Ok(None) };
        if future.is_done(t) {
            return future.result(t)?.unless_none().map_or(Ok(None), |result| Err(stop_iteration(result)));
        } else if future.is_blocking.get() {
            return Err(runtime_error("await wasn't used with future"));
        }
        future.is_blocking.set(true, t);
        Ok(Some(future.into()))
    }

    /// Resume, as `next` does. The value is ignored.
    fn send(&self, #[rename("value")] _value: &Value, t: &mut Thread) -> PyResult<Value> {
        self.__next__(t)?.ok_or_else(|| stop_iteration(Value::NONE))
    }

    /// Close the iterator, and raise the exception.
    fn throw(
        &self,
        thrown: &Value,
        value: Option<&Value>,
        traceback: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        if value.is_some() {
            t.warn::<exceptions::DeprecationWarning>(
                "the (type, exc, tb) signature of throw() is deprecated, use the single-arg signature instead.",
            )?;
        }
        if traceback.0.is_some_and(|traceback| !traceback.is_a::<Traceback>()) {
            return Err(type_error("throw() third argument must be a traceback"));
        }
        let class = thrown.downcast::<Type>().filter(|class| class.is_subclass_of(BaseException::class()));
        let exception = match (class, value.filter(|value| !value.is_none())) {
            (Some(class), Some(value)) if value.class().is_subclass_of(class) => value.convert(t)?,
            (Some(_), Some(value)) => {
                let arguments = value.downcast::<Tuple>().map_or(std::slice::from_ref(value), |all| all.items());
                Raised::instantiate(thrown, arguments, t)?
            }
            (None, Some(_)) if thrown.is_a::<BaseException>() => {
                return Err(type_error("instance exception may not have a separate value"));
            }
            _ => Raised::instance_for(thrown, t)?.ok_or_else(|| {
                type_error("exceptions must be classes deriving BaseException or instances of such a class")
            })?,
        };
        traceback.0.inspect(|traceback| exception.traceback.set(*traceback, t));
        self.close(t);
        Err(Raised::resume(exception))
    }

    /// Let go of the future.
    fn close(&self, t: &mut Thread) {
        self.future.take(t);
    }
}
