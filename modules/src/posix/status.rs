//! `stat` and `statvfs`.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use rustix::fs::{self, Stat, StatVfs};

use super::arguments::{InPlaceOfPath, PathOrDescriptor, Place, link_flags, start};
use super::{Descriptor, FsPath, file_call};

struct_sequence! {
    /// What `stat` knows about a file. As a tuple, it ends in its three times as whole seconds.
    pub struct StatResult("os", "stat_result") { st_mode, st_ino, st_dev, st_nlink, st_uid, st_gid, st_size }
    unnamed 3
    hidden { st_atime, st_mtime, st_ctime, st_atime_ns, st_mtime_ns, st_ctime_ns, st_blksize, st_blocks, st_rdev }
}

struct_sequence! {
    /// What `statvfs` knows about a file system.
    pub struct StatvfsResult("os", "statvfs_result") {
        f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, f_flag, f_namemax
    }
    hidden { f_fsid }
}

pub(super) fn stat_result(stat: Stat) -> PyResult<Ref<Tuple>> {
    let times =
        [(stat.st_atime, stat.st_atime_nsec), (stat.st_mtime, stat.st_mtime_nsec), (stat.st_ctime, stat.st_ctime_nsec)];
    let identity: [Value; 4] = [stat.st_mode.into(), stat.st_ino.into(), stat.st_dev.into(), stat.st_nlink.into()];
    StatResult::create(
        identity
            .into_iter()
            .chain([stat.st_uid.into(), stat.st_gid.into(), stat.st_size.into()])
            .chain(times.map(|(seconds, _)| seconds.into()))
            .chain(times.map(|(seconds, rest)| (seconds as f64 + 1e-9 * rest as f64).into()))
            .chain(times.map(|(seconds, rest)| (i128::from(seconds) * 1_000_000_000 + i128::from(rest)).into()))
            .chain([stat.st_blksize.into(), stat.st_blocks.into(), stat.st_rdev.into()]),
    )
}

fn statvfs_result(stat: StatVfs) -> PyResult<Ref<Tuple>> {
    // The kernel's note that the flags are valid is not one of them.
    let flags = stat.f_flag.bits() & !0x20;
    let space = [stat.f_bsize, stat.f_frsize, stat.f_blocks, stat.f_bfree, stat.f_bavail];
    let rest = [stat.f_files, stat.f_ffree, stat.f_favail, flags, stat.f_namemax, stat.f_fsid];
    StatvfsResult::create(space.into_iter().chain(rest).map(Value::from))
}

/// -1 stands for no device.
fn device_part(number: IBig) -> PyResult<u64> {
    if number == IBig::NEG_ONE {
        return Ok(u64::MAX);
    }
    u64::try_from(number).map_err(|_| overflow_error("Python int too large to convert to C dev_t"))
}

pub struct Status;

#[functions("posix")]
impl Status {
    /// What the system knows about a file.
    fn stat(
        #[named] path: PathOrDescriptor,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        #[default(true)] follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Tuple>> {
        path.check("stat", &dir_fd, follow_symlinks)?;
        stat_result(file_call(&[&path.object], t, || match &path.place {
            Place::Path(path) => super::embedded::stat(start(&dir_fd), path, link_flags(follow_symlinks)),
            Place::Open(file) => fs::fstat(file),
        })?)
    }

    /// As `stat`, but of a symbolic link itself.
    fn lstat(
        #[named] path: FsPath,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<Ref<Tuple>> {
        Status::stat(path.into(), dir_fd, false, t)
    }

    /// As `stat`, of an open file.
    fn fstat(#[named] fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        stat_result(file_call(&[], t, || fs::fstat(fd))?)
    }

    /// What the system knows about the file system that holds a file.
    fn statvfs(#[named] path: PathOrDescriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        statvfs_result(file_call(&[&path.object], t, || match &path.place {
            Place::Path(path) => fs::statvfs(path),
            Place::Open(file) => fs::fstatvfs(file),
        })?)
    }

    /// As `statvfs`, of an open file.
    fn fstatvfs(fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        statvfs_result(file_call(&[], t, || fs::fstatvfs(fd))?)
    }

    /// The major part of a device number.
    fn major(device: IBig) -> PyResult<i32> {
        Ok(fs::major(device_part(device)?) as i32)
    }

    /// The minor part of a device number.
    fn minor(device: IBig) -> PyResult<i32> {
        Ok(fs::minor(device_part(device)?) as i32)
    }

    /// The device number with these parts.
    fn makedev(major: IBig, minor: IBig) -> PyResult<i64> {
        let part = |number: IBig| match device_part(number)? {
            u64::MAX => Ok(u32::MAX),
            part => {
                u32::try_from(part).map_err(|_| overflow_error("Python int too large to convert to C unsigned int"))
            }
        };
        Ok(fs::makedev(part(major)?, part(minor)?) as i64)
    }
}
