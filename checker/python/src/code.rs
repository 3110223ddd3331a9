//! Whose code a frame runs, which decides where its steps end.

use std::sync::Arc;

use foldhash::HashMap;
use pyweft_checker::SiteId;
use pyweft_compiler::bytecode::Code;
use pyweft_modules::support::paths::LIBRARY;
use pyweft_objects::prelude::*;
use pyweft_vm::{Frame, Function};

const SYNCHRONIZING: [&[u8]; 4] =
    [b"threading.py", b"queue.py", b"concurrent/futures/_base.py", b"concurrent/futures/thread.py"];

/// The test runner's folders, which are no part of the program although they are not in the library.
const RUNNER: [&str; 3] = ["/_pytest/", "/pluggy/", "/pytest/__init__.py"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The program, and the packages that it uses.
    Program,
    /// The standard library and the test runner, which race as the program does.
    Library,
    /// The library's weak containers and its wrappers for a host's calls, which are atomic when the code that uses them is.
    Helper,
    /// The library's means of synchronising. A step in them ends only before it takes a lock, having let go of one.
    Synchronizing,
    /// The import system, which is as atomic, and whose use of files is no concern.
    Importing,
    /// The inside of a condition's wait, where a step ends only if it must block.
    Waiting,
    /// The list of threads, whose order does not matter.
    Bookkeeping,
}

impl Origin {
    pub fn is_atomic(self) -> bool {
        !matches!(self, Origin::Program | Origin::Library | Origin::Helper)
    }

    fn of(frame: &Frame) -> Origin {
        let file = frame.code().filename.as_bytes();
        match (library_module(file), function_name(frame)) {
            (None, _) if file.starts_with(b"<frozen importlib") || file == b"<frozen _pyweft_start>" => {
                Origin::Importing
            }
            (None, _) if file.starts_with(b"<frozen ") => Origin::Library,
            (None, _) if RUNNER.iter().any(|folder| String::from_utf8_lossy(file).contains(folder)) => Origin::Library,
            // `dataclasses` has written it.
            (None, name) if name.starts_with("__create_fn__.") => Origin::Library,
            (None, _) => Origin::Program,
            (Some(b"threading.py"), "Thread.start" | "Thread._bootstrap_inner" | "Thread._delete") => {
                Origin::Bookkeeping
            }
            (Some(b"threading.py"), "Condition.wait" | "Condition._is_owned") => Origin::Waiting,
            // It calls the program's job, which may be a native function and so have no frame of its own.
            (Some(b"concurrent/futures/thread.py"), "WorkerContext.run") => Origin::Library,
            (Some(module), _) if SYNCHRONIZING.contains(&module) => Origin::Synchronizing,
            (Some(b"weakref.py" | b"_weakrefset.py" | b"_pyweft_calls.py"), _) => Origin::Helper,
            (Some(_), _) => Origin::Library,
        }
    }
}

fn library_module(file: &[u8]) -> Option<&[u8]> {
    file.strip_prefix(LIBRARY.as_os_str().as_encoded_bytes())?.strip_prefix(b"/")
}

/// Does once, before the runs part, what each would otherwise do on its first call of a function.
pub(crate) fn prepare_synchronizing_code(t: &mut Thread) {
    crate::natives::index_table();
    for object in pyweft_objects::collector::all_objects(t).unwrap_or_default() {
        if let Some(code) = object.exact::<Function>().map(|function| function.code())
            && library_module(code.filename.as_bytes()).is_some_and(|module| SYNCHRONIZING.contains(&module))
        {
            // A failure comes again when the function is called.
            _ = code.prepare(t);
        }
    }
}

pub(crate) fn function_name(frame: &Frame) -> &str {
    &frame.code().bytecode().qualified_name
}

/// A hash that is the same in every process and release, since schedules hold it (FNV-1a).
pub(crate) fn digest(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

/// What a run does at a site that is not exact.
#[derive(Clone, Copy)]
pub(crate) enum Shortcut {
    /// Makes one step of the later rounds of a long loop.
    Fold,
    /// Holds a loop back, as one that waits for another thread.
    Hold,
    /// Takes a timeout for a guard.
    Guard,
}

/// The site of all that threads send each other. Until it is exact, no thread looks out for interrupts.
pub(crate) const INTERRUPTERS: SiteId = 0;

/// Until it is exact, the program has compared no floats since it read the clock, so a stall could change nothing.
pub(crate) const STALLS: SiteId = 1;

/// It has few digits, for the schedule's sake. Two places that share a site are only made exact together.
pub(crate) fn site_of(frame: &Frame, position: u32, shortcut: Shortcut) -> SiteId {
    let code = frame.code().bytecode();
    let words = [digest(code.qualified_name.as_bytes()), code.first_line, position, shortcut as u32];
    2 + digest(words.map(u32::to_le_bytes).as_flattened()) % 999_998
}

/// Remembers the origin of each piece of code, and keeps it alive so that its address means nothing else.
#[derive(Default)]
pub(crate) struct Origins(HashMap<usize, (Origin, Arc<Code>)>);

impl Origins {
    fn own(&mut self, frame: &Frame) -> Origin {
        let code = frame.code().bytecode();
        self.0.entry(Arc::as_ptr(code).addr()).or_insert_with(|| (Origin::of(frame), Arc::clone(code))).0
    }

    /// Never `Helper`.
    pub fn of(&mut self, frame: &Frame) -> Origin {
        match self.own(frame) {
            Origin::Helper => {
                let user = frame.stack().map(|frame| self.own(frame)).find(|origin| *origin != Origin::Helper);
                if user.is_some_and(Origin::is_atomic) { Origin::Synchronizing } else { Origin::Library }
            }
            origin => origin,
        }
    }

    /// The innermost frame of the program's own.
    pub fn program_frame<'a>(&mut self, top: &'a Frame) -> Option<&'a Frame> {
        top.stack().find(|frame| self.own(frame) == Origin::Program)
    }

    /// Whether this is a worker of a `ThreadPoolExecutor`, outside any job.
    pub fn is_between_jobs(&mut self, top: &Frame) -> bool {
        let mut names = top.stack().take_while(|frame| self.of(frame).is_atomic()).map(function_name);
        names.find(|name| matches!(*name, "_worker" | "_WorkItem.run")) == Some("_worker")
    }

    /// The library function through which the thread came to be synchronising.
    pub fn entry_frame<'a>(&mut self, top: &'a Frame) -> Option<&'a Frame> {
        let is_entry = |frame: &&Frame| !matches!(function_name(frame), "_worker" | "Thread.run");
        top.stack().take_while(|frame| self.of(frame).is_atomic()).take_while(is_entry).last()
    }
}
