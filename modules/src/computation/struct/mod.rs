//! `_struct`: values to and from bytes in C's layouts.

mod field;
mod layout;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use field::Field;
use layout::Layout;
use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add("__doc__", "Converts between Python values and bytes that are laid out as C structures.", t)?;
    module.add_functions(Packing::functions(), t)?;
    module.add_class::<Struct>(t)?;
    module.add_class::<StructError>(t)
}

/// A format is malformed, or does not fit its values or its bytes.
#[class(name = "error", module = "struct", base = exceptions::Exception, subclassable)]
struct StructError;

#[cold]
fn struct_error(message: impl AsRef<str>) -> Raised {
    Raised::new::<StructError>(message)
}

/// A format that has been read once, to pack and unpack with many times.
#[derive(Trace)]
#[class(module = "_struct", subclassable, weakrefs, methods)]
struct Struct {
    /// A `Compiled`, once `__init__` has run.
    compiled: Slot,
}

#[derive(Trace)]
#[class(name = "layout", module = "_struct")]
struct Compiled {
    format: Ref<Str>,
    #[trace(skip, clone)]
    layout: Layout,
    _charge: memory::Charge,
}

impl Struct {
    fn compiled(&self) -> PyResult<Ref<Compiled>> {
        self.compiled.get_as().ok_or_else(|| runtime_error("Struct object is not initialized"))
    }
}

#[methods]
impl Struct {
    fn __new__(class: &Ref<Type>, _args: Args) -> PyResult<Ref<Struct>> {
        Ref::with_class(class, Struct { compiled: Slot::empty() })
    }

    fn __init__(&self, #[named] format: &Value, t: &mut Thread) -> PyResult<()> {
        let layout: Layout = format.convert(t)?;
        let format = Str::from_ascii(layout::format_bytes(format, t)?)?;
        self.compiled.set(Ref::new(Compiled { format, _charge: memory::Charge::of(layout.footprint()), layout }), t);
        Ok(())
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        Ok(format!("{}({})", this.as_value().class().name(), this.format()?.as_value().repr(t)?))
    }

    /// The size in memory, in bytes.
    fn __sizeof__(this: &Ref<Self>) -> PyResult<usize> {
        Ok(this.as_value().class().instance_size().0 + size_of_val(&*this.compiled()?))
    }

    /// The format.
    #[getter]
    fn format(&self) -> PyResult<Ref<Str>> {
        Ok(self.compiled()?.format.clone())
    }

    /// How many bytes the format takes.
    #[getter]
    fn size(&self) -> isize {
        self.compiled.get_as::<Compiled>().map_or(-1, |compiled| compiled.layout.size as isize)
    }

    /// The values as bytes.
    fn pack(&self, #[rest] values: &[Value], t: &mut Thread) -> PyResult<Vec<u8>> {
        self.compiled()?.layout.pack(values, "pack", t)
    }

