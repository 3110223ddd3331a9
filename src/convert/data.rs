//! Rust data on its way into Python.

use std::any::Any;
use std::sync::Arc;

use pyweft_objects::Handle;
use pyweft_objects::prelude::*;

use super::standard::Standard;
use crate::Error;
use crate::error::Failure;

/// A serialised value.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "it is `pub` only for the sealed traits")]
pub enum Data {
    None,
    Bool(bool),
    Int(i64),
    BigInt(IBig),
    Float(f64),
    Text(String),
    /// The name of a field or a variant.
    Name(&'static str),
    Bytes(Vec<u8>),
    /// A date, a time, a `timedelta`, a `Decimal` or a `UUID`.
    Standard(Box<Standard>),
    List(Vec<Data>),
    Tuple(Vec<Data>),
    Dict(Vec<(Data, Data)>),
    /// An enum variant with contents: the enum's name, the variant's name, and the contents.
    Variant(&'static str, &'static str, Box<Data>),
    Object(Arc<Handle>),
    /// A value of a host class, and the name of its type.
    Instance(Arc<dyn Any + Send + Sync>, &'static str),
}

impl Data {
    pub(crate) fn to_value(&self, t: &mut Thread) -> Result<Value, Failure> {
        Ok(match self {
            Data::None => Value::NONE,
            Data::Bool(flag) => (*flag).into(),
            Data::Int(number) => (*number).into(),
            Data::BigInt(number) => number.clone().into(),
            Data::Float(number) => (*number).into(),
            Data::Text(text) => Str::new(text.as_str())?.into(),
            Data::Name(name) => Str::intern(*name).into(),
            Data::Bytes(bytes) => Bytes::new(bytes)?.into(),
            Data::Standard(value) => value.to_value(t)?,
            Data::List(items) => List::new(Data::to_values(items, t)?)?.into(),
            Data::Tuple(items) => Tuple::new(Data::to_values(items, t)?)?.into(),
            Data::Dict(entries) => {
                t.check_stack(" while converting a Rust value")?;
                let dict = Dict::with_capacity(entries.len())?;
                for (key, value) in entries {
                    dict.insert(key.to_value(t)?, value.to_value(t)?, t)?;
                }
                dict.into()
            }
            Data::Variant(_, name, contents) => {
                t.check_stack(" while converting a Rust value")?;
                let dict = Dict::new();
                dict.set_str(name, contents.to_value(t)?, t)?;
                dict.into()
            }
            Data::Object(handle) => handle.get(t).ok_or(Error::WrongInterpreter)?,
            Data::Instance(value, type_name) => crate::host::wrap_instance(value, type_name, t)?,
        })
    }

    pub(crate) fn to_values(items: &[Data], t: &mut Thread) -> Result<Vec<Value>, Failure> {
        t.check_stack(" while converting a Rust value")?;
        let mut values = memory::with_capacity(items.len())?;
        for item in items {
            values.push(item.to_value(t)?);
        }
        Ok(values)
    }
}
