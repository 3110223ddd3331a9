//! What `time` asks of the C library.

use std::ffi::{CStr, c_int};

use libc::{timespec, tm};

// SAFETY: these are POSIX's signatures. Each takes any number, and uses only the reference that it is given.
unsafe extern "C" {
    pub safe fn clock_gettime(clock: c_int, time: &mut timespec) -> c_int;
    pub safe fn clock_getres(clock: c_int, resolution: &mut timespec) -> c_int;
    pub safe fn clock_settime(clock: c_int, time: &timespec) -> c_int;
}

/// `strftime`, in the process's locale. `zone` takes the place of `time.tm_zone`.
pub fn format_time(buffer: &mut [u8], format: &CStr, time: tm, zone: &CStr) -> usize {
    let time = tm { tm_zone: zone.as_ptr(), ..time };
    assert!((0..12).contains(&time.tm_mon) && (0..7).contains(&time.tm_wday));
    // SAFETY: the pointer and the length are one slice's, both strings end in a null, and the fields that
    // index tables of names are in range.
    unsafe { libc::strftime(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), &time) }
}
