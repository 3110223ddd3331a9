//! Clocks, formatting dates, and the files that describe time zones.

use std::ffi::{CStr, c_int};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Result;
use crate::error::{check, succeed};
pub use crate::platform::time::*;
use crate::text::path_from;

pub const CLOCK_MONOTONIC: i32 = libc::CLOCK_MONOTONIC as _;
pub const CLOCK_PROCESS_CPUTIME_ID: i32 = libc::CLOCK_PROCESS_CPUTIME_ID as _;
pub const CLOCK_REALTIME: i32 = libc::CLOCK_REALTIME as _;
pub const CLOCK_THREAD_CPUTIME_ID: i32 = libc::CLOCK_THREAD_CPUTIME_ID as _;

// SAFETY: these are POSIX's signatures. Each takes any number, and uses only the reference that it is given.
unsafe extern "C" {
    safe fn clock_gettime(clock: c_int, time: &mut libc::timespec) -> c_int;
    safe fn clock_getres(clock: c_int, resolution: &mut libc::timespec) -> c_int;
    safe fn clock_settime(clock: c_int, time: &libc::timespec) -> c_int;
}

pub(crate) fn timespec(length: Duration) -> libc::timespec {
    libc::timespec { tv_sec: length.as_secs().try_into().unwrap_or(i64::MAX), tv_nsec: length.subsec_nanos().into() }
}

#[inline]
fn nanoseconds(question: extern "C" fn(c_int, &mut libc::timespec) -> c_int, clock: i32) -> Result<i64> {
    let mut time = timespec(Duration::ZERO);
    check(question(clock, &mut time)).map(|_| time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec))
}

/// In nanoseconds.
#[inline]
pub fn now(clock: i32) -> Result<i64> {
    read_emulated_clock(clock).unwrap_or_else(|| nanoseconds(clock_gettime, clock))
}

/// In nanoseconds.
pub fn resolution(clock: i32) -> Result<i64> {
    nanoseconds(clock_getres, clock)
}

pub fn set_clock(clock: i32, (tv_sec, tv_nsec): (i64, i64)) -> Result<()> {
    succeed(clock_settime(clock, &libc::timespec { tv_sec, tv_nsec }))
}

/// A date and a time of day, counted as C counts them.
#[derive(Clone, Copy)]
pub struct Fields {
    /// From 1900.
    pub year: i32,
    /// From 0.
    pub month: i32,
    /// From 1.
    pub day: i32,
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
    /// From 0 for Sunday.
    pub weekday: i32,
    /// From 0.
    pub day_of_year: i32,
    /// Whether summer time is in force, if that is known.
    pub is_summer: Option<bool>,
    /// The seconds east of UTC.
    pub offset: i64,
}

/// `strftime`, in the process's locale. It gives 0 if there is too little room.
pub fn format_time(buffer: &mut [u8], format: &CStr, time: &Fields, zone: &CStr) -> usize {
    assert!((0..12).contains(&time.month) && (0..7).contains(&time.weekday));
    let time = libc::tm {
        tm_year: time.year,
        tm_mon: time.month,
        tm_mday: time.day,
        tm_hour: time.hour,
        tm_min: time.minute,
        tm_sec: time.second,
        tm_wday: time.weekday,
        tm_yday: time.day_of_year,
        tm_isdst: time.is_summer.map_or(-1, i32::from),
        tm_gmtoff: time.offset,
        tm_zone: zone.as_ptr() as _,
    };
    // SAFETY: the pointer and the length are one slice's, both strings end in a null, and the fields that
    // index tables of names are in range.
    unsafe { libc::strftime(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), &time) }
}

/// Where systems keep the descriptions of all zones.
pub const ZONE_FOLDERS: [&str; 4] =
    ["/usr/share/zoneinfo", "/usr/lib/zoneinfo", "/usr/share/lib/zoneinfo", "/etc/zoneinfo"];

/// Where the zone with this name is described, or the machine's own if it has none. `folder` is the value of `TZDIR`.
pub fn zone_path(name: Option<&[u8]>, folder: Option<&[u8]>) -> PathBuf {
    let folder = folder.filter(|folder| !folder.is_empty()).map_or(Path::new(ZONE_FOLDERS[0]), path_from);
    name.map_or_else(|| "/etc/localtime".into(), |name| folder.join(path_from(name)))
}
