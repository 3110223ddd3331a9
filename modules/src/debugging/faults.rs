//! `_faulthandler`: prints the Python stack of a thread that is killing the process, as a host's native code may.

use std::io::Write;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::faults::{self, Dying};
use pyweft_vm::Frame;

const MOST_FRAMES: usize = 100;

/// Allocates nothing and takes no lock.
fn write_stack(out: &mut dyn Write, t: &Thread) -> std::io::Result<()> {
    writeln!(out, "Stack (most recent call first):")?;
    for frame in Frame::top(t).into_iter().flat_map(Frame::stack).take(MOST_FRAMES) {
        let (code, line) = (frame.code(), frame.line().unwrap_or(0));
        writeln!(out, "  File \"{}\", line {line} in {}", code.filename, code.bytecode().name)?;
    }
    Ok(())
}

fn report(fault: &str, out: &mut dyn Write, dying: &Dying) {
    _ = write!(out, "Fatal Python error: {fault}\n\n");
    Thread::cut_short(dying).inspect(|t| _ = write_stack(out, t));
}

struct Faults;

#[functions("_faulthandler")]
impl Faults {
    /// Report fatal signals on this descriptor.
    fn enable(descriptor: u16, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        faults::enable(descriptor, report);
        Ok(())
    }

    /// Stop reporting fatal signals, and say whether they were being reported.
    fn disable() -> bool {
        faults::disable()
    }

    /// Say whether fatal signals are being reported.
    fn is_enabled() -> bool {
        faults::is_enabled()
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Faults::functions(), t)
}
