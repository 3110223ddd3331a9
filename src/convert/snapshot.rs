//! A copy of a Python value that outlives its interpreter, for when the Rust type is chosen only later.
//!
//! Taking one reads objects as they are stored. It runs no property, `__iter__` or `__getattr__`, except to read a
//! [`Standard`] value, whose time zone may be written in Python.

use pyweft_objects::builtins::{AnySet, ByteArray};
use pyweft_objects::prelude::*;
use pyweft_objects::{Builtin, Kind};
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::mismatch::Mismatch;
use super::reading::{DEEPEST_NESTING, bytes_in};
use super::standard::Standard;
use crate::Error;

/// The assumed size of an attribute, without its name and its contents. It covers the reason why one is missing.
const ATTRIBUTE_SIZE: usize = 128;

pub(crate) enum Snapshot {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Standard(Box<Standard>),
    /// A member of an `enum.Enum`: its name, and the int or str that it also is, if any.
    Member(String, Option<Box<Snapshot>>),
    Items(Vec<Snapshot>),
    Entries(Vec<(Snapshot, Snapshot)>),
    /// What could not be copied, and why.
    Missing(String),
}

/// The attributes that an object stores, and that `is_wanted` accepts. Takes their size from `room`.
pub(crate) fn attributes_of(
    object: &Value,
    is_wanted: impl Fn(&str) -> bool,
    room: &mut usize,
    t: &mut Thread,
) -> Vec<(String, Snapshot)> {
    let mut copier = Copier { room: *room, depth: 0, t };
    let (stored, mut attributes) = (copier.stored_attributes(object).unwrap_or_default(), Vec::new());
    for (name, value) in stored.into_iter().filter(|(name, _)| is_wanted(name)) {
        // One attribute gets half of the room, so that a huge one leaves some for the others.
        let reserved = copier.room / 2;
        copier.room -= reserved;
        let copy = copier.copy(&value);
        copier.room += reserved;
        let is_stopped = matches!(&copy, Err(Mismatch::Raised(raised)) if raised.exception().is_interrupt());
        attributes.push((name, copy.unwrap_or_else(|why| Snapshot::Missing(reason(why)))));
        if is_stopped {
            copier.room = 0;
        }
    }
    *room = copier.room;
    attributes
}

fn reason(mismatch: Mismatch) -> String {
    match mismatch {
        Mismatch::Unfit { reason, .. } => reason,
        Mismatch::Raised(raised) => format!("copying it raised {:.100}", raised.as_value().type_name()),
    }
}

struct Copier<'t> {
    /// The bytes that the copy may still take.
    room: usize,
    depth: usize,
    t: &'t mut Thread,
}