    /// Takes a writable buffer, an offset and the values, and packs the values there.
    fn pack_into(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<()> {
        pack_into(&self.compiled()?.layout, args, t)
    }

    /// The values in a buffer of exactly the format's size.
    fn unpack(&self, buffer: BytesLike, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        unpack(&self.compiled()?.layout, &buffer, t)
    }

    /// The values at an offset in a buffer.
    fn unpack_from(
        &self,
        #[named] buffer: BytesLike,
        #[default(0)] offset: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<Tuple>> {
        unpack_from(&self.compiled()?.layout, &buffer, offset, t)
    }

    /// An iterator that unpacks one stretch of the buffer after another.
    fn iter_unpack(&self, buffer: &Value, t: &mut Thread) -> PyResult<Value> {
        let layout = &self.compiled()?.layout;
        memory::check(layout.footprint())?;
        Packing::iter_unpack(layout.clone(), buffer, t)
    }
}

/// Where `size` bytes start in a buffer of `length`.
fn locate(offset: isize, size: usize, length: usize, is_packing: bool) -> PyResult<usize> {
    let (function, verb, lack) =
        if is_packing { ("pack_into", "pack", "no space") } else { ("unpack_from", "unpack", "not enough data") };
    if offset < 0 && offset.unsigned_abs() < size {
        return Err(struct_error(format!("{lack} to {verb} {size} bytes at offset {offset}")));
    }
    let start = if offset < 0 { length.checked_add_signed(offset) } else { Some(offset as usize) };
    let start = start.ok_or_else(|| struct_error(format!("offset {offset} out of range for {length}-byte buffer")))?;
    if start + size > length {
        return Err(struct_error(format!(
            "{function} requires a buffer of at least {} bytes for {verb}ing {size} bytes at offset {start} \
             (actual buffer size is {length})",
            start + size
        )));
    }
    Ok(start)
}

fn pack_into(layout: &Layout, args: &[Value], t: &mut Thread) -> PyResult<()> {
    let [buffer, offset, values @ ..] = args else {
        return Err(struct_error(format!(
            "pack_into expected {} argument",
            if args.is_empty() { "buffer" } else { "offset" }
        )));
    };
    layout.check_count(values, "pack_into")?;
    let buffer: WritableBuffer = buffer.convert(t)?;
    let start = locate(offset.to_isize::<exceptions::IndexError>(t)?, layout.size, buffer.len(), true)?;
    let bytes = layout.pack(values, "pack_into", t)?;
    buffer.with(t, |target| target[start..][..bytes.len()].copy_from_slice(&bytes))
}

fn unpack(layout: &Layout, buffer: &BytesLike, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    if buffer.len() != layout.size {
        return Err(struct_error(format!("unpack requires a buffer of {} bytes", layout.size)));
    }
    layout.unpack(&buffer.snapshot(t)?, t)
}

fn unpack_from(layout: &Layout, buffer: &BytesLike, offset: isize, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    let start = locate(offset, layout.size, buffer.len(), false)?;
    let span = start..start + layout.size;
    match buffer.as_constant() {
        Some(bytes) => layout.unpack(&bytes[span], t),
        None => layout.unpack(&buffer.with(t, |bytes| memory::copy(&bytes[span]))??, t),
    }
}

/// Unpacks one stretch of a buffer after another.
#[derive(Trace)]
#[class(name = "unpack_iterator", module = "_struct", methods)]
struct UnpackIterator {
    #[trace(skip, clone)]
    layout: Layout,
    /// Keeps the buffer's size fixed until the end.
    view: Slot,
    offset: AtomicUsize,
    length: usize,
    _charge: memory::Charge,
}

#[methods]
impl UnpackIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let offset = self.offset.load(Relaxed);
        let Some(view) = self.view.get().filter(|_| offset < self.length) else {
            self.view.take(t);
            return Ok(None);
        };
        self.offset.store(offset + self.layout.size, Relaxed);
        Ok(Some(unpack_from(&self.layout, &view.convert(t)?, offset as isize, t)?.into()))
    }

    fn __length_hint__(&self) -> usize {
        (self.length - self.offset.load(Relaxed)) / self.layout.size
    }
}

struct Packing;

#[functions("_struct")]
impl Packing {
    /// How many bytes a format takes.
    fn calcsize(format: Layout) -> usize {
        format.size
    }

    /// The values as bytes.
    fn pack(format: Layout, #[rest] values: &[Value], t: &mut Thread) -> PyResult<Vec<u8>> {
        format.pack(values, "pack", t)
    }

    /// Takes a format, a writable buffer, an offset and the values, and packs the values there.
    fn pack_into(format: Layout, #[rest] args: &[Value], t: &mut Thread) -> PyResult<()> {
        pack_into(&format, args, t)
    }

    /// The values in a buffer of exactly the format's size.
    fn unpack(format: Layout, buffer: BytesLike, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        unpack(&format, &buffer, t)
    }

    /// The values at an offset in a buffer.
    fn unpack_from(
        format: Layout,
        #[named] buffer: BytesLike,
        #[default(0)] offset: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<Tuple>> {
        unpack_from(&format, &buffer, offset, t)
    }

    /// An iterator that unpacks one stretch of the buffer after another.
    fn iter_unpack(format: Layout, buffer: &Value, t: &mut Thread) -> PyResult<Value> {
        if format.size == 0 {
            return Err(struct_error("cannot iteratively unpack with a struct of length 0"));
        }
        let length = buffer.convert::<BytesLike>(t)?.len();
        if length % format.size != 0 {
            return Err(struct_error(format!(
                "iterative unpacking requires a buffer of a multiple of {} bytes",
                format.size
            )));
        }
        let view = Slot::new(pyweft_objects::builtins::MemoryView::of(buffer, t)?);
        Ok(Value::new(UnpackIterator {
            _charge: memory::Charge::of(format.footprint()),
            layout: format,
            view,
            offset: 0.into(),
            length,
        }))
    }

    /// Does nothing: reading a format costs no more than looking it up would, so none is kept.
    fn _clearcache() {}
}
