//! Bound methods.

use crate::prelude::*;

/// A function together with the object that it was looked up on.
#[derive(Trace)]
#[class(name = "method", weakrefs, call = BoundMethod::call_object)]
pub struct BoundMethod {
    pub function: Value,
    pub receiver: Value,
}

impl BoundMethod {
    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let method = this.convert::<&BoundMethod>(t)?;
        args.after(&method.receiver, |args| method.function.call_with(args, t))
    }
}
