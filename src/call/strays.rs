//! Runs *stray* finalisers: those of objects that one call made, and another call freed. They run on a separate thread,
//! so that they do not use up the other call's limits.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pyweft_objects::Thread;
use pyweft_objects::thread::{Owner, Stray};

use super::Capture;
use super::output::{Sink, WeakSink};
use super::running::run_as_job;
use super::scope::CallScope;
use crate::Error;
use crate::interpreter::Core;

/// The time limit of each finaliser, so that one which never ends cannot block the others.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// What an object remembers of the call that made it.
pub(super) struct CallRecord {
    scope: Weak<CallScope>,
    sinks: [Option<WeakSink>; 2],
}

impl CallRecord {
    pub fn new(scope: Weak<CallScope>, sinks: &[Option<Sink>; 2]) -> Arc<CallRecord> {
        Arc::new(CallRecord { scope, sinks: sinks.each_ref().map(|sink| sink.as_ref().map(Sink::downgrade)) })
    }

    pub fn sinks(&self) -> [Option<Sink>; 2] {
        self.sinks.each_ref().map(|sink| sink.as_ref().map(WeakSink::upgrade))
    }
}

impl Owner for CallRecord {
    fn pruned(self: Arc<Self>) -> Option<Arc<dyn Owner>> {
        /// Stands for every ended call whose sinks the host has dropped. Their output goes nowhere.
        static MUTED: LazyLock<Arc<CallRecord>> = LazyLock::new(|| {
            CallRecord::new(Weak::new(), &[1 << 20; 2].map(|limit| Some(Sink::Capture(Capture::new(limit)))))
        });
        if self.scope.strong_count() > 0 || self.sinks.iter().flatten().any(WeakSink::is_held) {
            return Some(self);
        }
        self.sinks.iter().any(Option::is_some).then(|| Arc::clone(&MUTED) as _)
    }
}

#[derive(Default)]
pub(crate) struct Strays(Mutex<Backlog>);

#[derive(Default)]
struct Backlog {
    waiting: VecDeque<Stray>,
    /// An interpreter has one task at a time, so that its finalisers keep their order.
    has_task: bool,
}

impl Strays {
    /// Has the interpreter of `t` send its strays to `core`.
    pub fn collect_for(core: &Arc<Core>, t: &Thread) {
        let core = Arc::downgrade(core);
        t.send_strays_to(Box::new(move |stray| {
            let Some(core) = core.upgrade().filter(|core| !core.state.is_shut_down()) else { return false };
            let (mut backlog, own) = (core.strays.0.lock(), Arc::clone(&core));
            backlog.waiting.push_back(stray);
            // If no thread can start, the next stray or the shutdown runs this one.
            backlog.has_task = backlog.has_task || core.tenant.clean_up(move || run_waiting(&own)).is_ok();
            true
        }));
    }

    /// Takes the next stray. If there is none, the task that asked must end.
    fn next(&self) -> Option<Stray> {
        let mut backlog = self.0.lock();
        backlog.has_task = !backlog.waiting.is_empty();
        backlog.waiting.pop_front()
    }

    /// Runs the finalisers that were still queued when the shutdown began.
    pub fn finish(&self, t: &mut Thread) {
        std::iter::from_fn(|| self.next()).for_each(|stray| stray.run(t));
    }
}

fn run_waiting(core: &Core) {
    let run_next = |t: &mut Thread| {
        let Some(mut stray) = core.strays.next() else { return Ok(false) };
        let owner = stray.owner.take().and_then(|owner| (owner as Arc<dyn Any + Send + Sync>).downcast().ok());
        let scope = CallScope::for_stray(owner, TIME_LIMIT).ok();
        _ = run_as_job(core, scope.as_ref(), t, |t| {
            stray.run(t);
            Ok(())
        });
        Ok::<_, Error>(true)
    };
    loop {
        match core.with_idle_thread(run_next) {
            Ok(true) => {}
            Ok(false) => break,
            Err(_) => break core.strays.0.lock().has_task = false,
        }
    }
}
