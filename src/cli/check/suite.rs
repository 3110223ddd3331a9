//! `pyweft check -m pytest` and `-m unittest`: a search for each test.
//!
//! The test runner runs in this process. Once it has collected the tests, it takes a snapshot, and then asks for the
//! search of one test after another. The workers of those searches are copies of the snapshot.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_checker::{Format, Options, Shard, Terms};
use pyweft_checker_python::{Findings, Verdict, end_collection, run_suite};
use pyweft_modules::{interpreter::import, interpreter::lifecycle};
use pyweft_objects::prelude::*;
use pyweft_system::forks::{self, Side, Snapshot};
use pyweft_system::process::exit_now;
use pyweft_system::signal::{self, Disposition, SIGINT};
use serde_json::json;

use super::arguments::Arguments;
use super::report::{Report, object_of, text_of};
use super::worker::{Forker, in_session};
use super::workers::{Program, Source, unpack};
use crate::cli::{MISUSED, program};

const TIME_FOR_TEST: Duration = Duration::from_secs(10);
/// How long the threads that have ended during collection may take to leave the process.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

struct Test {
    id: String,
    findings: Findings,
    is_skipped: bool,
}

struct Suite {
    arguments: Arguments,
    forker: Arc<Forker>,
    /// With `--json`, the runner prints to standard error, and this is the standard output that there was.
    json_output: Option<File>,
    snapshot: OnceLock<Snapshot>,
    tests: Mutex<Vec<Test>>,
}

static SUITE: OnceLock<Suite> = OnceLock::new();

fn suite() -> &'static Suite {
    SUITE.get().expect("the suite is set before its runner starts")
}

/// `None` if the arguments name no suite. A schedule that names no test is one of the whole program.
pub fn runner_of(arguments: &Arguments) -> Option<&'static str> {
    let [option, module, ..] = &arguments.program[..] else { return None };
    let is_suite = option == "-m" && arguments.replay.as_ref().is_none_or(|schedule| schedule.terms.test.is_some());
    ["pytest", "unittest"].into_iter().find(|runner| is_suite && module == runner)
}

impl Suite {
    fn print(&self, report: Report) -> u8 {
        match &self.json_output {
            Some(output) => report.print(output),
            None => report.print(std::io::stdout()),
        }
    }

    fn refuse(&self, reason: &str, t: &mut Thread) -> ! {
        lifecycle::flush_quietly(t);
        exit_now(self.print(Report::refusal(reason, &self.arguments)).into())
    }

    /// The verdict on the whole suite. `code` is the runner's exit code.
    fn summarize(&self, tests: &[Test], code: i64) -> Findings {
        let with = |verdict| tests.iter().filter(move |test| test.findings.verdict == verdict);
        let (schedules, all) = (tests.iter().map(|test| test.findings.schedules).sum(), tests.len());
        let all = if all == 1 { "1 test".to_owned() } else { format!("{all} tests") };
        if let Some(Test { findings, .. }) = with(Verdict::Failed).next() {
            let reason = format!("{} of {all} failed", with(Verdict::Failed).count());
            return Findings { schedules, reason, ..findings.clone() };
        }
        let (verdict, reason) = match (with(Verdict::Incomplete).count(), with(Verdict::Bounded).count()) {
            _ if code != 0 => (Verdict::Failed, format!("the test runner ended with exit code {code}")),
            (0, 0) => (Verdict::Exhausted, format!("no failure in any schedule of {all}")),
            (0, cut) => (Verdict::Bounded, format!("no failure in {all}, with {cut} searched only up to the bound")),
            (cut, _) => {
                (Verdict::Incomplete, format!("no failure so far, but the search of {cut} of {all} did not end"))
            }
        };
        Findings::new(verdict, schedules, reason)
    }

    fn report(&self, code: i64) -> Report {
        let (tests, arguments) = (self.tests.lock(), &self.arguments);
        if tests.is_empty() && arguments.replay.is_some() {
            return Report::refusal(
                "the schedule does not fit this suite: it is of a test that was not collected",
                arguments,
            );
        }
        let summary = self.summarize(&tests, code);
        let mut object = object_of(&summary, arguments);
        let object_of_test = |test: &Test| {
            let mut object = object_of(&test.findings, arguments);
            object["id"] = json!(test.id);
            if test.is_skipped {
                (object["verdict"], object["reason"]) = (json!("skipped"), json!("the runner skipped it"));
            }
            object
        };
        object["tests"] = tests.iter().map(object_of_test).collect();
        // The runner has shown the failures.
        let unfinished = tests.iter().filter(|test| test.findings.verdict == Verdict::Incomplete);
        let text: String = unfinished.map(|test| format!("\n{}:\n{}\n", test.id, test.findings.text())).collect();
        Report::of(summary.verdict, object, format!("{text}\n{}", summary.summary()), arguments)
    }
}

struct Functions;

