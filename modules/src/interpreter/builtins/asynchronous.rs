//! `aiter` and `anext`.

use pyweft_objects::exceptions::StopAsyncIteration;
use pyweft_objects::prelude::*;

pub struct Asynchronous;

#[functions("builtins")]
impl Asynchronous {
    /// Give the iterator that `async for` would use.
    fn aiter(async_iterable: &Value, t: &mut Thread) -> PyResult<Value> {
        let not_iterable = || type_error(format!("'{}' object is not an async iterable", async_iterable.type_name()));
        let iterator = async_iterable.call_special(name!("__aiter__"), &[], t)?.ok_or_else(not_iterable)?;
        if !iterator.has_special(name!("__anext__"), t) {
            return Err(type_error(format!(
                "aiter() returned not an async iterator of type '{}'",
                iterator.type_name()
            )));
        }
        Ok(iterator)
    }

    /// anext(aiterator, default) gives an awaitable for the next item, or for `default` when there are no more.
    fn anext(aiterator: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        let not_iterator = || type_error(format!("'{}' object is not an async iterator", aiterator.type_name()));
        let awaitable = aiterator.call_special(name!("__anext__"), &[], t)?.ok_or_else(not_iterator)?;
        Ok(match default {
            Some(default) => Value::new(NextOrDefault { awaitable, default, iterator: Slot::empty() }),
            None => awaitable,
        })
    }
}

#[derive(Trace)]
#[class(name = "anext_awaitable", methods)]
struct NextOrDefault {
    awaitable: Value,
    default: Value,
    iterator: Slot,
}

impl NextOrDefault {
    fn iterator(&self, t: &mut Thread) -> PyResult<Value> {
        if let Some(iterator) = self.iterator.get() {
            return Ok(iterator);
        }
        let not_awaitable = || type_error(format!("'{}' object can't be awaited", self.awaitable.type_name()));
        let awaited = pyweft_vm::awaitable(&self.awaitable, t)?.ok_or_else(not_awaitable)?;
        let iterator =
            if awaited.is_iterator(t) { awaited } else { awaited.call_method(name!("__await__"), &[], t)? };
        Ok(self.iterator.get_or_insert(iterator, t))
    }

    fn forward(&self, method: Name, args: &[Value], t: &mut Thread) -> PyResult<Value> {
        let result = self.iterator(t)?.call_method(method, args, t).catch::<StopAsyncIteration>()?;
        result.ok_or_else(|| stop_iteration(self.default.clone()))
    }
}

#[methods]
impl NextOrDefault {
    fn __await__(this: &Value) -> &Value {
        this
    }

    fn __iter__(this: &Value) -> &Value {
        this
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.forward(name!("__next__"), &[], t).map(Some)
    }

    /// Resume what is being awaited.
    fn send(&self, value: Value, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("send"), &[value], t)
    }

    /// Raise an exception in what is being awaited.
    fn throw(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("throw"), args, t)
    }

    /// Close what is being awaited.
    fn close(&self, t: &mut Thread) -> PyResult<Value> {
        self.forward(name!("close"), &[], t)
    }
}
