//! A worker: runs the program as far as all schedules agree, and from there forks once for each.
//!
//! Its standard input is a socket to the search. A fork is made before its plan has come, and reads that itself.

#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_checker::Ending;
use pyweft_checker_python::{Director, Record, Request, Session};
use pyweft_modules::lifecycle::{self, Settings};
use pyweft_modules::signal;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, ThreadLink};
use rustix::process::{self, Signal, WaitOptions};

use super::channel;
use crate::cli::{FAILED, MISUSED, arguments, program};

/// How a fork says that it has sent its record.
const CONCLUDED: i32 = 77;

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

fn exit(code: i32) -> ! {
    // SAFETY: it takes no pointer. Exit handlers would only waste time.
    unsafe { libc::_exit(code) }
}

fn die_with_parent(parent: Option<process::Pid>) {
    if process::set_parent_process_death_signal(Some(Signal::KILL)).is_err() || process::getppid() != parent {
        exit(FAILED.into());
    }
}

/// Touches the memory that a run's threads are about to allocate, while the fork has nothing else to do.
fn fault_in_heap() {
    // A larger block would be mapped by itself, and unmapped again.
    std::hint::black_box([(); 3].map(|()| vec![1_u8; 100 << 10]));
}

/// Returns in one fork after another, each time with the token that lets it read a request.
///
/// The caller must be the process's only thread. A spare fork waits for the token, so that no run waits for a fork.
fn fork_for_each_run() -> io::Result<PipeWriter> {
    let (parent, (mut taker, mut giver)) = (process::getpid(), io::pipe()?);
    giver.write_all(&[0])?;
    let mut forks = Vec::new();
    loop {
        while forks.len() < 2 {
            // SAFETY: with no other thread, the fork finds no lock taken and nothing half done.
            match unsafe { libc::fork() } {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    die_with_parent(Some(parent));
                    fault_in_heap();
                    return taker.read_exact(&mut [0]).map(|()| giver);
                }
                fork => forks.push(fork),
            }
        }
        if let Some((ended, status)) = rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()))?
            && let Some(place) = forks.iter().position(|fork| *fork == ended.as_raw_pid())
        {
            forks.swap_remove(place);
            if status.exit_status() != Some(CONCLUDED) {
                exit(FAILED.into());
            }
        }
    }
}

fn count_entries(folder: &str) -> Option<usize> {
    std::fs::read_dir(folder).map(Iterator::count).ok()
}

struct Forker {
    stream: UnixStream,
    descriptors_at_start: Option<usize>,
    /// Read before the program began.
    early_request: Mutex<Option<Request>>,
}

impl Forker {
    fn fork(&self) -> Request {
        let request = fork_for_each_run().and_then(|mut token| {
            let request = channel::receive(&self.stream)?;
            token.write_all(&[0]).map(|()| request)
        });
        request.unwrap_or_else(|_| exit(FAILED.into()))
    }

    fn send(&self, record: &Record) -> ! {
        exit(channel::send(&self.stream, record).map_or(FAILED.into(), |()| CONCLUDED))
    }
}

impl Director for Forker {
    fn request(&self) -> Request {
        if let Some(request) = self.early_request.lock().take() {
            return request;
        }
        // Forks would share the program's open files, and would lack any thread that the runtime has started.
        if count_entries("/proc/self/task") != Some(1) || count_entries("/proc/self/fd") != self.descriptors_at_start {
            _ = channel::receive::<Request>(&self.stream);
            self.send(&Record { has_used_outside: true, ..Record::empty(Ending::Passed) });
        }
        self.fork()
    }

    fn conclude(&self, record: Record, _: &mut Thread) {
        self.send(&record)
    }
}

/// Takes the socket away from the program, which gets an empty standard input.
fn take_socket() -> io::Result<UnixStream> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: it takes no pointer, and standard input stays open.
    if unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) } == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(socket.into())
}

pub fn main(start: Start, words: Vec<OsString>) -> ExitCode {
    die_with_parent(process::getppid());
    let request = arguments::parse(std::env::args_os().take(1).chain(words).collect());
    let registration = lifecycle::create_interpreter().register(ThreadLink::default());
    let (Ok(arguments::Request::Run(program, settings)), Ok(stream), Ok(registration)) =
        (request, take_socket(), registration)
    else {
        return MISUSED.into();
    };
    pyweft_objects::text::set_hash_seed(0);
    #[cfg(target_env = "gnu")]
    // SAFETY: they take no pointer.
    unsafe {
        // Threads run one at a time, and an arena for each, or growing the heap, would cost every fork dearly.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 4 << 20);
    };
    // A cache that one run writes would change what the next one does.
    let settings = Settings { writes_bytecode: false, randomizes_hashes: false, inspects: false, ..*settings };
    let descriptors_at_start = count_entries("/proc/self/fd");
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
