//! Descriptors for memory, counters, timers and processes; copying within the kernel; and namespaces.

use std::time::Duration;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::A_DESCRIPTOR;
use pyweft_system::Errno;
use pyweft_system::special::{self, EFD_CLOEXEC, End, MFD_CLOEXEC};

use super::transfer::{read_some, write_some};
use super::{
    Descriptor, FsPath, HasDescriptor, blocking_descriptor_call, file_call, opening_call, process_call, raising,
};
use crate::os::descriptors::Descriptors;

fn timer_length(seconds: f64, parameter: &str, t: &mut Thread) -> PyResult<Duration> {
    if seconds < 0.0 {
        return raising(Err(Errno::INVAL), t);
    }
    let length = Duration::try_from_secs_f64(seconds).ok().filter(|length| i64::try_from(length.as_nanos()).is_ok());
    length.ok_or_else(|| value_error(format!("invalid {parameter} value")))
}

fn swap_timer(fd: HasDescriptor, flags: i32, new: Option<[Duration; 2]>, t: &mut Thread) -> PyResult<[Duration; 2]> {
    file_call(&[], t, || special::swap_timer(fd.0.0, flags, new))
}

fn in_seconds(lengths: [Duration; 2]) -> (f64, f64) {
    lengths.map(|length| length.as_secs_f64()).into()
}

fn in_nanoseconds(lengths: [Duration; 2]) -> (i128, i128) {
    lengths.map(|length| length.as_nanos().cast_signed()).into()
}

fn byte_count(count: isize) -> PyResult<usize> {
    usize::try_from(count).map_err(|_| value_error("negative value not allowed for 'count' parameter"))
}

pub struct Special;

#[functions("posix")]
impl Special {
    /// A file that exists only in memory.
    fn memfd_create(#[named] name: FsPath, #[default(MFD_CLOEXEC)] flags: u32, t: &mut Thread) -> PyResult<i32> {
        let name = name.as_c_str();
        opening_call(t, || special::open_memory(name, flags))
    }

    /// A counter that can be waited for.
    fn eventfd(
        #[named] initval: u32,
        #[default(EFD_CLOEXEC)]
        #[shown("EFD_CLOEXEC")]
        flags: i32,
        t: &mut Thread,
    ) -> PyResult<i32> {
        opening_call(t, || special::open_counter(initval, flags))
    }

    /// Takes a counter's value, waiting until that is not zero.
    fn eventfd_read(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<u64> {
        raising(read_some(fd.0, 8, t)?.try_into().map(u64::from_ne_bytes).map_err(|_| Errno::INVAL), t)
    }

    /// Adds to a counter.
    fn eventfd_write(#[named] fd: HasDescriptor, value: u64, t: &mut Thread) -> PyResult<()> {
        write_some(fd.0, &value.to_ne_bytes(), t).map(drop)
    }

    /// A descriptor that becomes readable when a process ends.
    fn pidfd_open(#[named] pid: i32, #[default(0)] flags: u32, t: &mut Thread) -> PyResult<i32> {
        let descriptors = Descriptors::of(t);
        process_call(t, || descriptors.open(|| special::open_process(pid, flags)))
    }

    /// A timer whose descriptor reads as the number of times that it has expired.
    fn timerfd_create(
        clockid: i32,
        #[keyword_only]
        #[default(0)]
        flags: i32,
        t: &mut Thread,
    ) -> PyResult<i32> {
        opening_call(t, || special::open_timer(clockid, flags))
    }

    /// Sets a timer's first expiry and its interval in seconds, and gives those that it had.
    fn timerfd_settime(
        fd: HasDescriptor,
        #[keyword_only]
        #[default(0)]
        flags: i32,
        #[default(0.0)] initial: f64,
        #[default(0.0)] interval: f64,
        t: &mut Thread,
    ) -> PyResult<(f64, f64)> {
        let new = [timer_length(initial, "initial", t)?, timer_length(interval, "interval", t)?];
        swap_timer(fd, flags, Some(new), t).map(in_seconds)
    }

    /// As `timerfd_settime`, in nanoseconds.
    fn timerfd_settime_ns(
        fd: HasDescriptor,
        #[keyword_only]
        #[default(0)]
        flags: i32,
        #[default(0)] initial: i64,
        #[default(0)] interval: i64,
        t: &mut Thread,
    ) -> PyResult<(i128, i128)> {
        let mut length = |count| raising(u64::try_from(count).map(Duration::from_nanos).map_err(|_| Errno::INVAL), t);
        let new = [length(initial)?, length(interval)?];
        swap_timer(fd, flags, Some(new), t).map(in_nanoseconds)
    }

    /// The seconds until a timer next expires, and its interval.
    fn timerfd_gettime(fd: HasDescriptor, t: &mut Thread) -> PyResult<(f64, f64)> {
        swap_timer(fd, 0, None, t).map(in_seconds)
    }

    /// As `timerfd_gettime`, in nanoseconds.
    fn timerfd_gettime_ns(fd: HasDescriptor, t: &mut Thread) -> PyResult<(i128, i128)> {
        swap_timer(fd, 0, None, t).map(in_nanoseconds)
    }

    /// Moves up to `count` bytes into or out of a pipe, and says how many.
    fn splice(
        #[named] src: Descriptor,
        dst: Descriptor,
        count: isize,
        offset_src: Nullable<i64>,
        offset_dst: Nullable<i64>,
        #[default(0)] flags: u32,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let (mut from, mut to) = (End { file: src.0, offset: offset_src.0 }, End { file: dst.0, offset: offset_dst.0 });
        let count = byte_count(count)?;
        blocking_descriptor_call(A_DESCRIPTOR, &[src.0, dst.0], t, || special::splice(&mut from, &mut to, count, flags))
    }

    /// Copies up to `count` bytes from one file to another, and says how many.
    fn copy_file_range(
        #[named] src: Descriptor,
        dst: Descriptor,
        count: isize,
        offset_src: Nullable<i64>,
        offset_dst: Nullable<i64>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let (mut from, mut to) = (End { file: src.0, offset: offset_src.0 }, End { file: dst.0, offset: offset_dst.0 });
        let count = byte_count(count)?;
        blocking_descriptor_call("a file", &[src.0, dst.0], t, || special::copy_range(&mut from, &mut to, count))
    }

    /// Gives the calling thread its own copy of what `flags` lists.
    fn unshare(#[named] flags: i32, t: &mut Thread) -> PyResult<()> {
        process_call(t, || special::leave_namespaces(flags))
    }

    /// Moves the calling thread into a namespace.
    fn setns(#[named] fd: HasDescriptor, #[default(0)] nstype: i32, t: &mut Thread) -> PyResult<()> {
        process_call(t, || special::join_namespace(fd.0.0, nstype))
    }
}
