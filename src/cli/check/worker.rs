//! A worker: runs the program as far as all schedules agree, and from there forks once for each.
//!
//! Its standard input is a socket to the search. A fork is made before its plan has come, and reads that itself.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_checker::Ending;
use pyweft_checker_python::{Director, Record, Request, Session};
use pyweft_modules::lifecycle::{self, Settings};
use pyweft_modules::signal;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, ThreadLink};
use pyweft_system::forks::{self, CONCLUDED, Channel, descriptor_count};
use pyweft_system::process::exit_now;

use super::channel;
use crate::cli::{FAILED, MISUSED, arguments, program};

/// When a worker forks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Before the program begins.
    Early,
    /// When it starts its first thread.
    Late,
}

impl Start {
    pub fn option(self) -> &'static str {
        match self {
            Start::Early => "--internal-worker=early",
            Start::Late => "--internal-worker=late",
        }
    }

    pub fn from_option(word: &OsStr) -> Option<Start> {
        [Start::Early, Start::Late].into_iter().find(|start| word == start.option())
    }
}

struct Forker {
    stream: Channel,
    descriptors_at_start: Option<usize>,
    /// Read before the program began.
    early_request: Mutex<Option<Request>>,
}

impl Forker {
    fn fork(&self) -> Request {
        let request = forks::fork_repeatedly().and_then(|mut token| {
            let request = channel::receive(&self.stream)?;
            token.write_all(&[0]).map(|()| request)
        });
        request.unwrap_or_else(|_| exit_now(FAILED.into()))
    }

    fn send(&self, record: &Record) -> ! {
        exit_now(channel::send(&self.stream, record).map_or(FAILED.into(), |()| CONCLUDED))
    }
}

impl Director for Forker {
    fn request(&self) -> Request {
        if let Some(request) = self.early_request.lock().take() {
            return request;
        }
        // Forks would share the program's open files, and would lack any thread that the runtime has started.
        if forks::thread_count() != Some(1) || descriptor_count() != self.descriptors_at_start {
            _ = channel::receive::<Request>(&self.stream);
            self.send(&Record { has_used_outside: true, ..Record::empty(Ending::Passed) });
        }
        self.fork()
    }

    fn conclude(&self, record: Record, _: &mut Thread) {
        self.send(&record)
    }
}

pub fn main(start: Start, words: Vec<OsString>) -> ExitCode {
    forks::die_with_parent(pyweft_system::identity::parent());
    let request = arguments::parse(std::env::args_os().take(1).chain(words).collect());
    let registration = lifecycle::create_interpreter().register(ThreadLink::default());
    let (Ok(arguments::Request::Run(program, settings)), Ok(stream), Ok(registration)) =
        (request, forks::take_channel(), registration)
    else {
        return MISUSED.into();
    };
    pyweft_objects::text::set_hash_seed(0);
    forks::tune_allocator();
    // A cache that one run writes would change what the next one does.
    let settings = Settings { writes_bytecode: false, randomizes_hashes: false, inspects: false, ..*settings };
    let descriptors_at_start = descriptor_count();
    let forker = Arc::new(Forker { stream, descriptors_at_start, early_request: Mutex::default() });
    BoundThread::new(registration).enter(|t| {
        let session = Session::open(forker.clone(), t);
        let main = lifecycle::start(settings, t).and_then(|main| signal::install_defaults(t).map(|()| main));
        if start == Start::Early {
            let request = forker.fork();
            *forker.early_request.lock() = Some(request);
        }
        let (result, _) = t.run_job(|t| match program::run(&program, false, &*main?, t)? {
            0 => Ok(()),
            code => Err(Raised::by_calling(exceptions::SystemExit::class().as_value(), &[code.into()], t)),
        });
        session.close(result, t);
    });
    FAILED.into()
}
