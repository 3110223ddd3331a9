//! From Python values to Rust's, through serde.

use pyweft_objects::prelude::*;
use serde::de::value::{Error as Mismatch, MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use crate::Error;

/// Deserialising and dropping recurse, on a stack that nobody watches.
const DEEPEST_NESTING: usize = 64;

/// A copy of a value, taken first so that no `Deserialize` implementation runs between the reads of a container.
enum Data {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Sequence(Vec<Data>),
    Mapping(Vec<(Data, Data)>),
}

pub(crate) fn convert<T: DeserializeOwned>(value: &Value, t: &mut Thread) -> Result<T, Error> {
    T::deserialize(copy(value, 0, t)?).map_err(|mismatch| Error::Conversion(mismatch.to_string()))
}

fn copy(value: &Value, depth: usize, t: &mut Thread) -> Result<Data, Error> {
    let unfit = |reason: String| Err(Error::Conversion(reason));
    if depth > 0 {
        t.poll().map_err(|raised| Error::python(raised, t))?;
    }
    if depth > DEEPEST_NESTING {
        return unfit(format!("it nests more than {DEEPEST_NESTING} deep"));
    }
    if value.is_none() {
        Ok(Data::None)
    } else if let Some(flag) = value.as_bool() {
        Ok(Data::Bool(flag))
    } else if value.is_int() {
        value.convert(t).map(Data::Int).or_else(|_| unfit("an int needs more than 128 bits".into()))
    } else if let Some(number) = value.as_float() {
        Ok(Data::Float(number))
    } else if let Some(text) = value.downcast::<Str>() {
        text.as_text()
            .to_str()
            .map_or_else(|| unfit("a str holds a surrogate".into()), |text| Ok(Data::Text(text.into())))
    } else if let Some(bytes) = value.downcast::<Bytes>() {
        Ok(Data::Bytes(bytes.as_bytes().into()))
    } else if let Some(dict) = value.downcast::<Dict>() {
        let entries = dict.items().map(|(key, value)| Ok((copy(&key, depth + 1, t)?, copy(&value, depth + 1, t)?)));
        entries.collect::<Result<_, _>>().map(Data::Mapping)
    } else if value.is_a::<List>() || value.is_a::<Tuple>() {
        let items = value.to_vec(t).map_err(|raised| Error::python(raised, t))?;
        items.iter().map(|item| copy(item, depth + 1, t)).collect::<Result<_, _>>().map(Data::Sequence)
    } else {
        unfit(format!("a '{}' is not plain data", value.type_name()))
    }
}

impl IntoDeserializer<'_> for Data {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Data {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self {
            Data::None => visitor.visit_unit(),
            Data::Bool(flag) => visitor.visit_bool(flag),
            Data::Int(number) => match (i64::try_from(number), u64::try_from(number)) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => visitor.visit_i128(number),
            },
            Data::Float(number) => visitor.visit_f64(number),
            Data::Text(text) => visitor.visit_string(text),
            Data::Bytes(bytes) => visitor.visit_byte_buf(bytes),
            Data::Sequence(items) => SeqDeserializer::new(items.into_iter()).deserialize_any(visitor),
            Data::Mapping(entries) => MapDeserializer::new(entries.into_iter()).deserialize_any(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self {
            Data::Bytes(bytes) => bytes.into_deserializer().deserialize_any(visitor),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if matches!(self, Data::None) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        match self {
            Data::Text(name) => visitor.visit_enum(name.into_deserializer()),
            Data::Mapping(entries) => {
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entries.into_iter())))
            }
            other => other.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct tuple
        tuple_struct map struct identifier ignored_any
    }
}
