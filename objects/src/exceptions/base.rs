//! `BaseException`, whose payload every exception holds. Those with more fields keep them in members.

use std::sync::atomic::AtomicBool;

use crate::prelude::*;

/// The base of every exception.
#[derive(Trace)]
#[class(subclassable, dict)]
pub struct BaseException {
    /// A tuple.
    pub args: Slot,
    pub traceback: Slot,
    pub context: Slot,
    pub cause: Slot,
    pub suppresses_context: AtomicBool,
}

impl BaseException {
    /// An instance of `class`, without calling it.
    #[inline]
    pub fn create(class: &Type, args: Ref<Tuple>) -> PyResult<Ref<BaseException>> {
        let payload = BaseException {
            args: Slot::new(args),
            traceback: Slot::empty(),
            context: Slot::empty(),
            cause: Slot::empty(),
            suppresses_context: false.into(),
        };
        Ref::with_class(class, payload)
    }

    /// As `raise ... from cause` does.
    pub fn set_cause(&self, cause: Option<Value>, t: &Thread) {
        self.cause.replace(cause, t);
        self.suppresses_context.store(true, std::sync::atomic::Ordering::Relaxed);
    }
}
