//! Walking the databases of users and of groups, in the shape of `getpwent_r`, which macOS lacks.

use std::ffi::{c_char, c_int};

macro_rules! next {
    ($name:ident, $entry:ty, $function:ident) => {
        /// # Safety
        /// No other thread may walk the database. The entry's strings last only until the next call.
        pub(crate) unsafe fn $name(entry: &mut $entry, _: *mut c_char, _: usize, found: &mut *mut $entry) -> c_int {
            // SAFETY: the caller's promise. The result is null or a whole entry.
            if let Some(next) = unsafe { libc::$function().as_ref() } {
                *entry = *next;
                *found = entry;
            }
            0
        }
    };
}

next!(next_user, libc::passwd, getpwent);
next!(next_group, libc::group, getgrent);
