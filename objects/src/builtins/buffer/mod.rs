//! The buffer protocol.
//!
//! All exported memory is a `bytes`, a `bytearray` or a mapping. Another class exports by keeping its data in a
//! `Ref<ByteArray>` and returning `MemoryView::export(...)` from `__buffer__`. An [`Export`] pins the array, whose length
//! then stays. Using the memory can fail only if it is a mapping, whose file may have shrunk.

mod layout;
mod mapped;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub use layout::{Dimension, Layout};
pub use mapped::MappedMemory;

use super::{ByteArray, MemoryView};
use crate::exceptions::BufferError;
use crate::native::Builtin;
use crate::prelude::*;
use crate::thread::{Access, observe_if_attached};

/// What a consumer asks of a buffer, as in `inspect.BufferFlags`.
pub mod flags {
    pub const SIMPLE: i32 = 0;
    pub const WRITABLE: i32 = 1;
    pub const FORMAT: i32 = 4;
    pub const SHAPE: i32 = 8;
    pub const STRIDES: i32 = 0x18;
    pub const C_CONTIGUOUS: i32 = 0x38;
    pub const F_CONTIGUOUS: i32 = 0x58;
    pub const ANY_CONTIGUOUS: i32 = 0x98;
    pub const FULL_READ_ONLY: i32 = 0x11c;
}

/// Counts the exports of something. They are added under its lock, and end when they are dropped.
#[derive(Default)]
pub(super) struct Pins(Option<Arc<()>>);

pub(super) type Pin = Option<Pinned>;

#[derive(Clone)]
pub(super) struct Pinned(Arc<()>);

impl Drop for Pinned {
    fn drop(&mut self) {
        observe_if_attached(&*self.0, Access::WriteState);
    }
}

impl Pins {
    pub fn add(&mut self) -> Pin {
        Some(Pinned(self.0.get_or_insert_default().clone()))
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(0, |pins| {
            observe_if_attached(&**pins, Access::ReadState);
            Arc::strong_count(pins) - 1
        })
    }
}

/// Memory on loan from an object.
#[derive(Clone, Trace)]
pub struct Export {
    pub owner: Value,
    /// A `bytes`, a `bytearray` or a `MappedMemory`.
    memory: Value,
    #[trace(skip)]
    pub layout: Layout,
    pub is_read_only: bool,
    #[trace(skip)]
    memory_pin: Pin,
    /// Stops the `memoryview` that this came from being released.
    #[trace(skip)]
    pub(super) view_pin: Pin,
    lease: Option<Ref<Lease>>,
}

fn is_overridden(method: &Value) -> bool {
    method.downcast::<Builtin>().is_none()
}

#[inline]
fn read_memory<R>(memory: &Value, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
    if let Some(bytes) = memory.downcast::<Bytes>() {
        Ok(read(bytes.as_bytes()))
    } else if let Some(array) = memory.downcast::<ByteArray>() {
        Ok(read(&array.lock(t)))
    } else {
        as_mapped(memory)?.read(t, read)
    }
}

#[inline]
fn write_memory<R>(memory: &Value, t: &mut Thread, write: impl FnOnce(&mut [u8]) -> R) -> PyResult<R> {
    match memory.downcast::<ByteArray>() {
        Some(array) => Ok(write(&mut array.lock(t))),
        None => as_mapped(memory)?.write(t, write),
    }
}

fn as_mapped(memory: &Value) -> PyResult<&Ref<MappedMemory>> {
    memory.downcast().ok_or_else(|| type_error("cannot modify read-only memory"))
}

impl Export {
    /// The bytes of a mapping that `owner` keeps.
    pub fn of_mapping(
        owner: &Value,
        memory: &Ref<MappedMemory>,
        is_read_only: bool,
        t: &mut Thread,
    ) -> PyResult<Export> {
        let (memory_pin, length) = memory.pin(t)?;
        let (owner, memory, layout) = (owner.clone(), memory.into(), Layout::flat(length, "B", 1));
        Ok(Export { owner, memory, layout, is_read_only, memory_pin, view_pin: None, lease: None })
    }

    pub(super) fn of_array(
        owner: &Value,
        array: &Ref<ByteArray>,
        format: &'static str,
        size: usize,
        t: &mut Thread,
    ) -> Export {
        let mut store = array.lock(t);
        let (layout, memory_pin) = (Layout::flat(store.len(), format, size), store.pin());
        let (owner, memory) = (owner.clone(), array.into());
        Export { owner, memory, layout, is_read_only: false, memory_pin, view_pin: None, lease: None }
    }

