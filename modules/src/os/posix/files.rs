//! Making, changing and removing files by name.

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::files::{self, Kind, Name, PIPE_MODE, Target, W_OK};
use pyweft_system::folders::{End, Use, without_privileges};

use super::access::{Located, end_for, target_call};
use super::arguments::{InPlaceOfPath, PathOrDescriptor, audited, name_like};
use super::identity::Id;
use super::{Access, Descriptor, FsPath, embedded, file_call, fspath, system_call};
use crate::os::time::split_timestamp;

fn from_nanoseconds(count: &Value, t: &mut Thread) -> PyResult<(i64, i64)> {
    let parts = count.binary(Operator::DivideWithRemainder, &1_000_000_000.into(), t)?;
    match parts.downcast::<Tuple>().map(|parts| parts.items()) {
        Some([seconds, rest]) => Ok((split_timestamp(&seconds.to_index(t)?, t)?.0, rest.convert(t)?)),
        _ => Err(type_error(format!(
            "{}.__divmod__() must return a 2-tuple, not {}",
            count.type_name(),
            parts.type_name()
        ))),
    }
}

/// `None` is now.
fn timestamps(times: Option<&Value>, nanoseconds: Option<&Value>, t: &mut Thread) -> PyResult<Option<[(i64, i64); 2]>> {
    let pair = |value: &Value| <&[Value; 2]>::try_from(value.exact::<Tuple>()?.items()).ok().cloned();
    Ok(Some(match (times, nanoseconds) {
        (Some(_), Some(_)) => return Err(value_error("utime: you may specify either 'times' or 'ns' but not both")),
        (Some(times), None) => {
            let times =
                pair(times).ok_or_else(|| type_error("utime: 'times' must be either a tuple of two ints or None"))?;
            [split_timestamp(&times[0], t)?, split_timestamp(&times[1], t)?]
        }
        (None, Some(counts)) => {
            let counts = pair(counts).ok_or_else(|| type_error("utime: 'ns' must be a tuple of two ints"))?;
            [from_nanoseconds(&counts[0], t)?, from_nanoseconds(&counts[1], t)?]
        }
        (None, None) => return Ok(None),
    }))
}

fn is_folder(name: Name<'_>) -> pyweft_system::Result<bool> {
    Ok(files::status(Target::Link(name))?.kind() == Kind::Directory)
}

fn set_mode(target: Target<'_>, mode: i32, paths: &[&Value], t: &mut Thread) -> PyResult<()> {
    let access = Access::of(t)?;
    let mode = if access.is_by_folder() { without_privileges(mode) } else { mode };
    access.call(target, Use::Change, paths, t, |file| files::set_mode(file, mode))
}

pub struct Files;

#[functions("posix")]
impl Files {
    /// The `str` or `bytes` that a path object stands for.
    fn fspath(#[named] path: &Value, t: &mut Thread) -> PyResult<Value> {
        fspath(path, t)
    }

    /// Whether the user may use a file in the ways that `mode` lists.
    fn access(
        #[named] path: FsPath,
        mode: i32,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        #[default(false)] effective_ids: bool,
        #[default(true)] follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<bool> {
        let located =
            Access::of(t)?.locate(path.under(&dir_fd), end_for(follow_symlinks), Use::Read, &[&path.object], t);
        let file = match located {
            Err(raised) if raised.is::<exceptions::PermissionError>() => return Err(raised),
            located => located.catch::<exceptions::OSError>()?,
        };
        match file {
            None => Ok(false),
            Some(Located::Granted(found)) if mode & W_OK != 0 && !found.origin.is_writable => Ok(false),
            Some(file) => {
                let follows = follow_symlinks && file.may_follow();
                system_call(&[], t, || Ok(embedded::access(file.name(), mode, effective_ids, follows).is_ok()))
            }
        }
    }

