//! `mmap`: a file, or plain memory, mapped into the address space.

mod sequence;
mod stream;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::MemoryView;
use pyweft_objects::builtins::buffer::{Export, MappedMemory, flags::WRITABLE};
use pyweft_objects::prelude::*;
use pyweft_system::files::{self, Kind, Target};
use pyweft_system::mapping::{MAP_PRIVATE, MAP_SHARED, Mapping, PROT_READ, PROT_WRITE, Request};
use pyweft_system::{constants, machine};

use crate::os::descriptors::{Descriptors, Place};
use crate::os::posix::{Descriptor, descriptor_call, raising, system_call};
use crate::support::constants::add_constants;

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Default,
    Read,
    Write,
    Copy,
}

/// In the order of their numbers.
const ACCESSES: [(Access, &str); 4] = [
    (Access::Default, "ACCESS_DEFAULT"),
    (Access::Read, "ACCESS_READ"),
    (Access::Write, "ACCESS_WRITE"),
    (Access::Copy, "ACCESS_COPY"),
];

const READ_WRITE: i32 = PROT_READ | PROT_WRITE;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<MemoryMap>(t)?;
    module.add("error", exceptions::OSError::class(), t)?;
    module.add("PAGESIZE", machine::page_size(), t)?;
    module.add("ALLOCATIONGRANULARITY", machine::page_size(), t)?;
    ACCESSES.into_iter().try_for_each(|(access, name)| module.add(name, access as i32, t))?;
    add_constants(module, constants::MAPPING, t)?;
    add_constants(module, constants::ADVICE, t)
}

/// A part of a file, or plain memory if `fileno` is -1. It is both a sequence of bytes and a file.
#[derive(Trace)]
#[class(name = "mmap", module = "mmap", subclassable, weakrefs, methods = [methods, sequence, stream])]
pub struct MemoryMap {
    memory: Ref<MappedMemory>,
    /// Changed only under the memory's lock, so that threads never read or write the same bytes.
    position: AtomicUsize,
    #[trace(skip)]
    access: Access,
    offset: i64,
    keeps_file: bool,
    /// Counts the copy of the descriptor that the map keeps.
    #[trace(skip)]
    counted: parking_lot::Mutex<Option<Place>>,
}

/// The length to map of a file, where zero is all that follows the offset.
fn length_in(file: i32, length: usize, offset: i64, t: &mut Thread) -> PyResult<usize> {
    let status = descriptor_call(file, t, || files::status(Target::Open(file)))?;
    let rest = usize::try_from(status.size - offset).unwrap_or(0);
    match length {
        _ if status.kind() != Kind::Regular => Ok(length),
        0 if status.size == 0 => Err(value_error("cannot mmap an empty file")),
        0 if rest == 0 => Err(value_error("mmap offset is greater than file size")),
        0 => Ok(rest),
        _ if length > rest => Err(value_error("mmap length is greater than file size")),
        _ => Ok(length),
    }
}

impl MemoryMap {
    /// It raises if the map is closed.
    fn length(&self, t: &mut Thread) -> PyResult<usize> {
        self.memory.inspect(t, Mapping::length)
    }

    fn check_writable(&self, t: &mut Thread) -> PyResult<()> {
        self.length(t)?;
        if self.access == Access::Read { Err(type_error("mmap can't modify a readonly memory map.")) } else { Ok(()) }
    }
}

#[methods]
impl MemoryMap {
    #[allow(clippy::too_many_arguments)]
    fn __new__(
        class: &Ref<Type>,
        #[named] fileno: i32,
        length: isize,
        #[default(MAP_SHARED)] flags: i32,
        #[default(READ_WRITE)] prot: i32,
        #[default(0)] access: i32,
        #[default(0)] offset: i64,
        #[keyword_only]
        #[default(true)]
        trackfd: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let length = usize::try_from(length).map_err(|_| overflow_error("memory mapped length must be positive"))?;
        if offset < 0 {
            return Err(overflow_error("memory mapped offset must be positive"));
        }
        if access != 0 && (flags, prot) != (MAP_SHARED, READ_WRITE) {
            return Err(value_error("mmap can't specify both access and flags, prot."));
        }
        let (access, flags, protection) = match ACCESSES.get(access as usize).map(|(access, _)| *access) {
            None => return Err(value_error("mmap invalid access parameter.")),
            Some(Access::Read) => (Access::Read, MAP_SHARED, PROT_READ),
            Some(Access::Copy) => (Access::Copy, MAP_PRIVATE, READ_WRITE),
            Some(Access::Default) if prot & PROT_WRITE == 0 => (Access::Read, flags, prot),
            Some(Access::Default) if prot & PROT_READ == 0 => (Access::Write, flags, prot),
            Some(access) => (access, flags, prot),
        };
        crate::support::audit(
            "mmap.__new__",
            &[fileno.into(), length.into(), (access as i32).into(), offset.into()],
            t,
        )?;
        let file = (fileno != -1).then(|| Descriptor::resolve(fileno, t).0);
        let length = file.map_or(Ok(length), |file| length_in(file, length, offset, t))?;
        let request = Request { file, offset, length, protection, flags, keeps_file: trackfd };
        // Before the system is asked, since it may be told to fill the pages at once.
        if !t.has_room(request.memory_needed()) || !memory::is_under_ceiling(request.memory_needed()) {
            return Err(memory_error());
        }
        let counted = if trackfd && file.is_some() { raising(Descriptors::of(t).reserve(), t)? } else { None }.into();
        let memory = MappedMemory::new(system_call(&[], t, || Mapping::new(request))?);
        Ref::with_class(class, MemoryMap { memory, position: 0.into(), access, offset, keeps_file: trackfd, counted })
    }

