//! From an [`Exception`] to the object that Python raises.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::{fmt, io};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_runtime::{ThreadState, Ticket};

use super::exception::Parts;
use super::{Exception, PythonError};

impl Exception {
    pub(crate) fn raise(self, t: &mut Thread) -> Raised {
        match self.instance(&mut Made::new(), t) {
            Ok(exception) if !exception.context.is_empty() => Raised::resume(exception),
            Ok(exception) => Raised::from_exception(exception),
            Err(raised) => raised,
        }
    }

    fn instance(&self, made: &mut Made, t: &mut Thread) -> PyResult<Ref<BaseException>> {
        t.check_stack(" while making an exception")?;
        let Parts { class, message, errno, cause, context, notes, members, model, host_error } = &*self.0;
        let exception = match (model, errno) {
            (Some(model), _) => rebuild(model, made, t)?,
            (None, Some(errno)) => exceptions::os_error(io::Error::from_raw_os_error(*errno), &[], t).into_exception(),
            (None, None) => {
                let members = members.iter().map(|member| member.instance(made, t)).collect::<PyResult<_>>()?;
                create(std::slice::from_ref(class), message, members, t)?
            }
        };
        host_error.iter().for_each(|error| error.attach(&exception, t));
        let [cause, context] = [cause, context].map(|other| other.as_ref().map(|other| other.instance(made, t)));
        link(exception, cause.transpose()?, context.transpose()?, notes, t)
    }

    pub(crate) fn inject(self, thread: &Arc<ThreadState<Python>>) -> Option<Injection> {
        let ticket = thread.inject(Box::new(|t| self.raise(t))).ok()?;
        Some(Injection { thread: Arc::downgrade(thread), ticket })
    }
}

/// The exceptions rebuilt so far. The same exception is often both the cause and the context of another.
type Made = HashMap<*const super::python::Details, Ref<BaseException>>;

/// Returns the original exception object if `error` kept it, and otherwise builds a copy.
fn rebuild(error: &PythonError, made: &mut Made, t: &mut Thread) -> PyResult<Ref<BaseException>> {
    t.check_stack(" while making an exception")?;
    let original = error.0.original.as_ref().and_then(|original| original.get(t)?.into_ref().ok());
    if let Some(exception) = original.or_else(|| made.get(&Arc::as_ptr(&error.0)).cloned()) {
        return Ok(exception);
    }
    let members = error.members().iter().map(|member| rebuild(member, made, t)).collect::<PyResult<_>>()?;
    let exception = create(&error.0.classes, error.0.argument.as_deref().unwrap_or(error.message()), members, t)?;
    error.0.host_error.iter().for_each(|error| error.attach(&exception, t));
    made.insert(Arc::as_ptr(&error.0), exception.clone());
    let [cause, context] = [error.cause(), error.context()].map(|other| other.map(|other| rebuild(other, made, t)));
    link(exception, cause.transpose()?, context.transpose()?, error.notes(), t)
}

/// Looks up an exception class by name. `None` if there is no such exception class.
pub(crate) fn find_class(path: &str, t: &mut Thread) -> PyResult<Option<Ref<Type>>> {
    let (module, name) = path.rsplit_once('.').unwrap_or(("builtins", path));
    let name = Str::new(name)?;
    let global = t.globals(0).filter(|_| !path.contains('.')).and_then(|globals| globals.get_name(&name));
    match global.map_or_else(|| t.import(module)?.get_attr(&name, t), Ok) {
        Ok(class) => Ok(class.into_ref::<Type>().ok().filter(|class| class.is_subclass_of(BaseException::class()))),
        Err(raised) if raised.exception().is_interrupt() => Err(raised),
        Err(_) => Ok(None),
    }
}

/// An instance of the first of `classes` that exists here.
fn create(
    classes: &[String],
    message: &str,
    members: Vec<Ref<BaseException>>,
    t: &mut Thread,
) -> PyResult<Ref<BaseException>> {
    let Some(class) = classes.iter().find_map(|class| find_class(class, t).transpose()).transpose()? else {
        let class = classes.first().map_or("", String::as_str);
        return Err(runtime_error(format!("{message} (raised as '{class}', which is no exception class)")));
    };
    let text = Value::from(Str::new(message)?);
    if class.is_subclass_of(exceptions::BaseExceptionGroup::class()) {
        return Raised::instantiate(
            class.as_value(),
            &[text, List::new(members.into_iter().map(Value::from))?.into()],
            t,
        );
    }
    let args = if message.is_empty() { &[] } else { std::slice::from_ref(&text) };
    match Raised::instantiate(class.as_value(), args, t) {
        // The constructor takes other arguments, so create the instance without calling it.
        Err(raised) if raised.is::<exceptions::TypeError>() => BaseException::create(&class, Tuple::from_slice(args)?),
        result => result,
    }
}

fn link(
    exception: Ref<BaseException>,
    cause: Option<Ref<BaseException>>,
    context: Option<Ref<BaseException>>,
    notes: &[String],
    t: &mut Thread,
) -> PyResult<Ref<BaseException>> {
    if let Some(cause) = cause {
        exception.set_cause(Some(cause.into()), t);
    }
    if let Some(context) = context {
        BaseException::chain(&exception, &context, t);
    }
    for note in notes {
        exception.as_value().call_method(name!("add_note"), &[Str::new(note.as_str())?.into()], t)?;
    }
    Ok(exception)
}

/// An exception that has been sent to a thread, and may not have been raised yet.
pub struct Injection {
    thread: Weak<ThreadState<Python>>,
    ticket: Ticket,
}

impl Injection {
    /// Withdraws the exception. Returns true if it has not been raised, and now never will be. Returns false if it has
    /// been raised or its thread has ended.
    pub fn withdraw(self) -> bool {
        self.thread.upgrade().is_some_and(|thread| thread.withdraw(self.ticket).is_some())
    }
}

impl fmt::Debug for Injection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Injection").finish_non_exhaustive()
    }
}
