//! The saved user and group.

use std::ffi::c_int;

use crate::Result;
use crate::error::check;
use crate::identity::calls;

// SAFETY: these are the C library's signatures, and each writes only through the references that it is given.
unsafe extern "C" {
    safe fn getresuid(real: &mut u32, effective: &mut u32, saved: &mut u32) -> c_int;
    safe fn getresgid(real: &mut u32, effective: &mut u32, saved: &mut u32) -> c_int;
}

calls! {
    set_three_users = setresuid(real: u32, effective: u32, saved: u32);
    set_three_groups = setresgid(real: u32, effective: u32, saved: u32);
}

/// The real, the effective and the saved user.
pub fn three_users() -> Result<(u32, u32, u32)> {
    let mut ids = (0, 0, 0);
    check(getresuid(&mut ids.0, &mut ids.1, &mut ids.2)).map(|_| ids)
}

/// The real, the effective and the saved group.
pub fn three_groups() -> Result<(u32, u32, u32)> {
    let mut ids = (0, 0, 0);
    check(getresgid(&mut ids.0, &mut ids.1, &mut ids.2)).map(|_| ids)
}
