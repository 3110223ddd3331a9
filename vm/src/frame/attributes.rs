//! What Python sees of a frame.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;

use super::{Frame, FrameObject, Register};
use crate::generator::State;
use crate::{Code, Generator, observe};

fn set_flag(flag: &AtomicBool, value: Option<Value>) -> PyResult<()> {
    let value = value.ok_or_else(|| type_error("can't delete numeric/char attribute"))?;
    flag.store(value.as_bool().ok_or_else(|| type_error("attribute value type must be bool"))?, Relaxed);
    Ok(())
}

#[methods]
impl FrameObject {
    /// The frame that called this one, or `None`.
    #[getter]
    pub fn f_back(&self, t: &mut Thread) -> PyResult<Option<Ref<FrameObject>>> {
        let caller = if self.has_ended() {
            None
        } else {
            self.with_frame((), t, |frame, (), _| frame.caller().map(Frame::object))?
        };
        Ok(caller.or_else(|| self.back.get_as()))
    }

    #[getter]
    fn f_code(&self) -> &Ref<Code> {
        &self.code
    }

    #[getter]
    fn f_globals(&self) -> &Ref<Dict> {
        &self.function.globals
    }

    #[getter]
    fn f_builtins(&self) -> &Value {
        &self.function.builtins
    }

    /// A function's variables, as a mapping that writes through, or the namespace of a module or class body.
    #[getter]
    pub fn f_locals(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        Ok(this.plain_namespace(t)?.unwrap_or_else(|| Value::new(super::proxy::LocalsProxy { frame: this.clone() })))
    }

    #[getter]
    fn f_lasti(&self, t: &mut Thread) -> PyResult<u32> {
        self.with_frame((), t, |frame, (), _| 2 * frame.position())
    }

    /// The line that is running. A trace function can assign it, to jump.
    #[getter]
    pub fn f_lineno(&self, t: &mut Thread) -> PyResult<Option<u32>> {
        self.with_frame((), t, |frame, (), _| frame.line())
    }

    #[setter]
    pub fn set_f_lineno(this: &Ref<Self>, line: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        observe::jump(this, line.ok_or_else(|| attribute_error("cannot delete attribute"))?, t)
    }

    /// The generator or coroutine that owns this frame, or `None`.
    #[getter]
    fn f_generator(&self, t: &mut Thread) -> PyResult<Option<Ref<Generator>>> {
        self.with_frame((), t, |frame, (), _| frame.generator())
    }

    /// The function that is told of this frame's lines, exceptions and return.
    #[getter]
    fn f_trace(&self) -> Value {
        self.trace.get_or_none()
    }

    #[setter]
    fn set_f_trace(&self, hook: Option<Value>, t: &mut Thread) {
        self.trace.replace(hook.and_then(Value::unless_none), t);
    }

    #[getter]
    fn f_trace_lines(&self) -> bool {
        self.traces_lines.load(Relaxed)
    }

    #[setter]
    fn set_f_trace_lines(&self, value: Option<Value>) -> PyResult<()> {
        set_flag(&self.traces_lines, value)
    }

    #[getter]
    fn f_trace_opcodes(&self) -> bool {
        self.traces_opcodes.load(Relaxed)
    }

    #[setter]
    fn set_f_trace_opcodes(&self, value: Option<Value>) -> PyResult<()> {
        set_flag(&self.traces_opcodes, value)
    }

    /// Drop the variables of a call that has ended.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        if let Some(generator) = self.f_generator(t)? {
            match generator.state() {
                State::Suspended => return Err(runtime_error("cannot clear a suspended frame")),
                State::Created => Generator::finalize(&generator, t),
                State::Running | State::Finished => {}
            }
        }
        if !self.has_ended() {
            return Err(runtime_error("cannot clear an executing frame"));
        }
        self.trace.take(t);
        self.extra_locals.take(t);
        self.with_frame((), t, |frame, (), _| frame.registers().iter().filter_map(Register::take).collect::<Vec<_>>())
            .map(drop)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        let (file, line) = (this.code.filename.as_value().repr(t)?, this.f_lineno(t)?.map_or(-1, i64::from));
        Ok(format!("<frame at {:#x}, file {file}, line {line}, code {}>", this.as_value().id(), this.code.name()))
    }
}
