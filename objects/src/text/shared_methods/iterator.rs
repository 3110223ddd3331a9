//! The iterators of `str`, `bytes` and `bytearray`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Kind, first_char, read};
use crate::prelude::*;

#[derive(Trace)]
struct Cursor {
    /// Empty once the end has been reached.
    source: Slot,
    /// In bytes.
    offset: AtomicUsize,
}

impl Cursor {
    #[inline(always)]
    fn next(&self, t: &mut Thread) -> Option<Value> {
        let (source, offset) = (self.source.get()?, self.offset.load(Relaxed));
        let (item, len) = match source.exact::<Str>().and_then(|text| text.as_bytes().get(offset..)) {
            Some(&[byte @ ..0x80, ..]) => (Str::from_ascii_char(byte), 1),
            Some(&[lead @ (0xc2 | 0xc3), last, ..]) => (Str::from_latin1_char(lead << 6 | last & 0x3f), 2),
            _ => return self.next_of_any(source, offset, t),
        };
        self.offset.store(offset + len, Relaxed);
        Some(item.into())
    }

    #[inline(never)]
    fn next_of_any(&self, source: Value, offset: usize, t: &mut Thread) -> Option<Value> {
        let kind = Kind::of(&source);
        let item = read(&source, t, |bytes| {
            let lead = *bytes.get(offset)?;
            self.offset.store(offset + kind.unit_len(lead), Relaxed);
            Some(match kind {
                Kind::Ascii => Str::from_ascii_char(lead).into(),
                Kind::Wide => Str::from_char(first_char(&bytes[offset..])?).into(),
                Kind::Bytes | Kind::Array => lead.into(),
            })
        });
        if item.is_none() {
            self.source.take(t);
        }
        item
    }

    /// The source, the index of the next item, and the number of items.
    fn progress(&self, t: &mut Thread) -> Option<(Value, usize, usize)> {
        let (source, offset) = (self.source.get()?, self.offset.load(Relaxed));
        let (index, len) = match source.downcast::<Str>() {
            Some(text) => (text.char_index(offset), text.char_count()),
            None => (offset, read(&source, t, <[u8]>::len)),
        };
        Some((source, index, len))
    }

    fn reduce(&self, empty: Value, t: &mut Thread) -> PyResult<Value> {
        // Finding `iter` can run code that advances this iterator, so it comes first.
        let iter = t.builtin("iter")?;
        Ok(match self.progress(t) {
            Some((source, index, _)) => (iter, (source,), index).into(),
            None => (iter, (empty,)).into(),
        })
    }

    fn seek(&self, index: isize, t: &mut Thread) {
        let Some((source, _, len)) = self.progress(t) else { return };
        let index = (index.max(0) as usize).min(len);
        self.offset.store(source.downcast::<Str>().map_or(index, |text| text.byte_offset(index)), Relaxed);
    }
}

macro_rules! iterators {
    ($($class:ident $name:literal $empty:expr;)*) => {
        pub(crate) fn offset_of(iterator: &Value) -> Option<&AtomicUsize> {
            None$(.or_else(|| Some(&iterator.downcast::<$class>()?.0.offset)))*
        }
    $(
        #[derive(Trace)]
        #[class(name = $name, methods)]
        struct $class(Cursor);

        #[methods]
        impl $class {
            fn __iter__(this: &Value) -> Value {
                this.clone()
            }

            fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
                Ok(self.0.next(t))
            }

            fn __length_hint__(&self, t: &mut Thread) -> usize {
                self.0.progress(t).map_or(0, |(_, index, len)| len.saturating_sub(index))
            }

            fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
                self.0.reduce($empty.into(), t)
            }

            fn __setstate__(&self, state: isize, t: &mut Thread) {
                self.0.seek(state, t);
            }
        }
    )*};
}

iterators! {
    AsciiIterator "str_ascii_iterator" Str::empty();
    WideIterator "str_iterator" Str::empty();
    BytesIterator "bytes_iterator" Tuple::empty();
    ArrayIterator "bytearray_iterator" Tuple::empty();
}

pub fn over(this: &Value) -> Value {
    let cursor = Cursor { source: Slot::new(this), offset: 0.into() };
    match Kind::of(this) {
        Kind::Ascii => Value::new(AsciiIterator(cursor)),
        Kind::Wide => Value::new(WideIterator(cursor)),
        Kind::Bytes => Value::new(BytesIterator(cursor)),
        Kind::Array => Value::new(ArrayIterator(cursor)),
    }
}
