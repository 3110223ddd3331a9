//! Output that is streamed to a writer of the host's.
//!
//! Nothing can interrupt a writer, so no Python thread calls one. Python threads fill a small buffer, and a background
//! task *drains* it. They wait, as for a lock, when the buffer is full and when their call ends.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, mem};

use parking_lot::{Mutex, MutexGuard};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;
use pyweft_runtime::{Mask, WaitQueue, WaitTarget};

use crate::Exception;
use crate::call::pool::run_blocking;
use crate::error::call_host;

/// A write waits while this many bytes are buffered. One of at most this size is never split.
const BUFFER_SIZE: usize = 64 << 10;
/// How many calls' errors are remembered. Only a thread that outlives its call leaves one uncollected.
const MOST_FAILURES: usize = 1024;
const AWAITED: WaitTarget = WaitTarget::Other("the host's writer");

/// An [`io::Write`] that Python's output is streamed to. Clones refer to the same writer, so several calls, or both
/// `stdout` and `stderr`, can share one.
///
/// The writer runs on a background thread, and is flushed whenever it has caught up. A call returns once all its output
/// has been written. A slow writer makes the call wait, which a timeout can end, and an error raises `OSError` in the
/// call. The writer is dropped once the last clone and the last call that uses it are gone.
///
/// ```
/// let (reader, pipe) = std::io::pipe().unwrap();
/// let (py, log) = (pyweft::Interpreter::new()?, pyweft::Writer::new(pipe));
/// py.loader("rules.py", "import sys; print(1); print(2, file=sys.stderr)").stdout_to(&log).stderr_to(log).run()?;
/// assert_eq!(std::io::read_to_string(reader).unwrap(), "1\n2\n");
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Writer(Arc<Closer>);

/// Closes the stream when it is dropped. A [`Stream`] itself can then be dropped anywhere, since it has no host code.
#[derive(Debug)]
struct Closer(Arc<Stream>);

impl Writer {
    /// Takes `writer` over.
    pub fn new(writer: impl Write + Send + 'static) -> Writer {
        let state = State { writer: Some(Box::new(writer)), ..State::default() };
        Writer(Arc::new(Closer(Arc::new(Stream { state: Mutex::new(state), progress: WaitQueue::default() }))))
    }

    pub(crate) fn stream(&self) -> &Arc<Stream> {
        &self.0.0
    }
}

impl<W: Write + Send + 'static> From<W> for Writer {
    fn from(writer: W) -> Writer {
        Writer::new(writer)
    }
}

impl From<&Writer> for Writer {
    fn from(writer: &Writer) -> Writer {
        writer.clone()
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_closed = true;
        // If a task still needs the writer, that task drops it.
        let writer = if state.has_task { None } else { state.writer.take() };
        drop(state);
        drop(writer);
    }
}

/// Who has written some bytes. Each waits only for its own, so a blocked writer holds up no call that prints nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Author {
    Call(u64),
    /// Holds the address of the interpreter's state.
    Interpreter(usize),
}

impl Author {
    pub fn interpreter_of(t: &Thread) -> Author {
        Author::Interpreter(Arc::as_ptr(t.interpreter()).addr())
    }
}

pub(crate) struct Stream {
    state: Mutex<State>,
    /// Notified when the buffer is taken, and when it has been written.
    progress: WaitQueue,
}

#[derive(Default)]
struct State {
    /// `None` while a task is writing, and once the stream is closed.
    writer: Option<Box<dyn Write + Send>>,
    has_task: bool,
    is_closed: bool,
    buffer: Vec<u8>,
    /// The authors of the buffer, and of the bytes that the task is writing.
    buffered: HashSet<Author>,
    in_flight: HashSet<Author>,
    /// The errors that have lost output, until the calls that wrote it collect them.
    failures: VecDeque<(Author, Exception)>,
}

impl Stream {
    pub(super) fn is_open(&self) -> bool {
        !self.state.lock().is_closed
    }

    pub(super) fn write(self: &Arc<Self>, bytes: &[u8], call: u64, t: &mut Thread) -> PyResult<()> {
        let authors = [Author::Call(call), Author::interpreter_of(t)];
        for part in bytes.chunks(BUFFER_SIZE) {
            self.raise_failure(authors[0], t)?;
            let mut state = self.state.lock();
            while state.buffer.len() >= BUFFER_SIZE {
                drop(state);
                t.wait_if(&self.progress, &AWAITED, None, || self.state.lock().buffer.len() >= BUFFER_SIZE)?;
                state = self.state.lock();
            }
            if state.is_closed {
                break;
            }
            state.buffer.try_reserve(part.len()).map_err(|_| memory_error())?;
            if !state.has_task {
                let stream = Arc::clone(self);
                run_blocking(move || stream.drain()).map_err(|error| runtime_error(error.to_string()))?;
                state.has_task = true;
            }
            state.buffer.extend_from_slice(part);
            state.buffered.extend(authors);
            drop(state);
            if bytes.len() > BUFFER_SIZE {
                t.poll()?;
            }
        }
        Ok(())
    }

    fn drain(&self) {
        let mut state = self.state.lock();
        let mut writer = state.writer.take();
        while !state.buffer.is_empty() {
            let bytes = mem::take(&mut state.buffer);
            state.in_flight = mem::take(&mut state.buffered);
            let result = MutexGuard::unlocked(&mut state, || {
                self.progress.notify_all();
                call_host(|| Ok(writer.iter_mut().try_for_each(|writer| write_through(writer, &bytes))?))
            });
            let authors = mem::take(&mut state.in_flight);
            if let Err(error) = result {
                state.note_failure(authors, &error);
            }
        }
        state.has_task = false;
        if !state.is_closed {
            state.writer = writer.take();
        }
        drop(state);
        self.progress.notify_all();
    }

    fn raise_failure(&self, author: Author, t: &mut Thread) -> PyResult<()> {
        let mut state = self.state.lock();
        let place = state.failures.iter().position(|(failed, _)| *failed == author);
        let failure = place.and_then(|place| state.failures.remove(place));
        drop(state);
        failure.map_or(Ok(()), |(_, error)| Err(error.raise(t)))
    }

    /// Waits until the bytes of `author` have been written, or until `deadline`.
    pub(super) fn flush(&self, author: Author, deadline: Option<Instant>, t: &mut Thread) -> PyResult<()> {
        let is_pending = || {
            let state = self.state.lock();
            state.buffered.contains(&author) || state.in_flight.contains(&author)
        };
        while is_pending() && t.wait_if(&self.progress, &AWAITED, deadline, is_pending)? {}
        self.raise_failure(author, t)
    }

    /// The last flush for `author`. Work that has been stopped waits for at most the grace period.
    pub(super) fn finish(&self, author: Author, t: &mut Thread) -> PyResult<()> {
        let result = if t.attachment.state().is_cancelled() {
            let deadline = deadline_after(t.interpreter().grace_period());
            t.masked(Mask::Release, |t| self.flush(author, deadline, t))
        } else {
            self.flush(author, None, t)
        };
        let mut state = self.state.lock();
        state.buffered.remove(&author);
        state.in_flight.remove(&author);
        result
    }
}

fn write_through(writer: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    writer.write_all(bytes)?;
    writer.flush()
}

impl State {
    fn note_failure(&mut self, authors: HashSet<Author>, error: &Exception) {
        for call in authors.into_iter().filter(|author| matches!(author, Author::Call(_))) {
            if self.failures.iter().all(|(failed, _)| *failed != call) {
                self.failures.truncate(MOST_FAILURES - 1);
                self.failures.push_front((call, error.clone()));
            }
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stream").finish_non_exhaustive()
    }
}
