//! The process's one timer thread, which runs alarms such as timeouts. It starts on demand, and exits once it has had
//! no alarm for `IDLE_LIFETIME`.
//!
//! An alarm may run just after it is cleared, so a late run must be harmless. Loom models have no timer thread, and
//! expire their timeouts themselves.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Ticket, os};

/// A callback to run at a deadline. It must be brief, since the alarms of all interpreters share one thread.
pub type Alarm = Box<dyn FnOnce() + Send>;

const IDLE_LIFETIME: Duration = Duration::from_secs(1);

struct Schedule {
    alarms: BTreeMap<(Instant, Ticket), Alarm>,
    /// When the timer thread will next check the schedule, or `None` if it is not running.
    next_look: Option<Instant>,
    /// Whether an alarm has been set since the last check. Most are cleared long before the next one.
    was_used: bool,
}

static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule { alarms: BTreeMap::new(), next_look: None, was_used: false });
static CHANGED: Condvar = Condvar::new();

/// Has the timer thread run `alarm` at `deadline`. Fails if the timer thread cannot be started.
pub fn set_alarm(deadline: Instant, alarm: Alarm) -> io::Result<Ticket> {
    let ticket = Ticket::new();
    add(deadline, ticket, alarm).map(|()| ticket)
}

pub(crate) fn add(deadline: Instant, ticket: Ticket, alarm: Alarm) -> io::Result<()> {
    if cfg!(loom) {
        return Ok(());
    }
    let mut schedule = SCHEDULE.lock();
    match schedule.next_look {
        Some(next_look) if next_look <= deadline => {}
        Some(_) => _ = CHANGED.notify_one(),
        None => {
            os::spawn_helper(std::thread::Builder::new().name("pyweft-timer".into()), run)?;
            schedule.next_look = Some(Instant::now());
        }
    }
    schedule.was_used = true;
    schedule.alarms.insert((deadline, ticket), alarm);
    Ok(())
}

/// Cancels an alarm. The alarm may already be running.
pub fn clear_alarm(deadline: Instant, ticket: Ticket) {
    let alarm = SCHEDULE.lock().alarms.remove(&(deadline, ticket));
    drop(alarm);
}

fn run() {
    let (mut schedule, mut last_used) = (SCHEDULE.lock(), Instant::now());
    loop {
        let now = Instant::now();
        if std::mem::take(&mut schedule.was_used) || !schedule.alarms.is_empty() {
            last_used = now;
        }
        if let Some(first) = schedule.alarms.first_entry().filter(|first| first.key().0 <= now) {
            let alarm = first.remove();
            // An alarm may call a host's waker, whose panic must not end every other timeout.
            MutexGuard::unlocked(&mut schedule, || _ = catch_unwind(AssertUnwindSafe(alarm)));
            continue;
        }
        let retirement = last_used + IDLE_LIFETIME;
        if now >= retirement {
            break;
        }
        // Look early at a distant alarm, since clearing it does not wake this thread.
        let next_look = schedule.alarms.first_key_value().map_or(retirement, |(first, _)| first.0.min(retirement));
        schedule.next_look = Some(next_look);
        CHANGED.wait_until(&mut schedule, next_look);
    }
    schedule.next_look = None;
}
