//! The databases of users and of groups.

use std::ffi::CString;
use std::mem::zeroed;

use crate::Errno;
use crate::platform::accounts::{next_group, next_user};
use crate::text::copy_text;

/// Which entry of the database of users or of groups to get.
pub enum Key {
    Number(u32),
    Name(CString),
    All,
}

/// A user or a group.
pub struct Account {
    /// The name and the password, then a user's full name, home and shell, or a group's members.
    pub texts: Vec<Vec<u8>>,
    pub numbers: Vec<u32>,
}

/// The C library has one cursor into each database.
static CURSORS: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

macro_rules! database {
    ($function:ident, $entry:ty, $by_number:ident, $by_name:ident, $rewind:ident, $next:ident, $close:ident, $copy:expr) => {
        pub fn $function(key: &Key) -> Vec<Account> {
            let (_cursor, mut room, mut accounts) = (CURSORS.lock(), vec![0; 1024], Vec::new());
            // SAFETY: an entry is numbers and pointers, which may be zero. Each call is told how large `room` is,
            // and on success points the entry at strings that are copied before the next call.
            unsafe {
                libc::$rewind();
                loop {
                    let (mut entry, mut found) = (zeroed::<$entry>(), std::ptr::null_mut());
                    let (start, size) = (room.as_mut_ptr(), room.len());
                    let error = match key {
                        Key::Number(number) => libc::$by_number(*number, &mut entry, start, size, &mut found),
                        Key::Name(name) => libc::$by_name(name.as_ptr(), &mut entry, start, size, &mut found),
                        Key::All => $next(&mut entry, start, size, &mut found),
                    };
                    if error == Errno::RANGE.0 {
                        room.resize(2 * size, 0);
                        continue;
                    }
                    accounts.extend((!found.is_null()).then_some(entry).map($copy));
                    if found.is_null() || !matches!(key, Key::All) {
                        break libc::$close();
                    }
                }
            }
            accounts
        }
    };
}

database!(users, libc::passwd, getpwuid_r, getpwnam_r, setpwent, next_user, endpwent, |user| Account {
    texts: [user.pw_name, user.pw_passwd, user.pw_gecos, user.pw_dir, user.pw_shell].map(|text| copy_text(text)).into(),
    numbers: vec![user.pw_uid, user.pw_gid],
});

database!(groups, libc::group, getgrgid_r, getgrnam_r, setgrent, next_group, endgrent, |group| {
    let members = (0..).map(|index| group.gr_mem.add(index).read_unaligned()).take_while(|member| !member.is_null());
    let texts = [group.gr_name, group.gr_passwd].into_iter().chain(members).map(|text| copy_text(text));
    Account { texts: texts.collect(), numbers: vec![group.gr_gid] }
});
