//! The search's side of the workers.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyweft_checker::{Ending, Format, Plan, Runner, Trace};
use pyweft_checker_python::{Record, Request, Subject};
use pyweft_modules::support::paths::PROGRAM;
use pyweft_system::files::anonymous_file;
use pyweft_system::forks::{self, Channel, Snapshot, SnapshotCopy};

use super::channel::{self, Order};
use super::worker::{Start, option_for};

/// How much of the end of the program's output is read.
const MOST_OUTPUT: u64 = 64 << 10;
/// The time that a run which has been stopped gets to say where it was.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);
/// A checkpoint costs about as much as a few forks, so a short search does without.
const FORKS_FIRST: u32 = 12;
/// A run that takes longer gains little from rewinding, and would keep much memory, since that is freed only at its end.
const QUICK_RUN: Duration = Duration::from_millis(100);
/// A run that will be rewound is stopped after this long, and repeated in a fork. That bounds the memory that it keeps.
const LONGEST_REWOUND_RUN: Duration = Duration::from_secs(1);

/// Where workers come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// What would follow `pyweft` to run the program unchecked.
    Command(&'a [OsString]),
    /// A suite that has been collected, and the place of a test in it.
    Test(&'a Snapshot, usize),
}

/// What a copy of the snapshot is told.
pub fn pack(test: usize, start: Start) -> u64 {
    2 * test as u64 + u64::from(start == Start::Early)
}

pub fn unpack(number: u64) -> (usize, Start) {
    (number as usize / 2, if number % 2 == 1 { Start::Early } else { Start::Late })
}

pub struct Program<'a> {
    source: Source<'a>,
    began: Instant,
    time_limit: Duration,
    /// That of the first run, which has the test runner's report.
    first: OnceLock<Record>,
}

/// Dropping it ends the process, and its forks die with it.
enum Process<'a> {
    Spawned(Child),
    Copied { _copy: SnapshotCopy<'a> },
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        if let Process::Spawned(child) = self {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

struct Worker<'a> {
    _process: Process<'a>,
    stream: Channel,
}

impl<'a> Worker<'a> {
    fn spawn(source: Source<'a>, start: Start, format: Format, output: Option<&File>) -> io::Result<Worker<'a>> {
        let words = match source {
            Source::Command(words) => words,
            Source::Test(snapshot, test) => {
                let (_copy, stream) = snapshot.copy(pack(test, start), output)?;
                return Ok(Worker { _process: Process::Copied { _copy }, stream });
            }
        };
        let sink = || output.map_or(Ok(Stdio::null()), |file| file.try_clone().map(Stdio::from));
        let mut command = Command::new(&*PROGRAM);
        // The name that it was started by may lead to a virtual environment.
        let stream = forks::connect(&mut command, &std::env::args_os().next().unwrap_or_default())?;
        command.args(["check", option_for(start, format)]).args(words).stdout(sink()?).stderr(sink()?);
        Ok(Worker { _process: Process::Spawned(command.spawn()?), stream })
    }

    fn run(&self, order: &Order, patience: Duration) -> io::Result<Record> {
        let patience = Some(patience.max(Duration::from_millis(1)));
        self.stream.set_write_timeout(patience).and(self.stream.set_read_timeout(patience))?;
        channel::send(&self.stream, order)?;
        channel::receive(&self.stream)
    }
}

fn record_of(error: io::Error) -> Record {
    Record::empty(match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Ending::OutOfTime,
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe => {
            Ending::Abandoned("the program's process ended in the middle of a run".to_owned())
        }
        _ => Ending::Abandoned(format!("a run could not be made: {error}")),
    })
}

struct Job<'a> {
    program: &'a Program<'a>,
    start: Start,
    worker: Option<Worker<'a>>,
    /// How many more quick runs get a fork of their own, or `None` if all do.
    forks_left: Option<u32>,
}

impl Job<'_> {
    fn try_run(&mut self, plan: &Plan) -> io::Result<Record> {
        let Program { source, began, time_limit, first } = self.program;
        let worker = self.worker.take().map_or_else(|| Worker::spawn(*source, self.start, Format::V2, None), Ok)?;
        let request = Request { plan: plan.clone(), wants_story: false, wants_report: first.get().is_none() };
        let (order, sent) = (Order { request, stop_after: None, rewinds: self.forks_left == Some(0) }, Instant::now());
        let time_left = time_limit.saturating_sub(began.elapsed());
        let record = worker.run(&order, if order.rewinds { time_left.min(LONGEST_REWOUND_RUN) } else { time_left });
        if order.rewinds && !record.as_ref().is_ok_and(|record| record.trace.ending == Ending::Passed) {
            // The run may have needed a system call that a rewind cannot undo. It has had no effect, so a fork repeats it.
            drop(worker);
            self.forks_left = None;
            return self.try_run(plan);
        }
        let (record, is_quick) = (record?, sent.elapsed() < QUICK_RUN);
        self.forks_left = self.forks_left.map(|left| left.saturating_sub(is_quick.into()));
        if record.has_used_outside && self.start == Start::Late {
            // What the program set up before its first thread, such as a file, may be used up by a run.
            drop(worker);
            (self.start, self.forks_left) = (Start::Early, self.forks_left.and(Some(FORKS_FIRST)));
            return self.try_run(plan);
        }
        self.worker = Some(worker);
        first.get_or_init(|| record.clone());
        Ok(record)
    }
}

impl Runner for Job<'_> {
    fn run(&mut self, plan: &Plan) -> Trace {
        self.try_run(plan).unwrap_or_else(record_of).trace
    }
}

impl<'a> Program<'a> {
    pub fn new(source: Source<'a>, time_limit: Duration) -> Program<'a> {
        Program { source, began: Instant::now(), time_limit, first: OnceLock::new() }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.time_limit)
    }

    /// What the test runner has made of the first run.
    pub fn first_report(&self) -> Option<&str> {
        self.first.get()?.report.as_deref()
    }

    fn try_narrate(&self, plan: &Plan, stop_after: Option<Duration>) -> io::Result<(Record, String)> {
        // A test that starts no thread has no story but the runner's report.
        if let Some(first) = self.first.get().filter(|first| first.trace.steps.len() == 1 && first.report.is_some()) {
            return Ok((first.clone(), String::new()));
        }
        let mut output = anonymous_file()?;
        let request = Request { plan: plan.clone(), wants_story: true, wants_report: true };
        let order = Order { request, stop_after, rewinds: false };
        let worker = Worker::spawn(self.source, Start::Early, plan.terms().format, Some(&output))?;
        let record = worker.run(&order, stop_after.map_or(self.time_limit, |time| time + TIME_TO_REPORT))?;
        let mut bytes = Vec::new();
        output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(MOST_OUTPUT)))?;
        output.read_to_end(&mut bytes)?;
        Ok((record, String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Subject for Program<'_> {
    fn runner(&self) -> impl Runner {
        Job { program: self, start: Start::Late, worker: None, forks_left: Some(FORKS_FIRST) }
    }

    fn narrate(&self, plan: &Plan, stop_after: Option<Duration>) -> (Record, String) {
        self.try_narrate(plan, stop_after).unwrap_or_else(|error| (record_of(error), String::new()))
    }
}
