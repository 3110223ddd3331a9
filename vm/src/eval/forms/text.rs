//! Building strings.

use pyweft_compiler::bytecode::Reg;

use super::prelude::*;

/// `a = format(b, c)`
pub fn format(at: Site, run: Run<'_>) -> Halt {
    let format = |[value, spec]: [Value; 2], t: &mut Thread| {
        value.format(spec.downcast().unwrap_or(&Str::empty()), t).map(Value::from)
    };
    let result = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, format);
    run.finish_or_miss(at, result)
}

/// Joins the `c` temporaries from `b` on.
pub fn build(at: Site, run: Run<'_>) -> Halt {
    let result = join(at, run.t);
    run.finish(at, result)
}

#[inline(never)]
fn join(at: Site, t: &mut Thread) -> PyResult<Value> {
    at.save();
    at.frame().lend(Reg(at.op().b), at.op().c.into(), |parts| crate::general::displays::string(parts, t))
}
