//! One run, as its main thread sees it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use pyweft_checker::{Ending, Plan, Trace};
use pyweft_modules::import::Imports;
use pyweft_modules::{atexit, threads};
use pyweft_objects::exceptions::SystemExit;
use pyweft_objects::prelude::*;
use serde::{Deserialize, Serialize};

use crate::actor::{Actor, Company, aside};
use crate::stage::{Pause, Readiness, Stage};
use crate::story::Reason;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub plan: Plan,
    /// Whether to draw the run, which is slow.
    pub wants_story: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub trace: Trace,
    pub story: Option<String>,
    /// Whether the program used files, the network or processes after the request, other than to import.
    pub has_used_outside: bool,
}

impl Record {
    /// For a run that left no record of its own.
    pub fn empty(ending: Ending) -> Record {
        Record { trace: Trace::empty(ending), story: None, has_used_outside: false }
    }
}

/// Whoever wants the run made. Each method is called once.
pub trait Director: Send + Sync {
    /// Called at the last moment at which all runs are alike, when the main thread is still the only one.
    fn request(&self) -> Request;

    /// If this returns, the threads unwind without running any more Python code.
    fn conclude(&self, record: Record, t: &mut Thread);
}

pub struct Session(Rc<Actor>);

impl Session {
    /// Makes `t`, the only thread of an interpreter that has run nothing yet, the main thread of a run.
    pub fn open(director: Arc<dyn Director>, t: &mut Thread) -> Session {
        t.world().number_objects();
        // Both depend on the real time or on how much memory is in use, and so would not repeat.
        t.world().collector.threshold.store(0, Relaxed);
        t.interpreter().set_grace_period(Duration::MAX);
        let mut stage = Stage::new();
        let (number, cues) = stage.add_player(t.attachment.state().id());
        let actor = Actor::new(Arc::new(Company { stage: Mutex::new(stage), director }), number, cues);
        t.set_observer(Some(actor.clone()));
        Session(actor)
    }

    /// Takes what the program ended with, waits for its threads, and concludes. The interpreter can then only be dropped.
    pub fn close(self, result: PyResult<()>, t: &mut Thread) {
        let actor = self.0;
        match result {
            Err(raised) if raised.is::<SystemExit>() => match aside(t, |t| exit_code(&raised, t)) {
                (0, _) => {}
                (code, message) => actor.exit_with(code, message, t),
            },
            Err(raised) => actor.fail_with(&raised, t),
            Ok(()) => {}
        }
        threads::wait_for_threads(t);
        atexit::run(t);
        actor.begin(t);
        _ = actor.pause(Pause::until(Readiness::Exiting), Reason::Exits, t);
        actor.exit_with(0, String::new(), t);
        actor.outlast_others();
        t.set_observer(None);
        t.interpreter().set_grace_period(Duration::ZERO);
        // Its shutdown might wait for a lock that an unwound thread has left taken.
        _ = t.state::<Imports>().modules.remove(name!("threading").as_value(), t);
    }
}

/// The code, and the message that the process would print.
fn exit_code(exit: &Raised, t: &mut Thread) -> (i64, String) {
    match exit.as_value().get_attr(name!("code"), t).unwrap_or_else(|_| exit.as_value().clone()) {
        code if code.is_none() => (0, String::new()),
        code if code.is_int() => (code.as_i64().unwrap_or(-1) & 0xff, String::new()),
        message => (1, message.str(t).map(|text| text.to_string()).unwrap_or_default()),
    }
}