    pub(super) fn of_bytes(bytes: &Ref<Bytes>) -> Export {
        let (owner, memory, layout) = (bytes.into(), bytes.into(), Layout::flat(bytes.as_bytes().len(), "B", 1));
        Export { owner, memory, layout, is_read_only: true, memory_pin: None, view_pin: None, lease: None }
    }

    /// The buffer of `object`, or `None` if its class has none.
    pub fn find(object: &Value, flags: i32, t: &mut Thread) -> PyResult<Option<Export>> {
        let export = if let Some(bytes) = object.exact::<Bytes>() {
            Export::of_bytes(bytes)
        } else if let Some(array) = object.exact::<ByteArray>() {
            Export::of_array(object, array, "B", 1, t)
        } else if let Some(view) = object.exact::<MemoryView>() {
            view.lend(t)?
        } else {
            let Some(method) = object.class_data().lookup(name!("__buffer__"), t) else { return Ok(None) };
            let view = method.call_as_method(object, Args::positional_only(&[flags.into()]), t)?;
            let view =
                view.into_ref::<MemoryView>().map_err(|_| type_error("__buffer__ returned non-memoryview object"))?;
            let mut export = view.lend(t)?;
            export.view_pin = None;
            let release = object.class_data().lookup(name!("__release_buffer__"), t).filter(is_overridden);
            if release.is_some() || is_overridden(&method) {
                let is_own = export.owner.is(object);
                export.lease = Some(Ref::new(Lease { exporter: object.clone(), view, release, is_own }));
                export.owner = object.clone();
            }
            export
        };
        export.check(flags, object).map(|()| Some(export))
    }

    pub fn of(object: &Value, flags: i32, t: &mut Thread) -> PyResult<Export> {
        Export::find(object, flags, t)?
            .ok_or_else(|| type_error(format!("a bytes-like object is required, not '{}'", object.type_name())))
    }

    /// Whether it is what `flags` ask of `object`.
    pub(super) fn check(&self, flags: i32, object: &Value) -> PyResult<()> {
        let asks = |wanted: i32| flags & wanted == wanted;
        let (is_c, is_fortran) = (self.layout.is_c_contiguous(), self.layout.is_fortran_contiguous());
        let lacking = match () {
            () if asks(flags::WRITABLE) && object.is_a::<Bytes>() => {
                return Err(Raised::new::<BufferError>("Object is not writable."));
            }
            () if asks(flags::WRITABLE) && self.is_read_only => "writable",
            () if (asks(flags::C_CONTIGUOUS) || !asks(flags::STRIDES)) && !is_c => "C-contiguous",
            () if asks(flags::F_CONTIGUOUS) && !is_fortran => "Fortran contiguous",
            () if asks(flags::ANY_CONTIGUOUS) && !is_c && !is_fortran => "contiguous",
            () => return Ok(()),
        };
        Err(Raised::new::<BufferError>(format!("memoryview: underlying buffer is not {lacking}")))
    }

    /// Reads all the memory, of which the layout says what is this buffer's.
    #[inline]
    pub fn read<R>(&self, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
        read_memory(&self.memory, t, read)
    }

    /// As `read`, for an export that is not read-only.
    #[inline]
    pub fn write<R>(&self, t: &mut Thread, write: impl FnOnce(&mut [u8]) -> R) -> PyResult<R> {
        write_memory(&self.memory, t, write)
    }

    pub fn to_bytes(&self, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        if !self.layout.is_c_contiguous() {
            return Bytes::new(&self.to_vec(t)?);
        }
        self.read(t, |memory| Bytes::new(&memory[self.layout.span()]))?
    }

    /// The bytes of the items, one after another.
    pub fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        self.read(t, |memory| {
            if self.layout.is_c_contiguous() {
                return memory::copy(&memory[self.layout.span()]);
            }
            let mut bytes = memory::with_capacity(self.layout.byte_len())?;
            for (index, item) in self.layout.items().enumerate() {
                memory::pace(index)?;
                bytes.extend_from_slice(&memory[item]);
            }
            Ok(bytes)
        })?
    }
}

/// Tells a class written in Python when the last user of its buffer has gone.
#[derive(Trace)]
#[class(name = "_buffer_wrapper", finalizer, methods)]
struct Lease {
    exporter: Value,
    view: Ref<MemoryView>,
    release: Option<Value>,
    /// Whether the view is of the exporter's own memory.
    is_own: bool,
}

