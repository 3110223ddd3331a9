//! From Python's values to Rust's.

use pyweft_objects::builtins::{AnySet, ByteArray, BytesLike, MemoryView};
use pyweft_objects::prelude::*;
use pyweft_objects::protocol::Iter;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::mismatch::Mismatch;
use super::passing::{self, Received};
use super::standard::Standard;
use crate::error::Failure;

/// Nesting is limited because the Rust value is also dropped recursively, with no stack check.
pub(super) const DEEPEST_NESTING: usize = 64;
/// The assumed size of each Rust value, not counting its text.
const BYTES_PER_VALUE: usize = 16;
/// A result smaller than this is allowed even when the memory limit has been reached.
const NEGLIGIBLE: usize = 64 << 10;
/// How many bytes are read as items between polls.
const BYTES_PER_POLL: usize = 16 << 10;

pub(crate) fn read<T: DeserializeOwned>(value: &Value, t: &mut Thread) -> Result<T, Failure> {
    Ok(T::deserialize(Source { value, reader: &mut Reader { t, depth: 0, size: 0 } })?)
}

pub(super) struct Reader<'t> {
    pub t: &'t mut Thread,
    pub depth: usize,
    /// The estimated size of the Rust value so far. It can far exceed Python's, since a shared list is copied each
    /// time.
    pub size: usize,
}

impl Reader<'_> {
    fn count(&mut self, bytes: usize) -> PyResult<()> {
        self.size = self.size.saturating_add(bytes);
        if self.size > NEGLIGIBLE && !self.t.has_room(self.size) { Err(memory_error()) } else { Ok(()) }
    }

    /// Reads one item, key or value of a container.
    pub fn part<'de, S: DeserializeSeed<'de>>(&mut self, seed: S, value: &Value) -> Result<S::Value, Mismatch> {
        if self.depth == DEEPEST_NESTING {
            return Err(Mismatch::new(format_args!("it nests more than {DEEPEST_NESTING} deep")));
        }
        self.t.check_stack(" while converting a value for Rust")?;
        self.count(BYTES_PER_VALUE)?;
        self.depth += 1;
        let result = seed.deserialize(Source { value, reader: self });
        self.depth -= 1;
        result
    }
}

struct Source<'a, 't> {
    value: &'a Value,
    reader: &'a mut Reader<'t>,
}

type Pairs = Vec<(Value, Value)>;

/// The contents of `bytes`, a `bytearray` or a `memoryview`.
pub(super) fn bytes_in(value: &Value, t: &mut Thread) -> PyResult<Option<BytesLike>> {
    match value.exact::<MemoryView>() {
        Some(view) if !view.current(t)?.layout.is_c_contiguous() => {
            value.call_method(name!("tobytes"), &[], t)?.convert(t).map(Some)
        }
        None if !value.is_a::<Bytes>() && !value.is_a::<ByteArray>() => Ok(None),
        _ => value.convert(t).map(Some),
    }
}

/// Whether iterating over the value gives its bytes.
fn has_bytes_as_items(value: &Value, t: &mut Thread) -> PyResult<bool> {
    let Some(view) = value.exact::<MemoryView>() else {
        return Ok(value.is_exactly::<Bytes>() || value.is_exactly::<ByteArray>());
    };
    let format = view.as_value().get_attr(name!("format"), t)?;
    let is_unsigned = format.downcast::<Str>().is_some_and(|format| format.as_bytes() == b"B");
    Ok(is_unsigned && value.get_attr(name!("ndim"), t)?.as_i64() == Some(1))
}

