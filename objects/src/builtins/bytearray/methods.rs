//! The methods that change a `bytearray`, and the others that are its alone.

use std::ops::Range;

use super::ByteArray;
use crate::builtins::buffer::{Export, flags};
use crate::builtins::bytes::binary::addend;
use crate::builtins::bytes::{Byte, Origin, zeros};
use crate::builtins::{MemoryView, SliceBounds, Subscript};
use crate::exceptions::TypeError;
use crate::prelude::*;
use crate::text;
use crate::text::CodecName;
use crate::text::shared_methods::Kind;
use crate::text::shared_methods::sequence::{repeat_count, subscript};

fn out_of_range() -> Raised {
    index_error("bytearray index out of range")
}

/// The contents of a buffer, which is let go before they are used, since it may be the array itself.
fn buffer_contents(source: &Value, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
    match source.exact::<ByteArray>() {
        Some(array) => array.to_vec(t).map(Some),
        None => Export::find(source, flags::FULL_READ_ONLY, t)?.map(|export| export.to_vec(t)).transpose(),
    }
}

impl ByteArray {
    /// Adds the contents of a buffer, or the integers of an iterable. Says whether `source` is either.
    fn add_from(&self, source: &Value, t: &mut Thread) -> PyResult<bool> {
        if let Some(bytes) = buffer_contents(source, t)? {
            return self.lock(t).extend(&bytes).map(|()| true);
        }
        let Some(mut items) = source.iterate(t).catch::<TypeError>()? else { return Ok(false) };
        while let Some(item) = items.next(t)? {
            let Byte(byte) = item.convert(t)?;
            self.lock(t).push(byte)?;
        }
        Ok(true)
    }

    fn fill_from(&self, source: &Value, t: &mut Thread) -> PyResult<()> {
        if self.add_from(source, t)? {
            return Ok(());
        }
        Err(type_error(format!("cannot convert '{}' object to bytearray", source.type_name())))
    }

    fn assign_slice(&self, bounds: SliceBounds, source: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let converted = ByteArray::from(Vec::new());
        if let Some(source) = source {
            if source.is_a::<Str>() || source.as_float().is_some() || source.has_special(name!("__index__"), t) {
                return Err(type_error("can assign only bytes, buffers, or iterables of ints in range(0, 256)"));
            }
            converted.fill_from(source, t)?;
        }
        let bytes = std::mem::take(converted.lock(t).resizable()?);
        let mut store = self.lock(t);
        let span = bounds.within(store.len());
        match span.as_range() {
            Some(range) => store.splice(range, &bytes)?,
            None if bytes.is_empty() => {
                let (first, last) = (span.ascending().start as usize, span.ascending().stop as usize);
                let (doomed, step): (Range<usize>, _) =
                    (if span.count == 0 { 0..0 } else { first..last }, span.step.unsigned_abs());
                let mut indexes = 0..;
                store
                    .resizable()?
                    .retain(|_| indexes.next().is_some_and(|at| !doomed.contains(&at) || (at - first) % step != 0));
            }
            None if bytes.len() == span.count => {
                span.positions().zip(bytes).for_each(|(index, byte)| store[index] = byte)
            }
            None => {
                let (given, wanted) = (bytes.len(), span.count);
                return Err(value_error(format!(
                    "attempt to assign bytes of size {given} to extended slice of size {wanted}"
                )));
            }
        }
        Ok(())
    }

    fn reduce(this: &Ref<Self>, protocol: i32, t: &mut Thread) -> PyResult<Value> {
        let state = this.as_value().call_method(name!("__getstate__"), &[], t)?;
        let arguments: Value = match &*this.to_vec(t)? {
            [] => Tuple::empty().into(),
            bytes if protocol < 3 => (text::codecs::decode_latin1(bytes, t)?, "latin-1").into(),
            bytes => (Bytes::new(bytes)?,).into(),
        };
        Ok((this.as_value().class(), arguments, state).into())
    }
}

