//! Opening, closing, copying and adjusting descriptors.

use std::ffi::CStr;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::{A_DESCRIPTOR, Capability};
use pyweft_system::descriptor::{self, O_CLOEXEC};
use pyweft_system::{Result, control, files};

use super::arguments::{InPlaceOfPath, start};
use super::{
    Access, Descriptor, FsPath, HasDescriptor, blocking_descriptor_call, descriptor_call, lock_call, opening_pair,
};
use crate::os::descriptors::Descriptors;

/// `openat`, which waits for the other end of a named pipe. An error names `file`.
pub fn open_file(file: &Value, start: i32, path: &CStr, flags: i32, mode: i32, t: &mut Thread) -> PyResult<i32> {
    Access::of(t)?.open(files::Name { start, path }, flags, mode, file, t)
}

/// A system call that alters a descriptor, which one that the host has lent must be spared.
fn altering_call(file: i32, t: &mut Thread, call: impl Fn() -> Result<()> + Sync) -> PyResult<()> {
    let descriptors = Descriptors::of(t);
    descriptor_call(descriptors.resolve_in_place(file), t, || descriptors.check_owned(file).and_then(|()| call()))
}

pub struct OpenFiles;

#[functions("posix")]
impl OpenFiles {
    /// Opens a file, and gives a descriptor that other programs do not inherit.
    fn open(
        #[named] path: FsPath,
        flags: i32,
        #[default(0o777)] mode: i32,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<i32> {
        audit!(t, "open", &path.object, (), flags | O_CLOEXEC);
        open_file(&path.object, start(&dir_fd), &path.encoded, flags | O_CLOEXEC, mode, t)
    }

    /// Closes a descriptor.
    fn close(#[named] fd: i32, t: &mut Thread) -> PyResult<()> {
        let descriptors = Descriptors::of(t);
        // A socket may linger, and a terminal may drain.
        blocking_descriptor_call(A_DESCRIPTOR, &[descriptors.resolve_in_place(fd)], t, || descriptors.close(fd))
    }

    /// Closes the descriptors from `fd_low` up to but not including `fd_high`, ignoring errors.
    fn closerange(fd_low: i32, fd_high: i32, t: &mut Thread) -> PyResult<()> {
        let descriptors = Descriptors::of(t);
        t.gate(Capability::Files)?;
        let closed = t.blocking_call(A_DESCRIPTOR, || {
            descriptors.close_range(fd_low.max(0), fd_high.saturating_sub(1));
            Ok(())
        });
        super::raising(closed?, t)
    }

    /// Another descriptor for the same open file.
    fn dup(fd: Descriptor, t: &mut Thread) -> PyResult<i32> {
        let descriptors = Descriptors::of(t);
        descriptor_call(fd.0, t, || descriptors.open_copy(fd.0, || descriptor::duplicate(fd.0, 0)))
    }

    /// Makes `fd2` a descriptor for the same open file as `fd`.
    fn dup2(#[named] fd: Descriptor, fd2: i32, #[default(true)] inheritable: bool, t: &mut Thread) -> PyResult<i32> {
        let descriptors = Descriptors::of(t);
        descriptor_call(fd.0, t, || descriptors.duplicate_onto(fd.0, fd2, inheritable))
    }

    /// A new pipe's reading and writing ends.
    fn pipe(t: &mut Thread) -> PyResult<(i32, i32)> {
        OpenFiles::pipe2(O_CLOEXEC, t)
    }

    /// As `pipe`, with `O_NONBLOCK` and `O_CLOEXEC` as `flags` has them.
    fn pipe2(flags: i32, t: &mut Thread) -> PyResult<(i32, i32)> {
        opening_pair(t, || descriptor::pipe(flags))
    }

    /// Moves a file's position, and gives the new one.
    fn lseek(fd: Descriptor, position: i64, whence: i32, t: &mut Thread) -> PyResult<i64> {
        descriptor_call(fd.0, t, || descriptor::seek(fd.0, position, whence))
    }

    /// Waits until a file is on its disk.
    fn fsync(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        descriptor_call(fd.0.0, t, || descriptor::sync(fd.0.0))
    }

    /// Waits until a file's contents are on its disk.
    fn fdatasync(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        descriptor_call(fd.0.0, t, || descriptor::sync_data(fd.0.0))
    }

    /// Sets aside disk space for part of a file.
    fn posix_fallocate(fd: Descriptor, offset: i64, length: i64, t: &mut Thread) -> PyResult<()> {
        descriptor_call(fd.0, t, || descriptor::allocate(fd.0, offset, length))
    }

    /// Says how part of a file will be used.
    fn posix_fadvise(fd: Descriptor, offset: i64, length: i64, advice: i32, t: &mut Thread) -> PyResult<()> {
        descriptor_call(fd.0, t, || descriptor::advise(fd.0, offset, length, advice))
    }

    /// Takes, tests or gives up a lock on part of a file.
    fn lockf(fd: Descriptor, command: i32, length: i64, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.lockf", fd.0, command, length);
        lock_call(fd.0, t, || control::lock_section(fd.0, command, length))
    }

    /// Whether reads and writes wait.
    fn get_blocking(fd: Descriptor, t: &mut Thread) -> PyResult<bool> {
        descriptor_call(fd.0, t, || descriptor::is_blocking(fd.0))
    }

    /// Sets whether reads and writes wait.
    fn set_blocking(fd: i32, blocking: bool, t: &mut Thread) -> PyResult<()> {
        altering_call(fd, t, || descriptor::set_blocking(fd, blocking))
    }

    /// Whether other programs inherit a descriptor.
    fn get_inheritable(fd: Descriptor, t: &mut Thread) -> PyResult<bool> {
        descriptor_call(fd.0, t, || descriptor::is_inheritable(fd.0))
    }

    /// Sets whether other programs inherit a descriptor.
    fn set_inheritable(fd: i32, inheritable: i32, t: &mut Thread) -> PyResult<()> {
        altering_call(fd, t, || descriptor::set_inheritable(fd, inheritable != 0))
    }
}
