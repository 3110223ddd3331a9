//! Runs each schedule in a new interpreter of this process.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pyweft_checker::{Ending, Plan, Runner, Trace};
use pyweft_checker_python::{Director, Record, Request, Session, Subject};
use pyweft_modules::interpreter::threads::{DEFAULT_STACK_SIZE, os_thread};
use pyweft_modules::{interpreter::import, interpreter::sys};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::BoundThread;

use crate::source::run_source;
use crate::{Builder, Error, Interpreter};

const PATIENCE_AT_END: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Script {
    builder: Builder,
    name: Arc<str>,
    source: Arc<str>,
    time_limit: Duration,
    began: Instant,
}

/// The bytes under both standard streams.
#[derive(Default, Trace)]
struct Printed(Slot);

fn capture_output(t: &mut Thread) -> PyResult<()> {
    let bytes = t.import_from("_io", "BytesIO")?.call0(t)?;
    let args = [bytes.clone(), "utf-8".into(), "backslashreplace".into(), "\n".into(), false.into(), true.into()];
    let stream = pyweft_modules::TextIOWrapper::class().as_value().call(&args, t)?;
    t.state::<Printed>().0.set(bytes, t);
    let names = [name!("stdout"), name!("__stdout__"), name!("stderr"), name!("__stderr__")];
    names.into_iter().try_for_each(|name| sys::set(name, &stream, t))
}

fn output(t: &mut Thread) -> PyResult<String> {
    let bytes = t.state::<Printed>().0.get_or_none().call_method(name!("getvalue"), &[], t)?;
    Ok(String::from_utf8_lossy(bytes.convert::<&Bytes>(t)?.as_bytes()).into_owned())
}

struct Errand {
    plan: Plan,
    wants_story: bool,
    stop_after: Option<Duration>,
    results: Sender<(Record, String)>,
}

impl Director for Errand {
    fn request(&self, _: bool) -> Request {
        Request { plan: self.plan.clone(), wants_story: self.wants_story, wants_report: false }
    }

    fn conclude(&self, record: Record, t: &mut Thread) {
        let output = if self.wants_story { output(t).unwrap_or_default() } else { String::new() };
        _ = self.results.send((record, output));
    }
}

impl Script {
    pub fn new(builder: Builder, name: &str, source: &str, time_limit: Duration) -> Script {
        Script { builder, name: name.into(), source: source.into(), time_limit, began: Instant::now() }
    }

    fn perform(&self, interpreter: &Interpreter, errand: Arc<Errand>, t: &mut Thread) -> Result<(), Error> {
        let session = Session::open(errand.clone(), errand.plan.terms().format, t);
        self.builder.start(interpreter, t)?;
        errand.stop_after.inspect(|patience| pyweft_checker_python::stop_after(*patience, t));
        let (result, _) = t.run_job(|t| {
            session.prepare(t)?;
            capture_output(t)?;
            run_source(&self.name, &self.source, &import::register_empty("__main__", t)?.dict, t)
        });
        session.close(result, t);
        Ok(())
    }

    fn try_run(
        &self,
        plan: &Plan,
        wants_story: bool,
        stop_after: Option<Duration>,
        patience: Duration,
    ) -> Result<(Record, String), Error> {
        let (interpreter, (results, result)) = (self.builder.create(), mpsc::channel());
        let errand = Arc::new(Errand { plan: plan.clone(), wants_story, stop_after, results });
        let (script, own, registration) = (self.clone(), interpreter.clone(), interpreter.register()?);
        let main = os_thread(DEFAULT_STACK_SIZE)
            .spawn(move || BoundThread::new(registration).enter(|t| script.perform(&own, errand, t)));
        let main = main.map_err(Error::Spawn)?;
        let outcome = result.recv_timeout(patience);
        if let Err(RecvTimeoutError::Timeout) = outcome {
            interpreter.set_grace_period(Duration::ZERO);
            // A thread that is stuck in host code is left to end when it can.
            _ = interpreter.shutdown(PATIENCE_AT_END);
            return Ok((Record::empty(Ending::OutOfTime), String::new()));
        }
        main.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        outcome.map_err(|_| Error::ShutDown)
    }

    fn run_within(
        &self,
        plan: &Plan,
        wants_story: bool,
        stop_after: Option<Duration>,
        patience: Duration,
    ) -> (Record, String) {
        let abandoned =
            |error| (Record::empty(Ending::Abandoned(format!("a run could not be made: {error}"))), String::new());
        self.try_run(plan, wants_story, stop_after, patience).unwrap_or_else(abandoned)
    }
}

impl Runner for &Script {
    fn run(&mut self, plan: &Plan) -> Trace {
        self.run_within(plan, false, None, self.time_limit.saturating_sub(self.began.elapsed())).0.trace
    }
}

impl Subject for Script {
    fn runner(&self) -> impl Runner {
        self
    }

    fn narrate(&self, plan: &Plan, stop_after: Option<Duration>) -> (Record, String) {
        self.run_within(plan, true, stop_after, stop_after.map_or(self.time_limit, |time| time + PATIENCE_AT_END))
    }
}