#[methods]
impl Lease {
    fn __del__(&self, t: &mut Thread) -> PyResult<()> {
        let args = Args::positional_only(std::slice::from_ref(self.view.as_value()));
        let outcome = self.release.as_ref().map(|release| release.call_as_method(&self.exporter, args, t));
        if self.is_own {
            self.view.end(t)?;
        }
        outcome.transpose().map(drop)
    }
}

/// A parameter that takes any contiguous buffer.
#[derive(Trace)]
pub struct BytesLike {
    memory: Value,
    #[trace(skip)]
    span: Range<usize>,
    #[trace(skip)]
    _pins: (Pin, Pin),
    _lease: Option<Ref<Lease>>,
}

impl From<Export> for BytesLike {
    /// The export is contiguous.
    fn from(export: Export) -> BytesLike {
        let pins = (export.memory_pin.clone(), export.view_pin.clone());
        BytesLike {
            memory: export.memory.clone(),
            span: export.layout.span(),
            _pins: pins,
            _lease: export.lease.clone(),
        }
    }
}

impl From<Ref<Bytes>> for BytesLike {
    #[inline]
    fn from(bytes: Ref<Bytes>) -> BytesLike {
        BytesLike { span: 0..bytes.as_bytes().len(), memory: bytes.into(), _pins: (None, None), _lease: None }
    }
}

impl<'a> FromArg<'a> for BytesLike {
    #[inline]
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        match value.exact::<Bytes>() {
            Some(bytes) => Ok(bytes.clone().into()),
            None => Export::of(value, flags::SIMPLE, t).map(BytesLike::from),
        }
    }
}

impl BytesLike {
    /// `None` if the class of `value` has no buffer.
    pub fn find(value: &Value, t: &mut Thread) -> PyResult<Option<BytesLike>> {
        Ok(Export::find(value, flags::SIMPLE, t)?.map(BytesLike::from))
    }

    pub fn len(&self) -> usize {
        self.span.len()
    }

    pub fn is_empty(&self) -> bool {
        self.span.is_empty()
    }

    /// The bytes, if they cannot change.
    #[inline]
    pub fn as_constant(&self) -> Option<&[u8]> {
        Some(&self.memory.downcast::<Bytes>()?.as_bytes()[self.span.clone()])
    }

    #[inline]
    pub fn with<R>(&self, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
        read_memory(&self.memory, t, |memory| read(&memory[self.span.clone()]))
    }

    pub fn to_vec(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        self.with(t, memory::copy)?
    }

    /// The bytes as they are now, for use across polls and calls. They are copied only if they could change.
    #[inline]
    pub fn snapshot(&self, t: &mut Thread) -> PyResult<Cow<'_, [u8]>> {
        self.as_constant().map_or_else(|| self.to_vec(t).map(Cow::Owned), |bytes| Ok(bytes.into()))
    }

    /// As `snapshot`, of at most `size` bytes from `start`, which is within the buffer.
    pub fn snapshot_part(&self, start: usize, size: usize, t: &mut Thread) -> PyResult<Cow<'_, [u8]>> {
        let part = start..self.len().min(start.saturating_add(size));
        match self.as_constant() {
            Some(bytes) => Ok(bytes[part].into()),
            None => self.with(t, |bytes| memory::copy(&bytes[part]))?.map(Cow::Owned),
        }
    }
}

/// A parameter that takes any contiguous buffer that can be written to.
pub struct WritableBuffer(BytesLike);

impl<'a> FromArg<'a> for WritableBuffer {
    fn from_arg(value: &'a Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        let export = Export::find(value, flags::WRITABLE, t).catch::<BufferError>()?.flatten();
        Ok(WritableBuffer(export.ok_or_else(|| site.must_be("read-write bytes-like object", value))?.into()))
    }
}

impl WritableBuffer {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn with<R>(&self, t: &mut Thread, write: impl FnOnce(&mut [u8]) -> R) -> PyResult<R> {
        write_memory(&self.0.memory, t, |memory| write(&mut memory[self.0.span.clone()]))
    }
}

impl Value {
    /// Whether its class has the buffer protocol.
    pub fn has_buffer(&self, t: &mut Thread) -> bool {
        self.has_special(name!("__buffer__"), t)
    }
}
