//! The members of `memoryview`.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::item::ItemFormat;
use super::{MemoryView, index};
use crate::builtins::SliceIndex;
use crate::builtins::buffer::{Dimension, Export, Layout, flags};
use crate::builtins::bytes::hex::{HexSeparator, to_hex};
use crate::prelude::*;

const MOST_DIMENSIONS: usize = 64;

/// The dimensions of packed items.
fn packed_dimensions(shape: &Value, item_size: usize, t: &mut Thread) -> PyResult<Vec<Dimension>> {
    let (mut dimensions, mut stride) = (Vec::new(), item_size as isize);
    for len in shape.to_vec(t)?.iter().rev() {
        if !len.is_int() {
            return Err(type_error("memoryview.cast(): elements of shape must be integers"));
        }
        let len @ 1.. = len.convert::<isize>(t)? else {
            return Err(value_error("memoryview.cast(): elements of shape must be integers > 0"));
        };
        dimensions.insert(0, Dimension { len: len as usize, stride });
        stride = stride.checked_mul(len).ok_or_else(|| value_error("memoryview.cast(): product(shape) > SSIZE_MAX"))?;
    }
    Ok(dimensions)
}

fn cast(old: &Layout, format: &str, shape: Option<&Value>, t: &mut Thread) -> PyResult<Layout> {
    if !old.is_c_contiguous() {
        return Err(type_error("memoryview: casts are restricted to C-contiguous views"));
    }
    if (shape.is_some() || old.dimensions.len() != 1) && old.item_count() == 0 {
        return Err(type_error("memoryview: cannot cast view with zeros in shape or strides"));
    }
    if let Some(shape) = shape {
        if !shape.is_a::<List>() && !shape.is_a::<Tuple>() {
            return Err(type_error("shape must be a list or a tuple"));
        }
        match shape.len(t)? {
            count if count > MOST_DIMENSIONS => {
                return Err(value_error("memoryview: number of dimensions must not exceed 64"));
            }
            count if count != 1 && old.dimensions.len() != 1 => {
                return Err(type_error("memoryview: cast must be 1D -> ND or ND -> 1D"));
            }
            _ => {}
        }
    }
    let item = ItemFormat::parse(format).ok_or_else(|| {
        value_error(
            "memoryview: destination format must be a native single character format prefixed with an optional '@'",
        )
    })?;
    if !item.is_byte() && !ItemFormat::parse(&old.format).is_some_and(ItemFormat::is_byte) {
        return Err(type_error("memoryview: cannot cast between two non-byte formats"));
    }
    if !old.byte_len().is_multiple_of(item.size) {
        return Err(type_error("memoryview: length is not a multiple of itemsize"));
    }
    let mut new =
        Layout { offset: old.offset, format: format.to_owned().into(), ..Layout::flat(old.byte_len(), "", item.size) };
    if let Some(shape) = shape {
        new.dimensions = packed_dimensions(shape, item.size, t)?.into();
    }
    if new.byte_len() != old.byte_len() {
        return Err(type_error("memoryview: product(shape) * itemsize != buffer size"));
    }
    Ok(new)
}

impl MemoryView {
    fn layout<R>(&self, t: &mut Thread, read: impl FnOnce(&Layout) -> R) -> PyResult<R> {
        self.state.lock(t).export.as_ref().map(|export| read(&export.layout)).ok_or_else(super::released)
    }

    pub(super) fn check_live(&self, t: &mut Thread) -> PyResult<()> {
        self.layout(t, |_| ())
    }
}

#[methods]
impl MemoryView {
    fn __new__(_class: &Ref<Type>, #[named] object: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        MemoryView::of(object, t)
    }

