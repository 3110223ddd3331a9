//! `_contextvars`.

use pyweft_objects::builtins::{Context, ContextVar, Token};
use pyweft_objects::prelude::*;

struct ContextVars;

#[functions("_contextvars")]
impl ContextVars {
    /// Make an independent copy of the current context.
    fn copy_context(t: &mut Thread) -> Ref<Context> {
        Context::current(t).copy()
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Context>(t)?;
    module.add_class::<ContextVar>(t)?;
    module.add_class::<Token>(t)?;
    module.add_functions(ContextVars::functions(), t)
}