impl<'de> Source<'_, '_> {
    fn is_scalar(&self) -> bool {
        let value = self.value;
        value.is_none() || value.is_int() || value.as_float().is_some() || value.is_a::<Str>()
    }

    fn visit_items<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let (items, length) = (self.value.iterate(self.reader.t)?, self.value.plain_len());
        let mut items = Items { items, length, index: 0, reader: self.reader };
        let result = visitor.visit_seq(&mut items)?;
        match items.items.next(items.reader.t)? {
            Some(_) => Err(Mismatch::new(format_args!("expected {} items, found more", items.index))),
            None => Ok(result),
        }
    }

    /// Reads bytes as a sequence, without making an object of each.
    fn visit_byte_items<V: Visitor<'de>>(self, bytes: &BytesLike, visitor: V) -> Result<V::Value, Mismatch> {
        let bytes = bytes.snapshot(self.reader.t)?;
        let mut items = ByteItems { bytes: &bytes, index: 0, reader: self.reader };
        let result = visitor.visit_seq(&mut items)?;
        match items.index {
            count if count < bytes.len() => Err(Mismatch::new(format_args!("expected {count} items, found more"))),
            _ => Ok(result),
        }
    }

    fn standard(&mut self) -> PyResult<Option<Standard>> {
        let standard = Standard::read(self.value, self.reader.t)?;
        self.reader.count(standard.as_ref().map_or(0, Standard::text_size))?;
        Ok(standard)
    }

    fn visit_pairs<V: Visitor<'de>>(self, pairs: Pairs, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(Entries::new(pairs, self.reader))
    }

    /// The name and value of each attribute in `names` that the value has.
    fn attributes(&mut self, names: impl IntoIterator<Item = Value>) -> PyResult<Pairs> {
        let mut pairs = Vec::new();
        for name in names {
            pairs.extend(self.value.find_attr(name.as_attribute_name()?, self.reader.t)?.map(|value| (name, value)));
        }
        Ok(pairs)
    }

    /// The contents of a dict or of any other mapping.
    fn entries(&mut self) -> PyResult<Option<Pairs>> {
        let (value, t) = (self.value, &mut *self.reader.t);
        if let Some(dict) = value.downcast::<Dict>() {
            let mut pairs = memory::with_capacity(dict.len())?;
            pairs.extend(dict.items());
            return Ok(Some(pairs));
        }
        if !value.has_special(name!("keys"), t) || !value.has_special(name!("__getitem__"), t) {
            return Ok(None);
        }
        let keys = value.call_method(name!("keys"), &[], t)?.to_vec(t)?;
        keys.into_iter().map(|key| value.get_item(&key, t).map(|item| (key, item))).collect::<PyResult<_>>().map(Some)
    }

    fn visit_container<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Mismatch> {
        let value = self.value;
        if value.is_a::<List>() || value.is_a::<Tuple>() || AnySet::of(value).is_some() {
            self.visit_items(visitor)
        } else if let Some(pairs) = self.entries()? {
            self.visit_pairs(pairs, visitor)
        } else if value.has_special(name!("__dataclass_fields__"), self.reader.t) {
            let t = &mut *self.reader.t;
            let fields = t.import_from("dataclasses", "fields")?.call1(value, t)?.to_vec(t)?;
            let names = fields.iter().map(|field| field.get_attr(name!("name"), t)).collect::<PyResult<Vec<_>>>()?;
            let pairs = self.attributes(names)?;
            self.visit_pairs(pairs, visitor)
        } else if let Some(standard) = self.standard()? {
            standard.visit(visitor)
        } else {
            let expected = &visitor as &dyn serde::de::Expected;
            Err(Mismatch::new(format_args!("expected {expected}, found a '{}' object", value.type_name())))
        }
    }
}