    /// Unmap the memory. Nothing can be done with it afterwards.
    fn close(&self, t: &mut Thread) -> PyResult<()> {
        let mapping = self.memory.close(t)?;
        t.detached(|| drop(mapping));
        *self.counted.lock() = None;
        Ok(())
    }

    #[getter]
    fn closed(&self, t: &mut Thread) -> bool {
        self.length(t).is_err()
    }

    /// The size of the file, which may be larger than the part that is mapped.
    fn size(&self, t: &mut Thread) -> PyResult<i64> {
        let status = self.memory.inspect(t, |mapping| files::status(Target::Open(mapping.file()?)))?;
        raising(status, t).map(|status| status.size)
    }

    /// Change the length of the map, and of its file.
    fn resize(&self, newsize: isize, t: &mut Thread) -> PyResult<()> {
        let (length, can_grow) = self.memory.inspect(t, |mapping| (mapping.length(), mapping.can_grow()))?;
        if !self.keeps_file {
            return Err(value_error("mmap can't resize with trackfd=False."));
        }
        if matches!(self.access, Access::Read | Access::Copy) {
            return Err(type_error("mmap can't resize a readonly or copy-on-write memory map."));
        }
        let wanted = usize::try_from(newsize).ok().filter(|_| self.offset.checked_add(newsize as i64).is_some());
        let wanted = wanted.ok_or_else(|| value_error("new size out of range"))?;
        if wanted > length && !can_grow {
            return Err(value_error("mmap: can't expand a shared anonymous mapping"));
        }
        raising(self.memory.resize(wanted, t)?, t)
    }

    /// Wait until a part of the map, or all of it, is on its disk. The offset is a multiple of the page size.
    fn flush(&self, #[default(0)] offset: isize, size: Option<isize>, t: &mut Thread) -> PyResult<()> {
        let length = self.length(t)? as isize;
        let size = size.unwrap_or(length.saturating_sub(offset));
        if offset < 0 || size < 0 || length - offset < size {
            return Err(value_error("flush values out of range"));
        }
        if matches!(self.access, Access::Read | Access::Copy) {
            return Ok(());
        }
        let flush = self.memory.inspect(t, |mapping| mapping.flusher(offset as usize..(offset + size) as usize))?;
        let flush = raising(flush, t)?;
        system_call(&[], t, flush)
    }

    /// Tell the system how a part of the map, or all of it, will be used.
    fn madvise(&self, option: i32, #[default(0)] start: isize, length: Option<isize>, t: &mut Thread) -> PyResult<()> {
        let size = self.length(t)? as isize;
        let end = match length.map_or(Some(size), |length| start.checked_add(length)) {
            _ if !(0..size).contains(&start) => return Err(value_error("madvise start out of bounds")),
            None => return Err(overflow_error("madvise length too large")),
            Some(end) if end < start => return Err(value_error("madvise length invalid")),
            Some(end) => end.min(size),
        };
        raising(self.memory.change(t, |mapping| mapping.advise(start as usize..end as usize, option))?, t)
    }

    fn __buffer__(this: &Ref<Self>, flags: i32, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        let export = Export::of_mapping(this.as_value(), &this.memory, this.access == Access::Read, t)?;
        if export.is_read_only && flags & WRITABLE != 0 {
            return Err(Raised::new::<exceptions::BufferError>("Object is not writable."));
        }
        Ok(MemoryView::new(export))
    }

    fn __release_buffer__(this: &Value, buffer: &Value, t: &mut Thread) -> PyResult<()> {
        MemoryView::release_export(this, buffer, t)
    }

    fn __enter__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Self>> {
        this.length(t).map(|_| this.clone())
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        self.close(t)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> String {
        let (class, access) = (this.as_value().type_name(), ACCESSES[this.access as usize].1);
        let Ok(length) = this.length(t) else { return format!("<{class} closed=True>") };
        let (position, offset) = (this.position.load(Relaxed), this.offset);
        format!("<{class} closed=False, access={access}, length={length}, pos={position}, offset={offset}>")
    }
}
