//! What a call does, in a form that can go to another thread.

use std::sync::Arc;

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use pyweft_vm::generator::Coroutine;
use serde::de::DeserializeOwned;

use super::Limits;
use super::spans::CallSpan;
use crate::convert::Data;
use crate::error::Failure;
use crate::{Error, namespace, object, source};

pub(crate) enum Target {
    Function(Arc<Handle>),
    Method(Arc<Handle>, String),
    /// A function of a namespace, by its name.
    Variable(Arc<Handle>, String),
    /// A function of a module, by their names.
    Imported {
        module: String,
        name: String,
    },
    Module {
        name: String,
        source: String,
    },
    Script {
        name: String,
        source: String,
    },
}

impl Target {
    /// The name that thread dumps and spans show.
    pub(super) fn name(&self) -> &str {
        match self {
            Target::Function(_) => "",
            Target::Method(_, name) | Target::Variable(_, name) | Target::Imported { name, .. } => name,
            Target::Module { name, .. } | Target::Script { name, .. } => name,
        }
    }
}

/// A call's target and arguments. It holds no `Interpreter`, so dropping the last handle still cancels the call.
pub(super) struct Work {
    pub target: Target,
    pub arguments: Vec<Data>,
    pub keywords: Vec<(Data, Data)>,
    /// The limits of the handle that made the call, which the handles in its result get too.
    pub handle_limits: Option<Arc<Limits>>,
    pub span: Option<Arc<CallSpan>>,
}

impl Work {
    /// Opens the call's span, as a child of the calling thread's.
    #[inline]
    pub fn begin_span(&mut self) -> Option<Arc<CallSpan>> {
        self.span = CallSpan::begin(&self.target).map(Arc::new);
        self.span.clone()
    }

    pub fn run<R: DeserializeOwned>(mut self, t: &mut Thread) -> Result<R, Failure> {
        let limits = self.handle_limits.take();
        object::read_with_limits(&self.evaluate(t)?, limits.as_ref(), t)
    }

    pub fn evaluate(self, t: &mut Thread) -> Result<Value, Failure> {
        let function = match &self.target {
            Target::Function(function) => {
                let function = function.get(t).ok_or(Error::WrongInterpreter)?;
                self.span.as_ref().inspect(|span| span.name_after(&function));
                function
            }
            Target::Variable(globals, name) => {
                namespace::variable(&globals.get(t).ok_or(Error::WrongInterpreter)?, name, t)?
            }
            Target::Method(object, name) => {
                object.get(t).ok_or(Error::WrongInterpreter)?.get_attr(&Str::new(name.as_str())?, t)?
            }
            Target::Imported { module, name } => t.import(module)?.get_attr(&Str::new(name.as_str())?, t)?,
            Target::Module { .. } | Target::Script { .. } if !self.keywords.is_empty() => {
                return Err(type_error("loading a module takes no keyword arguments").into());
            }
            Target::Module { name, source } => {
                let globals = source::load_module(name, source, t)?;
                // If a module raises the recursion limit, keep it for the module's functions, which run in later calls.
                let limit = t.attachment.recursion_limit().max(t.interpreter().recursion_limit());
                t.attachment.own_recursion_limit().inspect(|_| t.interpreter().set_recursion_limit(limit));
                return Ok(globals.into());
            }
            Target::Script { name, source } => {
                let globals = source::new_globals(t)?;
                source::run_source(name, source, &globals, t)?;
                return Ok(globals.into());
            }
        };
        let arguments = Data::to_values(&self.arguments, t)?;
        let result = if self.keywords.is_empty() {
            function.call(&arguments, t)?
        } else {
            let keywords = Data::Dict(self.keywords).to_value(t)?;
            function.call_unpacked(&arguments, keywords.downcast::<Dict>().map(|keywords| &**keywords), t)?
        };
        if result.is_exactly::<Coroutine>() {
            let outcome = run_coroutine(&result, t);
            if outcome.is_err() {
                // The coroutine may not have started, and would then warn that it was never awaited.
                _ = result.call_method(name!("close"), &[], t);
            }
            return Ok(outcome?);
        }
        Ok(result)
    }
}

fn run_coroutine(coroutine: &Value, t: &mut Thread) -> PyResult<Value> {
    HostCall::import_uncharged("asyncio", "run", t)?;
    HostCall::import_uncharged("_pyweft_calls", "run_coroutine", t)?.call1(coroutine, t)
}
