//! Handles to Python objects.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::call::{Continuation, Placement, Target, run_here};
use crate::convert::passing::{self, Received};
use crate::convert::{self, Data};
use crate::error::Failure;
use crate::signature::Arguments;
use crate::{Call, Error, Interpreter, Limits};

/// A Python object, which any thread may hold and use. Clones refer to the same object.
///
/// An `Object` can be used wherever a serde value can: as an argument, as a result, or inside either. It keeps its
/// interpreter running, unless it was made inside a host function. Nearly every method can run Python code, so use
/// [`with_limits`](Self::with_limits) if that code may not return.
///
/// ```
/// let py = pyweft::Interpreter::new()?;
/// let counter: pyweft::Object = py.import("collections")?.call_method("Counter", ("banana",)).run()?;
/// assert_eq!(counter.item::<u32>("a")?, 3);
/// let letters = counter.iter::<char>()?.collect::<Result<String, _>>()?;
/// assert_eq!(letters, "ban");
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone)]
pub struct Object {
    handle: Arc<Handle>,
    interpreter: Interpreter,
}

/// The limits for the handles in a result that is being converted, and the thread's depth of Python frames meanwhile.
#[derive(Default)]
struct Inherited(Option<(Arc<Limits>, usize)>);

/// Converts the result of an operation on a handle that has `limits`. The handles in the result get the same limits.
#[inline]
pub(crate) fn read_with_limits<T: DeserializeOwned>(
    value: &Value,
    limits: Option<&Arc<Limits>>,
    t: &mut Thread,
) -> Result<T, Failure> {
    let Some(limits) = limits else { return convert::read(value, t) };
    let inherited = (Arc::clone(limits), t.attachment.depth());
    let outer = t.local::<Inherited>().0.replace(inherited);
    let result = convert::read(value, t);
    t.local::<Inherited>().0 = outer;
    result
}

