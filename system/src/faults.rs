//! Reporting a signal that is killing the process.

use std::fs::File;
use std::io::Write;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::FromRawFd;
use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use libc::c_int;
use parking_lot::Mutex;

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
    let name = FAULTS.iter().find(|fault| fault.0 == signal).map_or("", |fault| fault.1);
    // SAFETY: the descriptor was given and is not negative, and it is never closed here.
    let mut out = ManuallyDrop::new(unsafe { File::from_raw_fd(DESCRIPTOR.load(Relaxed)) });
    REPORTER.get().inspect(|report| report(name, &mut *out, &Dying(())));
    // SAFETY: it takes no pointer. `SA_RESETHAND` has made the signal fatal.
    unsafe { libc::raise(signal) };
}

fn swap_handler(signal: c_int, action: &libc::sigaction) -> Option<(c_int, libc::sigaction)> {
    let mut old = MaybeUninit::uninit();
    // SAFETY: both pointers are valid, and success fills the second.
    unsafe { (libc::sigaction(signal, action, old.as_mut_ptr()) == 0).then(|| (signal, old.assume_init())) }
}

/// The first reporter stays for the life of the process.
pub fn enable(descriptor: u16, reporter: Reporter) {
    REPORTER.get_or_init(|| reporter);
    DESCRIPTOR.store(descriptor.into(), Relaxed);
    // SAFETY: zeroes are an action with no handler and an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = report_fault as extern "C" fn(c_int) as usize;
    action.sa_flags = libc::SA_RESETHAND | libc::SA_NODEFER | libc::SA_ONSTACK;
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
