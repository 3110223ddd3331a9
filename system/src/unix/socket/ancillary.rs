//! The ancillary data of a message, such as descriptors.

use std::mem::{offset_of, zeroed};

use libc::cmsghdr;

/// Items, each a level, a type and some data, laid out as the system wants them.
#[derive(Default)]
pub struct Ancillary(pub(super) Vec<u8>);

fn size_by(measure: unsafe fn(u32) -> u32, length: usize) -> Option<usize> {
    // SAFETY: the C macros only do sums, which cannot overflow from an `i32`.
    let size = unsafe { measure(i32::try_from(length).ok()?.cast_unsigned()) };
    i32::try_from(size).ok().map(|size| size as usize)
}

/// The size of an item with this much data, unless that is too large.
pub fn item_size(length: usize) -> Option<usize> {
    // SAFETY: as in `size_by`.
    size_by(|length| unsafe { libc::CMSG_LEN(length) }, length)
}

/// As `item_size`, with the padding before the next item.
pub fn padded_item_size(length: usize) -> Option<usize> {
    // SAFETY: as in `size_by`.
    let measure = |length| size_by(|length| unsafe { libc::CMSG_SPACE(length) }, length);
    // The limit leaves room for the most padding that there could be.
    measure(length).filter(|_| measure(1).is_some_and(|overhead| length + overhead <= i32::MAX as usize))
}

impl Ancillary {
    /// `None` if the whole would be too large.
    pub fn push(&mut self, level: i32, kind: i32, data: &[u8]) -> Option<()> {
        let (start, size, padded) = (self.0.len(), item_size(data.len())?, padded_item_size(data.len())?);
        i32::try_from(start + padded).ok()?;
        self.0.try_reserve(padded).ok()?;
        self.0.resize(start + padded, 0);
        // SAFETY: all zeroes is a valid header.
        let header = cmsghdr { cmsg_len: size as _, ..unsafe { zeroed() } };
        let item = &mut self.0[start..][..size];
        let mut put = |offset: usize, field: &[u8]| item[offset..][..field.len()].copy_from_slice(field);
        put(offset_of!(cmsghdr, cmsg_len), &header.cmsg_len.to_ne_bytes());
        put(offset_of!(cmsghdr, cmsg_level), &level.to_ne_bytes());
        put(offset_of!(cmsghdr, cmsg_type), &kind.to_ne_bytes());
        put(size - data.len(), data);
        Some(())
    }

    /// The last item's data may have been cut short.
    pub fn items(&self) -> impl Iterator<Item = (i32, i32, &[u8])> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let start = item_size(0)?;
            let header = rest.get(..size_of::<cmsghdr>())?;
            // SAFETY: the slice is as long as a header, which is only numbers.
            let header = unsafe { header.as_ptr().cast::<cmsghdr>().read_unaligned() };
            let data = rest.get(start..rest.len().min(header.cmsg_len as _))?;
            rest = rest.get(padded_item_size(data.len())?..).unwrap_or_default();
            Some((header.cmsg_level, header.cmsg_type, data))
        })
    }
}
