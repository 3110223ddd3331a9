//! `array`: sequences of numbers or characters, stored as C stores them.

mod conversions;
mod item;
mod pickling;
mod sequence;

use item::ItemType;
use pyweft_objects::builtins::{ByteArray, BytesLike, Range};
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Array>(t)?;
    module.add("ArrayType", Array::class(), t)?;
    module.add("typecodes", item::CODES, t)?;
    module.add_functions(pickling::Pickling::functions(), t)?;
    let abstract_class = t.import_from("collections.abc", "MutableSequence")?;
    abstract_class.call_method(name!("register"), &[Array::class().into()], t).map(drop)
}

/// A compact sequence whose items all have the C type that a one-letter code names.
#[derive(Trace)]
#[class(
    name = "array", module = "array", subclassable, weakrefs, unhashable, sequence,
    methods = [constructor, sequence, comparisons, conversions, pickling]
)]
pub struct Array {
    #[trace(skip, clone)]
    kind: ItemType,
    /// Always a whole number of items.
    storage: Ref<ByteArray>,
}

impl Array {
    fn new(kind: ItemType, bytes: Vec<u8>) -> Array {
        Array { kind, storage: ByteArray::new(bytes) }
    }

    #[inline]
    fn get(&self, index: usize, t: &mut Thread) -> PyResult<Option<Value>> {
        self.storage.lock(t).chunks_exact(self.kind.size).nth(index).map(|item| self.kind.unpack(item)).transpose()
    }

    /// Changes the bytes in a way that may change their number.
    #[inline]
    fn resize<R>(&self, t: &mut Thread, change: impl FnOnce(&mut Vec<u8>) -> PyResult<R>) -> PyResult<R> {
        let mut storage = self.storage.lock(t);
        if storage.is_exported() {
            return Err(Raised::new::<exceptions::BufferError>("cannot resize an array that is exporting buffers"));
        }
        change(storage.resizable()?)
    }

    /// `bytes` is a whole number of items.
    fn append_bytes(&self, bytes: &[u8], t: &mut Thread) -> PyResult<()> {
        if bytes.is_empty() { Ok(()) } else { self.resize(t, |own| pyweft_objects::text::extend(own, bytes)) }
    }

    fn append_items(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        let is_plain =
            iterable.is_exactly::<List>() || iterable.is_exactly::<Tuple>() || iterable.is_exactly::<Range>();
        if is_plain && self.storage.as_value().is_shared() {
            // Other threads see the items arrive together. Those before a failure still arrive.
            let added = Array::new(self.kind, Vec::new());
            let outcome = added.append_items(iterable, t);
            let bytes = std::mem::take(added.storage.lock(t).resizable()?);
            return self.append_bytes(&bytes, t).and(outcome);
        }
        let mut items = iterable.iterate(t)?;
        while let Some(item) = items.next(t)? {
            self.append(&item, t)?;
        }
        Ok(())
    }

    fn fill_from(&self, initializer: &Value, t: &mut Thread) -> PyResult<()> {
        let other = initializer.downcast::<Array>();
        if !self.kind.is_text() && (initializer.is_a::<Str>() || other.is_some_and(|other| other.kind.is_text())) {
            let (what, code) = (if other.is_some() { "unicode array" } else { "str" }, self.kind.code);
            return Err(type_error(format!("cannot use a {what} to initialize an array with typecode '{code}'")));
        }
        match other {
            Some(other) if other.kind == self.kind => self.append_bytes(&other.storage.to_vec(t)?, t),
            _ if initializer.is_a::<Bytes>() || initializer.is_a::<ByteArray>() => {
                self.frombytes(initializer.convert::<BytesLike>(t)?, t)
            }
            _ => self.append_items(initializer, t),
        }
    }
}

#[methods(constructor)]
impl Array {
    fn __new__(class: &Ref<Type>, args: Args, t: &mut Thread) -> PyResult<Ref<Array>> {
        let args = args.for_new::<Array>(class, 1..=2, t)?;
        let kind = ItemType::named_by(args.first().unwrap_or(Value::none()), "array() argument 1")?;
        if kind.code == 'u' {
            t.warn::<exceptions::DeprecationWarning>(
                "The 'u' type code is deprecated and will be removed in Python 3.16",
            )?;
        }
        let array = Ref::with_class(class, Array::new(kind, Vec::new()))?;
        args.get(1).map_or(Ok(()), |initializer| array.fill_from(initializer, t)).map(|()| array)
    }
}
