//! Watching many descriptors at a cost that does not grow with their number.

use std::os::fd::IntoRawFd;

use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

use crate::Result;
use crate::descriptor::borrow;

pub const IS_SUPPORTED: bool = true;

pub const CLOSE_ON_EXEC: i32 = libc::EPOLL_CLOEXEC;
/// What a descriptor is watched for unless the program says.
pub const DEFAULT_EVENTS: u32 = (libc::EPOLLIN | libc::EPOLLPRI | libc::EPOLLOUT) as u32;

pub fn create() -> Result<i32> {
    Ok(epoll::create(CreateFlags::CLOEXEC)?.into_raw_fd())
}

pub fn add(set: i32, file: i32, events: u32) -> Result<()> {
    Ok(epoll::add(borrow(set), borrow(file), EventData::new_u64(file as u64), EventFlags::from_bits_retain(events))?)
}

pub fn modify(set: i32, file: i32, events: u32) -> Result<()> {
    Ok(epoll::modify(borrow(set), borrow(file), EventData::new_u64(file as u64), EventFlags::from_bits_retain(events))?)
}

pub fn delete(set: i32, file: i32) -> Result<()> {
    Ok(epoll::delete(borrow(set), borrow(file))?)
}

/// At most `limit` of the descriptors that are ready now, each with its events.
pub fn take(set: i32, limit: usize) -> Result<impl ExactSizeIterator<Item = (u64, u32)>> {
    /// The others stay ready for the next call.
    const MOST: usize = 1 << 16;
    let mut events: Vec<Event> = Vec::with_capacity(limit.min(MOST));
    epoll::wait(borrow(set), spare_capacity(&mut events), Some(&Timespec::default()))?;
    Ok(events.into_iter().map(|Event { data, flags, .. }| (data.u64(), flags.bits())))
}