impl<'de> Deserializer<'de> for Source<'_, '_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let value = self.value;
        if value.is_none() {
            visitor.visit_unit()
        } else if let Some(flag) = value.as_bool() {
            visitor.visit_bool(flag)
        } else if let Some(number) = value.as_i64() {
            visitor.visit_i64(number)
        } else if let Some(number) = value.as_float() {
            visitor.visit_f64(number)
        } else if let Some(text) = value.downcast::<Str>() {
            self.reader.count(text.as_bytes().len())?;
            visitor.visit_str(text.as_text().to_str().ok_or_else(|| Mismatch::new("the str holds a surrogate"))?)
        } else if let Some(number) = value.as_big() {
            match (u64::try_from(&*number), i128::try_from(&*number), u128::try_from(&*number)) {
                (Ok(number), ..) => visitor.visit_u64(number),
                (_, Ok(number), _) => visitor.visit_i128(number),
                (.., Ok(number)) => visitor.visit_u128(number),
                _ => Err(Mismatch::new("the int needs more than 128 bits")),
            }
        } else if let Some(bytes) = bytes_in(value, self.reader.t)? {
            self.reader.count(bytes.len())?;
            visitor.visit_byte_buf(bytes.to_vec(self.reader.t)?)
        } else {
            self.visit_container(visitor)
        }
    }

    fn deserialize_str<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Mismatch> {
        match if self.value.is_a::<Str>() { None } else { self.standard()? } {
            Some(standard) => standard.visit_text(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.value.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Mismatch> {
        let received = match name {
            passing::OBJECT => Received::Object(crate::Object::new(self.value.clone(), self.reader.t)?),
            passing::INSTANCE => Received::Instance(crate::host::unwrap_instance(self.value).ok_or_else(|| {
                Mismatch::new(format_args!("expected an instance of a host class, found '{}'", self.value.type_name()))
            })?),
            _ => return visitor.visit_newtype_struct(self),
        };
        passing::hand_over(received, visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if has_bytes_as_items(self.value, self.reader.t)?
            && let Some(bytes) = bytes_in(self.value, self.reader.t)?
        {
            return self.visit_byte_items(&bytes, visitor);
        }
        let is_sequence = !self.is_scalar() && !self.value.is_a::<Dict>() && self.value.is_iterable(self.reader.t);
        if is_sequence { self.visit_items(visitor) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if self.is_scalar() || self.value.is_exactly::<List>() || self.value.is_exactly::<Tuple>() {
            return self.deserialize_any(visitor);
        }
        if Standard::is_duration(name, fields)
            && let Some(standard) = self.standard()?
        {
            return standard.visit_duration(visitor);
        }
        let pairs = match self.entries()? {
            Some(pairs) => pairs,
            None => self.attributes(fields.iter().map(|field| Str::intern(*field).into()))?,
        };
        self.visit_pairs(pairs, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _: &str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let name = match self.value.downcast::<Str>() {
            Some(name) => Some(name.to_value()),
            // A member of an `enum.Enum` is converted by its name.
            None => self.value.find_attr(name!("_name_"), self.reader.t)?,
        };
        if let Some(name) = name.as_ref().and_then(Value::downcast::<Str>) {
            return visitor.visit_enum(name.to_str()?.into_deserializer());
        }
        match self.entries()? {
            Some(pairs) if pairs.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(pairs, self.reader)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct map
        identifier
    }
}

struct Items<'a, 't> {
    items: Iter,
    length: Option<usize>,
    index: usize,
    reader: &'a mut Reader<'t>,
}

impl<'de> SeqAccess<'de> for Items<'_, '_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some(item) = self.items.next(self.reader.t)? else { return Ok(None) };
        let item = self.reader.part(seed, &item).map_err(|error| error.in_item(self.index))?;
        self.index += 1;
        Ok(Some(item))
    }

    fn size_hint(&self) -> Option<usize> {
        self.length.map(|length| length.saturating_sub(self.index))
    }
}

struct ByteItems<'a, 't> {
    bytes: &'a [u8],
    index: usize,
    reader: &'a mut Reader<'t>,
}

impl<'de> SeqAccess<'de> for ByteItems<'_, '_> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some(&byte) = self.bytes.get(self.index) else { return Ok(None) };
        // Serde's own reader of a `u8` is exact only for plain numbers, and not for an `Option` or an `Object`.
        let item = if std::any::type_name::<S::Value>() == "u8" {
            if self.index.is_multiple_of(BYTES_PER_POLL) {
                self.reader.t.poll()?;
                self.reader.count(BYTES_PER_POLL.min(self.bytes.len() - self.index))?;
            }
            seed.deserialize(byte.into_deserializer())
        } else {
            self.reader.t.poll()?;
            self.reader.part(seed, &byte.into())
        };
        self.index += 1;
        item.map(Some).map_err(|error: Mismatch| error.in_item(self.index - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.bytes.len() - self.index)
    }
}

struct Entries<'a, 't> {
    pairs: std::vec::IntoIter<(Value, Value)>,
    current: (Value, Value),
    reader: &'a mut Reader<'t>,
}

impl<'a, 't> Entries<'a, 't> {
    fn new(pairs: Pairs, reader: &'a mut Reader<'t>) -> Self {
        Entries { pairs: pairs.into_iter(), current: (Value::NONE, Value::NONE), reader }
    }

    fn locate(&mut self, error: Mismatch) -> Mismatch {
        match (&error, self.current.0.downcast::<Str>()) {
            (Mismatch::Raised(_), _) => error,
            (_, Some(name)) => error.in_field(name),
            (_, None) => self.current.0.repr(self.reader.t).map_or_else(Mismatch::from, |key| error.in_item(key)),
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some(pair) = self.pairs.next() else { return Ok(None) };
        self.current = pair;
        self.reader.t.poll()?;
        self.reader.part(seed, &self.current.0).map(Some).map_err(|error| self.locate(error))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        self.reader.part(seed, &self.current.1).map_err(|error| self.locate(error))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.pairs.len())
    }
}
