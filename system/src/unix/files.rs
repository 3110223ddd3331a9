//! Files and directories by name.

use std::ffi::{CStr, CString};
use std::os::fd::IntoRawFd;

pub use libc::{AT_FDCWD as WORKING_DIRECTORY, R_OK, W_OK, X_OK};
use rustix::fs::{self, Access, AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::process;

use crate::descriptor::borrow;
use crate::error::{check_errno, succeed};
pub use crate::platform::files::*;
use crate::{Errno, Result};

/// A path, and the directory that it starts from.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub start: i32,
    pub path: &'a CStr,
}

/// The file that a call acts on.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// What a name leads to, through a symbolic link if it is one.
    Named(Name<'a>),
    /// What has the name, even if that is a symbolic link.
    Link(Name<'a>),
    Open(i32),
}

impl Target<'_> {
    fn flags(self) -> AtFlags {
        if let Target::Link(_) = self { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Regular,
    Directory,
    Link,
    Pipe,
    CharacterDevice,
    Other,
    /// A directory's listing need not tell.
    Unknown,
}

impl Kind {
    fn of(kind: FileType) -> Kind {
        match kind {
            FileType::RegularFile => Kind::Regular,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Link,
            FileType::Fifo => Kind::Pipe,
            FileType::CharacterDevice => Kind::CharacterDevice,
            FileType::Unknown => Kind::Unknown,
            FileType::Socket | FileType::BlockDevice => Kind::Other,
        }
    }

    pub fn from_mode(mode: u32) -> Kind {
        Kind::of(FileType::from_raw_mode(mode as _))
    }
}

/// The bits of a mode that say what kind of file has it.
pub const REGULAR_MODE: u32 = libc::S_IFREG as _;
pub const DIRECTORY_MODE: u32 = libc::S_IFDIR as _;
pub const PIPE_MODE: u32 = libc::S_IFIFO as _;

#[derive(Default)]
pub struct Status {
    pub mode: u32,
    pub inode: u64,
    pub device: u64,
    pub links: u64,
    pub user: u32,
    pub group: u32,
    pub size: i64,
    /// When it was last read, written and changed, in seconds and nanoseconds.
    pub times: [(i64, i64); 3],
    pub block_size: i64,
    pub blocks: i64,
    /// The device that a special file stands for.
    pub special_device: u64,
}

impl Status {
    pub fn kind(&self) -> Kind {
        Kind::from_mode(self.mode)
    }
}

fn mode_of(bits: i32) -> Mode {
    Mode::from_bits_retain(bits as _)
}

pub fn open(name: Name<'_>, flags: i32, mode: i32) -> Result<i32> {
    Ok(fs::openat(borrow(name.start), name.path, OFlags::from_bits_retain(flags as _), mode_of(mode))?.into_raw_fd())
}

pub fn status(target: Target<'_>) -> Result<Status> {
    let stat = match target {
        Target::Named(name) | Target::Link(name) => fs::statat(borrow(name.start), name.path, target.flags()),
        Target::Open(file) => fs::fstat(borrow(file)),
    }?;
    let times =
        [(stat.st_atime, stat.st_atime_nsec), (stat.st_mtime, stat.st_mtime_nsec), (stat.st_ctime, stat.st_ctime_nsec)];
    Ok(Status {
        mode: stat.st_mode as _,
        inode: stat.st_ino as _,
        device: stat.st_dev as _,
        links: stat.st_nlink as _,
        user: stat.st_uid,
        group: stat.st_gid,
        size: stat.st_size as _,
        times: times.map(|(seconds, nanoseconds)| (seconds as _, nanoseconds as _)),
        block_size: stat.st_blksize as _,
        blocks: stat.st_blocks as _,
        special_device: stat.st_rdev as _,
    })
}

/// `lstat`, for a C library.
///
/// # Safety
/// `status` must have room for a `struct stat`.
pub unsafe fn raw_link_status(name: Name<'_>, status: *mut std::ffi::c_void) -> Result<()> {
    // SAFETY: the caller's promise, and the path is a C string.
    succeed(unsafe { libc::fstatat(name.start, name.path.as_ptr(), status.cast(), libc::AT_SYMLINK_NOFOLLOW) })
}

/// The fields of `statvfs`, in POSIX's order but with the file system's number last.
pub fn file_system_status(target: Target<'_>) -> Result<[u64; 11]> {
    let stat = match target {
        Target::Named(name) => fs::statvfs(name.path),
        Target::Link(name) => return without_following(name, file_system_status),
        Target::Open(file) => fs::fstatvfs(borrow(file)),
    }?;
    let (flags, fs::StatVfs { f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, .. }) =
        (stat.f_flag.bits() & !PRIVATE_MOUNT_FLAGS, &stat);
    Ok([
        f_bsize,
        f_frsize,
        f_blocks,
        f_bfree,
        f_bavail,
        f_files,
        f_ffree,
        f_favail,
        &flags,
        &stat.f_namemax,
        &stat.f_fsid,
    ]
    .map(|field| *field))
}

pub fn access(name: Name<'_>, wanted: i32, is_effective: bool, follows: bool) -> Result<()> {
    let mut flags = AtFlags::empty();
    flags.set(AtFlags::EACCESS, is_effective);
    flags.set(AtFlags::SYMLINK_NOFOLLOW, !follows);
    Ok(fs::accessat(borrow(name.start), name.path, Access::from_bits_retain(wanted as _), flags)?)
}

pub fn set_mode(target: Target<'_>, mode: i32) -> Result<()> {
    Ok(match target {
        Target::Named(name) => fs::chmodat(borrow(name.start), name.path, mode_of(mode), AtFlags::empty()),
        Target::Link(name) => return set_mode_without_following(name, mode),
        Target::Open(file) => fs::fchmod(borrow(file), mode_of(mode)),
    }?)
}

/// `u32::MAX` leaves the user or the group as it is.
pub fn set_owner(target: Target<'_>, user: u32, group: u32) -> Result<()> {
    let (user, group) =
        ((user != u32::MAX).then(|| Uid::from_raw(user)), (group != u32::MAX).then(|| Gid::from_raw(group)));
    Ok(match target {
        Target::Named(name) | Target::Link(name) => {
            fs::chownat(borrow(name.start), name.path, user, group, target.flags())
        }
        Target::Open(file) => fs::fchown(borrow(file), user, group),
    }?)
}

/// Sets when a file was last read and written, in seconds and nanoseconds, or to now.
pub fn set_times(target: Target<'_>, times: Option<[(i64, i64); 2]>) -> Result<()> {
    let [last_access, last_modification] =
        times.unwrap_or([(0, fs::UTIME_NOW); 2]).map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
    let times = Timestamps { last_access, last_modification };
    Ok(match target {
        Target::Named(name) | Target::Link(name) => {
            fs::utimensat(borrow(name.start), name.path, &times, target.flags())
        }
        Target::Open(file) => fs::futimens(borrow(file), &times),
    }?)
}

/// It opens nothing, since closing any descriptor of a file gives up the process's locks on it.
pub fn truncate(target: Target<'_>, length: i64) -> Result<()> {
    match target {
        // SAFETY: the path is a C string.
        Target::Named(name) => succeed(unsafe { libc::truncate(name.path.as_ptr(), length) }),
        Target::Link(name) => truncate_without_following(name, length),
        // SAFETY: it takes only numbers.
        Target::Open(file) => succeed(unsafe { libc::ftruncate(file, length) }),
    }
}

/// One of the limits or options for a file, or -1 if it has no limit.
pub fn setting(target: Target<'_>, number: i32) -> Result<i64> {
    match target {
        // SAFETY: the path is a C string.
        Target::Named(name) => check_errno(-1, || unsafe { libc::pathconf(name.path.as_ptr(), number) }),
        Target::Link(name) => without_following(name, |file| setting(file, number)),
        // SAFETY: it takes only numbers.
        Target::Open(file) => check_errno(-1, || unsafe { libc::fpathconf(file, number) }),
    }
}

pub fn make_directory(name: Name<'_>, mode: i32) -> Result<()> {
    Ok(fs::mkdirat(borrow(name.start), name.path, mode_of(mode))?)
}

pub fn make_node(name: Name<'_>, mode: u32, device: u64) -> Result<()> {
    // SAFETY: the path is a C string.
    succeed(unsafe { libc::mknodat(name.start, name.path.as_ptr(), mode as _, device as _) })
}

pub fn link(from: Name<'_>, to: Name<'_>, follows: bool) -> Result<()> {
    let flags = if follows { AtFlags::SYMLINK_FOLLOW } else { AtFlags::empty() };
    Ok(fs::linkat(borrow(from.start), from.path, borrow(to.start), to.path, flags)?)
}

pub fn make_symbolic_link(contents: &CStr, name: Name<'_>) -> Result<()> {
    Ok(fs::symlinkat(contents, borrow(name.start), name.path)?)
}

pub fn read_link(name: Name<'_>) -> Result<CString> {
    Ok(fs::readlinkat(borrow(name.start), name.path, [])?)
}

pub fn rename(from: Name<'_>, to: Name<'_>) -> Result<()> {
    Ok(fs::renameat(borrow(from.start), from.path, borrow(to.start), to.path)?)
}

pub fn remove(name: Name<'_>) -> Result<()> {
    Ok(fs::unlinkat(borrow(name.start), name.path, AtFlags::empty())?)
}

pub fn remove_directory(name: Name<'_>) -> Result<()> {
    Ok(fs::unlinkat(borrow(name.start), name.path, AtFlags::REMOVEDIR)?)
}

/// Gives the earlier mask.
pub fn set_umask(mask: i32) -> u32 {
    process::umask(mode_of(mask)).bits() as _
}

pub fn working_directory() -> Result<CString> {
    Ok(process::getcwd([])?)
}

pub fn set_working_directory(target: Target<'_>) -> Result<()> {
    Ok(match target {
        Target::Named(name) | Target::Link(name) => process::chdir(name.path),
        Target::Open(directory) => process::fchdir(borrow(directory)),
    }?)
}

pub fn set_root(path: &CStr) -> Result<()> {
    Ok(process::chroot(path)?)
}

pub fn sync_all() {
    fs::sync();
}

/// The major and the minor part of a device's number.
pub fn split_device(device: u64) -> (u32, u32) {
    (fs::major(device as _), fs::minor(device as _))
}

pub fn join_device(major: u32, minor: u32) -> u64 {
    fs::makedev(major, minor) as _
}

pub struct Entry {
    pub name: Vec<u8>,
    pub kind: Kind,
    pub inode: u64,
}

/// The entries of a directory, without "." and "..".
pub struct Directory(fs::Dir);

impl Directory {
    pub fn open(target: Target<'_>) -> Result<Directory> {
        let (name, following) = match target {
            Target::Named(name) => (name, OFlags::empty()),
            Target::Link(name) => (name, OFlags::NOFOLLOW),
            Target::Open(start) => (Name { start, path: c"." }, OFlags::empty()),
        };
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC | following;
        Ok(Directory(fs::Dir::new(fs::openat(borrow(name.start), name.path, flags, Mode::empty())?)?))
    }
}

impl Iterator for Directory {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Result<Entry>> {
        let is_dots = |entry: &fs::DirEntry| matches!(entry.file_name().to_bytes(), b"." | b"..");
        let entry = self.0.find(|entry| !entry.as_ref().is_ok_and(is_dots))?;
        Some(entry.map_err(Errno::from).map(|entry| Entry {
            name: entry.file_name().to_bytes().into(),
            kind: Kind::of(entry.file_type()),
            inode: entry.ino(),
        }))
    }
}

/// A descriptor that reads `contents`, and that is not inherited.
pub fn open_copy(contents: &[u8]) -> Result<i32> {
    let copy = anonymous_file()?;
    std::os::unix::fs::FileExt::write_all_at(&copy, contents, 0)?;
    Ok(copy.into_raw_fd())
}

/// A file that is always at its end.
pub fn open_empty() -> Result<std::fs::File> {
    Ok(std::fs::File::open("/dev/null")?)
}

/// The descriptor that a path such as `/dev/stdin` or `/dev/fd/3` opens again.
pub fn descriptor_named_by(path: &CStr) -> Option<i32> {
    let path = crate::text::path_from(path.to_bytes());
    if path == "/dev/stdin" {
        return Some(libc::STDIN_FILENO);
    }
    let number = path.file_name()?.to_str()?.parse().ok()?;
    path.parent().is_some_and(crate::platform::files::lists_descriptors).then_some(number)
}

pub fn path_of_descriptor(file: i32) -> CString {
    CString::new(format!("/dev/fd/{file}")).unwrap_or_default()
}
