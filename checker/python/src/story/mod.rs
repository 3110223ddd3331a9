//! What a failing run did, in the program's own terms.

mod columns;
mod drawing;
mod focus;
mod narrator;
mod values;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use pyweft_checker::{Access, ThreadNumber};
use pyweft_compiler::bytecode::Span;
use pyweft_modules::support::paths::LIBRARY;
use pyweft_runtime::Lock;
use pyweft_vm::Frame;

pub(crate) use self::narrator::Narrator;
use crate::locations::spot_of_lock;
use crate::stage::Stage;

/// A longer story loses its middle.
const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Place {
    file: String,
    span: Span,
}

impl Place {
    pub fn of(frame: &Frame) -> Place {
        let spans = &frame.code().bytecode().spans[..=frame.position() as usize];
        let span = spans.iter().rfind(|span| span.line().is_some()).copied().unwrap_or_default();
        Place { file: frame.code().filename.to_string(), span }
    }

    fn is_on_line_of(&self, other: &Place) -> bool {
        (&self.file, self.span.line) == (&other.file, other.span.line)
    }

    /// Such as `bank.py:12`, or `bank/__init__.py:12` in a package.
    fn brief(&self) -> String {
        let path = Path::new(&self.file);
        let is_root = |folder: &&Path| match path.starts_with(&*LIBRARY) {
            true => *folder == *LIBRARY,
            false => !folder.join("__init__.py").is_file(),
        };
        let inside = path.ancestors().skip(1).find(is_root).and_then(|root| path.strip_prefix(root).ok());
        format!("{}:{}", inside.unwrap_or(path).display(), self.span.line)
    }
}

/// Something that a thread does, other than to read or write. A lock is given by its address.
pub(crate) enum Event {
    Starts(ThreadNumber),
    Takes(usize),
    FindsTaken(usize),
    Releases(usize),
    TimedOut(Duration),
    Interrupted,
    Expired,
    Stalls(Duration),
    WakesEarly,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Goal {
    Lock(String),
    Thread(ThreadNumber),
    /// In this method of the library.
    Notification(Option<String>),
    Other(&'static str),
}

/// Why another thread might go next.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Reason {
    Preempted,
    StartedThread,
    Sleeps,
    Waits(Goal, Option<Duration>),
    Loops,
    Exits,
    Ended,
}

/// What one instruction of the program's did, with all the library code that it called.
#[derive(Clone)]
enum Deed {
    Unremarkable,
    /// A verb, a name unless it is the instruction's source text, and a value.
    Uses(&'static str, Option<String>, Option<String>),
    Starts(ThreadNumber),
    Other(String),
}

struct Entry {
    thread: ThreadNumber,
    /// The address of the outermost coroutine that is running, or 0. Tasks can race as threads do.
    task: usize,
    /// It is an instruction of the library's, on a thread that is running none of the program's code.
    is_in_library: bool,
    step: u32,
    place: Option<Place>,
    accesses: Vec<Access>,
    deed: Deed,
}

/// A thread, and the task that it is running.
type Agent = (ThreadNumber, usize);

impl Entry {
    fn agent(&self) -> Agent {
        (self.thread, self.task)
    }
}

#[derive(Default)]
enum Finale {
    #[default]
    None,
    /// Such as a traceback.
    Details(ThreadNumber, String),
    Deadlock,
    Spin(ThreadNumber, Place),
    /// Time ran out while this thread was running.
    Late(ThreadNumber, Option<Place>),
}

#[derive(Default)]
pub(crate) struct Story {
    pub is_wanted: bool,
    names: HashMap<ThreadNumber, String>,
    /// Where each lock was made, and its number among those that the program made there itself.
    /// Each weak reference keeps another lock from being made at that address.
    locks: HashMap<usize, (Place, u32, Weak<Lock>)>,
    locks_by_line: HashMap<(String, u32), u32>,
    entries: Vec<Entry>,
    /// Why each step ended, and where.
    reasons: HashMap<u32, (Reason, Option<Place>)>,
    /// The same for each thread's last step.
    last_reasons: HashMap<ThreadNumber, (Reason, Option<Place>)>,
    finale: Finale,
}

/// For each thread, the one that holds the lock that it waits for.
pub(crate) fn holders(stage: &Stage) -> Vec<Option<ThreadNumber>> {
    stage.players.iter().map(|player| stage.number_of(player.pause.lock.as_ref()?.holder()?)).collect()
}

impl Story {
    pub fn name_thread(&mut self, thread: ThreadNumber, name: &str) {
        if self.is_wanted && !name.is_empty() {
            self.names.insert(thread, name.to_owned());
        }
    }

    fn name(&self, thread: ThreadNumber) -> String {
        let unnamed = || if thread == 0 { "MainThread".to_owned() } else { format!("thread {thread}") };
        self.names.get(&thread).cloned().unwrap_or_else(unnamed)
    }

    pub fn note_lock(&mut self, lock: &Arc<Lock>, maker: Option<Place>, is_own: bool) {
        if let Some(place) = maker {
            let count = self.locks_by_line.entry((place.file.clone(), place.span.line)).or_default();
            *count += u32::from(is_own);
            self.locks.insert(spot_of_lock(lock).0, (place, *count, Arc::downgrade(lock)));
        }
    }

    pub fn describe_lock(&self, address: usize) -> String {
        let Some((place, number, _)) = self.locks.get(&address) else { return "a lock of the library's".to_owned() };
        match self.locks_by_line.get(&(place.file.clone(), place.span.line)) {
            Some(2..) => format!("lock {number} made at {}", place.brief()),
            _ => format!("the lock made at {}", place.brief()),
        }
    }

    pub fn note_reason(&mut self, thread: ThreadNumber, step: u32, reason: Reason) {
        self.note_reason_at(thread, step, reason, None);
    }

    fn note_reason_at(&mut self, thread: ThreadNumber, step: u32, reason: Reason, place: Option<Place>) {
        if self.is_wanted {
            self.reasons.insert(step, (reason.clone(), place.clone()));
            self.last_reasons.insert(thread, (reason, place));
        }
    }

    pub fn note_deadlock(&mut self) {
        self.finale = Finale::Deadlock;
    }

    pub fn note_spin(&mut self, thread: ThreadNumber, place: Place) {
        self.finale = Finale::Spin(thread, place);
    }

    pub fn note_lateness(&mut self, thread: ThreadNumber, place: Option<Place>) {
        self.finale = Finale::Late(thread, place);
    }

    fn add(&mut self, entry: Entry) {
        if self.entries.len() == MOST_ENTRIES {
            self.entries.drain(MOST_ENTRIES / 4..MOST_ENTRIES * 3 / 4);
        }
        self.entries.push(entry);
    }
}
