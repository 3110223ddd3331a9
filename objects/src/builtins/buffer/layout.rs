//! Where the items of a buffer lie in its memory.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy)]
pub struct Dimension {
    pub len: usize,
    pub stride: isize,
}

#[derive(Clone)]
pub struct Layout {
    /// Where the first item is.
    pub offset: usize,
    pub item_size: usize,
    /// As in `struct`.
    pub format: Cow<'static, str>,
    pub dimensions: SmallVec<[Dimension; 1]>,
}

impl Layout {
    /// One row of items that fills `byte_len` bytes.
    pub fn flat(byte_len: usize, format: &'static str, item_size: usize) -> Layout {
        let dimensions = smallvec![Dimension { len: byte_len / item_size, stride: item_size as isize }];
        Layout { offset: 0, item_size, format: format.into(), dimensions }
    }

    pub fn item_count(&self) -> usize {
        self.dimensions.iter().map(|dimension| dimension.len).product()
    }

    pub fn byte_len(&self) -> usize {
        self.item_count() * self.item_size
    }

    fn is_packed<'a>(&self, mut innermost_first: impl Iterator<Item = &'a Dimension>) -> bool {
        let grow = |size: usize, dimension: &Dimension| {
            (dimension.len <= 1 || dimension.stride == size as isize).then_some(size * dimension.len)
        };
        self.item_count() == 0 || innermost_first.try_fold(self.item_size, grow).is_some()
    }

    pub fn is_c_contiguous(&self) -> bool {
        self.is_packed(self.dimensions.iter().rev())
    }

    pub fn is_fortran_contiguous(&self) -> bool {
        self.is_packed(self.dimensions.iter())
    }

    /// The bytes of a contiguous layout.
    pub fn span(&self) -> Range<usize> {
        if self.item_count() == 0 { 0..0 } else { self.offset..self.offset + self.byte_len() }
    }

    /// The bytes of each item, with the last index changing fastest.
    pub fn items(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.item_count()).map(|mut number| {
            let mut start = self.offset;
            for dimension in self.dimensions.iter().rev() {
                start = start.wrapping_add_signed((number % dimension.len) as isize * dimension.stride);
                number /= dimension.len;
            }
            start..start + self.item_size
        })
    }
}
