//! Runs the compiler within the memory limits, and so that an interrupt can end it.
//!
//! The compiler looks at its [`Supervisor`] as it goes, but the parser that it uses cannot, and neither can the freeing
//! of a large tree. So a large job runs on a helper thread while the Python thread polls. An interrupt leaves the helper
//! behind to stop at its next look, and what it holds stays on the accounts until then.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyweft_compiler::{Budget, Supervisor};
use pyweft_objects::memory::Reservation;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::while_detached;
use pyweft_system::memory::{can_map, check_room_for_thread};
use pyweft_system::threads::spawn_helper;

use crate::interpreter::supervision::HostCall;

/// The parser gets through this much source in a few milliseconds.
pub(super) const LARGEST_SMALL_SOURCE: usize = 128 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The compiler maps more when a tree needs it.
const HELPER_STACK_SIZE: usize = 1 << 20;

struct Watch<F> {
    reservation: Reservation,
    wants_to_stop: F,
}

impl<F: Fn() -> bool> Supervisor for Watch<F> {
    fn grant(&self, bytes: usize) -> bool {
        self.reservation.grow(bytes)
    }

    fn can_map(&self, bytes: usize) -> bool {
        can_map(bytes)
    }

    fn wants_to_stop(&self) -> bool {
        (self.wants_to_stop)()
    }
}

impl<F: Fn() -> bool> Watch<F> {
    fn new(wants_to_stop: F, t: &Thread) -> Watch<F> {
        Watch { reservation: Reservation::new(t), wants_to_stop }
    }

    /// Also says whether the work was stopped.
    fn run<T>(self, work: impl FnOnce(&Budget<'_>) -> T) -> (Counted<T>, bool) {
        let budget = Budget::new(&self);
        let (value, was_stopped) = (work(&budget), budget.was_stopped());
        (Counted { value, _reservation: self.reservation }, was_stopped)
    }
}

/// What the compiler made. The memory that it needed stays on the accounts until this is dropped or taken apart.
pub(super) struct Counted<T> {
    pub value: T,
    _reservation: Reservation,
}

impl<T> Counted<T> {
    pub fn into_value(self) -> T {
        self.value
    }
}

/// For work that is sure to be short.
pub(super) fn run_here<T>(work: impl FnOnce(&Budget<'_>) -> T + Send, t: &mut Thread) -> Counted<T> {
    let watch = Watch::new(|| false, t);
    t.detached(|| watch.run(work).0)
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

pub(super) fn run_aside<T: Send + 'static>(
    work: impl FnOnce(&Budget<'_>) -> T + Send + 'static,
    t: &mut Thread,
) -> PyResult<Counted<T>> {
    // The checker needs each run to take the same steps.
    if t.observer().is_some() {
        return Ok(run_here(work, t));
    }
    let is_abandoned = Arc::new(AtomicBool::new(false));
    let _stop = StopOnDrop(Arc::clone(&is_abandoned));
    let (watch, (sender, mut receiver)) = (Watch::new(move || is_abandoned.load(Relaxed), t), mpsc::sync_channel(0));
    check_room_for_thread(HELPER_STACK_SIZE).map_err(|_| memory_error())?;
    let builder = std::thread::Builder::new().name("pyweft-compiler".into()).stack_size(HELPER_STACK_SIZE);
    let supervisor = HostCall::of(t).and_then(|call| call.supervisor.clone());
    // The channel has no buffer, so a result that nobody takes is freed by the helper.
    let helper = spawn_helper(builder, move || {
        let _clocks = supervisor.as_ref().map(|supervisor| supervisor.start_clocks());
        _ = sender.send(watch.run(work).0);
    });
    helper.map_err(|error| exceptions::os_error(error, &[], t))?;
    loop {
        let receiver = &mut receiver;
        match while_detached(move || receiver.recv_timeout(POLL_INTERVAL)) {
            Ok(counted) => return Ok(counted),
            Err(RecvTimeoutError::Timeout) => t.poll()?,
            Err(RecvTimeoutError::Disconnected) => return Err(system_error("the compiler has panicked")),
        }
    }
}

/// Runs `work` on `source`. A small one is tried on this thread, and starts again on a helper if the thread is wanted.
pub(super) fn run_on<T: Send + 'static>(
    source: &str,
    work: impl Fn(&str, &Budget<'_>) -> T + Send + Sync + 'static,
    t: &mut Thread,
) -> PyResult<Counted<T>> {
    if source.len() <= LARGEST_SMALL_SOURCE {
        let (state, can_stop) = (Arc::clone(t.attachment.state()), t.observer().is_none());
        let watch = Watch::new(move || can_stop && state.is_wanted(), t);
        if let (counted, false) = t.detached(|| watch.run(|budget| work(source, budget))) {
            return Ok(counted);
        }
        t.poll()?;
    }
    let (reservation, mut copy) = (Reservation::new(t), String::new());
    if !reservation.grow(source.len()) || !memory::try_grow(0, || copy.try_reserve_exact(source.len())) {
        return Err(memory_error());
    }
    while copy.len() < source.len() {
        t.poll()?;
        copy.push_str(&source[copy.len()..source.ceil_char_boundary(copy.len() + LARGEST_SMALL_SOURCE)]);
    }
    let copy = Counted { value: copy, _reservation: reservation };
    run_aside(move |budget| work(&{ copy }.value, budget), t)
}
