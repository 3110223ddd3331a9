//! Terminals and pseudo-terminals.

use std::ffi::{CString, c_int};
use std::os::fd::IntoRawFd;

pub use libc::NCCS;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{
    self, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Winsize,
};

use crate::descriptor::borrow;
use crate::identity::calls;
use crate::{Errno, Result};

/// The path of the process's controlling terminal.
pub const CONTROLLING: &str = "/dev/tty";

calls! {
    foreground_group = tcgetpgrp(terminal: c_int);
    set_foreground_group = tcsetpgrp(terminal: c_int, group: c_int);
    drain = tcdrain(terminal: c_int);
    flush = tcflush(terminal: c_int, queue: c_int);
    flow = tcflow(terminal: c_int, action: c_int);
    send_break = tcsendbreak(terminal: c_int, duration: c_int);
    log_in = login_tty(terminal: c_int);
}

macro_rules! special_codes {
    ($($name:ident)*) => { &[$((libc::$name, SpecialCodeIndex::$name)),*] };
}

const SPECIAL_CODES: &[(usize, SpecialCodeIndex)] = special_codes!(
    VINTR VQUIT VERASE VKILL VEOF VTIME VMIN VSTART VSTOP VSUSP VEOL VREPRINT VDISCARD VWERASE VLNEXT VEOL2
);

pub struct Settings {
    /// For input, output, control and the line discipline.
    pub flags: [u32; 4],
    /// Of input and output, in baud.
    pub speeds: [u32; 2],
    pub codes: [u8; NCCS],
}

impl Settings {
    /// Whether this one of the codes is a number, not a character.
    pub fn is_number(&self, place: usize) -> bool {
        matches!(place, libc::VMIN | libc::VTIME)
            && !LocalModes::from_bits_retain(self.flags[3] as _).contains(LocalModes::ICANON)
    }
}

pub fn settings(terminal: i32) -> Result<Settings> {
    let (now, mut codes) = (termios::tcgetattr(borrow(terminal))?, [0; NCCS]);
    SPECIAL_CODES.iter().for_each(|&(place, index)| codes[place] = now.special_codes[index]);
    let flags = [now.input_modes.bits(), now.output_modes.bits(), now.control_modes.bits(), now.local_modes.bits()];
    Ok(Settings { flags: flags.map(|flags| flags as _), speeds: [now.input_speed(), now.output_speed()], codes })
}

pub fn apply(terminal: i32, when: i32, settings: &Settings) -> Result<()> {
    let (mut wanted, [input, output, control, local]) = (termios::tcgetattr(borrow(terminal))?, settings.flags);
    wanted.input_modes = InputModes::from_bits_retain(input as _);
    wanted.output_modes = OutputModes::from_bits_retain(output as _);
    wanted.control_modes = ControlModes::from_bits_retain(control as _);
    wanted.local_modes = LocalModes::from_bits_retain(local as _);
    SPECIAL_CODES.iter().for_each(|&(place, index)| wanted.special_codes[index] = settings.codes[place]);
    if settings.speeds != [wanted.input_speed(), wanted.output_speed()] {
        wanted.set_input_speed(settings.speeds[0])?;
        wanted.set_output_speed(settings.speeds[1])?;
    }
    let when = match when {
        libc::TCSANOW => OptionalActions::Now,
        libc::TCSADRAIN => OptionalActions::Drain,
        libc::TCSAFLUSH => OptionalActions::Flush,
        _ => return Err(Errno::INVAL),
    };
    Ok(termios::tcsetattr(borrow(terminal), when, &wanted)?)
}

/// The rows and the columns.
pub fn size(terminal: i32) -> Result<(u16, u16)> {
    Ok(termios::tcgetwinsize(borrow(terminal)).map(|size| (size.ws_row, size.ws_col))?)
}

pub fn set_size(terminal: i32, ws_row: u16, ws_col: u16) -> Result<()> {
    let terminal = borrow(terminal);
    Ok(termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col, ..termios::tcgetwinsize(terminal)? })?)
}

pub fn is_terminal(file: i32) -> bool {
    termios::isatty(borrow(file))
}

pub fn name(terminal: i32) -> Result<CString> {
    Ok(termios::ttyname(borrow(terminal), [])?)
}

/// The controlling end of a new pseudo-terminal, which is not inherited.
pub fn open_controller(flags: u32) -> Result<i32> {
    Ok(pty::openpt(OpenptFlags::from_bits_retain(flags | libc::O_CLOEXEC as u32))?.into_raw_fd())
}

pub fn grant(controller: i32) -> Result<()> {
    Ok(pty::grantpt(borrow(controller))?)
}

pub fn unlock(controller: i32) -> Result<()> {
    Ok(pty::unlockpt(borrow(controller))?)
}

/// The path of a pseudo-terminal's other end.
pub fn other_end(controller: i32) -> Result<CString> {
    Ok(pty::ptsname(borrow(controller), [])?)
}

/// The two ends of a new pseudo-terminal: the controlling one, and the terminal.
pub fn open_pair() -> Result<(i32, i32)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let controller = pty::openpt(OpenptFlags::from_bits_retain(flags.bits()))?;
    pty::grantpt(&controller).and_then(|()| pty::unlockpt(&controller))?;
    let terminal = rustix::fs::open(pty::ptsname(&controller, [])?, flags, Mode::empty())?;
    Ok((controller.into_raw_fd(), terminal.into_raw_fd()))
}
