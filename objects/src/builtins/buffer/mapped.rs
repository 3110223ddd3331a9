//! Memory that the system has mapped, as the storage of a buffer.

use pyweft_system::Errno;
use pyweft_system::mapping::{Mapping, Refusal};

use super::{Pin, Pins};
use crate::exceptions::OSError;
use crate::prelude::*;
use crate::thread::current;

/// A mapping, which cannot be closed or resized while it is exported.
#[derive(Trace)]
#[class(name = "_mapped_memory")]
pub struct MappedMemory(Locked<MappedStore>);

#[derive(Trace)]
pub struct MappedStore {
    /// `None` once it is closed.
    #[trace(skip)]
    mapping: Option<Mapping>,
    #[trace(skip)]
    pins: Pins,
    #[trace(skip)]
    charge: memory::Charge,
}

fn closed() -> Raised {
    value_error("mmap closed or invalid")
}

impl MappedMemory {
    /// The exception for bytes that could not be used.
    pub fn refused(refusal: Refusal) -> Raised {
        match refusal {
            Refusal::Protected => type_error("the memory map's protection does not allow this access"),
            Refusal::Fault => Raised::new::<OSError>("the mapped file has shrunk, or could not be read or written"),
        }
    }

    pub fn new(mapping: Mapping) -> Ref<MappedMemory> {
        let charge = memory::Charge::of(mapping.memory_needed(mapping.length()));
        Ref::new(MappedMemory(Locked::new(MappedStore { mapping: Some(mapping), pins: Pins::default(), charge })))
    }

    /// Uses the mapping under its lock, unless it is closed.
    pub fn inspect<R>(&self, t: &mut Thread, inspect: impl FnOnce(&Mapping) -> R) -> PyResult<R> {
        self.0.lock(t).mapping.as_ref().map(inspect).ok_or_else(closed)
    }

    /// As `inspect`, for a change to the contents.
    pub fn change<R>(&self, t: &mut Thread, change: impl FnOnce(&mut Mapping) -> R) -> PyResult<R> {
        self.0.lock(t).mapping.as_mut().map(change).ok_or_else(closed)
    }

    pub fn read<R>(&self, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
        self.inspect(t, |mapping| mapping.read(read))?.map_err(MappedMemory::refused)
    }

    pub fn write<R>(&self, t: &mut Thread, write: impl FnOnce(&mut [u8]) -> R) -> PyResult<R> {
        self.change(t, |mapping| mapping.write(write))?.map_err(MappedMemory::refused)
    }

    pub fn resize(&self, length: usize, t: &mut Thread) -> PyResult<Result<(), Errno>> {
        let MappedStore { mapping, pins, charge } = &mut *self.0.lock(t);
        let mapping = mapping.as_mut().ok_or_else(closed)?;
        if pins.count() > 0 {
            return Err(Raised::new::<exceptions::BufferError>("mmap can't resize with extant buffers exported."));
        }
        let size = mapping.memory_needed(length);
        let growth = size.saturating_sub(mapping.length());
        if !current().has_room(growth) || !memory::is_under_ceiling(growth) {
            return Err(memory_error());
        }
        Ok(mapping.resize(length).map(|()| charge.set(size)))
    }

    /// Gives the mapping, for the caller to drop where that may take time.
    pub fn close(&self, t: &mut Thread) -> PyResult<Option<Mapping>> {
        let mut store = self.0.lock(t);
        if store.pins.count() > 0 {
            return Err(Raised::new::<exceptions::BufferError>("cannot close exported pointers exist"));
        }
        store.charge.set(0);
        Ok(store.mapping.take())
    }

    /// Gives its length too.
    pub(super) fn pin(&self, t: &mut Thread) -> PyResult<(Pin, usize)> {
        let mut store = self.0.lock(t);
        let length = store.mapping.as_ref().ok_or_else(closed)?.length();
        Ok((store.pins.add(), length))
    }
}
