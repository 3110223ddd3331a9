//! Thread dumps: each thread's stack, what it waits for and who holds that, and the deadlocks that this amounts to.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyweft_objects::Cell;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Python;
use pyweft_runtime::{Lock, Mask, ThreadState, WaitTarget};
use pyweft_system::descriptor::{self, STDERR_FILENO};
use pyweft_system::signal::{self, Disposition, SIGQUIT};
use pyweft_vm::Frame;

use super::locks::lock_of;

/// How long a thread may take to reach a safepoint before it is listed without its stack.
const PATIENCE: Duration = Duration::from_millis(250);

/// A thread at one moment.
pub struct ThreadReport {
    pub id: u64,
    pub native_id: u64,
    pub name: String,
    /// Outermost first. Empty if the thread could not be stopped.
    pub stack: Vec<FrameReport>,
    /// In words, such as "lock 'accounts'".
    pub waiting_for: Option<String>,
    /// The thread that holds that lock, or that it waits to end.
    pub blocked_by: Option<u64>,
    /// Whether following `blocked_by` leads back to it.
    pub is_deadlocked: bool,
}

pub struct FrameReport {
    pub file: String,
    pub line: u32,
    pub function: String,
    /// The line's text, or nothing if it cannot be found.
    pub source: String,
}

/// Every thread of the interpreter, newest first.
pub fn report_threads(t: &mut Thread) -> Vec<ThreadReport> {
    let is_in_use = |state: &&Arc<ThreadState<Python>>| !state.data().is_idle.load(Relaxed);
    let at_once = t.with_others_stopped(Some(PATIENCE), |t, stopped| {
        stopped.threads().iter().filter(is_in_use).map(|state| report(state, t.held(state, stopped), true)).collect()
    });
    let mut reports: Vec<_> = at_once.unwrap_or_else(|| {
        let one_by_one = |state: &Arc<ThreadState<Python>>| {
            let stopped = t.attachment.stop_one(state, Some(PATIENCE));
            report(state, stopped.as_ref().and_then(|stopped| t.held(state, stopped)), false)
        };
        t.interpreter().threads().iter().filter(is_in_use).map(one_by_one).collect()
    });
    mark_deadlocks(&mut reports);
    for frame in reports.iter_mut().flat_map(|report| &mut report.stack) {
        frame.source = t.masked(Mask::Shield, |t| source_line(&frame.file, frame.line, t)).unwrap_or_default();
    }
    reports
}

/// Another thread's variables may be read only when `all_are_held`.
fn report(state: &ThreadState<Python>, held: Option<&Thread>, all_are_held: bool) -> ThreadReport {
    let top = held.and_then(Frame::top);
    let (waiting_for, blocked_by) = match state.waiting_on() {
        None => (None, None),
        Some(WaitTarget::Sleep) => (Some("a sleep to end".to_owned()), None),
        Some(WaitTarget::Other(words)) => (Some(words.to_owned()), None),
        Some(WaitTarget::Thread(id)) => (Some("a thread to end".to_owned()), Some(id)),
        Some(WaitTarget::Lock(_))
            if top.is_some_and(|top| top.code().bytecode().qualified_name == "Condition.wait") =>
        {
            (Some("a notification".to_owned()), None)
        }
        Some(WaitTarget::Lock(lock)) => {
            let name = top.filter(|_| all_are_held).and_then(|top| variable_holding(&lock, top));
            (Some(name.map_or_else(|| "a lock".to_owned(), |name| format!("lock '{name}'"))), lock.holder())
        }
    };
    let mut stack: Vec<_> = top.into_iter().flat_map(Frame::stack).map(report_frame).collect();
    stack.reverse();
    let mut name = state.data().name.lock().clone();
    if name.is_empty() && state.id() == state.interpreter().data().main_thread() {
        name = "MainThread".to_owned();
    }
    ThreadReport {
        id: state.id(),
        native_id: state.native_id(),
        name,
        stack,
        waiting_for,
        blocked_by,
        is_deadlocked: false,
    }
}

fn report_frame(frame: &Frame) -> FrameReport {
    let (file, function) = (frame.code().filename.to_string(), frame.code().bytecode().qualified_name.clone());
    FrameReport { file, line: frame.line().unwrap_or(0), function, source: String::new() }
}

