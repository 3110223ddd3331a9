//! Where compiled code finds the parts of an object's header, and the constants that it compares them with.
//!
//! Each payload that compiled code looks inside has its own `_OFFSET` constants.

use std::mem::offset_of;

use crate::heap::object::{Header, marks};
use crate::heap::{count, pages};

pub const HEADER_SIZE: usize = size_of::<Header>();
pub const COUNT: usize = offset_of!(Header, count);
pub const MARKS: usize = offset_of!(Header, marks);
pub const SLOT_COUNT: usize = offset_of!(Header, slot_count);
pub const FILLED: usize = offset_of!(Header, filled);
pub const CLASS: usize = offset_of!(Header, class);
pub const PAGE_OWNER: usize = pages::OWNER_OFFSET;
pub const PAGE_ALIGNMENT: usize = pages::PAGE_ALIGNMENT;
pub const SHARED_MARK: u8 = marks::SHARED;
pub const LARGE_MARK: u8 = marks::LARGE;
pub const MOVED: u8 = crate::cells::MOVED;
pub const LEAST_UNBIASED: i32 = count::LEAST_UNBIASED;
pub const IMMORTAL: i32 = count::IMMORTAL;
