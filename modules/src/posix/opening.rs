//! Opening a file. A named pipe waits for its other end, and does so where an interrupt can end the wait.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::time::Duration;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::{self, PipeFlags, SpliceFlags};

use super::{Descriptor, file_call};

/// `openat`. An error names `file`.
pub fn open_file(file: &Value, start: Descriptor, path: &CStr, flags: i32, mode: i32, t: &mut Thread) -> PyResult<i32> {
    let (flags, mode) = (OFlags::from_bits_retain(flags as u32), Mode::from_bits_retain(mode as u32));
    let would_wait = || {
        !flags.intersects(OFlags::NONBLOCK | OFlags::RDWR | OFlags::PATH)
            && fs::statat(start, path, AtFlags::empty())
                .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo)
    };
    let at_once = || (!would_wait()).then(|| super::embedded::open(start, path, flags, mode)).transpose();
    if let Some(opened) = file_call(&[file], t, at_once)? {
        return Ok(opened.into_raw_fd());
    }
    let end = t.retry_until(|t| {
        file_call(&[file], t, || match fs::openat(start, path, flags | OFlags::NONBLOCK, mode) {
            // There is no reader yet.
            Err(Errno::NXIO) => Ok(None),
            result => result.map(Some),
        })
    })?;
    if !flags.contains(OFlags::WRONLY) {
        wait_for_writer(&end, t)?;
    }
    file_call(&[file], t, || fs::fcntl_setfl(&end, flags))?;
    Ok(end.into_raw_fd())
}

fn wait_for_writer(end: &OwnedFd, t: &mut Thread) -> PyResult<()> {
    let scratch = file_call(&[], t, || pipe::pipe_with(PipeFlags::CLOEXEC))?;
    t.retry_until(|t| {
        // `tee` takes nothing out, and finds the end of the file only while no writer is there.
        let has_writer = pipe::tee(end, &scratch.1, 1, SpliceFlags::NONBLOCK) != Ok(0);
        // One that has come and gone leaves the pipe readable.
        Ok((has_writer || t.wait_readable(end.as_raw_fd(), deadline_after(Duration::ZERO))?).then_some(()))
    })
}
