//! The C library's calls behind `fcntl`, `resource`, `pwd` and `grp`.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong};
use std::mem::zeroed;

use rustix::io::{Errno, Result};

use crate::posix::check;

// SAFETY: this is Linux's signature. It takes any numbers, and uses only the references that it is given.
unsafe extern "C" {
    pub safe fn prlimit(process: c_int, resource: c_int, new: Option<&libc::rlimit>, old: &mut libc::rlimit) -> c_int;
}

#[derive(Clone, Copy)]
pub enum Request {
    Fcntl(c_int),
    Ioctl(c_ulong),
}

/// A request's number cannot describe more bytes than this.
const LARGEST_ARGUMENT: usize = 1 << 14;

impl Request {
    /// # Safety
    /// If the request takes `argument` as an address, that must be unmapped, or the caller's to write.
    unsafe fn send(self, file: c_int, argument: usize) -> Result<c_int> {
        // SAFETY: the caller's promise.
        check(unsafe {
            match self {
                Request::Fcntl(command) => libc::fcntl(file, command, argument),
                Request::Ioctl(request) => libc::ioctl(file, request as _, argument),
            }
        })
    }

    pub fn with_number(self, file: c_int, number: u32) -> Result<c_int> {
        // SAFETY: a position-independent 64-bit program has nothing mapped this low, so as an address it only faults.
        unsafe { self.send(file, number as usize) }
    }

    /// The request reads and writes `bytes`. Addresses inside them are the program's own business, as in CPython.
    pub fn with_bytes(self, file: c_int, bytes: &mut [u8]) -> Result<c_int> {
        let mut room = bytes.to_vec();
        room.resize(bytes.len() + LARGEST_ARGUMENT, 0);
        // SAFETY: there is room for the largest argument, even if the program gave too few bytes.
        let result = unsafe { self.send(file, room.as_mut_ptr().expose_provenance()) }?;
        bytes.copy_from_slice(&room[..bytes.len()]);
        Ok(result)
    }
}

/// Takes or gives up a lock on part of a file, without waiting.
pub fn set_record_lock(file: c_int, kind: c_int, whence: i16, start: i64, length: i64) -> Result<()> {
    let lock = libc::flock { l_type: kind as i16, l_whence: whence, l_start: start, l_len: length, l_pid: 0 };
    // SAFETY: this command reads one `flock`.
    check(unsafe { libc::fcntl(file, libc::F_SETLK, &raw const lock) }).map(drop)
}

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

/// # Safety
/// `text` must be null or a C string.
unsafe fn copy_text(text: *const c_char) -> Vec<u8> {
    // SAFETY: the caller's promise.
    if text.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(text) }.to_bytes().to_vec() }
}

/// The C library has one cursor into each database.
static CURSORS: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

macro_rules! database {
    ($function:ident, $entry:ty, $by_number:ident, $by_name:ident, $rewind:ident, $next:ident, $close:ident, $copy:expr) => {
        pub fn $function(key: &Key) -> Vec<Account> {
            let (_cursor, mut room, mut accounts) = (CURSORS.lock(), vec![0; 1024], Vec::new());
            // SAFETY: an entry is numbers and pointers, which may be zero. Each call is told how large `room` is,
            // and on success points the entry at strings in there, which are copied before the next call.
            unsafe {
                libc::$rewind();
                loop {
                    let (mut entry, mut found) = (zeroed::<$entry>(), std::ptr::null_mut());
                    let (start, size) = (room.as_mut_ptr(), room.len());
                    let error = match key {
                        Key::Number(number) => libc::$by_number(*number, &mut entry, start, size, &mut found),
                        Key::Name(name) => libc::$by_name(name.as_ptr(), &mut entry, start, size, &mut found),
                        Key::All => libc::$next(&mut entry, start, size, &mut found),
                    };
                    if error == Errno::RANGE.raw_os_error() {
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

database!(users, libc::passwd, getpwuid_r, getpwnam_r, setpwent, getpwent_r, endpwent, |user| Account {
    texts: [user.pw_name, user.pw_passwd, user.pw_gecos, user.pw_dir, user.pw_shell].map(|text| copy_text(text)).into(),
    numbers: vec![user.pw_uid, user.pw_gid],
});

database!(groups, libc::group, getgrgid_r, getgrnam_r, setgrent, getgrent_r, endgrent, |group| {
    let members = (0..).map(|index| group.gr_mem.add(index).read_unaligned()).take_while(|member| !member.is_null());
    let texts = [group.gr_name, group.gr_passwd].into_iter().chain(members).map(|text| copy_text(text));
    Account { texts: texts.collect(), numbers: vec![group.gr_gid] }
});
