//! Terminals and pseudo-terminals.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::fs_decode;
use pyweft_system::{Errno, terminal};

use super::{Descriptor, HasDescriptor, file_call, opening_call, opening_pair, process_call};
use crate::os::descriptors::Descriptors;

struct_sequence! {
    /// The size of a terminal, in characters.
    pub struct TerminalSize("os", "terminal_size") { columns, lines }
}

pub struct Terminals;

#[functions("posix")]
impl Terminals {
    /// Whether a descriptor is a terminal.
    fn isatty(fd: Descriptor) -> bool {
        terminal::is_terminal(fd.0)
    }

    /// The encoding of a terminal, or `None` for any other file.
    fn device_encoding(#[named] fd: Descriptor) -> Option<&'static str> {
        terminal::is_terminal(fd.0).then_some("utf-8")
    }

    /// The path of a terminal.
    fn ttyname(fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Str>> {
        fs_decode(file_call(&[], t, || terminal::name(fd.0))?.as_bytes(), t)
    }

    /// The path of this process's terminal.
    fn ctermid() -> &'static str {
        terminal::CONTROLLING
    }

    /// The size of a terminal, which is standard output unless given.
    fn get_terminal_size(#[default(Descriptor(1))] fd: Descriptor, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let (rows, columns) = file_call(&[], t, || terminal::size(fd.0))?;
        TerminalSize::create([columns.into(), rows.into()])
    }

    /// The two ends of a new pseudo-terminal: the controlling one, and the terminal.
    fn openpty(t: &mut Thread) -> PyResult<(i32, i32)> {
        opening_pair(t, terminal::open_pair)
    }

    /// The controlling end of a new pseudo-terminal.
    fn posix_openpt(oflag: u32, t: &mut Thread) -> PyResult<i32> {
        opening_call(t, || terminal::open_controller(oflag))
    }

    /// Gives this user the other end of a pseudo-terminal.
    fn grantpt(fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || terminal::grant(fd.0.0))
    }

    /// Lets the other end of a pseudo-terminal be opened.
    fn unlockpt(fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        file_call(&[], t, || terminal::unlock(fd.0.0))
    }

    /// The path of the other end of a pseudo-terminal.
    fn ptsname(fd: HasDescriptor, t: &mut Thread) -> PyResult<Ref<Str>> {
        fs_decode(file_call(&[], t, || terminal::other_end(fd.0.0))?.as_bytes(), t)
    }

    /// Starts a session with this terminal as its own and as its standard streams, and closes the descriptor.
    fn login_tty(fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        // An embedded interpreter's standard streams are the host's.
        let is_confined = Descriptors::of(t).is_confined();
        process_call(t, || if is_confined { Err(Errno::PERM) } else { terminal::log_in(fd.0.0) }).map(drop)
    }

    /// The process group in the foreground of a terminal.
    fn tcgetpgrp(fd: Descriptor, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || terminal::foreground_group(fd.0))
    }

    /// Brings a process group to the foreground of a terminal.
    fn tcsetpgrp(fd: Descriptor, pgid: i32, t: &mut Thread) -> PyResult<()> {
        process_call(t, || terminal::set_foreground_group(fd.0, pgid)).map(drop)
    }
}
