//! How handles pass through serde, whose data model has no place for them.
//!
//! A handle is serialised as a newtype struct with a reserved name, while the handle itself is passed in a
//! thread-local. This crate's serialiser and deserialiser recognise the name. Any other gets an error.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserializer, Visitor};
use serde::ser::{self, Serialize, Serializer};

use super::Data;
use crate::Object;

pub(crate) const OBJECT: &str = "pyweft::Object";
pub(crate) const INSTANCE: &str = "pyweft::Instance";

/// A handle that is being passed out of Python.
pub(crate) enum Received {
    Object(Object),
    Instance(Arc<dyn Any + Send + Sync>),
}

thread_local! {
    static SENT: Cell<Option<Data>> = const { Cell::new(None) };
    static RECEIVED: Cell<Option<Received>> = const { Cell::new(None) };
}

struct Refusal;

impl Serialize for Refusal {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(ser::Error::custom("a pyweft handle can be passed only to Python"))
    }
}

pub(crate) fn send<S: Serializer>(data: Data, serializer: S) -> Result<S::Ok, S::Error> {
    SENT.set(Some(data));
    let result = serializer.serialize_newtype_struct(OBJECT, &Refusal);
    SENT.take();
    result
}

pub(super) fn take_sent() -> Option<Data> {
    SENT.take()
}

struct Receiver;

impl Visitor<'_> for Receiver {
    type Value = Received;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value straight from Python (a handle cannot be inside an untagged or flattened type)")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Received, E> {
        RECEIVED.take().ok_or_else(|| E::invalid_type(de::Unexpected::Unit, &self))
    }
}

/// `kind` is [`OBJECT`] or [`INSTANCE`].
pub(crate) fn receive<'de, D: Deserializer<'de>>(kind: &'static str, deserializer: D) -> Result<Received, D::Error> {
    deserializer.deserialize_newtype_struct(kind, Receiver)
}

pub(super) fn hand_over<'de, V: Visitor<'de>, E: de::Error>(received: Received, visitor: V) -> Result<V::Value, E> {
    RECEIVED.set(Some(received));
    let result = visitor.visit_unit();
    RECEIVED.take();
    result
}