    /// Sets a file's permissions.
    fn chmod(
        #[named] path: PathOrDescriptor,
        mode: i32,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        #[default(true)] follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.chmod", &path.object, mode, audited(&dir_fd));
        let target = path.target_under(&dir_fd, follow_symlinks);
        if let Target::Link(_) = target
            && target_call(target, Use::Read, &[&path.object], t, files::status)?.kind() == Kind::Link
        {
            return Err(not_implemented_error("chmod: follow_symlinks unavailable on this platform"));
        }
        set_mode(path.target_under(&dir_fd, true), mode, &[&path.object], t)
    }

    /// Sets an open file's permissions.
    fn fchmod(#[named] fd: Descriptor, mode: i32, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.chmod", fd.0, mode, -1);
        set_mode(Target::Open(fd.0), mode, &[], t)
    }

    /// Sets a file's owner and group. -1 leaves one as it is.
    fn chown(
        #[named] path: PathOrDescriptor,
        uid: Id,
        gid: Id,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        #[default(true)] follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.chown", &path.object, uid.0, gid.0, audited(&dir_fd));
        path.check("chown", &dir_fd, follow_symlinks)?;
        let target = path.target_under(&dir_fd, follow_symlinks);
        target_call(target, Use::Change, &[&path.object], t, |file| files::set_owner(file, uid.0, gid.0))
    }

    /// As `chown`, of an open file.
    fn fchown(#[named] fd: Descriptor, uid: Id, gid: Id, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.chown", fd.0, uid.0, gid.0, -1);
        target_call(Target::Open(fd.0), Use::Change, &[], t, |file| files::set_owner(file, uid.0, gid.0))
    }

    /// As `chown`, but of a symbolic link itself.
    fn lchown(#[named] path: FsPath, uid: Id, gid: Id, t: &mut Thread) -> PyResult<()> {
        Files::chown(path.into(), uid, gid, Nullable(None), false, t)
    }

    /// Sets when a file was last read and written: in seconds, in nanoseconds, or to now.
    fn utime(
        #[named] path: PathOrDescriptor,
        times: Nullable<&Value>,
        #[keyword_only] ns: Option<&Value>,
        dir_fd: Nullable<InPlaceOfPath>,
        #[default(true)] follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.utime", &path.object, times.0, ns, audited(&dir_fd));
        let times = timestamps(times.0, ns, t)?;
        path.check("utime", &dir_fd, follow_symlinks)?;
        let target = path.target_under(&dir_fd, follow_symlinks);
        target_call(target, Use::Change, &[&path.object], t, |file| files::set_times(file, times))
    }

    /// Cuts a file short, or fills it out with zeros.
    fn truncate(#[named] path: PathOrDescriptor, length: i64, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.truncate", &path.object, length);
        let access = Access::of(t)?;
        let file = access.reach(path.target(), Use::Change, &[&path.object], t)?;
        // Another process's lease on the file makes it wait.
        let truncated = t.blocking_call("a file", || file.with(|file| files::truncate(file, length)))?;
        truncated.map_err(|error| exceptions::os_error(error, &[&path.object], t))
    }

    /// As `truncate`, of an open file.
    fn ftruncate(fd: Descriptor, length: i64, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.truncate", fd.0, length);
        target_call(Target::Open(fd.0), Use::Change, &[], t, |file| files::truncate(file, length))
    }

    /// Makes a directory.
    fn mkdir(
        #[named] path: FsPath,
        #[default(0o777)] mode: i32,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.mkdir", &path.object, mode, audited(&dir_fd));
        let folder = Access::of(t)?.locate(path.under(&dir_fd), End::Entry, Use::Change, &[&path.object], t)?;
        system_call(&[&path.object], t, || embedded::make_folder(folder.name(), mode))
    }

    /// Makes a named pipe.
    fn mkfifo(
        #[named] path: FsPath,
        #[default(0o666)] mode: i32,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<()> {
        Files::mknod(path, mode | PIPE_MODE as i32, 0, dir_fd, t)
    }

    /// Makes a file of the kind that `mode` says.
    fn mknod(
        #[named] path: FsPath,
        #[default(0o600)] mode: i32,
        #[default(0)] device: u64,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let name = path.under(&dir_fd);
        file_call(&[], t, || files::make_node(name, mode as u32, device))
    }

