//! Calls that name arguments, or whose function has more than positional parameters.

use pyweft_objects::BoundMethod;
use pyweft_objects::native::Builtin;

use super::calls::{call_other_class, specialise};
use super::natives;
use super::prelude::*;
use crate::Function;

pub fn call_by_binding(at: At<'_, Call>, run: Run<'_>) -> Halt {
    at.enter_by_binding(run, call_otherwise)
}

/// The general form takes a Python callee, so that the call uses no native stack, and reports what is wrong with it.
#[inline(never)]
fn call_otherwise(at: At<'_, Call>, run: Run<'_>) -> Halt {
    match run.read(&at.arguments.callee()) {
        called if called.exact::<Function>().is_some() || called.exact::<BoundMethod>().is_some() => at.miss(run),
        called if called.holding::<Type>().is_some() => call_other_class(at, run),
        _ if at.keywords.is_empty() => specialise(at, run),
        called if called.holding::<Builtin>().is_some() => natives::call_builtin(at, run),
        _ => natives::call_by_protocol(at, run),
    }
}
