//! `termios`: the settings of terminals.

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use rustix::io::{Errno, Result};
use rustix::termios::{
    self, Action, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex,
    Winsize,
};

use crate::constants::{add_constants, libc_constants};
use crate::posix::HasDescriptor;

const CONSTANTS: &[(&str, i64)] = libc_constants!(
    TCSANOW TCSADRAIN TCSAFLUSH TCIFLUSH TCOFLUSH TCIOFLUSH FIONBIO FIONREAD TIOCGWINSZ TIOCSWINSZ TIOCSCTTY NCCS
    IGNBRK BRKINT IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IXON IXANY IXOFF IMAXBEL
    OPOST ONLCR OCRNL ONOCR ONLRET CSIZE CS5 CS6 CS7 CS8 CSTOPB CREAD PARENB PARODD HUPCL CLOCAL CRTSCTS
    ISIG ICANON ECHO ECHOE ECHOK ECHONL ECHOCTL ECHOKE ECHOPRT FLUSHO NOFLSH TOSTOP PENDIN IEXTEN
    TCOOFF TCOON TCIOFF TCION TIOCGPGRP TIOCSPGRP TIOCNOTTY TIOCOUTQ TCFLSH FIOCLEX FIONCLEX _POSIX_VDISABLE
    IUTF8 OLCUC OFILL OFDEL TAB0 TAB3 TABDLY XTABS EXTPROC CBAUD TCSBRK TIOCEXCL TIOCNXCL TIOCINQ TIOCMGET TIOCMSET
    TIOCMBIC TIOCMBIS TIOCM_CD TIOCM_CTS TIOCM_DSR TIOCM_DTR TIOCM_RI TIOCM_RTS TIOCPKT TIOCSTI
);

/// Each stands for its speed in baud.
const SPEEDS: &str = "B0 B50 B75 B110 B134 B150 B200 B300 B600 B1200 B1800 B2400 B4800 B9600 B19200 B38400 B57600 \
    B115200 B230400 B460800 B500000 B576000 B921600 B1000000 B1152000 B1500000 B2000000 B3000000 B4000000";

macro_rules! special_codes {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name, SpecialCodeIndex::$name)),*] };
}

const SPECIAL_CODES: &[(&str, usize, SpecialCodeIndex)] = special_codes!(
    VINTR VQUIT VERASE VKILL VEOF VTIME VMIN VSTART VSTOP VSUSP VEOL VREPRINT VDISCARD VWERASE VLNEXT VEOL2
);

/// A terminal has refused a request.
#[class(name = "error", module = "termios", base = exceptions::Exception, subclassable)]
struct TerminalError;

fn terminal_call<R>(t: &mut Thread, call: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    t.gate(Capability::Files)?;
    t.detached(call).map_err(|error| {
        let args = exceptions::os_error(error, &[], t).exception().args.get_as::<Tuple>();
        Raised::with_args(TerminalError::class(), args.unwrap_or_else(Tuple::empty))
    })
}

fn special_code(code: &Value, t: &mut Thread) -> PyResult<u8> {
    match code.downcast::<Bytes>().map(|bytes| bytes.as_bytes()) {
        Some(&[byte]) => Ok(byte),
        _ if code.is_int() => code.convert(t),
        _ => Err(type_error("tcsetattr: elements of attributes must be characters or integers")),
    }
}

struct Terminals;

#[functions("termios")]
impl Terminals {
    /// A list of the input, output, control and local flags, the two speeds in baud, and the special characters.
    fn tcgetattr(fd: HasDescriptor, t: &mut Thread) -> PyResult<Vec<Value>> {
        let now = terminal_call(t, || termios::tcgetattr(fd.0))?;
        let mut codes = vec![Value::from(Bytes::new(&[0])?); libc::NCCS];
        for &(_, place, index) in SPECIAL_CODES {
            let is_count = matches!(place, libc::VMIN | libc::VTIME) && !now.local_modes.contains(LocalModes::ICANON);
            let code = now.special_codes[index];
            codes[place] = if is_count { code.into() } else { Bytes::new(&[code])?.into() };
        }
        let flags = [now.input_modes.bits(), now.output_modes.bits(), now.control_modes.bits(), now.local_modes.bits()];
        let numbers = flags.into_iter().chain([now.input_speed(), now.output_speed()]).map(Value::from);
        Ok(numbers.chain([List::new(codes)?.into()]).collect())
    }

