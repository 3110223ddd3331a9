//! `_faulthandler`: prints the Python stack of a thread that is killing the process, as a host's native code may.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Write;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::FromRawFd;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use libc::c_int;
use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_vm::Frame;

const FAULTS: [(c_int, &str); 5] = [
    (libc::SIGBUS, "Bus error"),
    (libc::SIGILL, "Illegal instruction"),
    (libc::SIGFPE, "Floating-point exception"),
    (libc::SIGABRT, "Aborted"),
    (libc::SIGSEGV, "Segmentation fault"),
];
const MOST_FRAMES: usize = 100;

static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
/// The handlers that ours replaced. Empty while it is not installed.
static REPLACED: Mutex<Vec<(c_int, libc::sigaction)>> = Mutex::new(Vec::new());

/// Allocates nothing and takes no lock.
fn write_stack(out: &mut File, t: &Thread) -> std::io::Result<()> {
    writeln!(out, "Stack (most recent call first):")?;
    for frame in Frame::top(t).into_iter().flat_map(Frame::stack).take(MOST_FRAMES) {
        let (code, line) = (frame.code(), frame.line().unwrap_or(0));
        writeln!(out, "  File \"{}\", line {line} in {}", code.filename, code.bytecode().name)?;
    }
    Ok(())
}

extern "C" fn report_fault(signal: c_int) {
    let name = FAULTS.iter().find(|fault| fault.0 == signal).map_or("", |fault| fault.1);
    // SAFETY: the descriptor was given and is not negative, and it is never closed here. The code that was cut short
    // never goes on, since `SA_RESETHAND` makes the signal fatal now, so its loan of the thread is over.
    unsafe {
        let mut out = ManuallyDrop::new(File::from_raw_fd(DESCRIPTOR.load(Relaxed)));
        _ = write!(out, "Fatal Python error: {name}\n\n");
        Thread::reenter(|t| write_stack(&mut out, t));
        libc::raise(signal);
    }
}

fn swap_handler(signal: c_int, action: &libc::sigaction) -> Option<(c_int, libc::sigaction)> {
    let mut old = MaybeUninit::uninit();
    // SAFETY: both pointers are valid, and success fills the second.
    unsafe { (libc::sigaction(signal, action, old.as_mut_ptr()) == 0).then(|| (signal, old.assume_init())) }
}

struct Faults;

#[functions("_faulthandler")]
impl Faults {
    /// Report fatal signals on this descriptor.
    fn enable(descriptor: u16, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        DESCRIPTOR.store(descriptor.into(), Relaxed);
        // SAFETY: zeroes are an action with no handler and an empty mask.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        action.sa_sigaction = report_fault as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_NODEFER | libc::SA_ONSTACK;
        let mut replaced = REPLACED.lock();
        if replaced.is_empty() {
            replaced.extend(FAULTS.iter().filter_map(|(signal, _)| swap_handler(*signal, &action)));
        }
        Ok(())
    }

    /// Stop reporting fatal signals, and say whether they were being reported.
    fn disable() -> bool {
        REPLACED.lock().drain(..).filter_map(|(signal, action)| swap_handler(signal, &action)).count() > 0
    }

    /// Say whether fatal signals are being reported.
    fn is_enabled() -> bool {
        !REPLACED.lock().is_empty()
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Faults::functions(), t)
}