#[functions("_checker")]
impl Functions {
    /// The places of the tests to search, given the digests of all their names.
    fn select(digests: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
        let digests = digests.to_vec(t)?.iter().map(|digest| digest.convert(t)).collect::<PyResult<Vec<u32>>>()?;
        let (Arguments { options, replay, .. }, mut places) = (&suite().arguments, Vec::from_iter(0..digests.len()));
        if let Some(schedule) = replay {
            places.retain(|place| schedule.terms.test == Some(digests[*place]));
        } else {
            // Every machine deals them out alike, even if a plugin has shuffled them.
            places.sort_by_key(|place| digests[*place]);
            places =
                places.into_iter().skip(options.shard.index as usize).step_by(options.shard.count as usize).collect();
            places.sort_unstable();
        }
        Ok(places.into_iter().map(Value::from).collect())
    }

    /// Give `None`, and return again in each copy, with the place of the test that it is to run.
    fn take_snapshot(t: &mut Thread) -> Option<usize> {
        if let Err(name) = end_collection(t) {
            let advice = "A snapshot cannot hold a thread, so start it in a fixture";
            suite().refuse(
                &format!("the thread {name:?} is still running after the tests have been imported. {advice}"),
                t,
            );
        }
        lifecycle::flush_streams(t);
        let began = Instant::now();
        while forks::thread_count() > Some(1) && began.elapsed() < TIME_TO_LEAVE {
            std::thread::yield_now();
        }
        match Snapshot::take() {
            Ok(Side::Original(snapshot)) => {
                suite().snapshot.get_or_init(|| snapshot);
                t.set_observer(None);
                // A search does not poll, so Ctrl-C must end the process by itself.
                if let Ok(Disposition::Catch) = signal::disposition(SIGINT) {
                    _ = signal::set_disposition(SIGINT, Disposition::Default);
                }
                None
            }
            Ok(Side::Copy(number, stream)) => {
                let (test, start) = unpack(number);
                suite().forker.connect(stream, start, t);
                Some(test)
            }
            Err(error) => suite().refuse(&format!("cannot take a snapshot of the collected tests: {error}"), t),
        }
    }

    /// Search the test at this place, and give the findings as JSON.
    fn search(place: usize, id: &Value, digest: u32, t: &mut Thread) -> PyResult<String> {
        let (Suite { arguments, snapshot, tests, .. }, id) = (suite(), id.str(t)?.to_string());
        let snapshot = snapshot.get().ok_or_else(|| runtime_error("no snapshot has been taken"))?;
        let program = Program::new(Source::Test(snapshot, place), arguments.time_limit.unwrap_or(TIME_FOR_TEST));
        let options = Options {
            terms: Terms { test: Some(digest), ..arguments.options.terms.clone() },
            deadline: program.deadline(),
            gives_up_early: arguments.time_limit.is_none(),
            shard: Shard::WHOLE,
            ..arguments.options.clone()
        };
        let findings = match arguments.replay.clone().map(|schedule| pyweft_checker_python::replay(schedule, &program))
        {
            Some(replayed) => replayed.unwrap_or_else(|reason| suite().refuse(&reason, t)),
            None => pyweft_checker_python::search(&options, &program, |_| ()),
        };
        let report =
            if findings.verdict == Verdict::Failed { findings.report.as_deref() } else { program.first_report() };
        let mut object = object_of(&findings, arguments);
        (object["summary"], object["text"]) = (json!(findings.summary()), json!(text_of(&findings, arguments)));
        object["runner"] = json!(report);
        tests.lock().push(Test { id, findings, is_skipped: false });
        Ok(object.to_string())
    }

    /// Add the runner's traceback to the JSON report of the test that was searched last.
    fn note_traceback(text: &Value, t: &mut Thread) -> PyResult<()> {
        let (text, mut tests) = (text.str(t)?.to_string(), suite().tests.lock());
        if let Some(story) = tests.last_mut().map(|test| test.findings.story.get_or_insert_default()) {
            *story = format!("{story}\n{text}").trim_start().to_owned();
        }
        Ok(())
    }

    /// The runner has skipped the test that was searched last.
    fn note_skipped() {
        suite().tests.lock().last_mut().into_iter().for_each(|test| test.is_skipped = true);
    }
}

/// Gives the exit code.
pub fn main(runner: &str, arguments: Arguments) -> u8 {
    let json_output = match arguments.is_json.then(forks::divert_output).transpose() {
        Ok(output) => output,
        Err(error) => return Report::refusal(&format!("cannot use standard output: {error}"), &arguments).1,
    };
    let (forker, snapshot, tests) = Default::default();
    let suite = SUITE.get_or_init(|| Suite { arguments, forker, json_output, snapshot, tests });
    let code = in_session(suite.arguments.program.clone(), &suite.forker, Format::V2, |_, program, main, t| {
        let (code, _) = t.run_job(|t| {
            main?;
            program::set_search_path(program, t)?;
            let module = import::import_module("_checker", t)?;
            module.convert::<&Ref<Module>>(t)?.add_functions(Functions::functions(), t)?;
            run_suite(runner, t)
        });
        let code = code.unwrap_or_else(|raised| {
            let report = exceptions::display::format_exception(raised.exception(), t);
            suite.refuse(&format!("{runner} could not be run\n{}", report.trim_end()), t)
        });
        // Threads that a failed collection has left are still the checker's, and would never end without it.
        let is_alone = end_collection(t).is_ok();
        t.set_observer(None);
        _ = if is_alone { lifecycle::finish(t) } else { lifecycle::flush_streams(t) };
        suite.print(suite.report(code))
    });
    code.unwrap_or(MISUSED)
}
