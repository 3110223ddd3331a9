//! A worker: runs the program as far as all schedules agree, and from there forks once for each.
//!
//! It has a socket to the search. A fork is made before its plan has come, and reads that itself.
//! In a long search one fork takes a checkpoint instead, and rewinds to it after each run.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pyweft_checker::{Ending, Format, Plan, Schedule};
use pyweft_checker_python::{Director, Record, Request, Session};
use pyweft_modules::interpreter::lifecycle;
use pyweft_modules::interpreter::threads::{DEFAULT_STACK_SIZE, os_thread};
use pyweft_modules::os::signal;
use pyweft_modules::support::Settings;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, ThreadLink};
use pyweft_system::checkpoint::{self, Checkpoint};
use pyweft_system::forks::{self, CONCLUDED, Channel, descriptor_count};
use pyweft_system::memory::Chunk;
use pyweft_system::process::exit_now;
use pyweft_system::signal::is_alarm_set;

use super::channel::{self, Order};
use crate::cli::arguments::{self, Program};
use crate::cli::{FAILED, MISUSED, complain, program};

/// When a worker forks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Before the program begins.
    Early,
    /// When it starts its first thread.
    Late,
}

/// The options that make this program a worker.
const OPTIONS: [(&str, Start, Format); 3] = [
    ("--internal-worker=late", Start::Late, Format::V2),
    ("--internal-worker=early", Start::Early, Format::V2),
    ("--internal-worker=v1", Start::Early, Format::V1),
];

pub fn option_for(start: Start, format: Format) -> &'static str {
    OPTIONS.iter().find(|option| (option.1, option.2) == (start, format)).expect("v1 is only replayed").0
}

pub fn parse_option(word: &OsStr) -> Option<(Start, Format)> {
    OPTIONS.iter().find(|option| word == option.0).map(|option| (option.1, option.2))
}

struct Link {
    stream: Channel,
    descriptors_at_start: Option<usize>,
}

impl Link {
    fn receive(&self) -> Order {
        channel::receive(&self.stream).unwrap_or_else(|_| exit_now(FAILED.into()))
    }

    fn fork(&self) -> Order {
        let order = forks::fork_repeatedly().and_then(|mut token| {
            let order = self.receive();
            if !order.rewinds {
                return token.write_all(&[0]).map(|()| order);
            }
            // The next fork is never let through, since this one takes all further orders.
            drop(token);
            self.keep_rewinding(order)
        });
        order.unwrap_or_else(|_| exit_now(FAILED.into()))
    }

    /// Returns with `first`, and then again with the next order after each run.
    fn keep_rewinding(&self, first: Order) -> io::Result<Order> {
        stock_up_for_threads()?;
        let checkpoint = Checkpoint::take()?;
        let order = if checkpoint.was_rewound() { self.receive() } else { first };
        checkpoint.pin();
        Ok(order)
    }

    fn send(&self, record: &Record) -> ! {
        if channel::send(&self.stream, record).is_err() {
            exit_now(FAILED.into())
        }
        checkpoint::rewind();
        exit_now(CONCLUDED)
    }
}

/// Leaves a few stacks and chunks in the caches, since memory that a run maps is unmapped and faulted in again each time.
fn stock_up_for_threads() -> io::Result<()> {
    const THREADS: usize = 4;
    [(); THREADS].map(|()| Chunk::obtain()).into_iter().flatten().for_each(Chunk::recycle);
    let threads = [(); THREADS].map(|()| os_thread(DEFAULT_STACK_SIZE).spawn(|| {}));
    threads.into_iter().try_for_each(|thread| thread.map(|thread| drop(thread.join())))
}

/// Until it is connected, the process is collecting tests.
#[derive(Default)]
pub struct Forker {
    link: OnceLock<Link>,
    /// Read before the program began.
    early_request: Mutex<Option<Request>>,
}

impl Forker {
    /// Makes this process a worker. The program is about to begin.
    pub fn connect(&self, stream: Channel, start: Start, t: &Thread) {
        let link = self.link.get_or_init(|| Link { stream, descriptors_at_start: descriptor_count() });
        if start == Start::Early {
            let Order { request, stop_after, .. } = link.fork();
            *self.early_request.lock() = Some(request);
            stop_after.inspect(|patience| pyweft_checker_python::stop_after(*patience, t));
        }
    }
}

impl Director for Forker {
    fn request(&self, is_last: bool) -> Request {
        let Some(link) = self.link.get() else {
            return Request { plan: Plan::replay(Schedule::default()), wants_story: true, wants_report: false };
        };
        if let Some(request) = self.early_request.lock().take() {
            return request;
        } else if is_last {
            return link.receive().request;
        }
        // Forks would share the program's open files, and would lack its alarm and any thread that the runtime has started.
        if forks::thread_count() != Some(1) || descriptor_count() != link.descriptors_at_start || is_alarm_set() {
            link.receive();
            link.send(&Record { has_used_outside: true, ..Record::empty(Ending::Passed) });
        }
        link.fork().request
    }

    fn conclude(&self, record: Record, _: &mut Thread) {
        self.link.get().inspect(|link| link.send(&record));
        let (Ending::Failed(reason) | Ending::Abandoned(reason)) = record.trace.ending else {
            exit_now(MISUSED.into())
        };
        complain(format_args!(
            "{}pyweft check: {reason}, while collecting the tests",
            record.story.unwrap_or_default()
        ));
        exit_now(FAILED.into())
    }
}

/// Starts an interpreter that is being checked, as `pyweft` would for these words, and calls `body` on its main thread.
pub fn in_session<R>(
    words: Vec<OsString>,
    forker: &Arc<Forker>,
    format: Format,
    body: impl FnOnce(Session, &Program, PyResult<Ref<Module>>, &mut Thread) -> R,
) -> Option<R> {
    let request = arguments::parse(std::env::args_os().take(1).chain(words).collect());
    let registration = lifecycle::create_interpreter().register(ThreadLink::default()).ok()?;
    let Ok(arguments::Request::Run(program, settings)) = request else { return None };
    pyweft_objects::text::set_hash_seed(0);
    forks::tune_allocator();
    // A cache that one run writes would change what the next one does.
    let settings = Settings { writes_bytecode: false, randomizes_hashes: false, inspects: false, ..*settings };
    // The system frees the memory sooner.
    let mut thread = std::mem::ManuallyDrop::new(BoundThread::new(registration));
    Some(thread.enter(|t| {
        let session = Session::open(forker.clone(), format, t);
        let main = lifecycle::start(settings, t);
        let main = main.and_then(|main| signal::install_defaults(t).and_then(|()| session.prepare(t)).map(|()| main));
        body(session, &program, main, t)
    }))
}

pub fn main((start, format): (Start, Format), words: Vec<OsString>) -> ExitCode {
    forks::die_with_parent(pyweft_system::identity::parent());
    let (Ok(stream), forker) = (forks::take_channel(), Arc::new(Forker::default())) else { return MISUSED.into() };
    let ran = in_session(words, &forker, format, |session, program, main, t| {
        forker.connect(stream, start, t);
        let (result, _) = t.run_job(|t| match program::run(program, false, &*main?, t)? {
            0 => Ok(()),
            code => Err(Raised::by_calling(exceptions::SystemExit::class().as_value(), &[code.into()], t)),
        });
        session.close(result, t);
    });
    ran.map_or(MISUSED, |()| FAILED).into()
}