    /// Apply a list like the one that `tcgetattr` gives.
    fn tcsetattr(fd: HasDescriptor, when: i32, attributes: &List, t: &mut Thread) -> PyResult<()> {
        let [input, output, control, local, input_speed, output_speed, codes] =
            <[Value; 7]>::try_from(attributes.to_vec(t)?)
                .map_err(|_| type_error("tcsetattr, arg 3: must be 7 element list"))?;
        let codes = <[Value; libc::NCCS]>::try_from(codes.convert::<&List>(t)?.to_vec(t)?)
            .map_err(|_| type_error(format!("tcsetattr: attributes[6] must be {} element list", libc::NCCS)))?;
        let mut wanted = terminal_call(t, || termios::tcgetattr(fd.0))?;
        wanted.input_modes = InputModes::from_bits_retain(input.convert(t)?);
        wanted.output_modes = OutputModes::from_bits_retain(output.convert(t)?);
        wanted.control_modes = ControlModes::from_bits_retain(control.convert(t)?);
        wanted.local_modes = LocalModes::from_bits_retain(local.convert(t)?);
        let codes = codes.iter().map(|code| special_code(code, t)).collect::<PyResult<Vec<u8>>>()?;
        for &(_, place, index) in SPECIAL_CODES {
            wanted.special_codes[index] = codes[place];
        }
        let (input_speed, output_speed): (u32, u32) = (input_speed.convert(t)?, output_speed.convert(t)?);
        terminal_call(t, move || {
            let when = match when {
                libc::TCSANOW => OptionalActions::Now,
                libc::TCSADRAIN => OptionalActions::Drain,
                libc::TCSAFLUSH => OptionalActions::Flush,
                _ => return Err(Errno::INVAL),
            };
            if (input_speed, output_speed) != (wanted.input_speed(), wanted.output_speed()) {
                wanted.set_input_speed(input_speed)?;
                wanted.set_output_speed(output_speed)?;
            }
            termios::tcsetattr(fd.0, when, &wanted)
        })
    }

    /// Wait until all output has been sent.
    fn tcdrain(fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || termios::tcdrain(fd.0))
    }

    /// Discard the input that has not been read, the output that has not been sent, or both.
    fn tcflush(fd: HasDescriptor, queue: i32, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || match queue {
            libc::TCIFLUSH => termios::tcflush(fd.0, QueueSelector::IFlush),
            libc::TCOFLUSH => termios::tcflush(fd.0, QueueSelector::OFlush),
            libc::TCIOFLUSH => termios::tcflush(fd.0, QueueSelector::IOFlush),
            _ => Err(Errno::INVAL),
        })
    }

    /// Send a break. Its length is the system's choice.
    fn tcsendbreak(fd: HasDescriptor, _duration: i32, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || termios::tcsendbreak(fd.0))
    }

    /// Stop or restart input or output.
    fn tcflow(fd: HasDescriptor, action: i32, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || match action {
            libc::TCOOFF => termios::tcflow(fd.0, Action::OOff),
            libc::TCOON => termios::tcflow(fd.0, Action::OOn),
            libc::TCIOFF => termios::tcflow(fd.0, Action::IOff),
            libc::TCION => termios::tcflow(fd.0, Action::IOn),
            _ => Err(Errno::INVAL),
        })
    }

    /// Set the rows and columns of a terminal.
    fn tcsetwinsize(fd: HasDescriptor, winsize: &Value, t: &mut Thread) -> PyResult<()> {
        let items = if winsize.is_sequence(t) { winsize.to_vec(t)? } else { Vec::new() };
        let [rows, columns] = &items[..] else {
            return Err(type_error("tcsetwinsize, arg 2: must be a two-item sequence"));
        };
        let (ws_row, ws_col) = (rows.convert(t)?, columns.convert(t)?);
        terminal_call(t, || termios::tcsetwinsize(fd.0, Winsize { ws_row, ws_col, ..termios::tcgetwinsize(fd.0)? }))
    }

    /// The rows and columns of a terminal.
    fn tcgetwinsize(fd: HasDescriptor, t: &mut Thread) -> PyResult<(u16, u16)> {
        terminal_call(t, || termios::tcgetwinsize(fd.0)).map(|size| (size.ws_row, size.ws_col))
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Terminals::functions(), t)?;
    module.add_class::<TerminalError>(t)?;
    SPECIAL_CODES.iter().try_for_each(|(name, place, _)| module.add(name, *place, t))?;
    SPEEDS.split(' ').try_for_each(|name| module.add(name, name[1..].parse::<u32>().ok(), t))?;
    add_constants(module, CONSTANTS, t)
}
