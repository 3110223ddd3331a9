//! The machine: its names, processors and settings.

use crate::Result;
use crate::error::{check, check_errno};
pub use crate::platform::machine::*;
use crate::text::until_null;

/// The names of the system, the host, the release, the version and the hardware.
pub fn names() -> [Vec<u8>; 5] {
    let names = rustix::system::uname();
    [names.sysname(), names.nodename(), names.release(), names.version(), names.machine()]
        .map(|name| name.to_bytes().into())
}

pub fn set_host_name(name: &[u8]) -> Result<()> {
    Ok(rustix::system::sethostname(name)?)
}

/// `sysconf`, which is -1 where there is no limit.
pub fn setting(number: i32) -> Result<i64> {
    // SAFETY: it takes only a number.
    check_errno(-1, || unsafe { libc::sysconf(number) })
}

/// `confstr`, unless the setting has no value.
pub fn text_setting(number: i32) -> Result<Option<Vec<u8>>> {
    // SAFETY: the system writes no more than the length that it is given.
    let ask =
        |room: &mut [u8]| check_errno(0, || unsafe { libc::confstr(number, room.as_mut_ptr().cast(), room.len()) });
    let mut text = vec![0; ask(&mut [])?];
    Ok((ask(&mut text)? > 0).then(|| until_null(&text).into()))
}

pub fn page_size() -> usize {
    setting(libc::_SC_PAGESIZE).map_or(4096, |size| size as usize)
}

pub fn processor_count() -> Option<i64> {
    setting(libc::_SC_NPROCESSORS_ONLN).ok().filter(|count| *count > 0)
}

pub fn most_groups() -> i64 {
    setting(libc::_SC_NGROUPS_MAX).unwrap_or(-1)
}

/// How many processes could run, on average over 1, 5 and 15 minutes.
pub fn load_averages() -> Result<[f64; 3]> {
    let mut loads = [0.0; 3];
    // SAFETY: there is room for three.
    check(unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) }).map(|_| loads)
}
