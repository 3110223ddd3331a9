//! Runs *stray* finalisers: those of objects that one call made, and another call freed. They run on a separate thread,
//! so that they do not use up the other call's limits.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use crossbeam::queue::SegQueue;
use pyweft_objects::Thread;
use pyweft_objects::thread::{Owner, Stray};

use super::output::WeakCapture;
use super::running::run_as_job;
use super::scope::CallScope;
use super::{Capture, Pool};
use crate::Error;
use crate::interpreter::Core;

/// The time limit of each finaliser, so that one which never ends cannot block the others.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// What an object remembers of the call that made it.
pub(super) struct CallRecord {
    scope: Weak<CallScope>,
    captures: [Option<WeakCapture>; 2],
}

impl CallRecord {
    pub fn new(scope: Weak<CallScope>, captures: &[Option<Capture>; 2]) -> Arc<CallRecord> {
        let captures = captures.each_ref().map(|capture| capture.as_ref().map(Capture::downgrade));
        Arc::new(CallRecord { scope, captures })
    }

    pub fn captures(&self) -> [Option<Capture>; 2] {
        self.captures.each_ref().map(|capture| capture.as_ref().map(WeakCapture::upgrade))
    }
}

impl Owner for CallRecord {
    fn pruned(self: Arc<Self>) -> Option<Arc<dyn Owner>> {
        /// Stands for every ended call whose captures the host has dropped. Their output goes nowhere.
        static MUTED: LazyLock<Arc<CallRecord>> =
            LazyLock::new(|| CallRecord::new(Weak::new(), &[1 << 20; 2].map(|limit| Some(Capture::new(limit)))));
        if self.scope.strong_count() > 0 || self.captures.iter().flatten().any(WeakCapture::is_held) {
            return Some(self);
        }
        self.captures.iter().any(Option::is_some).then(|| Arc::clone(&MUTED) as _)
    }
}

pub(crate) struct Strays {
    waiting: SegQueue<Stray>,
    /// The pool has one thread, so that finalisers keep their order.
    pool: Pool,
}

impl Strays {
    pub fn new() -> Strays {
        Strays { waiting: SegQueue::new(), pool: Pool::new("pyweft-finalise", 1, 1) }
    }

    /// Has the interpreter of `t` send its strays to `core`.
    pub fn collect_for(core: &Arc<Core>, t: &Thread) {
        let core = Arc::downgrade(core);
        t.send_strays_to(Box::new(move |stray| {
            let Some(core) = core.upgrade().filter(|core| !core.state.is_shut_down()) else { return false };
            core.strays.waiting.push(stray);
            let own = Arc::clone(&core);
            // Failure is harmless: either a task is already queued, or the next stray or the shutdown runs this one.
            _ = core.strays.pool.submit(Box::new(move |_permit| run_waiting(&own)), core.stack_size.load(Relaxed));
            true
        }));
    }

    pub fn close(&self) {
        self.pool.close();
    }

    /// Runs the finalisers that were still queued when the shutdown began.
    pub fn finish(&self, t: &mut Thread) {
        t.detached(|| self.pool.join());
        std::iter::from_fn(|| self.waiting.pop()).for_each(|stray| stray.run(t));
    }
}

fn run_waiting(core: &Core) {
    let run_next = |t: &mut Thread| {
        let Some(mut stray) = core.strays.waiting.pop() else { return Ok(false) };
        let owner = stray.owner.take().and_then(|owner| (owner as Arc<dyn Any + Send + Sync>).downcast().ok());
        let scope = CallScope::for_cleanup(owner, TIME_LIMIT, t).ok();
        _ = run_as_job(scope.as_ref(), t, |t| {
            stray.run(t);
            Ok(())
        });
        Ok::<_, Error>(true)
    };
    while let Ok(true) = core.with_idle_thread(run_next) {}
}
