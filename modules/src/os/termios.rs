//! `termios`: the settings of terminals.

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::Result;
use pyweft_system::constants::TERMINALS;
use pyweft_system::terminal::{self, NCCS, Settings};

use crate::os::posix::HasDescriptor;
use crate::support::constants::add_constants;

/// Each stands for its speed in baud.
const SPEEDS: &str = "B0 B50 B75 B110 B134 B150 B200 B300 B600 B1200 B1800 B2400 B4800 B9600 B19200 B38400 B57600 \
    B115200 B230400 B460800 B500000 B576000 B921600 B1000000 B1152000 B1500000 B2000000 B2500000 B3000000 \
    B3500000 B4000000";

/// A terminal has refused a request.
#[class(name = "error", module = "termios", base = exceptions::Exception, subclassable)]
struct TerminalError;

/// Several requests wait until the output has been sent.
fn terminal_call<R: Send>(t: &mut Thread, call: impl FnMut() -> Result<R> + Send) -> PyResult<R> {
    t.gate(Capability::Files)?;
    t.blocking_call("a terminal", call)?.map_err(|error| {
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
        let now = terminal_call(t, || terminal::settings(fd.0.0))?;
        let shown = |(place, code): (usize, u8)| {
            Ok(if now.is_number(place) { code.into() } else { Bytes::new(&[code])?.into() })
        };
        let codes = now.codes.into_iter().enumerate().map(shown).collect::<PyResult<Vec<Value>>>()?;
        Ok(now.flags.into_iter().chain(now.speeds).map(Value::from).chain([List::new(codes)?.into()]).collect())
    }

    /// Apply a list like the one that `tcgetattr` gives.
    fn tcsetattr(fd: HasDescriptor, when: i32, attributes: &List, t: &mut Thread) -> PyResult<()> {
        let [input, output, control, local, input_speed, output_speed, codes] =
            <[Value; 7]>::try_from(attributes.to_vec(t)?)
                .map_err(|_| type_error("tcsetattr, arg 3: must be 7 element list"))?;
        let codes = <[Value; NCCS]>::try_from(codes.convert::<&List>(t)?.to_vec(t)?)
            .map_err(|_| type_error(format!("tcsetattr: attributes[6] must be {NCCS} element list")))?;
        let flags = [input.convert(t)?, output.convert(t)?, control.convert(t)?, local.convert(t)?];
        let mut wanted =
            Settings { flags, speeds: [input_speed.convert(t)?, output_speed.convert(t)?], codes: [0; NCCS] };
        for (place, code) in wanted.codes.iter_mut().zip(&codes) {
            *place = special_code(code, t)?;
        }
        terminal_call(t, || terminal::apply(fd.0.0, when, &wanted))
    }

    /// Wait until all output has been sent.
    fn tcdrain(fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || terminal::drain(fd.0.0)).map(drop)
    }

    /// Discard the input that has not been read, the output that has not been sent, or both.
    fn tcflush(fd: HasDescriptor, queue: i32, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || terminal::flush(fd.0.0, queue)).map(drop)
    }

    /// Send a break. A duration of zero is about a quarter of a second.
    fn tcsendbreak(fd: HasDescriptor, duration: i32, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || terminal::send_break(fd.0.0, duration)).map(drop)
    }

    /// Stop or restart input or output.
    fn tcflow(fd: HasDescriptor, action: i32, t: &mut Thread) -> PyResult<()> {
        terminal_call(t, || terminal::flow(fd.0.0, action)).map(drop)
    }

    /// Set the rows and columns of a terminal.
    fn tcsetwinsize(fd: HasDescriptor, winsize: &Value, t: &mut Thread) -> PyResult<()> {
        let items = if winsize.is_sequence(t) { winsize.to_vec(t)? } else { Vec::new() };
        let [rows, columns] = &items[..] else {
            return Err(type_error("tcsetwinsize, arg 2: must be a two-item sequence"));
        };
        let (rows, columns) = (rows.convert(t)?, columns.convert(t)?);
        terminal_call(t, || terminal::set_size(fd.0.0, rows, columns))
    }

    /// The rows and columns of a terminal.
    fn tcgetwinsize(fd: HasDescriptor, t: &mut Thread) -> PyResult<(u16, u16)> {
        terminal_call(t, || terminal::size(fd.0.0))
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Terminals::functions(), t)?;
    module.add_class::<TerminalError>(t)?;
    SPEEDS.split(' ').try_for_each(|name| module.add(name, name[1..].parse::<u32>().ok(), t))?;
    add_constants(module, TERMINALS, t)
}
