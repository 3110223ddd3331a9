//! Routes `sys.stdout` and `sys.stderr` to the capture of the call that writes, or else to the process's streams.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pyweft_modules::interpreter::sys;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::scope::{CallScope, Stop};

/// Collects what calls print. Clones refer to the same buffer.
///
/// A call that would overflow the buffer is stopped with [`Error::TooMuchOutput`](crate::Error::TooMuchOutput). The
/// output that fitted is kept.
#[derive(Clone)]
pub struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    limit: usize,
}

impl Capture {
    /// An empty buffer that can hold `limit` bytes.
    pub fn new(limit: usize) -> Capture {
        Capture { bytes: Arc::default(), limit }
    }

    /// The captured output. Bytes that are not UTF-8 show as U+FFFD.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }

    /// Removes and returns the captured output, which makes room for more.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut *self.bytes.lock())
    }

    pub(super) fn downgrade(&self) -> WeakCapture {
        WeakCapture { bytes: Arc::downgrade(&self.bytes), limit: self.limit }
    }

    /// Appends as much of `more` as fits, and returns whether all of it did.
    fn write(&self, more: &[u8]) -> bool {
        let mut bytes = self.bytes.lock();
        let fitting = more.len().min(self.limit - bytes.len());
        bytes.try_reserve(fitting).map(|()| bytes.extend_from_slice(&more[..fitting])).is_ok() && fitting == more.len()
    }
}

/// A capture that the host may have dropped.
pub(super) struct WeakCapture {
    bytes: Weak<Mutex<Vec<u8>>>,
    limit: usize,
}

impl WeakCapture {
    pub fn is_held(&self) -> bool {
        self.bytes.strong_count() > 0
    }

    /// If the host has dropped the capture, returns a new one that nobody reads. Output that was meant to be captured
    /// must never reach the process's streams.
    pub fn upgrade(&self) -> Capture {
        Capture { bytes: self.bytes.upgrade().unwrap_or_default(), limit: self.limit }
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Capture").field("text", &self.text()).field("limit", &self.limit).finish()
    }
}

/// Replaces `sys.stdout` and `sys.stderr` with text streams over an [`Output`]. They are unbuffered, so that the text
/// of different calls never shares a buffer.
pub(crate) fn route_output(t: &mut Thread) -> PyResult<()> {
    let streams =
        [(name!("stdout"), name!("__stdout__"), "strict"), (name!("stderr"), name!("__stderr__"), "backslashreplace")];
    for (index, (name, original, errors)) in streams.into_iter().enumerate() {
        // The stream is `None` if the process has closed that descriptor.
        let plain = sys::get(name, t).and_then(Value::unless_none);
        let file = plain.map(|stream| stream.call_method(name!("detach"), &[], t)).transpose()?;
        let args =
            [Value::new(Output { index, file }), "utf-8".into(), errors.into(), "\n".into(), false.into(), true.into()];
        let stream = pyweft_modules::TextIOWrapper::class().as_value().call(&args, t)?;
        stream.set_attr(name!("mode"), "w", t)?;
        sys::set(name, &stream, t)?;
        sys::set(original, stream, t)?;
    }
    Ok(())
}

/// The bytes under `sys.stdout` or `sys.stderr`, which the host may capture.
#[derive(Trace)]
#[class(name = "host_output", module = "pyweft", methods)]
struct Output {
    index: usize,
    file: Option<Value>,
}

#[methods]
impl Output {
    fn write(&self, data: &Value, t: &mut Thread) -> PyResult<Value> {
        let bytes = data.convert::<BytesLike>(t)?;
        match CallScope::of(t).as_ref().and_then(|scope| Some((scope, scope.captures[self.index].as_ref()?))) {
            Some((scope, capture)) if !bytes.with(t, |bytes| capture.write(bytes))? => {
                scope.stop(Stop::Output);
                t.poll()?;
            }
            None if let Some(file) = &self.file => {
                pyweft_modules::write_whole(file, &bytes.snapshot(t)?, t)?;
            }
            _ => {}
        }
        Ok(bytes.len().into())
    }

    fn writelines(&self, lines: &Value, t: &mut Thread) -> PyResult<()> {
        let mut lines = lines.iterate(t)?;
        while let Some(line) = lines.next(t)? {
            self.write(&line, t)?;
        }
        Ok(())
    }

    /// Does nothing, since the stream is unbuffered.
    fn flush(&self) {}

    /// Does nothing, since the host and every call share the stream.
    fn close(&self) {}

    fn fileno(&self) -> usize {
        self.index + 1
    }

    fn isatty(&self, t: &mut Thread) -> PyResult<Value> {
        let is_captured = CallScope::of(t).is_some_and(|scope| scope.captures[self.index].is_some());
        let file = self.file.as_ref().filter(|_| !is_captured);
        file.map_or(Ok(Value::FALSE), |file| file.call_method(name!("isatty"), &[], t))
    }

    fn readable(&self) -> bool {
        false
    }

    fn writable(&self) -> bool {
        true
    }

    fn seekable(&self) -> bool {
        false
    }

    #[getter]
    fn closed(&self) -> bool {
        false
    }

    #[getter]
    fn name(&self) -> &'static str {
        ["<stdout>", "<stderr>"][self.index]
    }
}