impl Object {
    pub(crate) fn new(value: Value, t: &Thread) -> PyResult<Object> {
        let mut interpreter = Interpreter::of(t)?;
        // Converting may run Python code, and what that code passes to a host function is no part of the result.
        let inherited = t.existing_local::<Inherited>().and_then(|inherited| inherited.0.as_ref());
        interpreter.limits =
            inherited.filter(|(_, depth)| *depth == t.attachment.depth()).map(|(limits, _)| limits).cloned();
        Ok(Object { interpreter, handle: Arc::new(Handle::new(value, t)) })
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&Value, &mut Thread) -> Result<R, Failure>) -> Result<R, Error> {
        let Interpreter { core, limits, .. } = &self.interpreter;
        run_here(core, limits.as_deref(), |t| work(&self.handle.get(t).ok_or(Error::WrongInterpreter)?, t))
    }

    /// Converts the value that `find` gets from the object.
    pub(crate) fn fetch<T: DeserializeOwned>(
        &self,
        find: impl FnOnce(&Value, &mut Thread) -> Result<Value, Failure>,
    ) -> Result<T, Error> {
        self.with(|object, t| read_with_limits(&find(object, t)?, self.interpreter.limits.as_ref(), t))
    }

    /// Prepares a call of the function that `target` finds through the object.
    pub(crate) fn call_through<R>(
        &self,
        target: impl FnOnce(Arc<Handle>) -> Target,
        arguments: impl Arguments,
    ) -> Call<R> {
        Call::new(self.interpreter.clone(), target(Arc::clone(&self.handle)), arguments.write())
    }

    /// A handle to the same object, whose every operation has `limits`: calls, attributes, items, conversion, `repr`, and
    /// each step of an iteration. The handles that those return have the same limits.
    #[must_use]
    pub fn with_limits(&self, limits: &Limits) -> Object {
        Object { handle: Arc::clone(&self.handle), interpreter: self.interpreter.with_limits(limits) }
    }

    /// Prepares a call. The arguments are a tuple, such as `()`, `(&order,)` or `("gold", 3)`.
    pub fn call<R>(&self, arguments: impl Arguments) -> Call<R> {
        self.call_through(Target::Function, arguments)
    }

    /// Prepares a call of one of the object's methods, or of one of its functions if it is a module.
    pub fn call_method<R>(&self, name: impl Into<String>, arguments: impl Arguments) -> Call<R> {
        self.call_through(|object| Target::Method(object, name.into()), arguments)
    }

    /// A copy of the object as Rust data.
    pub fn extract<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.fetch(|object, _| Ok(object.clone()))
    }

    /// `object.name`.
    pub fn attr<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.fetch(|object, t| Ok(object.get_attr(&Str::new(name)?, t)?))
    }

    /// `object.name = value`.
    pub fn set_attr(&self, name: &str, value: impl Serialize) -> Result<(), Error> {
        let value = convert::write(&value)?;
        self.with(|object, t| Ok(object.set_attr(&Str::new(name)?, value.to_value(t)?, t)?))
    }

    /// `object[key]`.
    pub fn item<T: DeserializeOwned>(&self, key: impl Serialize) -> Result<T, Error> {
        let key = convert::write(&key)?;
        self.fetch(|object, t| Ok(object.get_item(&key.to_value(t)?, t)?))
    }

    /// `object[key] = value`.
    pub fn set_item(&self, key: impl Serialize, value: impl Serialize) -> Result<(), Error> {
        let (key, value) = (convert::write(&key)?, convert::write(&value)?);
        self.with(|object, t| Ok(object.set_item(&key.to_value(t)?, value.to_value(t)?, t)?))
    }

    /// `iter(object)`. Items are fetched and converted one at a time, so a generator may be endless.
    pub fn iter<T: DeserializeOwned>(&self) -> Result<Iter<T>, Error> {
        let mut continuation = Continuation::default();
        let iterator = self.step(&mut continuation, |object, t| object.get_iter(t).map(Some))?;
        Ok(Iter { iterator, continuation, item: PhantomData })
    }

    /// Runs one step of an iteration, and converts its result.
    fn step<T: DeserializeOwned>(
        &self,
        continuation: &mut Continuation,
        work: impl FnOnce(&Value, &mut Thread) -> PyResult<Option<Value>>,
    ) -> Result<Option<T>, Error> {
        let (placement, limits) = (Placement::here(&self.interpreter.core), self.interpreter.limits.as_ref());
        self.with(|object, t| {
            let result = continuation.step(placement, t, |t| work(object, t))?;
            result.map(|result| read_with_limits(&result, limits, t)).transpose()
        })
    }

    /// `repr(object)`.
    pub fn repr(&self) -> Result<String, Error> {
        self.with(|object, t| Ok(object.repr(t)?.to_string()))
    }

    /// `str(object)`.
    pub fn str(&self) -> Result<String, Error> {
        self.with(|object, t| Ok(object.str(t)?.to_string()))
    }

    /// The name of the object's class.
    pub fn type_name(&self) -> Result<String, Error> {
        self.with(|object, _| Ok(object.class().name().to_string()))
    }
}

/// An `Object` can be serialised only into its own interpreter.
impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        passing::send(Data::Object(Arc::clone(&self.handle)), serializer)
    }
}

/// An `Object` can be deserialised only from Python.
impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match passing::receive(passing::OBJECT, deserializer)? {
            Received::Object(object) => Ok(object),
            Received::Instance(_) => Err(de::Error::custom("expected a Python object")),
        }
    }
}

/// Runs no Python code, so it shows nothing of the object. Use [`Object::repr`] for that.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Object").finish_non_exhaustive()
    }
}

/// An iterator over a Python iterable. It ends after its first error.
pub struct Iter<T> {
    iterator: Option<Object>,
    continuation: Continuation,
    item: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Iterator for Iter<T> {
    type Item = Result<T, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let iterator = self.iterator.take()?;
        let item = iterator.step(&mut self.continuation, Value::next_item);
        self.iterator = matches!(item, Ok(Some(_))).then_some(iterator);
        item.transpose()
    }
}

impl<T: DeserializeOwned> std::iter::FusedIterator for Iter<T> {}

impl<T> fmt::Debug for Iter<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Iter").finish_non_exhaustive()
    }
}
