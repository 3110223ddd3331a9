//! The current context, which a context variable holds, and the module's functions.

use pyweft_objects::builtins::ContextVar;
use pyweft_objects::prelude::*;

use super::Shared;
use super::arithmetic::Settings;
use super::context::Context;

pub const IEEE_CONTEXT_MAX_BITS: i64 = 512;

#[derive(Trace)]
struct Variable(Ref<ContextVar>);

impl Default for Variable {
    fn default() -> Self {
        Variable(ContextVar::new(name!("current_context")))
    }
}

impl Context {
    #[inline(always)]
    pub fn current(t: &mut Thread) -> PyResult<Ref<Context>> {
        pyweft_objects::builtins::Context::remembered(t, Context::look_up)
    }

    #[inline(never)]
    fn look_up(t: &mut Thread) -> PyResult<Ref<Context>> {
        let variable = t.state::<Variable>();
        match ContextVar::current_value(&variable.0, t)?.map(Value::into_ref) {
            Some(Ok(context)) => Ok(context),
            _ => Context::start(t),
        }
    }

    /// Gives a thread or task its first context.
    #[cold]
    fn start(t: &mut Thread) -> PyResult<Ref<Context>> {
        let context = Shared::get(t)?.templates[0].fresh_copy(Context::class(), t)?;
        make_current(&context, t).map(|()| context)
    }

    /// The context that an optional argument names, or else the current one.
    #[inline]
    pub fn chosen(argument: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Context>> {
        let Some(given) = argument.0 else { return Context::current(t) };
        given.downcast().cloned().ok_or_else(|| type_error("optional argument must be a context"))
    }
}

fn make_current(context: &Ref<Context>, t: &mut Thread) -> PyResult<()> {
    let variable = t.state::<Variable>();
    variable.0.as_value().call_method(name!("set"), std::slice::from_ref(context.as_value()), t).map(drop)
}

/// Makes a context current for the length of a `with` statement.
#[derive(Trace)]
#[class(module = "decimal", methods)]
struct ContextManager {
    inner: Ref<Context>,
    outer: Ref<Context>,
}

#[methods]
impl ContextManager {
    fn __enter__(&self, t: &mut Thread) -> PyResult<&Ref<Context>> {
        make_current(&self.inner, t).map(|()| &self.inner)
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        make_current(&self.outer, t)
    }
}

pub struct Functions;

#[functions("_decimal")]
impl Functions {
    /// The context of this thread or task. The first call makes it from `DefaultContext`.
    fn getcontext(t: &mut Thread) -> PyResult<Ref<Context>> {
        Context::current(t)
    }

    /// Make a context current. One of the module's three templates is copied first.
    fn setcontext(context: &Value, t: &mut Thread) -> PyResult<()> {
        let context = context.downcast::<Context>().ok_or_else(|| type_error("argument must be a context"))?;
        if Shared::get(t)?.templates.iter().any(|template| template.is(context)) {
            return make_current(&context.fresh_copy(Context::class(), t)?, t);
        }
        make_current(context, t)
    }

    /// A context manager that makes a copy of `ctx`, or of the current context, current. Keywords change the copy.
    fn localcontext(#[named] ctx: Nullable<&Value>, changes: Keywords<'_>, t: &mut Thread) -> PyResult<Value> {
        let (outer, inner) = (Context::current(t)?, Context::chosen(ctx, t)?.copy(t)?);
        for (name, value) in changes.iter() {
            inner.configure(name.to_str()?, value, t)?;
        }
        Ok(Value::new(ContextManager { inner, outer }))
    }

    /// A context for the IEEE 754 interchange format with this many bits.
    #[rename("IEEEContext")]
    fn ieee_context(bits: i64, t: &mut Thread) -> PyResult<Ref<Context>> {
        if !(1..=IEEE_CONTEXT_MAX_BITS).contains(&bits) || bits % 32 != 0 {
            return Err(value_error(format!(
                "argument must be a multiple of 32, with a maximum of {IEEE_CONTEXT_MAX_BITS}"
            )));
        }
        let emax = 3 << (bits / 16 + 3);
        let settings =
            Settings { precision: 9 * bits / 32 - 2, emin: 1 - emax, emax, clamps: true, ..Settings::DEFAULT };
        Context::create(Context::class(), settings, 0, 0, &Shared::get(t)?.signals)
    }
}
