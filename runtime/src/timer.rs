//! The timer thread, which runs alarms such as timeouts. It starts on demand, and exits after `IDLE_LIFETIME` idle.
//!
//! An alarm may run just after it is removed, so a late run must be harmless. Loom models have no timer thread, and
//! expire their timeouts themselves.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Ticket, os};

/// A callback to run at a deadline. It must be brief, since all alarms share one thread.
pub type Alarm = Box<dyn FnOnce() + Send>;

const IDLE_LIFETIME: Duration = Duration::from_secs(1);

pub(crate) struct Timer {
    schedule: Mutex<Schedule>,
    changed: Condvar,
}

struct Schedule {
    timeouts: BTreeMap<(Instant, Ticket), Alarm>,
    /// When the timer thread will next check the schedule, or `None` if it is not running.
    next_look: Option<Instant>,
    thread: Option<JoinHandle<()>>,
    is_closed: bool,
}

impl Timer {
    pub(crate) fn new() -> Arc<Self> {
        let schedule = Schedule { timeouts: BTreeMap::new(), next_look: None, thread: None, is_closed: cfg!(loom) };
        Arc::new(Self { schedule: Mutex::new(schedule), changed: Condvar::new() })
    }

    pub(crate) fn add(self: &Arc<Self>, deadline: Instant, ticket: Ticket, alarm: Alarm) -> io::Result<()> {
        let mut schedule = self.schedule.lock();
        match schedule.next_look {
            _ if schedule.is_closed => return Ok(()),
            Some(next_look) if next_look <= deadline => {}
            Some(_) => _ = self.changed.notify_one(),
            None => {
                let timer = Arc::clone(self);
                let builder = std::thread::Builder::new().name("pyweft-timer".into());
                schedule.thread = Some(os::spawn_helper(builder, move || timer.run())?);
                schedule.next_look = Some(Instant::now());
            }
        }
        schedule.timeouts.insert((deadline, ticket), alarm);
        Ok(())
    }

    pub(crate) fn remove(&self, deadline: Instant, ticket: Ticket) {
        self.schedule.lock().timeouts.remove(&(deadline, ticket));
    }

    pub(crate) fn close(&self) -> Option<JoinHandle<()>> {
        let mut schedule = self.schedule.lock();
        schedule.is_closed = true;
        schedule.timeouts.clear();
        self.changed.notify_one();
        schedule.thread.take()
    }

    fn run(&self) {
        let mut schedule = self.schedule.lock();
        while !schedule.is_closed {
            let now = Instant::now();
            if let Some(first) = schedule.timeouts.first_entry().filter(|first| first.key().0 <= now) {
                let alarm = first.remove();
                MutexGuard::unlocked(&mut schedule, alarm);
                continue;
            }
            let due = schedule.timeouts.first_key_value().map(|(&(deadline, _), _)| deadline);
            let next_look = due.unwrap_or(now + IDLE_LIFETIME);
            schedule.next_look = Some(next_look);
            let has_timed_out = self.changed.wait_until(&mut schedule, next_look).timed_out();
            if has_timed_out && due.is_none() && schedule.timeouts.is_empty() {
                break;
            }
        }
        schedule.next_look = None;
    }
}
