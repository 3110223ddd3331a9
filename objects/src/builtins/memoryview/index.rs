//! Reading, writing and comparing the items of a view.

use smallvec::SmallVec;

use super::MemoryView;
use super::item::{ItemFormat, Packed};
use crate::builtins::buffer::{Dimension, Export, Layout, flags};
use crate::builtins::{Slice, SliceBounds, Subscript};
use crate::exceptions::IndexError;
use crate::prelude::*;

enum Key {
    Item(SmallVec<[isize; 2]>),
    Slice(SliceBounds),
    Whole,
}

fn invalid_key() -> Raised {
    type_error("memoryview: invalid slice key")
}

pub fn no_dimensions() -> Raised {
    type_error("invalid indexing of 0-dim memory")
}

impl Key {
    fn of(key: &Value, dimensions: usize, t: &mut Thread) -> PyResult<Key> {
        let parts = key.downcast::<Tuple>().map_or(std::slice::from_ref(key), |parts| parts.items());
        match key.exact::<Slice>() {
            _ if dimensions == 0 && key.is(&Value::ELLIPSIS) => Ok(Key::Whole),
            _ if dimensions == 0 && !parts.is_empty() => Err(no_dimensions()),
            Some(slice) => slice.bounds(t).map(Key::Slice),
            None if parts.iter().all(|part| part.is_int() || part.has_special(name!("__index__"), t)) => {
                parts.iter().map(|part| part.to_isize::<IndexError>(t)).collect::<PyResult<_>>().map(Key::Item)
            }
            None if parts.iter().all(Value::is_a::<Slice>) => {
                Err(not_implemented_error("multi-dimensional slicing is not implemented"))
            }
            None => Err(invalid_key()),
        }
    }
}

fn offset_of(layout: &Layout, indexes: &[isize]) -> PyResult<usize> {
    match (indexes.len(), layout.dimensions.len()) {
        (1, 2..) => return Err(not_implemented_error("multi-dimensional sub-views are not implemented")),
        (given, wanted) if given < wanted => return Err(not_implemented_error("sub-views are not implemented")),
        (given, wanted) if given > wanted => {
            return Err(type_error(format!("cannot index {wanted}-dimension view with {given}-element tuple")));
        }
        _ => {}
    }
    indexes.iter().zip(&layout.dimensions).enumerate().try_fold(layout.offset, |offset, (axis, (index, dimension))| {
        let index = Subscript::position(*index, dimension.len)
            .ok_or_else(|| index_error(format!("index out of bounds on dimension {}", axis + 1)))?;
        Ok(offset.wrapping_add_signed(index as isize * dimension.stride))
    })
}

fn narrow(layout: &mut Layout, bounds: SliceBounds) {
    let (first, span) = (layout.dimensions[0], bounds.within(layout.dimensions[0].len));
    layout.offset = layout.offset.wrapping_add_signed(span.start.wrapping_mul(first.stride));
    layout.dimensions[0] = Dimension { len: span.count, stride: first.stride.saturating_mul(span.step) };
}

fn item_at(export: &Export, offset: usize, t: &mut Thread) -> PyResult<Value> {
    let (format, mut packed) = (ItemFormat::of(&export.layout)?, Packed::default());
    export.read(t, |memory| packed[..format.size].copy_from_slice(&memory[offset..][..format.size]))?;
    format.unpack(&packed)
}

pub fn get(this: &Ref<MemoryView>, key: &Value, t: &mut Thread) -> PyResult<Value> {
    let mut export = this.current(t)?;
    match Key::of(key, export.layout.dimensions.len(), t)? {
        Key::Whole => Ok(this.into()),
        Key::Slice(bounds) => {
            narrow(&mut export.layout, bounds);
            Ok(MemoryView::new(export).into())
        }
        Key::Item(indexes) => {
            this.check_live(t)?;
            item_at(&export, offset_of(&export.layout, &indexes)?, t)
        }
    }
}

