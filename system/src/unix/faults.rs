//! Reporting a signal that is killing the process.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use libc::c_int;
use parking_lot::Mutex;

use crate::mapping::beneath_guard;
use crate::signal::{action_of, raise_by_default, swap_action};

const FAULTS: [(c_int, &str); 5] = [
    (libc::SIGBUS, "Bus error"),
    (libc::SIGILL, "Illegal instruction"),
    (libc::SIGFPE, "Floating-point exception"),
    (libc::SIGABRT, "Aborted"),
    (libc::SIGSEGV, "Segmentation fault"),
];

/// Proves that the code which this thread was running has been cut short, and will never go on.
pub struct Dying(());

/// Gets the signal's name. It runs in the handler, so it may not allocate or lock.
pub type Reporter = fn(&str, &mut dyn Write, &Dying);

static REPORTER: OnceLock<Reporter> = OnceLock::new();
static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
/// The handlers that ours replaced. Empty while it is not installed.
static REPLACED: Mutex<Vec<(c_int, libc::sigaction)>> = Mutex::new(Vec::new());

extern "C" fn report_fault(signal: c_int) {
    // A second fault, inside the reporter, ends the process.
    // SAFETY: the action has no handler.
    _ = unsafe { swap_action(signal, Some(&action_of(libc::SIG_DFL))) };
    let name = FAULTS.iter().find(|fault| fault.0 == signal).map_or("", |fault| fault.1);
    // SAFETY: the descriptor was given and is not negative, and it is never closed here.
    let mut out = ManuallyDrop::new(unsafe { File::from_raw_fd(DESCRIPTOR.load(Relaxed)) });
    REPORTER.get().inspect(|report| report(name, &mut *out, &Dying(())));
    raise_by_default(signal);
}

fn swap_handler(signal: c_int, action: &libc::sigaction) -> Option<(c_int, libc::sigaction)> {
    // SAFETY: the action is `report_fault`, or one that it replaced.
    beneath_guard(signal, || unsafe { swap_action(signal, Some(action)) }).ok().map(|old| (signal, old))
}

/// The first reporter stays for the life of the process.
pub fn enable(descriptor: u16, reporter: Reporter) {
    REPORTER.get_or_init(|| reporter);
    DESCRIPTOR.store(descriptor.into(), Relaxed);
    // The first walk of a stack loads the unwinder, which a handler could not do.
    _ = write_native_stack(&mut io::sink());
    let handler = report_fault as extern "C" fn(c_int) as usize;
    let action = libc::sigaction { sa_flags: libc::SA_NODEFER | libc::SA_ONSTACK, ..action_of(handler) };
    let mut replaced = REPLACED.lock();
    if replaced.is_empty() {
        replaced.extend(FAULTS.iter().filter_map(|(signal, _)| swap_handler(*signal, &action)));
    }
}

/// Says whether it was enabled.
pub fn disable() -> bool {
    REPLACED.lock().drain(..).filter_map(|(signal, action)| swap_handler(signal, &action)).count() > 0
}

pub fn is_enabled() -> bool {
    !REPLACED.lock().is_empty()
}

/// Writes a line for each of the calling thread's native frames, innermost first. Only its first call allocates.
pub fn write_native_stack(out: &mut dyn Write) -> io::Result<()> {
    let mut addresses = [std::ptr::null_mut(); 32];
    // SAFETY: the pointer and the length are one array's.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), addresses.len() as _) };
    for address in addresses.into_iter().take(count as usize) {
        // SAFETY: all zeroes is a valid `Dl_info`. Its name lasts while the file is loaded, and that file has a frame.
        let place = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_known = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
            is_known.then(|| (CStr::from_ptr(info.dli_fname).to_bytes(), address.addr() - info.dli_fbase.addr()))
        };
        let (file, offset) = place.unwrap_or((b"<unknown>", 0));
        out.write_all(b"  Binary file \"").and_then(|()| out.write_all(file))?;
        writeln!(out, "\", at +{offset:#x} [{address:p}]")?;
    }
    Ok(())
}
