//! `_faulthandler`: prints the Python stack of a thread that is killing the process, as a host's native code may.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::Errno;
use pyweft_system::faults::{self, Dying};
use pyweft_system::signal::{self, SIGABRT, SIGSEGV, SignalSet};
use pyweft_vm::Frame;

use crate::os::posix::{Descriptor, raising};

const MOST_FRAMES: usize = 100;

/// What the program last asked a report to have.
static WANTS_ALL_THREADS: AtomicBool = AtomicBool::new(false);
static WANTS_NATIVE_STACK: AtomicBool = AtomicBool::new(false);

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
    if WANTS_ALL_THREADS.load(Relaxed) {
        _ = writeln!(out, "<Cannot show all threads while the GIL is disabled>");
    }
    Thread::cut_short(dying).inspect(|t| _ = write_stack(out, t));
    if WANTS_NATIVE_STACK.load(Relaxed) {
        _ = writeln!(out).and_then(|()| write_native_stack(out));
    }
}

fn write_native_stack(out: &mut dyn Write) -> std::io::Result<()> {
    writeln!(out, "Current thread's C stack trace (most recent call first):")?;
    faults::write_native_stack(out)
}

fn raise(number: i32, t: &mut Thread) -> PyResult<()> {
    t.gate(Capability::Processes)?;
    raising(signal::raise(number), t)
}

struct Faults;

#[functions("_faulthandler")]
impl Faults {
    /// Report fatal signals on this descriptor.
    fn enable(descriptor: u16, all_threads: bool, c_stack: bool, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        WANTS_ALL_THREADS.store(all_threads, Relaxed);
        WANTS_NATIVE_STACK.store(c_stack, Relaxed);
        let descriptor = u16::try_from(Descriptor::resolve(descriptor.into(), t).0).map_err(|_| Errno::BADF);
        faults::enable(raising(descriptor, t)?, report);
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

    /// The calling thread's machine stack, as a report shows it.
    fn native_stack(t: &mut Thread) -> PyResult<String> {
        let mut text = Vec::new();
        write_native_stack(&mut text).map_err(|error| exceptions::os_error(error, &[], t))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Call a function with signals blocked, so that a thread which it starts takes none.
    fn without_signals(function: &Value, t: &mut Thread) -> PyResult<Value> {
        let _blocked = SignalSet::asynchronous().block();
        function.call0(t)
    }

    /// Send the calling thread `SIGSEGV`, to try out how a crash is reported.
    fn _sigsegv(t: &mut Thread) -> PyResult<()> {
        // Without a report of ours, Rust's handler takes the first one and only restores the default.
        raise(SIGSEGV, t).and_then(|()| raise(SIGSEGV, t))
    }

    /// As `_sigsegv`, with `SIGABRT`.
    fn _sigabrt(t: &mut Thread) -> PyResult<()> {
        raise(SIGABRT, t)
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Faults::functions(), t)
}
