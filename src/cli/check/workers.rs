//! The search's side of the workers.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use pyweft_checker::{Ending, Plan, Runner, Trace};
use pyweft_checker_python::{Record, Request, Subject};
use pyweft_modules::lifecycle::paths::PROGRAM;
use pyweft_system::files::anonymous_file;
use pyweft_system::forks::{self, Channel};

use super::channel;
use super::worker::Start;

/// How much of the end of the program's output is read.
const MOST_OUTPUT: u64 = 64 << 10;

pub struct Program<'a> {
    pub words: &'a [OsString],
    pub began: Instant,
    pub time_limit: Duration,
}

struct Worker {
    process: Child,
    stream: Channel,
}

impl Worker {
    fn spawn(start: Start, words: &[OsString], output: Option<&File>) -> io::Result<Worker> {
        let sink = || output.map_or(Ok(Stdio::null()), |file| file.try_clone().map(Stdio::from));
        let mut command = Command::new(&*PROGRAM);
        // The name that it was started by may lead to a virtual environment.
        let stream = forks::connect(&mut command, &std::env::args_os().next().unwrap_or_default())?;
        let process = command.args(["check", start.option()]).args(words).stdout(sink()?).stderr(sink()?).spawn()?;
        Ok(Worker { process, stream })
    }

    fn run(&self, plan: &Plan, wants_story: bool, patience: Duration) -> io::Result<Record> {
        let patience = Some(patience.max(Duration::from_millis(1)));
        self.stream.set_write_timeout(patience).and(self.stream.set_read_timeout(patience))?;
        channel::send(&self.stream, &Request { plan: plan.clone(), wants_story })?;
        channel::receive(&self.stream)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Its forks die with it.
        _ = self.process.kill().and_then(|()| self.process.wait());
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
    worker: Option<Worker>,
}

impl Job<'_> {
    fn try_run(&mut self, plan: &Plan) -> io::Result<Record> {
        let worker = self.worker.take().map_or_else(|| Worker::spawn(self.start, self.program.words, None), Ok)?;
        let record = worker.run(plan, false, self.program.time_limit.saturating_sub(self.program.began.elapsed()))?;
        if record.has_used_outside && self.start == Start::Late {
            // What the program set up before its first thread, such as a file, may be used up by a run.
            drop(worker);
            self.start = Start::Early;
            return self.try_run(plan);
        }
        self.worker = Some(worker);
        Ok(record)
    }
}

impl Runner for Job<'_> {
    fn run(&mut self, plan: &Plan) -> Trace {
        self.try_run(plan).unwrap_or_else(record_of).trace
    }
}

impl Program<'_> {
    fn try_narrate(&self, plan: &Plan) -> io::Result<(Record, String)> {
        let mut output = anonymous_file()?;
        let record = Worker::spawn(Start::Early, self.words, Some(&output))?.run(plan, true, self.time_limit)?;
        let mut bytes = Vec::new();
        output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(MOST_OUTPUT)))?;
        output.read_to_end(&mut bytes)?;
        Ok((record, String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Subject for Program<'_> {
    fn runner(&self) -> impl Runner {
        Job { program: self, start: Start::Late, worker: None }
    }

    fn narrate(&self, plan: &Plan) -> (Record, String) {
        self.try_narrate(plan).unwrap_or_else(|error| (record_of(error), String::new()))
    }
}
