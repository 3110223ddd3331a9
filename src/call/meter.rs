//! Measures the processor time and the memory of calls, and enforces a limit on the time.
//!
//! The kernel counts each thread's processor time. A [`Clock`] adds up those counts over the stretches in which threads
//! work for a call, so the eval loop does nothing for it.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_runtime::{Ticket, clear_alarm, set_alarm};
use pyweft_system::{threads, time};
use smallvec::SmallVec;

use super::scope::{CallScope, Stop};

/// The shortest time between two checks of a processor limit.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// A long limit is checked no more often than this many times in its length, in case the call sleeps close to it.
const MOST_CHECKS: u32 = 64;

/// Measures the calls that it is [given to](crate::Call::meter), however they end. Clones refer to the same meter.
///
/// It covers the threads and the executor jobs that those calls start, and can be read while they run.
///
/// ```
/// let py = pyweft::Interpreter::new()?;
/// let meter = pyweft::Meter::new();
/// py.loader("rules.py", "data = bytes(5_000_000); 1 / 0").meter(&meter).run().unwrap_err();
/// assert!(meter.peak_memory() >= 5_000_000 && !meter.processor_time().is_zero());
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Meter {
    pub(super) clock: Arc<Clock>,
    pub(super) peak: Arc<AtomicUsize>,
}

impl Meter {
    /// A meter that reads zero.
    pub fn new() -> Meter {
        Meter::default()
    }

    /// The processor time of all the meter's calls, including their host functions. Time in a queue, asleep or waiting
    /// for a processor does not count, and neither do the futures that an executor polls for async host functions.
    pub fn processor_time(&self) -> Duration {
        self.clock.read().0
    }

    /// The most bytes by which the memory use of one of the meter's calls has grown, counted as for a
    /// [budget](crate::Call::memory_budget).
    pub fn peak_memory(&self) -> usize {
        self.peak.load(Relaxed)
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Meter");
        fields.field("processor_time", &self.processor_time()).field("peak_memory", &self.peak_memory()).finish()
    }
}

/// The processor time that the OS thread with this native id has used.
fn time_of(thread: u64) -> Duration {
    Duration::from_nanos(time::now(time::thread_clock(thread)).map_or(0, i64::unsigned_abs))
}

/// Adds up the processor time of the threads that it is running for.
#[derive(Default)]
pub(super) struct Clock(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    /// The time of the stretches that have ended.
    spent: Duration,
    /// A thread takes itself off this list before it ends, so a listed thread's time can be read.
    running: SmallVec<[Stretch; 1]>,
}

struct Stretch {
    thread: u64,
    began: Duration,
    /// How many nested calls on the thread use the clock. Their time counts once.
    depth: usize,
}

impl Clock {
    /// The time so far, and how many threads are adding to it.
    fn read(&self) -> (Duration, usize) {
        let tally = self.0.lock();
        let open = tally.running.iter().map(|stretch| time_of(stretch.thread).saturating_sub(stretch.began));
        (tally.spent + open.sum::<Duration>(), tally.running.len())
    }

    fn start(&self, thread: u64, now: Duration) {
        let running = &mut self.0.lock().running;
        match running.iter_mut().find(|stretch| stretch.thread == thread) {
            Some(stretch) => stretch.depth += 1,
            None => running.push(Stretch { thread, began: now, depth: 1 }),
        }
    }

    fn stop(&self, thread: u64) {
        let Tally { spent, running } = &mut *self.0.lock();
        let Some(place) = running.iter().position(|stretch| stretch.thread == thread) else { return };
        running[place].depth -= 1;
        if running[place].depth == 0 {
            // The time is read under the lock, so that no reader sees the total go down.
            *spent += time_of(thread).saturating_sub(running.swap_remove(place).began);
        }
    }
}

/// Keeps some clocks running for the OS thread that made it, until it is dropped.
pub(super) struct Running {
    clocks: SmallVec<[Arc<Clock>; 2]>,
    thread: u64,
}

impl Running {
    /// Returns `None` if there are no clocks.
    pub fn start<'a>(clocks: impl Iterator<Item = &'a Arc<Clock>>) -> Option<Running> {
        let clocks: SmallVec<[_; 2]> = clocks.cloned().collect();
        let thread = (!clocks.is_empty()).then(threads::native_id)?;
        let now = time_of(thread);
        clocks.iter().for_each(|clock| clock.start(thread, now));
        Some(Running { clocks, thread })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.clocks.iter().for_each(|clock| clock.stop(self.thread));
    }
}

/// Stops a scope that has used too much processor time.
///
/// A thread uses processor time no faster than real time passes. So an alarm is set for the earliest moment at which the
/// running threads could reach the limit. It reads the clock, and is set again if they have not.
pub(super) struct ProcessorLimit {
    pub clock: Arc<Clock>,
    length: Duration,
    scope: Weak<CallScope>,
    alarm: Mutex<Option<(Instant, Ticket)>>,
}

impl ProcessorLimit {
    pub fn new(length: Duration, scope: Weak<CallScope>) -> ProcessorLimit {
        ProcessorLimit { clock: Arc::default(), length, scope, alarm: Mutex::new(None) }
    }

    /// Makes sure that an alarm comes in time. Call it after a thread has started the clock.
    pub fn watch(&self) {
        let (spent, threads) = {
            let tally = self.clock.0.lock();
            (tally.spent, tally.running.len())
        };
        // What other running threads have spent is not known without a system call for each, so leave that to an alarm.
        self.plan(if threads > 1 { Duration::ZERO } else { self.length.saturating_sub(spent) });
    }

    fn check(&self) {
        self.alarm.lock().take();
        match self.clock.read() {
            (spent, _) if spent >= self.length => self.stop(),
            // The next thread to start the clock sets an alarm.
            (_, 0) => {}
            (spent, threads) => self.plan((self.length - spent) / u32::try_from(threads).unwrap_or(u32::MAX)),
        }
    }

    /// Has the limit checked after `pause`, unless a check comes sooner.
    fn plan(&self, pause: Duration) {
        let Some(due) = Instant::now().checked_add(pause.max(SHORTEST_PAUSE).max(self.length / MOST_CHECKS)) else {
            return;
        };
        let mut alarm = self.alarm.lock();
        if alarm.is_some_and(|(planned, _)| planned <= due) {
            return;
        }
        alarm.take().inspect(|(planned, ticket)| clear_alarm(*planned, *ticket));
        let scope = self.scope.clone();
        let check = move || _ = scope.upgrade().map(|scope| scope.processor_limit.as_ref().map(ProcessorLimit::check));
        *alarm = set_alarm(due, Box::new(check)).ok().map(|ticket| (due, ticket));
        if alarm.is_none() {
            // With no timer thread the limit cannot be kept, and the call must not run without it.
            drop(alarm);
            self.stop();
        }
    }

    fn stop(&self) {
        self.scope.upgrade().inspect(|scope| scope.stop(Stop::ProcessorTime));
    }
}

impl Drop for ProcessorLimit {
    fn drop(&mut self) {
        self.alarm.get_mut().inspect(|(planned, ticket)| clear_alarm(*planned, *ticket));
    }
}
