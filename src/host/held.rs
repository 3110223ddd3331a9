//! Host values inside Python objects.

use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_objects::prelude::*;

use super::drop_detached;
use crate::Interpreter;
use crate::interpreter::HostValues;

/// The host's `Drop` may run any code, so it must not run while objects are being freed. The object's `__del__` calls
/// [`release`](Self::release).
pub(super) struct Held<T: Send + 'static> {
    pub value: Mutex<Option<T>>,
    host_values: HostValues,
}

impl<T: Send + 'static> Held<T> {
    pub fn new(value: T, t: &Thread) -> PyResult<Held<T>> {
        Ok(Held { value: Mutex::new(Some(value)), host_values: Arc::clone(&Interpreter::of(t)?.core.host_values) })
    }

    pub fn release(&self, t: &mut Thread) -> PyResult<()> {
        let value = self.value.lock().take();
        value.map_or(Ok(()), |value| drop_detached(value, t).map_err(|exception| exception.raise(t)))
    }
}

impl<T: Send + 'static> Drop for Held<T> {
    fn drop(&mut self) {
        // `__del__` did not run, because a subclass replaced it or the interpreter is being freed. Drop the value at
        // shutdown.
        if let Some(value) = self.value.get_mut().take() {
            self.host_values.lock().push(Box::new(value));
        }
    }
}
