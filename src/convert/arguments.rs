//! From the arguments of a Python call to the parameters of a host function.

use pyweft_objects::prelude::*;
use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::mismatch::Mismatch;
use super::reading::Reader;
use crate::host::Callable;

/// Reads the arguments as the tuple `P`. Keyword arguments become one dict, after the positional arguments.
pub(crate) fn read_arguments<P: DeserializeOwned>(callable: &Callable, args: Args<'_>, t: &mut Thread) -> PyResult<P> {
    let keywords = args.has_keywords().then(|| args.keywords().to_dict(t).map(Value::from)).transpose()?;
    let reader = Reader { t, depth: 0, size: 0 };
    let mut arguments = Arguments { callable, positional: args.positional(), keywords, taken: 0, reader };
    let parameters = P::deserialize(&mut arguments).map_err(|mismatch| match mismatch {
        Mismatch::Raised(raised) => raised,
        unfit => type_error(format!("{}(): {unfit}", callable.name())),
    })?;
    let (most, given) = (arguments.taken, args.positional().len());
    if given > most {
        let plural = if most == 1 { "" } else { "s" };
        return Err(type_error(format!("{}() takes {most} argument{plural} ({given} given)", callable.name())));
    }
    if arguments.keywords.is_some() {
        return Err(type_error(format!("{}() takes no keyword arguments here", callable.name())));
    }
    Ok(parameters)
}

struct Arguments<'a, 't> {
    callable: &'a Callable,
    positional: &'a [Value],
    keywords: Option<Value>,
    taken: usize,
    reader: Reader<'t>,
}

impl<'de> Deserializer<'de> for &mut Arguments<'_, '_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_seq(self)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Arguments<'_, '_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let given = self.positional.get(self.taken);
        self.taken += 1;
        let (callable, number) = (self.callable, self.taken);
        let keywords = self.keywords.take_if(|_| given.is_none());
        let Some(value) = given.or(keywords.as_ref()) else {
            let missing = |_| type_error(format!("{}() is missing argument {number}", callable.name())).into();
            return seed.deserialize(Absent).map(Some).map_err(missing);
        };
        self.reader.part(seed, value).map(Some).map_err(|mismatch| {
            let Mismatch::Unfit { path, reason } = mismatch else { return mismatch };
            let path = path.strip_prefix('.').unwrap_or(&path);
            let place = if path.is_empty() { String::new() } else { format!(" at {path}") };
            let what = match callable.parameter_name(number - 1) {
                Some(name) => format!("argument '{name}'"),
                None if given.is_some() => format!("argument {number}"),
                None => "keyword arguments".to_owned(),
            };
            type_error(format!("{}() {what}{place}: {reason}", callable.name())).into()
        })
    }
}

/// An omitted argument. It deserialises as `None`, or as a struct whose fields all have defaults.
struct Absent;

impl<'de> Deserializer<'de> for Absent {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Mismatch> {
        Err(Mismatch::new("it is missing"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_none()
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
