//! Descriptors that are not files on a disk: memory, counters and processes.

use std::os::fd::IntoRawFd;

use pyweft_objects::prelude::*;
use rustix::event::{self, EventfdFlags};
use rustix::fs::{self, MemfdFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags};

use super::{Descriptor, FsPath, HasDescriptor, file_call, process_call, read_some, write_some};

pub struct Special;

#[functions("posix")]
impl Special {
    /// A file that exists only in memory.
    fn memfd_create(#[named] name: FsPath, #[default(libc::MFD_CLOEXEC)] flags: u32, t: &mut Thread) -> PyResult<i32> {
        let name = name.as_c_str();
        Ok(file_call(&[], t, || fs::memfd_create(name, MemfdFlags::from_bits_retain(flags)))?.into_raw_fd())
    }

    /// A counter that can be waited for.
    fn eventfd(#[named] initval: u32, #[default(libc::EFD_CLOEXEC)] flags: i32, t: &mut Thread) -> PyResult<i32> {
        Ok(file_call(&[], t, || event::eventfd(initval, EventfdFlags::from_bits_retain(flags as u32)))?.into_raw_fd())
    }

    /// Takes a counter's value, waiting until that is not zero.
    fn eventfd_read(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<u64> {
        let bytes = read_some(fd.0, 8, t)?.try_into().map_err(|_| exceptions::os_error(Errno::INVAL, &[], t))?;
        Ok(u64::from_ne_bytes(bytes))
    }

    /// Adds to a counter.
    fn eventfd_write(#[named] fd: HasDescriptor, value: u64, t: &mut Thread) -> PyResult<()> {
        write_some(fd.0, &value.to_ne_bytes(), t).map(drop)
    }

    /// A descriptor that becomes readable when a process ends.
    fn pidfd_open(#[named] pid: i32, #[default(0)] flags: u32, t: &mut Thread) -> PyResult<i32> {
        let (pid, flags) = (Pid::from_raw(pid.max(0)), PidfdFlags::from_bits_retain(flags));
        Ok(process_call(t, || process::pidfd_open(pid.ok_or(Errno::INVAL)?, flags))?.into_raw_fd())
    }

    /// The controlling end of a new pseudo-terminal.
    fn posix_openpt(oflag: u32, t: &mut Thread) -> PyResult<i32> {
        let flags = rustix::pty::OpenptFlags::from_bits_retain(oflag) | rustix::pty::OpenptFlags::CLOEXEC;
        Ok(file_call(&[], t, || rustix::pty::openpt(flags))?.into_raw_fd())
    }

    /// Gives this user the other end of a pseudo-terminal.
    fn grantpt(fd: Descriptor, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || rustix::pty::grantpt(fd))
    }

    /// Lets the other end of a pseudo-terminal be opened.
    fn unlockpt(fd: Descriptor, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || rustix::pty::unlockpt(fd))
    }

    /// The path of the other end of a pseudo-terminal.
    fn ptsname(fd: Descriptor, t: &mut Thread) -> PyResult<String> {
        Ok(file_call(&[], t, || rustix::pty::ptsname(fd, []))?.to_string_lossy().into_owned())
    }

    /// The path of this process's terminal.
    fn ctermid() -> &'static str {
        "/dev/tty"
    }
}
