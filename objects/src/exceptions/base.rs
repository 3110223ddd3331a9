//! `BaseException`, whose payload every exception holds. Those with more fields keep them in members.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::prelude::*;

/// The base of every exception.
#[derive(Trace)]
#[class(subclassable, dict, methods)]
pub struct BaseException {
    /// A tuple.
    pub args: Slot,
    pub traceback: Slot,
    pub context: Slot,
    pub cause: Slot,
    /// Holds the Rust error that the host raised this for. Python cannot see it.
    pub host_error: Slot,
    pub suppresses_context: AtomicBool,
    pub(crate) was_injected: AtomicBool,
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
            host_error: Slot::empty(),
            suppresses_context: false.into(),
            was_injected: false.into(),
        };
        Ref::with_class(class, payload)
    }

    /// As `raise ... from cause` does.
    pub fn set_cause(&self, cause: Option<Value>, t: &Thread) {
        self.cause.replace(cause, t);
        self.suppresses_context.store(true, Relaxed);
    }

    pub fn arguments(&self) -> Ref<Tuple> {
        self.args.get_as().unwrap_or_else(Tuple::empty)
    }

    /// What every `__init__` does. `__new__` has usually recorded the same arguments already.
    pub(super) fn record(&self, args: &[Value], t: &Thread) -> PyResult<()> {
        let recorded = self.arguments();
        let recorded = recorded.items();
        if recorded.len() != args.len() || !recorded.iter().zip(args).all(|(old, new)| old.is(new)) {
            self.args.set(Tuple::from_slice(args)?, t);
        }
        Ok(())
    }

    /// `__reduce__`, with the state left out when there is none.
    pub(super) fn reduction(this: &Ref<Self>, args: Ref<Tuple>, state: Option<Ref<Dict>>) -> Value {
        let class = this.as_value().class();
        match state {
            Some(state) => (class, args, state).into(),
            None => (class, args).into(),
        }
    }
}

/// The value for `__context__` or `__cause__`.
fn link(value: Option<Value>, kind: &str) -> PyResult<Option<Value>> {
    match value.ok_or_else(|| type_error(format!("__{kind}__ may not be deleted")))?.unless_none() {
        Some(value) if !value.is_a::<BaseException>() => {
            Err(type_error(format!("exception {kind} must be None or derive from BaseException")))
        }
        link => Ok(link),
    }
}

#[methods]
impl BaseException {
    fn __new__(class: &Ref<Type>, args: Args<'_>) -> PyResult<Ref<Self>> {
        BaseException::create(class, Tuple::from_slice(args.positional())?)
    }

    pub(super) fn __init__(this: &Ref<Self>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        refuse_keywords(&this.as_value().class(), args)?;
        this.record(args.positional(), t)
    }

    pub(super) fn __str__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        let args = self.arguments();
        match args.items() {
            [] => Ok(Str::empty()),
            [only] => only.str(t),
            _ => args.as_value().str(t),
        }
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let (args, mut text) = (this.arguments(), TextBuf::new());
        text.push(&this.as_value().class().name());
        if let [only] = args.items() {
            text.push("(");
            text.push(&only.repr(t)?);
            text.push(")");
        } else {
            text.push(&args.as_value().repr(t)?);
        }
        Ok(text)
    }

    fn __reduce__(this: &Ref<Self>) -> Value {
        BaseException::reduction(this, this.arguments(), this.as_value().existing_dict())
    }

    fn __setstate__(this: &Value, state: &Value, t: &mut Thread) -> PyResult<()> {
        if state.is_none() {
            return Ok(());
        }
        let state = state.downcast::<Dict>().ok_or_else(|| type_error("state is not a dictionary"))?;
        state.items().try_for_each(|(name, value)| this.set_attr(name.as_attribute_name()?, value, t))
    }

    /// Set `__traceback__`, and give back the exception.
    fn with_traceback(this: &Ref<Self>, tb: Value, t: &mut Thread) -> PyResult<Value> {
        this.set_traceback(tb, t).map(|()| this.into())
    }

    /// Append a string to `__notes__`, which tracebacks show after the message.
    fn add_note(this: &Value, note: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        let notes = match this.find_attr(name!("__notes__"), t)? {
            Some(notes) => notes.into_ref().map_err(|_| type_error("Cannot add note: __notes__ is not a list"))?,
            None => {
                let notes = List::empty();
                this.set_attr(name!("__notes__"), &notes, t)?;
                notes
            }
        };
        notes.push(note, t)
    }

    #[getter]
    fn __dict__(this: &Value, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
        this.instance_dict(t)
    }

    #[setter]
    #[rename("set___dict__")]
    fn set_dict(this: &Value, dict: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let dict = dict.ok_or_else(|| type_error("cannot delete __dict__"))?.into_ref();
        let not_a_dict =
            |given: Value| type_error(format!("__dict__ must be set to a dictionary, not a '{}'", given.type_name()));
        this.set_instance_dict(dict.map_err(not_a_dict)?, t)
    }

    #[getter]
    fn args(&self) -> Ref<Tuple> {
        self.arguments()
    }

    #[setter]
    fn set_args(&self, args: &Value, t: &mut Thread) -> PyResult<()> {
        self.args.set(args.to_tuple(t)?, t);
        Ok(())
    }

    #[getter]
    fn __traceback__(&self) -> Value {
        self.traceback.get_or_none()
    }

    #[setter]
    #[rename("set___traceback__")]
    fn set_traceback(&self, traceback: Value, t: &mut Thread) -> PyResult<()> {
        if !traceback.is_none() && !traceback.is_a::<exceptions::Traceback>() {
            return Err(type_error("__traceback__ must be a traceback or None"));
        }
        self.traceback.replace(traceback.unless_none(), t);
        Ok(())
    }

    /// The exception that was being handled when this one was raised.
    #[getter]
    fn __context__(&self) -> Value {
        self.context.get_or_none()
    }

    #[setter]
    #[rename("set___context__")]
    fn assign_context(&self, context: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.context.replace(link(context, "context")?, t);
        Ok(())
    }

    /// The exception named after `from`.
    #[getter]
    fn __cause__(&self) -> Value {
        self.cause.get_or_none()
    }

    #[setter]
    #[rename("set___cause__")]
    fn assign_cause(&self, cause: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.set_cause(link(cause, "cause")?, t);
        Ok(())
    }

    #[getter]
    fn __suppress_context__(&self) -> bool {
        self.suppresses_context.load(Relaxed)
    }

    #[setter]
    #[rename("set___suppress_context__")]
    fn assign_suppression(&self, flag: Option<Value>) -> PyResult<()> {
        let flag = flag.ok_or_else(numeric_attribute_deleted)?;
        let flag = flag.as_bool().ok_or_else(|| type_error("attribute value type must be bool"))?;
        self.suppresses_context.store(flag, Relaxed);
        Ok(())
    }
}

pub(super) fn refuse_keywords(class: &Type, args: Args<'_>) -> PyResult<()> {
    if args.has_keywords() {
        return Err(type_error(format!("{}() takes no keyword arguments", class.full_name())));
    }
    Ok(())
}

pub(super) fn read_only() -> PyResult<()> {
    Err(attribute_error("readonly attribute"))
}

pub(super) fn numeric_attribute_deleted() -> Raised {
    type_error("can't delete numeric/char attribute")
}
