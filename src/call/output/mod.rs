//! Routes `sys.stdout` and `sys.stderr` to the sink of the call that writes, or else to the interpreter's writer, or
//! else to the process's streams.

mod capture;
mod writer;

use std::sync::Arc;

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_modules::interpreter::sys;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

pub use self::capture::Capture;
use self::capture::WeakCapture;
use self::writer::Author;
pub(crate) use self::writer::Stream;
pub use self::writer::Writer;
use super::scope::{CallScope, Stop};
use crate::interpreter::Core;

/// Where the host wants one stream's output.
#[derive(Clone, Debug)]
pub(super) enum Sink {
    Capture(Capture),
    Stream(Arc<Stream>),
}

/// A sink that the host may have dropped. Output to it then goes nowhere.
pub(super) enum WeakSink {
    Capture(WeakCapture),
    Stream(Arc<Stream>),
}

impl Sink {
    pub fn downgrade(&self) -> WeakSink {
        match self {
            Sink::Capture(capture) => WeakSink::Capture(capture.downgrade()),
            Sink::Stream(stream) => WeakSink::Stream(Arc::clone(stream)),
        }
    }
}

impl WeakSink {
    pub fn is_held(&self) -> bool {
        match self {
            WeakSink::Capture(capture) => capture.is_held(),
            WeakSink::Stream(stream) => stream.is_open(),
        }
    }

    pub fn upgrade(&self) -> Sink {
        match self {
            WeakSink::Capture(capture) => Sink::Capture(capture.upgrade()),
            WeakSink::Stream(stream) => Sink::Stream(Arc::clone(stream)),
        }
    }
}

/// Waits until the writers have all that the current call printed, and raises their errors.
#[inline]
pub(super) fn finish_call(core: &Core, scope: Option<&Arc<CallScope>>, t: &mut Thread) -> PyResult<()> {
    let mut result = Ok(());
    for (index, fallback) in core.streams.iter().enumerate() {
        let stream = match (scope.and_then(|scope| scope.sinks[index].as_ref()), fallback) {
            (Some(Sink::Stream(stream)), _) | (None, Some(stream)) => stream,
            _ => continue,
        };
        result = result.and(stream.finish(Author::Call(HostCall::id_of(t)), t));
    }
    result
}

/// Waits until the interpreter's writers have all that it printed. No call is left to report an error to.
pub(crate) fn finish_interpreter(core: &Core, t: &mut Thread) {
    core.streams.iter().flatten().for_each(|stream| _ = stream.finish(Author::interpreter_of(t), t));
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

impl Output {
    /// Where the output of `t` goes, unless that is the process's stream.
    fn sink(&self, t: &Thread) -> Option<Sink> {
        let own = CallScope::of(t).and_then(|scope| scope.sinks[self.index].clone());
        own.or_else(|| Core::of(t)?.streams[self.index].clone().map(Sink::Stream))
    }
}

#[methods]
impl Output {
    fn write(&self, data: &Value, t: &mut Thread) -> PyResult<Value> {
        let bytes = data.convert::<BytesLike>(t)?;
        match self.sink(t) {
            Some(Sink::Capture(capture)) if !bytes.with(t, |bytes| capture.write(bytes))? => {
                CallScope::of(t).inspect(|scope| scope.stop(Stop::Output));
                t.poll()?;
            }
            Some(Sink::Stream(stream)) => stream.write(&bytes.snapshot(t)?, HostCall::id_of(t), t)?,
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

    /// Waits until the host's writer, if it has one, has all that this call has written.
    fn flush(&self, t: &mut Thread) -> PyResult<()> {
        match self.sink(t) {
            Some(Sink::Stream(stream)) => stream.flush(Author::Call(HostCall::id_of(t)), None, t),
            _ => Ok(()),
        }
    }

    /// Does nothing, since the host and every call share the stream.
    fn close(&self) {}

    fn fileno(&self) -> usize {
        self.index + 1
    }

    fn isatty(&self, t: &mut Thread) -> PyResult<Value> {
        let file = self.file.as_ref().filter(|_| self.sink(t).is_none());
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
