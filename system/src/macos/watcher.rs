//! One thread that does what Linux's kernel does by itself: it signals a thread whose timer has expired, and ends the
//! process with its parent. The timers and the parent are events in a kqueue.
//!
//! The watcher takes an event and acts on it under a lock, and a timer is stopped under the same lock. So no signal is
//! sent after its timer has been stopped. Starting a timer is one system call, which a signal handler may make.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{check, succeed};
use crate::process::exit_now;
use crate::time::timespec;
use crate::{Errno, Result, descriptor, signal, threads, wake};

struct Watcher {
    queue: c_int,
    acting: Mutex<()>,
}

/// Null, or a watcher that is never freed.
static CURRENT: AtomicPtr<Watcher> = AtomicPtr::new(ptr::null_mut());

fn current() -> Option<&'static Watcher> {
    // SAFETY: see `CURRENT`.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

fn event(ident: usize, filter: i16, flags: u16, fflags: u32, data: isize) -> libc::kevent {
    libc::kevent { ident, filter, flags, fflags, data, udata: ptr::null_mut() }
}

impl Watcher {
    fn change(&self, change: libc::kevent) -> Result<()> {
        // SAFETY: it reads one event, and has no room to write any.
        succeed(unsafe { libc::kevent(self.queue, &change, 1, ptr::null_mut(), 0, ptr::null()) })
    }

    /// The next event, if one is due.
    fn take(&self) -> Result<Option<libc::kevent>> {
        let mut due = event(0, 0, 0, 0, 0);
        // SAFETY: there is room for one event.
        let count = check(unsafe { libc::kevent(self.queue, ptr::null(), 0, &mut due, 1, &timespec(Duration::ZERO)) })?;
        Ok((count > 0).then_some(due))
    }

    /// Waits for an event without taking it, and then acts on it.
    fn serve(&self) -> Result<()> {
        let mut readable = libc::pollfd { fd: self.queue, events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one `pollfd`.
        check(unsafe { libc::poll(&mut readable, 1, -1) })?;
        let _acting = self.acting.lock();
        match self.take()? {
            Some(due) if due.filter == libc::EVFILT_PROC => exit_now(1),
            Some(due) if signal::send(due.ident as u64, wake::signal()?).is_ok() => {
                start_timer(due.ident, wake::INTERVAL)
            }
            _ => {}
        }
        Ok(())
    }
}

/// Starts the watcher, unless it is running.
pub(super) fn start() -> Result<()> {
    static STARTING: Mutex<()> = Mutex::new(());
    if is_running() {
        return Ok(());
    }
    // Choosing the signal also arranges for a fork to call `forget`.
    wake::signal()?;
    let _starting = STARTING.lock();
    if !is_running() {
        // SAFETY: it takes nothing. Neither a fork nor another program inherits a kqueue.
        let queue = check(unsafe { libc::kqueue() })?;
        let watcher: &Watcher = Box::leak(Box::new(Watcher { queue, acting: Mutex::new(()) }));
        let thread = std::thread::Builder::new().name("pyweft-watcher".into());
        let serve = || while let Ok(()) | Err(Errno::INTR | Errno::AGAIN) = watcher.serve() {};
        threads::spawn_helper(thread, serve).inspect_err(|_| _ = descriptor::close(queue))?;
        CURRENT.store(ptr::from_ref(watcher).cast_mut(), Release);
    }
    Ok(())
}

pub(super) fn forget() {
    CURRENT.store(ptr::null_mut(), Release);
}

pub(super) fn is_running() -> bool {
    current().is_some()
}

pub(super) fn owns(descriptor: c_int) -> bool {
    current().is_some_and(|watcher| watcher.queue == descriptor)
}

/// Starts the timer of the thread with this native id, or sets it anew.
pub(super) fn start_timer(thread: usize, delay: Duration) {
    /// A longer delay could overflow in the kernel, and an early signal only makes the thread call again.
    const LONGEST: Duration = Duration::from_secs(1 << 30);
    let (flags, notes) = (libc::EV_ADD | libc::EV_ONESHOT, libc::NOTE_NSECONDS | libc::NOTE_CRITICAL);
    let timer = event(thread, libc::EVFILT_TIMER, flags, notes, delay.min(LONGEST).as_nanos() as isize);
    current().inspect(|watcher| _ = watcher.change(timer));
}

pub(super) fn stop_timer(thread: usize) {
    if let Some(watcher) = current() {
        let _acting = watcher.acting.lock();
        _ = watcher.change(event(thread, libc::EVFILT_TIMER, libc::EV_DELETE, 0, 0));
    }
}

/// Ends this process when `process` ends.
pub(super) fn exit_with(process: i32) -> Result<()> {
    start()?;
    current().ok_or(Errno::SRCH)?.change(event(process as usize, libc::EVFILT_PROC, libc::EV_ADD, libc::NOTE_EXIT, 0))
}