#[methods]
impl ByteArray {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, ByteArray::from(Vec::new()))
    }

    fn __init__(
        &self,
        #[named] source: Option<&Value>,
        encoding: Option<CodecName<'_>>,
        errors: Option<CodecName<'_>>,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.clear(t)?;
        if let Some(bytes) = source.and_then(Value::exact::<Bytes>).filter(|_| encoding.is_none() && errors.is_none()) {
            return self.lock(t).extend(bytes.as_bytes());
        }
        match Origin::of(source, encoding, errors, t)? {
            Origin::Encoded(bytes) => self.lock(t).extend(bytes.as_bytes()),
            Origin::Object(source) => match zeros(source, t)? {
                Some(zeros) => self.lock(t).replace(zeros),
                None => self.fill_from(source, t),
            },
        }
    }

    fn __setitem__(&self, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        let index = match subscript(key, Kind::Array, t)? {
            Subscript::Slice(bounds) => return self.assign_slice(bounds, Some(value), t),
            Subscript::Index(index) => index,
        };
        let Byte(byte) = value.convert(t)?;
        let mut store = self.lock(t);
        Subscript::position(index, store.len()).map(|index| store[index] = byte).ok_or_else(out_of_range)
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        let index = match subscript(key, Kind::Array, t)? {
            Subscript::Slice(bounds) => return self.assign_slice(bounds, None, t),
            Subscript::Index(index) => index,
        };
        let mut store = self.lock(t);
        let index = Subscript::position(index, store.len()).ok_or_else(out_of_range)?;
        store.splice(index..index + 1, &[])
    }

    #[sequence]
    fn __iadd__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        let addend = addend(this.as_value(), value, t)?;
        let bytes = addend.snapshot(t)?;
        this.lock(t).extend(&bytes).map(|()| this.clone())
    }

    #[sequence]
    fn __imul__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        let count = repeat_count(value, t)?;
        t.in_steps(|t| this.lock(t).repeat(count)).map(|()| this.clone())
    }

    fn __buffer__(this: &Ref<Self>, _flags: i32, t: &mut Thread) -> Ref<MemoryView> {
        MemoryView::export(this.as_value(), this, "B", 1, t)
    }

    fn __release_buffer__(this: &Value, buffer: &Value, t: &mut Thread) -> PyResult<()> {
        MemoryView::release_export(this, buffer, t)
    }

    /// How many bytes it has room for.
    fn __alloc__(&self, t: &mut Thread) -> usize {
        self.lock(t).bytes.capacity()
    }

    /// The bytes that it takes in memory.
    fn __sizeof__(this: &Ref<Self>, t: &mut Thread) -> usize {
        this.as_value().class().instance_size().0 + this.__alloc__(t)
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        ByteArray::reduce(this, 2, t)
    }

    fn __reduce_ex__(this: &Ref<Self>, #[default(0)] proto: i32, t: &mut Thread) -> PyResult<Value> {
        ByteArray::reduce(this, proto, t)
    }

    /// Adds a byte at the end.
    fn append(&self, item: Byte, t: &mut Thread) -> PyResult<()> {
        self.lock(t).push(item.0)
    }

    /// Adds the contents of a buffer, or the integers of an iterable, at the end.
    fn extend(&self, iterable_of_ints: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(bytes) = iterable_of_ints.exact::<Bytes>() {
            return self.lock(t).extend(bytes.as_bytes());
        }
        if iterable_of_ints.downcast::<Str>().is_some_and(|text| !text.is_empty()) {
            return Err(type_error("expected iterable of integers; got: 'str'"));
        }
        // A `__len__` that fails is an error here, as it is for a list.
        iterable_of_ints.length_hint(t)?;
        // Nothing is added unless everything can be.
        let added = ByteArray::from(Vec::new());
        if !added.add_from(iterable_of_ints, t)? {
            return Err(type_error(format!("can't extend bytearray with {}", iterable_of_ints.type_name())));
        }
        let added = std::mem::take(added.lock(t).resizable()?);
        self.lock(t).extend(&added)
    }

    /// Puts a byte before the one at `index`.
    fn insert(&self, index: isize, item: Byte, t: &mut Thread) -> PyResult<()> {
        let mut store = self.lock(t);
        let index = if index < 0 { store.len().saturating_add_signed(index) } else { store.len().min(index as usize) };
        store.splice(index..index, &[item.0])
    }

    /// Takes out the byte at `index`, or the last, and returns it.
    fn pop(&self, #[default(-1)] index: isize, t: &mut Thread) -> PyResult<u8> {
        let mut store = self.lock(t);
        let complaint = if store.is_empty() { "pop from empty bytearray" } else { "pop index out of range" };
        let index = Subscript::position(index, store.len()).ok_or_else(|| index_error(complaint))?;
        let byte = store[index];
        store.splice(index..index + 1, &[]).map(|()| byte)
    }

    /// Takes out the first byte that equals `value`.
    fn remove(&self, value: Byte, t: &mut Thread) -> PyResult<()> {
        let mut store = self.lock(t);
        let index = memchr::memchr(value.0, &store).ok_or_else(|| value_error("value not found in bytearray"))?;
        store.splice(index..index + 1, &[])
    }

    /// Takes out every byte.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.lock(t).resize(0)
    }

    /// Cuts it short, or adds zeros, until it has `size` bytes.
    fn resize(&self, size: isize, t: &mut Thread) -> PyResult<()> {
        let wrong = |_| value_error(format!("Can only resize to positive sizes, got {size}"));
        self.lock(t).resize(size.try_into().map_err(wrong)?)
    }

    /// A new array of the same bytes.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Self>> {
        self.to_vec(t).map(ByteArray::new)
    }

    /// Reverses the order of the bytes, in place.
    fn reverse(&self, t: &mut Thread) -> PyResult<()> {
        crate::text::reverse_in_steps(&mut self.lock(t))
    }
}
