//! What the threads of an interpreter are doing.

use std::fmt;

use pyweft_modules::interpreter::threads::dump::{FrameReport, ThreadReport, format_threads, report_threads};
use pyweft_objects::Thread;

/// A thread's id. It is the number that `threading.get_ident()` returns, and is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u64);

impl fmt::Display for ThreadId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The threads of an interpreter at one moment, newest first. Displaying it shows their stacks and names any deadlock.
#[derive(Clone, Debug, Default)]
pub struct ThreadDump {
    threads: Vec<ThreadInfo>,
    text: String,
}

/// One thread at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The thread's id, for [`Interpreter::interrupt`](crate::Interpreter::interrupt).
    pub id: ThreadId,
    /// The kernel's id for the thread.
    pub native_id: u64,
    /// The name of the thread's job or `threading.Thread`. Empty if it has none.
    pub name: String,
    /// The thread's Python calls, outermost first. Empty if the thread is in host code that never polls.
    pub stack: Vec<StackEntry>,
    /// What the thread is blocked on, in words, such as `lock 'accounts'`.
    pub waiting_for: Option<String>,
    /// The thread that holds the awaited lock, or the thread that is being joined.
    pub blocked_by: Option<ThreadId>,
    /// Whether following `blocked_by` through other threads leads back to this one.
    pub is_deadlocked: bool,
}

/// One call on a thread's stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct StackEntry {
    /// The name of the source.
    pub file: String,
    /// The line that is running, counted from 1.
    pub line: u32,
    /// The function's qualified name, or `<module>`.
    pub function: String,
    /// The text of the line. Empty if it cannot be found.
    pub source: String,
}

impl ThreadDump {
    /// Dumps every thread except `t`.
    pub(crate) fn take(t: &mut Thread) -> ThreadDump {
        let mut reports = report_threads(t);
        reports.retain(|report| report.id != t.attachment.state().id());
        ThreadDump { text: format_threads(&reports), threads: reports.into_iter().map(ThreadInfo::new).collect() }
    }
}

impl ThreadInfo {
    fn new(report: ThreadReport) -> ThreadInfo {
        let entry = |FrameReport { file, line, function, source }| StackEntry { file, line, function, source };
        ThreadInfo {
            id: ThreadId(report.id),
            native_id: report.native_id,
            name: report.name,
            stack: report.stack.into_iter().map(entry).collect(),
            waiting_for: report.waiting_for,
            blocked_by: report.blocked_by.map(ThreadId),
            is_deadlocked: report.is_deadlocked,
        }
    }
}

impl std::ops::Deref for ThreadDump {
    type Target = [ThreadInfo];

    fn deref(&self) -> &[ThreadInfo] {
        &self.threads
    }
}

impl IntoIterator for ThreadDump {
    type Item = ThreadInfo;
    type IntoIter = std::vec::IntoIter<ThreadInfo>;

    fn into_iter(self) -> Self::IntoIter {
        self.threads.into_iter()
    }
}

impl<'a> IntoIterator for &'a ThreadDump {
    type Item = &'a ThreadInfo;
    type IntoIter = std::slice::Iter<'a, ThreadInfo>;

    fn into_iter(self) -> Self::IntoIter {
        self.threads.iter()
    }
}

impl fmt::Display for ThreadDump {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
