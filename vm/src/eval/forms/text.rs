//! Building strings.

use super::prelude::*;
use crate::general;

pub fn format(at: At<'_, Format>, mut run: Run<'_>) -> Halt {
    let result = run
        .operate(&*at, |[value, spec], t| value.format(spec.downcast().unwrap_or(&Str::empty()), t).map(Value::from));
    at.finish_or_miss(run, result)
}

pub fn build(at: At<'_, Build>, mut run: Run<'_>) -> Halt {
    let result = join(&at, run.reborrow());
    at.finish(run, result)
}

#[inline(never)]
fn join(op: &Build, mut context: Context<'_>) -> PyResult<Value> {
    let parts = op.items.span();
    context
        .call_back(op, |frame, t| frame.lend(parts.first(), parts.count(), |parts| general::literals::string(parts, t)))
}