/// Locks have no names, so one goes by a variable that refers to it. A global means the same to every thread.
fn variable_holding(lock: &Arc<Lock>, top: &Frame) -> Option<String> {
    let is_it = |value: &Value| lock_of(value).is_some_and(|other| Arc::ptr_eq(other, lock));
    let global = |frame: &Frame| {
        let (name, _) = frame.function().globals.items().find(|(_, value)| is_it(value))?;
        name.downcast::<Str>().map(ToString::to_string)
    };
    let local = |frame: &Frame| {
        frame.local_names().iter().zip(frame.registers()).find_map(|(name, register)| {
            let value = register.get()?;
            let value = value.downcast::<Cell>().map_or(Some(value.clone()), |cell| cell.contents.get())?;
            is_it(&value).then(|| name.to_string())
        })
    };
    top.stack().find_map(global).or_else(|| top.stack().find_map(local))
}

/// A line of a source file, without its indentation.
pub fn source_line(file: &str, line: u32, t: &mut Thread) -> PyResult<String> {
    let text = t.import_from("linecache", "getline")?.call2(&file.into(), &line.into(), t)?;
    Ok(text.str(t)?.to_string().trim().to_owned())
}

/// A thread that waits for a lock that it took itself is left out: that is how programs wait for a signal.
fn mark_deadlocks(reports: &mut [ThreadReport]) {
    let mut unvisited: HashMap<u64, usize> = reports.iter().enumerate().map(|(place, it)| (it.id, place)).collect();
    for first in 0..reports.len() {
        let (mut path, mut next) = (Vec::new(), Some(reports[first].id));
        while let Some(place) = next.and_then(|id| unvisited.remove(&id)) {
            path.push(place);
            next = reports[place].blocked_by.filter(|&id| id != reports[place].id);
        }
        let start = path.iter().position(|&place| Some(reports[place].id) == next).unwrap_or(path.len());
        path[start..].iter().for_each(|&place| reports[place].is_deadlocked = true);
    }
}

impl ThreadReport {
    fn title(&self) -> String {
        if self.name.is_empty() { format!("thread {}", self.id) } else { format!("thread {} ({})", self.id, self.name) }
    }

    fn activity(&self, by_id: &HashMap<u64, &ThreadReport>) -> String {
        let Some(awaited) = &self.waiting_for else { return "is running".to_owned() };
        let Some(id) = self.blocked_by else { return format!("waits for {awaited}") };
        let other = by_id.get(&id).map_or_else(|| format!("thread {id} (ended)"), |other| other.title());
        if awaited.contains("lock") {
            format!("waits for {awaited}, held by {other}")
        } else {
            format!("waits for {other} to end")
        }
    }
}

/// The dump as people read it.
pub fn format_threads(reports: &[ThreadReport]) -> String {
    let by_id: HashMap<_, _> = reports.iter().map(|report| (report.id, report)).collect();
    let mut text = String::new();
    for report in reports {
        _ = writeln!(text, "{}, native id {}, {}", report.title(), report.native_id, report.activity(&by_id));
        for FrameReport { file, line, function, source } in &report.stack {
            _ = writeln!(text, "  File \"{file}\", line {line}, in {function}");
            if !source.is_empty() {
                _ = writeln!(text, "    {source}");
            }
        }
        text.push('\n');
    }
    let mut unnamed: HashMap<_, _> = reports.iter().filter(|it| it.is_deadlocked).map(|it| (it.id, it)).collect();
    for first in reports {
        let mut next = Some(first.id);
        if unnamed.contains_key(&first.id) {
            text.push_str("Deadlock:\n");
        }
        while let Some(report) = next.and_then(|id| unnamed.remove(&id)) {
            let place = report.stack.last().map(|frame| format!(" at {}:{}", frame.file, frame.line));
            _ = writeln!(text, "  {}{} {}", report.title(), place.unwrap_or_default(), report.activity(&by_id));
            next = report.blocked_by;
        }
    }
    text
}

/// Makes `SIGQUIT` print a dump on standard error. The program then runs on.
///
/// A signal that was ignored at start stays so, for children to inherit. Nor is there a dump without a standard error,
/// since its number may go to one of the program's files.
pub fn install_dump_on_quit(t: &mut Thread) -> PyResult<()> {
    if signal::disposition(SIGQUIT) == Ok(Disposition::Ignore) || descriptor::is_inheritable(STDERR_FILENO).is_err() {
        return Ok(());
    }
    crate::os::signal::install(SIGQUIT, Quit::functions()[0].to_value(), t)
}

struct Quit;

#[functions("pyweft")]
impl Quit {
    /// The handler that `SIGQUIT` has at first.
    fn dump_threads(_signalnum: &Value, _frame: &Value, t: &mut Thread) {
        let text = format_threads(&report_threads(t));
        // Not through `sys.stderr`, whose lock may be part of the trouble.
        _ = t.detached(|| std::io::stderr().write_all(text.as_bytes()));
    }
}