/// `None` is a deletion.
pub fn set(this: &MemoryView, key: &Value, value: Option<&Value>, t: &mut Thread) -> PyResult<()> {
    let (is_read_only, layout) = this.current(t).map(|export| (export.is_read_only, export.layout.clone()))?;
    if is_read_only {
        return Err(type_error("cannot modify read-only memory"));
    }
    let value = value.ok_or_else(|| type_error("cannot delete memory"))?;
    let offset = match Key::of(key, layout.dimensions.len(), t)? {
        Key::Slice(bounds) => return set_slice(this, bounds, value, t),
        Key::Whole => layout.offset,
        Key::Item(indexes) => offset_of(&layout, &indexes)?,
    };
    let format = ItemFormat::of(&layout)?;
    let packed = format.pack(value, t)?;
    this.current(t)?.write(t, |memory| memory[offset..][..format.size].copy_from_slice(&packed[..format.size]))
}

fn have_same_shape(first: &Layout, second: &Layout) -> bool {
    first.dimensions.iter().map(|dimension| dimension.len).eq(second.dimensions.iter().map(|dimension| dimension.len))
}

fn set_slice(this: &MemoryView, bounds: SliceBounds, value: &Value, t: &mut Thread) -> PyResult<()> {
    let (source, mut target) = (Export::of(value, flags::FULL_READ_ONLY, t)?, this.current(t)?);
    if target.layout.dimensions.len() > 1 {
        return Err(not_implemented_error("memoryview slice assignments are currently restricted to ndim = 1"));
    }
    narrow(&mut target.layout, bounds);
    let (from, to) = (&source.layout, &target.layout);
    let is_same_format = from.format.trim_start_matches('@') == to.format.trim_start_matches('@');
    if !is_same_format || from.item_size != to.item_size || !have_same_shape(from, to) {
        return Err(value_error("memoryview assignment: lvalue and rvalue have different structures"));
    }
    let bytes = source.to_vec(t)?;
    target.write(t, |memory| match to.is_c_contiguous() {
        true => memory[to.span()].copy_from_slice(&bytes),
        false => {
            to.items().zip(bytes.chunks(to.item_size)).for_each(|(item, bytes)| memory[item].copy_from_slice(bytes))
        }
    })
}

/// The items from `offset` on, as lists nested once for each dimension.
pub fn to_list(export: &Export, offset: usize, dimensions: &[Dimension], t: &mut Thread) -> PyResult<Value> {
    let Some((outer, inner)) = dimensions.split_first() else { return item_at(export, offset, t) };
    let mut items = memory::with_capacity(outer.len)?;
    for index in 0..outer.len {
        t.poll()?;
        items.push(to_list(export, offset.wrapping_add_signed(index as isize * outer.stride), inner, t)?);
    }
    Ok(List::new(items)?.into())
}

/// The export, with a native format in place of one that only spells out this machine's byte order.
fn with_native_format(export: &Export) -> Export {
    let (mut export, order) = (export.clone(), if cfg!(target_endian = "big") { '>' } else { '<' });
    if let Some(format) = export.layout.format.strip_prefix(order).and_then(ItemFormat::parse)
        && format.size == export.layout.item_size
    {
        export.layout.format = format.letter.to_string().into();
    }
    export
}

/// A format that cannot be read equals nothing.
pub fn are_equal(first: &Export, second: &Export, t: &mut Thread) -> PyResult<bool> {
    let (first, second) = (&with_native_format(first), &with_native_format(second));
    let formats = ItemFormat::parse(&first.layout.format).zip(ItemFormat::parse(&second.layout.format));
    match formats.filter(|_| have_same_shape(&first.layout, &second.layout)) {
        None => return Ok(false),
        Some((one, other)) if one.letter == other.letter && one.is_integer() => {
            return Ok(first.to_vec(t)? == second.to_vec(t)?);
        }
        Some(_) => {}
    }
    for (one, other) in first.layout.items().zip(second.layout.items()) {
        t.poll()?;
        if !item_at(first, one.start, t)?.satisfies(Comparison::Equal, &item_at(second, other.start, t)?, t)? {
            return Ok(false);
        }
    }
    Ok(true)
}
