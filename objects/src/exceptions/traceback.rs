//! Tracebacks.

use crate::prelude::*;

/// One frame that an exception passed through, and a link to the next one in.
#[derive(Trace)]
#[class(name = "traceback", methods)]
pub struct Traceback {
    pub next: Slot,
    pub frame: Value,
    /// `tb_lasti`: twice the instruction's index.
    pub offset: i32,
    /// Negative if the instruction has no line.
    pub line: i32,
}

impl Traceback {
    /// This entry and those after it. Racing assignments to `tb_next` can close a loop, so a walk must poll.
    pub fn entries(first: Option<Ref<Traceback>>) -> impl Iterator<Item = Ref<Traceback>> {
        std::iter::successors(first, |entry| entry.next.get_as())
    }
}

#[methods]
impl Traceback {
    fn __new__(
        _: &Ref<Type>,
        #[named] tb_next: Value,
        tb_frame: Value,
        tb_lasti: i32,
        tb_lineno: i32,
    ) -> PyResult<Ref<Self>> {
        // The virtual machine defines frames, so this crate knows their class only by name.
        if tb_frame.class().as_native_class().is_none_or(|class| (class.module, class.name) != ("builtins", "frame")) {
            let given = if tb_frame.is_none() { "None".to_owned() } else { tb_frame.type_name() };
            return Err(type_error(format!("traceback() argument 'tb_frame' must be frame, not {given}")));
        }
        if !tb_next.is_none() && !tb_next.is_a::<Traceback>() {
            return Err(type_error(format!("expected traceback object or None, got '{}'", tb_next.type_name())));
        }
        Ok(Ref::new(Traceback {
            next: tb_next.unless_none().into(),
            frame: tb_frame,
            offset: tb_lasti,
            line: tb_lineno,
        }))
    }

    fn __dir__(&self) -> Vec<Value> {
        ["tb_frame", "tb_next", "tb_lasti", "tb_lineno"].map(Value::from).into()
    }

    #[getter]
    fn tb_frame(&self) -> &Value {
        &self.frame
    }

    #[getter]
    fn tb_lasti(&self) -> i32 {
        self.offset
    }

    #[setter]
    fn set_tb_frame(_: &Value, _: Option<&Value>) -> PyResult<()> {
        super::base::read_only()
    }

    #[setter]
    fn set_tb_lasti(_: &Value, _: Option<&Value>) -> PyResult<()> {
        super::base::read_only()
    }

    #[getter]
    fn tb_lineno(&self) -> Option<i32> {
        (self.line >= 0).then_some(self.line)
    }

    #[getter]
    fn tb_next(&self) -> Value {
        self.next.get_or_none()
    }

    #[setter]
    fn set_tb_next(this: &Ref<Self>, next: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let next = next.ok_or_else(|| type_error("can't delete tb_next attribute"))?.unless_none();
        let wrong = |given: Value| type_error(format!("expected traceback object, got '{}'", given.type_name()));
        let next = next.map(Value::into_ref::<Traceback>).transpose().map_err(wrong)?;
        for entry in Traceback::entries(next.clone()) {
            if entry.is(this) {
                return Err(value_error("traceback loop detected"));
            }
            t.poll()?;
        }
        this.next.replace(next.map(Value::from), t);
        Ok(())
    }
}
