//! Values of the host's inside Python objects.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use pyweft_objects::prelude::*;
use serde::de;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::held::Held;
use crate::Error;
use crate::convert::Data;
use crate::convert::passing::{self, Received};
use crate::error::Failure;

type Contents = Arc<dyn Any + Send + Sync>;

/// A `T` that Rust and Python share, as an instance of the [`Class`](crate::Class) that holds a `T`.
///
/// An `Instance` can be used wherever a serde value can, and the `T` is not copied. Clones refer to the same `T`, which
/// is dropped when neither Rust nor Python refers to it.
pub struct Instance<T>(Arc<T>);

impl<T> Instance<T> {
    /// Wraps `value`, to pass it to Python.
    pub fn new(value: T) -> Instance<T> {
        Instance(Arc::new(value))
    }
}

impl<T> From<Arc<T>> for Instance<T> {
    fn from(value: Arc<T>) -> Instance<T> {
        Instance(value)
    }
}

impl<T> Clone for Instance<T> {
    fn clone(&self) -> Self {
        Instance(Arc::clone(&self.0))
    }
}

impl<T> Deref for Instance<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for Instance<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// An `Instance` can be serialised only into Python.
impl<T: Send + Sync + 'static> Serialize for Instance<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        passing::send(Data::Instance(Arc::clone(&self.0) as Contents, type_name::<T>()), serializer)
    }
}

/// An `Instance` can be deserialised only from Python.
impl<'de, T: Send + Sync + 'static> Deserialize<'de> for Instance<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match passing::receive(passing::INSTANCE, deserializer)? {
            Received::Instance(value) if let Ok(value) = Arc::clone(&value).downcast() => Ok(Instance(value)),
            _ => Err(de::Error::custom(format_args!("expected an instance that holds a {}", type_name::<T>()))),
        }
    }
}

/// The class that the interpreter has for each Rust type.
#[derive(Default, Trace)]
struct Classes(Locked<Vec<Registered>>);

#[derive(Trace)]
struct Registered {
    #[trace(skip, clone)]
    contents: TypeId,
    #[trace(skip, clone)]
    contents_name: &'static str,
    class: Ref<Type>,
}

pub(super) fn register(contents: TypeId, contents_name: &'static str, class: Ref<Type>, t: &mut Thread) {
    t.state::<Classes>().0.update(Registered { contents, contents_name, class }, t, Vec::push);
}

/// The name of each Rust type that has a class, and the name of that class.
pub(super) fn class_names(t: &mut Thread) -> Vec<(&'static str, String)> {
    let classes = t.state::<Classes>();
    let known: Vec<_> = classes.0.lock(t).iter().map(|known| (known.contents_name, known.class.clone())).collect();
    known.into_iter().map(|(contents, class)| (contents, class.name().to_string())).collect()
}

pub(crate) fn wrap_instance(value: &Contents, type_name: &str, t: &mut Thread) -> Result<Value, Failure> {
    let (classes, contents) = (t.state::<Classes>(), Any::type_id(&**value));
    let class = classes.0.lock(t).iter().find(|known| known.contents == contents).map(|known| known.class.clone());
    let unknown = || Error::Conversion { path: String::new(), reason: format!("no host class holds a {type_name}") };
    let class = class.ok_or_else(unknown)?;
    Ok(instantiate(&class, Arc::clone(value), t)?)
}

pub(super) fn instantiate(class: &Type, value: Contents, t: &mut Thread) -> PyResult<Value> {
    Ok(Ref::with_class(class, HostObject { held: Held::new(value, t)? })?.into())
}

/// An object that only keeps a value of the host's alive.
pub(crate) fn hold(value: Contents, t: &mut Thread) -> PyResult<Value> {
    instantiate(HostObject::class(), value, t)
}

pub(crate) fn unwrap_instance(object: &Value) -> Option<Contents> {
    object.downcast::<HostObject>()?.held.value.lock().clone()
}

/// Whether `object` holds the very `value`.
pub(super) fn holds(object: &Value, value: &Contents) -> bool {
    unwrap_instance(object).is_some_and(|held| Arc::ptr_eq(&held, value))
}

/// The base of the host's classes.
#[derive(Trace)]
#[class(name = "host_object", module = "pyweft", subclassable, finalizer, methods)]
pub(super) struct HostObject {
    #[trace(skip)]
    held: Held<Contents>,
}

#[methods]
impl HostObject {
    fn __del__(&self, t: &mut Thread) -> PyResult<()> {
        self.held.release(t)
    }
}
