//! The exception in flight.

use super::classes::*;
use crate::memory::insisting;
use crate::prelude::{Args, BaseException, Class, Ref, Str, Text, Thread, Tuple, Type, Value};
use crate::thread::current;

pub type PyResult<T> = Result<T, Raised>;

/// An exception on its way up the stack. Making one sets its context.
pub struct Raised(Ref<BaseException>);

impl Raised {
    /// `raise exception`.
    #[inline]
    pub fn from_exception(exception: Ref<BaseException>) -> Raised {
        let thread = current();
        if let Some(handled) = thread.handled_exception() {
            BaseException::chain(&exception, handled, thread);
        }
        Raised(exception)
    }

    /// Lets an exception travel on, with the context that it has.
    #[inline(always)]
    pub fn resume(exception: Ref<BaseException>) -> Raised {
        Raised(exception)
    }

    /// An instance of a native class with these `args`. Its `__init__` does not run.
    #[cold]
    pub fn with_args(class: &Type, args: Ref<Tuple>) -> Raised {
        let has_failed = current().take_late_failure();
        let (class, args) = if has_failed { (&**MemoryError::class(), Tuple::empty()) } else { (class, args) };
        insisting(|| BaseException::create(class, args)).map_or_else(|raised| raised, Raised::from_exception)
    }

    #[inline]
    pub fn new<E: Class>(message: impl AsRef<str>) -> Raised {
        Raised::with_message(E::class(), message.as_ref())
    }

    #[cold]
    fn with_message(class: &Type, message: &str) -> Raised {
        Raised::with_args(class, Tuple::of([message.into()]))
    }

    /// With a message that may hold surrogates.
    pub fn with_text<'a, E: Class>(message: impl Into<Text<'a>>) -> Raised {
        Str::new(message).map_or_else(|raised| raised, |text| Raised::with_args(E::class(), Tuple::of([text.into()])))
    }

    /// With no arguments.
    pub fn bare<E: Class>() -> Raised {
        Raised::with_args(E::class(), Tuple::empty())
    }

    /// `raise class(*args)`.
    pub fn by_calling(class: &Value, args: &[Value], t: &mut Thread) -> Raised {
        Raised::instantiate(class, args, t).map_or_else(|raised| raised, Raised::from_exception)
    }

    /// `class(*args)`, which must give an exception.
    pub fn instantiate(class: &Value, args: &[Value], t: &mut Thread) -> PyResult<Ref<BaseException>> {
        class.call_with(Args::positional_only(args), t)?.into_ref().or_else(|made| {
            let (class, made) = (class.repr(t)?, made.class().as_value().repr(t)?);
            Err(type_error(format!("calling {class} should have returned an instance of BaseException, not {made}")))
        })
    }

    /// What `raise value` raises: an instance as it is, or a class called without arguments. `None` for anything else.
    pub fn instance_for(value: &Value, t: &mut Thread) -> PyResult<Option<Ref<BaseException>>> {
        match value.downcast::<Type>() {
            Some(class) if class.is_subclass_of(BaseException::class()) => Raised::instantiate(value, &[], t).map(Some),
            _ => Ok(value.downcast().cloned()),
        }
    }

    #[inline(always)]
    pub fn exception(&self) -> &Ref<BaseException> {
        &self.0
    }

    #[inline(always)]
    pub fn into_exception(self) -> Ref<BaseException> {
        self.0
    }

    #[inline(always)]
    pub fn as_value(&self) -> &Value {
        self.0.as_value()
    }

    /// Whether `except E` would catch it.
    #[inline]
    pub fn is<E: Class>(&self) -> bool {
        self.as_value().is_a::<E>()
    }

    /// `raise self from cause`, inside a handler for `cause`.
    pub fn caused_by(self, cause: Raised, t: &Thread) -> Raised {
        self.0.set_cause(Some(cause.as_value().clone()), t);
        self.after(cause, t)
    }

    /// As if raised inside a handler for `context`.
    pub fn after(self, context: Raised, t: &Thread) -> Raised {
        BaseException::chain(&self.0, &context.0, t);
        self
    }

    /// Adds a note. If that fails, the failure is raised instead.
    pub fn with_note(self, note: impl AsRef<str>, t: &mut Thread) -> Raised {
        match self.as_value().call_method(crate::name!("add_note"), &[note.as_ref().into()], t) {
            Ok(_) => self,
            Err(failure) => failure.after(self, t),
        }
    }

    /// The value of a `StopIteration`, or else the exception itself.
    pub fn into_stop_value(self) -> PyResult<Value> {
        if self.is::<StopIteration>() {
            Ok(self.as_value().member(STOP_VALUE).unwrap_or(Value::NONE))
        } else {
            Err(self)
        }
    }
}

impl std::fmt::Debug for Raised {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let message =
            self.0.args.get_as::<Tuple>().and_then(|args| Some(args.items().first()?.downcast::<Str>()?.to_string()));
        write!(formatter, "{}: {}", self.as_value().type_name(), message.unwrap_or_default())
    }
}

/// `except E` for results.
pub trait Catch<T> {
    /// `None` if an `E` was raised.
    fn catch<E: Class>(self) -> PyResult<Option<T>>;
}

impl<T> Catch<T> for PyResult<T> {
    #[inline]
    fn catch<E: Class>(self) -> PyResult<Option<T>> {
        match self {
            Ok(value) => Ok(Some(value)),
            Err(raised) if raised.is::<E>() => Ok(None),
            Err(raised) => Err(raised),
        }
    }
}

macro_rules! shorthands {
    ($($name:ident: $class:ty),*) => {$(
        #[inline]
        pub fn $name(message: impl AsRef<str>) -> Raised {
            Raised::new::<$class>(message)
        }
    )*};
}

shorthands!(
    type_error: TypeError, value_error: ValueError, index_error: IndexError, attribute_error: AttributeError,
    runtime_error: RuntimeError, overflow_error: OverflowError, zero_division_error: ZeroDivisionError,
    not_implemented_error: NotImplementedError, system_error: SystemError
);

#[cold]
pub fn memory_error() -> Raised {
    Raised::bare::<MemoryError>()
}

#[cold]
pub fn key_error(key: &Value) -> Raised {
    Raised::with_args(KeyError::class(), Tuple::of([key.clone()]))
}

/// `doing` completes the message, as in " in comparison".
#[cold]
pub fn recursion_error(doing: &str) -> Raised {
    Raised::new::<RecursionError>(format!("maximum recursion depth exceeded{doing}"))
}

/// What ends a generator that returns `value`.
pub fn stop_iteration(value: Value) -> Raised {
    let args = if value.is_none() { Tuple::empty() } else { Tuple::of([value.clone()]) };
    let raised = Raised::with_args(StopIteration::class(), args);
    raised.as_value().set_member(STOP_VALUE, Some(value), current());
    raised
}
