//! `_CData`, the base of every `ctypes` instance, and the functions that make and use one.

use pyweft_objects::builtins::buffer::{Dimension, Layout, flags};
use pyweft_objects::builtins::{BytesLike, MemoryView};
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask;

use super::block::Block;
use super::region::Region;

/// An object that stands for some C data.
#[derive(Trace)]
#[class(name = "_CData", module = "_ctypes", subclassable, unhashable, methods)]
pub struct CData {
    region: Locked<Region>,
    /// Whether the memory was allocated for this object.
    is_owner: bool,
    /// The object that this one was reached through.
    base: Option<Ref<CData>>,
    /// The end of the chain of bases, which can be as long as a linked list.
    root: Option<Ref<CData>>,
    /// Which field or item of the base it is.
    index: isize,
    /// What the pointers in the memory keep alive.
    kept: Slot,
}

impl CData {
    fn create(
        class: &Type,
        region: Region,
        is_owner: bool,
        base: Option<Ref<CData>>,
        index: isize,
    ) -> PyResult<Ref<CData>> {
        let root = base.as_ref().map(CData::root_of);
        Ref::with_class(class, CData { region: Locked::new(region), is_owner, base, root, index, kept: Slot::empty() })
    }

    fn root_of(data: &Ref<CData>) -> Ref<CData> {
        data.root.as_ref().unwrap_or(data).clone()
    }

    pub(super) fn region(&self, t: &mut Thread) -> Region {
        Region::clone(&self.region.lock(t))
    }
}

#[methods]
impl CData {
    /// The object whose memory this one shares, or through which it was reached.
    #[getter]
    fn _b_base_(&self) -> Option<Ref<CData>> {
        self.base.clone()
    }

    /// Whether the object owns its memory.
    #[getter]
    fn _b_needsfree_(&self) -> u8 {
        self.is_owner.into()
    }
}

/// The dimensions of packed items, if their bytes can be counted.
fn packed_dimensions(shape: &Tuple, item_size: usize, t: &mut Thread) -> PyResult<Vec<Dimension>> {
    let (mut dimensions, mut stride, mut bound) = (Vec::new(), item_size, item_size.max(1));
    if shape.items().len() > 64 {
        return Err(value_error("memoryview: number of dimensions must not exceed 64"));
    }
    for len in shape.items().iter().rev() {
        let len: usize = len.convert(t)?;
        let grown = bound.checked_mul(len.max(1)).filter(|bound| isize::try_from(*bound).is_ok());
        bound = grown.ok_or_else(|| overflow_error("array too large"))?;
        dimensions.insert(0, Dimension { len, stride: stride as isize });
        stride *= len;
    }
    Ok(dimensions)
}

pub struct Data;

#[functions("_cdata")]
impl Data {
    /// A new instance with memory of its own, full of zeros.
    fn allocate(class: &Ref<Type>, size: usize, alignment: usize, t: &mut Thread) -> PyResult<Ref<CData>> {
        CData::create(class, Region::allocate(size, alignment, t)?, true, None, 0)
    }

    /// A new instance for a field or an item of `base`.
    fn part(
        class: &Ref<Type>,
        base: &Ref<CData>,
        offset: usize,
        size: usize,
        index: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<CData>> {
        CData::create(class, base.region(t).part(offset, size)?, false, Some(base.clone()), index)
    }

    /// A new instance for the memory at an address, which `base` points to.
    fn at(
        class: &Ref<Type>,
        address: usize,
        size: usize,
        base: Nullable<Ref<CData>>,
        #[default(0)] index: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<CData>> {
        CData::create(class, Region::at(address, size, t)?, false, base.0, index)
    }

    /// A new instance for part of a writable buffer.
    fn borrow(class: &Ref<Type>, buffer: &Value, offset: usize, size: usize, t: &mut Thread) -> PyResult<Ref<CData>> {
        let whole = Region::whole(Block::of(buffer, flags::WRITABLE, Value::NONE, t)?);
        CData::create(class, whole.part(offset, size)?, false, None, 0)
    }

    /// Moves the object to new memory. Its parts and buffers stay with the old.
    fn reallocate(data: &CData, size: usize, alignment: usize, t: &mut Thread) -> PyResult<()> {
        if !data.is_owner {
            return Err(value_error("Memory cannot be resized because this object doesn't own it"));
        }
        let (new, old) = (Region::allocate(size, alignment, t)?, data.region(t));
        new.write(0, &old.read(0, size.min(old.size()), t, memory::copy)??, t)?;
        *data.region.lock(t) = new;
        Ok(())
    }

    fn get_size(data: &CData, t: &mut Thread) -> usize {
        data.region.lock(t).size()
    }

    fn get_address(data: &CData, t: &mut Thread) -> PyResult<usize> {
        data.region(t).exposed_address(t)
    }

    fn get_index(data: &CData) -> isize {
        data.index
    }

    /// The end of the object's chain of bases.
    fn get_root(data: &Ref<CData>) -> Ref<CData> {
        CData::root_of(data)
    }

    fn get_kept(data: &CData) -> Value {
        data.kept.get_or_none()
    }

    fn set_kept(data: &CData, kept: Value, t: &mut Thread) {
        data.kept.set(kept, t);
    }

    fn get_bytes(data: &CData, offset: usize, size: usize, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        data.region(t).read(offset, size, t, Bytes::new)?
    }

    fn set_bytes(data: &CData, offset: usize, bytes: BytesLike, t: &mut Thread) -> PyResult<()> {
        let bytes = bytes.snapshot(t)?;
        data.region(t).write(offset, &bytes, t)
    }

    /// As `get_bytes`, up to the first character that is zero.
    fn get_string(data: &CData, offset: usize, size: usize, is_wide: bool, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let region = data.region(t).part(offset, size)?;
        let size = region.find_terminator(is_wide, t)?.unwrap_or(size);
        region.read(0, size, t, Bytes::new)?
    }

    /// The bytes of the terminated string at an address.
    fn get_string_at(address: usize, is_wide: bool, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let region = Region::of_string(address, is_wide, t)?;
        region.read(0, region.size(), t, Bytes::new)?
    }

    /// What `__buffer__` returns.
    fn export(
        data: &Ref<CData>,
        format: &str,
        item_size: usize,
        shape: &Tuple,
        t: &mut Thread,
    ) -> PyResult<Ref<MemoryView>> {
        let dimensions = packed_dimensions(shape, item_size, t)?.into();
        let layout = Layout { offset: 0, item_size, format: format.to_owned().into(), dimensions };
        data.region(t).export(data.as_value(), layout, t).map(MemoryView::new)
    }

    /// `function(*args)`, while no other thread does the same for `data`. An interrupt waits for it, since a pointer
    /// that is stored but not kept alive would dangle.
    fn exclusively(data: &CData, function: &Value, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        t.atomically([data.region.latch()], |t| t.masked(Mask::Library, |t| function.call(args, t)))
    }

    /// Whether there is an audit hook, for events whose arguments take work.
    fn is_audited(t: &mut Thread) -> bool {
        crate::support::is_audited(t)
    }

    /// Makes one of `_ctypes`' classes immutable.
    fn freeze(class: &Ref<Type>) {
        class.freeze();
    }
}
