//! Opening, closing, copying and adjusting descriptors.

use std::os::fd::{IntoRawFd, OwnedFd};

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::fs_decode;
use pyweft_system::posix::{self as system, check};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{self, Errno, FdFlags};
use rustix::pipe::{self, PipeFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios;

use super::arguments::{InPlaceOfPath, start};
use super::{Descriptor, FsPath, HasDescriptor, file_call, process_call};

struct_sequence! {
    /// The size of a terminal, in characters.
    pub struct TerminalSize("os", "terminal_size") { columns, lines }
}

fn numbers((first, second): (OwnedFd, OwnedFd)) -> (i32, i32) {
    (first.into_raw_fd(), second.into_raw_fd())
}

/// For the functions that return their error's number.
fn unless_failed(error: i32) -> io::Result<()> {
    if error == 0 { Ok(()) } else { Err(Errno::from_raw_os_error(error)) }
}

pub struct Descriptors;

#[functions("posix")]
impl Descriptors {
    /// Opens a file, and gives a descriptor that other programs do not inherit.
    fn open(
        #[named] path: FsPath,
        flags: i32,
        #[default(0o777)] mode: i32,
        #[keyword_only] dir_fd: Nullable<InPlaceOfPath>,
        t: &mut Thread,
    ) -> PyResult<i32> {
        audit!(t, "open", &path.object, (), flags | libc::O_CLOEXEC);
        super::open_file(&path.object, start(&dir_fd), &path.encoded, flags | libc::O_CLOEXEC, mode, t)
    }

    /// Closes a descriptor.
    fn close(#[named] fd: Descriptor, t: &mut Thread) -> PyResult<()> {
        // It is closed even if a signal came, and its number may be another file's by now.
        file_call(&[], t, || {
            check(system::close(fd.0)).map(drop).or_else(|error| (error == Errno::INTR).then_some(()).ok_or(error))
        })
    }

    /// Closes the descriptors from `fd_low` up to but not including `fd_high`, ignoring errors.
    fn closerange(fd_low: i32, fd_high: i32, t: &mut Thread) -> PyResult<()> {
        let limit = i32::try_from(system::sysconf(libc::_SC_OPEN_MAX)).unwrap_or(i32::MAX);
        for number in fd_low.max(0)..fd_high.min(limit) {
            t.poll()?;
            file_call(&[], t, || Ok(system::close(number)))?;
        }
        Ok(())
    }

    /// Another descriptor for the same open file.
    fn dup(fd: Descriptor, t: &mut Thread) -> PyResult<i32> {
        Ok(file_call(&[], t, || io::fcntl_dupfd_cloexec(fd, 0))?.into_raw_fd())
    }

    /// Makes `fd2` a descriptor for the same open file as `fd`.
    fn dup2(#[named] fd: i32, fd2: i32, #[default(true)] inheritable: bool, t: &mut Thread) -> PyResult<i32> {
        file_call(&[], t, || {
            check(if inheritable { system::dup2(fd, fd2) } else { system::dup3(fd, fd2, libc::O_CLOEXEC) })
        })
    }

    /// A new pipe's reading and writing ends.
    fn pipe(t: &mut Thread) -> PyResult<(i32, i32)> {
        Descriptors::pipe2(libc::O_CLOEXEC, t)
    }

    /// As `pipe`, with `O_NONBLOCK` and `O_CLOEXEC` as `flags` has them.
    fn pipe2(flags: i32, t: &mut Thread) -> PyResult<(i32, i32)> {
        file_call(&[], t, || pipe::pipe_with(PipeFlags::from_bits_retain(flags as u32))).map(numbers)
    }

    /// Moves a file's position, and gives the new one.
    fn lseek(fd: i32, position: i64, whence: i32, t: &mut Thread) -> PyResult<i64> {
        file_call(&[], t, || check(system::lseek(fd, position, whence)))
    }

    /// Waits until a file is on its disk.
    fn fsync(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || fs::fsync(fd.0))
    }

    /// Waits until a file's contents are on its disk.
    fn fdatasync(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || fs::fdatasync(fd.0))
    }

    /// Sets aside disk space for part of a file.
    fn posix_fallocate(fd: i32, offset: i64, length: i64, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || unless_failed(system::posix_fallocate(fd, offset, length)))
    }

    /// Says how part of a file will be used.
    fn posix_fadvise(fd: i32, offset: i64, length: i64, advice: i32, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || unless_failed(system::posix_fadvise(fd, offset, length, advice)))
    }

    /// Takes, tests or gives up a lock on part of a file.
    fn lockf(fd: i32, command: i32, length: i64, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.lockf", fd, command, length);
        let attempt = if command == libc::F_LOCK { libc::F_TLOCK } else { command };
        super::wait_for_lock(command == libc::F_LOCK, t, || check(system::lockf(fd, attempt, length)).map(drop))
    }

    /// Whether reads and writes wait.
    fn get_blocking(fd: Descriptor, t: &mut Thread) -> PyResult<bool> {
        Ok(!file_call(&[], t, || fs::fcntl_getfl(fd))?.contains(OFlags::NONBLOCK))
    }

    /// Sets whether reads and writes wait.
    fn set_blocking(fd: Descriptor, blocking: bool, t: &mut Thread) -> PyResult<()> {
        let wanted = if blocking { OFlags::empty() } else { OFlags::NONBLOCK };
        file_call(&[], t, || fs::fcntl_setfl(fd, (fs::fcntl_getfl(fd)? - OFlags::NONBLOCK) | wanted))
    }

    /// Whether other programs inherit a descriptor.
    fn get_inheritable(fd: Descriptor, t: &mut Thread) -> PyResult<bool> {
        Ok(!file_call(&[], t, || io::fcntl_getfd(fd))?.contains(FdFlags::CLOEXEC))
    }

    /// Sets whether other programs inherit a descriptor.
    fn set_inheritable(fd: Descriptor, inheritable: i32, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || io::fcntl_setfd(fd, if inheritable == 0 { FdFlags::CLOEXEC } else { FdFlags::empty() }))
    }

    /// Whether a descriptor is a terminal.
    fn isatty(fd: Descriptor) -> bool {
        termios::isatty(fd)
    }

    /// The encoding of a terminal, or `None` for any other file.
    fn device_encoding(#[named] fd: Descriptor) -> Option<&'static str> {
        termios::isatty(fd).then_some("utf-8")
    }

    /// The path of a terminal.
    fn ttyname(fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Str>> {
        fs_decode(file_call(&[], t, || termios::ttyname(fd, []))?.as_bytes(), t)
    }

    /// The size of a terminal, which is standard output unless given.
    fn get_terminal_size(#[default(Descriptor(1))] fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let size = file_call(&[], t, || termios::tcgetwinsize(fd))?;
        TerminalSize::create([size.ws_col.into(), size.ws_row.into()])
    }

    /// The two ends of a new pseudo-terminal: the controlling one, and the terminal.
    fn openpty(t: &mut Thread) -> PyResult<(i32, i32)> {
        let ends = file_call(&[], t, || {
            let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
            pty::unlockpt(&controller)?;
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
            fs::open(pty::ptsname(&controller, [])?, flags, Mode::empty()).map(|terminal| (controller, terminal))
        });
        ends.map(numbers)
    }

    /// The process group in the foreground of a terminal.
    fn tcgetpgrp(fd: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || check(system::tcgetpgrp(fd)))
    }

    /// Brings a process group to the foreground of a terminal.
    fn tcsetpgrp(fd: i32, pgid: i32, t: &mut Thread) -> PyResult<()> {
        process_call(t, || check(system::tcsetpgrp(fd, pgid)).map(drop))
    }
}