    /// Gives a file another name as well.
    fn link(
        #[named] src: FsPath,
        dst: FsPath,
        #[keyword_only] src_dir_fd: Nullable<InPlaceOfPath>,
        dst_dir_fd: Nullable<InPlaceOfPath>,
        #[default(true)] follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.link", &src.object, &dst.object, audited(&src_dir_fd), audited(&dst_dir_fd));
        let (access, paths) = (Access::of(t)?, [&src.object, &dst.object]);
        // The file could be changed through its new name.
        let from = access.locate(src.under(&src_dir_fd), end_for(follow_symlinks), Use::Change, &paths, t)?;
        let to = access.locate_entry(dst.under(&dst_dir_fd), Use::Change, is_folder, &paths, t)?;
        system_call(&paths, t, || files::link(from.name(), to.name(), follow_symlinks && from.may_follow()))
    }

    /// Makes `dst` a symbolic link to `src`.
    fn symlink(
        #[named] src: FsPath,
        dst: FsPath,
        #[default(false)] _target_is_directory: bool,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.symlink", &src.object, &dst.object, audited(&dir_fd));
        let (contents, paths) = (src.as_c_str(), [&src.object, &dst.object]);
        let link = Access::of(t)?.locate_entry(dst.under(&dir_fd), Use::Change, is_folder, &paths, t)?;
        system_call(&paths, t, || files::make_symbolic_link(contents, link.name()))
    }

    /// Where a symbolic link points.
    fn readlink(
        #[named] path: FsPath,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let link = Access::of(t)?.locate(path.under(&dir_fd), End::Keep, Use::Read, &[&path.object], t)?;
        let target = system_call(&[&path.object], t, || files::read_link(link.name()))?;
        name_like(&path.object, target.as_bytes(), t)
    }

    /// Moves a file or a directory.
    fn rename(
        #[named] src: FsPath,
        dst: FsPath,
        #[keyword_only] src_dir_fd: Nullable<InPlaceOfPath>,
        dst_dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.rename", &src.object, &dst.object, audited(&src_dir_fd), audited(&dst_dir_fd));
        let (access, paths) = (Access::of(t)?, [&src.object, &dst.object]);
        let from = access.locate_entry(src.under(&src_dir_fd), Use::Remove, is_folder, &paths, t)?;
        let to = access.locate_entry(dst.under(&dst_dir_fd), Use::Remove, |_| is_folder(from.name()), &paths, t)?;
        system_call(&paths, t, || files::rename(from.name(), to.name()))
    }

    /// Moves a file or a directory, over whatever has the new name.
    fn replace(
        #[named] src: FsPath,
        dst: FsPath,
        #[keyword_only] src_dir_fd: Nullable<InPlaceOfPath>,
        dst_dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<()> {
        Files::rename(src, dst, src_dir_fd, dst_dir_fd, t)
    }

    /// Removes a file.
    fn unlink(#[named] path: FsPath, #[keyword_only] dir_fd: Nullable<InPlaceOfPath>, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.remove", &path.object, audited(&dir_fd));
        let file = Access::of(t)?.locate_entry(path.under(&dir_fd), Use::Remove, is_folder, &[&path.object], t)?;
        system_call(&[&path.object], t, || files::remove(file.name()))
    }

    /// Removes a file.
    fn remove(#[named] path: FsPath, #[keyword_only] dir_fd: Nullable<InPlaceOfPath>, t: &mut Thread) -> PyResult<()> {
        Files::unlink(path, dir_fd, t)
    }

    /// Removes an empty directory.
    fn rmdir(#[named] path: FsPath, #[keyword_only] dir_fd: Nullable<InPlaceOfPath>, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.rmdir", &path.object, audited(&dir_fd));
        let folder = Access::of(t)?.locate(path.under(&dir_fd), End::Entry, Use::Remove, &[&path.object], t)?;
        system_call(&[&path.object], t, || files::remove_directory(folder.name()))
    }

    /// Sets the permissions that new files go without, and gives the earlier ones.
    fn umask(mask: i32, t: &mut Thread) -> PyResult<u32> {
        t.gate(Capability::Files)?;
        t.gate(Capability::Processes)?;
        Ok(files::set_umask(mask))
    }
}