impl Copier<'_> {
    fn spend(&mut self, bytes: usize) -> Result<(), Mismatch> {
        let left = self.room.checked_sub(bytes).filter(|_| memory::can_have(bytes));
        self.room = left.ok_or_else(|| Mismatch::new("it was left out to save memory"))?;
        Ok(())
    }

    fn spend_on_values(&mut self, count: usize) -> Result<(), Mismatch> {
        self.spend(count.saturating_mul(size_of::<Snapshot>()))
    }

    fn text(&mut self, text: &Str) -> Result<String, Mismatch> {
        self.spend(text.as_bytes().len())?;
        Ok(text.as_text().to_str().ok_or_else(|| Mismatch::new("the str holds a surrogate"))?.to_owned())
    }

    /// The fields of the object's classes, such as `__slots__`, and then its `__dict__`, as far as there is room.
    fn stored_attributes(&mut self, object: &Value) -> Result<Vec<(String, Value)>, Mismatch> {
        let mut stored = Vec::new();
        for class in object.class().mro().iter().flat_map(|classes| classes.items()) {
            let Some(class) = class.downcast::<Type>() else { continue };
            let is_field = |member: &Builtin| matches!(member.kind(), Kind::Getter | Kind::Member);
            let members: Vec<Value> = match class.as_native_class() {
                Some(native) => native.members().filter(|it| is_field(it.payload())).map(|it| it.to_value()).collect(),
                None => class.namespace()?.items().map(|(_, member)| member).collect(),
            };
            // The room bounds the time as well.
            self.spend(members.len())?;
            for member in members.iter().filter_map(Value::downcast::<Builtin>).filter(|member| is_field(member)) {
                let name = member.member().map_or_else(|| Str::intern(member.name()).clone(), |slot| slot.name.clone());
                if !name.as_bytes().starts_with(b"__")
                    && let Ok(value) = Builtin::get(member, Some(object), class.as_value(), self.t)
                {
                    self.keep(&name, value, &mut stored);
                }
            }
        }
        for (name, value) in object.instance_dict(self.t)?.iter().flat_map(|dict| dict.items()) {
            if self.room < ATTRIBUTE_SIZE {
                break;
            }
            name.downcast::<Str>().inspect(|name| self.keep(name, value, &mut stored));
        }
        Ok(stored)
    }

    fn keep(&mut self, name: &Str, value: Value, stored: &mut Vec<(String, Value)>) {
        if let Ok(name) = self.spend(ATTRIBUTE_SIZE).and_then(|()| self.text(name)) {
            stored.push((name, value));
        }
    }

    fn copy(&mut self, value: &Value) -> Result<Snapshot, Mismatch> {
        if self.depth == DEEPEST_NESTING {
            return Err(Mismatch::new(format_args!("it nests more than {DEEPEST_NESTING} deep")));
        }
        self.t.check_stack(" while copying a value for Rust")?;
        self.depth += 1;
        let copy = self.copy_by_type(value);
        self.depth -= 1;
        copy
    }

    fn copy_by_type(&mut self, value: &Value) -> Result<Snapshot, Mismatch> {
        let scalar = self.scalar(value)?;
        if value.class().is_heap_class() && value.class().lookup(name!("_member_names_"), self.t).is_some() {
            let name = value.instance_dict(self.t)?.and_then(|dict| dict.get_name(name!("_name_")));
            if let Some(name) = name.as_ref().and_then(Value::downcast::<Str>) {
                self.spend_on_values(1)?;
                return Ok(Snapshot::Member(self.text(name)?, scalar.map(Box::new)));
            }
        }
        if let Some(scalar) = scalar {
            Ok(scalar)
        } else if let Some(tuple) = value.downcast::<Tuple>() {
            self.spend_on_values(tuple.items().len())?;
            self.items(tuple.items())
        } else if let Some(list) = value.downcast::<List>() {
            self.spend_on_values(list.len())?;
            let items = list.to_vec(self.t)?;
            self.items(&items)
        } else if let Some(set) = AnySet::of(value) {
            let count = set.len(self.t);
            self.spend_on_values(count)?;
            let items = set.to_vec(self.t)?;
            self.items(&items)
        } else if let Some(dict) = value.downcast::<Dict>() {
            let entries = dict.items().map(|(key, value)| {
                self.spend_on_values(2)?;
                Ok((self.copy(&key)?, self.copy(&value)?))
            });
            entries.collect::<Result<_, _>>().map(Snapshot::Entries)
        } else if value.class().lookup(name!("__dataclass_fields__"), self.t).is_some() {
            let fields = self.stored_attributes(value)?.into_iter();
            // Fields have been dropped if the room has run out.
            self.spend(ATTRIBUTE_SIZE)?;
            let entries = fields.map(|(name, value)| Ok((Snapshot::Text(name), self.copy(&value)?)));
            entries.collect::<Result<_, _>>().map(Snapshot::Entries)
        } else {
            let reason = format!("a '{:.100}' object is not copied with its exception", value.type_name());
            self.spend(reason.len()).map(|()| Snapshot::Missing(reason))
        }
    }

    fn items(&mut self, items: &[Value]) -> Result<Snapshot, Mismatch> {
        let mut copies = memory::with_capacity(items.len())?;
        for item in items {
            copies.push(self.copy(item)?);
        }
        Ok(Snapshot::Items(copies))
    }

    fn scalar(&mut self, value: &Value) -> Result<Option<Snapshot>, Mismatch> {
        Ok(Some(if value.is_none() {
            Snapshot::None
        } else if let Some(flag) = value.as_bool() {
            Snapshot::Bool(flag)
        } else if let Some(number) = value.as_big() {
            Snapshot::Int(i128::try_from(&*number).map_err(|_| Mismatch::new("the int needs more than 128 bits"))?)
        } else if let Some(number) = value.as_float() {
            Snapshot::Float(number)
        } else if let Some(text) = value.downcast::<Str>() {
            Snapshot::Text(self.text(text)?)
        } else if value.is_exactly::<Bytes>() || value.is_exactly::<ByteArray>() {
            let Some(bytes) = bytes_in(value, self.t)? else { return Ok(None) };
            self.spend(bytes.len())?;
            Snapshot::Bytes(bytes.to_vec(self.t)?)
        } else {
            self.spend(size_of::<Standard>())?;
            let Some(standard) = Standard::read(value, self.t)? else { return Ok(None) };
            self.spend(standard.text_size()).inspect_err(|_| self.room = 0)?;
            Snapshot::Standard(Box::new(standard))
        }))
    }
}

impl Snapshot {
    /// `name` begins the path in an error.
    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        T::deserialize(self).map_err(|mismatch| Error::Conversion { path: name.to_owned(), reason: reason(mismatch) })
    }
}

impl<'de> IntoDeserializer<'de, Mismatch> for &Snapshot {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn entries<'de>(
    entries: &[(Snapshot, Snapshot)],
) -> MapDeserializer<'de, impl Iterator<Item = (&Snapshot, &Snapshot)>, Mismatch> {
    MapDeserializer::new(entries.iter().map(|(key, value)| (key, value)))
}

impl<'de> Deserializer<'de> for &Snapshot {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self {
            Snapshot::None => visitor.visit_unit(),
            Snapshot::Bool(flag) => visitor.visit_bool(*flag),
            Snapshot::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => visitor.visit_i128(*number),
            },
            Snapshot::Float(number) => visitor.visit_f64(*number),
            Snapshot::Text(text) | Snapshot::Member(text, None) => visitor.visit_str(text),
            Snapshot::Member(_, Some(value)) => value.deserialize_any(visitor),
            Snapshot::Bytes(bytes) => visitor.visit_bytes(bytes),
            Snapshot::Standard(standard) => standard.visit(visitor),
            Snapshot::Items(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Snapshot::Entries(pairs) => entries(pairs).deserialize_any(visitor),
            Snapshot::Missing(reason) => Err(Mismatch::new(reason)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if let Snapshot::Standard(standard) = self {
            standard.visit_text(visitor)
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if let Snapshot::None = self { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self {
            Snapshot::Bytes(bytes) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match self {
            Snapshot::Standard(standard) if Standard::is_duration(name, fields) => standard.visit_duration(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        let name = match self {
            Snapshot::Member(_, Some(value)) if matches!(**value, Snapshot::Text(_)) => value,
            other => other,
        };
        match name {
            Snapshot::Text(name) | Snapshot::Member(name, _) => visitor.visit_enum(name.as_str().into_deserializer()),
            Snapshot::Entries(pairs) if pairs.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(pairs)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct tuple_struct map
        identifier
    }
}
