//! The host's functions, aggregates and collations. SQLite knows each by a number that the host chooses.

use std::cmp::Ordering;
use std::ffi::CStr;

use crate::call::Call;
use crate::raw::Phase;
use crate::{Database, Result};

#[derive(Clone, Copy)]
pub enum FunctionKind {
    Scalar {
        is_deterministic: bool,
    },
    Aggregate,
    Window,
    /// Removes the function.
    Removed,
}

/// A method of an aggregate.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Step,
    Inverse,
    Value,
    Finalize,
}

impl Database {
    /// Defines a function of `arity` arguments, or of any number if that is -1.
    pub fn define_function(&self, name: &CStr, arity: i32, kind: FunctionKind, number: usize) -> Result<()> {
        self.call(Phase::InFunction, |call| call.connection().define_function(name, arity, kind, number))
    }

    /// Defines a collation, or removes it if there is no number.
    pub fn define_collation(&self, name: &CStr, number: Option<usize>) -> Result<()> {
        self.call(Phase::InFunction, |call| call.connection().define_collation(name, number))
    }
}

/// Runs a collation. `texts` is `None` if memory ran out. One failure spoils the rest of the call.
pub(crate) fn compare(call: &Call<'_>, collation: usize, texts: Option<(&[u8], &[u8])>) -> Option<Ordering> {
    let texts = texts.filter(|_| !call.is_spoiled.get());
    let order = texts.and_then(|(first, second)| call.call_host(|host| host.compare(collation, first, second)));
    call.is_spoiled.set(order.is_none());
    order
}
