//! References that may leave their thread.

use std::sync::{Arc, Weak};

use super::Raw;
use crate::thread::{Interpreter, Python, try_current};
use crate::{Thread, Value};

/// A published reference that any thread may hold or drop, attached or not.
pub struct Handle {
    value: Raw,
    interpreter: Weak<pyweft_runtime::InterpreterState<Python>>,
}

// SAFETY: the value is shared, and is touched only by an attached thread of its interpreter.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    pub fn new(value: Value, t: &Thread) -> Handle {
        value.publish(t);
        Handle { value: value.into_raw(), interpreter: Arc::downgrade(t.interpreter()) }
    }

    fn belongs_to(&self, interpreter: &Interpreter) -> bool {
        std::ptr::eq(self.interpreter.as_ptr(), Arc::as_ptr(interpreter))
    }

    /// Returns the value, or `None` if `t` belongs to another interpreter.
    pub fn get(&self, t: &Thread) -> Option<Value> {
        // SAFETY: the handle owns a reference, and `belongs_to` shows that `t` is attached to its interpreter.
        self.belongs_to(t.interpreter()).then(|| unsafe { self.value.to_owned() })?
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if try_current().is_some_and(|thread| self.belongs_to(thread.interpreter())) {
            // SAFETY: the handle owned this reference.
            drop(unsafe { self.value.into_owned() });
        } else if let Some(interpreter) = self.interpreter.upgrade().filter(|_| self.value.is_object()) {
            interpreter.data().dropped_handles.push(self.value.to_word());
        }
    }
}

impl Thread {
    /// Releases the handles that were dropped on threads that were not attached.
    pub(crate) fn release_dropped_handles(&self) {
        while let Some(word) = self.world().dropped_handles.pop() {
            // SAFETY: a dropped handle passed its reference to the queue.
            drop(unsafe { Raw::from_word(word).into_owned() });
        }
    }
}