    /// A view that asks `object` for a buffer with these flags.
    #[class_method]
    fn _from_flags(_class: &Ref<Type>, #[named] object: &Value, flags: i32, t: &mut Thread) -> PyResult<Ref<Self>> {
        MemoryView::with_flags(object, flags, t)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> String {
        let state = if this.state.lock(t).export.is_some() { "" } else { "released " };
        format!("<{state}memory at {:#x}>", this.as_value().id())
    }

    fn __len__(&self, t: &mut Thread) -> PyResult<usize> {
        let len = self.layout(t, |layout| layout.dimensions.first().map(|first| first.len))?;
        len.ok_or_else(|| type_error("0-dim memory has no length"))
    }

    fn __getitem__(this: &Ref<Self>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        index::get(this, key, t)
    }

    fn __setitem__(&self, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        index::set(self, key, Some(value), t)
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        index::set(self, key, None, t)
    }

    fn __iter__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        match this.layout(t, |layout| layout.dimensions.first().map(|first| (first.len, layout.dimensions.len())))? {
            None => Err(index::no_dimensions()),
            Some((len, 1)) => Ok(Value::new(ViewIterator { view: Slot::new(this), index: 0.into(), len })),
            Some(_) => Err(not_implemented_error("multi-dimensional sub-views are not implemented")),
        }
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        if self.hash.load(Relaxed) == -1 {
            let export = self.lend(t)?;
            if !export.is_read_only {
                return Err(value_error("cannot hash writable memoryview object"));
            }
            if !ItemFormat::parse(&export.layout.format).is_some_and(ItemFormat::is_byte) {
                return Err(value_error("memoryview: hashing is restricted to formats 'B', 'b' or 'c'"));
            }
            export.owner.hash(t)?;
            self.hash.store(export.to_bytes(t)?.hash(), Relaxed);
        }
        Ok(self.hash.load(Relaxed))
    }

    fn __buffer__(this: &Ref<Self>, flags: i32, t: &mut Thread) -> PyResult<Ref<Self>> {
        let mut export = this.lend(t)?;
        export.owner = this.into();
        export.check(flags, this.as_value()).map(|()| MemoryView::new(export))
    }

    fn __release_buffer__(this: &Value, buffer: &Value, t: &mut Thread) -> PyResult<()> {
        MemoryView::release_export(this, buffer, t)
    }

    fn __enter__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Self>> {
        this.check_live(t).map(|()| this.clone())
    }

