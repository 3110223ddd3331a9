//! One run, as its main thread sees it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use pyweft_checker::{Ending, Format, Plan, Terms, Trace};
use pyweft_modules::interpreter::import::Imports;
use pyweft_modules::{interpreter::atexit, interpreter::threads};
use pyweft_objects::exceptions::SystemExit;
use pyweft_objects::prelude::*;
use pyweft_runtime::Requests;
use serde::{Deserialize, Serialize};

use crate::actor::{Actor, Company, aside};
use crate::code::prepare_synchronizing_code;
use crate::stage::{Pause, Readiness, Stage};

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub plan: Plan,
    /// Whether to draw the run, which is slow.
    pub wants_story: bool,
    /// Whether the test runner is to describe the test's outcome, which is slow too.
    pub wants_report: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub trace: Trace,
    pub story: Option<String>,
    /// The test runner's, if the run is of a test and got as far as that.
    pub report: Option<String>,
    /// Whether the program used files, the network or processes after the request, other than to import.
    pub has_used_outside: bool,
}

impl Record {
    /// For a run that left no record of its own.
    pub fn empty(ending: Ending) -> Record {
        Record { trace: Trace::empty(ending), story: None, report: None, has_used_outside: false }
    }
}

/// Whoever wants the run made. Each method is called once.
pub trait Director: Send + Sync {
    /// Called at the last moment at which all runs are alike, when the main thread is still the only one.
    /// `is_last` says that the run ends here with no choice made, so that no other is needed.
    fn request(&self, is_last: bool) -> Request;

    /// If this returns, the threads unwind without running any more Python code.
    fn conclude(&self, record: Record, t: &mut Thread);
}

pub struct Session(Rc<Actor>);

impl Session {
    /// Makes `t`, the only thread of an interpreter that has run nothing yet, the main thread of a run.
    pub fn open(director: Arc<dyn Director>, format: Format, t: &mut Thread) -> Session {
        t.world().number_objects();
        // Both depend on the real time or on how much memory is in use, and so would not repeat.
        t.world().collector.threshold.store(0, Relaxed);
        t.interpreter().set_grace_period(Duration::MAX);
        let mut stage = Stage::new();
        let (number, cues) = stage.add_player(t.attachment.state().id());
        let plan = Mutex::new((Terms { format, ..Terms::default() }, None));
        let company = Company { stage: Mutex::new(stage), director, format, plan, is_late: false.into() };
        let actor = Actor::new(Arc::new(company), number, cues);
        t.set_observer(Some(actor.clone()));
        Session(actor)
    }

    /// Comes after the interpreter has started, and before the program does.
    pub fn prepare(&self, t: &mut Thread) -> PyResult<()> {
        if self.0.company.format == Format::V1 { Ok(()) } else { crate::module::install(t) }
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
        actor.exit(t);
        actor.outlast_others();
        t.set_observer(None);
        t.interpreter().set_grace_period(Duration::ZERO);
        // Its shutdown might wait for a lock that an unwound thread has left taken.
        _ = t.state::<Imports>().modules.remove(name!("threading").as_value(), t);
    }
}

/// Has the run that this thread is in end after so long, and say where each thread is.
pub fn stop_after(patience: Duration, t: &Thread) {
    let Some(actor) = Actor::of(t) else { return };
    let (company, interpreter) = (Arc::downgrade(&actor.company), Arc::downgrade(t.interpreter()));
    // Without this thread, the report only lacks that part.
    _ = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(patience);
        if let Some((company, interpreter)) = company.upgrade().zip(interpreter.upgrade()) {
            company.is_late.store(true, Relaxed);
            interpreter.threads().iter().for_each(|thread| thread.request(Requests::FINALIZE | Requests::SIGNAL));
        }
    });
}

/// A suite's tests have been collected. Makes this the state in which the run of each one begins.
///
/// Fails with the name of a thread that is still running, since no snapshot could have it.
pub fn end_collection(t: &mut Thread) -> Result<(), String> {
    let Some(actor) = Actor::of(t) else { return Ok(()) };
    let is_running =
        |stage: &Stage| stage.players[1..].iter().find(|it| it.pause.readiness != Readiness::Ended).map(|it| it.id);
    if is_running(&actor.stage()).is_some() {
        _ = actor.pause(Pause::until(Readiness::Exiting), crate::story::Reason::Exits, t);
    }
    let mut stage = actor.stage();
    if let Some(id) = is_running(&stage) {
        return Err(t.interpreter().thread(id).map(|thread| thread.data().name.lock().clone()).unwrap_or_default());
    }
    let mut fresh = Stage::new();
    (fresh.clock, fresh.suite.is_test, fresh.story) = (stage.clock, true, std::mem::take(&mut stage.story));
    let (number, cues) = fresh.add_player(t.attachment.state().id());
    *stage = fresh;
    drop(stage);
    t.set_observer(None);
    prepare_synchronizing_code(t);
    t.publish_interpreter();
    t.set_observer(Some(Actor::new(Arc::clone(&actor.company), number, cues)));
    Ok(())
}

/// The code, and the message that the process would print.
fn exit_code(exit: &Raised, t: &mut Thread) -> (i64, String) {
    match exit.as_value().get_attr(name!("code"), t).unwrap_or_else(|_| exit.as_value().clone()) {
        code if code.is_none() => (0, String::new()),
        code if code.is_int() => (code.as_i64().unwrap_or(-1) & 0xff, String::new()),
        message => (1, message.str(t).map(|text| text.to_string()).unwrap_or_default()),
    }
}
