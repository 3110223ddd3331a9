//! `stat` and `statvfs`.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_system::files::{self, Target};
use pyweft_system::folders::Use;

use super::access::target_call;
use super::arguments::{InPlaceOfPath, PathOrDescriptor};
use super::{Access, Descriptor, FsPath, descriptor_call};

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

pub(super) fn stat_result(stat: files::Status) -> PyResult<Ref<Tuple>> {
    let times = stat.times;
    let identity: [Value; 4] = [stat.mode.into(), stat.inode.into(), stat.device.into(), stat.links.into()];
    StatResult::create(
        identity
            .into_iter()
            .chain([stat.user.into(), stat.group.into(), stat.size.into()])
            .chain(times.map(|(seconds, _)| seconds.into()))
            .chain(times.map(|(seconds, rest)| (seconds as f64 + 1e-9 * rest as f64).into()))
            .chain(times.map(|(seconds, rest)| (i128::from(seconds) * 1_000_000_000 + i128::from(rest)).into()))
            .chain([stat.block_size.into(), stat.blocks.into(), stat.special_device.into()]),
    )
}

fn statvfs_result(fields: [u64; 11]) -> PyResult<Ref<Tuple>> {
    StatvfsResult::create(fields.map(Value::from))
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
        let target = path.target_under(&dir_fd, follow_symlinks);
        stat_result(Access::of(t)?.status(target, &path.object, t)?)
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
        stat_result(descriptor_call(fd.0, t, || files::status(Target::Open(fd.0)))?)
    }

    /// What the system knows about the file system that holds a file.
    fn statvfs(#[named] path: PathOrDescriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        statvfs_result(target_call(path.target(), Use::Read, &[&path.object], t, files::file_system_status)?)
    }

    /// As `statvfs`, of an open file.
    fn fstatvfs(fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        statvfs_result(descriptor_call(fd.0, t, || files::file_system_status(Target::Open(fd.0)))?)
    }

    /// The major part of a device number.
    fn major(device: IBig) -> PyResult<i32> {
        Ok(files::split_device(device_part(device)?).0 as i32)
    }

    /// The minor part of a device number.
    fn minor(device: IBig) -> PyResult<i32> {
        Ok(files::split_device(device_part(device)?).1 as i32)
    }

    /// The device number with these parts.
    fn makedev(major: IBig, minor: IBig) -> PyResult<i64> {
        let part = |number: IBig| match device_part(number)? {
            u64::MAX => Ok(u32::MAX),
            part => {
                u32::try_from(part).map_err(|_| overflow_error("Python int too large to convert to C unsigned int"))
            }
        };
        Ok(files::join_device(part(major)?, part(minor)?) as i64)
    }
}