    /// Releases the view.
    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        self.end(t)
    }

    /// Lets go of the memory. The view cannot be used again.
    fn release(&self, t: &mut Thread) -> PyResult<()> {
        self.end(t)
    }

    /// A copy of the memory. `order` is 'C' or 'A' for the last index to change fastest, or 'F' for the first.
    fn tobytes(
        &self,
        #[named]
        #[shown("'C'")]
        order: Nullable<&str>,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let mut export = self.current(t)?;
        match order.0 {
            None | Some("C" | "A") => {}
            Some("F") => export.layout.dimensions.reverse(),
            Some(_) => return Err(value_error("order must be 'C', 'F' or 'A'")),
        }
        export.to_bytes(t)
    }

    /// Two hexadecimal digits for each byte, with `sep` between groups of `bytes_per_sep`.
    ///
    /// ```text
    /// >>> memoryview(b'ok').hex(':')
    /// '6f:6b'
    /// ```
    fn hex(
        &self,
        #[named] sep: Option<&Value>,
        #[default(1)] bytes_per_sep: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Str>> {
        let export = self.lend(t)?;
        to_hex(&export.to_vec(t)?, HexSeparator::of(sep, t)?, bytes_per_sep, t)
    }

    /// The items, in lists nested once for each dimension.
    fn tolist(&self, t: &mut Thread) -> PyResult<Value> {
        let export = self.current(t)?;
        index::to_list(&export, export.layout.offset, &export.layout.dimensions, t)
    }

    /// A view of the same memory that cannot write to it.
    fn toreadonly(&self, t: &mut Thread) -> PyResult<Ref<Self>> {
        let mut export = self.current(t)?;
        export.is_read_only = true;
        Ok(MemoryView::new(export))
    }

    /// A view of the same memory with another format or shape.
    fn cast(&self, #[named] format: &str, shape: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let mut export = self.current(t)?;
        export.layout = cast(&export.layout, format, shape, t)?;
        Ok(MemoryView::new(export))
    }

    /// How many items equal `value`.
    fn count(this: &Value, value: &Value, t: &mut Thread) -> PyResult<usize> {
        let (mut items, mut count) = (this.iterate(t)?, 0);
        while let Some(item) = items.next(t)? {
            count += usize::from(item.equals(value, t)?);
        }
        Ok(count)
    }

    /// The index of the first item between `start` and `stop` that equals `value`.
    fn index(
        this: &Ref<Self>,
        value: &Value,
        #[shown("0")] start: Option<SliceIndex>,
        #[shown("sys.maxsize")] stop: Option<SliceIndex>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let len = match this.ndim(t)? {
            0 => return Err(type_error("invalid lookup on 0-dim memory")),
            1 => this.__len__(t)?,
            _ => return Err(not_implemented_error("multi-dimensional lookup is not implemented")),
        };
        for position in
            start.map_or(0, |start| start.from_start(len))..stop.map_or(len, |stop| stop.from_start(len)).min(len)
        {
            t.poll()?;
            if index::get(this, &position.into(), t)?.equals(value, t)? {
                return Ok(position);
            }
        }
        Err(value_error("memoryview.index(x): x not found"))
    }

    /// The object whose memory this is.
    #[getter]
    fn obj(&self, t: &mut Thread) -> PyResult<Value> {
        Ok(self.current(t)?.owner.clone())
    }

    #[getter]
    fn readonly(&self, t: &mut Thread) -> PyResult<bool> {
        Ok(self.current(t)?.is_read_only)
    }

    #[getter]
    fn nbytes(&self, t: &mut Thread) -> PyResult<usize> {
        self.layout(t, Layout::byte_len)
    }

    #[getter]
    fn itemsize(&self, t: &mut Thread) -> PyResult<usize> {
        self.layout(t, |layout| layout.item_size)
    }

    /// The format of an item, as in `struct`.
    #[getter]
    fn format(&self, t: &mut Thread) -> PyResult<String> {
        self.layout(t, |layout| layout.format.to_string())
    }

    #[getter]
    fn ndim(&self, t: &mut Thread) -> PyResult<usize> {
        self.layout(t, |layout| layout.dimensions.len())
    }

    #[getter]
    fn shape(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        self.layout(t, |layout| Tuple::new(layout.dimensions.iter().map(|dimension| dimension.len.into())))?
    }

    /// The bytes from one item to the next, in each dimension.
    #[getter]
    fn strides(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        self.layout(t, |layout| Tuple::new(layout.dimensions.iter().map(|dimension| dimension.stride.into())))?
    }

    #[getter]
    fn suboffsets(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        self.layout(t, |_| Tuple::empty())
    }

    #[getter]
    fn c_contiguous(&self, t: &mut Thread) -> PyResult<bool> {
        self.layout(t, Layout::is_c_contiguous)
    }

    #[getter]
    fn f_contiguous(&self, t: &mut Thread) -> PyResult<bool> {
        self.layout(t, Layout::is_fortran_contiguous)
    }

    #[getter]
    fn contiguous(&self, t: &mut Thread) -> PyResult<bool> {
        self.layout(t, |layout| layout.is_c_contiguous() || layout.is_fortran_contiguous())
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let mut live = |view: &Value| view.downcast::<MemoryView>().map(|view| view.state.lock(t).export.clone());
    let is_equal = match (live(this).flatten(), live(other)) {
        (None, _) | (_, Some(None)) => this.is(other),
        (Some(first), _) => {
            match Export::find(other, flags::FULL_READ_ONLY, t).catch::<exceptions::Exception>()?.flatten() {
                Some(second) => index::are_equal(&first, &second, t)?,
                None => return Ok(Value::NOT_IMPLEMENTED),
            }
        }
    };
    Ok((is_equal == (comparison == Comparison::Equal)).into())
}

crate::comparisons!(MemoryView, compare, equality);
crate::generic_class!(MemoryView);
crate::iterator_class!(ViewIterator);

#[derive(Trace)]
#[class(name = "memory_iterator", methods = [methods, iterator])]
struct ViewIterator {
    view: Slot,
    index: AtomicUsize,
    len: usize,
}

#[methods]
impl ViewIterator {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let position = self.index.load(Relaxed);
        let Some(view) = self.view.get_as::<MemoryView>().filter(|_| position < self.len) else {
            self.view.take(t);
            return Ok(None);
        };
        self.index.store(position + 1, Relaxed);
        index::get(&view, &position.into(), t).map(Some)
    }
}
