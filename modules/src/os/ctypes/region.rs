//! The bytes of one C object, and every access to them.

use pyweft_objects::builtins::buffer::{Export, Layout, MappedMemory};
use pyweft_objects::prelude::*;

use super::block::Block;
use super::{non_null, trust};

/// Invariant: the addresses do not wrap, and lie within the block's span if there is a block.
#[derive(Clone, Trace)]
pub struct Region {
    /// `None` for raw memory, whose every use passes the gate.
    block: Option<Ref<Block>>,
    address: usize,
    size: usize,
}

impl Region {
    pub fn whole(block: Ref<Block>) -> Region {
        Region { address: block.span.start, size: block.span.len(), block: Some(block) }
    }

    /// New memory, full of zeros.
    pub fn allocate(size: usize, alignment: usize, t: &mut Thread) -> PyResult<Region> {
        let alignment = alignment.max(1);
        // The allocator promises bytes no alignment, so the block has room to shift the start.
        let room = size.max(1).checked_add(alignment - 1).filter(|room| isize::try_from(*room).is_ok());
        let whole = Region::whole(Block::zeros(room.ok_or_else(memory_error)?, t)?);
        whole.part((alignment - whole.address % alignment) % alignment, size)
    }

    /// The memory at an address. That is raw memory unless a listed block has all of it.
    pub fn at(address: usize, size: usize, t: &mut Thread) -> PyResult<Region> {
        let end = address.checked_add(size).filter(|_| isize::try_from(size).is_ok());
        let end = end.ok_or_else(|| overflow_error("the object does not fit in the address space"))?;
        let block = Block::find(address..end, t)?;
        if block.is_none() {
            trust(t)?;
        }
        Ok(Region { block, address, size })
    }

    /// The string at an address, without its terminator.
    pub fn of_string(address: usize, is_wide: bool, t: &mut Thread) -> PyResult<Region> {
        let start = non_null(address)?;
        if let Some(block) = Block::find(address..address.saturating_add(1), t)? {
            let at_end = (block.is_terminated && !is_wide).then_some(block.span.end - address);
            let rest = Region { size: block.span.end - address, address, block: Some(block) };
            if let Some(size) = rest.find_terminator(is_wide, t)?.or(at_end) {
                return rest.part(0, size);
            }
        }
        Ok(Region { block: None, address, size: trust(t)?.string_size(start, is_wide) })
    }

    /// The offset of the first character that is zero.
    pub fn find_terminator(&self, is_wide: bool, t: &mut Thread) -> PyResult<Option<usize>> {
        const STEP: usize = 1 << 16;
        let find = |bytes: &[u8]| match is_wide {
            true => bytes.chunks_exact(4).position(|unit| unit == [0; 4]).map(|index| 4 * index),
            false => memchr::memchr(0, bytes),
        };
        for start in (0..self.size).step_by(STEP) {
            if let Some(offset) = self.read(start, STEP.min(self.size - start), t, find)? {
                return Ok(Some(start + offset));
            }
            t.poll()?;
        }
        Ok(None)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The address, for a program to keep.
    pub fn exposed_address(&self, t: &mut Thread) -> PyResult<usize> {
        self.block.as_ref().map_or(Ok(()), |block| Block::list(block, t)).map(|()| self.address)
    }

    /// The address of a part, which must be within bounds.
    fn locate(&self, offset: usize, size: usize) -> PyResult<usize> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => Ok(self.address + offset),
            _ => Err(value_error(format!(
                "{size} bytes at offset {offset} lie outside an object of {} bytes",
                self.size
            ))),
        }
    }

    pub fn part(&self, offset: usize, size: usize) -> PyResult<Region> {
        Ok(Region { address: self.locate(offset, size)?, size, block: self.block.clone() })
    }

    pub fn read<R>(&self, offset: usize, size: usize, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
        let address = self.locate(offset, size)?;
        match &self.block {
            Some(block) => block.export.read(t, |bytes| read(&bytes[address - block.storage.start..][..size])),
            None if size == 0 => Ok(read(&[])),
            None => Ok(trust(t)?.read(non_null(address)?, size, read)),
        }
    }

    /// C can write to a `bytes` object, but that counts as raw access.
    pub fn write(&self, offset: usize, source: &[u8], t: &mut Thread) -> PyResult<()> {
        let address = self.locate(offset, source.len())?;
        match self.block.as_ref().filter(|block| !block.export.is_read_only) {
            Some(block) => block
                .export
                .write(t, |bytes| bytes[address - block.storage.start..][..source.len()].copy_from_slice(source)),
            None if source.is_empty() => Ok(()),
            None => {
                trust(t)?.write(non_null(address)?, source);
                Ok(())
            }
        }
    }

    /// A buffer of `owner`'s, whose items are packed from the region's start.
    pub fn export(&self, owner: &Value, mut layout: Layout, t: &mut Thread) -> PyResult<Export> {
        self.locate(0, layout.byte_len())?;
        let mut export = match &self.block {
            Some(block) => {
                layout.offset = self.address - block.storage.start;
                block.export.clone()
            }
            None => {
                let memory = MappedMemory::new(trust(t)?.borrow(non_null(self.address)?, self.size));
                Export::of_mapping(owner, &memory, false, t)?
            }
        };
        (export.owner, export.layout) = (owner.clone(), layout);
        Ok(export)
    }
}
