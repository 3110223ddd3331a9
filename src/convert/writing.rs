//! From Rust's values to [`Data`].

use serde::ser::{self, Serialize, Serializer};

use super::mismatch::Mismatch;
use super::standard::{Standard, crates};
use super::wrappers::TIMEDELTA;
use super::{Data, passing};
use crate::Error;
use crate::error::Failure;

pub(crate) fn write<T: Serialize + ?Sized>(value: &T) -> Result<Data, Error> {
    to_data(value).map_err(|mismatch| match mismatch.into() {
        Failure::Other(error) => error,
        Failure::Raised(_) => unreachable!("serialising runs no Python code"),
    })
}

struct Writer;

type Written = Result<Data, Mismatch>;

/// Every value, at any depth, is serialised through this, since only here is its Rust type known.
fn to_data<T: Serialize + ?Sized>(value: &T) -> Written {
    let data = value.serialize(Writer)?;
    match crates::recognise(std::any::type_name::<T>(), &data) {
        Some(standard) => Ok(Data::Standard(Box::new(standard?))),
        None => Ok(data),
    }
}

/// Turns a serialised `Duration` into a `timedelta`.
fn to_timedelta(duration: Data) -> Written {
    let Data::Dict(fields) = duration else { return Ok(duration) };
    let (seconds, nanoseconds) = match fields[..] {
        [(_, Data::Int(seconds)), (_, Data::Int(nanoseconds))] => (seconds, nanoseconds),
        // The seconds need more than 63 bits.
        _ => (i64::MAX, 0),
    };
    Ok(Data::Standard(Box::new(Standard::timedelta(seconds.into(), nanoseconds.into())?)))
}

/// The enum and the variant that a tuple or a struct belongs to, if any.
type Tag = Option<(&'static str, &'static str)>;

fn tagged(tag: Tag, contents: Data) -> Data {
    match tag {
        Some((name, variant)) => Data::Variant(name, variant, Box::new(contents)),
        None => contents,
    }
}

macro_rules! scalars {
    ($($method:ident: $kind:ty => $variant:ident,)*) => {$(
        fn $method(self, value: $kind) -> Written {
            Ok(Data::$variant(value.into()))
        }
    )*};
}

impl Serializer for Writer {
    type Ok = Data;
    type Error = Mismatch;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Items;
    type SerializeMap = Entries;
    type SerializeStruct = Entries;
    type SerializeStructVariant = Entries;

    scalars! {
        serialize_bool: bool => Bool,
        serialize_i8: i8 => Int,
        serialize_i16: i16 => Int,
        serialize_i32: i32 => Int,
        serialize_i64: i64 => Int,
        serialize_i128: i128 => BigInt,
        serialize_u8: u8 => Int,
        serialize_u16: u16 => Int,
        serialize_u32: u32 => Int,
        serialize_u128: u128 => BigInt,
        serialize_f32: f32 => Float,
        serialize_f64: f64 => Float,
        serialize_char: char => Text,
        serialize_str: &str => Text,
        serialize_bytes: &[u8] => Bytes,
    }

    fn serialize_u64(self, number: u64) -> Written {
        Ok(number.try_into().map_or_else(|_| Data::BigInt(number.into()), Data::Int))
    }

    fn serialize_none(self) -> Written {
        Ok(Data::None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        to_data(value)
    }

    fn serialize_unit(self) -> Written {
        Ok(Data::None)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Written {
        Ok(Data::None)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Written {
        Ok(Data::Name(variant))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Written {
        match name {
            passing::OBJECT => passing::take_sent().map_or_else(|| to_data(value), Ok),
            TIMEDELTA => to_data(value).and_then(to_timedelta),
            _ => to_data(value),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Written {
        Ok(tagged(Some((name, variant)), to_data(value).map_err(|error| error.in_field(variant))?))
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Items, Mismatch> {
        Ok(Items { items: Vec::with_capacity(length.unwrap_or(0)), make: Data::List, tag: None })
    }

    fn serialize_tuple(self, length: usize) -> Result<Items, Mismatch> {
        Ok(Items { items: Vec::with_capacity(length), make: Data::Tuple, tag: None })
    }

    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<Items, Mismatch> {
        self.serialize_tuple(length)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Items, Mismatch> {
        Ok(Items { tag: Some((name, variant)), ..self.serialize_tuple(length)? })
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Entries, Mismatch> {
        Ok(Entries { entries: Vec::with_capacity(length.unwrap_or(0)), key: Data::None, tag: None })
    }

    fn serialize_struct(self, _: &'static str, length: usize) -> Result<Entries, Mismatch> {
        self.serialize_map(Some(length))
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Entries, Mismatch> {
        Ok(Entries { tag: Some((name, variant)), ..self.serialize_map(Some(length))? })
    }
}

struct Items {
    items: Vec<Data>,
    make: fn(Vec<Data>) -> Data,
    tag: Tag,
}

macro_rules! items {
    ($($kind:ident::$method:ident),*) => {$(
        impl ser::$kind for Items {
            type Ok = Data;
            type Error = Mismatch;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Mismatch> {
                self.items.push(to_data(item).map_err(|error| error.in_item(self.items.len()))?);
                Ok(())
            }

            fn end(self) -> Written {
                Ok(tagged(self.tag, (self.make)(self.items)))
            }
        }
    )*};
}

items!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

struct Entries {
    entries: Vec<(Data, Data)>,
    /// The key of the value that comes next.
    key: Data,
    tag: Tag,
}

impl Entries {
    fn add<T: Serialize + ?Sized>(&mut self, key: Data, value: &T) -> Result<(), Mismatch> {
        let value = to_data(value).map_err(|error| match &key {
            Data::Name(name) => error.in_field(name),
            Data::Text(name) => error.in_field(name),
            Data::Int(number) => error.in_item(number),
            Data::Standard(key) => error.in_item(key),
            _ => error.in_item("?"),
        })?;
        self.entries.push((key, value));
        Ok(())
    }
}

impl ser::SerializeMap for Entries {
    type Ok = Data;
    type Error = Mismatch;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Mismatch> {
        to_data(key).map(|key| self.key = key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        let key = std::mem::replace(&mut self.key, Data::None);
        self.add(key, value)
    }

    fn end(self) -> Written {
        Ok(Data::Dict(self.entries))
    }
}

macro_rules! fields {
    ($($kind:ident),*) => {$(
        impl ser::$kind for Entries {
            type Ok = Data;
            type Error = Mismatch;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Mismatch> {
                self.add(Data::Name(name), value)
            }

            fn end(self) -> Written {
                Ok(tagged(self.tag, Data::Dict(self.entries)))
            }
        }
    )*};
}

fields!(SerializeStruct, SerializeStructVariant);
